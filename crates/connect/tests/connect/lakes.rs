//! Delta tables and partitioned Parquet folders that Python wrote, on S3 and on a disk.

use std::{env, fs, process::Command};

use futures::{StreamExt, stream};
use headrace_api::{
    Result,
    source::Connection,
    sync::{Field, FileFormat, FileReader, FileType, Reader, Store},
    table::{Column, ColumnType},
};
use headrace_connect::{Source, local_files};
use headrace_testkit::TestS3;

use crate::{
    disk::{Disk, of_type},
    support::*,
};

const ODD_SITE: &str = "a b/東=%20*";

struct Shelf {
    source: Box<dyn Source>,
    store: Store,
    root: String,
}

impl Shelf {
    fn reader(&self, path: &str, format: FileFormat) -> FileReader {
        let paths = vec![format!("{}{path}", self.root)];
        FileReader { store: self.store, paths, format, ..FileReader::default() }
    }

    async fn filling(&self, reader: FileReader, targets: &[&str]) -> Result<Read> {
        let column = |name: &&str| Column::new(*name, ColumnType::String);
        let (reader, expected) =
            (Reader::File(reader.into()), Vec::from_iter(targets.iter().map(column)));
        drain(self.source.scan(&reader, EIGHT_READERS, &expected).await?).await
    }

    async fn rows(&self, path: &str, format: FileFormat) -> Result<Vec<Row>> {
        Ok(sorted(self.filling(self.reader(path, format), &[]).await?.rows()))
    }
}

fn delta() -> FileFormat {
    of_type(FileType::Delta)
}

fn version(version: u32) -> FileFormat {
    FileFormat { version: Some(version), ..delta() }
}

fn partitions(partitions: &str) -> FileFormat {
    FileFormat { partitions: partitions.into(), ..delta() }
}

/// One test, since Python takes longer to start than all of these to run.
#[tokio::test(flavor = "multi_thread")]
async fn tables_are_read_as_python_wrote_them() {
    let (disk, s3) = (Disk::new(), TestS3::start().await);
    let mut python =
        Command::new(env::var("HEADRACE_TEST_PYTHON").expect("run the tests with ./x"));
    python.args(["-X", "utf8", "-c", include_str!("lake_tables.py")]).current_dir(disk.root());
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let upload = async |file: std::path::PathBuf| {
        let key = file.strip_prefix(disk.root()).unwrap().display();
        s3.put(&format!("lake/{key}"), fs::read(&file).unwrap()).await;
    };
    stream::iter(local_files(&disk.path("")).unwrap())
        .map(upload)
        .buffer_unordered(8)
        .count()
        .await;

    let bucket = open(Connection::S3(s3.folder("lake")), s3.credentials(), control());
    let folder = headrace_connect::open(&disk.place(), control()).unwrap();
    for shelf in [
        Shelf { source: bucket, store: Store::S3, root: String::new() },
        Shelf { source: folder, store: Store::Folder, root: disk.path("") },
    ] {
        each_version_has_its_own_rows_and_columns(&shelf).await;
        values_keep_their_types_as_partitions_too(&shelf).await;
        deleted_rows_and_changed_columns_are_followed(&shelf).await;
        what_would_be_read_wrongly_is_refused(&shelf).await;
        folders_give_columns(&shelf).await;
    }
}

async fn each_version_has_its_own_rows_and_columns(shelf: &Shelf) {
    let latest = rows(&[
        ["1", "eu", "NULL"],
        ["3", ODD_SITE, "NULL"],
        ["4", "NULL", "NULL"],
        ["5", "us", "changed"],
        ["6", "eu", "new"],
    ]);
    for table in ["sales", "sales/", "parts", "vacuumed"] {
        assert_eq!(shelf.rows(table, delta()).await.unwrap(), latest, "{table}");
    }
    let earlier = rows(&[["1", "eu"], ["3", ODD_SITE], ["4", "NULL"], ["5", "us"]]);
    assert_eq!(shelf.rows("sales", version(2)).await.unwrap(), earlier);
    let in_europe = [latest[0].clone(), latest[4].clone()];
    assert_eq!(shelf.rows("sales", partitions("Site = e*")).await.unwrap(), in_europe);
    let none = FileReader { allow_no_match: true, ..shelf.reader("sales", partitions("site=x")) };
    let none = shelf.filling(none, &[]).await.unwrap();
    assert_eq!((none.columns.len(), none.rows()), (3, vec![]));

    let unknown = Reader::File(shelf.reader("sales", FileFormat::default()).into());
    let sample = shelf.source.preview(&unknown, true).await.unwrap();
    assert_eq!((sample.proposed, sorted(rows_of(&sample.batches))), (Some(delta()), latest));
}

