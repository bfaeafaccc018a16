//! A scan on its way to the executors.
//!
//! The stock form of one has no room for keys, selected rows or row numbers. So ours holds how to
//! read, above a stock scan that is never run and only lists the files, for Ballista to share out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use arrow::datatypes::Schema;
use datafusion::{
    common::{
        ScalarValue, internal_datafusion_err,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    datasource::{
        listing::PartitionedFile,
        physical_plan::{
            FileGroup, FileScanConfig, FileScanConfigBuilder, FileSource, ParquetFileReaderFactory,
            ParquetSource,
            parquet::{DefaultParquetFileReaderFactory, ParquetAccessPlan},
        },
        source::DataSourceExec,
        table_schema::TableSchema,
    },
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext, object_store::ObjectStoreUrl},
    physical_expr::{PhysicalExpr, projection::ProjectionExprs},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
        metrics::ExecutionPlanMetricsSet,
    },
};
use headrace_api::{Uuid, job::FolderKeys};
use object_store::{StaticCredentialProvider, aws::AwsCredential};
use parquet::arrow::async_reader::AsyncFileReader;

use super::{Plan, setback::Setback};
use crate::{depot, sql::errors::carry};

/// By the folder that they open.
pub(super) type Keys = BTreeMap<Uuid, FolderKeys>;

pub(super) struct Reading {
    pub schema: TableSchema,
    pub columns: Option<ProjectionExprs>,
    /// Lets parts of files be skipped.
    pub test: Option<Arc<dyn PhysicalExpr>>,
    pub limit: Option<usize>,
    /// A listed file's last partition value is the place of its own here, if it has one.
    pub selections: Vec<ParquetAccessPlan>,
    /// Empty for files on the executor's disk.
    pub keys: Keys,
}

pub(super) struct FilesExec {
    pub reading: Arc<Reading>,
    list: Plan,
    scan: Plan,
}

fn file_scan(step: &Plan) -> Option<&FileScanConfig> {
    step.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

fn is_local(scan: &FileScanConfig) -> bool {
    scan.object_store_url == ObjectStoreUrl::local_filesystem()
}

fn folder(file: &PartitionedFile) -> Result<Uuid> {
    let id = file.path().parts().next().and_then(|part| part.as_ref().parse().ok());
    id.ok_or_else(|| internal_datafusion_err!("a file is in no table's folder"))
}

fn folders(scan: &FileScanConfig) -> Result<BTreeSet<Uuid>> {
    let files = scan.file_groups.iter().flat_map(FileGroup::iter);
    files.filter(|_| !is_local(scan)).map(folder).collect()
}

/// The folders in an object store that a plan reads.
pub(super) fn remote_folders(plan: &Plan, has_local_tables: bool) -> Result<BTreeSet<Uuid>> {
    let mut found = BTreeSet::new();
    plan.apply(|step| {
        match file_scan(step) {
            // Executors share the job's disk only where the warehouse is on it.
            Some(scan) if is_local(scan) && !has_local_tables => {
                return Err(Setback::unfit("it reads rows that the job keeps on its disk").sent());
            }
            Some(scan) => found.extend(folders(scan)?),
            None => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

fn changed(
    groups: &[FileGroup],
    mut change: impl FnMut(PartitionedFile) -> PartitionedFile,
) -> Vec<FileGroup> {
    let group =
        |group: &FileGroup| FileGroup::new(group.iter().cloned().map(&mut change).collect());
    groups.iter().map(group).collect()
}

fn scan_of(source: Arc<dyn FileSource>, groups: Vec<FileGroup>, limit: Option<usize>) -> Plan {
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source);
    DataSourceExec::from_data_source(config.with_file_groups(groups).with_limit(limit).build())
}

impl FilesExec {
    /// Nothing unless the step scans files.
    pub fn in_place_of(step: &Plan, keys: &Keys) -> Result<Option<Plan>> {
        let Some(scan) = file_scan(step) else { return Ok(None) };
        let (source, own, mut selections) = (scan.file_source(), folders(scan)?, Vec::new());
        let groups = changed(&scan.file_groups, |mut file| {
            let selection = file.extension::<ParquetAccessPlan>().cloned();
            file.partition_values.push(selection.as_ref().map(|_| selections.len() as u64).into());
            selections.extend(selection);
            file
        });
        let mut keys = keys.clone();
        keys.retain(|folder, _| own.contains(folder));
        let (columns, test) = (source.projection().cloned(), source.filter());
        let (schema, limit) = (source.table_schema().clone(), scan.limit);
        let reading = Reading { schema, columns, test, limit, selections, keys };
        let no_columns = TableSchema::builder(Arc::new(Schema::empty())).build();
        let list = scan_of(Arc::new(ParquetSource::new(no_columns)), groups, None);
        Self::above(Arc::new(reading), list).map(Some)
    }

    pub fn above(reading: Arc<Reading>, list: Plan) -> Result<Plan> {
        let listed =
            file_scan(&list).ok_or_else(|| internal_datafusion_err!("no list of files"))?;
        let groups = changed(&listed.file_groups, |mut file| {
            let selection = match file.partition_values.pop() {
                Some(ScalarValue::UInt64(Some(place))) => reading.selections.get(place as usize),
                _ => None,
            };
            match selection {
                Some(selection) => file.with_extension(selection.clone()),
                None => file,
            }
        });
        let mut source = ParquetSource::new(reading.schema.clone());
        if !reading.keys.is_empty() {
            source = source
                .with_parquet_file_reader_factory(Arc::new(Folders(reading.keys.clone())))
                .with_metadata_size_hint(depot::TAIL_BYTES as usize);
        }
        if let Some(test) = &reading.test {
            source = source.with_predicate(test.clone());
        }
        let mut source: Arc<dyn FileSource> = Arc::new(source);
        if let Some(columns) = &reading.columns {
            let narrowed = source.try_pushdown_projection(columns)?;
            source = narrowed.ok_or_else(|| internal_datafusion_err!("a scan takes no columns"))?;
        }
        let scan = scan_of(source, groups, reading.limit);
        Ok(Arc::new(Self { reading, list, scan }))
    }
}

impl fmt::Debug for FilesExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for FilesExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for FilesExec {
    fn name(&self) -> &str {
        "FilesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.scan.properties()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.list]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Self::above(self.reading.clone(), children.swap_remove(0))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.scan.execute(partition, context)
    }
}

/// Opens each file with its folder's keys, which never print.
#[derive(Debug)]
struct Folders(Keys);

impl ParquetFileReaderFactory for Folders {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        tail_bytes: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        let keys = self.0.get(&folder(&file)?);
        let keys = keys.ok_or_else(|| internal_datafusion_err!("a folder has no keys"))?;
        let credential = StaticCredentialProvider::new(AwsCredential {
            key_id: keys.key_id.expose().into(),
            secret_key: keys.secret.expose().into(),
            token: Some(keys.token.expose().into()),
        });
        let store = depot::connect(&keys.bucket, Arc::new(credential)).map_err(carry)?;
        DefaultParquetFileReaderFactory::new(store)
            .create_reader(partition, file, tail_bytes, metrics)
    }
}
