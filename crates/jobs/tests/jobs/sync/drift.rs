//! Sources whose columns have changed.

use headrace_api::{
    job::Output,
    source::SourceColumn,
    sync::{Field, Reader, Step},
    table::ColumnType,
};

use super::support::*;

fn columns_seen(ran: Ran) -> Vec<SourceColumn> {
    let Ok(Output::Synced { source_columns, .. }) = ran.outcome else { panic!("it failed") };
    source_columns
}

#[test]
fn a_dropped_or_narrowed_column_fails_the_job_that_reads_it() {
    let db =
        mysql("CREATE TABLE s (id INT, a VARCHAR(9), b INT); INSERT INTO s VALUES (1, 'x', 2)");
    let warehouse = table("id BIGINT, a STRING, b INT");
    let known = columns_seen(warehouse.mysql(source_of(&db)).succeeds());
    let job = |listed: &[&str]| {
        warehouse.mysql(source_of(&db)).with(|job| {
            job.source_columns = known.clone();
            let Reader::Mysql(reader) = &mut job.reader else { unreachable!() };
            reader.columns = texts(listed);
        })
    };

    wait(db.execute("ALTER TABLE s ADD c INT FIRST, MODIFY id BIGINT AFTER b"));
    let grown = job(&[]).succeeds();
    assert_eq!(warehouse.rows(), ["1 | x | 2"]);
    assert_eq!(grown.logged("new columns, which the job doesn't write: `c`"), 1);
    assert_eq!(grown.logged("`id` has changed from int"), 1);
    assert_eq!(columns_seen(grown).len(), 4);

    wait(db.execute("ALTER TABLE s MODIFY a VARCHAR(3)"));
    job(&[]).fails("source_columns", "`a` has changed from varchar(9) to varchar(3)");
    job(&["id", "upper(a)", "b"]).fails("source_columns", "--accept-source-changes");
    assert_eq!(job(&["id", "'a'", "b"]).rows(), ["1 | a | 2"]);

    wait(db.execute("ALTER TABLE s DROP b"));
    job(&[]).fails("source_columns", "`s` no longer has `b`");
    job(&["id", "'a'", "b"]).fails("source_columns", "`s` no longer has `b`");
    job(&["id", "'a'", "b + 1"]).fails("source_columns", "Update mapping");
    job(&["id", "'a'", "typo"]).fails("reader.columns", "`s` has no column `typo`");
}

#[test]
fn with_nothing_known_a_wider_source_is_read_by_the_target_s_names() {
    let db = mysql("CREATE TABLE s (age INT, Name TEXT, ID INT); INSERT INTO s VALUES (9, 'a', 1)");
    let warehouse = table("id INT, name STRING");
    let job = || warehouse.mysql(source_of(&db));

    let ran = job().succeeds();

    assert_eq!((ran.logged("`age`"), warehouse.rows()), (1, texts(&["1 | a"])));
    wait(db.execute("ALTER TABLE s DROP age"));
    job().fails("writer.columns", "in another order");
    job().writing(&["id"]).succeeds();
    wait(db.execute("ALTER TABLE s DROP name"));
    job().fails("writer.columns", "`s` has no column `name`");
}

#[test]
fn a_file_s_fields_find_their_columns_in_any_order_and_among_new_ones() {
    for (columns, first) in
        [("id STRING, name STRING", "name,id\na,1\n"), ("x STRING, y STRING", "id,name\n1,a\n")]
    {
        let warehouse = table(columns);
        let known = columns_seen(warehouse.csv(first).succeeds());
        for file in [first, "Name,city,ID\na,b,1\n"] {
            let job = || warehouse.csv(file).with(|job| job.source_columns = known.clone());
            assert_eq!(job().rows(), ["1 | a"], "{columns}: {file}");
            assert_eq!(line(&job().preview().unwrap().rows[0].values), "1 | a");
        }
    }
}

#[test]
fn a_field_that_has_moved_is_not_read_by_its_old_index() {
    let warehouse = table("name STRING");
    let job = |file| warehouse.csv(file).file(|file| file.columns = vec![Field::Index(1).into()]);
    let known = columns_seen(job("id,full name\n1,a\n").succeeds());
    let job = |file| job(file).with(|job| job.source_columns = known.clone());

    assert_eq!(job("ID,Full_Name,city\n1,b,c\n").rows(), ["b"]);
    job("id,city,full name\n1,c,b\n").fails("source_columns", "no longer the field of index 1");
}

#[test]
fn a_field_that_is_read_by_name_is_missed_as_a_change() {
    let warehouse = table("name STRING");
    let listed = || vec![Field::Name("name".into()).into()];
    let job = |file| warehouse.csv(file).file(|file| file.columns = listed());
    let known = columns_seen(job("id,name\n1,a\n").succeeds());

    let job = job("id,city\n1,a\n").with(|job| job.source_columns = known);

    job.fails("source_columns", "no longer has `name`");
}

#[test]
fn a_query_s_columns_are_not_crossed_over() {
    let db = mysql("CREATE TABLE s (a INT, b INT); INSERT INTO s VALUES (1, 2)");
    let warehouse = table("x STRING, y STRING");
    let job = |known: [&str; 2], query: &str| {
        warehouse.mysql(source_of(&db)).with(|job| {
            job.source_columns =
                known.map(|it| SourceColumn::new(it, "int", ColumnType::Int)).into();
            let Reader::Mysql(reader) = &mut job.reader else { unreachable!() };
            reader.query = query.into();
        })
    };

    wait(db.execute("ALTER TABLE s MODIFY a INT AFTER b, ADD c INT DEFAULT 3 FIRST"));
    let moved = job(["a", "b"], "SELECT * FROM s").succeeds();
    assert_eq!((moved.logged("doesn't write: `c`"), warehouse.rows()), (1, texts(&["1 | 2"])));
    assert_eq!(columns_seen(moved), []);
    job(["a", "b"], "SELECT a, c FROM s").fails("source_columns", "no longer has `b`");

    assert_eq!(job(["a", "a"], "SELECT a, c AS a FROM s").rows(), ["1 | 3"]);
    job(["a", "b"], "SELECT b, c AS a, a FROM s").fails("source_columns", "several are named `a`");
    // As after a parameter has been given another value.
    assert_eq!(job(["eu", "a + 1"], "SELECT 'us', a + 2 FROM s").rows(), ["us | 3"]);
}

#[test]
fn a_column_that_both_sides_have_gained_is_written_if_the_names_pair_up() {
    let db = mysql(
        "CREATE TABLE s (id INT, a TEXT); CREATE TABLE t LIKE s; INSERT INTO s VALUES (1, 'xy')",
    );
    let warehouse = table("unused INT");
    let job = || warehouse.mysql(source_of(&db)).into_mysql(source_of(&db), &["DELETE FROM t"]);
    let known = columns_seen(job().succeeds());
    let job = || job().with(|job| job.source_columns = known.clone());

    wait(db.execute("ALTER TABLE s ADD c INT DEFAULT 7; ALTER TABLE t ADD c INT AFTER id"));
    assert_eq!(job().succeeds().logged("writes to those of the same names: `c`"), 1);
    assert_eq!(mysql_lines(&db, "SELECT id, a, c FROM t"), ["1 | xy | 7"]);
    let counting = Step::DxSubstr { column: 1, start: 0, length: 1 };
    job().steps([counting]).fails("source_columns", "has new columns, `c`");

    wait(db.execute("ALTER TABLE t CHANGE c d INT"));
    job().fails("source_columns", "--accept-source-changes");
}
