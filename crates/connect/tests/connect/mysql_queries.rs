//! Names, filters and previews.

use headrace_api::{
    source::PREVIEW_ROWS,
    sync::{DatabaseReader, Reader},
};
use headrace_connect::Extent;
use headrace_testkit::TestMysql;

use crate::support::*;

fn with_columns(name: &str, columns: &[&str]) -> DatabaseReader {
    DatabaseReader { columns: columns.iter().map(|&text| text.into()).collect(), ..table(name) }
}

fn with_filter(name: &str, filter: &str) -> DatabaseReader {
    DatabaseReader { filter: filter.into(), ..table(name) }
}

fn query(sql: &str) -> DatabaseReader {
    DatabaseReader { query: sql.into(), ..table("ignored") }
}

fn after(statement: &str, reader: DatabaseReader) -> DatabaseReader {
    DatabaseReader { session_sql: vec![statement.into()], ..reader }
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
        (with_columns("user", &["1 +"]), "columns", "is not valid"),
        (with_filter("user", "gendre = 'f'"), "filter", "Did you mean `gender`?"),
        (with_filter("user", "WHERE uid = 'u1'"), "filter", "without WHERE"),
        (with_filter("user", "TRUE LIMIT 1"), "filter", "is not valid"),
        (with_filter("user", "uid = 'u1') OR (TRUE"), "filter", "is not valid"),
        (with_filter("user", "uid = ?"), "filter", "placeholder"),
        (query("SELECT gendre FROM user"), "query", "Unknown column 'gendre'"),
        (query("SELECT ?"), "query", "placeholder"),
        (query("SELECT 1; SELECT 2"), "query", "is not valid"),
        (query("SELECT 1 INTO @kept"), "query", "not one that gives rows"),
        (after("SET tmie_zone = 1", table("user")), "session_sql", "tmie_zone"),
        (
            after("SET sql_mode = 'NO_BACKSLASH_ESCAPES'", with_filter("user", r"uid = 'a\\'")),
            "filter",
            "backslash",
        ),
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
         CREATE FUNCTION note() RETURNS INT DETERMINISTIC BEGIN INSERT INTO notes VALUES (1);
           RETURN 1; END",
    )
    .await;
    for reader in [
        with_filter("user", "TRUE; DELETE FROM user"),
        with_filter("user", "TRUE); DELETE FROM user WHERE (TRUE"),
        with_columns("user", &["1; DELETE"]),
        with_columns("user", &["note()"]),
        query("DELETE FROM user"),
        query("DELETE FROM user RETURNING uid"),
        query("SELECT 1; DELETE FROM user"),
        after("SET SESSION TRANSACTION READ WRITE", query("SELECT note()")),
        after("SET TRANSACTION READ WRITE", query("SELECT note()")),
        after("SET @n = note()", table("user")),
        after("DELETE FROM user", table("user")),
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
async fn a_query_and_an_expression_give_the_server_s_rows() {
    let db = with_users().await;
    for (reader, expected) in [
        (query("SELECT uid, flags AS uid FROM user ; -- all;"), [["u1", "1"], ["u2", "2"]]),
        (
            query("WITH u AS (SELECT * FROM user) SELECT gender, MAX(flags) FROM u GROUP BY 1"),
            [["f", "1"], ["m", "2"]],
        ),
        (with_columns("user", &["':name'", "user.flags AS f"]), [[":name", "1"], [":name", "2"]]),
        (
            after("SET sql_mode = 'ANSI'", with_columns("user", &[r#""uid" || '!'"#, "flags"])),
            [["u1!", "1"], ["u2!", "2"]],
        ),
    ] {
        let read = read_table(&db, reader.clone(), EIGHT_READERS).await.unwrap();
        assert_eq!(sorted(read.rows()), rows(&expected), "{reader:?}");
    }
}

async fn with_names() -> TestMysql {
    let db = TestMysql::start().await;
    db.execute(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(32) COMMENT '姓名', hidden INT INVISIBLE);
         INSERT INTO t SELECT n, CONCAT('n', n) FROM {}; ANALYZE TABLE t",
        numbers(100)
    ))
    .await;
    db
}

#[tokio::test]
async fn a_scan_tells_what_else_the_table_has() {
    let db = with_names().await;
    let source = mysql(&db);
    let all = source.preview(&Reader::Mysql(table("t")), false).await.unwrap().columns;

    let scan =
        source.scan(&Reader::Mysql(with_columns("t", &["id"])), ONE_READER, &[]).await.unwrap();

    assert!(matches!(scan.extent, Extent::Rows(100)), "{:?}", scan.extent);
    assert_eq!((&scan.columns[..], &scan.available), (&all[..1], &all));
    let [id, name] = &all[..] else { panic!("{all:?}") };
    assert_eq!((id.primary_key, name.primary_key), (true, false));
    assert_eq!(
        (&*name.source_type, name.capacity, &*name.comment),
        ("varchar(32)", Some(32), "姓名")
    );
}

#[tokio::test]
async fn a_preview_reads_only_the_first_rows_of_the_listed_columns() {
    let db = with_names().await;
    let expected =
        db.query(&format!("SELECT name FROM t WHERE id >= 50 LIMIT {PREVIEW_ROWS}")).await;
    let preview = async |reader| {
        rows_of(&mysql(&db).preview(&Reader::Mysql(reader), false).await.unwrap().batches)
    };
    let listed =
        DatabaseReader { filter: "id >= 50 # recent".into(), ..with_columns("t", &["name"]) };

    assert_eq!(preview(listed).await, expected);
    for limit in ["", "LIMIT 1000000000000"] {
        let endless = format!("SELECT 'x' FROM t a, t b, t c, t d, t e, t f {limit}");
        assert_eq!(preview(query(&endless)).await, rows(&[["x"]; PREVIEW_ROWS]));
    }
}
