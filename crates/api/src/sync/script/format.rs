//! How a file is laid out, in the keys that its reader and its writer share.

use super::{
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Compression, FileFormat, FileType},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Reader {
        /// The highest `index` among the columns.
        last_index: Option<u32>,
    },
    Writer,
}

impl Side {
    fn csv_key(self) -> &'static str {
        if self == Self::Writer { "csvWriterConfig" } else { "csvReaderConfig" }
    }

    /// DataX's defaults, which differ from the form's in what is trimmed and how `text` spells NULL.
    /// CSV can tell NULL from empty text, so there no word has to stand for it.
    fn defaults(self, file_type: FileType) -> FileFormat {
        let writes_text = self == Self::Writer && file_type == FileType::Text;
        FileFormat {
            file_type,
            trim: self != Self::Writer && file_type == FileType::Csv,
            null_text: writes_text.then(|| "null".into()),
            ..FileFormat::default()
        }
    }
}

/// Reads all but the header.
pub fn read(parameters: &mut Fields, side: Side) -> Result<FileFormat> {
    // A delimiter of any length is used whole.
    parameters.ignore(&["useMultiCharDelimiter", "fieldDelimiterOrigin"]);
    let file_type = parameters.optional("fileFormat", |value| file_type(value, side))?;
    let default = side.defaults(file_type.unwrap_or_default());
    let mut date_format = parameters.optional("dateFormat", Json::setting)?;
    if side == Side::Writer {
        date_format = date_format.or(parameters.optional("format", Json::setting)?);
    }
    let null_text = match parameters.written("nullFormat").filter(|value| !value.is_null()) {
        None => default.null_text.clone(),
        Some(blank) if blank.is_unset() && side == Side::Writer => None,
        Some(text) => Some(text.setting()?),
    };
    let mut text_or = |key, default: &String| {
        parameters.optional(key, Json::setting).map(|text| text.unwrap_or(default.clone()))
    };
    let mut format = FileFormat {
        delimiter: text_or("fieldDelimiter", &default.delimiter)?,
        line_delimiter: text_or("lineDelimiter", &default.line_delimiter)?,
        encoding: text_or("encoding", &default.encoding)?,
        compression: parameters.read("compress", Json::keyword)?,
        skip_lines: parameters.read("skipLines", Json::whole_number)?,
        decimal_mark: parameters.optional("decimalMark", Json::keyword)?,
        sheet: parameters.read("sheet", Json::template)?,
        version: parameters.optional("versionAsOf", Json::whole_number)?,
        partitions: parameters.read("partitions", Json::template)?,
        date_format: date_format.unwrap_or_default(),
        null_text,
        ..default
    };
    read_csv_options(parameters.inner(side.csv_key())?, side, &mut format)?;
    Ok(format)
}

fn file_type(value: &Json, side: Side) -> Result<FileType> {
    // With no fields to pick, `binary` copies files whole.
    if value.word()? == "binary" && matches!(side, Side::Reader { last_index: Some(_) }) {
        value.note("is read as `text`");
        return Ok(FileType::Text);
    }
    value.keyword()
}

/// The properties of the Java library that DataX reads and writes CSV with.
fn read_csv_options(mut options: Fields, side: Side, format: &mut FileFormat) -> Result<()> {
    options.ignore(&["safetySwitch", "captureRawRecord", "comment"]);
    options.allow_only(
        "useComments",
        &["false"],
        "Pass over lines at the top with `skipLines`.",
    )?;
    options.allow_only("forceQualifier", &["false"], "A value is quoted where it has to be.")?;
    options.allow_only(
        "escapeMode",
        &["1", "2"],
        "Use 1 for doubled quotes, 2 for backslashes.",
    )?;
    format.backslash_escapes = options.read("escapeMode", Json::word)? == "2";
    format.trim = options.optional("trimWhitespace", Json::flag)?.unwrap_or(format.trim);
    format.quote = options.optional("textQualifier", character)?.unwrap_or(format.quote);
    let ignores_quotes = options.optional("useTextQualifier", Json::flag)? == Some(false);
    if ignores_quotes && format.file_type == FileType::Csv {
        format.file_type = FileType::Text;
    }
    match options.get("skipEmptyRecords") {
        Some(skips) if skips.flag()? => {}
        // An empty line has no second field, so it could only have been a dirty row.
        Some(skips) if matches!(side, Side::Reader { last_index: Some(1..) }) => {
            skips.note("has no effect: empty lines are skipped, not counted as dirty rows");
        }
        Some(skips) => return Err(skips.unsupported("empty lines as rows").fix("Remove it.")),
        None => {}
    }
    options.finish()
}

fn character(value: &Json) -> Result<char> {
    value.setting()?.parse().map_err(|_| value.refuse("must be one character"))
}

pub fn render(keys: &mut Keys, format: &FileFormat, side: Side) {
    let default = side.defaults(format.file_type);
    keys.unless("fileFormat", format.file_type.as_str(), FileType::default().as_str());
    keys.text_unless("fieldDelimiter", &format.delimiter, &default.delimiter, text::setting);
    keys.text("lineDelimiter", &format.line_delimiter, text::setting);
    keys.text_unless("encoding", &format.encoding, &default.encoding, text::setting);
    keys.unless("compress", format.compression.as_str(), Compression::None.as_str());
    keys.unless("skipLines", format.skip_lines, 0);
    match format.null_text.as_deref() {
        same if same == default.null_text.as_deref() => {}
        None => keys.set("nullFormat", ""),
        Some("") if side == Side::Writer => keys.set("nullFormat", text::verbatim("")),
        Some(null_text) => keys.set("nullFormat", text::setting(null_text)),
    }
    keys.text("dateFormat", &format.date_format, text::setting);
    keys.unless("decimalMark", format.decimal_mark.map(|mark| mark.as_str()), None);
    keys.text("sheet", &format.sheet, text::template);
    keys.unless("versionAsOf", format.version, None);
    keys.text("partitions", &format.partitions, text::template);
    let mut options = Keys::default();
    options.unless("trimWhitespace", format.trim, default.trim);
    options.unless("textQualifier", format.quote.to_string(), default.quote.to_string());
    options.unless("escapeMode", if format.backslash_escapes { 2 } else { 1 }, 1);
    keys.inner(side.csv_key(), options);
}
