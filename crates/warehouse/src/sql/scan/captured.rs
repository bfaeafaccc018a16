//! A captured table's rows: the stock scan of its files, with the rows that count selected and the
//! stored columns mapped to the shown ones.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use datafusion::{
    catalog::Session,
    common::ScalarValue,
    datasource::{
        listing::PartitionedFile,
        physical_plan::parquet::{ParquetAccessPlan, RowGroupAccess},
        table_schema::TableSchema,
    },
    error::Result as EngineResult,
    physical_expr::expressions::{cast, col, lit},
    physical_plan::{
        ExecutionPlan, empty::EmptyExec, projection::ProjectionExec, union::UnionExec,
    },
};
use headrace_api::{
    Result,
    capture::{AFTER_FLAG, COMMIT_TIME, Facet, RECORD_ID, ShapeColumn, log_columns},
    job::{CaptureFiles, ColumnSketch, DataFile},
    problem::OrInternal,
    table::{Column, TableDefinition},
};
use tokio::{sync::OnceCell, task::spawn_blocking};

use super::{Listing, located, parquet_scan, viewed};
use crate::{
    capture::{Folder, Origin, Part, State, Workbench, whole_log},
    sql::errors::carry,
    types::{arrow_type, schema_of},
};

/// A history's rows here are its events: the base's rows as if they were logged, and the log's.
pub(super) struct Captured {
    bench: Workbench,
    pub files: CaptureFiles,
    facet: Facet,
    shown: Vec<ShapeColumn>,
    /// Found at the first scan. A log's are not kept, as they depend on the partitions.
    pieces: OnceCell<Arc<[Piece]>>,
}

struct Piece {
    part: Part,
    /// Absent if the whole file is read.
    access: Option<ParquetAccessPlan>,
}

impl Captured {
    pub fn new(bench: Workbench, files: CaptureFiles, facet: Facet) -> Self {
        Self { bench, shown: files.shapes.shown(facet), files, facet, pieces: OnceCell::new() }
    }

    pub fn definition(&self) -> TableDefinition {
        let CaptureFiles { capture, target, shapes, partition_by, .. } = &self.files;
        let of = |facet| shapes.definition(*capture, target, facet, *partition_by);
        match self.facet {
            Facet::History => {
                TableDefinition { columns: of(Facet::Log).columns, ..of(Facet::History) }
            }
            facet => of(facet),
        }
    }

    /// Stand-ins for the planner's estimates, with sketches under the shown names.
    pub fn estimated_files(&self) -> Vec<DataFile> {
        let renamed = |sketch: &ColumnSketch| {
            let column = self.shown.iter().find(|column| column.stored == sketch.name)?;
            Some(ColumnSketch { name: column.name.clone(), ..sketch.clone() })
        };
        let CaptureFiles { start, log_files, .. } = &self.files;
        let logged: u64 = log_files.iter().map(|it| it.file.rows).sum();
        let rows = match self.facet {
            Facet::History => logged,
            Facet::State => logged / 2,
            Facet::Base | Facet::Log => 0,
        };
        // Sketches of the lesser part of the rows would mislead.
        let is_typical = rows <= start.files.iter().map(|file| file.rows).sum();
        let file = |rows, columns| {
            let (name, partition) = Default::default();
            DataFile { name, partition, rows, bytes: 0, columns }
        };
        let sketched = start.files.iter().map(|it| {
            file(it.rows, it.columns.iter().filter(|_| is_typical).filter_map(renamed).collect())
        });
        sketched.chain([file(rows, Vec::new())]).collect()
    }

    /// `wanted` has some of the table's columns, and `levels` are its partition columns.
    pub async fn scan(
        &self,
        session: &dyn Session,
        listing: &Listing,
        wanted: SchemaRef,
        levels: &Fields,
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let pieces = match self.facet {
            Facet::Log => self.find(listing.files.clone()).await,
            _ => self.pieces.get_or_try_init(|| self.find(Vec::new())).await.cloned(),
        };
        let pieces = pieces.map_err(carry)?;
        // Files whose wanted columns are stored alike share a scan, whatever their shapes.
        let mut groups: Vec<(Vec<Option<Origin>>, Vec<&Piece>)> = Vec::new();
        let mut known = HashMap::new();
        for piece in pieces.iter() {
            let group = match known.entry((piece.part.shape, piece.part.is_log)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => {
                    let origins =
                        wanted.fields().iter().map(|it| self.origin(it.name(), &piece.part));
                    let origins = origins.collect::<Result<Vec<_>>>().map_err(carry)?;
                    let alike = groups.iter().position(|(own, _)| *own == origins);
                    groups.extend(alike.is_none().then_some((origins, Vec::new())));
                    *unknown.insert(alike.unwrap_or(groups.len() - 1))
                }
            };
            groups[group].1.push(piece);
        }
        let scan = |(origins, pieces): (Vec<Option<Origin>>, Vec<&Piece>)| {
            let stored = origins.iter().filter_map(|origin| match origin {
                Some(Origin::Stored(column)) => Some(column.clone()),
                _ => None,
            });
            let stored = schema_of(&Vec::from_iter(stored));
            let stored = Schema::new(Vec::from_iter(stored.fields().iter().map(viewed)));
            let schema =
                TableSchema::builder(Arc::new(stored)).with_table_partition_cols(levels.clone());
            let files =
                pieces.iter().map(|it| it.file(levels.len())).collect::<EngineResult<_>>()?;
            let rows = pieces.iter().map(|piece| piece.part.count()).sum();
            let store = pieces[0].part.file.shelf.store_url();
            mapped(
                parquet_scan(session, store, schema.build(), files, rows, None, limit)?,
                origins,
                &wanted,
            )
        };
        match groups.into_iter().map(scan).collect::<EngineResult<Vec<_>>>()? {
            scans if scans.is_empty() => Ok(Arc::new(EmptyExec::new(wanted))),
            scans => UnionExec::try_new(scans),
        }
    }

