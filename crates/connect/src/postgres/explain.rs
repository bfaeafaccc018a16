//! What the server's planner makes of a query.

use serde_json::Value;
use tokio_postgres::{
    Error,
    types::{FromSql, Type},
};

use super::server::Session;

/// Steps whose rows are the same whether a table is read whole or in ranges. A `LIMIT`, a window
/// or a sample may pick other rows each time, and a foreign table is outside the snapshot.
const DIVISIBLE: [&str; 20] = [
    "Append",
    "Bitmap Heap Scan",
    "Bitmap Index Scan",
    "BitmapAnd",
    "BitmapOr",
    "Gather",
    "Gather Merge",
    "Hash",
    "Hash Join",
    "Index Only Scan",
    "Index Scan",
    "Materialize",
    "Memoize",
    "Merge Append",
    "Merge Join",
    "Nested Loop",
    "Result",
    "Seq Scan",
    "Sort",
    "Subquery Scan",
];

pub struct Plan(Value);

impl Plan {
    /// Also checks the role's rights, and locks every table that the query reads.
    pub async fn of(session: &Session, query: &str) -> Result<Self, Error> {
        let sql = format!("EXPLAIN (FORMAT JSON) {query}");
        session.client.query_typed_one(&sql, &[]).await?.try_get(0)
    }

    pub fn rows(&self) -> u64 {
        self.0["Plan Rows"].as_f64().unwrap_or_default() as u64
    }

    pub fn cost(&self) -> f64 {
        self.0["Total Cost"].as_f64().unwrap_or_default()
    }

    /// The name of a step that can't be done range by range.
    pub fn indivisible_step(&self) -> Option<&str> {
        let mut steps = vec![&self.0];
        while let Some(step) = steps.pop() {
            let name = step["Node Type"].as_str().unwrap_or("Unknown");
            if !DIVISIBLE.contains(&name) {
                return Some(name);
            }
            steps.extend(step["Plans"].as_array().into_iter().flatten());
        }
        None
    }
}

impl FromSql<'_> for Plan {
    fn from_sql(_: &Type, json: &[u8]) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        // A plan too deep to parse is one of unknown steps.
        let mut all: Value = serde_json::from_slice(json).unwrap_or_default();
        Ok(Self(all.pointer_mut("/0/Plan").map(Value::take).unwrap_or_default()))
    }

    fn accepts(json: &Type) -> bool {
        *json == Type::JSON
    }
}
