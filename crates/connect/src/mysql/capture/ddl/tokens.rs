//! Statements as tokens, read as the session that ran them would have.

use headrace_api::stream::SourceTable;

use super::Dialect;

/// Far beyond any definition of a table. Of a longer statement, only the start matters.
const MOST_TOKENS: usize = 500_000;

#[derive(Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// A name in quotes, which is never a keyword.
    Name(String),
    Text(String),
    Number(String),
    /// Written in hexadecimal or in bits.
    Bytes(Vec<u8>),
    Symbol(char),
}

pub fn tokens(mut sql: &str, dialect: &Dialect) -> Vec<Token> {
    let (mut tokens, mut in_comment) = (Vec::new(), false);
    while let Some(first) = sql.chars().next().filter(|_| tokens.len() < MOST_TOKENS) {
        let after = |end: &str| sql[1..].split_once(end).map_or("", |(_, rest)| rest);
        // The server takes the `!` out of each versioned comment that it skips.
        let versioned = sql.strip_prefix("/*M!").filter(|_| dialect.is_mariadb);
        let is_dashes = |rest: &str| rest.bytes().next().is_none_or(|byte| byte <= b' ');
        sql = if let Some(rest) = sql.strip_prefix("/*!").or(versioned) {
            in_comment = true;
            let digits = rest.bytes().take_while(u8::is_ascii_digit).take(6).count();
            if digits < 5 { rest } else { &rest[digits..] }
        } else if let Some(rest) = sql.strip_prefix("*/").filter(|_| in_comment) {
            in_comment = false;
            rest
        } else if let Some(rest) = sql.strip_prefix("/*") {
            rest.split_once("*/").map_or("", |(_, rest)| rest)
        } else if first == '#' || sql.strip_prefix("--").is_some_and(is_dashes) {
            after("\n")
        } else if first <= ' ' {
            &sql[1..]
        } else {
            let (token, rest) = token(sql, first, dialect, tokens.last());
            tokens.push(token);
            rest
        };
    }
    tokens.pop_if(|last| *last == Token::Symbol(';'));
    tokens
}

fn token<'a>(
    sql: &'a str,
    first: char,
    dialect: &Dialect,
    last: Option<&Token>,
) -> (Token, &'a str) {
    let is_word = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || c == '_' || c == '$';
    if first == '`' || (first == '"' && dialect.has_ansi_quotes) {
        let (name, rest) = quoted(sql, first, false);
        return (Token::Name(name), rest);
    }
    if first == '\'' || first == '"' {
        let (text, rest) = quoted(sql, first, dialect.has_escapes);
        return (Token::Text(text), rest);
    }
    if !is_word(first) {
        return (Token::Symbol(first), &sql[1..]);
    }
    let (word, rest) = sql.split_at(sql.find(|c| !is_word(c)).unwrap_or(sql.len()));
    if last == Some(&Token::Symbol('.')) {
        return (Token::Name(word.into()), rest);
    }
    let (number, beyond) = sql.split_at(number_length(sql.as_bytes()));
    if number.len() >= word.len() {
        return (Token::Number(number.into()), beyond);
    }
    let in_quotes = rest.strip_prefix('\'').and_then(|rest| rest.split_once('\''));
    let literal = match (word, in_quotes) {
        ("x" | "X", Some((digits, rest))) => bytes(digits, 4).zip(Some(rest)),
        ("b" | "B", Some((digits, rest))) => bytes(digits, 1).zip(Some(rest)),
        _ => match word.split_at_checked(2) {
            Some(("0x", digits)) => bytes(digits, 4).zip(Some(rest)),
            Some(("0b", digits)) => bytes(digits, 1).zip(Some(rest)),
            _ => None,
        },
    };
    literal.map_or_else(|| (Token::Word(word.into()), rest), |(it, rest)| (Token::Bytes(it), rest))
}

fn number_length(sql: &[u8]) -> usize {
    let digits = |from: usize| from + sql[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let mut end = digits(0);
    if end > 0 && sql.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    match sql[end..] {
        _ if end == 0 => 0,
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

fn bytes(digits: &str, bits: usize) -> Option<Vec<u8>> {
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 1 << bits).ok();
    digits.as_bytes().rchunks(8 / bits).rev().map(byte).collect()
}

fn quoted(sql: &str, quote: char, has_escapes: bool) -> (String, &str) {
    let (mut text, mut rest) = (String::new(), sql[1..].chars());
    while let Some(next) = rest.next() {
        match next {
            '\\' if has_escapes => match rest.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            },
            _ if next != quote => text.push(next),
            _ if rest.as_str().starts_with(quote) => text.extend(rest.next()),
            _ => break,
        }
    }
    (text, rest.as_str())
}

/// The tokens that are left. A method that doesn't find what it is after takes none.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [Token]);

impl<'a> Cursor<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn next(&mut self) -> Option<&'a Token> {
        self.0.split_off_first()
    }

    /// Takes keywords or symbols that are given with spaces between, or one of several such phrases
    /// with `|` between.
    pub fn eat(&mut self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| {
            let mut rest = *self;
            let is_next = |word: &str| match rest.next() {
                Some(Token::Word(found)) => found.eq_ignore_ascii_case(word),
                Some(Token::Symbol(found)) => word.chars().eq([*found]),
                _ => false,
            };
            let is_found = phrase.split(' ').all(is_next);
            *self = if is_found { rest } else { *self };
            is_found
        })
    }

    pub fn is_at(mut self, phrases: &str) -> bool {
        self.eat(phrases)
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let [Token::Word(name) | Token::Name(name), rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(name)
    }

    /// Strings side by side are one.
    pub fn text(&mut self) -> Option<String> {
        let mut whole: Option<String> = None;
        while let [Token::Text(text), rest @ ..] = self.0 {
            whole.get_or_insert_default().push_str(text);
            self.0 = rest;
        }
        whole
    }

    pub fn table(&mut self, dialect: &Dialect) -> Option<SourceTable> {
        let first = self.name()?;
        Some(match self.eat(".") {
            true => dialect.table(first, self.name()?),
            false => dialect.table(&dialect.database, first),
        })
    }

    /// What is in the parentheses that come next.
    pub fn group(&mut self) -> Option<Self> {
        let mut rest = *self;
        let inside = rest.eat("(").then(|| rest.until(")"))?;
        rest.eat(")");
        *self = rest;
        Some(inside)
    }

    /// Takes all before the first of these phrases that is outside parentheses.
    pub fn until(&mut self, phrases: &str) -> Self {
        let (all, mut depth) = (self.0, 0_usize);
        while depth > 0 || !self.is_at(phrases) {
            match self.next() {
                Some(Token::Symbol('(')) => depth += 1,
                Some(Token::Symbol(')')) => depth = depth.saturating_sub(1),
                Some(_) => {}
                None => break,
            }
        }
        Self(&all[..all.len() - self.0.len()])
    }

    /// What follows the first of these phrases.
    pub fn after(mut self, phrases: &str) -> Option<Self> {
        self.until(phrases);
        self.eat(phrases).then_some(self)
    }

    /// The parts between commas.
    pub fn items(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let item = (!self.is_empty()).then(|| self.until(","));
            self.eat(",");
            item
        })
    }

    /// Every table that the tokens could be naming.
    pub fn mentions(mut self, dialect: &Dialect) -> Vec<SourceTable> {
        let mut tables = Vec::new();
        while !self.is_empty() {
            match self.table(dialect) {
                Some(table) => tables.push(table),
                None => drop(self.next()),
            }
        }
        tables
    }
}
