//! What to tell of a file or a row that can't be read.

use encoding_rs::Encoding;
use headrace_api::{Problem, ProblemKind, Result, words::grouped};

use super::{
    dialect::Dialect,
    split::{Fault, MAX_FIELDS, complete_rows},
};

pub const MAX_ROW_BYTES: usize = 16 << 20;
const EXCERPT_BYTES: usize = 200;

pub const QUOTES_FIX: &str = "Close each quoted field, and double the quotes inside it or turn on \
    backslash escapes. If quotes are ordinary characters in this file, set the file type to `text`.";

/// A line of a file, and the text from its start on.
pub struct Place<'a> {
    pub file: &'a str,
    pub line: u64,
    pub text: &'a [u8],
}

impl Place<'_> {
    /// `cause` ends the sentence.
    pub fn problem(&self, cause: &str) -> Problem {
        let start = String::from_utf8_lossy(&self.text[..self.text.len().min(EXCERPT_BYTES)]);
        Problem::invalid(format!("In `{}`, line {} {cause}.", self.file, grouped(self.line)))
            .row_data(start.lines().next().unwrap_or_default())
    }

    /// Fails unless the fault is the row's alone.
    pub fn check(&self, fault: Fault) -> Result<()> {
        match fault {
            Fault::TextAfterQuote => Ok(()),
            Fault::UnclosedQuote => Err(self
                .problem("opens a quote that is never closed")
                .fix(QUOTES_FIX)
                .field("format.file_type")),
            Fault::TooManyFields => Err(self
                .problem(&format!("has {} fields or more", grouped(MAX_FIELDS as u64)))
                .fix("Check the delimiter and the line delimiter.")
                .field("format.delimiter")),
        }
    }

    pub fn too_long(&self) -> Problem {
        let cause = format!(
            "starts a row of more than {} MiB, or opens a quote that is never closed",
            MAX_ROW_BYTES >> 20
        );
        Problem { kind: ProblemKind::TooLarge, ..self.problem(&cause) }
            .fix("Check that the file is text, its line delimiter, and that no quote is left open.")
            .field("format.file_type")
    }

    /// All of the text, if it was valid in the file's encoding.
    pub fn validated(&self, dialect: &Dialect, encoding: &'static Encoding) -> Result<&str> {
        simdutf8::compat::from_utf8(self.text).map_err(|error| {
            let (_, lines) =
                complete_rows(&self.text[..=error.valid_up_to()], &dialect.whole_lines());
            let (file, line, encoding) = (self.file, grouped(self.line + lines), encoding.name());
            Problem::invalid(format!("In `{file}`, line {line} is not valid {encoding}."))
                .fix("Set the encoding that the file was saved in, such as GBK or windows-1252.")
                .field("format.encoding")
        })
    }

    /// Refuses what would pass for lines of text, but is surely not the data that was meant.
    pub fn check_is_data(&self, dialect: &Dialect) -> Result<()> {
        let start = &self.text[..self.text.len().min(EXCERPT_BYTES)];
        let allows_nul = dialect.delimiter.contains('\0') || dialect.line_delimiter.contains('\0');
        let is_nul = |byte: &&u8| **byte == 0;
        if !allows_nul && start.iter().filter(is_nul).count() * 4 > start.len() {
            return Err(self
                .problem("holds NUL characters, as UTF-16 text or a tar archive would")
                .fix("Set the encoding to UTF-16LE or UTF-16BE, or unpack the archive.")
                .field("format.encoding"));
        }
        let start = start.trim_ascii_start().to_ascii_lowercase();
        let is_page = start.starts_with(b"<!doctype html") || start.starts_with(b"<html");
        if is_page && !self.file.to_lowercase().contains(".htm") {
            return Err(self
                .problem("starts a web page, such as a sign-in or error page")
                .fix("Check the path and the data source's credentials.")
                .field("paths"));
        }
        Ok(())
    }
}
