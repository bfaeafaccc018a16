//! A session that keeps a stream's tables.

use arrow::{
    array::{Array, ArrayRef, StringArray, StringBuilder},
    compute::cast,
    datatypes::DataType,
};
use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    capture::{Shape, ShapeColumn},
    problem::OrInternal,
    table::ColumnType,
};

use super::{
    literals::{STATEMENT_BYTES, encoder},
    rule::Rule,
};
use crate::{
    delivery::{
        database::{Database, POSITIONS},
        layout::{DIGEST, Layout},
    },
    mysql::{
        errors::{self, DATABASE_DENIED, TABLE_DENIED},
        server::{Access, Server},
        sql::{literal, quote},
        wire::{Outcome, Session},
    },
};

/// A changed row is deleted and inserted again, which must not cascade into the user's own tables.
const SETTINGS: &str = "SET autocommit = 0, unique_checks = 1, sql_notes = 1, \
                        foreign_key_checks = 0, \
                        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";
/// Only under these do keys that differ in case, accents or trailing spaces stay apart.
const EXACT_COLLATION: &str = "SELECT collation_name, CONCAT(@@max_allowed_packet) \
     FROM information_schema.COLLATIONS \
     WHERE collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin') ORDER BY 1 DESC";
/// With more, the server may give up on the index and read the whole table.
const KEYS_AT_ONCE: usize = 500;
const KEY_BYTES: usize = 3072;
/// No type of a fixed size takes more.
const FIXED_BYTES: usize = 20;
/// A decimal with more places is kept as text.
const MOST_PLACES: u8 = 30;

pub struct Keeper {
    server: Server,
    session: Session,
    schema: String,
    collation: String,
    max_packet: usize,
}

#[async_trait]
impl Database for Keeper {
    type Server = Server;

    async fn open(server: &Server, schema: &str) -> Result<Self> {
        let session = server.session(Access::Write, &[]).await?;
        let schema = if schema.is_empty() { server.at.database.clone() } else { schema.into() };
        let (server, collation) = (server.clone(), String::new());
        let mut keeper = Self { server, session, schema, collation, max_packet: usize::MAX };
        let (collation, max_packet) =
            keeper.pairs(EXACT_COLLATION).await?.into_iter().next().ok_or_else(|| {
                Problem::invalid("The server can't tell text apart by its trailing spaces.")
                    .fix("Deliver to MySQL 8.0.17 or MariaDB 10.2, or a later version.")
            })?;
        (keeper.collation, keeper.max_packet) = (collation, max_packet.parse().or_internal()?);
        keeper.run(SETTINGS, POSITIONS).await?;
        Ok(keeper)
    }

    fn schema(&self) -> &str {
        &self.schema
    }

    fn quote(name: &str) -> String {
        quote(name)
    }

    /// The session's mode is our own, so a backslash escapes.
    fn literal(text: &str) -> String {
        format!("'{}'", text.replace('\\', r"\\").replace('\'', "''"))
    }

    fn takes_name(name: &str) -> bool {
        name.chars().count() <= 64
    }

    fn spell(values: &ArrayRef) -> Result<StringArray> {
        let values = match values.data_type() {
            DataType::Boolean => cast(values, &DataType::Int8).or_internal()?,
            DataType::Decimal128(_, scale) if scale.unsigned_abs() > MOST_PLACES => {
                cast(values, &DataType::Utf8).or_internal()?
            }
            _ => values.clone(),
        };
        let encode = encoder(&values, &Rule::Server, 0)?;
        let (mut texts, mut text) = (StringBuilder::new(), String::new());
        for row in 0..values.len() {
            text.clear();
            match values.is_valid(row) {
                true => encode(row, &mut text).map_err(|misfit| {
                    Problem::invalid(format!("{misfit}, and MySQL can't hold it"))
                })?,
                false => text += "NULL",
            }
            texts.append_value(&text);
        }
        Ok(texts.finish())
    }

    fn value_sql(spelled: &str) -> String {
        spelled.into()
    }

    fn create(&self, layout: &Layout<'_>) -> Vec<String> {
        let columns = layout.shape.columns.iter().map(|column| declared(layout.shape, column));
        let finder = match layout.has_key() {
            true => format!("PRIMARY KEY ({})", layout.key_list(quote)),
            false => format!(
                "{DIGEST} BINARY(16) /*!80023 INVISIBLE */ /*M!100303 INVISIBLE */, KEY ({DIGEST})"
            ),
        };
        vec![format!(
            "CREATE TABLE {} ({}, {finder}) {} COMMENT = {}",
            layout.sql,
            Vec::from_iter(columns).join(", "),
            self.options(),
            Self::literal(&layout.mark.comment())
        )]
    }

