//! Files, wherever they lie.

use std::{fs, io::Write};

use async_trait::async_trait;
use flate2::{Compression, write::GzEncoder};
use headrace_testkit::{HttpMock, Reply, TestS3};
use serde_json::{Value, json};

use super::Format;
use crate::{
    conformance::{Mode, Readable, Rows, Site, Step, Table, Writable, table::sorted},
    support::files_under,
};

#[derive(Clone, Copy)]
pub enum Place {
    Web,
    Bucket,
    /// On the command line's machine.
    Sent,
    /// Kept by the environment.
    Saved,
    /// On the server.
    Folder,
}

enum Store {
    Web(HttpMock),
    Bucket(TestS3),
    Sent,
    Saved,
    Folder,
}

pub struct Files<'a> {
    site: &'a Site,
    store: Store,
    format: Format,
}

impl<'a> Files<'a> {
    pub async fn open(site: &'a Site, place: Place, format: Format) -> Self {
        let store = match place {
            Place::Web => Store::Web(HttpMock::start()),
            Place::Bucket => Store::Bucket(TestS3::start().await),
            Place::Sent => Store::Sent,
            Place::Saved => Store::Saved,
            Place::Folder => Store::Folder,
        };
        match &store {
            Store::Web(mock) => site.add_source("httpfile", &mock.url()).await,
            Store::Bucket(bucket) => site.add_source("s3", &bucket.url("")).await,
            _ => {}
        }
        Self { site, store, format }
    }

    fn file_name(&self, table: &Table) -> String {
        format!("{}.{}", table.name, self.format.name())
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) {
        let cli = &self.site.admin.cli;
        match &self.store {
            Store::Web(mock) => mock.file(&format!("/{name}"), bytes),
            Store::Bucket(bucket) => bucket.put(name, bytes).await,
            Store::Folder => fs::write(self.site.allowed().join(name), bytes).unwrap(),
            Store::Sent | Store::Saved => cli.write_file(name, bytes),
        }
        if let Store::Saved = self.store {
            cli.ok(&["file", "add", name]).await;
        }
    }

    fn step(&self, name: &str, mut parameter: Value) -> Step {
        let (plugin, key, path) = match self.store {
            Store::Web(_) => ("httpfile", "fileName", format!("/{name}")),
            Store::Bucket(_) => ("s3", "object", name.into()),
            Store::Sent => ("txtfile", "path", name.into()),
            Store::Saved => ("upload", "fileName", name.into()),
            Store::Folder => {
                ("txtfile", "path", self.site.allowed().join(name).display().to_string())
            }
        };
        parameter[key] = json!([path]);
        parameter["fileFormat"] = self.format.name().into();
        if let Store::Web(_) | Store::Bucket(_) = self.store {
            parameter["datasource"] = plugin.into();
        }
        if let Format::Csv = self.format {
            parameter["nullFormat"] = "\\N".into();
        }
        Step { plugin, parameter }
    }

    fn reader_of(&self, name: &str, table: &Table) -> Step {
        let columns: Value =
            table.column_names().iter().map(|name| json!({"name": name})).collect();
        self.step(name, json!({"column": columns}))
    }
}

#[async_trait(?Send)]
impl Readable for Files<'_> {
    async fn hold(&self, table: &Table) {
        self.put(&self.file_name(table), self.format.encode(table)).await;
    }

    fn reader(&self, table: &Table) -> Step {
        self.reader_of(&self.file_name(table), table)
    }

    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        let (mut reader, mut bytes) = (self.reader_of("cut", table), self.format.encode(table));
        if let Store::Web(mock) = &self.store {
            let sent = bytes.len() - 40;
            mock.reply("/cut", Reply::CutShort(bytes, sent));
            return (reader, "cut short");
        }
        // Plain text has no way to show that it is cut short.
        if let Format::Csv | Format::Jsonl = self.format {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(&bytes).unwrap();
            bytes = gzip.finish().unwrap();
            reader.parameter["compress"] = "gzip".into();
        }
        bytes.truncate(bytes.len() - 40);
        self.put("cut", bytes).await;
        (reader, "cut short")
    }
}

#[async_trait(?Send)]
impl Writable for Files<'_> {
    async fn prepare(&self, _: &Table) {}

    fn writer(&self, table: &Table, mode: Mode) -> Step {
        let mode = if mode == Mode::Overwrite { "truncate" } else { "append" };
        let keys = json!({"writeMode": mode, "header": table.column_names()});
        let mut writer = self.step(&self.file_name(table), keys);
        if let Store::Folder = self.store {
            writer.parameter["path"] = json!(self.site.allowed());
            writer.parameter["fileName"] = self.file_name(table).into();
        }
        writer
    }

    /// Of every file there is, so that one left behind shows.
    async fn rows(&self, table: &Table) -> Rows {
        let mut files = Vec::new();
        if let Store::Bucket(bucket) = &self.store {
            for key in bucket.list().await {
                files.push(bucket.get(&key).await);
            }
        } else {
            files.extend(files_under(self.site.allowed()).iter().map(|it| fs::read(it).unwrap()));
        }
        let rows = files.into_iter().flat_map(|bytes| {
            let (names, rows) = self.format.decode(bytes);
            assert_eq!(names, table.column_names());
            rows
        });
        sorted(rows.collect())
    }
}
