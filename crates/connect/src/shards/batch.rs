//! Reading shards as one table. Each is read as of its own moment.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{LogEntry, OpenSource},
    shards::{Resolved, Shard},
    source::{Check, PREVIEW_ROWS, SourceColumn, SourceKind},
    stream::SourceCatalog,
    sync::{DatabaseReader, Reader},
    table::Column,
    words::count,
};
use tokio::runtime::Handle;

use super::{
    NAMED, in_shard,
    selecting::Selecting,
    servers::Servers,
    shape,
    turns::{self, Opening},
};
use crate::{Control, Extent, Parallelism, Sample, Scan, Source, Split, Team, source::wrong_kind};

/// How many shards are asked for their columns at a time.
const DESCRIBED_TOGETHER: usize = 4;

pub struct Shards {
    /// The reader's own comes first.
    sources: Vec<OpenSource>,
    kind: SourceKind,
    control: Control,
}

/// The data sources that have answered, and their tables.
pub(super) struct Reached {
    sources: Vec<Arc<dyn Source>>,
    pub catalogs: Vec<(String, SourceCatalog)>,
    pub servers: Servers,
}

/// One shard, and the reader for it alone.
pub(super) struct Part {
    pub shard: Shard,
    pub rows: Option<u64>,
    source: Arc<dyn Source>,
    reader: Reader,
}

struct Plan {
    /// At least one. The largest come first, so that the readers finish together.
    parts: Vec<Part>,
    selecting: Selecting,
}

impl Shards {
    /// The first data source is the one that a set need not name. Nothing is contacted yet.
    pub fn new(sources: Vec<OpenSource>, control: Control) -> Result<Self> {
        Ok(Self { kind: super::common_kind(&sources)?, sources, control })
    }

    pub(super) async fn reach(&self) -> Result<Reached> {
        let answers = try_join_all(self.sources.iter().map(|it| self.first_answer(it))).await?;
        let (sources, catalogs): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        let names = self.sources.iter().map(|source| source.name.clone());
        let servers = Servers::identify(&self.sources, &sources).await?;
        Ok(Reached { sources, catalogs: names.zip(catalogs).collect(), servers })
    }

    /// Tries a data source's addresses in turn.
    async fn first_answer(&self, of: &OpenSource) -> Result<(Arc<dyn Source>, SourceCatalog)> {
        let (mut source, mut others) = (of.clone(), of.alternatives.iter());
        loop {
            let opened = self.open(&source)?;
            match (opened.listing(true).await, others.next()) {
                (Err(problem), Some(next)) if is_unreached(&problem) => {
                    source.connection = next.clone();
                }
                (listing, _) => return Ok((opened.into(), listing?.catalog)),
            }
        }
    }

    fn open(&self, source: &OpenSource) -> Result<Box<dyn Source>> {
        crate::open(&source.clone().into(), self.control.clone())
    }

    /// `each` is what to read of each shard.
    pub(super) fn parts(
        &self,
        reached: &Reached,
        found: &Resolved,
        each: &DatabaseReader,
    ) -> Vec<Part> {
        let plain = DatabaseReader {
            shards: Vec::new(),
            shard_filters: Default::default(),
            ..each.clone()
        };
        let part = |(shard, rows): (&Shard, &Option<u64>)| {
            let nth = self.sources.iter().position(|source| source.name == shard.source)?;
            let source = reached.sources[nth].clone();
            let reader = DatabaseReader {
                source: shard.source.clone(),
                table: format!("{}.{}", source.quote(&shard.database), source.quote(&shard.table)),
                filter: each.shard_filters.get(&shard.key()).unwrap_or(&each.filter).clone(),
                ..plain.clone()
            };
            let reader = match self.kind {
                SourceKind::Postgres => Reader::Postgres(reader),
                _ => Reader::Mysql(reader),
            };
            Some(Part { shard: shard.clone(), rows: *rows, source, reader })
        };
        found.shards.iter().filter_map(part).collect()
    }

