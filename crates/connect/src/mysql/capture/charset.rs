//! Text in the server's character sets.
//!
//! Its conversions differ from the standard ones in many details, so each table of characters is
//! fetched from the server itself.

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::RangeInclusive,
    sync::Arc,
};

use headrace_api::{Problem, Result};

use super::link::Link;

pub const BINARY: &str = "binary";
const SINGLE_BYTE: &str = "armscii8 ascii binary cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 \
                           dec8 geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 \
                           latin7 macce macroman swe7 tis620";
const DIGITS: RangeInclusive<u8> = b'0'..=b'9';

/// The most bytes of a character, if the set is known.
pub fn width(name: &str) -> Option<u8> {
    match name {
        "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" => Some(4),
        "utf8mb3" | "ujis" | "eucjpms" => Some(3),
        "ucs2" | "big5" | "cp932" | "euckr" | "gb2312" | "gbk" | "sjis" => Some(2),
        _ => SINGLE_BYTE.split(' ').any(|known| known == name).then_some(1),
    }
}

pub fn canonical(name: &str) -> String {
    if name.eq_ignore_ascii_case("utf8") { "utf8mb3".into() } else { name.to_lowercase() }
}

/// Some of MariaDB's collations go with any set.
pub fn of_collation(collation: &str) -> Option<String> {
    let name = canonical(collation.split('_').next()?);
    width(&name).map(|_| name)
}

/// Whether all text in `other` converts to `name` unchanged.
pub fn includes(name: &str, other: &str) -> bool {
    match name {
        _ if name == other => true,
        _ if name == BINARY || other == BINARY => false,
        "utf8mb4" | "utf16" | "utf16le" | "utf32" => true,
        "utf8mb3" | "ucs2" => width(other).is_some_and(|width| width < 4),
        _ => false,
    }
}

pub enum Charset {
    Utf8,
    Utf16 { is_little_endian: bool },
    Utf32,
    Listed(Box<Listed>),
}

pub struct Listed {
    singles: [char; 256],
    /// By their bytes, as a big-endian number.
    longer: HashMap<u32, char>,
    width: usize,
    keeps_ascii: bool,
}

impl Charset {
    /// Whether these bytes are their own UTF-8.
    #[inline(always)]
    pub fn is_verbatim(&self, text: &[u8]) -> bool {
        match self {
            Self::Utf8 => text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok(),
            Self::Listed(listed) => listed.keeps_ascii && text.is_ascii(),
            _ => false,
        }
    }

    /// `None` if the text is broken.
    pub fn convert(&self, mut text: &[u8], into: &mut String) -> Option<()> {
        match self {
            Self::Utf8 => into.push_str(str::from_utf8(text).ok()?),
            Self::Utf16 { is_little_endian } => {
                let unit = if *is_little_endian { u16::from_le_bytes } else { u16::from_be_bytes };
                for found in char::decode_utf16(text.as_chunks().0.iter().copied().map(unit)) {
                    into.push(found.ok()?);
                }
            }
            Self::Utf32 => {
                for unit in text.as_chunks().0 {
                    into.push(char::from_u32(u32::from_be_bytes(*unit))?);
                }
            }
            Self::Listed(listed) => {
                while !text.is_empty() {
                    let (found, length) = listed.first(text);
                    into.push(found);
                    text = &text[length..];
                }
            }
        }
        Some(())
    }
}

impl Listed {
    fn first(&self, text: &[u8]) -> (char, usize) {
        let single = (self.singles[usize::from(text[0])], 1);
        if text[0].is_ascii() {
            return single;
        }
        let longer = |length| Some((*self.longer.get(&code(&text[..length]))?, length));
        (2..=self.width.min(text.len())).find_map(longer).unwrap_or_else(|| match *text {
            // GB 18030 counts through the higher planes in order.
            [a @ 0x81..=0xfe, b @ b'0'..=b'9', c @ 0x81..=0xfe, d @ b'0'..=b'9', ..]
                if self.width == 4 =>
            {
                let [b, c, d] = [b - b'0', c - 0x81, d - b'0'].map(u32::from);
                let index = |a: u8| ((u32::from(a) * 10 + b) * 126 + c) * 10 + d;
                let found = a.checked_sub(0x90).and_then(|a| char::from_u32(0x1_0000 + index(a)));
                (found.unwrap_or('?'), 4)
            }
            _ => single,
        })
    }
}

