//! From a source's batch to the target's rows: declared types, then steps, then conversion.

use chrono_tz::Tz;
use headrace_api::{
    Result, Secret, Timestamp,
    job::LogEntry,
    source::SourceColumn,
    sync::{Reader, SyncJob},
    table::{Column, ColumnType},
};
use headrace_connect::Batch;

use super::{
    conversion::Conversion,
    declared::Declared,
    drift::{self, Selection},
    lane::Lane,
    pairing::Targets,
    rows::Rows,
    steps::{Origins, Steps},
    zero_dates,
};

/// What a source says of itself before it is read.
pub struct Shape<'a> {
    pub columns: &'a [SourceColumn],
    pub available: &'a [SourceColumn],
    pub head: Option<&'a Batch>,
    /// For a job that has no target yet, the type that each of `columns` would be given.
    pub proposed: &'a [ColumnType],
}

/// The same batch always gives the same rows, unless a step draws random numbers.
pub struct Mapping {
    /// The columns that the job takes from the source.
    pub read: Vec<SourceColumn>,
    /// Where they are among the source's.
    pub picks: Vec<usize>,
    /// Those read and then those computed, as the steps leave them.
    pub lanes: Vec<Lane>,
    pub targets: Targets,
    pub conversion: Conversion,
    pub warnings: Vec<LogEntry>,
    nulls_zero_dates: bool,
    declared: Declared,
    steps: Steps,
}

impl Mapping {
    /// `now` is the current time to the job's steps, and `key` that of its mask steps.
    pub fn new(
        job: &SyncJob,
        targets: Targets,
        source: &Shape,
        zone: Tz,
        now: Timestamp,
        key: Option<&Secret>,
    ) -> Result<Self> {
        if source.columns.is_empty() {
            return Self::of_nothing(targets, zone);
        }
        let Selection { picks, mut warnings } =
            drift::select(job, &targets, source.columns, source.available)?;
        let read: Vec<_> = picks.iter().map(|&index| source.columns[index].clone()).collect();
        targets.check_pairs(job, &read)?;
        warnings
            .extend(targets.note_on_positions(job, &read).filter(|_| !source.available.is_empty()));
        let lane = |(&index, column): (&usize, &SourceColumn)| match &job.reader {
            Reader::File(file) => {
                let head = source.head.map_or(&[][..], |head| &head.columns);
                Lane::of_file(column.clone(), file, index, head)
            }
            _ => Lane::plain(column.clone()),
        };
        let mut lanes: Vec<_> = picks.iter().zip(&read).map(lane).collect();
        let proposal = |&index: &usize| Some(Column::new("", source.proposed.get(index)?.clone()));
        let proposed: Vec<_> = picks.iter().map(proposal).collect();
        let bound_for = if targets.has_types { &targets.slots } else { &proposed };
        let declared = Declared::new(&mut lanes, bound_for, zone)?;
        let steps = Steps::new(&job.steps, &mut lanes, bound_for, zone, now, key)?;
        let conversion = Conversion::new(&lanes, &targets, zone)?;
        let nulls_zero_dates = matches!(&job.reader, Reader::Mysql(it) if it.zero_dates_as_null);
        Ok(Self {
            read,
            picks,
            lanes,
            targets,
            conversion,
            warnings,
            nulls_zero_dates,
            declared,
            steps,
        })
    }

    /// An empty file tells no columns and gives no rows, but its target is still written.
    fn of_nothing(targets: Targets, zone: Tz) -> Result<Self> {
        let lane = |slot: &Option<Column>| {
            let name = slot.as_ref().map_or("", |column| &column.name);
            Lane::plain(SourceColumn::new(name, "text", ColumnType::String))
        };
        Ok(Self {
            read: Vec::new(),
            picks: Vec::new(),
            lanes: targets.slots.iter().map(lane).collect(),
            conversion: Conversion::new(&[], &targets, zone)?,
            targets,
            warnings: Vec::new(),
            nulls_zero_dates: false,
            declared: Declared::new(&mut [], &[], zone)?,
            steps: Steps::default(),
        })
    }

    /// Takes a batch as its source gave it all the way.
    pub fn apply(&self, mut batch: Batch) -> Result<Rows> {
        if batch.rows > 0 {
            batch.columns = self.picks.iter().map(|&index| batch.columns[index].clone()).collect();
        }
        let nulled =
            if self.nulls_zero_dates { zero_dates::to_null(&mut batch.columns) } else { 0 };
        let mut rows = self.step(batch)?;
        rows.zero_dates = nulled;
        if self.steps.are_random() {
            rows.drawn = rows.columns.clone();
        }
        self.conversion.apply(&mut rows)?;
        Ok(rows)
    }

    /// Takes rows that have remained once: their columns in `read`, and then any that were drawn.
    pub fn replay(&self, mut batch: Batch, conversion: &Conversion) -> Result<Rows> {
        let drawn = batch.columns.split_off(self.read.len());
        let mut rows = if drawn.is_empty() { self.step(batch)? } else { Rows::new(batch) };
        if !drawn.is_empty() {
            rows.columns = drawn;
        }
        conversion.apply(&mut rows)?;
        Ok(rows)
    }

    fn step(&self, batch: Batch) -> Result<Rows> {
        let mut rows = Rows::new(batch);
        if rows.remaining > 0 {
            self.declared.apply(&mut rows)?;
            self.steps.apply(&mut rows)?;
        }
        Ok(rows)
    }

    /// For each of `lanes`, those of `read` that its values come from.
    pub fn origins(&self) -> Vec<Origins> {
        self.steps.origins(self.read.len())
    }

    /// The positions in `lanes` of the columns that are written.
    pub fn written(&self) -> Vec<usize> {
        self.targets.written(self.lanes.len())
    }
}
