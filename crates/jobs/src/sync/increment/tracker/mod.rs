//! Follows the rows of a run by cursor: which of them are new, and where the next run starts.

mod handover;

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Mutex,
};

use arrow::{
    array::{AsArray, Int64Array},
    compute::partition,
};
use headrace_api::{
    Problem, ProblemKind, Result,
    cursor::{CursorState, Position},
    job::LogEntry,
    problem::OrInternal,
    words::{count, grouped},
};
use headrace_connect::Batch;
use serde::{Deserialize, Serialize};

pub use self::handover::Tracked;
use super::{
    digest::{self, RowDigests},
    seen::{Entry, MAX_ENTRIES},
    sieve::Marker,
};
use crate::Host;

pub struct Rules {
    pub marker: Marker,
    /// Where the origin columns are, if the job reads shards.
    pub origins: Vec<usize>,
    /// The columns by which the next run knows a row again.
    pub identity: Vec<usize>,
    /// Those by which this run does, if it remembers any.
    pub earlier_identity: Option<Vec<usize>>,
    /// The least value that is wanted of each shard. Any other shard is read whole.
    pub lower: HashMap<String, i64>,
    pub overlap: i64,
    /// The greatest value that moves the cursor.
    pub latest: i64,
    pub skips_past: bool,
    /// Whether only the rows without a value count as loaded.
    pub is_rewound: bool,
    /// Whether a user has said that the job may go on from the cursor as it is.
    pub is_vouched: bool,
}

pub struct Tracker {
    rules: Rules,
    /// With the positions that the run started from.
    next: CursorState,
    /// How many rows each of `Progress::earlier` stands for.
    times: Vec<u32>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// In order, each with how many such rows have not come by again yet.
    earlier: Vec<(Entry, u32)>,
    shards: HashMap<String, Shard>,
    /// The sum of the shards' `recent`, and what it may grow to before they are pruned.
    held: usize,
    room: usize,
    is_overfull: bool,
    repeats: u64,
    from_future: u64,
}

