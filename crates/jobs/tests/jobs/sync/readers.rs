//! The warehouse and made-up rows as sources.

use headrace_api::{
    job::Output,
    job::Place,
    sync::*,
    table::{Column, ColumnType},
};

use super::support::*;
use crate::warehouse::Warehouse;

fn with_sales(target: &str) -> Warehouse {
    Warehouse::with(&format!(
        "CREATE TABLE t ({target}); CREATE TABLE s (n INT) PARTITIONED BY (dt STRING, hh INT);
         INSERT INTO s PARTITION (dt, hh) VALUES
         (1, '20270101', 7), (2, '20270102', 7), (3, '20270102', 8), (4, 'a/b,c', 7)"
    ))
}

fn reader(partitions: &[&str], columns: &[&str], filter: &str) -> WarehouseReader {
    let (partitions, columns) = (texts(partitions), texts(columns));
    WarehouseReader { table: "S".into(), partitions, columns, filter: filter.into() }
}

#[test]
fn patterns_and_filters_choose_each_row_once() {
    let warehouse = with_sales("n INT");
    for (partitions, filter, expected) in [
        (&["dt=2027*"][..], "", "1,2,3"),
        (&["DT='2027010?'/hh=07"], "", "1,2"),
        (&["dt=20270102, hh=*", "hh=8"], "", "2,3"),
        (&["dt=a/b,c,hh=7"], "", "4"),
        (&["*"], "n > 2", "3,4"),
        (&[], "hh = 7 AND n <> 2", "1,4"),
        (&[], "dt LIKE '2%' AND CAST(dt AS INT) > 20270101", "2,3"),
    ] {
        let rows = warehouse.reading(reader(partitions, &[], filter)).rows();
        assert_eq!(rows.join(","), expected, "{partitions:?} {filter}");
    }
    let pruned = warehouse.reading(reader(&[], &[], "hh = 8 AND n > 0")).succeeds();
    assert_eq!(pruned.logged("Reading 1 file of `shop_dev.s`"), 1);
    assert_eq!(pruned.progress[0].rows_expected, Some(1));
}

#[test]
fn what_a_table_lacks_is_refused() {
    let warehouse = with_sales("n INT");
    for (reader, field, words) in [
        (reader(&[], &[], ""), "partitions", "no partition is chosen"),
        (reader(&["dt=2027*", "dt=2026*"], &[], ""), "partitions.1", "No partition"),
        (reader(&["day=1"], &[], ""), "partitions.0", "dt=…,hh=…"),
        (reader(&["*"], &["m"], ""), "columns.0", "no column `m`"),
        (reader(&["*"], &[], "n IN (SELECT 1)"), "filter", "subquery"),
        (
            WarehouseReader { table: "t".into(), ..reader(&["*"], &[], "") },
            "partitions.0",
            "not partitioned",
        ),
        (WarehouseReader { table: "u".into(), ..Default::default() }, "table", "no table `u`"),
    ] {
        warehouse.reading(reader).fails(&format!("reader.{field}"), words);
    }
}

#[test]
fn columns_may_be_partitions_constants_expressions_or_newer_than_the_files() {
    let warehouse = with_sales("a INT, b STRING, c INT, d DATE");
    let later = Column::new("later", ColumnType::Date);
    warehouse.change("s", |it| it.table.definition.columns.push(later));

    let rows =
        warehouse.reading(reader(&["hh=8"], &["`HH`", "'web'", "n * 2", "later"], "")).rows();
    let constants = warehouse.reading(reader(&["hh=7"], &["1", "null", "2", "null"], "")).rows();

    assert_eq!(rows, ["8 | web | 6 | NULL"]);
    assert_eq!(constants, ["1 | NULL | 2 | NULL"; 3]);
}

#[test]
fn a_table_may_be_its_own_target_at_the_version_that_was_read() {
    let warehouse = Warehouse::with("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2)");
    let version = warehouse.table("t").version;
    let doubling = WarehouseReader { table: "t".into(), ..reader(&[], &["n * 2"], "") };

    let outcome = warehouse.reading(doubling).succeeds().outcome;

    let Ok(Output::Synced { write: Some(write), .. }) = outcome else { panic!("no write") };
    assert_eq!((write.read_version, warehouse.rows()), (Some(version), texts(&["2", "4"])));
}

fn generated(value_type: ValueType, from: &str, to: Option<&str>, format: &str) -> StreamColumn {
    let random = |to: &str| Generated::Random { from: from.into(), to: to.into() };
    let value = to.map_or(Generated::Constant(from.into()), random);
    StreamColumn { value_type, value, date_format: format.into() }
}

#[test]
fn made_up_values_are_exact_or_within_their_ranges() {
    use ValueType::*;
    let warehouse = table(
        "c DECIMAL(30,20), d DATE, b BINARY, n INT, x DECIMAL(4,2), at DATETIME, s STRING, ok BOOLEAN",
    );
    let job = |columns| {
        let job = warehouse
            .job(Place::None, Reader::Stream(StreamReader { columns, rows_per_reader: 1000 }));
        job.with(|job| job.channel.concurrency = Some(3))
    };

    job(vec![
        generated(Double, "0.12345678901234567891", None, ""),
        generated(Date, "02/01/2027", None, "dd/MM/yyyy"),
        generated(Bytes, "hi", None, ""),
        generated(Long, "-1", Some("1"), ""),
        generated(Double, "0.01", Some("0.03"), ""),
        generated(Date, "2027-01-01 00:00:00", Some("2027-01-01 00:00:02"), ""),
        generated(String, "2", Some("3"), ""),
        generated(Boolean, "0", Some("5"), ""),
    ])
    .succeeds();

    assert_eq!(
        warehouse.lines(
            "SELECT c, d, b, ok, count(*), min(n), max(n), min(x), max(x), max(at), min(length(s)),
             max(length(s)) FROM t GROUP BY c, d, b, ok"
        ),
        ["0.12345678901234567891 | 2027-01-02 | 6869 | true | 3000 | -1 | 1 | 0.01 | 0.03 | \
          2027-01-01 00:00:02 | 2 | 3"]
    );
    job(vec![generated(Long, "2", Some("1"), "")]).fails("reader.columns.0.value", "ends before");
    job(vec![generated(Long, "x", None, "")]).fails("reader.columns.0.value", "not a valid");
}

#[test]
fn a_random_filter_draws_for_each_row_and_spares_no_file() {
    let warehouse = with_sales("n INT");

    let ran = warehouse.reading(reader(&[], &[], "rand() < 0.000001")).succeeds();

    assert_eq!(ran.logged("Reading 4 files"), 1);
}
