//! What the server's catalog says of a table.

use std::collections::HashMap;

use headrace_api::{Problem, Result, source::SourceColumn};
use tokio_postgres::{Row, types::Type};

use super::{
    errors,
    names::{self, Relation, Typed},
    server::Session,
    types::ValueType,
};
use crate::database::names::no_column;

pub struct Table {
    /// As the user wrote it.
    pub name: String,
    pub relation: Relation,
    pub columns: Vec<TableColumn>,
}

#[derive(Clone)]
pub struct TableColumn {
    pub name: String,
    pub value_type: ValueType,
    pub facts: Facts,
}

#[derive(Clone, Default)]
pub struct Facts {
    /// Such as `character varying(32)`, or a domain's name.
    pub type_name: String,
    pub comment: String,
    pub not_null: bool,
    /// Its place in the primary key, counting from 1.
    pub key_position: Option<i32>,
    /// As SQL.
    pub default: Option<String>,
    /// An identity that `UPDATE` can't set.
    pub is_always_identity: bool,
    pub is_generated: bool,
}

impl TableColumn {
    pub fn describe(&self) -> SourceColumn {
        SourceColumn {
            primary_key: self.facts.key_position.is_some(),
            comment: self.facts.comment.clone(),
            ..self.value_type.describe(&self.name, &self.facts.type_name)
        }
    }
}

impl Table {
    /// Also locks it, so that it keeps its columns until the transaction ends.
    pub async fn find(session: &Session, text: &str) -> Result<Self> {
        let (name, relation) = (text.trim().to_owned(), names::require(session, text).await?);
        let failed = |error| errors::on_table(&error, &name);
        let all = format!("SELECT * FROM {}", relation.sql);
        let statement = session.client.prepare(&all).await.map_err(failed)?;
        let mut facts = facts(session, relation.oid).await.map_err(failed)?;
        // The transaction's snapshot may be too old to know of a column.
        let column = |column: &tokio_postgres::Column| TableColumn {
            name: column.name().into(),
            value_type: column.into(),
            facts: facts.remove(column.name()).unwrap_or_default(),
        };
        Ok(Self { name, relation, columns: statement.columns().iter().map(column).collect() })
    }

    pub fn column(&self, text: &str) -> Option<&TableColumn> {
        let exact = self.columns.iter().find(|column| column.name == text);
        exact.or_else(|| Typed::new(text).pick(&self.columns, |column| &column.name))
    }

    pub fn require(&self, text: &str, field: &str) -> Result<&TableColumn> {
        self.column(text).ok_or_else(|| self.no_column(text).field(field))
    }

    pub fn no_column(&self, text: &str) -> Problem {
        let known = self.columns.iter().map(|column| column.name.as_str());
        no_column(&self.name, &Typed::new(text).name, known)
    }

    pub fn primary_key(&self) -> Vec<&TableColumn> {
        let mut key: Vec<_> =
            self.columns.iter().filter(|column| column.facts.key_position.is_some()).collect();
        key.sort_by_key(|column| column.facts.key_position);
        key
    }
}

async fn facts(
    session: &Session,
    table: u32,
) -> Result<HashMap<String, Facts>, tokio_postgres::Error> {
    let generated = if session.major_version() >= 12 { "a.attgenerated <> ''" } else { "false" };
    let sql = format!(
        "SELECT a.attname::text, format_type(a.atttypid, a.atttypmod), \
           COALESCE(col_description(a.attrelid, a.attnum), ''), a.attnotnull OR t.typnotnull, \
           array_position(k.conkey, a.attnum), \
           CASE WHEN a.attidentity = '' \
             THEN COALESCE(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0)) \
             ELSE (SELECT format('nextval(%L)', objid::regclass) FROM pg_depend \
               WHERE (refclassid, refobjid, refobjsubid, deptype) \
                 = ('pg_class'::regclass, a.attrelid, a.attnum, 'i') LIMIT 1) END, \
           a.attidentity = 'a', {generated} \
         FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid \
         LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum \
         LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p' \
         WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped"
    );
    let named = |row: Row| {
        let facts = Facts {
            type_name: row.get::<_, Option<_>>(1).unwrap_or_default(),
            comment: row.get(2),
            not_null: row.get(3),
            key_position: row.get(4),
            default: row.get(5),
            is_always_identity: row.get(6),
            is_generated: row.get(7),
        };
        (row.get(0), facts)
    };
    let rows = session.client.query_typed(&sql, &[(&table, Type::OID)]).await?;
    Ok(rows.into_iter().map(named).collect())
}
