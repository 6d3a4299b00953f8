//! Bytes in and out: a serialiser with a cursor and errors, run lengths, base 64 and a checksum.
#[derive(Debug, Clone, PartialEq)]
enum Item { Nil, Flag(bool), Count(u64), Ratio(f32), Label(String), List(Vec<Item>) }
#[derive(Debug)]
#[allow(dead_code)]
enum Fault { Short, Tag(u8), Text(std::str::Utf8Error) }

fn put_count(out: &mut Vec<u8>, mut n: u64) {
    while n >= 0x80 {
        out.push(n as u8 | 0x80);
        n >>= 7;
    }
    out.push(n as u8);
}

fn encode(item: &Item, out: &mut Vec<u8>) {
    match item {
        Item::Nil => out.push(0),
        Item::Flag(flag) => out.extend([1, *flag as u8]),
        Item::Count(n) => { out.push(2); put_count(out, *n) }
        Item::Ratio(x) => { out.push(3); out.extend_from_slice(&x.to_be_bytes()) }
        Item::Label(text) => { out.push(4); put_count(out, text.len() as u64); out.extend(text.bytes()) }
        Item::List(items) => { out.push(5); put_count(out, items.len() as u64); items.iter().for_each(|x| encode(x, out)) }
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        let (head, rest) = self.0.split_at_checked(count).ok_or(Fault::Short)?;
        self.0 = rest;
        Ok(head)
    }

    fn count(&mut self) -> Result<u64, Fault> {
        let mut n = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            n |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Ok(n)
    }

    fn item(&mut self) -> Result<Item, Fault> {
        Ok(match self.take(1)?[0] {
            0 => Item::Nil,
            1 => Item::Flag(self.take(1)? != [0]),
            2 => Item::Count(self.count()?),
            3 => Item::Ratio(f32::from_be_bytes(self.take(4)?.try_into().unwrap())),
            4 => { let length = self.count()? as usize; Item::Label(std::str::from_utf8(self.take(length)?).map_err(Fault::Text)?.to_owned()) }
            5 => Item::List((0..self.count()?).map(|_| self.item()).collect::<Result<_, _>>()?),
            tag => return Err(Fault::Tag(tag)),
        })
    }
}

fn base64(bytes: &[u8]) -> String {
    let digit = |six: u32| match six as u8 { n @ 0..=25 => b'A' + n, n @ 26..=51 => b'a' + n - 26, n @ 52..=61 => b'0' + n - 52, 62 => b'+', _ => b'/' };
    let mut text = String::new();
    for group in bytes.chunks(3) {
        let word = group.iter().enumerate().fold(0, |word, (i, &byte)| word | u32::from(byte) << (16 - 8 * i));
        text.extend((0..4).map(|i| if i <= group.len() { digit(word >> (18 - 6 * i) & 63) as char } else { '=' }));
    }
    text
}

fn main() {
    let n = 300 * std::env::args().count() as u64;
    let record = |i: u64| Item::List(vec![Item::Count(i * i * i), Item::Flag(i % 3 == 0), Item::Ratio(i as f32), Item::Nil, Item::Label(format!("row {i}"))]);
    let document = Item::List((0..n).map(record).collect());
    let mut total = 0u64;
    for _ in 0..2000 {
        let mut bytes = Vec::new();
        encode(&document, &mut bytes);
        assert_eq!(Cursor(&bytes).item().unwrap(), document);
        let (low, high) = base64(&bytes).bytes().fold((1u32, 0u32), |(a, b), x| ((a + x as u32) % 65521, (a + b) % 65521));
        total += (high << 16 | low) as u64 + bytes.chunk_by(|a, b| a == b).map(|run| run.len().min(3)).sum::<usize>() as u64;
    }
    println!("{total}");
}
