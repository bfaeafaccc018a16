//! MySQL's binary JSON, as the text that the server prints for it.

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::values::{self, decimal_size, little, signed};

/// The server allows 100.
const MOST_DEPTH: u8 = 200;
/// How many bytes make a line of Base64.
const BASE64_LINE: usize = 57;

/// `None` if the document is malformed.
pub fn write(document: &[u8], text: &mut String) -> Option<()> {
    match document.split_first() {
        Some((kind, data)) => value(*kind, data, 0, text),
        // What a column that may not be NULL holds until it is set.
        None => text.write_str("null").ok(),
    }
}

fn value(kind: u8, mut data: &[u8], depth: u8, text: &mut String) -> Option<()> {
    match kind {
        0..=3 => container(kind < 2, if kind % 2 == 1 { 4 } else { 2 }, data, depth, text),
        4 => text.write_str(["null", "true", "false"].get(usize::from(*data.first()?))?).ok(),
        5 | 7 | 9 => write!(text, "{}", signed(data.get(..1 << ((kind - 3) / 2))?)).ok(),
        6 | 8 | 10 => write!(text, "{}", little(data.get(..1 << ((kind - 4) / 2))?)).ok(),
        11 => double(f64::from_bits(little(data.get(..8)?)), text),
        12 => string(counted(data)?, text),
        15 => opaque(*data.split_off_first()?, counted(data)?, text),
        _ => None,
    }
}

/// Its counts and offsets take `width` bytes each.
fn container(
    is_object: bool,
    width: usize,
    data: &[u8],
    depth: u8,
    text: &mut String,
) -> Option<()> {
    let number = |at: usize, width: usize| Some(little(data.get(at..at + width)?) as usize);
    let count = number(0, width).filter(|_| depth < MOST_DEPTH)?;
    let (keys, key_size) = (2 * width, if is_object { width + 2 } else { 0 });
    text.push(if is_object { '{' } else { '[' });
    for index in 0..count {
        text.push_str(if index > 0 { ", " } else { "" });
        if is_object {
            let entry = keys + index * key_size;
            string(data.get(number(entry, width)?..)?.get(..number(entry + width, 2)?)?, text)?;
            text.push_str(": ");
        }
        let entry = keys + count * key_size + index * (1 + width);
        let kind = *data.get(entry)?;
        let is_inline = matches!(kind, 4..=6) || (width == 4 && matches!(kind, 7 | 8));
        let start = if is_inline { entry + 1 } else { number(entry + 1, width)? };
        value(kind, data.get(start..)?, depth + 1, text)?;
    }
    text.write_char(if is_object { '}' } else { ']' }).ok()
}

/// Bytes after their count, which has seven bits to a byte.
fn counted(data: &[u8]) -> Option<&[u8]> {
    let (count, rest) = data.split_at(data.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1);
    rest.get(..count.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
}

fn string(bytes: &[u8], text: &mut String) -> Option<()> {
    let mut rest = simdutf8::basic::from_utf8(bytes).ok()?;
    text.push('"');
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
        text.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'"' => text.push_str("\\\""),
            b'\\' => text.push_str("\\\\"),
            0x08 => text.push_str("\\b"),
            0x0c => text.push_str("\\f"),
            b'\n' => text.push_str("\\n"),
            b'\r' => text.push_str("\\r"),
            b'\t' => text.push_str("\\t"),
            other => write!(text, "\\u{other:04x}").ok()?,
        }
        rest = &rest[at + 1..];
    }
    write!(text, "{rest}\"").ok()
}

/// The shortest digits that give the number back, with an exponent only if it is far from 1.
fn double(number: f64, text: &mut String) -> Option<()> {
    let (start, magnitude) = (text.len(), number.abs());
    if number != 0.0 && (magnitude < 1e-15 || (magnitude >= 1e15 && number.fract() == 0.0)) {
        return write!(text, "{number:e}").ok();
    }
    write!(text, "{number}").ok()?;
    text.write_str(if text[start..].contains('.') { "" } else { ".0" }).ok()
}

/// A value of one of SQL's types.
fn opaque(column_type: u8, data: &[u8], text: &mut String) -> Option<()> {
    if let (246, &[precision, scale, ref digits @ ..]) = (column_type, data) {
        let size = (scale <= precision).then(|| decimal_size(precision, scale))?;
        return values::write_decimal(digits.get(..size.into())?, precision, scale, text);
    }
    text.push('"');
    if let 7 | 10..=12 = column_type {
        let packed = signed(data.get(..8)?);
        let (seconds, micros) =
            (packed.unsigned_abs() >> 24, packed.unsigned_abs() as u32 & 0xff_ffff);
        let [low, high, month, day, ..] = values::unpack(seconds, micros);
        if column_type != 11 {
            write!(text, "{:04}-{month:02}-{day:02}", u16::from_le_bytes([low, high])).ok()?;
        }
        match column_type {
            10 => {}
            11 => values::write_clock(packed < 0, seconds, micros, 6, text)?,
            _ => {
                text.push(' ');
                values::write_clock(false, seconds & 0x1_ffff, micros, 6, text)?;
            }
        }
    } else {
        write!(text, "base64:type{column_type}:").ok()?;
        for (index, line) in data.chunks(BASE64_LINE).enumerate() {
            text.push_str(if index > 0 { "\\n" } else { "" });
            BASE64_STANDARD.encode_string(line, text);
        }
    }
    text.write_char('"').ok()
}
