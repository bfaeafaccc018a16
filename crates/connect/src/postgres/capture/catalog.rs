//! What the source's catalog says of the tables that a stream captures.

use headrace_api::{
    Result,
    source::SourceColumn,
    stream::{ListedTable, SourceCatalog, SourceTable},
};
use serde::{Deserialize, Serialize};
use tokio_postgres::{
    Row, Statement,
    types::{ToSql, Type},
};

use super::{
    moment::{Lsn, MOMENT, Moment},
    side::Side,
};
use crate::postgres::{server::Session, types::ValueType};

/// A `Kind` as JSON, of the type `a.atttypid` with `a.atttypmod`.
const KIND: &str = "WITH RECURSIVE chain (oid, modifier, depth) AS ( \
      SELECT a.atttypid, a.atttypmod, 0 UNION ALL \
      SELECT t.typbasetype, t.typtypmod, depth + 1 \
      FROM chain JOIN pg_type t ON t.oid = chain.oid AND t.typtype = 'd') \
    SELECT json_build_object('oid', a.atttypid::int8, 'modifier', a.atttypmod, \
      'name', format_type(a.atttypid, a.atttypmod), 'base', oid::int8, 'base_modifier', \
      CASE oid WHEN 'money'::regtype THEN scale(1::money::numeric) ELSE modifier END) \
    FROM chain WHERE EXISTS (SELECT FROM pg_type WHERE oid = chain.oid) ORDER BY depth DESC \
      LIMIT 1";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    pub oid: u32,
    pub modifier: i32,
    pub name: String,
    /// The same, but for a domain the type underneath.
    pub base: u32,
    base_modifier: i32,
}

impl Kind {
    pub fn value_type(&self) -> ValueType {
        let base = Type::from_oid(self.base).unwrap_or(Type::TEXT);
        ValueType { base, modifier: self.base_modifier }
    }

    pub fn id(&self) -> (u32, i32) {
        (self.oid, self.modifier)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// It lasts through a rename, and no other column of the table ever gets it.
    pub number: i16,
    pub name: String,
    pub kind: Kind,
    pub comment: String,
    /// Changes whenever the column is altered.
    pub version: u32,
    pub is_generated: bool,
}

impl Column {
    pub fn describe(&self, key: &[i16]) -> SourceColumn {
        SourceColumn {
            primary_key: key.contains(&self.number),
            comment: self.comment.clone(),
            ..self.kind.value_type().describe(&self.name, &self.kind.name)
        }
    }

    /// What tells the columns of two times apart.
    pub fn outline(&self) -> (i16, &str, (u32, i32), bool) {
        (self.number, &self.name, self.kind.id(), self.is_generated)
    }
}

#[derive(Deserialize)]
pub struct Attribute {
    pub column: Column,
    pub may_read: bool,
    /// Its value in the rows that are older than it, until the table is rewritten. Partitions
    /// each have their own.
    pub missing: Vec<String>,
    /// As SQL.
    pub default: Option<String>,
}

/// A table, or one of its partitions or children that has rows of its own.
#[derive(Deserialize)]
pub struct Member {
    pub oid: u32,
    pub sql: String,
    /// Changes whenever it is truncated or rewritten.
    pub file: u32,
    pub is_logged: bool,
    /// As `pg_class.relreplident`.
    pub identity: char,
    pub key_index: Option<u32>,
    /// The columns of its replica identity's index, or else of a non-deferrable primary key.
    pub key: Vec<String>,
    /// Whether that key is the primary one.
    pub has_primary_key: bool,
    pub was_born_a_partition: bool,
}

#[derive(Deserialize)]
pub struct Facts {
    pub oid: u32,
    pub name: SourceTable,
    pub sql: String,
    /// As `pg_class.relkind`.
    pub kind: char,
    pub is_partition: bool,
    pub is_owned: bool,
    pub may_use_schema: bool,
    pub hides_rows: bool,
    /// The id of its entry in the stream's publication.
    pub listing: Option<u32>,
    /// Whether that entry publishes every change whole.
    pub is_published: bool,
    /// The highest number that any of its columns has had.
    pub last_number: i16,
    pub has_deferrable_key: bool,
    /// Since version 18, a published table with a generated column refuses UPDATE under FULL.
    pub must_not_be_full: bool,
    pub attributes: Vec<Attribute>,
    /// The table itself comes first.
    pub members: Vec<Member>,
}

impl Facts {
    pub fn own(&self) -> &Member {
        &self.members[0]
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.attributes.iter().map(|attribute| &attribute.column)
    }

    pub fn attribute(&self, number: i16) -> Option<&Attribute> {
        let found = self.attributes.binary_search_by_key(&number, |it| it.column.number);
        found.ok().map(|index| &self.attributes[index])
    }

    pub fn key(&self) -> Vec<i16> {
        let is_key = |column: &&Column| self.own().key.contains(&column.name);
        self.columns().filter(is_key).map(|column| column.number).collect()
    }
}

#[derive(Deserialize)]
pub struct Sighting {
    /// Which of the wanted tables it is.
    pub place: usize,
    pub stamp: String,
    /// Another table has its name.
    pub is_replaced: bool,
    /// Absent if there is no such table.
    pub facts: Option<Facts>,
}

pub struct Wanted<'a> {
    /// 0 for the table that has the name.
    pub oid: u32,
    pub name: &'a SourceTable,
    /// It is not reported if it still has this stamp.
    pub stamp: &'a str,
}

