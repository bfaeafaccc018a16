//! BSON values as text: MongoDB's relaxed Extended JSON, which keeps every value and its type.

use std::{fmt::Arguments, io::Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, SecondsFormat};
use headrace_api::{Result, Uuid};
use mongodb::bson::{Bson, RawBsonRef, RawDocument};

use super::{
    errors::malformed,
    kind::{DATES, Kind, Sorts},
};

/// The server allows 200 levels at most.
const MOST_DEPTH: usize = 256;

pub fn write(out: &mut Vec<u8>, value: RawBsonRef) -> Result<()> {
    write_at(out, value, 0)
}

/// Adds a field to an object that is being written. An empty `out` starts one.
pub fn write_member(out: &mut Vec<u8>, name: &str, value: RawBsonRef) -> Result<()> {
    out.push(if out.is_empty() { b'{' } else { b',' });
    plain(out, name);
    out.push(b':');
    write(out, value)
}

/// As its own kind of column would show it, without what JSON puts around it.
pub fn write_bare(out: &mut Vec<u8>, value: RawBsonRef) -> Result<()> {
    match (value, Kind::narrowest(Sorts::of(value))) {
        (RawBsonRef::String(text), _) => out.extend_from_slice(text.as_bytes()),
        (RawBsonRef::ObjectId(id), _) => hex(out, &id.bytes()),
        (RawBsonRef::Decimal128(number), _) => put(out, format_args!("{number}")),
        (RawBsonRef::Double(number), _) if !number.is_finite() => {
            out.extend(unusual(number).bytes())
        }
        (RawBsonRef::DateTime(date), Kind::Date) => {
            out.extend(iso(date.timestamp_millis()).bytes())
        }
        (RawBsonRef::Binary(binary), Kind::Uuid) => {
            put(out, format_args!("{}", Uuid::from_slice(binary.bytes).map_err(malformed)?));
        }
        _ => write(out, value)?,
    }
    Ok(())
}

fn write_at(out: &mut Vec<u8>, value: RawBsonRef, depth: usize) -> Result<()> {
    if depth > MOST_DEPTH {
        return Err(malformed(()));
    }
    match value {
        RawBsonRef::Null => out.extend_from_slice(b"null"),
        RawBsonRef::Boolean(it) => plain(out, &it),
        RawBsonRef::Int32(it) => plain(out, &it),
        RawBsonRef::Int64(it) => plain(out, &it),
        RawBsonRef::Double(it) if it.is_finite() => plain(out, &it),
        RawBsonRef::Double(it) => wrapped(out, "$numberDouble", unusual(it)),
        RawBsonRef::Decimal128(it) => wrapped(out, "$numberDecimal", &it.to_string()),
        RawBsonRef::String(it) => plain(out, it),
        RawBsonRef::Document(document) => write_document(out, document, depth)?,
        RawBsonRef::Array(items) => {
            out.push(b'[');
            for (index, item) in items.into_iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write_at(out, item.map_err(malformed)?, depth + 1)?;
            }
            out.push(b']');
        }
        RawBsonRef::ObjectId(id) => {
            out.extend_from_slice(br#"{"$oid":""#);
            hex(out, &id.bytes());
            out.extend_from_slice(br#""}"#);
        }
        RawBsonRef::DateTime(date) => match date.timestamp_millis() {
            millis @ 0.. if DATES.contains(&millis) => wrapped(out, "$date", &iso(millis)),
            millis => put(out, format_args!(r#"{{"$date":{{"$numberLong":"{millis}"}}}}"#)),
        },
        RawBsonRef::Binary(binary) => {
            let (text, subtype) = (STANDARD.encode(binary.bytes), u8::from(binary.subtype));
            put(
                out,
                format_args!(r#"{{"$binary":{{"base64":"{text}","subType":"{subtype:02x}"}}}}"#),
            );
        }
        RawBsonRef::Timestamp(it) => {
            put(out, format_args!(r#"{{"$timestamp":{{"t":{},"i":{}}}}}"#, it.time, it.increment));
        }
        RawBsonRef::RegularExpression(it) => {
            out.extend_from_slice(br#"{"$regularExpression":{"pattern":"#);
            plain(out, it.pattern.as_str());
            out.extend_from_slice(br#","options":"#);
            plain(out, it.options.as_str());
            out.extend_from_slice(b"}}");
        }
        RawBsonRef::JavaScriptCode(code) => wrapped(out, "$code", code),
        RawBsonRef::JavaScriptCodeWithScope(it) => {
            out.extend_from_slice(br#"{"$code":"#);
            plain(out, it.code);
            out.extend_from_slice(br#","$scope":"#);
            write_document(out, it.scope, depth)?;
            out.push(b'}');
        }
        RawBsonRef::Symbol(it) => wrapped(out, "$symbol", it),
        RawBsonRef::Undefined => out.extend_from_slice(br#"{"$undefined":true}"#),
        RawBsonRef::MinKey => out.extend_from_slice(br#"{"$minKey":1}"#),
        RawBsonRef::MaxKey => out.extend_from_slice(br#"{"$maxKey":1}"#),
        // The library shows its parts to serde alone.
        RawBsonRef::DbPointer(_) => plain(out, &Bson::try_from(value).map_err(malformed)?),
    }
    Ok(())
}

fn write_document(out: &mut Vec<u8>, document: &RawDocument, depth: usize) -> Result<()> {
    out.push(b'{');
    for (index, field) in document.iter().enumerate() {
        let (name, value) = field.map_err(malformed)?;
        out.extend((index > 0).then_some(b','));
        plain(out, name.as_str());
        out.push(b':');
        write_at(out, value, depth + 1)?;
    }
    out.push(b'}');
    Ok(())
}

fn wrapped(out: &mut Vec<u8>, name: &str, text: &str) {
    out.push(b'{');
    plain(out, name);
    out.push(b':');
    plain(out, text);
    out.push(b'}');
}

/// Writing to memory can't fail.
fn plain(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).ok();
}

fn put(out: &mut Vec<u8>, text: Arguments) {
    out.write_fmt(text).ok();
}

fn hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

fn iso(millis: i64) -> String {
    let instant = DateTime::from_timestamp_millis(millis).unwrap_or_default();
    instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn unusual(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
