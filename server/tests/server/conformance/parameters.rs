//! A parameter in a reader's filter finds the row that holds its value, and no other.

use serde_json::json;

use super::{Readable, Site, Step, Table, Warehouse, mysql, postgres};

const VALUES: [&str; 4] = ["a", "' OR ''='", r"\' OR 1=1 -- ", "\"$$\\"];

async fn check_filters(site: &Site, source: &impl Readable, filters: &[&str], session: &str) {
    let row = |(id, value): (usize, &&str)| vec![Some(id.to_string()), Some(value.to_string())];
    let rows = VALUES.iter().enumerate().map(row).collect();
    let table = Table::new("notes", &[("id", "BIGINT"), ("note", "STRING")], rows);
    source.hold(&table).await;
    let mut reader = source.reader(&table);
    reader.parameter["where"] = filters.join(" AND ").into();
    reader.parameter["session"] = session.into();
    let nowhere = Step { plugin: "stream", parameter: json!({}) };
    for (id, value) in VALUES.iter().enumerate().skip(1) {
        let job = site.job(&reader, &nowhere).parameter("v", value).keeping(&format!("id = {id}"));
        assert_eq!(job.succeeds().await, [1, 1, 0, 0], "{value}");
    }
}

#[tokio::test]
async fn a_value_stays_a_value_in_every_dialect() {
    let site = &Site::open().await;
    check_filters(site, &Warehouse::open(site).await, &["note = '${v}'"], "").await;

    let ansi = "SET sql_mode = 'ANSI'";
    check_filters(site, &mysql(site).await, &[r#""note" = '${v}'"#], ansi).await;

    let postgres = postgres(site).await;
    let database = &postgres.0.database;
    let legacy = format!(r#"ALTER DATABASE "{database}" SET standard_conforming_strings = off"#);
    let filters = ["note = '${v}'", "$q$'$q$ > '' /* /* */ ' */", "note = E'${v}'"];
    postgres.0.execute(&legacy).await;
    check_filters(site, &postgres, &filters, "").await;
}
