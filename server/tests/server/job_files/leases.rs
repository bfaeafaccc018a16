//! What a worker can do with a real lease.

use std::sync::Arc;

use futures::{StreamExt, stream};
use headrace_api::{
    Endpoint,
    Env::Dev,
    Problem,
    ProblemKind::{self, Cancelled, Forbidden, Invalid, NotFound, SignedOut},
    Result, Secret, Uuid,
    database_sync::DatabaseSync,
    history::Operation,
    job::{
        ApplyChange, Assignment, CatalogChange, DataFile, EnrolCopies, FinishJob, GetFolderKeys,
        Intent, JobFile, ListTableFiles, OpenTable, Outcome, Place, ReadJobFile, RemoveJobFile,
        Replace, TableName, TableWrite, Work, WriteJobFile,
    },
    query::ExportFormat,
    run::StopRun,
};
use headrace_client::Client;
use headrace_warehouse::depot::{
    self,
    object_store::{
        Error, ObjectStore, ObjectStoreExt, StaticCredentialProvider, aws::AwsCredential,
        path::Path,
    },
};

use super::travels::{sql_node, start_in, sync_of_upload};
use crate::support::{
    Shop, shop,
    worker::{Simulated, group_token},
};

/// The holder of a job's lease.
struct Holder {
    job: Uuid,
    client: Client,
}

impl Holder {
    fn of(fixture: &Shop, assignment: &Assignment) -> Self {
        let client = fixture.server.signed_out().with_token(assignment.lease.clone());
        Self { job: assignment.job, client }
    }

    fn own_file(&self, table: Uuid) -> JobFile {
        JobFile::Table { table, name: format!("{}-1.parquet", self.job) }
    }

    async fn call<E: Endpoint>(&self, request: E) -> Result<E::Response, ProblemKind> {
        self.client.call(&request).await.map_err(|problem| problem.kind)
    }

    /// Bytes 1 to 3.
    async fn read(&self, file: &JobFile, ticket: Option<&Secret>) -> Result<String, ProblemKind> {
        let (file, ticket) = (file.clone(), ticket.cloned());
        let request = ReadJobFile { file, from: Some(1), to: Some(4), ticket };
        let (_, bytes) = self.client.read_job_file(&request, || {}).await.map_err(|it| it.kind)?;
        Ok(String::from_utf8(bytes).unwrap())
    }

    async fn write(&self, file: &JobFile) -> Result<(), ProblemKind> {
        let (request, body) = (WriteJobFile { file: file.clone() }, [Ok(b"staged".to_vec())]);
        let written = self.client.write_job_file(&request, 6, stream::iter(body)).await;
        written.map(drop).map_err(|problem| problem.kind)
    }

    async fn remove(&self, file: &JobFile) -> Result<(), ProblemKind> {
        self.call(RemoveJobFile { file: file.clone() }).await.map(drop)
    }

    async fn keys(&self, table: Uuid, to_write: bool) -> Result<Option<Keyed>, ProblemKind> {
        let keys = self.call(GetFolderKeys { table, to_write, seconds: None }).await?.keys;
        Ok(keys.map(|keys| {
            let [key_id, secret_key, token] =
                [&keys.key_id, &keys.secret, &keys.token].map(|it| it.expose().to_owned());
            let credential = AwsCredential { key_id, secret_key, token: Some(token) };
            depot::connect(&keys.bucket, Arc::new(StaticCredentialProvider::new(credential)))
                .unwrap()
        }))
    }
}

type Keyed = Arc<dyn ObjectStore>;

fn open(table: &str, intent: Intent) -> OpenTable {
    OpenTable { name: TableName { schema: "shop_dev".into(), table: table.into() }, intent }
}