fn code(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte))
}

/// Those that have been needed so far.
#[derive(Default)]
pub struct Charsets {
    loaded: HashMap<String, Arc<Charset>>,
    by_collation: HashMap<u16, String>,
}

impl Charsets {
    pub fn loaded(&self, name: &str) -> Option<Arc<Charset>> {
        self.loaded.get(name).cloned()
    }

    pub async fn load(&mut self, link: &mut Link, name: &str) -> Result<Arc<Charset>> {
        if let Some(loaded) = self.loaded(name) {
            return Ok(loaded);
        }
        let charset = Arc::new(match name {
            "utf8mb4" | "utf8mb3" | BINARY => Charset::Utf8,
            "utf16" | "ucs2" | "utf16le" => Charset::Utf16 { is_little_endian: name == "utf16le" },
            "utf32" => Charset::Utf32,
            _ => Charset::Listed(fetch(link, name).await?.into()),
        });
        self.loaded.insert(name.into(), charset.clone());
        Ok(charset)
    }

    /// A statement that a client with this collation has sent.
    pub async fn statement(
        &mut self,
        link: &mut Link,
        collation: u16,
        sql: &[u8],
    ) -> Result<String> {
        if !sql.is_ascii() {
            if let Entry::Vacant(entry) = self.by_collation.entry(collation) {
                let query = format!(
                    "SELECT character_set_name FROM information_schema.COLLATIONS \
                     WHERE id = {collation}"
                );
                let name = link.query(&query).await?.pop().map(|row| canonical(row.text(0)));
                let name = name.filter(|name| width(name).is_some());
                entry.insert(name.unwrap_or_else(|| "utf8mb4".into()));
            }
            let (name, mut text) = (self.by_collation[&collation].clone(), String::new());
            if self.load(link, &name).await?.convert(sql, &mut text).is_some() {
                return Ok(text);
            }
        }
        Ok(String::from_utf8_lossy(sql).into())
    }
}

async fn fetch(link: &mut Link, name: &str) -> Result<Listed> {
    let width = width(name).ok_or_else(|| Problem::internal("a character set is unknown"))?;
    let mut patterns = vec![vec![0..=0xff]];
    patterns.extend((width > 1).then(|| vec![0x81..=0xfe, 0x40..=0xfe]));
    patterns.extend((width == 3).then(|| vec![0x8f..=0x8f, 0xa1..=0xfe, 0xa1..=0xfe]));
    patterns.extend((width == 4).then(|| vec![0x81..=0x84, DIGITS, 0x81..=0xfe, DIGITS]));
    let (mut singles, mut longer) = (['?'; 256], HashMap::new());
    for pattern in patterns {
        let (mut code, mut from) = ("0".to_owned(), Vec::new());
        for (index, bytes) in pattern.into_iter().enumerate() {
            let rows: Vec<_> = bytes.map(|byte| format!("SELECT {byte} n")).collect();
            from.push(format!("({}) b{index}", rows.join(" UNION ALL ")));
            code = format!("({code}) * 256 + b{index}.n");
        }
        let (text, length) = (format!("CHAR({code} USING {name})"), from.len());
        let from = from.join(", ");
        let sql = format!(
            "SELECT {code}, CONVERT({text} USING utf8mb4) FROM {from} \
             WHERE CHAR_LENGTH({text}) = 1 AND OCTET_LENGTH({text}) = {length}"
        );
        for row in link.query(&sql).await? {
            match (row.number::<u32>(0), row.text(1).chars().next()) {
                (Some(code @ ..256), Some(found)) => singles[code as usize] = found,
                (Some(code), Some(found)) => drop(longer.insert(code, found)),
                _ => {}
            }
        }
    }
    let keeps_ascii = (0..128).all(|byte| singles[usize::from(byte)] == char::from(byte));
    Ok(Listed { singles, longer, width: width.into(), keeps_ascii })
}
