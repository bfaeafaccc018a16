//! Sources whose columns have changed.

use headrace_api::{
    job::Output,
    source::SourceColumn,
    sync::{Field, Reader},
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
    job(&["id", "'a'", "b"]).fails("reader.columns", "`s` has no column `b`");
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
