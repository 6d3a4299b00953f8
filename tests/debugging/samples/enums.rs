#![no_std]

pub enum Shape {
    Empty,
    Circle(u32),
    Rectangle { width: i16, height: i16 },
}

pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn stop() {
    unsafe { core::ptr::read_volatile(&0) };
}

#[inline(never)]
fn inspect(shape: &Shape, text: &str, limit: Option<u8>, large: [u64; 4]) -> i32 {
    let pair = (7u8, -3i64);
    let point = Point { x: 1.5, y: -2.0 };
    let numbers = [1u16, 2, 3];
    let slice: &[u16] = &numbers;
    let nothing: Option<&Shape> = None;
    stop();
    0
}

#[no_mangle]
pub extern "C" fn main() -> i32 {
    inspect(&Shape::Rectangle { width: 4, height: -5 }, "tide", Some(9), [5, 6, 7, 8])
}
