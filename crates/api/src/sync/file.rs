//! Reading files: where they are, how they are laid out, and which fields to take.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DatePattern, ValueType, missing};
use crate::{
    Problem, Result,
    params::{Params, expand_text},
    source::SourceKind,
    words::keywords,
};

keywords! {
    #[derive(Default)]
    Store as "a place for files" {
        /// An HttpFile data source.
        #[default]
        Http = "http",
        /// An S3 data source.
        S3 = "s3",
        /// The environment's uploaded files.
        Uploads = "uploads",
        /// A folder on the server that its operator has allowed.
        Folder = "folder",
    }
}

impl Store {
    /// The kind of data source that it takes, if it takes one.
    pub fn source_kind(self) -> Option<SourceKind> {
        match self {
            Self::Http => Some(SourceKind::HttpFile),
            Self::S3 => Some(SourceKind::S3),
            Self::Uploads | Self::Folder => None,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Http => "HttpFile",
            Self::S3 => "S3",
            Self::Uploads => "Uploaded files",
            Self::Folder => "Server folder",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileReader {
    pub store: Store,
    /// The data source's name, for a store that takes one.
    pub source: String,
    /// Except over HTTP, each may be a folder or hold `*` and `?`. A file named twice is read once.
    pub paths: Vec<String>,
    /// Whether a path may match no file.
    pub allow_no_match: bool,
    pub format: FileFormat,
    /// An empty list means every field.
    pub columns: Vec<FileColumn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    /// Counts from 0.
    Index(u32),
    /// A header, a JSON key or a Parquet column. Case and spaces needn't match.
    Name(String),
    /// The same text in every row.
    Constant(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FileColumn {
    pub field: Field,
    /// What the text is read as, before any step. Unless set, the target's type decides.
    #[serde(default, rename = "type")]
    pub value_type: Option<ValueType>,
    /// Overrules the format's.
    #[serde(default)]
    pub date_format: String,
}

impl From<Field> for FileColumn {
    fn from(field: Field) -> Self {
        Self { field, value_type: None, date_format: String::new() }
    }
}

keywords! {
    #[derive(Default)]
    FileType as "a file type" {
        /// Split at the delimiter, except inside quotes.
        #[default]
        Csv = "csv",
        /// Split at every delimiter; quotes are ordinary characters.
        Text = "text",
        /// Each line is one field.
        Lines = "lines",
        /// One JSON object on each line.
        Jsonl = "jsonl",
        Parquet = "parquet",
        Xlsx = "xlsx",
        /// The path names a Delta table's folder.
        Delta = "delta",
    }
}

impl FileType {
    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Csv | Self::Text)
    }

    /// Whether the file states its columns' names and types.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Delta)
    }
}

keywords! {
    #[derive(Default)]
    Compression as "a compression" {
        #[default]
        None = "none",
        Gzip = "gzip",
        Bzip2 = "bzip2",
        Zstd = "zstd",
        Zip = "zip",
    }
}

keywords! {
    DecimalMark as "a decimal mark" {
        /// As in `1,234.5`.
        Point = "point",
        /// As in `1.234,5`.
        Comma = "comma",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileFormat {
    pub file_type: FileType,
    /// One character or several. `\t` stands for a tab, and `\u0001` for that code point.
    pub delimiter: String,
    /// Written like the delimiter. Unless set, LF and CRLF.
    pub line_delimiter: String,
    /// The ASCII character that encloses a CSV field.
    pub quote: char,
    /// Whether a backslash escapes the next character inside quotes.
    pub backslash_escapes: bool,
    /// Drops the spaces around a field that is not quoted.
    pub trim: bool,
    /// A label such as `UTF-8`, `GBK` or `Shift_JIS`.
    pub encoding: String,
    pub compression: Compression,
    /// Lines, or a sheet's rows, to pass over at the start of each file.
    pub skip_lines: u32,
    /// Whether each file's first row names its fields.
    pub header: bool,
    /// The text that stands for NULL, such as `\N`.
    pub null_text: Option<String>,
    /// A pattern as in Java, such as `dd/MM/yyyy HH:mm`. Unless set, any spelling that is clear.
    pub date_format: String,
    /// Unless set, any spelling that is clear.
    pub decimal_mark: Option<DecimalMark>,
    /// A workbook's sheet. It may be left out if only one holds anything.
    pub sheet: String,
    /// A Delta table's. Unless set, the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// Those of a Delta table to read, such as `dt=${bizdate},site=eu*`. Unless set, all.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub partitions: String,
}

impl Default for FileFormat {
    fn default() -> Self {
        Self {
            file_type: FileType::default(),
            delimiter: ",".into(),
            line_delimiter: String::new(),
            quote: '"',
            backslash_escapes: false,
            trim: false,
            encoding: "UTF-8".into(),
            compression: Compression::default(),
            skip_lines: 0,
            header: false,
            null_text: None,
            date_format: String::new(),
            decimal_mark: None,
            sheet: String::new(),
            version: None,
            partitions: String::new(),
        }
    }
}

impl FileFormat {
    pub(super) fn check(&self) -> Result<()> {
        if self.file_type.is_delimited() && self.delimiter.is_empty() {
            return missing("delimiter", "format.delimiter");
        }
        if !self.quote.is_ascii_punctuation() {
            let message = "The quote is one ASCII punctuation mark.";
            return Err(Problem::invalid(message).field("format.quote"));
        }
        if self.file_type != FileType::Delta
            && (self.version.is_some() || !self.partitions.is_empty())
        {
            return Err(Problem::invalid(
                "Only a Delta table has a version and partitions to choose.",
            )
            .fix("Leave both blank. Choose other files by their path.")
            .field("format.file_type"));
        }
        DatePattern::check_setting(&self.date_format, "format.date_format")
    }
}

impl FileReader {
    /// The first path, without a query string.
    pub(super) fn object(&self) -> &str {
        let path = self.paths.first().map_or("", String::as_str);
        if self.store == Store::Http { path.split('?').next().unwrap_or_default() } else { path }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.paths.is_empty() || self.paths.iter().any(|path| path.trim().is_empty()) {
            return missing("file path", "paths");
        }
        self.format.check()?;
        if self.format.file_type == FileType::Delta {
            self.check_delta()?;
        }
        DatePattern::check_columns(self.columns.iter().map(|column| &column.date_format))?;
        self.check_no_secret()
    }

    /// What a reader of a Delta table has to be.
    pub fn check_delta(&self) -> Result<()> {
        if !matches!(self.store, Store::S3 | Store::Folder) {
            return Err(Problem::invalid("A Delta table is read from S3 or a server folder.")
                .fix("Choose one of those. A folder needs `--server-files` on the command line.")
                .field("format.file_type"));
        }
        if self.paths.len() > 1 || self.object().contains(['*', '?']) {
            return Err(Problem::invalid("A job reads one Delta table.")
                .fix("Name just the folder that holds `_delta_log`, without `*` or `?`.")
                .field("paths"));
        }
        Ok(())
    }

    pub(super) fn check_no_secret(&self) -> Result<()> {
        self.paths.iter().try_for_each(|path| check_no_secret(path).map_err(|it| it.field("paths")))
    }

    pub(super) fn expand(&mut self, params: &Params) -> Result<()> {
        let constants = self.columns.iter_mut().filter_map(|column| match &mut column.field {
            Field::Constant(text) => Some(text),
            _ => None,
        });
        let settings = [&mut self.format.sheet, &mut self.format.partitions];
        for text in self.paths.iter_mut().chain(constants).chain(settings) {
            *text = expand_text(text, params)?;
        }
        Ok(())
    }
}

/// Refuses a path whose query string holds what looks like a secret.
pub fn check_no_secret(path: &str) -> Result<()> {
    const TELLTALES: [&str; 8] =
        ["sig", "signature", "token", "secret", "password", "credential", "apikey", "accesskeyid"];
    let query = path.split_once('?').map_or("", |(_, query)| query);
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let is_secret = |(name, value): &(&str, &str)| {
        let word = name.to_lowercase().replace(['-', '_'], "");
        // A `key` may as well name a record, so its value decides.
        let is_random = value.len() >= 20 && !value.contains(['/', '.', '$', '%']);
        TELLTALES.iter().any(|telltale| word.ends_with(telltale))
            || (matches!(&*word, "key" | "appkey" | "accesskey") && is_random)
    };
    match pairs.find(is_secret) {
        None => Ok(()),
        Some((name, _)) => Err(Problem::invalid(format!(
            "The path's `{name}` is a secret, and every member sees the path."
        ))
        .fix("Move it to the data source's query string, which is stored encrypted.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_a_query_but_no_signature() {
        let check =
            |path: &str| FileReader { paths: vec![path.into()], ..Default::default() }.check();
        assert_eq!(check("/export?day=${bizdate}&design=2&key=SHOP-17"), Ok(()));
        assert!(check("/a?key=AbCdEf0123456789AbCdEf").is_err());
        for path in ["/a?sig=canary", "/a?x=1&X-Amz-Signature=canary", "/a?access_token=canary"] {
            assert!(!check(path).unwrap_err().to_string().contains("canary"), "{path}");
        }
    }
}
