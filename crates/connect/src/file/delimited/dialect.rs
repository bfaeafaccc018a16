//! The characters that give a file its rows and fields.

use headrace_api::{
    Problem, Result,
    sync::{FileFormat, FileType},
};
use memchr::{memchr_iter, memrchr, memrchr2};

#[derive(Debug, Clone)]
pub struct Dialect {
    /// Empty if each line is one field.
    pub delimiter: String,
    /// Empty for LF and CRLF.
    pub line_delimiter: String,
    /// Whether a carriage return ends a line even without a line feed after it.
    pub lone_cr_ends_line: bool,
    pub quote: Option<u8>,
    pub backslash_escapes: bool,
    pub spaces: Spaces,
}

/// Which spaces around a field that is not quoted are no part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spaces {
    Kept,
    OneAfterDelimiter,
    Trimmed,
}

impl Dialect {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let is_csv = format.file_type == FileType::Csv;
        let has_fields = format.file_type.is_delimited();
        let delimiter = if has_fields { unescape(&format.delimiter) } else { String::new() };
        let mut line_delimiter = unescape(&format.line_delimiter);
        if line_delimiter == "\n" {
            line_delimiter.clear();
        }
        let has_quote = |text: &str| is_csv && text.contains(format.quote);
        let ends_line = match line_delimiter.as_str() {
            "" => delimiter.contains(['\n', '\r']),
            stated => delimiter == stated,
        };
        if has_fields && (delimiter.is_empty() || ends_line || has_quote(&delimiter)) {
            return Err(Problem::invalid(
                "The delimiter is empty, or holds a line end or a quote.",
            )
            .fix("Enter what stands between two fields, or set the file type to `lines`.")
            .field("format.delimiter"));
        }
        if has_quote(&line_delimiter) {
            return Err(Problem::invalid("The line delimiter holds the quote.")
                .fix("Enter what stands between two rows, or set the file type to `text`.")
                .field("format.line_delimiter"));
        }
        Ok(Self {
            delimiter,
            line_delimiter,
            lone_cr_ends_line: is_csv,
            quote: is_csv.then_some(format.quote as u8),
            backslash_escapes: is_csv && format.backslash_escapes && format.quote != '\\',
            spaces: if format.trim { Spaces::Trimmed } else { Spaces::Kept },
        })
    }

    pub fn with_delimiter(&self, delimiter: &str) -> Self {
        Self { delimiter: delimiter.into(), ..self.clone() }
    }

    /// The same lines, each as one field.
    pub fn whole_lines(&self) -> Self {
        Self { quote: None, spaces: Spaces::Kept, ..self.with_delimiter("") }
    }

    /// Whether it is a space that may stand between a delimiter and a quote.
    #[inline]
    pub fn is_padding(&self, byte: u8) -> bool {
        self.spaces != Spaces::Kept && is_space(byte) && self.delimiter.as_bytes() != [byte]
    }

    /// How many lines end in this text. Only rows count under a line delimiter of the job's own.
    pub fn line_ends(&self, text: &[u8]) -> u64 {
        if !self.line_delimiter.is_empty() {
            return 0;
        }
        let is_lone = |at: &usize| text.get(at + 1) != Some(&b'\n');
        let lone = if self.lone_cr_ends_line {
            memchr_iter(b'\r', text).filter(is_lone).count()
        } else {
            0
        };
        (memchr_iter(b'\n', text).count() + lone) as u64
    }

    /// Where the last line of some text without quotes ends.
    pub fn last_line_end(&self, text: &[u8]) -> Option<usize> {
        let last = if self.lone_cr_ends_line {
            memrchr2(b'\n', b'\r', text)
        } else {
            memrchr(b'\n', text)
        };
        last.map(|last| last + 1)
    }
}

#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Reads `\t`, `\n`, `\r` and `\u0001`. Any other backslash stands for itself.
pub fn unescape(written: &str) -> String {
    let mut parts = written.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.strip_prefix('u').and_then(|rest| rest.get(..4));
        let code = code.and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
        let (escaped, length) = match (code, part.chars().next()) {
            (Some(code), _) => (code, 5),
            (_, Some('t')) => ('\t', 1),
            (_, Some('n')) => ('\n', 1),
            (_, Some('r')) => ('\r', 1),
            _ => ('\\', 0),
        };
        text.push(escaped);
        text += &part[length..];
    }
    text
}

/// A delimiter as the setting spells it.
pub fn escape(delimiter: &str) -> String {
    let spell = |c: char| match c {
        '\t' => r"\t".into(),
        _ if c.is_control() => format!(r"\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    delimiter.chars().map(spell).collect()
}
