//! The `httpfile` reader.

use super::{
    columns,
    json::{Fields, Json, excerpt},
    name,
};
use crate::{
    Problem, Result,
    sync::{Field, FileColumn, FileFormat, FileReader},
};

pub fn reader(parameters: &mut Fields) -> Result<FileReader> {
    parameters.allow_only("requestMethod", &["GET"], "Use GET.")?;
    parameters.forbid(
        &["requestHeaders", "requestParam", "requestBody"],
        "a request of its own",
        "Put headers and the query string in the data source.",
    )?;
    parameters.ignore(&["connectTimeoutSeconds", "socketTimeoutSeconds", "bufferByteSizeInKB"]);
    Ok(FileReader {
        source: name(&parameters.required("datasource")?)?,
        paths: vec![parameters.required("fileName")?.only("files")?.text()?.trim().to_owned()],
        format: format(parameters)?,
        columns: columns(parameters, column)?,
        ..FileReader::default()
    })
}

fn format(parameters: &mut Fields) -> Result<FileFormat> {
    let fix = "Lines end in \\n or \\r\\n.";
    parameters.allow_only("lineDelimiter", &["\n", "\r\n", "\\n", "\\r\\n"], fix)?;
    // A delimiter of any length is used whole.
    parameters.ignore(&["useMultiCharDelimiter", "fieldDelimiterOrigin"]);
    if let Some(options) = parameters.get("csvReaderConfig") {
        let mut options = options.fields()?;
        options.ignore(&["safetySwitch"]);
        options.finish()?;
    }
    let default = FileFormat::default();
    Ok(FileFormat {
        file_type: keyword(parameters, "fileFormat")?,
        delimiter: parameters.text("fieldDelimiter")?.map_or(default.delimiter, Into::into),
        encoding: parameters.text("encoding")?.map_or(default.encoding, Into::into),
        compression: keyword(parameters, "compress")?,
        header: parameters.flag("skipHeader")?,
        null_text: parameters.text("nullFormat")?.map(Into::into),
        ..FileFormat::default()
    })
}

fn keyword<T>(parameters: &mut Fields, key: &'static str) -> Result<T>
where
    T: Default + std::str::FromStr<Err = Problem>,
{
    let Some(value) = parameters.get(key) else { return Ok(T::default()) };
    let word = value.word()?;
    word.parse().map_err(|Problem { fix, .. }| Problem {
        fix,
        ..value.unsupported(&format!("`{}`", excerpt(&word)))
    })
}

fn column(item: &Json) -> Result<FileColumn> {
    let mut column = item.fields()?;
    column.ignore(&["name"]);
    // The target column's type decides how a field is read.
    let types = ["string", "long", "double", "boolean", "bool", "date"];
    column.allow_only("type", &types, "Use string, long, double, boolean or date.")?;
    column.forbid(
        &["format"],
        "a date format",
        "Remove it if dates look like 2027-01-31 23:59:59, or else load them as STRING.",
    )?;
    let (index, constant) = (column.get("index"), column.get("value"));
    let read = match (index, constant, column.written("value")) {
        (Some(index), None, _) => Field::Index(index.whole_number()?),
        (None, _, Some(constant)) => Field::Constant(constant.text()?.to_owned()),
        _ => return Err(item.refuse("needs either `index` or `value`")),
    };
    column.finish()?;
    Ok(read.into())
}