    fn alter(&self, old: &Shape, layout: &Layout<'_>) -> Vec<String> {
        let drop = |column: &ShapeColumn| format!("DROP COLUMN {}", quote(&column.name));
        let mut steps = Vec::from_iter(layout.dropped(old).map(drop));
        for column in &layout.shape.columns {
            let new = declared(layout.shape, column);
            match old.column(column.number) {
                None => steps.push(format!("ADD COLUMN {new}")),
                Some(before) if declared(old, before) == new => {}
                Some(before) => steps.push(format!("CHANGE COLUMN {} {new}", quote(&before.name))),
            }
        }
        steps.push(format!("COMMENT = {}", Self::literal(&layout.mark.comment())));
        vec![format!("ALTER TABLE {} {}", layout.sql, steps.join(", "))]
    }

    async fn obstacle(&mut self) -> Result<Option<Problem>> {
        let flags = self.pairs("SELECT CONCAT(@@read_only), ''").await?;
        if flags.iter().any(|(is_read_only, _)| !matches!(is_read_only.as_str(), "0" | "OFF")) {
            let problem = Problem::invalid("The server is read-only.");
            return Ok(Some(problem.fix("Deliver to the primary server.")));
        }
        // Preparing a statement checks the rights, and runs nothing.
        let (sql, id) = (self.positions_sql(), self.session.id);
        let prepare = self.session.prepare(&sql);
        let objection = self.server.step(id, async { Ok(prepare.await.err()) }).await?;
        let code = objection.and_then(|error| error.code());
        Ok(matches!(code, Some(DATABASE_DENIED | TABLE_DENIED)).then(|| {
            Problem::invalid(format!("The account may not create tables in `{}`.", self.schema))
                .fix("Grant it CREATE, ALTER, DROP, SELECT, INSERT, UPDATE and DELETE there.")
        }))
    }

    async fn create_positions(&mut self) -> Result<()> {
        if self.schema != self.server.at.database {
            let sql = format!("CREATE DATABASE IF NOT EXISTS {}", quote(&self.schema));
            self.run(&sql, POSITIONS).await?;
        }
        self.run(&self.positions_sql(), POSITIONS).await.map(drop)
    }

    async fn comments(&mut self, only: Option<&str>) -> Result<Vec<(String, String)>> {
        let named = only.map(|name| format!("AND table_name = {}", literal(name)));
        let sql = format!(
            "SELECT table_name, table_comment FROM information_schema.TABLES \
             WHERE table_schema = {} {}",
            literal(&self.schema),
            named.unwrap_or_default()
        );
        let mut found = self.pairs(&sql).await?;
        found.retain(|(name, _)| only.is_none_or(|only| name == only));
        Ok(found)
    }

    async fn begin(&mut self) -> Result<()> {
        self.run("BEGIN", POSITIONS).await.map(drop)
    }

    async fn hold(&mut self, lock: u32) -> Result<()> {
        let sql = format!("SELECT GET_LOCK('headrace {lock}', 60), ''");
        match self.pairs(&sql).await?.iter().any(|(is_held, _)| is_held == "1") {
            true => Ok(()),
            false => Err(Problem::interrupted("An earlier session is still altering a table.")),
        }
    }

    async fn release(&mut self, lock: u32) -> Result<()> {
        self.run(&format!("DO RELEASE_LOCK('headrace {lock}')"), POSITIONS).await.map(drop)
    }

    async fn pin(&mut self, table: &str) -> Result<()> {
        let sql = format!("DO (SELECT 1 FROM {} WHERE FALSE FOR UPDATE)", self.qualified(table));
        self.run(&sql, table).await.map(drop)
    }

    async fn execute(&mut self, sql: &str, table: &str) -> Result<u64> {
        Ok(self.run(sql, table).await?.affected)
    }

    async fn pairs(&mut self, sql: &str) -> Result<Vec<(String, String)>> {
        let (id, query) = (self.session.id, self.session.query(sql));
        let rows = self.server.step(id, async { Ok(query.await) }).await?;
        let rows = rows.map_err(|error| errors::writing(&error, POSITIONS))?;
        Ok(rows.iter().map(|row| (row.text(0).into(), row.text(1).into())).collect())
    }

    async fn insert(
        &mut self,
        layout: &Layout<'_>,
        columns: Vec<StringArray>,
        mut rows: &[usize],
    ) -> Result<()> {
        let columns = Vec::from_iter(&columns);
        while !rows.is_empty() {
            let mut sql = format!("INSERT INTO {} ({}) VALUES ", layout.sql, layout.list(quote));
            rows = &rows[self.push_rows(&mut sql, &columns, rows)..];
            // Even in strict mode, the server cuts off trailing spaces with only a note.
            if self.run(&sql, layout.name).await?.warnings > 0 {
                let message = format!("The server would change a value of `{}`.", layout.name);
                return Err(Problem::invalid(message));
            }
        }
        Ok(())
    }

