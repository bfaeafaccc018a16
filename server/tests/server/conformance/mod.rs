//! What every reader and every writer has to do, tried through the command line.
//!
//! A new connector implements [`Readable`], perhaps [`Writable`], and gets a line in each table.

mod connectors;
mod parameters;
mod readers;
mod round_trip;
mod site;
mod table;
mod twins;
mod values;
mod writers;

use async_trait::async_trait;
use connectors::{
    Files,
    Format::{Csv, Jsonl, Parquet, Xlsx},
    Place::{Bucket, Folder, Saved, Sent, Web},
    Warehouse, mysql, postgres,
};
use headrace_api::table::ColumnType;
use serde_json::Value;
use site::Site;
use table::{Rows, Table};

/// A reader or a writer, as a script gives it.
#[derive(Clone)]
pub struct Step {
    plugin: &'static str,
    parameter: Value,
}

#[async_trait(?Send)]
pub trait Readable {
    /// Stores a table, without a sync.
    async fn hold(&self, table: &Table);

    /// Reads the table's columns by name.
    fn reader(&self, table: &Table) -> Step;

    /// A reader of a held table that fails once it is under way, and words from its message.
    async fn failing_reader(&self, table: &Table) -> (Step, &'static str);
}

#[async_trait(?Send)]
pub trait Writable: Readable {
    /// Makes what has to be there before a table is written.
    async fn prepare(&self, table: &Table) {
        self.hold(&table.with_rows(Vec::new())).await;
    }

    fn writer(&self, table: &Table, mode: Mode) -> Step;

    /// The rows, sorted, as read without a sync.
    async fn rows(&self, table: &Table) -> Rows;

    /// False for a value that the system has no way to store.
    fn can_hold(&self, _: ColumnType, _value: &str) -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Overwrite,
    Append,
}

/// Makes a module for each connector, with a test for each of `$checks`.
macro_rules! conform {
    ($checks:tt, |$site:ident| { $($name:ident: $connector:expr,)+ }) => {
        $(conform!(@module $checks, $site, $name, $connector);)+
    };
    (@module [$($module:ident::$check:ident),+], $site:ident, $name:ident, $connector:expr) => {
        mod $name {
            use super::*;
            $(
                #[tokio::test]
                async fn $check() {
                    let $site = &Site::open().await;
                    $module::$check($site, &$connector.await).await;
                }
            )+
        }
    };
}

conform!([readers::reads_exactly_or_not_at_all], |site| {
    from_mysql: mysql(site),
    from_postgres: postgres(site),
    from_mongodb: connectors::mongo(site),
    from_kafka: connectors::Kafka::open(site),
    from_warehouse: Warehouse::open(site),
    from_http_csv: Files::open(site, Web, Csv),
    from_http_jsonl: Files::open(site, Web, Jsonl),
    from_http_parquet: Files::open(site, Web, Parquet),
    from_http_xlsx: Files::open(site, Web, Xlsx),
    from_s3_csv: Files::open(site, Bucket, Csv),
    from_s3_jsonl: Files::open(site, Bucket, Jsonl),
    from_s3_parquet: Files::open(site, Bucket, Parquet),
    from_s3_xlsx: Files::open(site, Bucket, Xlsx),
    from_local_csv: Files::open(site, Sent, Csv),
    from_local_jsonl: Files::open(site, Sent, Jsonl),
    from_local_parquet: Files::open(site, Sent, Parquet),
    from_local_xlsx: Files::open(site, Sent, Xlsx),
    from_saved_csv: Files::open(site, Saved, Csv),
    from_folder_csv: Files::open(site, Folder, Csv),
    from_folder_jsonl: Files::open(site, Folder, Jsonl),
    from_folder_parquet: Files::open(site, Folder, Parquet),
    from_folder_xlsx: Files::open(site, Folder, Xlsx),
    from_s3_delta: connectors::Lake::open(site, "delta"),
    from_s3_partitions: connectors::Lake::open(site, "parquet"),
    from_rest: connectors::RestApi::open(site),
});

conform!([writers::writes_exactly_or_not_at_all, round_trip::gives_back_every_value], |site| {
    to_mysql: mysql(site),
    to_postgres: postgres(site),
    to_warehouse: Warehouse::open(site),
    to_s3_csv: Files::open(site, Bucket, Csv),
    to_s3_parquet: Files::open(site, Bucket, Parquet),
    to_folder_csv: Files::open(site, Folder, Csv),
});
