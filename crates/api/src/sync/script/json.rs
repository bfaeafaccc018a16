//! Loose JSON whose values know where they stand, so that every refusal can point at its cause.

use std::collections::HashSet;

use jsonc_parser::{
    CollectOptions, ParseOptions, Scanner, ScannerOptions,
    ast::{ObjectProp, Value},
    common::Ranged,
    errors::ParseError,
    parse_to_ast,
    tokens::Token,
};

use crate::{Problem, Result, problem::Position};

const MAX_DEPTH: usize = 32;
const MAX_QUOTED_CHARS: usize = 64;

/// Parses JSON that may have comments and trailing commas.
pub fn document(text: &str) -> Result<Value<'_>> {
    let unreadable = |error: ParseError| {
        Problem::invalid(format!("The job is not valid JSON. {}.", error.kind()))
            .at(position(text, error.range().start))
    };
    // The parser recurses, so depth is measured first.
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut depth = 0usize;
    while let Some(token) = scanner.scan().map_err(unreadable)? {
        match token {
            Token::OpenBrace | Token::OpenBracket => depth += 1,
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            let message = format!("The job is nested more than {MAX_DEPTH} levels deep.");
            return Err(Problem::invalid(message).at(position(text, scanner.token_start())));
        }
    }
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_hexadecimal_numbers: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(unreadable)?;
    parsed.value.ok_or_else(|| Problem::invalid("The job is empty."))
}

fn position(text: &str, offset: usize) -> Position {
    let lines = text[..offset].split('\n');
    let column = lines.clone().next_back().unwrap_or_default().chars().count() + 1;
    Position { line: lines.count() as u32, column: column as u32 }
}

/// As much of the user's text as a message should repeat.
pub fn excerpt(text: &str) -> &str {
    text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text, |(end, _)| &text[..end])
}

/// A value and its place in the document.
#[derive(Clone)]
pub struct Json<'a> {
    document: &'a str,
    value: &'a Value<'a>,
    /// Such as `steps[0].parameter`.
    path: String,
    /// Where the value starts, or its key if it has one.
    offset: usize,
}

impl<'a> Json<'a> {
    pub fn root(document: &'a str, value: &'a Value<'a>) -> Self {
        Self { document, value, path: String::new(), offset: value.start() }
    }

    /// Points a problem at this value.
    pub fn locate(&self, problem: Problem) -> Problem {
        let field = (!self.path.is_empty()).then(|| self.path.replace('[', ".").replace(']', ""));
        Problem { field, ..problem }.at(position(self.document, self.offset))
    }

    /// A problem whose message is this value's path, followed by `predicate`.
    pub fn refuse(&self, predicate: &str) -> Problem {
        self.locate(Problem::invalid(match self.path.as_str() {
            "" => format!("The job {predicate}."),
            path => format!("`{path}` {predicate}."),
        }))
    }

    /// Refuses something that DataWorks does and Headrace doesn't.
    pub fn unsupported(&self, what: &str) -> Problem {
        self.refuse(&format!("asks for {what}, which is not supported yet"))
    }

    /// DataWorks writes out the keys that its form left empty.
    fn is_unset(&self) -> bool {
        match self.value {
            Value::NullKeyword(_) => true,
            Value::StringLit(text) => text.value.is_empty(),
            Value::Array(list) => list.elements.is_empty(),
            Value::Object(object) => object.properties.is_empty(),
            Value::NumberLit(_) | Value::BooleanLit(_) => false,
        }
    }

