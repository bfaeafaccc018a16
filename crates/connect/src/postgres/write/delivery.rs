//! A session that keeps a stream's tables.

use std::{pin::pin, sync::Arc};

use arrow::{
    array::{ArrayRef, StringArray},
    compute::cast,
    datatypes::DataType,
};
use async_trait::async_trait;
use bytes::Bytes;
use futures::SinkExt;
use headrace_api::{
    Problem, Result,
    capture::{Shape, ShapeColumn},
    problem::OrInternal,
    table::ColumnType,
};
use postgres_protocol::escape::escape_literal;
use tokio_postgres::{
    Error, SimpleQueryMessage,
    types::{ToSql, Type},
};

use super::chunk::{Chunk, spell};
use crate::{
    Cells,
    delivery::{
        database::{Database, POSITIONS},
        layout::{DIGEST, Layout},
    },
    postgres::{
        errors,
        names::quote,
        server::{Server, Session},
    },
};

/// A time limit that is meant for people's queries would keep a large table from ever loading.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0";
/// Far from the small numbers under which applications take their locks.
const OWN_LOCKS: u64 = 0x4865_6164 << 32;

pub struct Keeper {
    server: Arc<Server>,
    session: Session,
    schema: String,
}

#[async_trait]
impl Database for Keeper {
    type Server = Arc<Server>;

    async fn open(server: &Arc<Server>, schema: &str) -> Result<Self> {
        let session = server.session().await?;
        let mut keeper = Self { server: server.clone(), session, schema: schema.into() };
        if schema.is_empty() {
            let own = keeper.pairs("SELECT COALESCE(current_schema(), 'public'), ''").await?;
            keeper.schema.extend(own.into_iter().map(|(name, _)| name));
        }
        Ok(keeper)
    }

    fn schema(&self) -> &str {
        &self.schema
    }

    fn quote(name: &str) -> String {
        quote(name)
    }

    fn literal(text: &str) -> String {
        escape_literal(text)
    }

    fn takes_name(name: &str) -> bool {
        name.len() <= 63
    }

    fn spell(values: &ArrayRef) -> Result<StringArray> {
        let values = match values.data_type() {
            DataType::Int8 => cast(values, &DataType::Int16).or_internal()?,
            _ => values.clone(),
        };
        let texts = spell(&Cells::from(values), &Type::TEXT, '.');
        if texts.iter().flatten().any(|text| text.contains('\0')) {
            return Err(Problem::invalid("has the character NUL, and PostgreSQL can't hold it"));
        }
        Ok(texts)
    }

    fn value_sql(spelled: &str) -> String {
        escape_literal(spelled)
    }

    fn create(&self, layout: &Layout<'_>) -> Vec<String> {
        let table = &layout.sql;
        let columns = Vec::from_iter(layout.shape.columns.iter().map(declared)).join(", ");
        let mut statements = match layout.has_key() {
            true => {
                let key = layout.key_list(quote);
                vec![format!("CREATE TABLE {table} ({columns}, PRIMARY KEY ({key}))")]
            }
            false => vec![
                format!("CREATE TABLE {table} ({columns}, {DIGEST} bytea)"),
                format!("CREATE INDEX ON {table} ({DIGEST})"),
                // Without this, a publication of the table would make its deletes fail.
                format!("ALTER TABLE {table} REPLICA IDENTITY FULL"),
            ],
        };
        statements.extend(comments(layout));
        statements
    }

    fn alter(&self, old: &Shape, layout: &Layout<'_>) -> Vec<String> {
        let drop = |column: &ShapeColumn| format!("DROP COLUMN {}", quote(&column.name));
        // Names may be swapped, so a renamed column first steps aside.
        let (mut first, mut then) = (Vec::from_iter(layout.dropped(old).map(drop)), Vec::new());
        for column in &layout.shape.columns {
            let Some(before) = old.column(column.number) else {
                then.push(format!("ADD COLUMN {}", declared(column)));
                continue;
            };
            let (name, kind) = (quote(&column.name), type_name(&column.column_type));
            if before.name != column.name {
                let aside = quote(&format!("headrace {}", column.number));
                first.push(format!("RENAME COLUMN {} TO {aside}", quote(&before.name)));
                then.push(format!("RENAME COLUMN {aside} TO {name}"));
            }
            if type_name(&before.column_type) != kind {
                then.push(format!("ALTER COLUMN {name} TYPE {kind} USING {name}::{kind}"));
            }
        }
        let steps = first.into_iter().chain(then);
        steps
            .map(|step| format!("ALTER TABLE {} {step}", layout.sql))
            .chain(comments(layout))
            .collect()
    }

