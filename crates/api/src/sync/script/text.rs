//! The ways in which a script's strings are read, each with the way to write one that reads back.

use serde_json::{Map, Value, json};

use super::{
    MAX_SCRIPT_BYTES,
    json::{Json, VERBATIM},
};
use crate::{
    Problem, ProblemKind, Result,
    params::{BIZDATE, Mention, Params, mentions, value_of},
};

impl Json<'_> {
    /// Text whose parameters each run fills in. `$name` becomes `${name}`.
    pub fn template(&self) -> Result<String> {
        self.replacing(|mention| Ok(format!("${{{}}}", mention.name)))
    }

    /// Text that is fixed before a run, so its parameters are filled in now.
    pub fn setting(&self) -> Result<String> {
        self.replacing(|mention| self.value_of(mention))
    }

    /// A name, without the quotes that SQL needs around a reserved word.
    pub fn name(&self) -> Result<String> {
        Ok(self.loosely(self.setting()?, unquoted))
    }

    /// A name whose parameters each run fills in.
    pub fn table(&self) -> Result<String> {
        let table = self.template()?;
        if self.names_shards() {
            return Err(self.several("tables"));
        }
        Ok(self.loosely(table, unquoted))
    }

    /// Whether it stands for several tables.
    pub fn names_shards(&self) -> bool {
        match &self.items()[..] {
            [one] => one.verbatim().is_none() && one.text().is_ok_and(names_shards),
            items => !items.is_empty(),
        }
    }

    pub fn is_star(&self) -> bool {
        self.verbatim().is_none() && self.text().is_ok_and(|text| text.trim() == "*")
    }

    /// DataX joins columns with commas, so one string may list several.
    pub fn listed_names(&self) -> Option<Vec<&str>> {
        self.text().ok().filter(|_| self.verbatim().is_none()).and_then(split_names)
    }

    fn loosely(&self, text: String, tidy: fn(&str) -> &str) -> String {
        if self.verbatim().is_some() { text } else { tidy(&text).to_owned() }
    }

    pub fn value_of(&self, mention: &Mention) -> Result<String> {
        let value = value_of(mention.name, self.document.params).map_err(|it| self.locate(it))?;
        let filled = &self.document.filled_bytes;
        filled.set(filled.get() + value.len());
        if filled.get() > MAX_SCRIPT_BYTES {
            let problem =
                Problem::new(ProblemKind::TooLarge, "The parameters make the job too long.");
            return Err(self.locate(problem).fix("Give them shorter values."));
        }
        Ok(value.to_owned())
    }

    pub fn replacing(&self, replacement: impl Fn(&Mention) -> Result<String>) -> Result<String> {
        let text = self.text()?;
        let (mut replaced, mut end) = (String::new(), 0);
        if self.verbatim().is_none() {
            for mention in parameters(text, self.document.params) {
                replaced += &text[end..mention.place.start];
                replaced += &replacement(&mention)?;
                end = mention.place.end;
            }
        }
        Ok(replaced + &text[end..])
    }
}

/// Without braces, a name is a parameter only if it is sure to have a value.
pub fn parameters<'t>(text: &'t str, params: &Params) -> impl Iterator<Item = Mention<'t>> {
    mentions(text).filter(|it| it.braced || it.name == BIZDATE || params.contains_key(it.name))
}

pub fn unquoted(name: &str) -> &str {
    let name = name.trim();
    let inside = |quote| {
        let inside = name.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inside.contains(quote)).then_some(inside)
    };
    ['`', '"'].into_iter().find_map(inside).unwrap_or(name)
}

/// Whether this is a list such as `a,b`, or a range such as `orders_[0-99]`.
fn names_shards(table: &str) -> bool {
    // `$[yyyymmdd]` is refused for what it is, when the job runs.
    let table = table.replace("$[", "");
    table.split(['`', '"']).step_by(2).any(|unquoted| unquoted.contains([',', '[']))
}

fn split_names(text: &str) -> Option<Vec<&str>> {
    let names: Vec<&str> = text.split(',').map(str::trim).collect();
    let is_plain = |name: &&str| {
        let name = unquoted(name);
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    (names.len() > 1 && names.iter().all(is_plain)).then_some(names)
}

pub fn verbatim(text: &str) -> Value {
    json!({ VERBATIM: text })
}

fn verbatim_if(would_change: bool, text: &str) -> Value {
    if would_change { verbatim(text) } else { text.into() }
}

pub fn template(text: &str) -> Value {
    verbatim_if(parameters(text, &Params::new()).any(|mention| !mention.braced), text)
}

pub fn setting(text: &str) -> Value {
    verbatim_if(parameters(text, &Params::new()).next().is_some(), text)
}

pub fn name(text: &str) -> Value {
    if unquoted(text) == text { setting(text) } else { verbatim(text) }
}

pub fn table(text: &str) -> Value {
    if unquoted(text) == text && !names_shards(text) { template(text) } else { verbatim(text) }
}

/// Writes a string as one of `Json`'s methods reads it.
pub type Spelling = fn(&str) -> Value;

/// An item of a list that skips blank ones, and in which `*` and commas may have a meaning.
pub fn item(text: &str, spell: Spelling) -> Value {
    let is_special = text.is_empty() || text.trim() == "*" || split_names(text).is_some();
    if is_special { verbatim(text) } else { spell(text) }
}

/// An object being written, which leaves defaults out.
#[derive(Default)]
pub struct Keys(Map<String, Value>);

impl Keys {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn unless<T: PartialEq + Into<Value>>(&mut self, key: &str, value: T, default: T) {
        if value != default {
            self.set(key, value);
        }
    }

    pub fn text(&mut self, key: &str, text: &str, spell: Spelling) {
        self.text_unless(key, text, "", spell);
    }

    pub fn text_unless(&mut self, key: &str, text: &str, default: &str, spell: Spelling) {
        if text != default {
            self.set(key, if text.is_empty() { verbatim(text) } else { spell(text) });
        }
    }

    pub fn list(&mut self, key: &str, texts: &[String], spell: Spelling) {
        let spell = |text: &String| if text.is_empty() { verbatim(text) } else { spell(text) };
        self.unless(key, texts.iter().map(spell).collect(), Vec::new());
    }

    pub fn inner(&mut self, key: &str, inner: Self) {
        self.unless(key, inner.0, Map::new());
    }
}

impl From<Keys> for Value {
    fn from(keys: Keys) -> Self {
        keys.0.into()
    }
}
