//! A writer's settings, checked against its table.

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    sync::{DatabaseTarget, LoadMode},
    table::Column,
};
use tokio_postgres::{Error, error::SqlState, types::Type};

use super::columns::{Money, Written};
use crate::postgres::{
    errors,
    server::Session,
    table::{Table, TableColumn},
};

pub struct Shape {
    /// As the user wrote it.
    pub table: String,
    pub table_sql: String,
    pub columns: Vec<Written>,
    pub mode: LoadMode,
    /// The names of the columns that tell rows apart.
    pub key: Vec<String>,
    /// The columns that change in a row whose key is already there.
    pub updated: Vec<TableColumn>,
    pub money: Money,
    pub has_triggers: bool,
    /// Whether `COPY` does all that is asked.
    pub is_copied: bool,
}

impl Shape {
    pub async fn find(
        session: &Session,
        target: &DatabaseTarget,
        listed: &[String],
    ) -> Result<Self> {
        let table = Table::find(session, &target.table).await?;
        let failed = |error| errors::on_table(&error, &table.name);
        let written = written(&table, listed)?;
        let mut columns = with_types(session, &written).await.map_err(failed)?;
        let defaulted = match target.default_for_null.iter().any(|name| name.trim() == "*") {
            true => written.clone(),
            false => all(&table, &target.default_for_null, "default_for_null")?,
        };
        for each in columns.iter_mut().filter(|each| has(&defaulted, &each.column)) {
            each.for_null = each.column.facts.default.clone();
        }
        let key = key(&table, target)?;
        let updated = updated(&table, target, &written, &key)?;

        // COPY takes no views and no row-level security, and passes rules by.
        let sql = "SELECT relkind = 'v' OR relhasrules OR row_security_active(oid), \
                     relkind = 'v' OR EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND \
                       (tgrelid = $1 OR relkind = 'p')), \
                     scale(0::money::numeric), substring(1.5::money::text FROM '1(.)5') \
                   FROM pg_class WHERE oid = $1";
        let row = session.client.query_typed_one(sql, &[(&table.relation.oid, Type::OID)]).await;
        let row = row.map_err(failed)?;
        let point = row.get::<_, Option<&str>>(3).and_then(|point| point.chars().next());
        let shape = Self {
            is_copied: target.mode == LoadMode::Insert
                && !row.get::<_, bool>(0)
                && columns.iter().all(|each| each.for_null.is_none()),
            has_triggers: row.get(1),
            money: Money { scale: row.get::<_, i32>(2) as u8, point: point.unwrap_or('.') },
            table: table.name.clone(),
            table_sql: table.relation.sql.clone(),
            columns,
            mode: target.mode,
            key: key.iter().map(|column| column.name.clone()).collect(),
            updated: updated.into_iter().cloned().collect(),
        };
        shape.check(session).await?;
        Ok(shape)
    }

    pub fn warehouse_columns(&self) -> Vec<Column> {
        let column = |each: &Written| each.warehouse_column(self.money, self.has_triggers);
        self.columns.iter().map(column).collect()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|each| each.column.name == name)
    }

    /// The key's positions among the columns, if there is a key and all of it is written as given.
    pub fn written_key(&self) -> Option<Vec<usize>> {
        let given =
            |name: &String| self.position(name).filter(|at| self.columns[*at].for_null.is_none());
        self.key.iter().map(given).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty())
    }

    pub fn notes(&self) -> Vec<LogEntry> {
        let note = |Written { column: TableColumn { name, facts, .. }, .. }: &Written| {
            facts.default.as_ref().filter(|default| default.starts_with("nextval("))?;
            Some(LogEntry::info(format!(
                "`{name}` was given its values, so its sequence has not moved past them. If others \
                 insert into `{}`, call setval in the post-SQL.",
                self.table
            )))
        };
        self.columns.iter().filter_map(note).collect()
    }

    /// Has the server plan the load, which checks the role's rights and the key.
    async fn check(&self, session: &Session) -> Result<()> {
        let sql = format!("EXPLAIN {}", self.insert_none());
        let Err(error) = session.client.batch_execute(&sql).await else { return Ok(()) };
        let table = &self.table;
        Err(match error.as_db_error() {
            Some(error) if *error.code() == SqlState::INVALID_COLUMN_REFERENCE => {
                let key = self.key.join("`, `");
                Problem::invalid(format!("`{table}` has no unique index on exactly `{key}`."))
                    .fix("Choose the columns of a unique constraint as the key, or add one.")
                    .field("key")
            }
            // Nothing has run, so the server's words quote no row.
            Some(cause)
                if errors::complaint(&error).is_some()
                    || *cause.code() == SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE =>
            {
                Problem::invalid(format!("`{table}` can't be written: {}.", cause.message()))
                    .fix("Choose another table, other columns or another write mode.")
                    .field("table")
            }
            _ => errors::on_table(&error, table),
        })
    }
}

