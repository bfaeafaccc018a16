//! A value is the same whether a batch sync, a snapshot or the log brings it.

use headrace_api::{
    Env::Dev,
    run::State,
    stream::{StreamDefinition, TablePhase},
};
use serde_json::json;

use super::support::{Engine, SOURCE, Streaming, definition};
use crate::support::{assert_mentions, job};

on_engines!(a_value_is_the_same_on_every_path: mysql, mariadb, postgres);
on_engines!(a_date_with_no_equivalent_stops_its_table_or_is_counted: mysql, postgres);

const WIDE: &str = "12345678901234567890123456789012345.123456789012345678901234567891";
const NINES: &str = "9999999999999999999999999999.9999999999";
const MOMENT: &str = "'2027-03-14 02:30:00.123456'";

/// The source's type, a literal in a session at +08:00, and the text that a query shows in UTC.
const MYSQL: &[[&str; 3]] = &[
    ["MEDIUMINT", "-1", "-1"],
    ["YEAR", "0", "0"],
    ["TIME(2)", "'-00:00:01.50'", "-00:00:01.50"],
    ["INT UNSIGNED", "4294967295", "4294967295"],
    ["BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"],
    ["DATETIME(6)", MOMENT, "2027-03-14 02:30:00.123456"],
    ["TIMESTAMP(6) NULL", MOMENT, "2027-03-13 18:30:00.123456"],
    ["DECIMAL(65,30)", WIDE, WIDE],
    ["DECIMAL(38,10)", NINES, NINES],
    ["TINYINT(1)", "2", "2"],
    ["TINYINT(1)", "-1", "-1"],
    ["BIT(10)", "b'1000000001'", "513"],
    ["BIT(64)", "18446744073709551615", "18446744073709551615"],
    ["TIME", "'838:59:59'", "838:59:59"],
    ["TIME", "'-01:00:00'", "-01:00:00"],
    ["VARCHAR(5) CHARACTER SET gbk", "_gbk X'D6D0'", "中"],
    ["VARCHAR(5) CHARACTER SET latin1", "_latin1 X'80'", "€"],
    ["TEXT", "'🦀'", "🦀"],
    ["BLOB", "X'FF00'", "FF00"],
    ["ENUM('s','m')", "'m'", "m"],
    ["SET('r','w','x')", "'r,x'", "r,x"],
    ["JSON", "JSON_ARRAY(18446744073709551615, 1.10)", "[18446744073709551615, 1.10]"],
    ["JSON", "'null'", "null"],
    ["FLOAT", "1234567", "1234567.0"],
];

