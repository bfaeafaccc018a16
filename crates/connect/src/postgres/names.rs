//! Names as users type them.

use std::collections::HashSet;

use headrace_api::{Problem, ProblemKind, Result};
pub use postgres_protocol::escape::escape_identifier as quote;
use tokio_postgres::{Row, types::Type};

use super::{errors, server::Session};

const RELATIONS: &str = "SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), \
    c.oid, c.relkind::text, format('%I.%I', n.nspname, c.relname) \
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')";
/// This uses the catalog's index, where the other reads all of the catalog for each table.
const NAMED_EXACTLY: &str = "c.relname = ANY($1::name[])";
const NAMED_IN_ANY_CASE: &str = "lower(c.relname) IN (SELECT lower(unnest($1)::name))";

pub struct Relation {
    schema: String,
    name: String,
    on_search_path: bool,
    pub oid: u32,
    pub is_view: bool,
    /// With its schema, and quoted where it has to be.
    pub sql: String,
}

impl From<Row> for Relation {
    fn from(row: Row) -> Self {
        Self {
            schema: row.get(0),
            name: row.get(1),
            on_search_path: row.get(2),
            oid: row.get(3),
            is_view: row.get::<_, &str>(4) == "v",
            sql: row.get(5),
        }
    }
}

/// One name. In double quotes it is exact, and without them its case may be off.
pub struct Typed {
    pub name: String,
    is_quoted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Exact,
    /// As PostgreSQL reads a name without quotes.
    Folded,
    AnyCase,
}

impl Typed {
    pub fn new(text: &str) -> Self {
        let inner = text.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        match inner.filter(|inner| !inner.replace("\"\"", "").contains('"')) {
            Some(inner) => Self { name: inner.replace("\"\"", "\""), is_quoted: true },
            None => Self { name: text.trim().into(), is_quoted: false },
        }
    }

    /// The one item that this name means.
    pub fn pick<'a, T>(&self, items: &'a [T], name: impl Fn(&T) -> &str) -> Option<&'a T> {
        best(items.iter().filter_map(|item| Some((self.likeness(name(item))?, item))))
    }

    fn likeness(&self, name: &str) -> Option<Likeness> {
        let lower = |text: &'_ str| text.to_lowercase();
        match () {
            () if self.name == name => Some(Likeness::Exact),
            () if self.is_quoted || self.name.len() != name.len() => None,
            () if self.name.to_ascii_lowercase() == name => Some(Likeness::Folded),
            () => (lower(&self.name) == lower(name)).then_some(Likeness::AnyCase),
        }
    }
}

/// The item of the lowest rank, unless another has the same.
fn best<R: Ord, T>(ranked: impl Iterator<Item = (R, T)>) -> Option<T> {
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by(|a, b| b.0.cmp(&a.0));
    let (rank, item) = ranked.pop()?;
    ranked.last().is_none_or(|(next, _)| *next != rank).then_some(item)
}

/// The tables and views that the role may use, as `find` takes them. Partitions are left out.
pub async fn tables(session: &Session, object: &str) -> Result<Vec<String>> {
    let sql = format!(
        "{RELATIONS} AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)' \
         AND has_schema_privilege(n.oid, 'USAGE') \
         AND has_any_column_privilege(c.oid, 'SELECT, INSERT') ORDER BY 3 DESC, 1, 2"
    );
    let rows = session.client.query_typed(&sql, &[]).await;
    let rows = rows.map_err(|error| errors::on_table(&error, object))?;
    let mut taken = HashSet::new();
    let name = |Relation { schema, name, on_search_path, .. }| {
        let plain = if on_search_path { name.clone() } else { format!("{schema}.{name}") };
        let is_clear = !plain.contains('"') && name.trim() == name && taken.insert(plain.clone());
        if is_clear { plain } else { format!("{}.{}", quote(&schema), quote(&name)) }
    };
    Ok(rows.into_iter().map(Relation::from).map(name).collect())
}

/// Finds `table` or `schema.table`. A table whose own name has a dot comes first.
pub async fn find(session: &Session, text: &str) -> Result<Option<Relation>> {
    let dots = text.match_indices('.').take(8);
    let split = |(dot, _)| (Some(Typed::new(&text[..dot])), Typed::new(&text[dot + 1..]));
    let readings: Vec<_> = [(None, Typed::new(text))].into_iter().chain(dots.map(split)).collect();
    let names: Vec<_> = readings.iter().map(|(_, table)| table.name.as_str()).collect();
    let rank = |relation: &Relation| {
        let ranks = readings.iter().enumerate().filter_map(|(place, (schema, table))| {
            let schema = match schema {
                Some(schema) => schema.likeness(&relation.schema)?,
                None => relation.on_search_path.then_some(Likeness::Exact)?,
            };
            Some((table.likeness(&relation.name)?, schema, place))
        });
        ranks.min()
    };
    let mut ranked = Vec::new();
    for condition in [NAMED_EXACTLY, NAMED_IN_ANY_CASE] {
        let sql = format!("{RELATIONS} AND {condition}");
        let rows = session.client.query_typed(&sql, &[(&names, Type::TEXT_ARRAY)]).await;
        let rows = rows.map_err(|error| errors::on_table(&error, text))?.into_iter();
        ranked = rows.map(Relation::from).filter_map(|it| Some((rank(&it)?, it))).collect();
        if ranked.iter().any(|((table, ..), _)| *table == Likeness::Exact) {
            break;
        }
    }
    Ok(best(ranked.into_iter()))
}

pub async fn require(session: &Session, text: &str) -> Result<Relation> {
    if let Some(relation) = find(session, text).await? {
        return Ok(relation);
    }
    let (text, known) = (text.trim(), tables(session, text).await?);
    let elsewhere = known.iter().find(|name| name.ends_with(&format!(".{text}")));
    Err(Problem::new(ProblemKind::NotFound, format!("There is no table `{text}`."))
        .fix("Check its spelling. Write `schema.table` for one that is not on the search path.")
        .suggest(elsewhere.map_or(text, String::as_str), known.iter().map(String::as_str))
        .field("table"))
}
