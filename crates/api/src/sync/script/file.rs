//! The plugins for files: `txtfile`, `oss`, `s3`, `httpfile` and `upload`.

use serde_json::Value;

use super::{
    columns,
    format::{self, Side},
    inline,
    json::{Fields, Json},
    stream::value_type,
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Field, FileColumn, FileMode, FileReader, FileTarget, Store, Target, Writer},
};

fn path_key(store: Store) -> &'static str {
    match store {
        Store::Folder => "path",
        Store::S3 => "object",
        Store::Http | Store::Uploads => "fileName",
    }
}

fn source(parameters: &mut Fields, store: Store) -> Result<String> {
    match store {
        Store::S3 => inline::bucket(parameters),
        _ => parameters.read("datasource", Json::name),
    }
}

pub fn reader(parameters: &mut Fields, store: Store) -> Result<FileReader> {
    if store == Store::Http {
        parameters.allow_only("requestMethod", &["GET"], "Use GET.")?;
        parameters.forbid(
            &["requestHeaders", "requestParam", "requestBody"],
            "a request of its own",
            "Put headers and the query string in the data source.",
        )?;
        let waits = ["connectTimeoutSeconds", "socketTimeoutSeconds"];
        parameters.excuse(&waits, "a job waits 10 s to connect, and 30 min for data");
    }
    parameters.ignore(&["bufferByteSizeInKB", "bufferSize", "maxRetryTime"]);
    let paths = parameters.list(path_key(store), Json::template)?;
    let columns = columns::read(parameters, !paths.is_empty(), |item| Ok(vec![column(item)?]))?;
    let last_index = columns.iter().filter_map(|column| match column.field {
        Field::Index(index) => Some(index),
        _ => None,
    });
    let mut format = format::read(parameters, Side::Reader { last_index: last_index.max() })?;
    format.header = parameters.read("skipHeader", Json::flag)?;
    Ok(FileReader {
        store,
        source: source(parameters, store)?,
        paths,
        allow_no_match: parameters.read("allowNoMatch", Json::flag)?,
        format,
        columns,
    })
}

fn column(item: &Json) -> Result<FileColumn> {
    if !item.is_object() {
        let field = item.whole_number().map(Field::Index);
        return field.or_else(|_| item.setting().map(Field::Name)).map(Into::into);
    }
    let mut column = item.fields()?;
    let mut written = |key| column.written(key).filter(|value| !value.is_null());
    let index = written("index").filter(|index| !index.is_unset());
    // DataWorks's form adds a blank `value` and a label in `name` to a column that has an index.
    let field = match (index, written("value"), written("name")) {
        (Some(_), Some(value), _) if !value.is_unset() => None,
        (Some(index), ..) => Some(Field::Index(index.whole_number()?)),
        (None, Some(value), Some(name)) if value.is_unset() && !name.is_unset() => None,
        (None, Some(value), _) => Some(Field::Constant(value.template()?)),
        (None, None, name) => name.as_ref().map(Json::setting).transpose()?.map(Field::Name),
    };
    let read = FileColumn {
        field: field.ok_or_else(|| item.refuse("needs one of `index`, `name` and `value`"))?,
        value_type: column.optional("type", value_type)?,
        date_format: column.read("format", Json::setting)?,
    };
    column.finish().map(|()| read)
}

pub fn writer(parameters: &mut Fields, store: Store) -> Result<Writer> {
    let path = written_path(parameters, store)?;
    parameters.ignore(&["maxRetryTime", "writeSingleObject", "blockSizeInMB"]);
    parameters.excuse(&["maxFileSize"], "a job writes one file");
    parameters.allow_only("encrypt", &["false"], "Turn on the bucket's default encryption.")?;
    let fix = "Remove it: the file has the types that are read.";
    parameters.forbid(&["parquetSchema"], "types of its own", fix)?;
    let mode = parameters.required_if(!path.is_empty(), "writeMode");
    let mode = mode.map_err(|problem| problem.fix(MODES))?;
    let mode = mode.as_ref().map(file_mode).transpose()?.unwrap_or_default();
    let mut format = format::read(parameters, Side::Writer)?;
    let mut columns = columns::written(parameters, false)?;
    if let Some(header) = parameters.get("header") {
        format.header = header.is_list() || header.flag()?;
        if header.is_list() && !columns.is_empty() {
            return Err(header.refuse("lists names, as does `column`").fix("Set it to true."));
        } else if header.is_list() {
            header.becomes("writer.columns");
            columns = header
                .items()
                .iter()
                .map(|name| name.setting().map(Some))
                .collect::<Result<_>>()?;
        }
    }
    let target = FileTarget { store, source: source(parameters, store)?, path, mode, format };
    Ok(Writer { target: Target::File(Box::new(target)), columns })
}

