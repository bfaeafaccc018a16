//! Searching the catalog, profiling tables, and the commands for both and for restoring.

use headrace_api::{
    Env::Dev,
    ProblemKind,
    explore::{Bar, ColumnProfile, ProfileTable, SearchTables},
};
use serde_json::json;

use crate::support::{Shop, Store, assert_mentions, orders, shop};

fn profile(table: &str, partition: Option<&[&str]>) -> ProfileTable {
    let partition = partition.map(|values| values.iter().map(|&value| value.into()).collect());
    ProfileTable { workspace: shop(), env: Dev, table: table.into(), partition }
}

/// Nulls, distinct, least, greatest and mean.
fn figures(column: &ColumnProfile) -> String {
    let ColumnProfile { nulls, distinct, min, max, mean, .. } = column.clone();
    let figures = [Some(nulls.to_string()), distinct.map(|it| it.to_string()), min, max, mean];
    figures.map(|figure| figure.unwrap_or("-".into())).join("|")
}

/// Those that have rows.
fn bars(column: &ColumnProfile) -> Vec<String> {
    let bar = |Bar { from, to, rows }: &Bar| match to {
        Some(to) => format!("{from}..{to}: {rows}"),
        None => format!("{from}: {rows}"),
    };
    column.histogram.iter().filter(|bar| bar.rows > 0).map(bar).collect()
}

#[tokio::test]
async fn a_search_needs_every_word_and_puts_names_first() {
    let fixture = Shop::open(Store::Sqlite).await;
    let admin = &fixture.admin;
    let script =
        "CREATE TABLE buyers (uid STRING COMMENT '用户编号', last_orders BIGINT) COMMENT 'Käufer';
                  CREATE TABLE ads_daily (n BIGINT) COMMENT 'Counts orders, 100%'";
    admin.query(Dev, script).await.unwrap();
    let search = |words: &str| SearchTables { workspace: shop(), words: words.into() };
    for (words, expected) in [
        ("ORDERS", &["orders", "ads_daily", "buyers"][..]),
        ("编号", &["buyers"]),
        ("ＵＩＤ\u{3000}KÄUFER", &["buyers"]),
        ("uid counts", &[]),
        ("%", &["ads_daily"]),
        ("", &["ads_daily", "buyers", "orders"]),
    ] {
        let hits = admin.call(search(words)).await;
        assert_eq!(hits.iter().map(|hit| &hit.name).collect::<Vec<_>>(), expected, "{words}");
    }
    admin.refused(ProblemKind::TooLarge, search(&"a ".repeat(200))).await;
    assert_eq!(
        admin.cli.json(&["table", "search", "用户", "buy"]).await,
        json!([{"name": "buyers", "comment": "Käufer", "columns": "uid"}])
    );
}

#[tokio::test]
async fn a_profile_sums_up_each_kind_of_column() {
    let fixture = Shop::open(Store::Sqlite).await;
    let admin = &fixture.admin;
    let create = "CREATE TABLE mixed (id BIGINT, price DECIMAL(6,2), ratio DOUBLE, city VARCHAR(9),
                    paid BOOLEAN, d DATE, t TIMESTAMP, tags ARRAY<STRING>, unused STRING)";
    admin.query(Dev, create).await.unwrap();
    let empty = admin.call(profile("mixed", None)).await;
    assert_eq!((empty.rows, figures(&empty.columns[0])), (0, "0|0|-|-|-".into()));

    let insert = "INSERT INTO mixed
        SELECT id, CAST(price AS DECIMAL(6,2)), CAST(ratio AS DOUBLE), city, paid, CAST(d AS DATE),
          CAST(concat(d, ' 06:00:00') AS TIMESTAMP), array(city), NULL
        FROM VALUES (9223372036854775807, '-1.50', '0.5', '東京', true, '2027-01-15'),
          (9223372036854775806, '0.25', 'NaN', '', true, '2027-03-01'),
          (9223372036854775806, '10.00', '-Infinity', '東京', false, '2027-12-20'),
          (NULL, NULL, '2.0', NULL, NULL, NULL) v (id, price, ratio, city, paid, d)";
    admin.query(Dev, insert).await.unwrap();
    let found = admin.call(profile("mixed", None)).await;
    assert_eq!((found.rows, found.version), (4, 1));
    assert_eq!(
        found.columns.iter().map(figures).collect::<Vec<_>>(),
        [
            "1|2|9223372036854775806|9223372036854775807|9223372036854775806.3333",
            "1|3|-1.50|10.00|2.916667",
            "0|4|0.5|2.0|1.25",
            "1|2||東京|-",
            "1|2|false|true|-",
            "1|3|2027-01-15|2027-12-20|-",
            "1|3|2027-01-15 06:00:00|2027-12-20 06:00:00|-",
            "0|-|-|-|-",
            "4|0|-|-|-",
        ]
    );
    let histograms: [&[&str]; 6] = [
        &["9223372036854775806: 2", "9223372036854775807: 1"],
        &["-1.50..-1.00: 1", "0.00..0.50: 1", "9.50..10.00: 1"],
        &["0.5..0.6: 1", "1.9..2.0: 1", "-Infinity: 1", "NaN: 1"],
        &["東京: 2", ": 1"],
        &["true: 2", "false: 1"],
        &["2027-01-15..2027-02-01: 1", "2027-03-01..2027-04-01: 1", "2027-12-01..2027-12-20: 1"],
    ];
    assert_eq!(found.columns[..6].iter().map(bars).collect::<Vec<_>>(), histograms);
    assert_eq!(bars(&found.columns[6])[1], "2027-03-01 00:00:00..2027-04-01 00:00:00: 1");

    admin.query(Dev, "CREATE TABLE flat AS SELECT CAST(1.5 AS DOUBLE) AS ratio").await.unwrap();
    assert_eq!(bars(&admin.call(profile("flat", None)).await.columns[0]), ["1.5: 1"]);
}

