//! Partitions, other systems and the stream writer.

use std::fs;

use headrace_api::{job::Place, sync::*, table::MAX_PARTITIONS};

use super::support::*;

#[test]
fn any_partition_value_reads_back_and_is_overwritten_alone() {
    let warehouse = table("n INT) PARTITIONED BY (site STRING");
    let sites = ["..", "50%", "a/b", "it's", "x=y z", "東京"];
    let rows: String = sites.iter().map(|site| format!("1,{site}\n")).collect();

    let ran = warehouse.csv(&format!("n,site\n{rows}1,\n1,\\N\n1,a\u{7}\n")).allowing(3).succeeds();

    assert_eq!(
        ran.dirty.iter().map(|dirty| dirty.reason.as_str()).collect::<Vec<_>>(),
        [
            "The value of the partition column `site` is empty.",
            "A partition's value can't be NULL.",
            "The value of the partition column `site` holds a control character."
        ]
    );
    let mut expected = sites.map(|site| format!("1 | {site}"));
    for (index, site) in sites.iter().enumerate() {
        warehouse.csv(&format!("n,site\n2,{site}\n")).succeeds();
        expected[index] = format!("2 | {site}");
        assert_eq!(warehouse.lines("SELECT * FROM t ORDER BY site"), expected);
    }
    assert_eq!(fs::read_dir(warehouse.storage.warehouse()).unwrap().count(), 1);
}

#[test]
fn interleaved_partitions_get_one_file_each() {
    let warehouse = table("n INT) PARTITIONED BY (site STRING, day INT");
    let rows: String = (0..36_500).map(|n| format!("{:03},{n}\n", n % 365)).collect();
    let mut job = warehouse.csv(&format!("day,n\n{rows}")).writing(&["day", "n"]);
    job.work.partition[0] = Some("eu".into());

    job.with(|job| job.channel.concurrency = Some(1)).succeeds();

    let table = warehouse.table("t");
    assert_eq!((table.partitions.len(), table.files.len()), (365, 365));
    assert!(table.partitions.contains(&texts(&["eu", "7"])));
    assert_eq!(warehouse.lines("SELECT count(DISTINCT n) FROM t WHERE n % 365 = day"), ["36500"]);
}

#[test]
fn an_empty_source_empties_only_a_partition_that_the_job_names() {
    let warehouse = table("n INT) PARTITIONED BY (dt STRING");
    let empty = || warehouse.csv("").file(|file| file.format.header = false);
    warehouse.csv("n,dt\n1,a\n2,b\n").succeeds();

    assert_eq!(empty().rows(), ["1 | a", "2 | b"]);
    let mut named = empty();
    named.work.partition = vec![Some("a".into())];
    assert_eq!(named.rows(), ["2 | b"]);
}

#[test]
fn a_refused_row_is_dirty_with_its_own_position_and_values() {
    let db = mysql(
        "CREATE TABLE t (seq SERIAL, id INT UNIQUE, n TINYINT); INSERT INTO t (id) VALUES (4), (19000)",
    );
    let warehouse = table("unused INT");
    let rows: String =
        (1..=20_000).map(|id| format!("{id},{}\n", if id == 2 { 999 } else { 1 })).collect();
    let job = || {
        let job = warehouse.csv(&format!("id,n\n{rows}")).steps([filter("id <> 3")]);
        job.writing(&["id", "n"])
            .into_mysql(source_of(&db), &[])
            .with(|job| job.channel.concurrency = Some(1))
    };

    job().allowing(2).fails("channel.dirty_limit", "a.csv, line 19,001: `t` refuses");
    assert_eq!(mysql_lines(&db, "SELECT count(*) FROM t"), ["2"]);
    assert_eq!(warehouse.catalog.commits.lock().unwrap().len(), 0);
    let ran = job().allowing(3).succeeds();

    assert_eq!(ran.counts(), [20_000, 19_996, 3, 1]);
    assert_eq!(*warehouse.catalog.commits.lock().unwrap(), ran.progress[ran.progress.len() - 1..]);
    let dirty: Vec<_> =
        ran.dirty.iter().map(|it| format!("{}: {}", it.position, line(&it.row))).collect();
    assert_eq!(
        dirty,
        ["a.csv, line 3: 2 | 999", "a.csv, line 5: 4 | 1", "a.csv, line 19,001: 19000 | 1"]
    );
    let in_order =
        (1..=20_000).filter(|id| ![2, 3, 4, 19_000].contains(id)).map(|id| id.to_string());
    assert_eq!(
        mysql_lines(&db, "SELECT id FROM t WHERE n = 1 ORDER BY seq"),
        in_order.collect::<Vec<_>>()
    );
}

