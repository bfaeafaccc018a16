//! A job's keys to one table's folder, which are renewed for as long as it has its lease.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Uuid,
    job::{FolderKeys, GetFolderKeys},
};
use headrace_warehouse::depot::{
    self,
    object_store::{self, CredentialProvider, ObjectStore, aws::AwsCredential},
};
use tokio::sync::Mutex;

use super::{line::Line, tables::as_store_error};

#[derive(Debug)]
struct Renewed {
    line: Line,
    request: GetFolderKeys,
    held: Mutex<Held>,
}

#[derive(Debug)]
struct Held {
    keys: Arc<AwsCredential>,
    /// Half way to their end, which leaves time for the retries of a request that they have signed.
    renew_at: Instant,
}

/// The bucket, as far as it is open for this table. Absent if the server gives no keys.
pub(super) async fn connect(
    line: &Line,
    table: Uuid,
    to_write: bool,
) -> Result<Option<Arc<dyn ObjectStore>>> {
    let request = GetFolderKeys { table, to_write, seconds: None };
    let Some(keys) = line.call(request.clone()).await?.keys else { return Ok(None) };
    let renewed = Renewed { line: line.clone(), request, held: Mutex::new(Held::of(&keys)) };
    depot::connect(&keys.bucket, Arc::new(renewed)).map(Some)
}

impl Held {
    fn of(keys: &FolderKeys) -> Self {
        let credential = AwsCredential {
            key_id: keys.key_id.expose().into(),
            secret_key: keys.secret.expose().into(),
            token: Some(keys.token.expose().into()),
        };
        let renew_at = Instant::now() + Duration::from_secs(keys.seconds_left / 2);
        Self { keys: Arc::new(credential), renew_at }
    }
}

#[async_trait]
impl CredentialProvider for Renewed {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        if Instant::now() >= held.renew_at {
            let keys = self.line.call(self.request.clone()).await.and_then(|access| {
                access.keys.ok_or_else(|| {
                    Problem::interrupted("The server no longer gives keys to the bucket.")
                        .fix("Start all servers with the same S3 options, and run the job again.")
                })
            });
            *held = Held::of(&keys.map_err(as_store_error)?);
        }
        Ok(held.keys.clone())
    }
}
