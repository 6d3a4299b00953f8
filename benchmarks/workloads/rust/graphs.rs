//! Searches over a grid and a graph: queues, heaps, sets, union-find and sorting.
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet, VecDeque};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Point { x: i32, y: i32 }
#[derive(Clone, Copy, PartialEq)]
enum Cell { Open, Mud, Water, Wall }
struct Grid { side: usize, cells: Vec<Cell> }

impl Grid {
    fn index(&self, p: Point) -> Option<usize> {
        let (x, y) = (usize::try_from(p.x).ok()?, usize::try_from(p.y).ok()?);
        (x < self.side && y < self.side).then(|| y * self.side + x)
    }

    fn neighbours(&self, p: Point) -> impl Iterator<Item = (Point, usize, u32)> + '_ {
        [(0, 1), (1, 0), (0, -1), (-1, 0)].into_iter().filter_map(move |(dx, dy)| {
            let next = Point { x: p.x + dx, y: p.y + dy };
            let index = self.index(next)?;
            let cost = match self.cells[index] { Cell::Open => 1, Cell::Mud => 4, Cell::Water => 9, Cell::Wall => return None };
            Some((next, index, cost))
        })
    }

    fn flood(&self, start: Point) -> usize {
        let (mut seen, mut queue) = (HashSet::from([start]), VecDeque::from([(start, 0)]));
        while let Some((p, steps)) = queue.pop_front().filter(|&(_, steps)| steps < 90) {
            queue.extend(self.neighbours(p).filter(|n| seen.insert(n.0)).map(|n| (n.0, steps + 1)));
        }
        seen.len()
    }

    fn distances(&self, start: Point) -> Vec<Option<u32>> {
        let (mut best, mut heap) = (vec![None; self.cells.len()], BinaryHeap::from([Reverse((0, start))]));
        while let Some(Reverse((distance, p))) = heap.pop() {
            for (next, index, cost) in self.neighbours(p) {
                if best[index].is_none_or(|known| distance + cost < known) {
                    best[index] = Some(distance + cost);
                    heap.push(Reverse((distance + cost, next)));
                }
            }
        }
        best
    }
}

fn find(parents: &mut [usize], mut x: usize) -> usize {
    while parents[x] != x {
        parents[x] = parents[parents[x]];
        x = parents[x];
    }
    x
}

fn spanning_weight(count: usize, mut edges: Vec<(u32, usize, usize)>) -> u64 {
    edges.sort_unstable();
    let mut parents: Vec<_> = (0..count).collect();
    edges.retain(|&(_, a, b)| {
        let (a, b) = (find(&mut parents, a), find(&mut parents, b));
        parents[a] = b;
        a != b
    });
    edges.iter().map(|edge| u64::from(edge.0)).sum()
}

fn main() {
    let side = 150 * std::env::args().count();
    let kinds = [Cell::Open, Cell::Open, Cell::Mud, Cell::Open, Cell::Water, Cell::Wall, Cell::Open];
    let grid = Grid { side, cells: (0..side * side).map(|i| kinds[(i * i / 3 + i / 11) % 7]).collect() };
    let mut total = 0;
    for round in 0..80 {
        let start = Point { x: 20 + round, y: 75 };
        let distances = grid.distances(start);
        let points = (0..side as i32).flat_map(|y| (0..side as i32 / 3).map(move |x| Point { x, y }));
        let edges = points.flat_map(|p| {
            let (from, distances) = (grid.index(p).unwrap(), &distances);
            grid.neighbours(p).map(move |(_, to, cost)| (cost * distances[to].unwrap_or(0) % 997, from, to))
        });
        total += grid.flood(start) as u64 + spanning_weight(side * side, edges.collect());
    }
    println!("{total}");
}
