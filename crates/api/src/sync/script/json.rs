//! Loose JSON whose values know where they stand, so that every refusal can point at its cause.

use std::{collections::HashSet, str::FromStr};

use jsonc_parser::{
    ast::{ObjectProp, Value},
    common::Ranged,
};

use super::document::{Document, Origin};
use crate::{Problem, Result};

const MAX_QUOTED_CHARS: usize = 64;

/// `{"verbatim": "…"}` stands for a string in which nothing is trimmed, unquoted or filled in.
pub const VERBATIM: &str = "verbatim";

/// As much of the user's text as a message should repeat.
pub fn excerpt(text: &str) -> &str {
    text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text, |(end, _)| &text[..end])
}

/// A value and its place in the document.
#[derive(Clone)]
pub struct Json<'a> {
    pub document: &'a Document<'a>,
    value: &'a Value<'a>,
    /// Such as `steps[0].parameter`.
    path: String,
    /// Where the value starts, or its key if it has one.
    offset: usize,
}

impl<'a> Json<'a> {
    pub fn root(document: &'a Document<'a>, value: &'a Value<'a>) -> Self {
        Self { document, value, path: String::new(), offset: value.start() }
    }

    /// Points a problem at this value.
    pub fn locate(&self, problem: Problem) -> Problem {
        self.document.locate(problem, &self.path, self.offset)
    }

    /// Records that a field of the job comes from here.
    pub fn becomes(&self, field: impl Into<String>) {
        let origin = Origin { field: field.into(), path: self.path.clone(), offset: self.offset };
        self.document.found.borrow_mut().origins.push(origin);
    }

    /// A problem whose message is this value's path, followed by `predicate`.
    pub fn refuse(&self, predicate: &str) -> Problem {
        self.locate(Problem::invalid(self.sentence(predicate)))
    }

    /// Refuses something that DataWorks does and Headrace doesn't.
    pub fn unsupported(&self, what: &str) -> Problem {
        self.refuse(&format!("asks for {what}, which is not supported"))
    }

    /// Refuses the value by quoting it, so not for one that may be a secret.
    pub fn unsupported_choice(&self, fix: &str) -> Problem {
        let choice = excerpt(self.text().unwrap_or_default()).escape_debug();
        self.unsupported(&format!("`{choice}`")).fix(fix)
    }

    pub fn several(&self, what: &str) -> Problem {
        self.unsupported(&format!("several {what}")).fix("Write a job for each.")
    }

    pub fn note(&self, predicate: &str) {
        self.document.found.borrow_mut().notes.push(self.sentence(predicate));
    }

    fn sentence(&self, predicate: &str) -> String {
        match self.path.as_str() {
            "" => format!("The job {predicate}."),
            path => format!("`{path}` {predicate}."),
        }
    }

    /// DataWorks writes out the keys that its form left empty.
    pub fn is_unset(&self) -> bool {
        match self.value {
            Value::NullKeyword(_) => true,
            Value::StringLit(text) => text.value.is_empty(),
            Value::Array(list) => list.elements.is_empty(),
            Value::Object(object) => object.properties.is_empty(),
            Value::NumberLit(_) | Value::BooleanLit(_) => false,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::NullKeyword(_))
    }

    pub fn is_string(&self) -> bool {
        matches!(self.value, Value::StringLit(_)) || self.verbatim().is_some()
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::Array(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self.value, Value::Object(_)) && self.verbatim().is_none()
    }