    async fn plan(&self, reader: &Reader) -> Result<Plan> {
        let (Reader::Mysql(reader) | Reader::Postgres(reader)) = reader else {
            return Err(wrong_kind(&self.sources[0].name, reader));
        };
        let reached = self.reach().await?;
        let found = reached.servers.resolve(&reader.shards, &reached.catalogs)?;
        if found.shards.is_empty() {
            return Err(super::no_shards(&reader.shards));
        } else if !found.missing.is_empty() {
            let message = format!("There is no table for {}.", super::some_of(&found.missing));
            return Err(Problem::new(ProblemKind::NotFound, message)
                .fix("Check the account's rights. To take just those that exist, write [*] for the range.")
                .field("shards"));
        }
        let selecting = Selecting::of(reader);
        let each = DatabaseReader { columns: selecting.asked.clone(), ..reader.clone() };
        let mut parts = self.parts(&reached, &found, &each);
        parts.sort_by_key(|part| Reverse(part.rows));
        Ok(Plan { parts, selecting })
    }
}

fn is_unreached(problem: &Problem) -> bool {
    matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::Unavailable)
}

pub(super) async fn describe_each(parts: &[Part]) -> Vec<Result<Vec<SourceColumn>>> {
    let mut shapes = Vec::new();
    for some in parts.chunks(DESCRIBED_TOGETHER) {
        shapes.extend(join_all(some.iter().map(|part| part.source.describe(&part.reader))).await);
    }
    shapes
}

impl Part {
    async fn scan(&self, most: Parallelism) -> Result<Scan> {
        let scan = self.source.scan(&self.reader, most, &[]).await;
        scan.map_err(|problem| in_shard(&self.shard, problem))
    }
}

impl Plan {
    /// The columns that every shard gives.
    async fn common_shape(&self) -> Result<Vec<SourceColumn>> {
        let mut shapes = Vec::new();
        for (part, shape) in self.parts.iter().zip(describe_each(&self.parts).await) {
            let shape = shape.map_err(|problem| in_shard(&part.shard, problem))?;
            shapes.push((&part.shard, self.selecting.compared(&shape)));
        }
        shapes.sort_by_key(|(shard, _)| *shard);
        let shapes = Vec::from_iter(shapes.iter().map(|(shard, shape)| (*shard, &shape[..])));
        shape::common(&shapes).map(Vec::from)
    }

    /// Refuses a shard that differs from the first. The odd one may be either, so all are compared.
    async fn check(&self, part: &Part, own: &[SourceColumn], first: &[SourceColumn]) -> Result<()> {
        let (own, first) = (self.selecting.compared(own), self.selecting.compared(first));
        let Some(how) = shape::difference(&own, &first) else { return Ok(()) };
        self.common_shape().await?;
        Err(shape::misfits(&self.parts[0].shard, &[(&part.shard, how)]))
    }

    async fn open(
        &self,
        part: &Part,
        most: Parallelism,
        first: &[SourceColumn],
    ) -> Result<Vec<Box<dyn Split>>> {
        let Scan { columns, splits, .. } = part.scan(most).await?;
        self.check(part, &columns, first).await?;
        Ok(self.selecting.layout(&part.shard, &columns, first).splits(splits))
    }