fn key(file: &JobFile) -> Path {
    let JobFile::Table { table, name } = file else { panic!("not a table's") };
    format!("{table}/{name}").into()
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(outcome: Result<T, Error>) {
    assert!(matches!(outcome, Err(Error::PermissionDenied { .. })), "{outcome:?}");
}

pub async fn a_lease_opens_only_its_own(fixture: &Shop, has_keys: bool) {
    let Shop { server, admin, orders, .. } = fixture;
    let (orders, wages) = (*orders, admin.create_table("CREATE TABLE wages (pay BIGINT)").await.id);
    let fill = "SELECT 1; INSERT INTO wages VALUES (1); INSERT INTO orders PARTITION (dt = '0') VALUES (1, 'a')";
    let query = admin.query(Dev, fill).await.unwrap().id;
    let worker = Simulated::join_with(server, "west", &group_token(admin, "west").await, 4).await;

    // SQL opens what its user may, once the catalog has been asked for it.
    let run = start_in(admin, "west", vec![sql_node("SELECT 1", &[])]).await;
    let node = Holder::of(fixture, &worker.claim().await);
    assert_eq!(node.keys(wages, false).await.err(), Some(Forbidden));
    let listed = node.call(open("wages", Intent::Read)).await.unwrap().files.remove(0);
    let of_wages = JobFile::Table { table: wages, name: listed.name };
    assert_eq!(node.read(&of_wages, None).await.unwrap(), "AR1");
    assert_eq!(node.write(&node.own_file(wages)).await, Err(Forbidden));
    assert_eq!(node.keys(wages, true).await.err(), Some(Forbidden));
    let reading = node.keys(wages, false).await.unwrap();
    assert_eq!(reading.is_some(), has_keys);
    if let Some(bucket) = reading {
        assert_eq!(bucket.get_range(&key(&of_wages), 0..4).await.unwrap(), "PAR1");
        assert_denied(bucket.put(&key(&node.own_file(wages)), "x".into()).await);
    }

    // A file that a statement has published is no longer the job's to change.
    let table = node.call(open("wages", Intent::Write)).await.unwrap().table;
    let (published, mut write) =
        (node.own_file(wages), TableWrite::new(&table, Operation::Append, Replace::Nothing));
    node.write(&published).await.unwrap();
    let (name, partition, columns) = (published.name(), Vec::new(), Vec::new());
    write.files.push(DataFile { name, partition, rows: 1, bytes: 6, columns });
    let changes = vec![CatalogChange::Write(write)];
    node.call(ApplyChange { changes, results: Vec::new() }).await.unwrap();
    assert_eq!([node.write(&published).await, node.remove(&published).await], [Err(Forbidden); 2]);

    admin.call(StopRun { workspace: shop(), env: Dev, run: run.summary.id }).await;
    assert_eq!(node.read(&of_wages, None).await, Err(Cancelled));
    assert_eq!(node.keys(wages, false).await.err(), Some(Cancelled));
    let outcome = Outcome::Failed(Problem::cancelled());
    node.call(FinishJob { report: Default::default(), outcome: outcome.clone() }).await.unwrap();

    // A sync has its target and its upload, and can't ask for more.
    let foreign_upload = JobFile::Upload(admin.upload(Dev, "another's").await);
    admin.call(sync_of_upload(admin, "west", "1", "7,seven\n").await).await;
    let assignment = worker.claim().await;
    let sync = Holder::of(fixture, &assignment);
    let Work::Sync(work) = &assignment.work else { panic!("not a sync") };
    let Place::Uploads(uploads) = &work.from else { panic!("no uploads") };
    let (upload, ticket) = (JobFile::Upload(uploads[0].id), Some(&uploads[0].ticket));
    assert_eq!(sync.read(&upload, ticket).await.unwrap(), ",se");
    assert_eq!(sync.read(&upload, None).await, Err(Forbidden));
    for intent in [Intent::Read, Intent::Write] {
        assert_eq!(sync.call(open("wages", intent)).await.err(), Some(Forbidden));
    }
    let listing = ListTableFiles { table: wages, version: 1, levels: Vec::new() };
    assert_eq!(sync.call(listing).await.err(), Some(Forbidden));
    let takeover = DatabaseSync { replace_existing: true, ..DatabaseSync::default() };
    let enrolment = EnrolCopies { sync: takeover, picks: Vec::new() };
    assert_eq!(sync.call(enrolment).await.err(), Some(Forbidden));
    let name = open("wages", Intent::Read).name;
    let changes = vec![CatalogChange::DropTable { name, view: false, if_exists: false }];
    assert_eq!(
        sync.call(ApplyChange { changes, results: Vec::new() }).await.err(),
        Some(Forbidden)
    );

    let (own, in_orders) =
        (sync.own_file(orders), |name: &str| JobFile::Table { table: orders, name: name.into() });
    let of_orders =
        in_orders(&sync.call(open("orders", Intent::Read)).await.unwrap().files[0].name);
    assert_eq!(sync.read(&of_orders, None).await.unwrap(), "AR1");
    sync.write(&own).await.unwrap();
    assert_eq!(sync.read(&own, None).await.unwrap(), "tag");
    sync.remove(&own).await.unwrap();
    assert_eq!(sync.read(&own, None).await, Err(NotFound));
    let rows = JobFile::Rows { query, statement: 0 };
    let export = JobFile::Export { query, statement: 0, format: ExportFormat::Csv };
    let unread = [of_wages.clone(), rows, export, foreign_upload, JobFile::DirtyRows(node.job)];
    for file in &unread {
        assert_eq!(sync.read(file, ticket).await, Err(Forbidden), "{file}");
    }
    let unwritten = [of_orders.clone(), node.own_file(orders), sync.own_file(wages)];
    for file in unread.iter().chain(&unwritten).chain([&upload]) {
        assert_eq!(
            [sync.write(file).await, sync.remove(file).await],
            [Err(Forbidden); 2],
            "{file}"
        );
    }
    let log = in_orders("_delta_log/00000000000000000000.json");
    let outside = in_orders(&format!("{}-/../../{wages}/x.parquet", sync.job));
    for file in [&log, &outside, &in_orders("..")] {
        assert_eq!(sync.read(file, None).await, Err(Invalid), "{file}");
        assert_eq!(sync.write(file).await, Err(Invalid), "{file}");
    }

    assert_eq!(sync.keys(wages, false).await.err(), Some(Forbidden));
    if let Some(bucket) = sync.keys(orders, true).await.unwrap() {
        bucket.put(&key(&own), "x".into()).await.unwrap();
        bucket.get(&key(&of_orders)).await.unwrap();
        for file in unwritten.iter().chain([&log]) {
            assert_denied(bucket.put(&key(file), "x".into()).await);
        }
        let kept = [format!("_files/{}", uploads[0].id), format!("_scratch/{query}/0.arrow")];
        for path in [key(&of_wages), key(&log)].into_iter().chain(kept.map(Path::from)) {
            server.bucket().store().head(&path).await.unwrap();
            assert_denied(bucket.get(&path).await);
        }
        assert!(bucket.delete(&key(&of_orders)).await.is_err());
        assert!(bucket.list(None).next().await.unwrap().is_err());
    }
    if server.has_bucket() {
        let for_an_hour = GetFolderKeys { table: orders, to_write: true, seconds: Some(3600) };
        let access = sync.call(for_an_hour).await.unwrap();
        assert!(access.keys.iter().all(|keys| keys.seconds_left <= 15 * 60));
        let told = serde_json::to_string(&(&assignment, access)).unwrap();
        assert!(!told.contains(server.bucket().s3.credentials().password.expose()));
    }

    sync.call(FinishJob { report: Default::default(), outcome }).await.unwrap();
    assert_eq!(sync.read(&of_orders, None).await, Err(SignedOut));
    assert_eq!(sync.write(&own).await, Err(SignedOut));
    assert_eq!(sync.keys(orders, true).await.err(), Some(SignedOut));
    assert_eq!(fixture.partition("0").await, ["1|a"]);
}
