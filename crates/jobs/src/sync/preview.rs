//! A source's first rows, as they are or as a job would leave them. Nothing is written.

use arrow::{
    array::{Array, AsArray},
    compute::concat,
};
use chrono::Utc;
use headrace_api::{
    Problem, Result,
    job::{Place, SyncWork},
    mask::Masking,
    problem::OrInternal,
    source::{PREVIEW_ROWS, Preview, SourceColumn},
    sync::{Channel, Fate, FileFormat, MappedRow, Reader, SyncPreview, Target, ValueType},
    table::ColumnType,
    words::count,
};
use headrace_connect::{Batch, Cells, Origin, Parallelism, Sample, Scan};
use headrace_warehouse::{mask::REDACTED, spelling::propose_type};
use tokio::task::spawn_blocking;

use super::{
    in_reader,
    lane::{Lane, Spelling},
    mapping::{Mapping, Shape},
    pairing::Targets,
    rows::{row_text, shortened, slice},
    target,
};
use crate::{Context, inspect, sources};

/// A preview shows this much of a value.
const MAX_CELL_CHARS: usize = 2000;

pub async fn preview_source(
    context: &Context,
    from: &Place,
    reader: &Reader,
    propose: bool,
) -> Result<Preview> {
    let mut sample = sample(context, from, reader, &Masking::default(), propose).await?;
    let head = joined(&sample)?;
    for index in 0..sample.columns.len() {
        let Reader::File(file) = reader else { break };
        let mut file = file.clone();
        file.format = sample.proposed.clone().unwrap_or(file.format);
        let lane = Lane::of_file(sample.columns[index].clone(), &file, index, &head.columns);
        sample.columns[index].column_type = suggested_type(&lane, reader);
    }
    let rejects: Vec<_> = sample.batches.iter().flat_map(|batch| &batch.rejects).collect();
    if let Some(first) = rejects.first() {
        let (rows, position) = (count(rejects.len() as u64, "row"), &first.position);
        let (reason, fix) = (&first.reason, &first.fix);
        sample.notes.push(format!("{rows} can't be read, first in {position}: {reason} {fix}"));
    }
    let rows = first_rows(&sample).map(|row| shown(row_text(&row.columns, 0, context.timezone)));
    let rows = rows.collect();
    let Sample { columns, proposed, sheets, notes, .. } = sample;
    Ok(Preview { columns, rows, proposed, sheets, notes })
}

pub async fn preview_job(context: &Context, work: &SyncWork) -> Result<SyncPreview> {
    let (job, zone) = (&work.job, context.timezone);
    let targets = targets(context, work).await?;
    let Start { sample, available, head } = match (&job.reader, &targets) {
        (Reader::File(_), Some(targets)) => start_of_scan(context, work, targets).await?,
        _ => start_of_sample(context, work).await?,
    };
    let lane = |index: usize| match &job.reader {
        Reader::File(file) => {
            Lane::of_file(sample.columns[index].clone(), file, index, &head.columns)
        }
        _ => Lane::plain(sample.columns[index].clone()),
    };
    let proposal = |index| suggested_type(&lane(index), &job.reader);
    let proposed: Vec<_> =
        (0..sample.columns.len()).filter(|_| targets.is_none()).map(proposal).collect();
    let shape = Shape {
        columns: &sample.columns,
        available: &available,
        head: Some(&head),
        proposed: &proposed,
    };
    let key = work.masking.step_key.as_ref();
    let mapping = Mapping::new(job, targets.unwrap_or_default(), &shape, zone, Utc::now(), key)?;

    let (mut rows, concealed) = (Vec::new(), &work.masking.concealed);
    for row in first_rows(&sample) {
        let mut row = mapping.apply(row)?;
        let fate = match (row.dirty.pop_first(), row.filtered_by) {
            (Some((_, fault)), _) => Fate::Dirty { column: fault.column, reason: fault.reason },
            (None, Some(step)) => Fate::Filtered { step: step as u32 },
            (None, None) => Fate::Written,
        };
        let mut values = row_text(&row.columns, 0, zone);
        for (value, slot) in values.iter_mut().zip(&mapping.targets.slots) {
            if slot.as_ref().is_some_and(|it| concealed.contains(&it.name)) {
                *value = Some(REDACTED.into());
            }
        }
        rows.push(MappedRow { values, fate });
    }
    for reject in sample.batches.iter().flat_map(|batch| &batch.rejects).take(PREVIEW_ROWS) {
        let fate = Fate::Dirty {
            column: None,
            reason: format!("In {}: {}", reject.position, reject.reason),
        };
        let text = if concealed.is_empty() { reject.text.clone() } else { REDACTED.into() };
        rows.push(MappedRow { values: vec![Some(text)], fate });
    }
    for row in &mut rows {
        row.values = shown(std::mem::take(&mut row.values));
        row.values.resize(mapping.lanes.len(), None);
    }
    let column = |(index, last): (usize, &Lane)| {
        let column_type = match last.declared {
            // By now its digits are plain text, which says nothing of their size.
            Some(ValueType::Double) => proposal(mapping.picks[index]),
            _ => suggested_type(last, &job.reader),
        };
        SourceColumn { column_type, ..last.column.clone() }
    };
    Ok(SyncPreview { columns: mapping.lanes.iter().enumerate().map(column).collect(), rows })
}

