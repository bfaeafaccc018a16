//! Rows that can't be written as they are.

use headrace_api::sync::DirtyLimit;

use super::support::*;

const THREE_BAD: &str = "id,n\n1,10\n2,20,extra\n3\n4,12x\n5,50\n";

#[test]
fn bad_rows_are_kept_with_their_reasons_up_to_the_limit() {
    let warehouse = table("id INT, n INT");

    let within = warehouse.csv(THREE_BAD).allowing(3).succeeds();
    let past = warehouse.csv(&format!("{THREE_BAD}6,99999999999\n7,70\n")).allowing(3).run();

    assert_eq!(within.counts(), [5, 2, 3, 0]);
    assert_eq!(within.dirty_columns, Some(texts(&["id", "n"])));
    assert_eq!(
        within.faults(),
        ["a.csv, line 3 | NULL | NULL", "a.csv, line 4 | NULL | NULL", "a.csv, line 5 | n | 12x"]
    );
    let rows: Vec<_> = within.dirty.iter().map(|dirty| line(&dirty.row)).collect();
    assert_eq!(rows, ["2,20,extra", "3", "4 | 12x"]);
    assert_eq!(within.dirty[2].reason, "The value is not a valid INT.");
    assert_eq!((within.logged("dirty row"), within.logged("12x")), (3, 0));
    assert!(within.log.iter().any(|entry| entry.row_data.as_deref() == Some("12x")));

    assert_eq!(past.dirty[3].reason, "The value is out of range for INT.");
    assert!(past.outcome.unwrap_err().message.starts_with("More than 3 rows are dirty."));
    assert_eq!(warehouse.rows(), ["1 | 10", "5 | 50"]);
}

#[test]
fn without_an_allowance_the_first_misfit_says_where_and_why() {
    let warehouse = table("id INT");
    let job = warehouse.csv(&format!("id\n{}12x\n", "1\n".repeat(20_000)));

    let problem = job.fails("writer.columns", "raise the dirty-row limit");

    assert_eq!(
        problem.message,
        "In a.csv, line 20,002: `id` doesn't fit the INT column `id` of `shop_dev.t`. The value is \
         not a valid INT."
    );
    assert_eq!(problem.row_data.as_deref(), Some("12x"));
}

#[test]
fn a_row_counts_once_however_much_is_wrong_with_it() {
    let warehouse = table("a INT NOT NULL, b TINYINT, c VARCHAR(2)");
    let job = warehouse.csv("a,b,c\n\\N,128,abc\n1,1.5,abc\n2,2,abc\n3,3,東京\n");

    let ran = job.allowing(3).succeeds();

    assert_eq!(
        ran.faults(),
        ["a.csv, line 2 | a | NULL", "a.csv, line 3 | b | 1.5", "a.csv, line 4 | c | abc"]
    );
    assert_eq!(warehouse.rows(), ["3 | 3 | 東京"]);
}

#[test]
fn a_share_is_judged_at_the_end() {
    let warehouse = table("n INT");
    let file = format!("n\n{}{}", "x\n".repeat(29), "1\n".repeat(71));
    let job =
        |share| warehouse.csv(&file).with(|job| job.channel.dirty_limit = DirtyLimit::Share(share));

    job(0.28).fails("channel.dirty_limit", "29 of 100 rows, and the limit is 28%");
    assert_eq!(warehouse.rows().len(), 0);
    let ran = job(0.29).succeeds();

    assert_eq!((ran.counts(), ran.logged("dirty row")), ([100, 71, 29, 0], 10));
}

#[test]
fn a_zero_date_is_kept_as_text_or_is_dirty_and_never_null() {
    let db = mysql(
        "SET sql_mode = ''; CREATE TABLE s (id INT PRIMARY KEY, at DATETIME);
         INSERT INTO s VALUES (1, '2027-01-02 03:04:05'), (2, 0), (3, NULL)",
    );
    let (as_text, as_time) = (table("id INT, at STRING"), table("id INT, at DATETIME"));

    let kept = as_text.mysql(source_of(&db)).rows();
    let problem = as_time.mysql(source_of(&db)).fails("writer.columns", "convertToNull");
    let filtered =
        as_text.mysql(source_of(&db)).steps([filter("at IS NULL")]).allowing(1).succeeds();

    assert_eq!(kept, ["1 | 2027-01-02 03:04:05", "2 | 0000-00-00 00:00:00", "3 | NULL"]);
    assert_eq!(problem.row_data.as_deref(), Some("0000-00-00 00:00:00 (where id = 2)"));
    assert_eq!(filtered.faults(), ["row 2 (id = 2) | at | 0000-00-00 00:00:00"]);
    assert_eq!(as_text.rows(), ["3 | NULL"]);
}

#[test]
fn zero_dates_are_null_and_counted_if_the_job_asks_for_it() {
    let db = mysql(
        "SET sql_mode = ''; CREATE TABLE s (id INT, day DATE, at TIMESTAMP(3) NULL);
         INSERT INTO s VALUES (1, 0, 0), (2, '2027-01-00', NULL), (3, '2027-01-02', 0);
         CREATE TABLE t LIKE s",
    );
    let warehouse = table("id INT, day DATE, at STRING");
    let job = || {
        warehouse.mysql(source_of(&db)).allowing(1).with(|job| {
            let headrace_api::sync::Reader::Mysql(reader) = &mut job.reader else { unreachable!() };
            reader.zero_dates_as_null = true;
        })
    };

    let ran = job().succeeds();
    let copied = job().steps([filter("id <> 2")]).into_mysql(source_of(&db), &[]).succeeds();

    assert_eq!(warehouse.rows(), ["1 | NULL | NULL", "3 | 2027-01-02 | NULL"]);
    assert_eq!(mysql_lines(&db, "SELECT * FROM t ORDER BY id"), warehouse.rows());
    assert_eq!(ran.faults(), ["row 2 | day | 2027-01-00"]);
    assert_eq!((ran.logged("3 zero dates"), copied.logged("3 zero dates")), (1, 1));
}

#[test]
fn parallel_readers_share_one_limit() {
    let rows: Vec<_> = (0..40_000).map(|id| format!("({id}, {})", id % 100)).collect();
    let db = mysql(&format!(
        "CREATE TABLE s (id INT PRIMARY KEY, n INT); INSERT INTO s VALUES {};
         UPDATE s SET n = 128 WHERE id IN (5, 31000); ANALYZE TABLE s",
        rows.join(",")
    ));
    let warehouse = table("id INT, n TINYINT");
    let job = || warehouse.mysql(source_of(&db)).with(|job| job.channel.concurrency = Some(4));

    job().allowing(1).fails("channel.dirty_limit", "More than 1 row is dirty");
    let ran = job().allowing(2).succeeds();

    assert_eq!(ran.counts(), [40_000, 39_998, 2, 0]);
    assert!(ran.dirty.iter().any(|dirty| dirty.position.ends_with("(id = 31000)")));
    assert_eq!(warehouse.lines("SELECT count(DISTINCT id) FROM t"), ["39998"]);
}
