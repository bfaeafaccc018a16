//! Names, filters and previews.

use headrace_api::{
    source::PREVIEW_ROWS,
    sync::{DatabaseReader, Reader},
};
use headrace_testkit::TestMysql;

use crate::support::*;

fn with_columns(name: &str, columns: &[&str]) -> DatabaseReader {
    DatabaseReader { columns: columns.iter().map(|&text| text.into()).collect(), ..table(name) }
}

fn with_filter(name: &str, filter: &str) -> DatabaseReader {
    DatabaseReader { filter: filter.into(), ..table(name) }
}

async fn with_users() -> TestMysql {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE user (uid VARCHAR(9) PRIMARY KEY, gender CHAR(1), flags BIT(3));
         INSERT INTO user VALUES ('u1', 'f', 1), ('u2', 'm', 2)",
    )
    .await;
    db
}

#[tokio::test]
async fn awkward_names_need_no_quoting() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE `Order.Items` (userId INT, `select` INT, `a b` INT, `金额` INT, `x``:y?` INT);
         INSERT INTO `Order.Items` VALUES (1, 2, 3, 4, 5)",
    )
    .await;
    let database = &db.database;
    let columns = ["USERID", "select", "a b", "金额", "x`:y?", "`select`"];

    for name in
        ["Order.Items", &format!("{database}.Order.Items"), &format!("`{database}`.`Order.Items`")]
    {
        let read = read_table(&db, with_columns(name, &columns), ONE_READER).await.unwrap();
        assert_eq!(read.rows(), rows(&[["1", "2", "3", "4", "5", "2"]]), "{name}");
    }
    assert_eq!(mysql(&db).tables().await.unwrap(), ["Order.Items"]);
}

#[tokio::test]
async fn a_mistake_is_named_with_its_field_and_its_fix() {
    let db = with_users().await;
    for (reader, field, words) in [
        (table("usr"), "table", "Did you mean `user`?"),
        (table("other.user"), "table", "no table `user` in the database `other`"),
        (with_columns("user", &["gendre"]), "columns", "Did you mean `gender`?"),
        (with_columns("user", &["upper(gendre)"]), "columns", "Did you mean `gender`?"),
        (with_columns("user", &["uid, gender"]), "columns", "is not one value"),
        (with_columns("user", &["user.flags"]), "columns", "+ 0"),
        (with_columns("user", &["1 +"]), "columns", "is not valid"),
        (with_filter("user", "gendre = 'f'"), "filter", "Did you mean `gender`?"),
        (with_filter("user", "WHERE uid = 'u1'"), "filter", "without WHERE"),
        (with_filter("user", "TRUE LIMIT 1"), "filter", "is not valid"),
        (with_filter("user", "uid = 'u1') OR (TRUE"), "filter", "is not valid"),
        (with_filter("user", "uid = ?"), "filter", "placeholder"),
        (
            DatabaseReader { split_key: "uuid".into(), ..table("user") },
            "split_key",
            "Did you mean `uid`?",
        ),
    ] {
        assert_refused(read_table(&db, reader, ONE_READER).await, field, words);
    }
}

#[tokio::test]
async fn a_reader_changes_nothing_at_the_source() {
    let db = with_users().await;
    db.execute(
        "CREATE TABLE notes (n INT);
         CREATE FUNCTION note() RETURNS INT DETERMINISTIC BEGIN INSERT INTO notes VALUES (1); RETURN 1; END",
    )
    .await;
    for reader in [
        with_filter("user", "TRUE; DELETE FROM user"),
        with_filter("user", "TRUE); DELETE FROM user WHERE (TRUE"),
        with_columns("user", &["1; DELETE"]),
        with_columns("user", &["note()"]),
    ] {
        assert!(read_table(&db, reader.clone(), ONE_READER).await.is_err(), "{reader:?}");
    }
    let counts = db.query("SELECT (SELECT COUNT(*) FROM user), (SELECT COUNT(*) FROM notes)").await;
    assert_eq!(counts, rows(&[["2", "0"]]));
}

#[tokio::test]
async fn an_error_in_mid_query_keeps_values_out_of_its_message() {
    let db = with_users().await;
    let reader = with_columns("user", &["9223372036854775807 + LENGTH(uid)"]);

    let problem = read_table(&db, reader, ONE_READER).await.unwrap_err();

    assert_eq!(
        problem.message,
        "`user` can't be read: the server reported an error (MySQL error 1690)."
    );
    assert!(problem.row_data.unwrap().contains("out of range"));
}

#[tokio::test]
async fn a_preview_shows_the_first_filtered_rows_in_every_column() {
    let db = TestMysql::start().await;
    db.execute(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(32), hidden INT INVISIBLE);
         INSERT INTO t SELECT n, CONCAT('n', n) FROM {}",
        numbers(100)
    ))
    .await;
    let reader = DatabaseReader { filter: "id >= 50 # recent".into(), ..with_columns("t", &["id"]) };

    let sample = mysql(&db).preview(&Reader::Mysql(reader)).await.unwrap();

    let expected = db.query(&format!("SELECT * FROM t WHERE id >= 50 LIMIT {PREVIEW_ROWS}")).await;
    assert_eq!(rows_of(&sample.batches), expected);
    let [id, name] = &sample.columns[..] else { panic!("{:?}", sample.columns) };
    assert_eq!(
        (id.primary_key, name.primary_key, &*name.source_type),
        (true, false, "varchar(32)")
    );
}