    /// Reads the shards for which `own` is true. The first gives the columns, read or not.
    async fn scan(self: Arc<Self>, most: Parallelism, own: &[bool]) -> Result<Scan> {
        let Plan { parts, selecting } = &*self;
        let each = turns::share(most, own.iter().filter(|is_own| **is_own).count());
        let for_first = if own[0] { each } else { Parallelism::up_to(1) };
        let Scan { columns: first, splits, available, extent, .. } =
            parts[0].scan(for_first).await?;
        // The job is mapped to the first shard, so a second one has to vouch for its shape.
        if let [_, .., last] = &parts[..] {
            let own = last.source.describe(&last.reader).await;
            self.check(last, &own.map_err(|it| in_shard(&last.shard, it))?, &first).await?;
        }
        let columns = selecting.columns(&parts[0].shard, &first, &available)?;
        let splits = selecting.layout(&parts[0].shard, &first, &first).splits(splits);
        let first = Arc::new(first);
        let opened: Opening = Box::new(move || Ok(splits));
        let mut shards = Vec::from_iter(own[0].then_some(opened));
        for index in (1..parts.len()).filter(|&index| own[index]) {
            let (plan, first) = (self.clone(), first.clone());
            shards.push(Box::new(move || {
                Handle::current().block_on(plan.open(&plan.parts[index], each, &first))
            }));
        }
        let splits = turns::splits(shards, most);
        let readers = match own.contains(&false) {
            true => String::new(),
            false => format!(" with {}", count(splits.len() as u64, "reader")),
        };
        let note = format!(
            "Reading {}{readers}. Each shard is read as of its own moment.",
            count(parts.len() as u64, "shard"),
        );
        let is_filtered = matches!(&parts[0].reader,
            Reader::Mysql(it) | Reader::Postgres(it) if !it.filter.trim().is_empty());
        let extent = match parts.iter().map(|part| part.rows).sum() {
            _ if parts.len() == 1 => extent,
            Some(rows) if !is_filtered => Extent::Rows(rows),
            _ => Extent::Unknown,
        };
        let (notes, available) = (vec![LogEntry::info(note)], selecting.available(&available));
        Ok(Scan { columns, splits, notes, available, extent, ..Scan::default() })
    }
}

#[async_trait]
impl Source for Shards {
    async fn test(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        for source in &self.sources {
            match self.open(source) {
                Ok(source) => checks.extend(source.test().await),
                Err(problem) => checks.push(crate::source::failed(&source.name, problem)),
            }
        }
        checks
    }

    async fn tables(&self) -> Result<Vec<String>> {
        self.open(&self.sources[0])?.tables().await
    }

    async fn describe(&self, reader: &Reader) -> Result<Vec<SourceColumn>> {
        let plan = self.plan(reader).await?;
        let columns = plan.common_shape().await?;
        plan.selecting.columns(&plan.parts[0].shard, &columns, &columns)
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        let plan = self.plan(reader).await?;
        let (mut first, mut batches, mut room) = (None, Vec::new(), PREVIEW_ROWS);
        let shown = &plan.parts[..plan.parts.len().min(NAMED)];
        for part in shown {
            let sample = part.source.preview(&part.reader, false).await;
            let sample = sample.map_err(|problem| in_shard(&part.shard, problem))?;
            let first = first.get_or_insert_with(|| sample.columns.clone());
            plan.check(part, &sample.columns, first).await?;
            let layout = plan.selecting.layout(&part.shard, &sample.columns, first);
            if let Some(mut batch) = sample.batches.into_iter().next() {
                batch.rows = batch.rows.min(room).min(PREVIEW_ROWS.div_ceil(shown.len()));
                batch.columns = batch.columns.iter().map(|it| it.slice(0, batch.rows)).collect();
                room -= batch.rows;
                batches.extend((batch.rows > 0).then(|| layout.batch(batch)).transpose()?);
            }
        }
        let first = first.unwrap_or_default();
        let columns = plan.selecting.columns(&shown[0].shard, &first, &first)?;
        let notes =
            vec![format!("The table is merged from {}.", count(plan.parts.len() as u64, "shard"))];
        Ok(Sample { columns, batches, notes, ..Sample::default() })
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, _: &[Column]) -> Result<Scan> {
        let plan = self.plan(reader).await?;
        let all = vec![true; plan.parts.len()];
        Arc::new(plan).scan(most, &all).await
    }

    async fn scan_share(
        &self,
        reader: &Reader,
        most: Parallelism,
        _: &[Column],
        team: &Team,
    ) -> Result<Scan> {
        let mut plan = self.plan(reader).await?;
        let own = super::team::deal(&mut plan.parts, team).await?;
        Arc::new(plan).scan(most, &own).await
    }
}
