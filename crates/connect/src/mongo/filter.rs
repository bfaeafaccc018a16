//! A reader's filter: Extended JSON in which a parameter is always a value.

use chrono::{DateTime, NaiveDateTime};
use headrace_api::{
    Problem, Result,
    params::{Params, expand_text, parse_bizdate},
};
use mongodb::bson::{self, Bson, Document, Uuid, oid::ObjectId};
use serde_json::{Map, Value};

/// The operators whose strings are more than data.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Data,
    Pattern,
    Expression,
    Schema,
    Code,
}

/// Without `params`, the values that hold one are left unchecked.
pub fn parse(text: &str, params: Option<&Params>) -> Result<Document> {
    if text.trim().is_empty() {
        return Ok(Document::new());
    }
    let json: Value = serde_json::from_str(text).map_err(|error| {
        refuse(&format!("is not JSON, at line {}, column {}", error.line(), error.column()))
            .fix(r#"Quote every name and parameter, as in {"day": {"$date": "${bizdate}"}}."#)
    })?;
    match (Filter { params }).value(&json, Within::Data)? {
        Bson::Document(filter) => Ok(filter),
        _ => Err(refuse("is not an object").fix(r#"Write it like {"status": "paid"}."#)),
    }
}

fn refuse(cause: &str) -> Problem {
    Problem::invalid(format!("The filter {cause}.")).field("filter")
}

struct Filter<'a> {
    params: Option<&'a Params>,
}

impl Filter<'_> {
    fn value(&self, json: &Value, within: Within) -> Result<Bson> {
        Ok(match json {
            Value::Null => Bson::Null,
            Value::Bool(it) => Bson::Boolean(*it),
            Value::Number(it) => it.as_i64().map_or(it.as_f64().into(), Bson::Int64),
            Value::String(text) => self.text(text, within)?.into(),
            Value::Array(items) => {
                Bson::Array(items.iter().map(|it| self.value(it, within)).collect::<Result<_>>()?)
            }
            Value::Object(fields) => self.object(fields, within)?,
        })
    }

    fn object(&self, fields: &Map<String, Value>, within: Within) -> Result<Bson> {
        let mut document = Document::new();
        for (name, json) in fields {
            if name.contains("${") || name.contains('\0') {
                return Err(refuse("has a parameter or a NUL in a name").fix("Use it in a value."));
            }
            if let Some(typed) = self.typed(name, json).filter(|_| fields.len() == 1) {
                return typed;
            }
            let within = match name.as_str() {
                _ if within == Within::Code => within,
                "$where" | "$function" | "$accumulator" => Within::Code,
                "$regex" => Within::Pattern,
                "regex" if within == Within::Expression => Within::Pattern,
                "pattern" if within == Within::Schema && json.is_string() => Within::Pattern,
                "$jsonSchema" => Within::Schema,
                "$expr" => Within::Expression,
                _ => within,
            };
            document.insert(name, self.value(json, within)?);
        }
        Ok(document.into())
    }

    /// The value of an object such as `{"$oid": "…"}`, if `name` is one of those.
    fn typed(&self, name: &str, json: &Value) -> Option<Result<Bson>> {
        let (read, needed): (fn(&str) -> Option<Bson>, _) = match name {
            "$date" => (date, "a date such as 2027-01-31, or a time such as 2027-01-31T08:00:00Z"),
            "$oid" => (|it| ObjectId::parse_str(it).ok().map(Into::into), "24 hexadecimal digits"),
            "$uuid" => (|it| Uuid::parse_str(it).ok().map(Into::into), "a UUID"),
            "$numberInt" | "$numberLong" => (|it| it.parse().ok().map(Bson::Int64), "an integer"),
            "$numberDouble" => (|it| it.parse().ok().map(Bson::Double), "a number"),
            "$numberDecimal" => (|it| it.parse().ok().map(Bson::Decimal128), "a number"),
            // The server would compare with these as objects, and so find nothing.
            "$binary" | "$timestamp" | "$regularExpression" | "$minKey" | "$maxKey" | "$symbol" => {
                let fix = "Use `$date`, `$oid`, `$uuid`, a number or `$regex`.";
                return Some(Err(
                    refuse(&format!("has a `{name}`, which is not supported")).fix(fix)
                ));
            }
            _ => return None,
        };
        let unfit = || {
            refuse(&format!("has a `{name}` that can't be read"))
                .fix(format!("Give it {needed}, in quotes."))
        };
        Some(match json {
            Value::String(text) if self.params.is_none() && text.contains("${") => Ok(Bson::Null),
            Value::String(text) => {
                self.text(text, Within::Data).and_then(|it| read(&it).ok_or_else(unfit))
            }
            _ if name != "$date" => Err(unfit()),
            millis => self.value(millis, Within::Data).and_then(|millis| match millis {
                Bson::Int64(millis) => Ok(bson::DateTime::from_millis(millis).into()),
                Bson::Null if self.params.is_none() => Ok(Bson::Null),
                _ => Err(unfit()),
            }),
        })
    }

    fn text(&self, text: &str, within: Within) -> Result<String> {
        if within == Within::Code && text.contains("${") {
            return Err(refuse("has a parameter in JavaScript").fix("Use a query operator there."));
        }
        let Some(params) = self.params else { return Ok(text.into()) };
        if within == Within::Pattern {
            let escaped = params.iter().map(|(name, value)| (name.clone(), regex::escape(value)));
            return expand_text(text, &escaped.collect());
        }
        let filled = expand_text(text, params)?;
        if within == Within::Expression && text.contains("${") && filled.starts_with('$') {
            return Err(refuse("has a parameter in `$expr` that would name a field")
                .fix("Compare with it outside `$expr`."));
        }
        Ok(filled)
    }
}

/// In UTC, unless it names an offset.
fn date(text: &str) -> Option<Bson> {
    let wall_clock = |format| NaiveDateTime::parse_from_str(text, format).ok();
    let instant = DateTime::parse_from_rfc3339(text).ok().map(|it| it.naive_utc());
    let instant = instant
        .or_else(|| wall_clock("%Y-%m-%dT%H:%M:%S%.f"))
        .or_else(|| wall_clock("%Y-%m-%d %H:%M:%S%.f"))
        .or_else(|| parse_bizdate(text).ok().map(Into::into))?;
    Some(bson::DateTime::from_millis(instant.and_utc().timestamp_millis()).into())
}