    /// `listed` are a log's files.
    async fn find(&self, listed: Vec<DataFile>) -> Result<Arc<[Piece]>> {
        let (bench, state) = (self.bench.clone(), State::of(&self.bench, &self.files));
        let (facet, CaptureFiles { log, last_record, .. }) = (self.facet, &self.files);
        let (log, last_record) = (Folder::Table(*log), *last_record);
        let work = move || {
            let parts = match facet {
                Facet::State => state.surviving()?,
                Facet::Base => state.start_parts(),
                Facet::History => [state.start_parts(), state.tail()?].concat(),
                Facet::Log => {
                    let files = listed.iter().map(|file| state.file(log, file)).collect();
                    whole_log(&bench, files, state.shapes(), last_record)?
                }
            };
            parts.into_iter().map(Piece::of).collect()
        };
        spawn_blocking(work).await.or_internal()?
    }

    /// Nothing for a partition column.
    fn origin(&self, name: &str, part: &Part) -> Result<Option<Origin>> {
        if let Some(column) = self.shown.iter().find(|column| column.name == name) {
            return Origin::of(column, &self.files.shapes.0[part.shape..]).map(Some);
        }
        let own = log_columns().into_iter().find(|column| column.name == name);
        own.map(|own| if part.is_log { Ok(Origin::Stored(own)) } else { self.in_base(&own) })
            .transpose()
    }

    /// A column of the log's own, for a row of the base.
    fn in_base(&self, column: &Column) -> Result<Origin> {
        let value = match column.name.as_str() {
            RECORD_ID => ScalarValue::from(0_i64),
            COMMIT_TIME => self.files.start.at.timestamp_micros().into(),
            AFTER_FLAG => "Y".into(),
            _ => ScalarValue::Null,
        };
        value.cast_to(&arrow_type(&column.column_type)).map(Origin::Constant).or_internal()
    }
}

impl Piece {
    fn of(part: Part) -> Result<Self> {
        let mut access = None;
        for stretch in if part.is_whole() { Vec::new() } else { part.stretches()? } {
            let rows = stretch.selection().map_or(RowGroupAccess::Scan, RowGroupAccess::Selection);
            let none = || ParquetAccessPlan::new_none(stretch.groups_in_file());
            access.get_or_insert_with(none).set(stretch.group, rows);
        }
        Ok(Self { part, access })
    }

    fn file(&self, levels: usize) -> EngineResult<PartitionedFile> {
        let stored = &self.part.file;
        let values = stored.data.partition.iter().take(levels).map(|it| it.as_str().into());
        let file = located(&stored.shelf, &stored.data)?.with_partition_values(values.collect());
        Ok(match self.access.clone() {
            Some(access) => file.with_extension(access),
            None => file,
        })
    }
}

fn mapped(
    scan: Arc<dyn ExecutionPlan>,
    origins: Vec<Option<Origin>>,
    wanted: &Schema,
) -> EngineResult<Arc<dyn ExecutionPlan>> {
    let stored = scan.schema();
    let column = |(origin, field): (Option<Origin>, &FieldRef)| {
        let kind = field.data_type();
        let value = match origin {
            Some(Origin::Stored(it)) => cast(col(&it.name, &stored)?, &stored, kind.clone())?,
            Some(Origin::Constant(value)) => lit(value.cast_to(kind)?),
            None => col(field.name(), &stored)?,
        };
        Ok((value, field.name().clone()))
    };
    let columns = origins.into_iter().zip(wanted.fields()).map(column);
    Ok(Arc::new(ProjectionExec::try_new(columns.collect::<EngineResult<Vec<_>>>()?, scan)?))
}
