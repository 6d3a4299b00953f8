//! Fixed arrays that are copied whole: a game search, a sudoku solver and a cellular automaton.
#[derive(Clone, Copy, PartialEq)]
enum Piece { Red, Yellow }
#[derive(Clone)]
struct Game { cells: [[Option<Piece>; 6]; 7], heights: [u8; 7], turn: Piece }

impl Game {
    fn played(&self, column: usize) -> Option<Game> {
        let mut next = self.clone();
        *next.cells[column].get_mut(self.heights[column] as usize)? = Some(self.turn);
        next.heights[column] += 1;
        next.turn = if self.turn == Piece::Red { Piece::Yellow } else { Piece::Red };
        Some(next)
    }

    fn run_length(&self, x: i32, y: i32, (dx, dy): (i32, i32)) -> usize {
        let at = |x: i32, y: i32| self.cells.get(x as usize).and_then(|column| column.get(y as usize)).copied().flatten();
        (1..4).take_while(|step| at(x + dx * step, y + dy * step) == at(x, y)).count()
    }

    fn has_won(&self, column: usize) -> bool {
        let (x, y) = (column as i32, self.heights[column] as i32 - 1);
        [(1, 0), (0, 1), (1, 1), (1, -1)].iter().any(|&(dx, dy)| self.run_length(x, y, (dx, dy)) + self.run_length(x, y, (-dx, -dy)) >= 3)
    }

    fn score(&self, depth: u32) -> i32 {
        let outcomes = (0..7).filter_map(|column| Some((column, self.played(column)?)));
        let value = |(column, next): (usize, Game)| match depth {
            _ if next.has_won(column) => 100 + depth as i32,
            0 => 3 - (column as i32 - 3).abs(),
            _ => -next.score(depth - 1),
        };
        outcomes.map(value).max().unwrap_or(0)
    }
}

fn solutions(grid: &mut [[u8; 9]; 9], budget: &mut u32) -> u32 {
    let Some((row, column)) = (0..81).map(|i| (i / 9, i % 9)).find(|&(r, c)| grid[r][c] == 0) else { return 1 };
    let mut count = 0;
    for digit in 1..=9 {
        let in_box = grid.iter().skip(row / 3 * 3).take(3).any(|line| line[column / 3 * 3..][..3].contains(&digit));
        if *budget > 0 && !in_box && !grid[row].contains(&digit) && grid.iter().all(|line| line[column] != digit) {
            *budget -= 1;
            grid[row][column] = digit;
            count += solutions(grid, budget);
            grid[row][column] = 0;
        }
    }
    count
}

fn generation(cells: &[Vec<bool>]) -> Vec<Vec<bool>> {
    let n = cells.len();
    let alive = |y: usize, x: usize| {
        let around = [n - 1, 0, 1].iter().flat_map(|dy| [n - 1, 0, 1].map(|dx| cells[(y + dy) % n][(x + dx) % n])).filter(|&c| c).count();
        matches!((cells[y][x], around), (true, 3 | 4) | (false, 3))
    };
    (0..n).map(|y| (0..n).map(|x| alive(y, x)).collect()).collect()
}

fn main() {
    let n = std::env::args().count();
    let score = Game { cells: [[None; 6]; 7], heights: [0; 7], turn: Piece::Red }.score(5 + n as u32) ;
    let count = solutions(&mut [[0; 9]; 9], &mut (400_000 * n as u32));
    let start: Vec<Vec<bool>> = (0..64 * n).map(|y| (0..64 * n).map(|x| (x * x + y * 7) % 5 < 2).collect()).collect();
    let end = (0..500).fold(start, |cells, _| generation(&cells));
    println!("{score} {count} {}", end.concat().iter().filter(|&&c| c).count());
}
