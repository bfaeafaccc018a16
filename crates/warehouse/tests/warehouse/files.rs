//! Parquet files, and the Delta log over them.

use std::{collections::BTreeSet, fs, ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch},
    datatypes::Int64Type,
};
use deltalake_core::{DeltaTable, ensure_table_uri, open_table};
use headrace_api::{
    Uuid,
    job::{DataFile, Storage, TableCommit, TableRef},
    table::{Column, ColumnType},
};
use headrace_warehouse::{
    PartitionWriter, TableWriter, delta::write_commit, depot::Depot, sql::parse_create_table,
};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use tempfile::TempDir;

struct Fixture {
    _folder: TempDir,
    storage: Depot,
    job: Uuid,
    table: TableRef,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let ddl = "create table t (id bigint not null comment '番号') comment 'ids' partitioned by (p string)";
        let definition = parse_create_table(ddl).unwrap();
        let table = TableRef { id: Uuid::now_v7(), schema: "shop".into(), definition, layout: 0 };
        Self {
            storage: Depot::local(Storage { root: folder.path().into() }),
            _folder: folder,
            job: Uuid::now_v7(),
            table,
        }
    }

    fn writer(&self, partition: &str) -> PartitionWriter {
        PartitionWriter::new(&self.storage, self.job, &self.table, vec![partition.into()])
    }

    fn names_in(&self, folder: &str) -> BTreeSet<String> {
        let entries =
            fs::read_dir(self.storage.table(self.table.id).join(folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn ids_in(&self, file: &DataFile) -> Vec<i64> {
        let stored = fs::File::open(self.storage.table(self.table.id).join(&file.name)).unwrap();
        assert_eq!(stored.metadata().unwrap().len(), file.bytes);
        let batches = ParquetRecordBatchReaderBuilder::try_new(stored).unwrap().build().unwrap();
        batches
            .flat_map(|batch| {
                batch.unwrap().column(0).as_primitive::<Int64Type>().values().to_vec()
            })
            .collect()
    }

    fn commit(&self, version: u64, defines: bool, added: &[DataFile], removed: &[DataFile]) {
        let commit = TableCommit {
            operation: headrace_api::history::Operation::Append,
            table: self.table.id,
            version,
            at: "2027-01-01T00:00:00Z".parse().unwrap(),
            user: "developer".into(),
            definition: self.table.definition.clone(),
            defines,
            added: added.to_vec(),
            removed: removed.to_vec(),
        };
        write_commit(&self.storage, &commit).unwrap();
    }

    async fn open(&self) -> DeltaTable {
        let folder = self.storage.table(self.table.id);
        open_table(ensure_table_uri(folder.to_str().unwrap()).unwrap()).await.unwrap()
    }
}

fn ids(range: Range<i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(range)) as ArrayRef)])
        .unwrap()
}

#[test]
fn rows_roll_over_into_further_files() {
    let fixture = Fixture::new();
    let mut writer = fixture.writer("a").rolling_at(200);
    (0..10).for_each(|batch| writer.write(&ids(batch * 10_000..(batch + 1) * 10_000)).unwrap());
    let files = writer.finish().unwrap();
    assert!(files.len() > 1);
    assert!(files.iter().flat_map(|file| fixture.ids_in(file)).eq(0..100_000));
    assert_eq!(files.iter().map(|file| file.rows).sum::<u64>(), 100_000);
    assert!(files.iter().all(|file| file.name.starts_with(&Storage::file_prefix(fixture.job))));
    assert_eq!(fixture.names_in(""), files.into_iter().map(|file| file.name).collect());
}