const POSTGRES: &[[&str; 3]] = &[
    ["timestamp", MOMENT, "2027-03-14 02:30:00.123456"],
    ["timestamptz", MOMENT, "2027-03-13 18:30:00.123456"],
    ["numeric(65,30)", WIDE, WIDE],
    ["numeric(38,10)", NINES, NINES],
    ["numeric", "1e-40", "0.0000000000000000000000000000000000000001"],
    ["numeric", "'NaN'", "NaN"],
    ["time", "'24:00:00'", "24:00:00"],
    ["date", "'2027-01-02'", "2027-01-02"],
    ["bytea", r"'\xff00'", "FF00"],
    ["jsonb", "'[18446744073709551615, 1.10]'", "[18446744073709551615, 1.10]"],
    ["jsonb", "'null'", "null"],
    ["real", "1234567", "1234567.0"],
    ["text[]", r#"'{a,NULL,"NULL","x,y"}'"#, r#"{a,NULL,"NULL","x,y"}"#],
];

const ODD_DISPLAY: &str = "ALTER ROLE CURRENT_USER SET datestyle = 'SQL, DMY';
    ALTER ROLE CURRENT_USER SET bytea_output = escape;
    ALTER ROLE CURRENT_USER SET extra_float_digits = -3;
    ALTER ROLE CURRENT_USER SET timezone = 'America/New_York'";

async fn a_value_is_the_same_on_every_path(engine: Engine) {
    let (cases, plugin, zone, settings) = match engine {
        Engine::Postgres => (POSTGRES, "postgresql", "SET timezone = 'Etc/GMT-8'", ODD_DISPLAY),
        _ => (MYSQL, "mysql", "SET time_zone = '+08:00'", "DO 0"),
    };
    let columns = cases.iter().enumerate().map(|(n, [kind, ..])| format!(", c{n} {kind}"));
    let values = String::from_iter(cases.iter().map(|[_, literal, _]| format!(", {literal}")));
    let insert = |id| {
        format!("{zone}; INSERT INTO t VALUES ({id}{values}); INSERT INTO t (id) VALUES (-{id})")
    };
    let create = format!("CREATE TABLE t (id INT PRIMARY KEY{})", String::from_iter(columns));
    let it =
        Streaming::start(engine, &format!("{settings}; {create}; {}", insert(1)), &["t"]).await;
    it.source.execute(&insert(2)).await;
    it.wait().await;
    it.rows("CREATE TABLE batch AS SELECT * FROM t WHERE false").await;
    let reader = json!({"datasource": SOURCE, "table": "t", "column": ["*"]});
    it.admin.sync(Dev, &job(plugin, reader, "batch", ""), State::Succeeded).await;

    let shown = String::from_iter(cases.iter().map(|[.., text]| format!("|{text}")));
    let nulls = "|NULL".repeat(cases.len());
    let expected = [("-1", &nulls), ("-2", &nulls), ("1", &shown), ("2", &shown)];
    let expected = expected.map(|(id, values)| format!("{id}{values}"));
    assert_eq!(it.rows("SELECT * FROM batch").await, expected);
    assert_eq!(it.rows("SELECT * FROM t").await, expected);
    let found = it.verify("t", false).await;
    assert_eq!((found.source_rows, found.differing()), (4, 0));
}

async fn a_date_with_no_equivalent_stops_its_table_or_is_counted(engine: Engine) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, day DATE NOT NULL);
                 CREATE TABLE early (id INT PRIMARY KEY, day DATE NOT NULL)";
    let it = Streaming::open(engine, setup).await;
    let (lax, odd) =
        (it.source.either("SET sql_mode = ''; ", ""), it.source.either("0000-00-00", "infinity"));
    let add = async |table: &str, id: u32| {
        let rows = format!("({id}, '2027-01-02'), ({id} + 1, '{odd}')");
        it.source.execute(&format!("{lax}INSERT INTO {table} VALUES {rows}")).await;
    };
    add("early", 1).await;
    it.create(definition(&["t", "early"])).await;
    let in_snapshot = it.stopped("early").await;
    it.until_table("t", |table| table.phase == TablePhase::Live).await;
    it.source.execute("INSERT INTO t VALUES (0, '2027-01-01')").await;
    add("t", 1).await;
    for problem in [in_snapshot, it.stopped("t").await] {
        assert_mentions(&problem, &["`day`", "DATE", "--unfit-as-null"]);
        assert!(!problem.to_string().contains(odd));
        assert_eq!(problem.row_data.as_deref(), Some(odd));
    }
    assert_eq!(it.rows("SELECT * FROM t").await, ["0|2027-01-01"], "none of its transaction");

    it.update(StreamDefinition { unfit_as_null: true, ..definition(&["t", "early"]) }).await;
    it.resync(&["t", "early"]).await;
    it.wait().await;
    add("t", 3).await;
    it.wait().await;
    let nulls =
        "SELECT id FROM t WHERE day IS NULL UNION ALL SELECT -id FROM early WHERE day IS NULL";
    assert_eq!(it.rows(nulls).await, ["-2", "2", "4"]);
    assert_eq!([it.table("early").await.unfit_values, it.table("t").await.unfit_values], [1, 2]);
}
