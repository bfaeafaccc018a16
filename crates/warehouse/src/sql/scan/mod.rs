//! A table as the engine reads it: the catalog's file list over the stock Parquet scan.

mod captured;
mod granted;
mod listing;
mod masked;
mod sifted;
mod summary;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use chrono::DateTime;
use datafusion::{
    catalog::{Session, TableProvider},
    common::{
        ScalarValue, Statistics, TableReference, project_schema, stats::Precision,
        tree_node::TreeNode,
    },
    datasource::{
        DefaultTableSource,
        listing::PartitionedFile,
        physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource},
        provider_as_source,
        source::DataSourceExec,
        table_schema::TableSchema,
    },
    error::Result,
    execution::object_store::ObjectStoreUrl,
    logical_expr::{
        Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType,
    },
    object_store::ObjectMeta,
    physical_plan::{ExecutionPlan, empty::EmptyExec},
};
use headrace_api::{
    capture::Facet,
    job::{CaptureFiles, DataFile, TableName, TableRef, TableSnapshot, TableState},
    table::Column,
};
use parquet::arrow::RowNumber;

pub(super) use self::masked::{MaskFunction, is_mask, masked, masked_outputs};
pub(super) use self::summary::Summary;
use self::{
    captured::Captured,
    listing::{Listing, Source},
};
pub(super) use self::{granted::Granted, sifted::Sieve};
use super::{Catalog, errors::Planned, row_filter::RowFilter};
use crate::{
    capture::Workbench,
    depot::{Depot, Shelf, TAIL_BYTES},
    types::{arrow_type, file_schema},
};

/// The column that tells each row's file, by its index in the snapshot. No SQL can spell it.
pub(super) const FILE_COLUMN: &str = "File";
/// The column that tells each row's place in its file.
pub(super) const ROW_COLUMN: &str = "Row";

/// The estimate under a row filter, since a plan would show what the files tell of other rows.
const SIFTED_ROWS: u64 = 10_000_000;

pub(super) struct Table {
    pub table: TableRef,
    pub version: u64,
    source: Source,
    /// By the filters that they were made for.
    listings: Mutex<HashMap<Vec<Expr>, Arc<Listing>>>,
    shelf: Shelf,
    schema: TableSchema,
    /// Reads the rows in place of the listed files, which then serve estimates and pruning.
    captured: Option<Captured>,
    row_filter: Option<Arc<RowFilter>>,
}

impl Table {
    pub fn new(storage: &Depot, catalog: &Arc<dyn Catalog>, state: TableState) -> Self {
        let TableState { table, version, .. } = state;
        let source = Source::Catalog { catalog: catalog.clone(), table: table.id, version };
        Self::with(storage, table, version, source, false)
    }

    /// Just the snapshot's files.
    pub fn pinned(storage: &Depot, snapshot: TableSnapshot) -> Self {
        Self::with(storage, snapshot.table, snapshot.version, Source::Known(snapshot.files), false)
    }

    /// Just the snapshot's files, with [`FILE_COLUMN`] and [`ROW_COLUMN`] as the last columns.
    pub fn numbered(storage: &Depot, mut snapshot: TableSnapshot) -> Self {
        for (index, file) in snapshot.files.iter_mut().enumerate() {
            file.partition.push(index.to_string());
        }
        Self::with(storage, snapshot.table, snapshot.version, Source::Known(snapshot.files), true)
    }

    /// One of a captured table's names. For its history, these are the events that make that.
    pub fn captured(
        bench: Workbench,
        catalog: &Arc<dyn Catalog>,
        state: &TableState,
        files: CaptureFiles,
        facet: Facet,
    ) -> Self {
        let (storage, captured) = (bench.storage.clone(), Captured::new(bench, files, facet));
        let CaptureFiles { log, log_version, .. } = captured.files;
        let source = match facet {
            Facet::Log => {
                Source::Catalog { catalog: catalog.clone(), table: log, version: log_version }
            }
            _ => Source::Known(captured.estimated_files()),
        };
        let table = TableRef { definition: captured.definition(), ..state.table.clone() };
        Self {
            captured: Some(captured),
            ..Self::with(&storage, table, state.version, source, false)
        }
    }

    fn with(
        storage: &Depot,
        table: TableRef,
        version: u64,
        source: Source,
        numbered: bool,
    ) -> Self {
        let definition = &table.definition;
        let number = |name| numbered.then(|| Field::new(name, DataType::Int64, false));
        let level = |it: &Column| Field::new(&it.name, arrow_type(&it.column_type), false);
        let levels = definition.partition_columns.iter().map(level).chain(number(FILE_COLUMN));
        let row = number(ROW_COLUMN).map(|field| field.with_extension_type(RowNumber));
        let stored = Vec::from_iter(file_schema(definition).fields().iter().map(viewed));
        let schema = TableSchema::builder(Arc::new(Schema::new(stored)))
            .with_table_partition_cols(Vec::from_iter(levels))
            .with_virtual_columns(Vec::from_iter(row))
            .build();
        let (shelf, listings) = (storage.shelf(table.id), Mutex::default());
        Self { table, version, source, listings, shelf, schema, captured: None, row_filter: None }
    }

    /// Just the rows that pass a grant's filter.
    pub fn sifted(self, row_filter: Option<Arc<RowFilter>>) -> Self {
        Self { row_filter, ..self }
    }

