//! The reading side of a sync.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result,
    params::{Dialect, Params, expand_sql, expand_text},
    source::SourceKind,
    table::MAX_COLUMNS,
    words::keywords,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Reader {
    Mysql(MysqlReader),
    HttpFile(HttpFileReader),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MysqlReader {
    /// The data source's name.
    pub source: String,
    pub table: String,
    /// Column names or SQL expressions. An empty list means every column.
    pub columns: Vec<String>,
    /// A SQL condition, without `WHERE`.
    pub filter: String,
    /// The column whose ranges are read in parallel. Unless set, the primary key's first.
    pub split_key: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpFileReader {
    /// The data source's name.
    pub source: String,
    /// Added to the data source's base URL.
    pub path: String,
    pub format: FileFormat,
    /// An empty list means every field.
    pub columns: Vec<FileColumn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileColumn {
    /// A line's field, counting from 0.
    Field(u32),
    /// The same text in every row.
    Constant(String),
}

keywords! {
    #[derive(Default)]
    FileType as "a file type" {
        /// Split at the delimiter, except inside double quotes.
        #[default]
        Csv = "csv",
        /// Split at every delimiter; quotes are ordinary characters.
        Text = "text",
        /// Each line is one field.
        Lines = "lines",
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileFormat {
    pub file_type: FileType,
    /// One character or several. `\t` stands for a tab, and `\u0001` for that code point.
    pub delimiter: String,
    /// A label such as `UTF-8`, `GBK` or `Shift_JIS`.
    pub encoding: String,
    pub compression: Compression,
    pub skip_header: bool,
    /// The text that stands for NULL, such as `\N`.
    pub null_text: Option<String>,
}

impl Default for FileFormat {
    fn default() -> Self {
        Self {
            file_type: FileType::default(),
            delimiter: ",".into(),
            encoding: "UTF-8".into(),
            compression: Compression::default(),
            skip_header: false,
            null_text: None,
        }
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::Mysql(MysqlReader::default())
    }
}

impl Reader {
    /// The data source's name.
    pub fn source(&self) -> &str {
        match self {
            Self::Mysql(reader) => &reader.source,
            Self::HttpFile(reader) => &reader.source,
        }
    }

    pub fn kind(&self) -> SourceKind {
        match self {
            Self::Mysql(_) => SourceKind::Mysql,
            Self::HttpFile(_) => SourceKind::HttpFile,
        }
    }

    /// The table, or the file's path without its query string.
    pub fn object(&self) -> &str {
        match self {
            Self::Mysql(reader) => &reader.table,
            Self::HttpFile(reader) => reader.path.split('?').next().unwrap_or_default(),
        }
    }

    /// How many columns are listed; 0 stands for all.
    pub fn column_count(&self) -> usize {
        match self {
            Self::Mysql(reader) => reader.columns.len(),
            Self::HttpFile(reader) => reader.columns.len(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let missing = |what: &str, field| {
            Err(Problem::invalid(format!("No {what} is given."))
                .fix("Configure the sync with one.")
                .field(field))
        };
        match self {
            _ if self.column_count() > MAX_COLUMNS => {
                Err(Problem::invalid(format!("A job reads at most {MAX_COLUMNS} columns."))
                    .field("columns"))
            }
            _ if self.source().is_empty() => missing("data source", "source"),
            Self::Mysql(reader) if reader.table.trim().is_empty() => {
                missing("source table", "table")
            }
            Self::HttpFile(reader) if reader.path.trim().is_empty() => missing("file path", "path"),
            Self::HttpFile(HttpFileReader { format, .. })
                if format.file_type != FileType::Lines && format.delimiter.is_empty() =>
            {
                missing("delimiter", "format.delimiter")
            }
            _ => self.check_no_secret(),
        }
    }

    /// A job is stored unencrypted, and every member sees it. This holds for half-filled ones too.
    pub fn check_no_secret(&self) -> Result<()> {
        const TELLTALES: [&str; 8] = [
            "sig",
            "signature",
            "token",
            "secret",
            "password",
            "credential",
            "apikey",
            "accesskeyid",
        ];
        let Self::HttpFile(reader) = self else { return Ok(()) };
        let query = reader.path.split_once('?').map_or("", |(_, query)| query);
        let is_secret = |name: &&str| {
            let word = name.to_lowercase().replace(['-', '_'], "");
            TELLTALES.iter().any(|telltale| word.ends_with(telltale))
        };
        match query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0)).find(is_secret) {
            None => Ok(()),
            Some(name) => Err(Problem::invalid(format!(
                "The path's `{name}` is a secret, and every member sees the path."
            ))
            .fix("Move it to the data source's query string, which is stored encrypted.")
            .field("path")),
        }
    }

    /// The reader with its `${name}` parameters filled in.
    pub fn expand(mut self, params: &Params) -> Result<Self> {
        match &mut self {
            Self::Mysql(reader) => {
                reader.table = expand_text(&reader.table, params)?;
                for sql in reader.columns.iter_mut().chain([&mut reader.filter]) {
                    *sql = expand_sql(sql, params, Dialect::Mysql)?;
                }
            }
            Self::HttpFile(reader) => {
                reader.path = expand_text(&reader.path, params)?;
                for column in &mut reader.columns {
                    if let FileColumn::Constant(text) = column {
                        *text = expand_text(text, params)?;
                    }
                }
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_a_query_but_no_signature() {
        let check = |path: &str| {
            let source = "files".into();
            Reader::HttpFile(HttpFileReader { source, path: path.into(), ..Default::default() })
                .check()
        };
        assert_eq!(check("/export?day=${bizdate}&design=2"), Ok(()));
        for path in ["/a?sig=canary", "/a?x=1&X-Amz-Signature=canary", "/a?access_token=canary"] {
            assert!(!check(path).unwrap_err().to_string().contains("canary"), "{path}");
        }
    }
}
