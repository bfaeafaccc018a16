use std::{fs::File, sync::Mutex};

use async_trait::async_trait;
use headrace_api::{
    Uuid,
    job::{Applied, CatalogChange, OpenSource, Storage, TableName, TableRef, TableSnapshot},
    query::StatementResult,
    sync::{HttpFileReader, DatabaseReader, Reader, SyncJob, Writer},
    table::{Column, TableDefinition},
};
use headrace_testkit::{HttpMock, Reply, TestMysql};
use headrace_warehouse::text;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::*;

#[derive(Default)]
struct Counter(Mutex<u64>);

#[async_trait]
impl crate::Host for Counter {
    fn log(&self, _: LogEntry) {}

    fn advance(&self, by: Progress) {
        *self.0.lock().unwrap() += by.rows_written;
    }

    fn statement_done(&self, _: StatementResult) {
        unreachable!("a sync runs no statement")
    }

    async fn list_tables(&self, _: &str) -> Result<Vec<String>> {
        unreachable!("a sync is given its table")
    }

    async fn open_table(&self, _: TableName, _: bool) -> Result<TableSnapshot> {
        unreachable!("a sync is given its table")
    }

    async fn apply(&self, _: CatalogChange, _: StatementResult) -> Result<Applied> {
        unreachable!("the server publishes a sync")
    }
}

/// Syncs into a table of `columns`, such as `id INT!` for NOT NULL, and gives the staged rows.
async fn sync(
    source: OpenSource,
    reader: Reader,
    writer: Writer,
    columns: &[&str],
) -> Result<Vec<String>> {
    let column = |text: &&str| {
        let (name, kind) = text.trim_end_matches('!').split_once(' ').unwrap();
        Column { not_null: text.ends_with('!'), ..Column::new(name, kind.parse().unwrap()) }
    };
    let definition = TableDefinition {
        name: "target".into(),
        columns: columns.iter().map(column).collect(),
        partition_columns: vec![column(&"dt STRING")],
        ..TableDefinition::default()
    };
    let table = TableRef { id: Uuid::nil(), schema: "shop_dev".into(), definition, layout: 0 };
    let (root, written) = (tempfile::tempdir().unwrap(), Arc::<Counter>::default());
    let context = Context {
        job: Uuid::nil(),
        storage: Storage { root: root.path().into() },
        timezone: chrono_tz::Asia::Tokyo,
        memory_limit: 1 << 30,
        host: written.clone(),
        stop: CancellationToken::new(),
    };
    let (folder, partition) = (context.storage.table(table.id), vec!["20270101".to_owned()]);
    let job = SyncJob { reader, writer, concurrency: Some(4) };

    let outcome =
        run(&context, SyncWork { job, source, table, partition: partition.clone() }).await;

    let staged = std::fs::read_dir(&folder).map_or(0, Iterator::count);
    assert_eq!(staged, outcome.as_ref().map_or(0, |write| write.files.len()));
    let write = outcome?;
    assert_eq!((write.replace, write.partitions), (Replace::Partitions, vec![partition]));
    let mut rows = Vec::new();
    for file in write.files {
        let file = File::open(folder.join(file.name)).unwrap();
        for batch in ParquetRecordBatchReader::try_new(file, 1024).unwrap() {
            for row in text::rows(&batch.unwrap(), context.timezone) {
                let cells: Vec<_> =
                    row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).collect();
                rows.push(cells.join("|"));
            }
        }
    }
    assert_eq!(*written.0.lock().unwrap(), rows.len() as u64);
    Ok(rows)
}

async fn sync_file(reply: Reply, writer: Writer, columns: &[&str]) -> Result<Vec<String>> {
    let mock = HttpMock::start();
    mock.reply("/a.csv", reply);
    let source = OpenSource {
        name: "files".into(),
        connection: mock.connection(),
        credentials: Default::default(),
    };
    let reader = Reader::HttpFile(HttpFileReader { path: "/a.csv".into(), ..Default::default() });
    sync(source, reader, writer, columns).await
}

async fn sync_table(db: &TestMysql, columns: &[&str]) -> Result<Vec<String>> {
    let source = OpenSource {
        name: "shop".into(),
        connection: db.connection(),
        credentials: db.credentials(),
    };
    let reader = Reader::Mysql(DatabaseReader { table: "t".into(), ..Default::default() });
    sync(source, reader, Writer::default(), columns).await
}

fn writing(columns: &[&str]) -> Writer {
    Writer { columns: columns.iter().map(|&name| name.into()).collect(), ..Writer::default() }
}