    /// A plan that reads all of it.
    pub fn scanned(self: Arc<Self>, name: &TableName) -> headrace_api::Result<LogicalPlan> {
        let reference = TableReference::partial(name.schema.as_str(), name.table.as_str());
        let scan = LogicalPlanBuilder::scan(reference, provider_as_source(self), None);
        scan.and_then(LogicalPlanBuilder::build).planned()
    }

    /// The table that a plan's scan reads.
    pub fn of(scan: &TableScan) -> Option<&Self> {
        scan.source.downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
    }

    /// Finds the files that a scan with these filters reads, so that [`Self::summary`] knows them.
    pub async fn prepare(&self, session: &dyn Session, filters: &[Expr]) -> Result<()> {
        self.listing(session, filters).await.map(drop)
    }

    pub fn summary(&self, filters: &[Expr]) -> Option<Summary> {
        if self.row_filter.is_some() {
            return Some(Summary { rows: SIFTED_ROWS, ..Summary::default() });
        }
        self.listings().get(filters).map(|listing| listing.summary.clone())
    }

    async fn listing(&self, session: &dyn Session, filters: &[Expr]) -> Result<Arc<Listing>> {
        if let Some(known) = self.listings().get(filters) {
            return Ok(known.clone());
        }
        let listing =
            self.source.list(session, self.schema.table_partition_cols(), filters).await?;
        Ok(self.listings().entry(filters.to_vec()).or_insert(Arc::new(listing)).clone())
    }

    fn listings(&self) -> MutexGuard<'_, HashMap<Vec<Expr>, Arc<Listing>>> {
        self.listings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn files(&self, listing: &Listing) -> Result<Vec<PartitionedFile>> {
        let file = |(index, file): (usize, &DataFile)| {
            let values = listing.levels.iter().map(|it| ScalarValue::try_from_array(it, index));
            let values = values.collect::<Result<_>>()?;
            Ok(located(&self.shelf, file)?.with_partition_values(values))
        };
        listing.files.iter().enumerate().map(file).collect()
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table.full_name())
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Takes the filters on partition columns. Others reach the scan later, through the physical plan.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            let columns = filter.column_refs();
            let levels = self.schema.table_partition_cols();
            let on_levels = !columns.is_empty()
                && columns.iter().all(|column| levels.find(&column.name).is_some())
                && (self.row_filter.is_none() || sifted::is_harmless(filter)?);
            let has_subquery = filter.exists(|expr| {
                Ok(matches!(expr, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)))
            })?;
            Ok(if on_levels && !has_subquery && !filter.is_volatile() && !filter.contains_outer() {
                TableProviderFilterPushDown::Exact
            } else {
                TableProviderFilterPushDown::Unsupported
            })
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(filter) = &self.row_filter else {
            return self.every_row(session, projection, filters, limit).await;
        };
        let sieve = Sieve::new(filter, &self.schema(), projection)?;
        let rows = self.every_row(session, Some(&sieve.read), filters, None).await?;
        sieve.above(rows)
    }
}

impl Table {
    async fn every_row(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let listing = self.listing(session, filters).await?;
        let wanted = project_schema(&self.schema(), projection)?;
        if let Some(captured) = &self.captured {
            let levels = self.schema.table_partition_cols();
            return captured.scan(session, &listing, wanted, levels, limit).await;
        }
        if listing.files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(wanted)));
        }
        let (files, rows) = (self.files(&listing)?, listing.summary.rows as usize);
        let (store, schema) = (self.shelf.store_url(), self.schema.clone());
        parquet_scan(session, store, schema, files, rows, projection.cloned(), limit)
    }
}

fn parquet_scan(
    session: &dyn Session,
    store: ObjectStoreUrl,
    schema: TableSchema,
    files: Vec<PartitionedFile>,
    rows: usize,
    projection: Option<Vec<usize>>,
    limit: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    // An exact number of rows is what answers `count(*)` without opening a file.
    let statistics =
        Statistics::new_unknown(schema.table_schema()).with_num_rows(Precision::Exact(rows));
    let mut source = ParquetSource::new(schema);
    if store != ObjectStoreUrl::local_filesystem() {
        // One request for a footer, not two.
        source = source.with_metadata_size_hint(TAIL_BYTES as usize);
    }
    let groups = FileGroup::new(files).split_files(session.config().target_partitions());
    let config = FileScanConfigBuilder::new(store, Arc::new(source))
        .with_file_groups(groups)
        .with_statistics(statistics)
        .with_projection_indices(projection)?
        .with_limit(limit);
    Ok(DataSourceExec::from_data_source(config.build()))
}

fn located(shelf: &Shelf, file: &DataFile) -> Result<PartitionedFile> {
    Ok(PartitionedFile::new_from_meta(ObjectMeta {
        location: shelf.location(&file.name)?,
        // Files never change.
        last_modified: DateTime::UNIX_EPOCH,
        size: file.bytes,
        e_tag: None,
        version: None,
    }))
}

/// Text is read as views of the file's pages, which spares a copy.
fn viewed(field: &FieldRef) -> Field {
    match field.data_type() {
        DataType::Utf8 => field.as_ref().clone().with_data_type(DataType::Utf8View),
        _ => field.as_ref().clone(),
    }
}
