// Rust that unwinds, and uses wide integers, saturating casts and `black_box`.
use std::hint::black_box;

struct Noisy(u8);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let wide = black_box(u64::MAX) as u128 * 12345 / 7;
    println!("{} {} {:?}", wide, black_box(1e30f64) as i16, black_box(3).cmp(&4));
    let outcome = std::panic::catch_unwind(|| {
        let _guard = Noisy(1);
        black_box(200u8).checked_add(100).unwrap()
    });
    println!("{}", outcome.is_err());
}
