//! A lexer over characters, a recursive-descent parser that boxes its trees, and a walk over them.
use std::collections::HashMap;
use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Clone, PartialEq)]
enum Token { Number(f64), Name(String), Symbol(char), End }
#[derive(Debug)]
enum Expr { Number(f64), Variable(String), Negate(Box<Expr>), Binary(char, Box<Expr>, Box<Expr>), Call(String, Vec<Expr>) }
#[derive(Debug)]
#[allow(dead_code)]
enum Error { Character(char), Unexpected(Token), Unknown(String) }

struct Parser<'a> { rest: Peekable<Chars<'a>>, token: Token }

impl Parser<'_> {
    fn advance(&mut self) -> Result<Token, Error> {
        while self.rest.next_if(|c| c.is_whitespace()).is_some() {}
        let next = match self.rest.next() {
            None => Token::End,
            Some(c @ '0'..='9') => {
                let mut n = c.to_digit(10).unwrap() as u64;
                while let Some(digit) = self.rest.peek().and_then(|c| c.to_digit(10)) {
                    n = n * 10 + digit as u64;
                    self.rest.next();
                }
                Token::Number(n as f64)
            }
            Some(c) if c.is_alphabetic() => {
                Token::Name(std::iter::once(c).chain(std::iter::from_fn(|| self.rest.next_if(|c| c.is_alphanumeric()))).collect())
            }
            Some(c @ ('+' | '-' | '*' | '/' | '(' | ')' | ',')) => Token::Symbol(c),
            Some(c) => return Err(Error::Character(c)),
        };
        Ok(std::mem::replace(&mut self.token, next))
    }

    fn accept(&mut self, symbol: char) -> Result<bool, Error> {
        Ok(self.token == Token::Symbol(symbol) && self.advance().map(|_| true)?)
    }

    fn atom(&mut self) -> Result<Expr, Error> {
        match self.advance()? {
            Token::Number(n) => Ok(Expr::Number(n)),
            Token::Symbol('-') => Ok(Expr::Negate(Box::new(self.atom()?))),
            Token::Symbol('(') => self.expression(0).and_then(|inner| self.accept(')').map(|_| inner)),
            Token::Name(name) if self.accept('(')? => {
                let mut arguments = vec![self.expression(0)?];
                while self.accept(',')? {
                    arguments.push(self.expression(0)?);
                }
                self.accept(')')?;
                Ok(Expr::Call(name, arguments))
            }
            Token::Name(name) => Ok(Expr::Variable(name)),
            other => Err(Error::Unexpected(other)),
        }
    }

    fn expression(&mut self, lowest: u8) -> Result<Expr, Error> {
        let mut left = self.atom()?;
        while let Token::Symbol(symbol) = self.token {
            let power = match symbol { '+' | '-' => 1, '*' | '/' => 2, _ => break };
            if power <= lowest {
                break;
            }
            self.advance()?;
            left = Expr::Binary(symbol, Box::new(left), Box::new(self.expression(power)?));
        }
        Ok(left)
    }
}

fn evaluate(expr: &Expr, names: &HashMap<String, f64>) -> Result<f64, Error> {
    Ok(match expr {
        Expr::Number(n) => *n,
        Expr::Variable(name) => *names.get(name).ok_or_else(|| Error::Unknown(name.clone()))?,
        Expr::Negate(inner) => -evaluate(inner, names)?,
        Expr::Binary(symbol, left, right) => {
            let (a, b) = (evaluate(left, names)?, evaluate(right, names)?);
            match symbol { '+' => a + b, '-' => a - b, '*' => a * b, _ => a / b }
        }
        Expr::Call(name, arguments) => {
            let values = arguments.iter().map(|x| evaluate(x, names)).collect::<Result<Vec<_>, _>>()?;
            match name.as_str() {
                "max" => values.into_iter().fold(f64::MIN, f64::max),
                "sum" => values.iter().sum(),
                _ => return Err(Error::Unknown(name.clone())),
            }
        }
    })
}

fn main() {
    let terms: Vec<_> = (1..40 * std::env::args().count())
        .map(|i| format!("max({i}, width * {}, -height) / ({} + sum(depth, {i}, 17)) - 3 * (x1 - {i})", i * 37 % 101, i * i))
        .collect();
    let source = terms.join(" + ");
    let mut names: HashMap<_, _> = ["width", "height", "depth", "x1"].iter().map(|name| (name.to_string(), 2.5)).collect();
    let mut total = 0.0;
    for round in 0..4000 {
        let mut parser = Parser { rest: source.chars().peekable(), token: Token::End };
        let tree = parser.advance().and_then(|_| parser.expression(0)).unwrap();
        for step in 0..3 {
            *names.get_mut("x1").unwrap() = (round % 50 + step) as f64;
            total += evaluate(&tree, &names).unwrap();
        }
    }
    println!("{total:.3}");
}