    async fn obstacle(&mut self) -> Result<Option<Problem>> {
        let sql = format!(
            "SELECT current_setting('transaction_read_only'), COALESCE( \
               (SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE') \
                FROM pg_namespace WHERE nspname = {}), \
               has_database_privilege(current_database(), 'CREATE'))::text",
            escape_literal(&self.schema)
        );
        let (is_read_only, may_create) = self.pairs(&sql).await?.pop().unwrap_or_default();
        Ok(if is_read_only == "on" {
            Some(Problem::invalid("The server is read-only.").fix("Deliver to the primary server."))
        } else if may_create != "true" {
            let message = format!("The role may not create tables in `{}`.", self.schema);
            Some(
                Problem::invalid(message)
                    .fix("Create that schema, and grant CREATE and USAGE on it."),
            )
        } else {
            None
        })
    }

    async fn create_positions(&mut self) -> Result<()> {
        // `IF NOT EXISTS` would take the right to create a schema even if there is one.
        let name = escape_literal(&self.schema);
        let sql = format!("SELECT nspname, '' FROM pg_namespace WHERE nspname = {name}");
        if self.pairs(&sql).await?.is_empty() {
            self.execute(&format!("CREATE SCHEMA {}", quote(&self.schema)), POSITIONS).await?;
        }
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {} (table_name text PRIMARY KEY, record_id bigint NOT NULL)",
            self.qualified(POSITIONS)
        );
        self.execute(&sql, POSITIONS).await.map(drop)
    }

    async fn comments(&mut self, only: Option<&str>) -> Result<Vec<(String, String)>> {
        let named = only.map(|name| format!("AND relname = {}", escape_literal(name)));
        let sql = format!(
            "SELECT relname, obj_description(c.oid, 'pg_class') \
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {} {}",
            escape_literal(&self.schema),
            named.unwrap_or_default()
        );
        self.pairs(&sql).await
    }

    async fn begin(&mut self) -> Result<()> {
        let begin = self.session.begin(BEGIN, &[], POSITIONS);
        self.server.step(self.session.canceller(), begin).await
    }

    async fn hold(&mut self, lock: u32) -> Result<()> {
        let sql = format!("SELECT pg_advisory_xact_lock({})", OWN_LOCKS + u64::from(lock));
        self.execute(&sql, POSITIONS).await.map(drop)
    }

    /// The lock ends with the transaction, which the change of columns is part of.
    async fn release(&mut self, _: u32) -> Result<()> {
        Ok(())
    }

    async fn pin(&mut self, table: &str) -> Result<()> {
        let name = self.qualified(table);
        self.execute(&format!("LOCK TABLE ONLY {name} IN ROW EXCLUSIVE MODE"), table).await?;
        let own = format!("{}::regclass", escape_literal(&name));
        let sql = format!(
            "SELECT conrelid::regclass::text, 'has a foreign key with an ON DELETE action to' \
             FROM pg_constraint WHERE confrelid = {own} AND confdeltype IN ('c', 'n', 'd') \
             UNION ALL \
             SELECT inhrelid::regclass::text, 'inherits from' \
             FROM pg_inherits WHERE inhparent = {own}"
        );
        let Some((other, tie)) = self.pairs(&sql).await?.pop() else { return Ok(()) };
        let message = format!("`{other}` {tie} `{table}`, so a delivery would destroy its rows.");
        Err(Problem::conflict(message).fix("Remove that tie between the two tables."))
    }

    async fn execute(&mut self, sql: &str, table: &str) -> Result<u64> {
        let replies = self.wait(table, self.session.client.simple_query(sql)).await?;
        let changed = |reply: &SimpleQueryMessage| match reply {
            SimpleQueryMessage::CommandComplete(rows) => *rows,
            _ => 0,
        };
        Ok(replies.iter().map(changed).sum())
    }

    async fn pairs(&mut self, sql: &str) -> Result<Vec<(String, String)>> {
        let replies = self.wait(POSITIONS, self.session.client.simple_query(sql)).await?;
        let pair = |reply: &SimpleQueryMessage| {
            let SimpleQueryMessage::Row(row) = reply else { return None };
            let text = |place: usize| row.get(place).unwrap_or_default().to_owned();
            Some((text(0), text(1)))
        };
        Ok(replies.iter().filter_map(pair).collect())
    }

    async fn insert(
        &mut self,
        layout: &Layout<'_>,
        columns: Vec<StringArray>,
        rows: &[usize],
    ) -> Result<()> {
        let sql = format!("COPY {} ({}) FROM STDIN", layout.sql, layout.list(quote));
        let (_, lines) = Chunk::of_texts(columns).for_copy(rows);
        let client = &self.session.client;
        let copy = async {
            let mut sink = pin!(client.copy_in::<_, Bytes>(&sql).await?);
            sink.send(lines).await?;
            sink.finish().await
        };
        self.wait(layout.name, copy).await.map(drop)
    }

    async fn delete_keys(
        &mut self,
        layout: &Layout<'_>,
        key: &[&StringArray],
        rows: &[usize],
    ) -> Result<()> {
        let (mut arrays, mut names, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for (number, column) in (1..).zip(layout.shape.key()) {
            let (name, kind) = (quote(&column.name), type_name(&column.column_type));
            arrays.push(format!("${number}"));
            names.push(format!("k{number}"));
            matches.push(format!("kept.{name} = gone.k{number}::{kind}"));
        }
        let sql = format!(
            "DELETE FROM {} kept USING unnest({}) gone ({}) WHERE {}",
            layout.sql,
            arrays.join(", "),
            names.join(", "),
            matches.join(" AND ")
        );
        let mut texts = Vec::new();
        for column in key {
            texts.push(Vec::from_iter(rows.iter().map(|&row| column.value(row))));
        }
        self.run_with(&sql, layout.name, &texts).await
    }

    async fn delete_equals(&mut self, layout: &Layout<'_>, digests: &[(&str, u64)]) -> Result<()> {
        let table = &layout.sql;
        let sql = format!(
            "DELETE FROM {table} WHERE ctid = ANY (ARRAY( \
               SELECT found.place FROM unnest($1, $2) gone (digest, copies), LATERAL ( \
                 SELECT ctid AS place FROM {table} WHERE {DIGEST} = gone.digest::bytea \
                 LIMIT gone.copies::bigint) found))"
        );
        let counts = Vec::from_iter(digests.iter().map(|(_, count)| count.to_string()));
        let texts =
            [digests.iter().map(|it| it.0).collect(), counts.iter().map(String::as_str).collect()];
        self.run_with(&sql, layout.name, &texts).await
    }
}

