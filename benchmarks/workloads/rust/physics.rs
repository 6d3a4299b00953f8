//! Numbers behind generic types: bodies that attract, a Fourier transform, and a matrix with an index operator.
use std::ops::{Add, Index, IndexMut, Mul, Sub};

#[derive(Clone, Copy, Default)]
struct Complex { re: f64, im: f64 }
impl Add for Complex { type Output = Self; fn add(self, o: Self) -> Self { Self { re: self.re + o.re, im: self.im + o.im } } }
impl Sub for Complex { type Output = Self; fn sub(self, o: Self) -> Self { Self { re: self.re - o.re, im: self.im - o.im } } }
impl Mul for Complex {
    type Output = Self;
    fn mul(self, o: Self) -> Self { Self { re: self.re * o.re - self.im * o.im, im: self.re * o.im + self.im * o.re } }
}

fn transform(xs: &mut [Complex], roots: &[Complex]) {
    let bits = xs.len().trailing_zeros();
    for i in 0..xs.len() {
        let j = i.reverse_bits() >> (usize::BITS - bits);
        if i < j {
            xs.swap(i, j);
        }
    }
    for half in (0..bits).map(|level| 1 << level) {
        for group in xs.chunks_exact_mut(2 * half) {
            let (low, high) = group.split_at_mut(half);
            for ((a, b), &root) in low.iter_mut().zip(high).zip(roots.iter().step_by(roots.len() / half)) {
                (*a, *b) = (*a + *b * root, *a - *b * root);
            }
        }
    }
}

struct Body { place: [f64; 3], speed: [f64; 3], mass: f64 }

fn advance(bodies: &mut [Body], step: f64) {
    let mut rest = &mut *bodies;
    while let Some((body, others)) = rest.split_first_mut() {
        for other in others.iter_mut() {
            let gap: [f64; 3] = std::array::from_fn(|axis| body.place[axis] - other.place[axis]);
            let square: f64 = gap.iter().map(|x| x * x).sum();
            let pull = step / (square * square.sqrt());
            for (axis, x) in gap.into_iter().enumerate() {
                body.speed[axis] -= x * other.mass * pull;
                other.speed[axis] += x * body.mass * pull;
            }
        }
        rest = others;
    }
    for Body { place, speed, .. } in bodies {
        place.iter_mut().zip(speed).for_each(|(x, v)| *x += step * *v);
    }
}

#[derive(Clone)]
struct Matrix<T> { side: usize, cells: Vec<T> }
impl<T> Index<(usize, usize)> for Matrix<T> { type Output = T; fn index(&self, (r, c): (usize, usize)) -> &T { &self.cells[r * self.side + c] } }
impl<T> IndexMut<(usize, usize)> for Matrix<T> { fn index_mut(&mut self, (r, c): (usize, usize)) -> &mut T { &mut self.cells[r * self.side + c] } }

fn log_determinant(mut m: Matrix<f64>) -> Option<f64> {
    for k in 0..m.side {
        let pivot = (k..m.side).max_by(|&a, &b| m[(a, k)].abs().partial_cmp(&m[(b, k)].abs()).unwrap())?;
        (0..m.side).for_each(|c| m.cells.swap(k * m.side + c, pivot * m.side + c));
        for r in k + 1..m.side {
            let factor = m[(r, k)] / m[(k, k)];
            for c in k..m.side {
                m[(r, c)] -= factor * m[(k, c)];
            }
        }
    }
    Some((0..m.side).map(|k| m[(k, k)].abs().ln()).sum())
}

fn main() {
    let n = std::env::args().count();
    let roots: Vec<_> = (0..512 * n).map(|i| (i as f64 * -0.006135923).sin_cos()).map(|(im, re)| Complex { re, im }).collect();
    let mut total = 0.0;
    for round in 0..6000 {
        let mut xs: Vec<_> = (0..1024 * n).map(|i| Complex { re: ((i + round) % 17) as f64, im: 0.0 }).collect();
        transform(&mut xs, &roots);
        total += xs[60].re;
    }
    let mut bodies: Vec<_> = (0..9 * n).map(|i| i as f64).map(|x| Body { place: [x, x * x % 7.0, -x], speed: [0.0; 3], mass: 1.0 + x }).collect();
    (0..400_000).for_each(|_| advance(&mut bodies, 1e-6));
    let matrix = Matrix { side: 60 * n, cells: (0..3600 * n * n).map(|i| (i * i * i % 1009) as f64).collect() };
    total += (0..1000).filter_map(|_| log_determinant(matrix.clone())).sum::<f64>();
    println!("{total:.3} {:.6}", bodies[0].place[0]);
}