impl Progress {
    fn give_up_remembering(&mut self) {
        self.shards.values_mut().for_each(|shard| shard.recent = Vec::new());
        self.is_overfull = true;
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Shard {
    greatest: Option<i64>,
    /// The value and digest of each row that the next run may read again. NULL counts as greatest.
    recent: Vec<(i64, u64)>,
}

impl Tracker {
    /// `seen` is in order.
    pub fn new(rules: Rules, next: CursorState, seen: Vec<Entry>) -> Self {
        let earlier = seen.chunk_by(Entry::eq).map(|same| (same[0], same.len() as u32));
        let progress = Progress { earlier: earlier.collect(), ..Progress::default() };
        let times = progress.earlier.iter().map(|(_, times)| *times).collect();
        Self { rules, next, times, progress: Mutex::new(progress) }
    }

    /// Which of a batch's rows are new.
    pub fn choose(&self, batch: &Batch) -> Result<Vec<bool>> {
        let values = self.rules.marker.values(batch)?;
        self.rules.marker.check_text(batch, &values)?;
        let origins = self.rules.origins.iter().map(|&index| batch.columns[index].values.clone());
        let origins: Vec<_> = origins.collect();
        let runs = match origins.is_empty() {
            true => Vec::from_iter(Some(0..batch.rows)),
            false => partition(&origins).or_internal()?.ranges(),
        };
        let mut keep = vec![false; batch.rows];
        for rows in runs {
            let shard = origins.iter().map(|names| names.as_string::<i32>().value(rows.start));
            let shard = shard.collect::<Vec<_>>().join("/");
            self.choose_of_shard(batch, &values, &shard, rows, &mut keep)?;
        }
        Ok(keep)
    }

    fn choose_of_shard(
        &self,
        batch: &Batch,
        values: &Int64Array,
        shard: &str,
        rows: Range<usize>,
        keep: &mut [bool],
    ) -> Result<()> {
        let rules = &self.rules;
        let lower = rules.lower.get(shard).copied().unwrap_or(i64::MIN);
        let values = values.slice(rows.start, rows.len());
        let wanted = rows.zip(&values).filter(|(_, value)| value.is_none_or(|it| it >= lower));
        let wanted: Vec<(usize, Option<i64>)> = wanted.collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let known = || wanted.iter().filter_map(|(_, value)| *value);
        let from_future = known().filter(|&value| value > rules.latest).count() as u64;
        let floor = self.raise(shard, known().filter(|&value| value <= rules.latest).max())?;

        let mut digests = RowDigests::new(&batch.columns, &rules.identity)?;
        let other = rules.earlier_identity.as_ref().filter(|&earlier| *earlier != rules.identity);
        let mut other = other.map(|picks| RowDigests::new(&batch.columns, picks)).transpose()?;
        let (mut recent, mut asked) = (Vec::new(), Vec::new());
        for &(row, value) in &wanted {
            let is_due_again = rules.is_rewound && value.is_some();
            let value = value.unwrap_or(i64::MAX);
            let own = (value >= floor).then(|| digests.of(row));
            recent.extend(own.map(|digest| (value, digest)));
            keep[row] = !rules.skips_past;
            if rules.earlier_identity.is_some() && !is_due_again {
                let earlier = other.as_mut().map(|other| other.of(row)).or(own);
                asked.push((row, earlier.unwrap_or_else(|| digests.of(row))));
            }
        }

        let progress = &mut *self.progress.lock().or_internal()?;
        let mark = digest::of_bytes(shard.as_bytes());
        for (row, digest) in asked {
            let found = progress.earlier.binary_search_by_key(&(mark, digest), |(entry, _)| *entry);
            if let Some(index) = found.ok().filter(|&index| progress.earlier[index].1 > 0) {
                progress.earlier[index].1 -= 1;
                (keep[row], progress.repeats) = (false, progress.repeats + 1);
            }
        }
        progress.from_future += from_future;
        self.remember(progress, shard, recent)
    }

    /// Notes a value of a shard, and gives the least that the next run will read, as of now.
    fn raise(&self, shard: &str, value: Option<i64>) -> Result<i64> {
        let mut progress = self.progress.lock().or_internal()?;
        let own = progress.shards.entry(shard.into()).or_default();
        own.greatest = own.greatest.max(value);
        Ok(self.floor(shard, own))
    }

    fn position(&self, shard: &str, read: &Shard) -> Option<Position> {
        let value = read.greatest.max(self.next.positions.get(shard).map(|it| it.value))?;
        let floor = Some(value.saturating_sub(self.rules.overlap));
        Some(Position { value, floor: floor.max(self.rules.lower.get(shard).copied()) })
    }

    fn floor(&self, shard: &str, read: &Shard) -> i64 {
        self.position(shard, read).and_then(|position| position.floor).unwrap_or(i64::MIN)
    }

    fn remember(
        &self,
        progress: &mut Progress,
        shard: &str,
        recent: Vec<(i64, u64)>,
    ) -> Result<()> {
        if progress.is_overfull {
            return Ok(());
        }
        progress.held += recent.len();
        progress.shards.entry(shard.into()).or_default().recent.extend(recent);
        if progress.held > progress.room { self.prune(progress) } else { Ok(()) }
    }

    fn prune(&self, progress: &mut Progress) -> Result<()> {
        for (name, shard) in &mut progress.shards {
            let floor = self.floor(name, shard);
            shard.recent.retain(|&(value, _)| value >= floor);
        }
        progress.held = progress.shards.values().map(|shard| shard.recent.len()).sum();
        progress.room = progress.held + (progress.held / 4).max(1 << 16);
        if progress.held <= MAX_ENTRIES {
            return Ok(());
        }
        if self.next.appends {
            let (most, name) = (grouped(MAX_ENTRIES as u64), &self.rules.marker.name);
            let message = format!("More than {most} rows lie in the overlap, or have no `{name}`.");
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Shorten the overlap, or merge by key, which needs to remember no rows.")
                .field("increment.rule.overlap"));
        }
        progress.give_up_remembering();
        Ok(())
    }

    /// The cursor after the run, and what it remembers.
    pub fn finish(&self, host: &dyn Host) -> Result<(CursorState, Vec<Entry>)> {
        let mut progress = std::mem::take(&mut *self.progress.lock().or_internal()?);
        self.check_not_renamed(&progress)?;
        self.prune(&mut progress)?;
        self.report(&progress, host);
        let read = progress.shards.keys().map(|name| digest::of_bytes(name.as_bytes()));
        let read: HashSet<_> = read.collect();
        // A shard that gave no row may only be away for now.
        let away = progress.earlier.into_iter().filter(|((shard, _), _)| !read.contains(shard));
        let mut entries: Vec<_> =
            away.flat_map(|(entry, times)| std::iter::repeat_n(entry, times as usize)).collect();
        let mut state = self.next.clone();
        for (name, shard) in progress.shards {
            let mark = digest::of_bytes(name.as_bytes());
            entries.extend(shard.recent.iter().map(|&(_, digest)| (mark, digest)));
            if let Some(mut position) = self.position(&name, &shard) {
                if progress.is_overfull {
                    position.floor = position.value.checked_add(1);
                }
                state.positions.insert(name, position);
            }
        }
        Ok((state, entries))
    }

    /// A shard that is now reached through another data source looks new, and would be loaded again.
    fn check_not_renamed(&self, progress: &Progress) -> Result<()> {
        let known = &self.next.positions;
        let gone = known.keys().filter(|name| !progress.shards.contains_key(*name));
        let gone: HashMap<_, _> =
            gone.filter_map(|name| name.split_once('/').map(|(was, table)| (table, was))).collect();
        let mut new = progress.shards.keys().filter(|name| !known.contains_key(*name));
        let renamed = new.find_map(|name| {
            let (source, table) = name.split_once('/')?;
            Some((table, gone.get(table)?, source))
        });
        let Some((table, was, source)) = renamed.filter(|_| !self.rules.is_vouched) else {
            return Ok(());
        };
        Err(Problem::conflict(format!(
            "The shard `{}` came from `{was}`, and now comes from `{source}`. Loading it again \
             could double its rows.",
            table.replacen('/', ".", 1)
        ))
        .fix(format!(
            "Read it through `{was}`, or truncate the target. If it is another table, go on with \
             `headrace cursor reset TABLE --keep`."
        ))
        .field("increment"))
    }

    fn report(&self, progress: &Progress, host: &dyn Host) {
        let name = &self.rules.marker.name;
        if progress.repeats > 0 {
            let rows = count(progress.repeats, "row");
            host.log(LogEntry::info(format!("Loaded before, and so left out: {rows}.")));
        }
        if progress.from_future > 0 {
            host.log(LogEntry::warn(format!(
                "In {}, `{name}` lies in the future. Such rows don't move the cursor.",
                count(progress.from_future, "row")
            )));
        }
        if progress.shards.is_empty() && !self.rules.lower.is_empty() {
            host.log(LogEntry::warn(format!(
                "The source has no row at or near the cursor. If `{name}` has started again from a \
                 lower value, reset the cursor."
            )));
        }
    }
}
