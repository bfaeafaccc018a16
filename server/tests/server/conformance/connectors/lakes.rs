//! Delta tables and partitioned Parquet folders on S3, written by Python.

use std::fs;

use async_trait::async_trait;
use headrace_testkit::TestS3;
use serde_json::{Value, json};
use tokio::process::Command;

use super::Format;
use crate::{
    conformance::{Readable, Site, Step, Table},
    support::{files_under, required_variable},
};

pub struct Lake {
    bucket: TestS3,
    file_format: &'static str,
}

impl Lake {
    pub async fn open(site: &Site, file_format: &'static str) -> Self {
        let bucket = TestS3::start().await;
        site.add_source("s3", &bucket.url("")).await;
        Self { bucket, file_format }
    }
}

#[async_trait(?Send)]
impl Readable for Lake {
    async fn hold(&self, table: &Table) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("rows.parquet"), Format::Parquet.encode(table)).unwrap();
        let mut python = Command::new(required_variable("HEADRACE_TEST_PYTHON"));
        python.args(["-c", include_str!("write_lake.py"), self.file_format]);
        let output = python.current_dir(folder.path()).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let root = folder.path().join("table");
        for file in files_under(&root) {
            let key = format!("{}/{}", table.name, file.strip_prefix(&root).unwrap().display());
            self.bucket.put(&key, fs::read(&file).unwrap()).await;
        }
    }

    fn reader(&self, table: &Table) -> Step {
        let columns: Value =
            table.column_names().iter().map(|name| json!({"name": name})).collect();
        let parameter = json!({
            "datasource": "s3",
            "object": [table.name],
            "fileFormat": self.file_format,
            "column": columns,
        });
        Step { plugin: "s3", parameter }
    }

    /// Reads a copy whose last data file has lost its pages, and kept its size and its footer.
    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        let (keys, start) = (self.bucket.list().await, format!("{}/", table.name));
        let paths: Vec<_> = keys.iter().filter_map(|key| key.strip_prefix(&start)).collect();
        for path in &paths {
            let mut bytes = self.bucket.get(&format!("{start}{path}")).await;
            if paths.last() == Some(path) {
                bytes[4..40].fill(0xff);
            }
            self.bucket.put(&format!("damaged/{path}"), bytes).await;
        }
        (self.reader(&table.named("damaged")), "damaged or encrypted")
    }
}
