//! One line as a JSON object, whose values stay as they are written.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// In their order, and with any that are repeated.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

/// The error is a reject's reason. The parser's own words may quote values.
pub fn parse<'a>(line: &'a [u8], members: &mut Members<'a>) -> Result<(), String> {
    members.clear();
    let line = simdutf8::basic::from_utf8(line)
        .map_err(|_| "It has bytes that are not valid in the encoding.")?;
    let mut parser = serde_json::Deserializer::from_str(line);
    let parsed = parser.deserialize_map(Collect(members)).and_then(|()| parser.end());
    parsed.map_err(|error| match error.classify() {
        serde_json::error::Category::Data => "It is not a JSON object.".into(),
        serde_json::error::Category::Eof => "It ends before its JSON does.".into(),
        _ => format!("It is not valid JSON at byte {}.", error.column()),
    })
}

/// A string without its quotes, `None` for null, and any other value as its JSON text.
pub fn text(value: &RawValue, decimal_comma: bool) -> Result<Option<Cow<'_, str>>, String> {
    let json = value.get();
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

struct Collect<'a, 'b>(&'b mut Members<'a>);

impl<'a> Visitor<'a> for Collect<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(())
    }
}
