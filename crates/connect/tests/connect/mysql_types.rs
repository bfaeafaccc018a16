//! Every column type arrives with its exact value.

use headrace_api::{
    ProblemKind,
    source::{Connection, DatabaseConnection, TlsMode},
    sync::{DatabaseReader, Reader},
};
use headrace_testkit::TestMysql;

use crate::support::*;

const WIDE: &str = "12345678901234567890123456789012345.123456789012345678901234567891";
const NINES: &str = "9999999999999999999999999999.9999999999";

/// The MySQL type, a value in SQL, the warehouse type, and the value as Arrow shows it.
pub const CASES: &[[&str; 4]] = &[
    ["TINYINT", "-128", "TINYINT", "-128"],
    ["TINYINT(1)", "2", "TINYINT", "2"],
    ["TINYINT(1)", "-1", "TINYINT", "-1"],
    ["TINYINT UNSIGNED", "255", "SMALLINT", "255"],
    ["SMALLINT", "-32768", "SMALLINT", "-32768"],
    ["SMALLINT UNSIGNED", "65535", "INT", "65535"],
    ["MEDIUMINT", "-1", "INT", "-1"],
    ["MEDIUMINT UNSIGNED", "16777215", "INT", "16777215"],
    ["INT", "-2147483648", "INT", "-2147483648"],
    ["INT UNSIGNED", "4294967295", "BIGINT", "4294967295"],
    ["INT(6) ZEROFILL", "42", "BIGINT", "42"],
    ["BIGINT", "-9223372036854775808", "BIGINT", "-9223372036854775808"],
    ["BIGINT UNSIGNED", "18446744073709551615", "DECIMAL(20,0)", "18446744073709551615"],
    ["FLOAT", "1234567", "FLOAT", "1234567.0"],
    ["DOUBLE", "1.7976931348623157e308", "DOUBLE", "1.7976931348623157e308"],
    ["DECIMAL(18,2)", "-0.05", "DECIMAL(18,2)", "-0.05"],
    ["DECIMAL(5,0) UNSIGNED", "99999", "DECIMAL(5,0)", "99999"],
    ["DECIMAL(4,4)", "0.9999", "DECIMAL(4,4)", "0.9999"],
    ["DECIMAL(38,10)", NINES, "DECIMAL(38,10)", NINES],
    ["DECIMAL(65,30)", WIDE, "STRING", WIDE],
    ["BIT(1)", "1", "BIGINT", "1"],
    ["BIT(10)", "b'1000000001'", "BIGINT", "513"],
    ["BIT(64)", "18446744073709551615", "DECIMAL(20,0)", "18446744073709551615"],
    ["YEAR", "0", "SMALLINT", "0"],
    ["YEAR", "2155", "SMALLINT", "2155"],
    ["DATE", "'1000-01-01'", "DATE", "1000-01-01"],
    ["DATETIME", "'9999-12-31 23:59:59'", "DATETIME", "9999-12-31T23:59:59"],
    ["DATETIME(6)", "'2027-03-14 02:30:00.123456'", "DATETIME", "2027-03-14T02:30:00.123456"],
    ["DATETIME(6)", "'1969-12-31 23:59:59.999999'", "DATETIME", "1969-12-31T23:59:59.999999"],
    ["TIMESTAMP(6)", "'2027-03-14 02:30:00.123456'", "TIMESTAMP", "2027-03-13T18:30:00.123456Z"],
    ["DATE", "'0000-00-00'", "DATE", "outlier 0000-00-00"],
    ["DATE", "'2027-00-15'", "DATE", "outlier 2027-00-15"],
    ["DATE", "'2027-02-31'", "DATE", "outlier 2027-02-31"],
    ["DATETIME(2)", "'0000-00-00'", "DATETIME", "outlier 0000-00-00 00:00:00.00"],
    ["TIMESTAMP", "0", "TIMESTAMP", "outlier 0000-00-00 00:00:00"],
    ["TIME", "'838:59:59'", "STRING", "838:59:59"],
    ["TIME", "'-01:00:00'", "STRING", "-01:00:00"],
    ["TIME", "0", "STRING", "00:00:00"],
    ["TIME(2)", "'-00:00:01.50'", "STRING", "-00:00:01.50"],
    ["CHAR(5)", "'ab'", "STRING", "ab"],
    ["VARCHAR(5)", "''", "STRING", ""],
    ["VARCHAR(5) CHARACTER SET gbk", "_gbk X'D6D0'", "STRING", "中"],
    ["VARCHAR(5) CHARACTER SET latin1", "_latin1 X'80'", "STRING", "€"],
    ["VARCHAR(5) CHARACTER SET utf16", "'東京'", "STRING", "東京"],
    ["TEXT COLLATE utf8mb4_bin", "'🦀 '", "STRING", "🦀 "],
    ["ENUM('s','m')", "'m'", "STRING", "m"],
    ["SET('r','w','x')", "'r,x'", "STRING", "r,x"],
    ["JSON", "'null'", "STRING", "null"],
    ["JSON", r#"'{"é": 18446744073709551615}'"#, "STRING", r#"{"é": 18446744073709551615}"#],
    ["BLOB", "X'FF00'", "BINARY", "ff00"],
    ["BINARY(3)", "X'61'", "BINARY", "610000"],
    ["POINT", "POINT(0, 0)", "BINARY", "00000000010100000000000000000000000000000000000000"],
];

#[tokio::test]
async fn every_type_keeps_its_value_and_its_null() {
    let db = TestMysql::start().await;
    let columns = CASES.iter().enumerate().map(|(n, [kind, ..])| format!("c{n} {kind} NULL"));
    let columns = columns.collect::<Vec<_>>().join(", ");
    let values = CASES.iter().map(|[_, value, ..]| *value).collect::<Vec<_>>().join(", ");
    db.execute(&format!(
        "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+08:00';
         CREATE TABLE kinds ({columns});
         INSERT INTO kinds () VALUES ();
         INSERT INTO kinds VALUES ({values});
         INSERT INTO kinds () VALUES ()"
    ))
    .await;

    let shifting = format!("SET time_zone = '{}'", db.add_summer_time_zone().await);
    let query = DatabaseReader { query: "SELECT * FROM kinds".into(), ..table("") };
    let padding = "SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI'";
    for reader in [table("kinds"), query] {
        for setting in ["SET time_zone = '-03:30'", &shifting, padding] {
            let reader = DatabaseReader { session_sql: vec![setting.into()], ..reader.clone() };

            let read = read_table(&db, reader, ONE_READER).await.unwrap();

            let rows = read.rows();
            assert_eq!(rows.len(), 3);
            for (index, [kind, _, column_type, shown]) in CASES.iter().enumerate() {
                assert_eq!(read.columns[index].column_type.to_string(), *column_type, "{kind}");
                let column: Vec<_> = rows.iter().map(|row| row[index].as_deref()).collect();
                assert_eq!(column, [None, Some(*shown), None], "{kind}, {setting}");
            }
        }
    }
}

#[tokio::test]
async fn labels_and_documents_arrive_as_the_server_shows_them() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE t (size ENUM('s','m'), rights SET('r','w','x'), document JSON);
         INSERT INTO t VALUES ('m', 'r,x', JSON_ARRAY(1.10, TIMESTAMP '2027-01-02 03:04:05'));
         ALTER TABLE t MODIFY size ENUM('xs','s','m'), MODIFY rights SET('a','r','w','x');
         INSERT INTO t SELECT 'm', 'r,x', document FROM t",
    )
    .await;

    let read = read_table(&db, table("t"), ONE_READER).await.unwrap().rows();

    assert_eq!(read, db.query("SELECT 'm', 'r,x', document FROM t").await);
    assert!(read[0][2].as_ref().unwrap().starts_with("[1.10, \"2027-01-02 03:04:05"));
}

