//! Large files go up in parts, and come down in the ranges that are needed.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch},
    datatypes::Int64Type,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use headrace_api::{
    Uuid,
    job::{Storage, TableRef},
};
use headrace_testkit::eventually;
use headrace_warehouse::{
    DataFileReader, PartitionWriter,
    depot::{
        Depot,
        object_store::{path::Path, *},
    },
    sql::parse_create_table,
    types::file_schema,
};

use crate::support::bucket::TestBucket;

const COLUMNS: i64 = 4;
const BATCH_ROWS: i64 = 50_000;
/// These make three parts, and at most three row groups.
const BATCHES: i64 = 12;

/// Notes the size of each read, and the key of each upload in parts.
#[derive(Debug)]
struct Metered {
    store: Arc<dyn ObjectStore>,
    reads: Mutex<Vec<u64>>,
    uploads: Mutex<Vec<Path>>,
}

impl fmt::Display for Metered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.store)
    }
}

#[async_trait]
impl ObjectStore for Metered {
    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let found = self.store.get_opts(key, options).await?;
        self.reads.lock().unwrap().push(found.range.end - found.range.start);
        Ok(found)
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.uploads.lock().unwrap().push(key.clone());
        self.store.put_multipart_opts(key, options).await
    }

    async fn put_opts(&self, key: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.store.put_opts(key, bytes, how).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.store.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.store.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.store.copy_opts(from, to, options).await
    }
}

/// Scattered, so that a file is as large as its values.
fn value(row: i64, column: i64) -> i64 {
    let mixed = (row * COLUMNS + column).wrapping_mul(0x5851_F42D_4C95_7F2D);
    (mixed ^ (mixed >> 29)).wrapping_mul(0x2545_F491_4F6C_DD1D)
}

#[tokio::test]
async fn a_large_file_is_sent_in_parts_or_not_at_all_and_read_by_its_columns() {
    let (bucket, folder) = (TestBucket::create().await, tempfile::tempdir().unwrap());
    let (reads, uploads) = Default::default();
    let store = Arc::new(Metered { store: bucket.store(), reads, uploads });
    let depot = Depot::remote(Storage { root: folder.path().into() }, store.clone());
    let definition = parse_create_table("CREATE TABLE t (a BIGINT, b BIGINT, c BIGINT, d BIGINT)");
    let (id, schema, definition) = (Uuid::from_u128(1), "shop".into(), definition.unwrap());
    let table = TableRef { id, schema, definition, layout: 0 };
    let writer_of = |batches: i64| {
        let mut writer = PartitionWriter::new(&depot, Uuid::from_u128(2), &table, Vec::new());
        for start in (0..batches).map(|batch| batch * BATCH_ROWS) {
            let values = |column| (start..start + BATCH_ROWS).map(move |row| value(row, column));
            let array = |column| Arc::new(Int64Array::from_iter_values(values(column))) as ArrayRef;
            let columns = (0..COLUMNS).map(array).collect();
            let batch = RecordBatch::try_new(file_schema(&table.definition), columns).unwrap();
            writer.write(&batch).unwrap();
        }
        writer
    };

    let unfinished = writer_of(BATCHES / 2);
    let key = bucket.place().key(store.uploads.lock().unwrap()[0].as_ref());
    assert_eq!(bucket.s3.open_uploads(&key).await, 1, "it goes up while it is written");
    drop(unfinished);
    eventually("the upload is aborted", async || bucket.s3.open_uploads(&key).await == 0).await;

    let [file] = writer_of(BATCHES).finish().unwrap().try_into().unwrap();
    assert_eq!(bucket.keys().await, [format!("{id}/{}", file.name)]);
    let read = |wanted: &[i64]| {
        let columns = wanted.iter().map(|&index| &table.definition.columns[index as usize]);
        let mut reader = DataFileReader::open(&depot, &table, &file, columns.collect()).unwrap();
        let mut start = 0;
        while let Some((arrays, rows)) = reader.next_rows().unwrap() {
            for (array, &column) in arrays.iter().zip(wanted) {
                let expected = (start..start + rows as i64).map(|row| value(row, column));
                assert!(array.as_primitive::<Int64Type>().values().iter().copied().eq(expected));
            }
            start += rows as i64;
        }
        assert_eq!(start, BATCHES * BATCH_ROWS);
        std::mem::take(&mut *store.reads.lock().unwrap())
    };
    let one = read(&[1]);
    assert!(one.iter().sum::<u64>() < file.bytes / 3, "a quarter, and the footer: {one:?}");
    let all = read(&[0, 1, 2, 3]);
    assert!(all.len() <= 3 && all.iter().sum::<u64>() <= file.bytes, "one for each group: {all:?}");
}