#[tokio::test]
async fn a_partition_a_view_and_the_widest_table_are_profiled() {
    let fixture = Shop::open(Store::Sqlite).await;
    let admin = &fixture.admin;
    fixture.load("1", 0..10_000).await;
    fixture.load("2", 5..7).await;
    let first = admin.call(profile("orders", Some(&["1"]))).await;
    assert_eq!(figures(&first.columns[0]), "0|10000|0|9999|4999.5");
    assert_eq!(
        first.columns[0].histogram.iter().map(|bar| bar.rows).collect::<Vec<_>>(),
        [500; 20]
    );
    admin.refused(ProblemKind::Invalid, profile("orders", Some(&["1", "2"]))).await;
    admin.refused(ProblemKind::NotFound, profile("orders`; --", None)).await;
    let columns = admin.cli.json(&["table", "profile", "orders", "--partition", "dt=2"]).await;
    assert_eq!(columns[0]["mean"], "5.5");
    assert_mentions(admin.cli.ok(&["table", "profile", "orders"]).await, &["███", "1 (10,000)"]);

    let names: Vec<_> = (1..1200).map(|n| format!("c{n} STRING")).collect();
    let script = format!(
        "CREATE VIEW doubled AS SELECT id * 2 AS twice FROM orders WHERE dt = '2';
         CREATE TABLE wide AS SELECT id FROM orders WHERE dt = '2';
         ALTER TABLE wide ADD COLUMNS ({})",
        names.join(", ")
    );
    admin.query(Dev, &script).await.unwrap();
    assert_eq!(figures(&admin.call(profile("doubled", None)).await.columns[0]), "0|2|10|12|11");
    let wide = admin.call(profile("wide", None)).await;
    assert_eq!([0, 1199].map(|at| figures(&wide.columns[at])), ["0|2|5|6|5.5", "2|0|-|-|-"]);
}

#[tokio::test]
async fn the_command_line_undoes_an_overwrite_and_a_drop() {
    let fixture = Shop::open(Store::Sqlite).await;
    let cli = &fixture.admin.cli;
    for ids in [0..3, 10..11, 20..22] {
        fixture.load("1", ids).await;
    }
    let versions = cli.json(&["table", "versions", "orders", "--limit", "2"]).await;
    let second = &versions[1];
    assert_eq!(
        ["version", "operation", "user", "partitions", "rows_removed"]
            .map(|key| second[key].clone()),
        [json!(2), json!("overwrite"), json!("admin"), json!("dt=1"), json!(3)]
    );
    assert_mentions(cli.fails(&["table", "restore", "orders", "--undo", "2"]).await, &["--yes"]);
    cli.ok(&["table", "restore", "orders", "--undo", "2", "--yes"]).await;
    assert_eq!(fixture.partition("1").await, orders(0..3));

    assert_mentions(cli.fails(&["table", "restore", "orders"]).await, &["--undo"]);
    cli.ok(&["table", "drop", "orders", "--yes"]).await;
    assert_eq!(cli.json(&["table", "dropped"]).await[0]["rows"], 3);
    cli.ok(&["table", "restore", "orders", "--as", "old_orders"]).await;
    assert_eq!(fixture.admin.rows(Dev, "SELECT id, note FROM old_orders").await, orders(0..3));
}

#[tokio::test]
async fn the_command_line_shows_expiry_and_promotes_a_function() {
    let fixture = Shop::open(Store::Sqlite).await;
    let cli = &fixture.admin.cli;
    let script = "CREATE TABLE brief (id BIGINT) LIFECYCLE 3; CREATE SQL FUNCTION twice(@n BIGINT) AS @n * 2";
    cli.ok(&["sql", script]).await;
    let tables = cli.json(&["table", "list"]).await;
    let time =
        |key: &str| tables[0][key].as_str().unwrap().parse::<headrace_api::Timestamp>().unwrap();
    assert_eq!((time("expires") - time("updated")).num_days(), 3);
    assert!(tables[1]["expires"].is_null());

    assert_eq!(cli.json(&["function", "list", "--env", "prod"]).await, json!([]));
    assert_mentions(cli.ok(&["function", "show", "twice"]).await, &["@n * 2"]);
    cli.ok(&["function", "promote", "twice"]).await;
    assert_eq!(
        cli.json(&["sql", "--env", "prod", "SELECT twice(21) AS n"]).await,
        json!([{"n": 42}])
    );
}
