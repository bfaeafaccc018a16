//! MongoDB.

use async_trait::async_trait;
use headrace_api::table::ColumnType;
use headrace_testkit::{
    TestMongo,
    bson::{Bson, DateTime, Decimal128, Document},
};
use serde_json::json;

use crate::conformance::{Readable, Site, Step, Table};

pub struct Mongo(TestMongo);

pub async fn mongo(site: &Site) -> Mongo {
    let server = TestMongo::start().await;
    site.add_source("documents", &server.url()).await;
    Mongo(server)
}

fn value(kind: &ColumnType, text: &str) -> Bson {
    match kind {
        ColumnType::BigInt => text.parse::<i64>().unwrap().into(),
        ColumnType::Decimal { .. } => text.parse::<Decimal128>().unwrap().into(),
        ColumnType::Date => {
            DateTime::parse_rfc3339_str(format!("{text}T00:00:00Z")).unwrap().into()
        }
        _ => text.into(),
    }
}

#[async_trait(?Send)]
impl Readable for Mongo {
    async fn hold(&self, table: &Table) {
        let document = |row: &Vec<Option<String>>| {
            let cells = table.columns.iter().zip(row);
            let fields = cells.filter_map(|((name, kind), cell)| {
                Some((name.clone(), value(kind, cell.as_ref()?)))
            });
            fields.collect::<Document>()
        };
        self.0.insert(&table.name, table.rows.iter().map(document)).await;
    }

    fn reader(&self, table: &Table) -> Step {
        let parameter = json!({
            "connector": "mongodb",
            "datasource": "documents",
            "table": table.name,
            "column": table.column_names(),
        });
        Step { plugin: "connector", parameter }
    }

    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        // Divides by zero in one row, which is not in the server's first reply.
        let filter = json!({"$expr": {"$divide": [1, {"$subtract": ["$id", 1299]}]}});
        let mut reader = self.reader(table);
        reader.parameter["settings"] = json!({"filter": filter.to_string()});
        (reader, "MongoDB ended the read")
    }
}