#[tokio::test]
async fn many_batches_and_many_columns_equal_the_server_s_text() {
    let db = TestMysql::start().await;
    let wide: Vec<_> = (2..300).map(|n| format!("NULLIF(n % {n}, 0) c{n}")).collect();
    db.execute(&format!(
        "CREATE TABLE tall AS SELECT n, IF(n % 3, REPEAT('é', n % 300), NULL) body,
           CAST(-n / 7 AS DECIMAL(30,4)) share, DATE '1960-01-01' + INTERVAL n DAY day FROM {};
         CREATE TABLE wide AS SELECT {} FROM {}",
        numbers(20_000),
        wide.join(", "),
        numbers(50)
    ))
    .await;
    for (name, tls) in
        [("tall", TlsMode::Disabled), ("tall", TlsMode::Required), ("wide", TlsMode::Disabled)]
    {
        let at = Connection::Mysql(DatabaseConnection { tls, ..db.mysql_connection() });
        let source = open(at, db.credentials(), control());
        let read = read(&*source, &Reader::Mysql(table(name)), ONE_READER).await.unwrap();
        assert!(read.rows() == db.query(&format!("SELECT * FROM {name}")).await, "{name}, {tls:?}");
    }
}

#[tokio::test]
async fn expressions_keep_the_values_that_the_server_computes() {
    let db = TestMysql::start().await;
    db.execute("CREATE TABLE t (price DECIMAL(9,2)); INSERT INTO t VALUES (10), (-9999999.99)")
        .await;
    let columns = ["price / 3", "price * price", "'web'", "null", "7", "'null' -- a note"];
    let reader = DatabaseReader { columns: columns.map(Into::into).into(), ..table("t") };

    let read = read_table(&db, reader, ONE_READER).await.unwrap();

    assert_eq!(read.rows(), db.query(&format!("SELECT {}\n FROM t", columns.join(", "))).await);
}

#[tokio::test]
async fn large_values_make_small_batches() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE t (body LONGTEXT);
         INSERT INTO t VALUES (REPEAT('a', 5000000)), (REPEAT('b', 5000000)), ('c')",
    )
    .await;

    let read = read_table(&db, table("t"), ONE_READER).await.unwrap();

    assert!(read.batches.iter().all(|batch| batch.rows == 1));
    assert!(read.rows() == rows(&[[&*"a".repeat(5_000_000)], [&"b".repeat(5_000_000)], ["c"]]));
}

#[tokio::test]
async fn a_row_may_span_packets_up_to_the_limit() {
    let db = TestMysql::start().await;
    let cells_of = |lengths: &[usize]| {
        let cell = |(letter, length)| format!("REPEAT('{letter}', {length})");
        let list: Vec<_> = ('a'..).zip(lengths).map(cell).collect();
        let query = format!("SELECT {} FROM (SELECT 1 UNION ALL SELECT 2) twice", list.join(", "));
        DatabaseReader { query, ..table("") }
    };
    // With two bytes of head and four for each length, the first fills one packet exactly.
    for lengths in [&[8_000_000, 0xff_ffff - 8_000_010][..], &[12_000_000; 3]] {
        let read = read_table(&db, cells_of(lengths), ONE_READER).await.unwrap();
        let cell = |(letter, length): (char, &usize)| Some(letter.to_string().repeat(*length));
        let row: Row = ('a'..).zip(lengths).map(cell).collect();
        assert!(read.rows() == [row.clone(), row], "{lengths:?}");
    }

    let problem = read_table(&db, cells_of(&[12_000_000; 6]), ONE_READER).await.unwrap_err();
    assert_eq!(problem.kind, ProblemKind::TooLarge);
}