impl<'a> Wanted<'a> {
    pub fn named(name: &'a SourceTable) -> Self {
        Self { oid: 0, name, stamp: "" }
    }
}

pub struct Observation {
    pub moment: Moment,
    /// How much of the log can be sent.
    pub flushed: Lsn,
    pub changed: Vec<Sighting>,
}

fn sightings_sql() -> String {
    include_str!("tables.sql").replace("{kind}", KIND)
}

impl Side {
    /// The catalog, the snapshot in which it is read, and the log's end, in one statement.
    pub async fn observe(&self, wanted: &[Wanted<'_>]) -> Result<Observation> {
        let prepare = || async {
            let sightings = sightings_sql();
            let sql = format!("SELECT {MOMENT}, pg_current_wal_flush_lsn()::text, ({sightings})");
            self.step(self.session.client.prepare(&sql)).await
        };
        let statement = self.observation.get_or_try_init(prepare).await?;
        let row = self.ask_about(statement, wanted).await?;
        let read = || {
            Some(Observation {
                moment: Moment::of(&row)?,
                flushed: Lsn::parse(row.try_get(3).ok()?)?,
                changed: serde_json::from_str(row.try_get(4).ok()?).ok()?,
            })
        };
        read().ok_or_else(|| self.garbled())
    }

    pub async fn observe_one(&self, wanted: Wanted<'_>) -> Result<(Moment, Sighting)> {
        let Observation { moment, mut changed, .. } = self.observe(&[wanted]).await?;
        Ok((moment, changed.pop().ok_or_else(|| self.garbled())?))
    }

    /// The same without the log, which a standby has no end of.
    pub async fn sight(&self, wanted: &[Wanted<'_>]) -> Result<Vec<Sighting>> {
        let statement = self.step(self.session.client.prepare(&sightings_sql())).await?;
        let row = self.ask_about(&statement, wanted).await?;
        serde_json::from_str(row.get(0)).map_err(|_| self.garbled())
    }

    /// The snapshot of a session's transaction.
    pub async fn moment_of(&self, session: &Session) -> Result<Moment> {
        let sql = format!("SELECT {MOMENT}");
        let row = self.step(session.client.query_typed_one(&sql, &[])).await?;
        Moment::of(&row).ok_or_else(|| self.garbled())
    }

    /// `None` if the type has been dropped.
    pub async fn kind(&self, (oid, modifier): (u32, i32)) -> Result<Option<Kind>> {
        let sql = format!("SELECT ({KIND})::text FROM (SELECT $1, $2) a (atttypid, atttypmod)");
        let row = self.row(&sql, &[(&oid, Type::OID), (&modifier, Type::INT4)]).await?;
        let json: Option<&str> = row.get(0);
        json.map(serde_json::from_str).transpose().map_err(|_| self.garbled())
    }

    /// Partitions are left out, since their rows count as their parent's.
    pub async fn list(&self) -> Result<SourceCatalog> {
        let sql = "WITH RECURSIVE tree (root, oid) AS ( \
              SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition \
              UNION ALL SELECT root, inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid) \
            SELECT n.nspname::text, c.relname::text, \
              sum(m.reltuples::int8) FILTER (WHERE m.relkind = 'r' AND m.reltuples >= 0)::int8 \
            FROM tree JOIN pg_class c ON c.oid = root JOIN pg_class m ON m.oid = tree.oid \
            JOIN pg_namespace n ON n.oid = c.relnamespace \
            WHERE n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, \
              'USAGE') \
              AND has_any_column_privilege(c.oid, 'SELECT') GROUP BY 1, 2";
        let listed = |row: Row| ListedTable {
            name: SourceTable { database: row.get(0), table: row.get(1) },
            rows: row.get::<_, Option<i64>>(2).map(|rows| rows as u64),
        };
        let mut tables: Vec<_> = self.rows(sql, &[]).await?.into_iter().map(listed).collect();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        let own = self.row("SELECT COALESCE(current_schema()::text, 'public')", &[]).await?.get(0);
        Ok(SourceCatalog { own, tables })
    }

    async fn ask_about(&self, statement: &Statement, wanted: &[Wanted<'_>]) -> Result<Row> {
        let oids: Vec<_> = wanted.iter().map(|it| it.oid).collect();
        // The server refuses a NUL, which no name has.
        let schemas: Vec<_> =
            wanted.iter().map(|it| it.name.database.replace('\0', "\u{fffd}")).collect();
        let names: Vec<_> =
            wanted.iter().map(|it| it.name.table.replace('\0', "\u{fffd}")).collect();
        let stamps: Vec<_> = wanted.iter().map(|it| it.stamp).collect();
        let values: [&(dyn ToSql + Sync); 5] = [&oids, &schemas, &names, &stamps, &self.name];
        self.step(self.session.client.query_one(statement, &values)).await
    }
}
