//! One JSON object, whose values stay as they are written.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// In their order, and with any that are repeated.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

/// The error is a reject's reason.
pub fn parse<'a>(line: &'a [u8], members: &mut Members<'a>) -> Result<(), String> {
    members.clear();
    each_member(utf8(line)?, |key, value| members.push((key, value)))
}

pub fn utf8(bytes: &[u8]) -> Result<&str, &'static str> {
    simdutf8::basic::from_utf8(bytes)
        .map_err(|_| "It has bytes that are not valid in the encoding.")
}

/// The error is a reject's reason. The parser's own words may quote values.
pub fn each_member<'a>(
    json: &'a str,
    take: impl FnMut(Cow<'a, str>, &'a RawValue),
) -> Result<(), String> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let parsed = parser.deserialize_map(Collect(take)).and_then(|()| parser.end());
    parsed.map_err(|error| match error.classify() {
        serde_json::error::Category::Data => "It is not a JSON object.".into(),
        serde_json::error::Category::Eof => "It ends before its JSON does.".into(),
        _ => format!("It is not valid JSON at byte {}.", error.column()),
    })
}

/// Gives `None` if it is no JSON array.
pub fn each_item<'a>(json: &'a str, take: impl FnMut(&'a str)) -> Option<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_seq(Items(take)).and_then(|()| parser.end()).ok()
}

fn item(array: &str, mut index: i64) -> Option<&str> {
    if index < 0 {
        each_item(array, |_| index += 1)?;
    }
    let mut found = None;
    each_item(array, |item| {
        if index == 0 {
            found = Some(item);
        }
        index = index.saturating_sub(1);
    })?;
    found
}

/// The JSON at a path such as `meta.next`. In an array, `0` is the first item and `-1` the last.
/// A key may itself hold dots, as `@odata.nextLink` does.
pub fn at<'a>(mut json: &'a str, mut path: &str) -> Option<&'a str> {
    while !path.is_empty() {
        if json.starts_with('[') {
            let (step, rest) = path.split_once('.').unwrap_or((path, ""));
            (json, path) = (item(json, step.parse().ok()?)?, rest);
            continue;
        }
        let mut longest: Option<(&'a str, &str)> = None;
        let compare = |key: Cow<str>, value: &'a RawValue| {
            if let Some(rest) = after(path, &key)
                && longest.is_none_or(|(_, known)| rest.len() < known.len())
            {
                longest = Some((value.get(), rest));
            }
        };
        each_member(json, compare).ok()?;
        (json, path) = longest?;
    }
    Some(json)
}

/// What is left of a path after these first steps.
pub fn after<'a>(path: &'a str, start: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(start)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// Where a part lies in the text that it was cut from.
pub fn place(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// A string without its quotes, `None` for null, and any other value as its JSON text.
pub fn text(json: &str, decimal_comma: bool) -> Result<Option<Cow<'_, str>>, String> {
    Ok(match json.as_bytes() {
        b"null" => None,
        [b'"', inner @ .., _] if !inner.contains(&b'\\') => Some(json[1..json.len() - 1].into()),
        [b'"', ..] => {
            let text: Text =
                serde_json::from_str(json).map_err(|_| "It has half a surrogate pair.")?;
            Some(text.0)
        }
        [b'-' | b'0'..=b'9', ..] if decimal_comma => Some(json.replace('.', ",").into()),
        _ => Some(json.into()),
    })
}

struct Items<F>(F);

impl<'a, F: FnMut(&'a str)> Visitor<'a> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            (self.0)(item.get());
        }
        Ok(())
    }
}

struct Collect<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, &'a RawValue)> Visitor<'a> for Collect<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            (self.0)(key, value);
        }
        Ok(())
    }
}