#[test]
fn an_empty_or_unfinished_writer_leaves_nothing() {
    let fixture = Fixture::new();
    let (mut empty, mut dropped) = (fixture.writer("a"), fixture.writer("a").rolling_at(200));
    empty.write(&ids(0..0)).unwrap();
    assert_eq!(empty.finish(), Ok(Vec::new()));
    dropped.write(&ids(0..100_000)).unwrap();
    dropped.write(&ids(0..1)).unwrap();
    assert_eq!(fixture.names_in("").len(), 2);
    drop(dropped);
    assert_eq!(fixture.names_in(""), BTreeSet::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delta_reader_sees_the_committed_files() {
    let fixture = Fixture::new();
    let stage = |(partition, rows)| {
        let mut writer = fixture.writer(partition);
        writer.write(&ids(0..rows)).unwrap();
        writer.finish().unwrap()
    };
    let files: Vec<_> = ["replaced", "a/b", "50%", "x=y z", "..", "東京", "it's"]
        .into_iter()
        .zip(1..)
        .flat_map(stage)
        .collect();
    fixture.commit(0, true, &[], &[]);
    fixture.commit(1, false, &files[..3], &[]);
    for _retry in 0..2 {
        fixture.commit(2, false, &files[3..], &files[..1]);
    }
    assert_eq!(
        fixture.names_in("_delta_log"),
        (0..3).map(|version| format!("{version:020}.json")).collect()
    );

    let table = fixture.open().await;
    let state = table.snapshot().unwrap();
    let seen = state.log_data().into_iter().map(|file| DataFile {
        columns: Vec::new(),
        name: file.path().into(),
        partition: file.partition_values_map().into_values().flatten().collect(),
        rows: file.num_records().unwrap() as u64,
        bytes: file.size() as u64,
    });
    let mut seen: Vec<_> = seen.collect();
    seen.sort_by_key(|file| file.rows);
    let unsketched = |file: &DataFile| DataFile { columns: Vec::new(), ..file.clone() };
    assert_eq!(seen, Vec::from_iter(files[1..].iter().map(unsketched)));
    assert_eq!((state.metadata().name(), state.metadata().description()), (Some("t"), Some("ids")));
    assert_eq!(state.schema().field("id").unwrap().metadata()["comment"].to_string(), "番号");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_datetime_column_raises_the_protocol() {
    let mut fixture = Fixture::new();
    let kinds = ColumnType::COMMON.iter().filter(|kind| **kind != ColumnType::DateTime).enumerate();
    fixture.table.definition.columns =
        kinds.map(|(index, kind)| Column::new(format!("c{index}"), kind.clone())).collect();
    fixture.commit(0, true, &[], &[]);
    assert_eq!(fixture.open().await.snapshot().unwrap().protocol().min_reader_version(), 1);

    fixture.table.definition.columns.push(Column::new("at", ColumnType::DateTime));
    fixture.commit(1, true, &[], &[]);
    let table = fixture.open().await;
    let state = table.snapshot().unwrap();
    assert_eq!(state.protocol().min_reader_version(), 3);
    assert_eq!(state.schema().field("at").unwrap().data_type().to_string(), "timestamp_ntz");
}

#[test]
fn interleaved_partitions_get_a_file_each_though_their_rows_outgrow_memory() {
    const PARTITIONS: i64 = 7;
    let (fixture, batch_rows, batches) = (Fixture::new(), 70_000, 35);
    let mut writer = TableWriter::new(&fixture.storage, fixture.job, &fixture.table);
    for start in (0..batches).map(|batch| batch * batch_rows) {
        let group = |partition: i64| {
            let rows = (partition as u32..batch_rows as u32).step_by(PARTITIONS as usize);
            (vec![partition.to_string()], rows.collect())
        };
        writer.write(ids(start..start + batch_rows), (0..PARTITIONS).map(group).collect()).unwrap();
    }
    let files = writer.finish().unwrap();
    assert_eq!(files.len(), PARTITIONS as usize);
    for file in files {
        let expected = file.partition[0].parse().unwrap()..batches * batch_rows;
        assert!(fixture.ids_in(&file).into_iter().eq(expected.step_by(PARTITIONS as usize)));
    }
}