    /// A string, or a number or boolean as it is written.
    pub fn text(&self) -> Result<&'a str> {
        match self.value {
            Value::StringLit(text) => Ok(&text.value),
            Value::NumberLit(number) => Ok(number.value),
            Value::BooleanLit(flag) => Ok(if flag.value { "true" } else { "false" }),
            _ => Err(self.refuse("must be a string")),
        }
    }

    /// Text for which case and surrounding spaces don't count, in lower case.
    pub fn word(&self) -> Result<String> {
        Ok(self.text()?.trim().to_lowercase())
    }

    pub fn flag(&self) -> Result<bool> {
        let flag = self.word().ok().and_then(|word| word.parse().ok());
        flag.ok_or_else(|| self.refuse("must be true or false"))
    }

    pub fn whole_number(&self) -> Result<u32> {
        let number = self.word().ok().and_then(|word| word.parse().ok());
        number.ok_or_else(|| self.refuse(&format!("must be a whole number from 0 to {}", u32::MAX)))
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Value::Array(list) = self.value else { return vec![self.clone()] };
        let item = |(index, value): (usize, &'a Value<'a>)| Self {
            document: self.document,
            value,
            path: format!("{}[{index}]", self.path),
            offset: value.start(),
        };
        list.elements.iter().enumerate().map(item).collect()
    }

    /// The one item of a list, whose items are `what` (such as "tables").
    pub fn only(&self, what: &str) -> Result<Self> {
        let [item] = <[Self; 1]>::try_from(self.items()).map_err(|_| self.several(what))?;
        Ok(item)
    }

    pub fn several(&self, what: &str) -> Problem {
        self.unsupported(&format!("several {what}")).fix("Write a job for each.")
    }

    pub fn fields(&self) -> Result<Fields<'a>> {
        let Value::Object(object) = self.value else {
            return Err(self.refuse("must be an object"));
        };
        let mut keys = HashSet::new();
        if let Some(twice) = object.properties.iter().find(|it| !keys.insert(it.name.as_str())) {
            return Err(self.child(twice).refuse("is given twice").fix("Remove one."));
        }
        Ok(Fields { object: self.clone(), properties: &object.properties, known: Vec::new() })
    }

    fn child(&self, property: &'a ObjectProp<'a>) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self {
            document: self.document,
            value: &property.value,
            path: format!("{}{dot}{}", self.path, excerpt(property.name.as_str())),
            offset: property.start(),
        }
    }
}

/// An object that remembers which keys were asked for, so that no other passes unnoticed.
pub struct Fields<'a> {
    object: Json<'a>,
    properties: &'a [ObjectProp<'a>],
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    /// The key's value, even if that is blank.
    pub fn written(&mut self, key: &'static str) -> Option<Json<'a>> {
        self.known.push(key);
        let property = self.properties.iter().find(|property| property.name.as_str() == key)?;
        Some(self.object.child(property))
    }

    /// The key's value, unless that is `null`, `""`, `[]` or `{}`.
    pub fn get(&mut self, key: &'static str) -> Option<Json<'a>> {
        self.written(key).filter(|value| !value.is_unset())
    }

    pub fn required(&mut self, key: &'static str) -> Result<Json<'a>> {
        self.get(key).ok_or_else(|| self.object.refuse(&format!("needs `{key}`")))
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<&'a str>> {
        self.get(key).map(|value| value.text()).transpose()
    }

    /// False unless set.
    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        self.get(key).map_or(Ok(false), |value| value.flag())
    }

    /// Accepts keys that have no bearing on the rows written.
    pub fn ignore(&mut self, keys: &[&'static str]) {
        self.known.extend(keys);
    }

    /// Refuses the first of `keys` that is set, as they ask for `what`.
    pub fn forbid(&mut self, keys: &[&'static str], what: &str, fix: &str) -> Result<()> {
        let found = keys.iter().find_map(|key| self.get(key));
        found.map_or(Ok(()), |value| Err(value.unsupported(what).fix(fix)))
    }

    /// Refuses a key that is set to anything but the `supported` words.
    pub fn allow_only(&mut self, key: &'static str, supported: &[&str], fix: &str) -> Result<()> {
        let Some(value) = self.get(key) else { return Ok(()) };
        let text = value.text()?;
        if supported.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Ok(());
        }
        Err(value.unsupported(&format!("`{}`", excerpt(text).escape_debug())).fix(fix))
    }

    /// Refuses a key that is set and was never asked for.
    pub fn finish(self) -> Result<()> {
        for property in self.properties {
            let (key, value) = (property.name.as_str(), self.object.child(property));
            if !self.known.contains(&key) && !value.is_unset() {
                return Err(value
                    .refuse("is not a key that Headrace knows, and might change the result")
                    .fix("Remove it.")
                    .suggest(key, self.known));
            }
        }
        Ok(())
    }
}
