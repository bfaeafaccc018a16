//! From a script's text to a tree, with what reading that tree turns up.

use std::cell::{Cell, RefCell};

use jsonc_parser::{
    CollectOptions, ParseOptions, Scanner, ScannerOptions,
    ast::Value,
    errors::{ParseError, ParseErrorKind},
    parse_to_ast,
    tokens::Token,
};

use crate::{
    Problem, Result,
    job::OpenSource,
    params::{Params, mention_at},
    problem::Position,
};

const MAX_DEPTH: usize = 32;

/// What word processors and East Asian keyboards put in place of JSON's punctuation.
const LOOKALIKES: [(char, &str, char); 6] = [
    ('“', "curly quote", '"'),
    ('”', "curly quote", '"'),
    ('‘', "curly quote", '\''),
    ('’', "curly quote", '\''),
    ('，', "full-width comma", ','),
    ('：', "full-width colon", ':'),
];

pub struct Document<'a> {
    pub text: &'a str,
    pub params: &'a Params,
    /// How much text the parameters have put in.
    pub filled_bytes: Cell<usize>,
    pub found: RefCell<Found>,
}

#[derive(Default)]
pub struct Found {
    pub notes: Vec<String>,
    pub inline_sources: Vec<OpenSource>,
    pub secret_params: Vec<String>,
    pub origins: Vec<Origin>,
    /// That of the first `odps` step.
    pub warehouse_table: Option<ProjectTable>,
}

/// A table as MaxCompute would find it.
pub struct ProjectTable {
    /// Or the data source that stands for it.
    pub project: String,
    pub table: String,
}

/// Where in the script a part of the job was written.
pub struct Origin {
    /// Such as `writer.columns`.
    pub field: String,
    pub path: String,
    pub offset: usize,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, params: &'a Params) -> Self {
        Self { text, params, filled_bytes: Cell::default(), found: RefCell::default() }
    }

    /// The text with digits in place of each unquoted parameter, so that it is JSON and every
    /// position stays. Also measures the depth, since the parser recurses.
    pub fn masked(&self) -> Result<String> {
        let mut masked = self.text.to_owned();
        let (mut start, mut depth) = (0, 0usize);
        let mut scanner = Scanner::new(self.text, &ScannerOptions::default());
        loop {
            match scanner.scan() {
                Ok(None) => return Ok(masked),
                Ok(Some(Token::OpenBrace | Token::OpenBracket)) => depth += 1,
                Ok(Some(Token::CloseBrace | Token::CloseBracket)) => {
                    depth = depth.saturating_sub(1)
                }
                Ok(Some(_)) => {}
                Err(error) => {
                    let parameter = mention_at(self.text, start + scanner.token_start());
                    let place = parameter.ok_or_else(|| self.unreadable(&error, start))?.place;
                    start = place.end;
                    masked.replace_range(place.clone(), &"1".repeat(place.len()));
                    scanner = Scanner::new(&self.text[start..], &ScannerOptions::default());
                }
            }
            if depth > MAX_DEPTH {
                let message = format!("The job is nested more than {MAX_DEPTH} levels deep.");
                let position = self.position(start + scanner.token_start());
                return Err(Problem::invalid(message).at(position));
            }
        }
    }

    /// Parses JSON that may have comments and trailing commas.
    pub fn tree<'m>(&self, masked: &'m str) -> Result<Value<'m>> {
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_hexadecimal_numbers: false,
            ..ParseOptions::default()
        };
        let parsed = parse_to_ast(masked, &CollectOptions::default(), &options);
        let parsed = parsed.map_err(|error| self.unreadable(&error, 0))?;
        parsed.value.ok_or_else(|| Problem::invalid("The job is empty."))
    }

    fn unreadable(&self, error: &ParseError, start: usize) -> Problem {
        let offset = self.text.floor_char_boundary(start + error.range().start);
        if let Some((offset, (mark, what, plain))) = self.lookalike_near(offset) {
            return Problem::invalid(format!(
                "The job is not valid JSON. It has a {what}, {mark}."
            ))
            .fix(format!("Type {plain} in its place."))
            .at(self.position(offset));
        }
        let cause = match error.kind() {
            // The parser's own words would quote the string, which may be a password.
            ParseErrorKind::String(_) => "A string has no end, or a backslash that is not doubled",
            kind => &kind.to_string(),
        };
        Problem::invalid(format!("The job is not valid JSON. {cause}.")).at(self.position(offset))
    }

    /// A string that ends in a curly quote runs on to the next plain one, and the parser stumbles
    /// just after that.
    fn lookalike_near(&self, offset: usize) -> Option<(usize, (char, &'static str, char))> {
        let lookalike = |(at, c): (usize, char)| {
            LOOKALIKES.into_iter().find(|(mark, ..)| *mark == c).map(|found| (at, found))
        };
        let here = self.text[offset..].chars().next().and_then(|c| lookalike((offset, c)));
        here.or_else(|| {
            let overrun = self.text[..offset].strip_suffix('"')?;
            let inside = overrun.char_indices().rev().take_while(|(_, c)| *c != '"');
            inside.filter(|(_, c)| matches!(c, '“' | '”')).last().and_then(lookalike)
        })
    }

    pub fn position(&self, offset: usize) -> Position {
        let lines = self.text[..self.text.floor_char_boundary(offset)].split('\n');
        let column = lines.clone().next_back().unwrap_or_default().chars().count() + 1;
        Position { line: lines.count() as u32, column: column as u32 }
    }

    pub fn locate(&self, problem: Problem, path: &str, offset: usize) -> Problem {
        let field = (!path.is_empty()).then(|| path.replace('[', ".").replace(']', ""));
        Problem { field, ..problem }.at(self.position(offset))
    }

    /// Points a problem with a field of the job at the place that this field came from.
    pub fn trace(&self, problem: Problem) -> Problem {
        let found = self.found.borrow();
        let field = format!("{}.", problem.field.as_deref().unwrap_or_default());
        let around = found.origins.iter().filter(|it| field.starts_with(&format!("{}.", it.field)));
        match around.max_by_key(|origin| origin.field.len()) {
            Some(origin) => self.locate(problem, &origin.path, origin.offset),
            None => problem,
        }
    }
}
