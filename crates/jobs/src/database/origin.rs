//! The database that a job copies: its tables, and a reader for each.

use std::sync::Arc;

use futures::{StreamExt, stream};
use headrace_api::{
    Problem, ProblemKind, Result,
    connector::ConnectorReader,
    database_sync::{CopyOrigin, Pick, Picks, SourceShape},
    job::{DatabaseWork, Place, Survey, SurveyedTable},
    shards::{self, Matcher},
    source::Connection,
    stream::SourceTable,
    sync::{DatabaseReader, Reader},
};
use headrace_connect::{Control, Listing, Source};

use crate::{Context, inspect};

pub struct Database<'a> {
    pub work: &'a DatabaseWork,
    /// Every table that one reader takes is read through this, and so on the same connections.
    pub source: Arc<dyn Source>,
    listing: Listing,
    control: Control,
}

impl<'a> Database<'a> {
    pub async fn open(work: &'a DatabaseWork, control: Control) -> Result<Self> {
        let own = work.sources.first().ok_or_else(|| Problem::internal("a job has no source"))?;
        let source: Arc<dyn Source> =
            headrace_connect::open(&own.clone().into(), control.clone())?.into();
        let sync = &work.sync;
        let named = sync.tables.iter().map(|choice| &choice.database);
        let matched = sync.patterns.iter().map(|pattern| &pattern.database);
        let sharded = sync.shards.iter().flat_map(|group| &group.sets).map(|set| &set.databases);
        let everywhere = named.chain(matched).chain(sharded).any(|name| !name.is_empty());
        let listing = source.listing(everywhere).await?;
        Ok(Self { work, source, listing, control })
    }

    pub fn picks(&self) -> Result<Picks> {
        self.work.sync.pick(&self.listing.catalog)
    }

    pub fn place(&self, pick: &Pick) -> Place {
        let sources = &self.work.sources;
        let CopyOrigin::Shards(sets) = &pick.origin else { return sources[0].clone().into() };
        let used = shards::sources(&self.work.sync.source, sets);
        let find = |name: &str| sources.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        Place::Shards(used.into_iter().filter_map(find).cloned().collect())
    }

    /// No columns stand for all.
    pub fn reader(&self, pick: &Pick, columns: &[String]) -> Reader {
        let own = &self.work.sources[0];
        let (table, shards) = match &pick.origin {
            CopyOrigin::Table(name) => (self.address(name), Vec::new()),
            CopyOrigin::Shards(sets) => (pick.target.clone(), sets.clone()),
        };
        let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let spelled = |it: &String| if is_plain(it) { it.clone() } else { self.source.quote(it) };
        let (source, columns) = (own.name.clone(), columns.iter().map(spelled).collect());
        if let Connection::Connector(at) = &own.connection {
            let (connector, usual) = (at.connector.clone(), ConnectorReader::default());
            return Reader::Connector(ConnectorReader {
                connector,
                source,
                table,
                columns,
                ..usual
            });
        }
        let zero_dates_as_null = self.work.sync.zero_dates_as_null;
        let usual = DatabaseReader { with_invisible: true, ..DatabaseReader::default() };
        let reader = DatabaseReader { source, table, columns, shards, zero_dates_as_null, ..usual };
        match own.connection {
            Connection::Postgres(_) => Reader::Postgres(reader),
            _ => Reader::Mysql(reader),
        }
    }

    pub async fn shape(&self, pick: &Pick) -> Result<SourceShape> {
        let (reader, catalog) = (self.reader(pick, &[]), &self.listing.catalog);
        let (columns, comment) = match &pick.origin {
            CopyOrigin::Table(name) => {
                (self.source.describe(&reader).await?, self.listing.comments.get(&self.full(name)))
            }
            CopyOrigin::Shards(sets) => {
                let (own, place) = (&self.work.sync.source, self.place(pick));
                let merged = headrace_connect::open(&place, self.control.clone())?;
                let matcher = Matcher::new(sets, own)?;
                let mut names = catalog.tables.iter().map(|table| &table.name);
                let first = names.find(|name| matcher.matches(own, &catalog.own, name));
                (
                    merged.describe(&reader).await?,
                    first.and_then(|it| self.listing.comments.get(it)),
                )
            }
        };
        Ok(SourceShape { comment: comment.cloned().unwrap_or_default(), columns })
    }

    fn full(&self, name: &SourceTable) -> SourceTable {
        let own = &self.listing.catalog.own;
        let database = if name.database.is_empty() { own } else { &name.database };
        SourceTable { database: database.clone(), table: name.table.clone() }
    }

    fn address(&self, name: &SourceTable) -> String {
        if self.is_connector() {
            return name.to_string();
        }
        let SourceTable { database, table } = self.full(name);
        format!("{}.{}", self.source.quote(&database), self.source.quote(&table))
    }

    pub fn is_connector(&self) -> bool {
        matches!(self.work.sources[0].connection, Connection::Connector(_))
    }
}

/// Lists and describes the tables that a sync picks.
pub async fn survey(context: &Context, work: &DatabaseWork) -> Result<Survey> {
    let database = &Database::open(work, inspect::control(context)).await?;
    let Picks { tables, unmatched, .. } = database.picks()?;
    let describe = |pick: Pick| async move {
        let (shape, problem) = match database.shape(&pick).await {
            Ok(shape) => (shape, None),
            Err(problem) => (SourceShape::default(), Some(problem)),
        };
        SurveyedTable { pick, shape, problem }
    };
    let mut described = stream::iter(tables).map(describe).buffered(work.sync.connections as usize);
    let mut tables = Vec::new();
    while let Some(table) = described.next().await {
        match table.problem {
            Some(problem) if problem.kind == ProblemKind::Cancelled => return Err(problem),
            _ => tables.push(table),
        }
    }
    Ok(Survey { tables, unmatched })
}
