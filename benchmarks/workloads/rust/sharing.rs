//! Counted references, cells and boxes: persistent lists, a search tree, and a queue of events.
use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

#[derive(Clone)]
struct List(Option<Rc<(u32, List)>>);

impl List {
    fn push(&self, x: u32) -> List { List(Some(Rc::new((x, self.clone())))) }
    fn iter(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.0.clone(), |cell| cell.1 .0.clone()).map(|cell| cell.0)
    }
}

fn queens(n: u32, placed: &List, row: u32) -> usize {
    if row == n {
        return 1;
    }
    let is_safe = |&column: &u32| placed.iter().zip(1..).all(|(other, gap)| other != column && other.abs_diff(column) != gap);
    (0..n).filter(is_safe).map(|column| queens(n, &placed.push(column), row + 1)).sum()
}

struct Node { key: u64, height: u8, children: [Tree; 2] }
type Tree = Option<Box<Node>>;

fn height(tree: &Tree) -> u8 { tree.as_ref().map_or(0, |node| node.height) }

fn measured(mut node: Box<Node>) -> Box<Node> {
    node.height = 1 + node.children.iter().map(height).max().unwrap();
    node
}

fn rotated(mut node: Box<Node>, side: usize) -> Box<Node> {
    let mut child = node.children[side].take().unwrap();
    node.children[side] = child.children[1 - side].take();
    child.children[1 - side] = Some(measured(node));
    measured(child)
}

fn insert(tree: Tree, key: u64) -> Box<Node> {
    let Some(mut node) = tree else { return Box::new(Node { key, height: 1, children: [None, None] }) };
    let side = match key.cmp(&node.key) { Ordering::Less => 0, Ordering::Greater => 1, Ordering::Equal => return node };
    let mut child = insert(node.children[side].take(), key);
    let leans = child.height > height(&node.children[1 - side]) + 1;
    if leans && height(&child.children[1 - side]) > height(&child.children[side]) {
        child = rotated(child, 1 - side);
    }
    node.children[side] = Some(child);
    if leans { rotated(node, side) } else { measured(node) }
}

#[derive(Default)]
struct Account { balance: i64, history: Vec<i32> }
type Shared = Rc<RefCell<Account>>;
enum Event { Deposit(Shared, i32), Transfer { from: Shared, to: Shared, amount: i32 }, Audit(Box<dyn Fn(&Account) -> i64>, Shared) }

fn apply(event: Event) -> Option<i64> {
    match event {
        Event::Deposit(account, amount) => {
            let mut account = account.borrow_mut();
            account.balance = account.balance.checked_add(amount.into())?;
            account.history.truncate(7);
            account.history.insert(0, amount);
            Some(account.balance)
        }
        Event::Transfer { from, to, amount } => apply(Event::Deposit(from, -amount)).and(apply(Event::Deposit(to, amount))),
        Event::Audit(check, account) => Some(check(&account.borrow())),
    }
}

fn main() {
    let n = std::env::args().count() as u64;
    let mut total: i64 = (0..4).map(|_| queens(9 + n as u32, &List(None), 0) as i64).sum();
    for round in 0..60 {
        total += height(&(0..10_000 * n).fold(None, |tree, i| Some(insert(tree, (i * 7919 + round) % 10007)))) as i64;
    }
    let accounts: Vec<Shared> = (0..64).map(|_| Shared::default()).collect();
    let pick = |i: i32| accounts[i as usize % accounts.len()].clone();
    for round in 0..20_000 {
        let events: Vec<_> = (round..round + 200).map(|i| match i % 5 {
            0 | 1 => Event::Deposit(pick(i), i % 100),
            2 | 3 => Event::Transfer { from: pick(i), to: pick(i * 7), amount: i % 13 },
            _ => Event::Audit(Box::new(move |a| a.history.iter().map(|&x| i64::from(x ^ i)).sum()), pick(i)),
        }).collect();
        total ^= events.into_iter().filter_map(apply).sum::<i64>();
    }
    println!("{total}");
}