fn all<'a>(table: &'a Table, names: &[String], field: &str) -> Result<Vec<&'a TableColumn>> {
    names.iter().map(|name| table.require(name, field)).collect()
}

fn has(columns: &[&TableColumn], column: &TableColumn) -> bool {
    columns.iter().any(|other| other.name == column.name)
}

fn writable(table: &Table) -> Vec<&TableColumn> {
    table.columns.iter().filter(|column| !column.facts.is_generated).collect()
}

fn written<'a>(table: &'a Table, listed: &[String]) -> Result<Vec<&'a TableColumn>> {
    let columns = if listed.is_empty() { writable(table) } else { all(table, listed, "columns")? };
    for (index, column) in columns.iter().enumerate() {
        let cause = match column.facts.is_generated {
            true => "is generated, so it can't be written",
            false if has(&columns[..index], column) => "is written twice",
            false => continue,
        };
        return Err(Problem::invalid(format!("The column `{}` {cause}.", column.name))
            .fix("Leave it out.")
            .field("columns"));
    }
    Ok(columns)
}

async fn with_types(session: &Session, columns: &[&TableColumn]) -> Result<Vec<Written>, Error> {
    let (types, modifiers): (Vec<_>, Vec<_>) =
        columns.iter().map(|each| (each.value_type.base.oid(), each.value_type.modifier)).unzip();
    let sql = "SELECT format_type(base, -1), format_type(base, modifier) \
               FROM unnest($1, $2) WITH ORDINALITY types (base, modifier, place) ORDER BY place";
    let client = &session.client;
    let rows = client
        .query_typed(sql, &[(&types, Type::OID_ARRAY), (&modifiers, Type::INT4_ARRAY)])
        .await?;
    let written = columns.iter().zip(rows).map(|(&column, row)| Written {
        column: column.clone(),
        bare_type: row.get(0),
        sized_type: row.get(1),
        for_null: None,
    });
    Ok(written.collect())
}

fn key<'a>(table: &'a Table, target: &DatabaseTarget) -> Result<Vec<&'a TableColumn>> {
    let named = all(table, &target.key, "key")?;
    match (target.mode, table.primary_key()) {
        (LoadMode::Insert, primary) => Ok(primary),
        _ if !named.is_empty() => Ok(named),
        (_, primary) if !primary.is_empty() => Ok(primary),
        (mode, _) => Err(Problem::invalid(format!(
            "`{}` has no primary key, so `{mode}` can't tell its rows apart.",
            table.name
        ))
        .fix("Choose the columns of a unique constraint as the key.")
        .field("key")),
    }
}

fn updated<'a>(
    table: &'a Table,
    target: &DatabaseTarget,
    written: &[&'a TableColumn],
    key: &[&TableColumn],
) -> Result<Vec<&'a TableColumn>> {
    let refuse = |column: &TableColumn, cause: &str, fix: &str, field: &str| {
        Err(Problem::invalid(format!("The column `{}` {cause}.", column.name))
            .fix(fix)
            .field(field))
    };
    let mut updated = match target.mode {
        LoadMode::Insert => return Ok(Vec::new()),
        LoadMode::Replace => writable(table),
        LoadMode::Upsert if target.update_columns.is_empty() => written.to_vec(),
        LoadMode::Upsert => all(table, &target.update_columns, "update_columns")?,
    };
    if let Some(column) = key.iter().find(|key| !key.facts.is_generated && !has(written, key)) {
        return refuse(
            column,
            "is in the key, but not written",
            "Map it, or change the key.",
            "key",
        );
    }
    updated.retain(|column| !has(key, column));
    for column in &updated {
        if target.mode == LoadMode::Upsert && !has(written, column) {
            let fix = "Map it, or don't update it.";
            return refuse(column, "is to be updated, but not written", fix, "update_columns");
        }
        if column.facts.is_always_identity && has(written, column) {
            let fix = "Make it the key, or use upsert and leave it out of the columns to update.";
            return refuse(column, "is an identity that can't be updated", fix, "update_columns");
        }
    }
    Ok(updated)
}
