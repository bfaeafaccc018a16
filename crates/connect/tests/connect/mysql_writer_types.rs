//! A value is written exactly, or its row is refused.

use headrace_api::sync::DatabaseTarget;
use headrace_testkit::TestMysql;

use crate::{mysql_writer::*, support::*};

const WIDE: &str = "12345678901234567890123456789012345.123456789012345678901234567891";
const NINES: &str = "-9999999999999999999999999999.9999999999";

/// The MySQL type, the warehouse type, a value that fits, and values of that type that don't.
const CASES: &[(&str, &str, &str, &[&str])] = &[
    ("TINYINT", "TINYINT", "-128", &[]),
    ("TINYINT UNSIGNED", "SMALLINT", "255", &["256", "-1"]),
    ("MEDIUMINT", "INT", "-8388608", &["8388608"]),
    ("INT UNSIGNED", "BIGINT", "4294967295", &["4294967296"]),
    ("BIGINT", "BIGINT", "-9223372036854775808", &[]),
    ("BIGINT UNSIGNED", "DECIMAL(20,0)", "18446744073709551615", &["18446744073709551616"]),
    ("BIT(10)", "SMALLINT", "513", &["1024", "-1"]),
    ("BIT(64)", "DECIMAL(20,0)", "18446744073709551615", &["-1"]),
    ("YEAR", "SMALLINT", "2155", &["27", "2156"]),
    ("YEAR", "SMALLINT", "0", &[]),
    ("FLOAT", "FLOAT", "3.4028235e38", &["NaN", "inf"]),
    ("FLOAT", "FLOAT", "1234567.0", &[]),
    ("FLOAT(7,2)", "FLOAT", "0.1", &["0.125", "100000"]),
    ("DOUBLE", "DOUBLE", "5e-324", &["-inf"]),
    ("DOUBLE UNSIGNED", "DOUBLE", "0.30000000000000004", &["-1"]),
    ("DECIMAL(38,10)", "DECIMAL(38,10)", NINES, &[]),
    ("DECIMAL(4,4) UNSIGNED", "DECIMAL(4,4)", "0.0001", &["-0.0001"]),
    ("DECIMAL(65,30)", "STRING", WIDE, &["0.0000000000000000000000000000001", "1e35", "12x", ""]),
    ("DATE", "DATE", "0001-01-01", &["+10000-01-01", "outlier 2027-02-31"]),
    ("DATE", "DATE", "outlier 0000-00-00", &[]),
    ("DATETIME", "DATETIME", "9999-12-31T23:59:59", &["2027-01-01T00:00:00.4"]),
    ("DATETIME(1)", "DATETIME", "1969-12-31T23:59:59.500", &["1969-12-31T23:59:59.55"]),
    ("DATETIME(2)", "DATETIME", "outlier 2027-00-00 01:02:03.40", &[]),
    ("TIMESTAMP(6)", "TIMESTAMP", "2027-03-13T18:30:00.123456Z", &["1960-01-01T00:00:00Z"]),
    (
        "TIME",
        "STRING",
        "-838:59:59",
        &["839:00:00", "00:00:00.5", "1112", "00:61:00", "01:00:00+02"],
    ),
    ("TIME(2)", "STRING", "24:00:01.50", &["00:00:01.505"]),
    ("CHAR(3)", "VARCHAR(3)", "🦀é", &[]),
    ("VARCHAR(20)", "VARCHAR(20)", "it's \\' \0\n\"?\u{1a} ", &[]),
    ("VARCHAR(5)", "VARCHAR(5)", "", &[]),
    ("VARCHAR(5) CHARACTER SET latin1", "VARCHAR(5)", "€", &["中"]),
    ("TEXT CHARACTER SET gbk", "STRING", "中", &["🦀"]),
    ("TINYTEXT CHARACTER SET utf8mb3", "STRING", "中", &["🦀"]),
    (r"ENUM('s','it''s\\','é')", "STRING", r"it's\", &["S", "2", "s ", "", "e"]),
    ("SET('r','w','x')", "STRING", "r,x", &["R", "3", "r,y"]),
    ("JSON", "STRING", r#"{"1.00000000000000000001": [18446744073709551615, 0.1]}"#, &["{", ""]),
    ("JSON", "STRING", "null", &[]),
    ("BINARY(2)", "BINARY", "ab", &["a", "abc"]),
    ("VARBINARY(2)", "BINARY", "é", &["abc"]),
];

#[tokio::test]
async fn every_type_takes_exactly_the_values_that_it_can_hold() {
    let db = TestMysql::start().await;
    let names: Vec<_> = (0..CASES.len()).map(|index| format!("c{index}")).collect();
    let columns: Vec<_> =
        names.iter().zip(CASES).map(|(name, (kind, ..))| format!("{name} {kind} NULL")).collect();
    db.execute(&format!("CREATE TABLE t ({})", columns.join(", "))).await;
    let good: Row = CASES.iter().map(|(_, _, value, _)| Some(value.to_string())).collect();
    let (mut given, mut faults) = (vec![vec![None; CASES.len()]], Vec::new());
    for (index, (kind, .., misfits)) in CASES.iter().enumerate() {
        for misfit in *misfits {
            faults.push((given.len() as u64, *kind, *misfit));
            given.push(good.clone());
            given.last_mut().unwrap()[index] = Some(misfit.to_string());
        }
    }
    given.push(good.clone());
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let lenient =
        texts(&["SET sql_mode = 'NO_BACKSLASH_ESCAPES', sql_notes = 0, time_zone = '+08:00'"]);
    for emptying in ["DELETE FROM t", "TRUNCATE t"] {
        let target =
            DatabaseTarget { session_sql: lenient.clone(), ..before(&[emptying], into("t")) };
        let mut staged = TestRows::new(&names, given.clone());

        load(&db, target, &mut staged).await.unwrap();

        for ((kind, expected, ..), column) in CASES.iter().zip(&staged.converted_to) {
            assert_eq!(column.column_type.to_string(), *expected, "{kind}");
        }
        let taken: Vec<_> =
            faults.iter().filter(|(row, ..)| !staged.refused().contains(row)).collect();
        assert!(taken.is_empty(), "{taken:?}");
        assert_eq!(staged.refusals.len(), faults.len(), "{:?}", staged.refusals.last());
        let read = read_table(&db, table("t"), ONE_READER).await.unwrap().rows();
        let mut expected = good.clone();
        expected.splice(CASES.len() - 2.., [Some("6162".into()), Some("c3a9".into())]);
        assert_eq!(read, [given[0].clone(), expected]);
    }
}

#[tokio::test]
async fn the_server_s_own_limits_decide_the_rest() {
    let db = TestMysql::start().await;
    db.execute("CREATE TABLE t (day DATE, document JSON, short TINYTEXT, body LONGBLOB)").await;
    let most: usize =
        db.query("SELECT @@max_allowed_packet").await[0][0].as_ref().unwrap().parse().unwrap();
    let (padded, large, huge) =
        (format!("a{:300}", ""), "x".repeat(most / 3), "x".repeat(most / 2));
    let given = [
        ["outlier 0000-00-00", "NULL", "NULL", "NULL"],
        ["NULL", "NULL", &padded, "NULL"],
        ["NULL", "NULL", "NULL", &huge],
        ["NULL", "NULL", "NULL", &large],
        ["NULL", "[0.12345678901234567891]", "NULL", "NULL"],
    ];
    let mut staged = TestRows::new(&["day", "document", "short", "body"], rows(&given));
    let target =
        DatabaseTarget { session_sql: texts(&["SET sql_mode = 'NO_ZERO_DATE'"]), ..into("t") };

    load(&db, target, &mut staged).await.unwrap();

    // MariaDB keeps a document as text.
    assert_eq!(
        staged.refused(),
        if db.is_mariadb().await { &[0, 1, 2][..] } else { &[0, 1, 2, 4] }
    );
    let whole = format!("SELECT body = REPEAT('x', {}) FROM t WHERE body IS NOT NULL", large.len());
    assert_eq!(db.query(&whole).await, rows(&[["1"]]));
}