/// The beginning of what a job reads.
struct Start {
    sample: Sample,
    available: Vec<SourceColumn>,
    head: Batch,
}

async fn start_of_sample(context: &Context, work: &SyncWork) -> Result<Start> {
    let sample =
        sample(context, &work.from, &work.job.reader, &work.masking.exported, false).await?;
    let tells_all = match &work.job.reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) if reader.has_query() => false,
        reader => reader.column_count() == 0,
    };
    let available = if tells_all { sample.columns.clone() } else { Vec::new() };
    Ok(Start { head: joined(&sample)?, available, sample })
}

/// A file is made sense of with the target's columns at hand, so it takes a scan to see it as a run does.
async fn start_of_scan(context: &Context, work: &SyncWork, targets: &Targets) -> Result<Start> {
    let source =
        headrace_connect::open(&work.from, inspect::control(context)).map_err(in_reader)?;
    let expected = targets.expected(&work.job);
    let scan = source.scan(&work.job.reader, Parallelism::up_to(1), &expected).await;
    let Scan { columns, mut splits, available, head, .. } = scan.map_err(in_reader)?;
    let read = move || {
        let (mut batches, mut rows) = (Vec::new(), 0);
        let mut take = |batch: Batch| {
            rows += batch.rows + batch.rejects.len();
            batches.push(batch);
            if rows < PREVIEW_ROWS { Ok(()) } else { Err(Problem::cancelled()) }
        };
        match splits.pop().map(|split| split.read(&mut take)) {
            Some(Err(problem)) if rows < PREVIEW_ROWS => Err(in_reader(problem)),
            _ => Ok(batches),
        }
    };
    let batches = spawn_blocking(read).await.or_internal()??;
    let head = head.map_or_else(|| joined(&Sample::default()), Ok)?;
    Ok(Start { sample: Sample { columns, batches, ..Sample::default() }, available, head })
}

async fn sample(
    context: &Context,
    from: &Place,
    reader: &Reader,
    exported: &Masking,
    propose: bool,
) -> Result<Sample> {
    let (control, channel) = (inspect::control(context), Channel::default());
    let preview = |place| async {
        let opened = sources::open(context, place, reader, &channel, exported, &control).await?;
        opened.source.preview(reader, propose).await
    };
    sources::first_answer(context, from, preview).await.map_err(in_reader)
}

/// `None` if the job has no target yet, or it can't be reached.
async fn targets(context: &Context, work: &SyncWork) -> Result<Option<Targets>> {
    let writer = &work.job.writer;
    Ok(match (&writer.target, &work.table, &work.to) {
        (Target::Warehouse(_), Some(table), _) => {
            Some(Targets::of_table(writer, table, &work.partition)?)
        }
        (Target::Stream(_), ..) => Some(Targets::default()),
        (Target::Warehouse(_), ..) | (.., Place::None) => None,
        _ => target::connect(context, work, &inspect::control(context)).await.ok().map(|it| it.1),
    })
}

/// The type that a column's first values suggest, if it holds a file's text. Otherwise its own.
fn suggested_type(lane: &Lane, reader: &Reader) -> ColumnType {
    let Some(Spelling { head, date_format, decimal_mark, .. }) = lane.spelling.clone() else {
        return lane.kind();
    };
    let proposed =
        propose_type(&head, &FileFormat { date_format, decimal_mark, ..Default::default() });
    match lane.declared {
        // Parquet has already said that it is text.
        None if matches!(reader, Reader::File(file) if file.format.file_type.is_typed()) => {
            lane.kind()
        }
        None | Some(ValueType::Double) => proposed,
        Some(ValueType::String) => ColumnType::String,
        Some(ValueType::Long) => ColumnType::BigInt,
        Some(ValueType::Boolean) => ColumnType::Boolean,
        Some(ValueType::Date) => ColumnType::DateTime,
        Some(ValueType::Bytes) => ColumnType::Binary,
    }
}

/// All the sample's values in one batch, to judge types and spellings by.
fn joined(sample: &Sample) -> Result<Batch> {
    let batches: Vec<_> = sample.batches.iter().filter(|batch| batch.rows > 0).collect();
    let column = |index: usize| {
        let parts: Vec<&dyn Array> =
            batches.iter().map(|it| it.columns[index].values.as_ref()).collect();
        // Only text is judged, and the other types may differ from file to file.
        let is_text = parts.iter().all(|part| part.as_string_opt::<i32>().is_some());
        concat(if is_text { &parts } else { &parts[..1] }).map(Cells::from).or_internal()
    };
    let count = batches.first().map_or(0, |batch| batch.columns.len());
    let columns = (0..count).map(column).collect::<Result<_>>()?;
    let rows = batches.iter().map(|batch| batch.rows).sum();
    Ok(Batch { columns, rows, bytes: 0, origin: Origin::RowsFrom(1), rejects: Vec::new() })
}

/// Each as a batch of its own.
fn first_rows(sample: &Sample) -> impl Iterator<Item = Batch> {
    let rows = sample.batches.iter().flat_map(|it| (0..it.rows).map(|row| slice(it, row..row + 1)));
    rows.take(PREVIEW_ROWS)
}

fn shown(row: Vec<Option<String>>) -> Vec<Option<String>> {
    row.into_iter().map(|value| value.map(|text| shortened(text, MAX_CELL_CHARS))).collect()
}