async fn values_keep_their_types_as_partitions_too(shelf: &Shelf) {
    let columns = [
        ("TINYINT", "-128"),
        ("BIGINT", "9007199254740993"),
        ("FLOAT", "0.5"),
        ("DECIMAL(22,2)", "12345678901234567890.05"),
        ("BOOLEAN", "true"),
        ("DATE", "2027-01-31"),
        ("TIMESTAMP", "2027-03-14T02:30:00.123456Z"),
        ("DATETIME", "2027-03-14T02:30:00"),
        ("BINARY", "ff00"),
        ("STRING", r#"{"tags":["a",null]}"#),
    ];
    for table in ["types", "typed_partitions"] {
        let read = shelf.filling(shelf.reader(table, delta()), &[]).await.unwrap();
        let types: Vec<_> = read.columns.iter().map(|it| it.column_type.to_string()).collect();
        assert_eq!(types, columns.map(|(kind, _)| kind), "{table}");
        assert_eq!(sorted(read.rows()), rows(&[["NULL"; 10], columns.map(|it| it.1)]), "{table}");
    }
}

async fn deleted_rows_and_changed_columns_are_followed(shelf: &Shelf) {
    let widened = rows(&[
        ["1", "2027-01-31T00:00:00", r#"{"zip":7,"n":null}"#],
        ["1099511627776", "2027-02-01T08:00:00", r#"{"zip":8,"n":9}"#],
    ]);
    assert_eq!(shelf.rows("widened", delta()).await.unwrap(), widened);
    let without = |deleted: &[u32]| {
        let kept = (0..20_000).filter(|id| !deleted.contains(id));
        sorted(kept.map(|id| vec![Some(id.to_string())]).collect())
    };
    assert!(shelf.rows("deleted", version(1)).await.unwrap() == without(&[0, 3]));
    for table in ["deleted", "sidecars"] {
        assert!(
            shelf.rows(table, delta()).await.unwrap() == without(&[0, 3, 8192, 19_999]),
            "{table}"
        );
    }
    let renamed = shelf.filling(shelf.reader("mapped", version(1)), &["site", "new", "at"]).await;
    let expected = rows(&[["a", "x", r#"{"code":7}"#], ["b", "y", "NULL"]]);
    assert_eq!(sorted(renamed.unwrap().rows()), expected);
}

async fn what_would_be_read_wrongly_is_refused(shelf: &Shelf) {
    for (table, format, field, words) in [
        ("sales", version(1), "format.version", "lacks the entry 0"),
        ("sales", version(6), "format.version", "The latest is 5"),
        ("sales", partitions("site=x"), "format.partitions", "No partition"),
        ("sales", partitions("id=1"), "format.partitions", "`site=…`"),
        ("sales", of_type(FileType::Parquet), "format.file_type", "is a Delta table"),
        ("sal*", delta(), "paths", "one Delta table"),
        ("events", delta(), "paths", "no Delta table"),
        ("gap", delta(), "paths", "lacks the entry 4"),
        ("vacuumed", version(3), "paths", "is gone"),
        ("mapped", version(2), "paths", "column mapping by `id`"),
        ("mapped", version(3), "paths", "outside its folder"),
        ("mapped", version(4), "paths", "`catalogManaged`"),
        ("clash", of_type(FileType::Parquet), "paths", "`id` is STRING"),
    ] {
        assert_refused(shelf.rows(table, format).await, field, words);
    }
}

async fn folders_give_columns(shelf: &Shelf) {
    let events = |path| shelf.reader(path, of_type(FileType::Parquet));
    let row = |day: u32| {
        let site = [None, Some("a b/東")].get(day as usize).copied().unwrap_or(Some("eu"));
        let note = (day == 1).then(|| "only here".into());
        vec![Some(day.to_string()), note, Some(format!("{day:03}")), site.map(Into::into)]
    };
    for targets in [&[][..], &["id", "note", "dt", "site"]] {
        let all = shelf.filling(events("events"), targets).await.unwrap();
        assert_eq!(sorted(all.rows()), sorted((0..40).map(row).collect()));
        assert_eq!(all.columns[0].column_type, ColumnType::BigInt);
        assert!(all.log.contains("NULL there: `note`"), "{}", all.log);
    }

    let one_day =
        async |reader, targets: &[&str]| shelf.filling(reader, targets).await.unwrap().rows();
    assert_eq!(one_day(events("events/dt=007"), &[]).await, rows(&[["7", "eu"]]));
    assert_eq!(one_day(events("events/dt=007"), &["by_position"]).await, rows(&[["7"]]));
    let listed =
        FileReader { columns: vec![Field::Name("dt".into()).into()], ..events("events/dt=007") };
    assert_eq!(one_day(listed, &[]).await, rows(&[["007"]]));
}