fn written_path(parameters: &mut Fields, store: Store) -> Result<String> {
    let one_path = |list: &Json| list.only("paths")?.template();
    let mut path = parameters.read(path_key(store), one_path)?;
    if store == Store::Folder {
        let name = parameters.required_if(!path.is_empty(), "fileName")?;
        if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        path += &name.as_ref().map(one_path).transpose()?.unwrap_or_default();
    }
    Ok(path + parameters.read("suffix", Json::template)?.trim())
}

const MODES: &str = "Use truncate, append or nonConflict.";

fn mode_word(mode: FileMode) -> &'static str {
    match mode {
        FileMode::Overwrite => "truncate",
        FileMode::Append => "append",
        FileMode::Refuse => "nonConflict",
    }
}

fn file_mode(value: &Json) -> Result<FileMode> {
    let word = value.word()?;
    let mode = FileMode::ALL.iter().find(|mode| mode_word(**mode).eq_ignore_ascii_case(&word));
    mode.copied().ok_or_else(|| value.unsupported_choice(MODES))
}

fn render_source(keys: &mut Keys, store: Store, source: &str) {
    if store.source_kind().is_some() || !source.is_empty() {
        keys.set("datasource", text::name(source));
    }
}

pub fn render_reader(keys: &mut Keys, reader: &FileReader) {
    let FileReader { store, source, paths, allow_no_match, format, columns } = reader;
    render_source(keys, *store, source);
    match &paths[..] {
        [] => keys.set(path_key(*store), ""),
        [path] if *store == Store::Http && !path.is_empty() => {
            keys.set(path_key(*store), text::template(path));
        }
        paths => keys.list(path_key(*store), paths, text::template),
    }
    keys.unless("allowNoMatch", *allow_no_match, false);
    format::render(keys, format, Side::Reader { last_index: None });
    keys.unless("skipHeader", format.header, false);
    columns::render(keys, columns.iter().map(render_column));
}

fn render_column(FileColumn { field, value_type, date_format }: &FileColumn) -> Value {
    let mut keys = Keys::default();
    match field {
        Field::Index(index) => keys.set("index", *index),
        Field::Name(name) => keys.set("name", text::setting(name)),
        Field::Constant(constant) => keys.set("value", text::template(constant)),
    }
    keys.unless("type", value_type.map(|it| it.as_str()), None);
    keys.text("format", date_format, text::setting);
    keys.into()
}

pub fn render_writer(keys: &mut Keys, target: &FileTarget, columns: &[Option<String>]) {
    let FileTarget { store, source, path, mode, format } = target;
    render_source(keys, *store, source);
    let is_split = |(folder, name): &(&str, &str)| {
        !folder.is_empty() && !folder.ends_with('/') && !name.is_empty()
    };
    match (store, path.rsplit_once('/').filter(is_split)) {
        (Store::Folder, Some((folder, name))) => {
            keys.set("path", text::template(folder));
            keys.set("fileName", text::template(name));
        }
        (Store::Folder, None) => keys.set("fileName", text::template(path)),
        _ => keys.set(path_key(*store), text::template(path)),
    }
    keys.set("writeMode", mode_word(*mode));
    format::render(keys, format, Side::Writer);
    let names = columns.iter().map(|name| name.as_deref().map(text::setting));
    match names.collect::<Option<Vec<Value>>>() {
        Some(names) if names.is_empty() => keys.unless("header", format.header, false),
        Some(names) if format.header => keys.set("header", names),
        _ => {
            keys.unless("header", format.header, false);
            columns::render_written(keys, columns);
        }
    }
}