#[test]
fn a_failed_read_never_reaches_the_target() {
    let db = mysql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)");
    let warehouse = table("unused INT");
    let job = |file| warehouse.csv(file).into_mysql(source_of(&db), &["TRUNCATE TABLE @table"]);

    job("n\n2\nx\n").fails("writer.columns", "line 3");
    assert_eq!(mysql_lines(&db, "SELECT n FROM t"), ["1"]);
    job("n\n2\n").succeeds();
    assert_eq!(mysql_lines(&db, "SELECT n FROM t"), ["2"]);
    job("").file(|file| file.format.header = false).succeeds();
    assert_eq!(mysql_lines(&db, "SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn a_value_that_only_databases_have_passes_between_them() {
    let db = mysql(
        "SET sql_mode = ''; CREATE TABLE s (id INT PRIMARY KEY, day DATE); CREATE TABLE t LIKE s;
         INSERT INTO s VALUES (1, '2027-01-02'), (2, 0), (3, NULL), (4, NULL); INSERT INTO t VALUES (4, NULL)",
    );
    let warehouse = table("unused INT");
    let job =
        warehouse.mysql(source_of(&db)).into_mysql(source_of(&db), &[]).steps([filter("id > 1")]);
    let job = job.allowing(1).with(|job| {
        let Target::Mysql(target) = &mut job.writer.target else { unreachable!() };
        target.session_sql = texts(&["SET sql_mode = ''"]);
    });

    assert_eq!(job.succeeds().dirty[0].position, "row 4 (id = 4)");
    assert_eq!(mysql_lines(&db, "SELECT * FROM t"), ["2 | 0000-00-00", "3 | NULL", "4 | NULL"]);
}

#[test]
fn a_file_takes_the_writer_s_names_and_the_steps_values() {
    let (warehouse, folder) = (table("unused INT"), tempfile::tempdir().unwrap());
    let folder = folder.path().canonicalize().unwrap();
    let path = folder.join("out.csv");
    let target = FileTarget {
        store: Store::Folder,
        path: path.to_str().unwrap().into(),
        format: FileFormat { header: true, ..Default::default() },
        ..Default::default()
    };

    let job = warehouse
        .csv("a,b\n007,x\n")
        .steps([compute("c", "upper(b)")])
        .writing(&["zip", "-", "code"]);
    job.to(Place::Folders(vec![folder]), Target::File(Box::new(target))).succeeds();

    assert_eq!(
        fs::read_to_string(path).unwrap().lines().collect::<Vec<_>>(),
        ["zip,code", "007,X"]
    );
}

#[test]
fn the_stream_writer_prints_the_first_rows_as_row_data() {
    let warehouse = table("unused INT");
    let print = |rows| {
        let target = Target::Stream(StreamTarget { print: true, delimiter: ";".into() });
        warehouse.sevens(rows).steps([compute("none", "NULL")]).to(Place::None, target).succeeds()
    };

    let (all, many) = (print(1000), print(20_000));

    let printed: Vec<_> = many.log.iter().filter_map(|entry| entry.row_data.as_deref()).collect();
    assert_eq!(printed, ["7;null"; 1000]);
    assert_eq!([all, many].map(|ran| ran.logged("Only the first 1,000 rows")), [0, 1]);
}

#[test]
fn rows_that_name_too_many_partitions_are_refused() {
    let warehouse = table("n INT) PARTITIONED BY (site STRING");
    let rows: String = (0..=MAX_PARTITIONS).map(|n| format!("1,{n}\n")).collect();

    warehouse.csv(&format!("n,site\n{rows}")).fails("writer.columns", "than 60,000 partitions");

    assert_eq!(warehouse.table("t").partitions.len(), 0);
}

#[test]
fn random_steps_are_drawn_once_for_another_system() {
    let db = mysql("CREATE TABLE t (n INT, drawn TINYINT)");
    let warehouse = table("unused INT");
    let steps = [filter("rand() < 0.5"), compute("drawn", "IF(rand() < 0.5, 1, 999)")];

    let job = warehouse.sevens(1000).steps(steps).allowing(1000);
    let ran = job.into_mysql(source_of(&db), &[]).succeeds();

    let [_, written, dirty, filtered] = ran.counts();
    assert!([written, dirty, filtered].iter().all(|rows| (100..700).contains(rows)));
    assert_eq!(mysql_lines(&db, "SELECT count(*) FROM t WHERE drawn = 1"), [written.to_string()]);
}

#[test]
fn a_job_does_not_run_in_another_database_than_it_names() {
    let db = mysql("CREATE TABLE s (n INT); CREATE TABLE t (n INT); INSERT INTO s VALUES (1)");
    let (warehouse, own) = (table("unused INT"), db.mysql_connection().database);
    let job = |reads: &str, writes: &str| {
        warehouse.mysql(source_of(&db)).into_mysql(source_of(&db), &[]).with(|job| {
            let (Reader::Mysql(reader), Target::Mysql(target)) =
                (&mut job.reader, &mut job.writer.target)
            else {
                unreachable!()
            };
            (reader.database, target.database) = (reads.into(), writes.into());
        })
    };

    job("other", &own).fails("reader.source", "names the database `other`");
    job(&own, "other").fails("writer.target.source", "names the database `other`");
    job(&own, &own).succeeds();

    assert_eq!(mysql_lines(&db, "SELECT n FROM t"), ["1"]);
}
