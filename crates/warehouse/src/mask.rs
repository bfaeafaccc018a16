//! Masks values, for scans, syncs and deliveries alike. No value makes a mask fail.

use std::{collections::BTreeMap, iter::repeat_n, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringBuilder, new_null_array},
    compute::cast,
    datatypes::{DataType, Int32Type, Int64Type, Schema},
};
use aws_lc_rs::{digest, hmac};
use headrace_api::{Problem, Result, Secret, mask::MaskMethod, problem::OrInternal};

pub const REDACTED: &str = "****";
/// The length of a hashed text.
pub const HASH_CHARS: u16 = 32;
/// The digits of a hash that come from the value. The others vouch for those.
const BODY_DIGITS: usize = 24;

/// What a digest is of, so that one of a text tells nothing about those of numbers.
#[derive(Clone, Copy)]
enum Purpose {
    Value,
    Number,
}

/// One method, ready to use.
#[derive(Clone)]
pub struct Mask {
    pub method: MaskMethod,
    key: hmac::Key,
}

impl Mask {
    pub fn new(method: MaskMethod, key: Option<&Secret>) -> Result<Self> {
        let key = key.map_or("", Secret::expose);
        if method == MaskMethod::Hash && key.is_empty() {
            return Err(Problem::internal("a job is to hash values, but has no key"));
        }
        Ok(Self { method, key: hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()) })
    }

    /// Keeps the array's type. One that the method doesn't fit becomes NULL.
    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        use DataType::{Binary, Int32, Int64, Utf8, Utf8View};
        let masked: ArrayRef = match (self.method, values.data_type()) {
            (MaskMethod::Null, kind) => new_null_array(kind, values.len()),
            (_, Utf8) => self.texts(values.as_string::<i32>().iter()),
            (_, Utf8View) => self.texts(values.as_string_view().iter()),
            (MaskMethod::Hash, Int32) => {
                let numbers = values.as_primitive::<Int32Type>();
                Arc::new(numbers.unary::<_, Int32Type>(|it| self.number(it.into()) as i32))
            }
            (MaskMethod::Hash, Int64) => {
                let numbers = values.as_primitive::<Int64Type>();
                Arc::new(numbers.unary::<_, Int64Type>(|it| self.number(it)))
            }
            (MaskMethod::Hash, Binary) => {
                let code = |bytes: Option<&[u8]>| bytes.map(|bytes| self.code(bytes));
                Arc::new(BinaryArray::from_iter(values.as_binary::<i32>().iter().map(code)))
            }
            (MaskMethod::Redact, Binary) => {
                Arc::new(BinaryArray::from_iter_values(repeat_n(REDACTED, values.len())))
            }
            (_, kind) => new_null_array(kind, values.len()),
        };
        match masked.data_type() == values.data_type() {
            true => Ok(masked),
            false => cast(&masked, values.data_type()).or_internal(),
        }
    }

    fn texts<'a>(&self, texts: impl ExactSizeIterator<Item = Option<&'a str>>) -> ArrayRef {
        let mut masked = StringBuilder::with_capacity(texts.len(), texts.len() * 16);
        let mut buffer = String::new();
        for text in texts {
            buffer.clear();
            match (self.method, text) {
                (MaskMethod::Redact, _) => buffer.push_str(REDACTED),
                (MaskMethod::Hash, Some(text)) => {
                    buffer.extend(self.code(text.as_bytes()).map(char::from));
                }
                (MaskMethod::KeepEnds { first, last }, Some(text)) => {
                    keep_ends(text, first.into(), last.into(), &mut buffer);
                }
                (MaskMethod::Null, _) | (_, None) => {
                    masked.append_null();
                    continue;
                }
            }
            masked.append_value(&buffer);
        }
        Arc::new(masked.finish())
    }

    fn digest(&self, purpose: Purpose, bytes: &[u8]) -> hmac::Tag {
        let mut digest = hmac::Context::with_key(&self.key);
        digest.update(&[purpose as u8]);
        digest.update(bytes);
        digest.sign()
    }

    /// A code is known by its seal, and is its own code under any key. So a table that was filled
    /// from masked values still joins with the one that they came from.
    fn code(&self, value: &[u8]) -> [u8; HASH_CHARS as usize] {
        let sealed = |mut code: [u8; HASH_CHARS as usize]| {
            let (body, seal) = code.split_at_mut(BODY_DIGITS);
            write_hex(digest::digest(&digest::SHA256, body).as_ref(), seal);
            code
        };
        if let Ok(code) = value.try_into()
            && value.iter().all(u8::is_ascii_hexdigit)
            && sealed(code) == code
        {
            return code;
        }
        let mut code = [0; HASH_CHARS as usize];
        write_hex(self.digest(Purpose::Value, value).as_ref(), &mut code[..BODY_DIGITS]);
        sealed(code)
    }

    /// A shuffle of the numbers, since digests this short would collide. Those that fit an INT
    /// stay among themselves, so that an INT joins with a BIGINT.
    fn number(&self, number: i64) -> i64 {
        if let Ok(small) = i32::try_from(number) {
            return (self.shuffled((small as u32).into(), 16) as i32).into();
        }
        let mut next = number;
        loop {
            next = self.shuffled(next as u64, 32) as i64;
            if i32::try_from(next).is_err() {
                return next;
            }
        }
    }

    /// A Feistel network over two halves of so many bits.
    fn shuffled(&self, bits: u64, half: u8) -> u64 {
        let all = (1 << half) - 1;
        let (mut left, mut right) = (bits >> half, bits & all);
        for round in 0..8 {
            let input = right << 16 | u64::from(half) << 8 | round;
            let digest = self.digest(Purpose::Number, &input.to_le_bytes());
            let noise = digest.as_ref()[..4].iter().fold(0, |sum, &it| sum << 8 | u64::from(it));
            (left, right) = (right, left ^ (noise & all));
        }
        left << half | right
    }
}

fn write_hex(bytes: &[u8], digits: &mut [u8]) {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    for (digit, nibble) in digits.iter_mut().zip(nibbles) {
        *digit = b"0123456789abcdef"[usize::from(nibble)];
    }
}

/// A text whose ends would be more than two thirds of it keeps neither.
fn keep_ends(text: &str, first: usize, last: usize, masked: &mut String) {
    let length = text.chars().count();
    let hidden = if (first + last) * 3 > length * 2 { 0..length } else { first..length - last };
    masked
        .extend(text.chars().enumerate().map(|(at, c)| if hidden.contains(&at) { '*' } else { c }));
}

/// The masks of a table's columns, by their names.
#[derive(Clone, Default)]
pub struct Masker(BTreeMap<String, Mask>);

impl Masker {
    pub fn new(masks: &BTreeMap<String, MaskMethod>, key: Option<&Secret>) -> Result<Self> {
        let ready = masks.iter().map(|(name, &method)| Ok((name.clone(), Mask::new(method, key)?)));
        ready.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, column: &str) -> Option<&Mask> {
        self.0.get(column)
    }

    pub fn column(&self, name: &str, values: &ArrayRef) -> Result<ArrayRef> {
        self.get(name).map_or_else(|| Ok(values.clone()), |mask| mask.apply(values))
    }

    pub fn batch(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.0.is_empty() || batch.num_columns() == 0 {
            return Ok(batch.clone());
        }
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            fields.push(field.as_ref().clone().with_nullable(true));
            columns.push(self.column(field.name(), values)?);
        }
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).or_internal()
    }
}