    async fn delete_keys(
        &mut self,
        layout: &Layout<'_>,
        key: &[&StringArray],
        mut rows: &[usize],
    ) -> Result<()> {
        while !rows.is_empty() {
            let columns = layout.key_list(quote);
            let mut sql = format!("DELETE FROM {} WHERE ({columns}) IN (", layout.sql);
            rows = &rows[self.push_rows(&mut sql, key, &rows[..rows.len().min(KEYS_AT_ONCE)])..];
            self.run(&(sql + ")"), layout.name).await?;
        }
        Ok(())
    }

    async fn delete_equals(&mut self, layout: &Layout<'_>, digests: &[(&str, u64)]) -> Result<()> {
        for (digest, count) in digests {
            let sql = format!("DELETE FROM {} WHERE {DIGEST} = {digest} LIMIT {count}", layout.sql);
            self.run(&sql, layout.name).await?;
        }
        Ok(())
    }
}

impl Keeper {
    async fn run(&mut self, sql: &str, table: &str) -> Result<Outcome> {
        if sql.len() >= self.max_packet {
            let message = format!("A row of `{table}` is larger than the server takes.");
            return Err(Problem::invalid(message).fix("Raise its max_allowed_packet."));
        }
        let (id, execute) = (self.session.id, self.session.execute(sql));
        let outcome = self.server.step(id, async { Ok(execute.await) }).await?;
        outcome.map_err(|error| errors::writing(&error, table))
    }

    /// Adds at least one row, and as many as fit in a statement. Tells how many.
    fn push_rows(&self, sql: &mut String, columns: &[&StringArray], rows: &[usize]) -> usize {
        for (done, &row) in rows.iter().enumerate() {
            let start = sql.len();
            *sql += if done == 0 { "" } else { "," };
            for (place, column) in columns.iter().enumerate() {
                sql.push(if place == 0 { '(' } else { ',' });
                *sql += column.value(row);
            }
            sql.push(')');
            if done > 0 && sql.len() > STATEMENT_BYTES.min(self.max_packet / 2) {
                sql.truncate(start);
                return done;
            }
        }
        rows.len()
    }

    fn options(&self) -> String {
        format!("ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = {}", self.collation)
    }

    fn positions_sql(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} \
             (table_name VARCHAR(64) PRIMARY KEY, record_id BIGINT NOT NULL) {}",
            self.qualified(POSITIONS),
            self.options()
        )
    }
}

/// A key's columns of text and of bytes share the room that an index has.
fn declared(shape: &Shape, column: &ShapeColumn) -> String {
    let open_ended = shape.key().filter(|it| fixed_type(&it.column_type).is_none()).count();
    let fixed_bytes = (shape.key().count() - open_ended) * FIXED_BYTES;
    let room = KEY_BYTES.saturating_sub(fixed_bytes) / open_ended.max(1);
    let kind = fixed_type(&column.column_type).unwrap_or_else(|| {
        match (column.column_type == ColumnType::Binary, column.is_key) {
            (true, true) => format!("VARBINARY({room})"),
            (true, false) => "LONGBLOB".into(),
            (false, true) => format!("VARCHAR({})", room / 4),
            (false, false) => "LONGTEXT".into(),
        }
    });
    let comment = Keeper::literal(&String::from_iter(column.comment.chars().take(1024)));
    let nulls = if column.is_key { "NOT NULL" } else { "NULL" };
    format!("{} {kind} {nulls} COMMENT {comment}", quote(&column.name))
}

fn fixed_type(column_type: &ColumnType) -> Option<String> {
    let name = match column_type {
        ColumnType::Boolean => "BOOLEAN",
        ColumnType::TinyInt => "TINYINT",
        ColumnType::SmallInt => "SMALLINT",
        ColumnType::Int => "INT",
        ColumnType::BigInt => "BIGINT",
        ColumnType::Float => "FLOAT",
        ColumnType::Double => "DOUBLE",
        ColumnType::Decimal { precision, scale } if *scale <= MOST_PLACES => {
            return Some(format!("DECIMAL({precision}, {scale})"));
        }
        ColumnType::Date => "DATE",
        // MySQL's TIMESTAMP ends in 2038, so an instant is kept as the time in UTC.
        ColumnType::DateTime | ColumnType::Timestamp => "DATETIME(6)",
        _ => return None,
    };
    Some(name.into())
}