impl Keeper {
    async fn wait<T>(
        &self,
        table: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T> {
        let work = async { work.await.map_err(|error| errors::on_table(&error, table)) };
        self.server.step(self.session.canceller(), work).await
    }

    /// Runs a statement whose parameters are arrays of text.
    async fn run_with(&self, sql: &str, table: &str, arrays: &[Vec<&str>]) -> Result<()> {
        let mut parameters: Vec<(&(dyn ToSql + Sync), Type)> = Vec::new();
        for array in arrays {
            parameters.push((array, Type::TEXT_ARRAY));
        }
        self.wait(table, self.session.client.query_typed(sql, &parameters)).await.map(drop)
    }
}

fn comments(layout: &Layout<'_>) -> Vec<String> {
    let table = &layout.sql;
    let mark = format!("COMMENT ON TABLE {table} IS {}", escape_literal(&layout.mark.comment()));
    let described = layout.shape.columns.iter().filter(|column| !column.comment.is_empty());
    let comment = |ShapeColumn { name, comment, .. }: &ShapeColumn| {
        let text = escape_literal(&comment.replace('\0', ""));
        format!("COMMENT ON COLUMN {table}.{} IS {text}", quote(name))
    };
    described.map(comment).chain([mark]).collect()
}

fn declared(column: &ShapeColumn) -> String {
    format!("{} {}", quote(&column.name), type_name(&column.column_type))
}

/// JSON stays text, since `jsonb` would rewrite it and `json` can't be compared.
fn type_name(column_type: &ColumnType) -> String {
    let name = match column_type {
        ColumnType::Boolean => "boolean",
        ColumnType::TinyInt | ColumnType::SmallInt => "smallint",
        ColumnType::Int => "integer",
        ColumnType::BigInt => "bigint",
        ColumnType::Float => "real",
        ColumnType::Double => "double precision",
        ColumnType::Decimal { precision, scale } => {
            return format!("numeric({precision}, {scale})");
        }
        ColumnType::Binary => "bytea",
        ColumnType::Date => "date",
        ColumnType::DateTime => "timestamp",
        ColumnType::Timestamp => "timestamptz",
        _ => "text",
    };
    name.into()
}