#[tokio::test]
async fn columns_pair_up_by_position_and_the_rest_are_null() {
    let (file, table) =
        (Reply::Body("a,1\n,2\nb,\n".into()), ["id INT", "day DATE", "name STRING"]);
    let writer = writing(&["Name", "id"]);

    let kept = sync_file(file.clone(), writer.clone(), &table).await;
    let emptied = sync_file(file, Writer { empty_as_null: true, ..writer }, &table).await;

    assert_eq!(kept.unwrap(), ["1|NULL|a", "2|NULL|", "NULL|NULL|b"]);
    assert_eq!(emptied.unwrap(), ["1|NULL|a", "2|NULL|NULL", "NULL|NULL|b"]);
}

#[tokio::test]
async fn an_empty_source_still_names_its_partition() {
    let rows = sync_file(Reply::Body(Vec::new()), Writer::default(), &["id INT"]).await;
    assert_eq!(rows, Ok(Vec::new()));
}

#[tokio::test]
async fn a_mapping_that_can_t_work_is_refused() {
    for (columns, words) in [
        (&["id", "nmae"][..], "Did you mean `name`?"),
        (&["id", "dt"], "is a partition column"),
        (&["id", "`ID`"], "written twice"),
        (&["name"], "`id` of `shop_dev.target` is NOT NULL"),
        (&["id"], "reads 2 columns from `/a.csv`, but writes 1"),
    ] {
        let outcome =
            sync_file(Reply::Body("1,a".into()), writing(columns), &["id INT!", "name STRING"])
                .await;
        let problem = outcome.unwrap_err();
        assert!(problem.to_string().contains(words), "{problem}");
        assert_eq!(problem.field.as_deref(), Some("writer.columns"));
    }
}

#[tokio::test]
async fn a_failure_after_good_rows_says_where_and_leaves_no_file() {
    let body = [&"1\n".repeat(20_000), "12x\n"].concat().into_bytes();

    let misfit =
        sync_file(Reply::Body(body.clone()), Writer::default(), &["id INT"]).await.unwrap_err();
    let cut =
        sync_file(Reply::CutShort(body, 30_000), Writer::default(), &["id INT"]).await.unwrap_err();

    assert_eq!(
        misfit.message,
        "In `/a.csv`, line 20,001: `_c0` doesn't fit the INT column `id` of `shop_dev.target`. \
         The value is not a valid INT."
    );
    assert_eq!(misfit.row_data.as_deref(), Some("12x"));
    assert_eq!(cut.field.as_deref(), Some("reader.path"));
}

#[tokio::test]
async fn a_zero_date_is_kept_as_text_or_fails_the_job() {
    let db = TestMysql::start().await;
    db.execute(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, at DATETIME);
         INSERT INTO t VALUES (1, '2027-01-02 03:04:05'), (2, 0), (3, NULL)",
    )
    .await;

    let as_text = sync_table(&db, &["id INT", "at STRING"]).await.unwrap();
    let problem = sync_table(&db, &["id INT", "at DATETIME"]).await.unwrap_err();

    assert_eq!(as_text, ["1|2027-01-02 03:04:05", "2|0000-00-00 00:00:00", "3|NULL"]);
    assert_eq!(problem.row_data.as_deref(), Some("0000-00-00 00:00:00 (where id = 2)"));
    assert!(problem.fix.unwrap().contains("NULLIF(at, '0000-00-00')"));
}

#[tokio::test]
async fn the_same_columns_in_another_order_are_not_crossed_over() {
    let db = TestMysql::start().await;
    db.execute("CREATE TABLE t (City TEXT, name TEXT)").await;

    let problem = sync_table(&db, &["name STRING", "city STRING"]).await.unwrap_err();

    assert!(problem.message.contains("in another order"), "{problem}");
}

#[tokio::test]
async fn one_reader_s_misfit_is_the_job_s_failure() {
    let db = TestMysql::start().await;
    let rows: Vec<_> = (0..40_000).map(|id| format!("({id}, {})", id % 100)).collect();
    db.execute(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES {};
         UPDATE t SET n = 128 WHERE id = 31000; ANALYZE TABLE t",
        rows.join(",")
    ))
    .await;

    let problem = sync_table(&db, &["id INT", "n TINYINT"]).await.unwrap_err();

    assert_eq!(problem.row_data.as_deref(), Some("128 (where id = 31000)"));
    assert_eq!(sync_table(&db, &["id INT", "n SMALLINT"]).await.unwrap().len(), 40_000);
}
