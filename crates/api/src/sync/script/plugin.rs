//! Which reader or writer a name stands for.

use serde_json::{Value, json};

use super::{
    connector, database, file,
    json::{Fields, Json},
    odps, stream,
    text::Keys,
};
use crate::{
    Result,
    source::SourceKind,
    sync::{Reader, Store, Target, Writer},
    words::either,
};

#[derive(Clone, Copy, PartialEq)]
enum Plugin {
    Database(SourceKind),
    File(Store),
    Odps,
    Stream,
    Connector,
}

/// The first name of each is the one that is written.
const PLUGINS: [(&str, Plugin); 10] = [
    ("mysql", Plugin::Database(SourceKind::Mysql)),
    ("postgresql", Plugin::Database(SourceKind::Postgres)),
    ("odps", Plugin::Odps),
    ("oss", Plugin::File(Store::S3)),
    ("s3", Plugin::File(Store::S3)),
    ("txtfile", Plugin::File(Store::Folder)),
    ("httpfile", Plugin::File(Store::Http)),
    ("upload", Plugin::File(Store::Uploads)),
    ("stream", Plugin::Stream),
    ("connector", Plugin::Connector),
];

/// What DataWorks notes in any step's parameters for its own use.
const BOOKKEEPING: &[&str] = &["envType", "tableComment", "indexes", "guid", "useSpecialSecret"];

/// Reads a step whose plugin is named under `name_key`, as `mysql` or `mysqlreader`.
pub fn reader(step: &mut Fields, name_key: &'static str) -> Result<Reader> {
    read(step, name_key, "reader", |plugin, parameters| {
        Ok(match plugin {
            Plugin::Database(kind @ SourceKind::Postgres) => {
                Reader::Postgres(database::reader(parameters, kind)?)
            }
            Plugin::Database(kind) => Reader::Mysql(database::reader(parameters, kind)?),
            Plugin::File(store) => Reader::File(Box::new(file::reader(parameters, store)?)),
            Plugin::Odps => Reader::Warehouse(odps::reader(parameters)?),
            Plugin::Stream => Reader::Stream(stream::reader(parameters)?),
            Plugin::Connector => Reader::Connector(connector::reader(parameters)?),
        })
    })
}

pub fn writer(step: &mut Fields, name_key: &'static str) -> Result<Writer> {
    read(step, name_key, "writer", |plugin, parameters| match plugin {
        Plugin::Database(kind) => database::writer(parameters, kind),
        Plugin::File(store) => file::writer(parameters, store),
        Plugin::Odps => odps::writer(parameters),
        Plugin::Stream => stream::writer(parameters),
        Plugin::Connector => Err(parameters.object.unsupported("a connector as the writer")),
    })
}

fn read<T>(
    step: &mut Fields,
    name_key: &'static str,
    side: &str,
    read: impl FnOnce(Plugin, &mut Fields) -> Result<T>,
) -> Result<T> {
    let plugin = named(&step.required(name_key)?, side)?;
    let mut parameters = step.inner("parameter")?;
    parameters.object.becomes(side);
    parameters.ignore(BOOKKEEPING);
    let read = read(plugin, &mut parameters)?;
    parameters.finish().map(|()| read)
}

fn named(name: &Json, side: &str) -> Result<Plugin> {
    let word = name.word()?;
    let word = word.strip_suffix(side).unwrap_or(&word);
    PLUGINS.iter().find(|(known, _)| *known == word).map(|(_, plugin)| *plugin).ok_or_else(|| {
        let only_reads = |plugin| {
            matches!(plugin, Plugin::File(Store::Http | Store::Uploads) | Plugin::Connector)
        };
        let fitting = PLUGINS.iter().filter(|(_, plugin)| side == "reader" || !only_reads(*plugin));
        name.unsupported_choice(&format!("Use {}.", either(fitting.map(|(name, _)| name))))
    })
}

pub fn render_reader(reader: &Reader) -> Value {
    let mut keys = Keys::default();
    match reader {
        Reader::Mysql(it) | Reader::Postgres(it) => database::render_reader(&mut keys, it),
        Reader::File(it) => file::render_reader(&mut keys, it),
        Reader::Warehouse(it) => odps::render_reader(&mut keys, it),
        Reader::Stream(it) => stream::render_reader(&mut keys, it),
        Reader::Connector(it) => connector::render_reader(&mut keys, it),
    }
    let plugin = match reader {
        Reader::Mysql(_) => Plugin::Database(SourceKind::Mysql),
        Reader::Postgres(_) => Plugin::Database(SourceKind::Postgres),
        Reader::File(reader) => Plugin::File(reader.store),
        Reader::Warehouse(_) => Plugin::Odps,
        Reader::Stream(_) => Plugin::Stream,
        Reader::Connector(_) => Plugin::Connector,
    };
    render(plugin, "Reader", keys)
}

pub fn render_writer(Writer { target, columns }: &Writer) -> Value {
    let mut keys = Keys::default();
    match target {
        Target::Mysql(it) | Target::Postgres(it) => database::render_writer(&mut keys, it, columns),
        Target::File(it) => file::render_writer(&mut keys, it, columns),
        Target::Warehouse(it) => odps::render_writer(&mut keys, it, columns),
        Target::Stream(it) => stream::render_writer(&mut keys, it, columns),
    }
    let plugin = match target {
        Target::Mysql(_) => Plugin::Database(SourceKind::Mysql),
        Target::Postgres(_) => Plugin::Database(SourceKind::Postgres),
        Target::File(target) => Plugin::File(target.store),
        Target::Warehouse(_) => Plugin::Odps,
        Target::Stream(_) => Plugin::Stream,
    };
    render(plugin, "Writer", keys)
}

fn render(plugin: Plugin, name: &str, parameters: Keys) -> Value {
    json!({
        "stepType": PLUGINS.iter().find(|(_, known)| *known == plugin).map(|(name, _)| name),
        "name": name,
        "category": name.to_lowercase(),
        "parameter": Value::from(parameters),
    })
}