    pub fn verbatim(&self) -> Option<&'a str> {
        let [only] = &self.value.as_object()?.properties[..] else { return None };
        let text = only.value.as_string_lit().filter(|_| only.name.as_str() == VERBATIM)?;
        Some(&text.value)
    }

    /// A string, or a number, a boolean or an unquoted parameter as it is written.
    pub fn text(&self) -> Result<&'a str> {
        match self.value {
            Value::StringLit(text) => Ok(&text.value),
            Value::NumberLit(number) => Ok(&self.document.text[number.start()..number.end()]),
            Value::BooleanLit(flag) => Ok(if flag.value { "true" } else { "false" }),
            _ => self.verbatim().ok_or_else(|| self.refuse("must be a string")),
        }
    }

    /// Text for which case and surrounding spaces don't count, in lower case.
    pub fn word(&self) -> Result<String> {
        Ok(self.setting()?.trim().to_lowercase())
    }

    pub fn flag(&self) -> Result<bool> {
        self.parsed("true or false")
    }

    pub fn whole_number<T: FromStr>(&self) -> Result<T> {
        self.parsed("a whole number, from 0 and not too large")
    }

    pub fn number(&self) -> Result<f64> {
        let number = Some(self.parsed::<f64>("a number")?).filter(|number| number.is_finite());
        number.ok_or_else(|| self.refuse("must be a number"))
    }

    fn parsed<T: FromStr>(&self, what: &str) -> Result<T> {
        let refusal = || self.refuse(&format!("must be {what}"));
        self.text().map_err(|_| refusal())?;
        self.word()?.parse().map_err(|_| refusal())
    }

    pub fn keyword<T: FromStr<Err = Problem>>(&self) -> Result<T> {
        let refuse = |problem: Problem| self.unsupported_choice(&problem.fix.unwrap_or_default());
        self.word()?.parse().map_err(refuse)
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

    pub fn fields(&self) -> Result<Fields<'a>> {
        let Value::Object(object) = self.value else {
            return Err(self.refuse("must be an object"));
        };
        let mut keys = HashSet::new();
        if let Some(twice) = object.properties.iter().find(|it| !keys.insert(it.name.as_str())) {
            return Err(self.child(twice).refuse("is given twice").fix("Remove one."));
        }
        Ok(Fields { properties: &object.properties, ..self.no_fields() })
    }

    /// Stands for an object that is left out of this one.
    fn no_fields(&self) -> Fields<'a> {
        Fields { object: self.clone(), properties: &[], known: Vec::new() }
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
    pub object: Json<'a>,
    properties: &'a [ObjectProp<'a>],
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    /// All its keys and values but for `null`, where any key will do.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        let all = self.properties.iter().map(move |it| (it.name.as_str(), self.object.child(it)));
        all.filter(|(_, value)| !value.is_null())
    }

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
        self.get(key).ok_or_else(|| {
            let problem = self.object.refuse(&format!("needs `{key}`"));
            let keys = self.properties.iter().map(|property| property.name.as_str());
            let is_slip = |other: &&str| problem.clone().suggest(other, [key]).fix.is_some();
            match keys.filter(|other| !self.known.contains(other)).find(is_slip) {
                Some(slip) => problem.fix(format!("Is `{}` meant to be it?", excerpt(slip))),
                None => problem,
            }
        })
    }

    /// Like `required`, except in a step that is still blank.
    pub fn required_if(&mut self, needed: bool, key: &'static str) -> Result<Option<Json<'a>>> {
        if needed { self.required(key).map(Some) } else { Ok(self.get(key)) }
    }

    /// The keys of an inner object, which may be left out.
    pub fn inner(&mut self, key: &'static str) -> Result<Self> {
        self.get(key).map_or_else(|| Ok(self.object.no_fields()), |value| value.fields())
    }

    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Json<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// The type's default unless set.
    pub fn read<T: Default>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Json<'a>) -> Result<T>,
    ) -> Result<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    /// The items that are not blank.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&Json<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = self.get(key).map(|list| list.items()).unwrap_or_default();
        items.iter().filter(|item| !item.is_unset()).map(read).collect()
    }

    /// Accepts keys that have no bearing on the rows written.
    pub fn ignore(&mut self, keys: &[&'static str]) {
        self.known.extend(keys);
    }

    /// Like `ignore`, for keys from which a user might expect an effect.
    pub fn excuse(&mut self, keys: &[&'static str], why: &str) {
        for value in keys.iter().filter_map(|key| self.get(key)) {
            value.note(&format!("has no effect: {why}"));
        }
    }

    /// Refuses the first of `keys` that is set, as they ask for `what`.
    pub fn forbid(&mut self, keys: &[&'static str], what: &str, fix: &str) -> Result<()> {
        let found = keys.iter().find_map(|key| self.get(key));
        found.map_or(Ok(()), |value| Err(value.unsupported(what).fix(fix)))
    }

    /// Refuses a key that is set to anything but the `supported` words.
    pub fn allow_only(&mut self, key: &'static str, supported: &[&str], fix: &str) -> Result<()> {
        let Some(value) = self.get(key) else { return Ok(()) };
        let word = value.word()?;
        let is_supported = supported.iter().any(|choice| choice.eq_ignore_ascii_case(&word));
        if is_supported { Ok(()) } else { Err(value.unsupported_choice(fix)) }
    }

    /// Refuses a key that is set and was never asked for.
    pub fn finish(self) -> Result<()> {
        for property in self.properties {
            let (key, value) = (property.name.as_str(), self.object.child(property));
            if !self.known.contains(&key) && !value.is_unset() {
                return Err(value
                    .refuse("is not a key that Headrace knows here, and might change the result")
                    .fix("Remove it.")
                    .suggest(key, self.known));
            }
        }
        Ok(())
    }
}
