//! The keys with which a job goes straight to the bucket. Each set opens one table's folder, so
//! its policy stays small however many tables the job has.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use headrace_api::{
    Problem, Result, Uuid,
    job::{Bucket, FolderKeys},
};
use headrace_control::files::admit::FolderRight;
use headrace_warehouse::depot::{
    self,
    object_store::{
        self, ObjectStoreExt, StaticCredentialProvider, aws::AwsCredential, path::Path,
    },
};
use serde_json::json;
use url::Url;

use super::sts::Sts;
use crate::bucket::Opened;

/// The least that the service issues keys for.
const USUAL_SECONDS: u64 = 15 * 60;
/// The most that Amazon does, for a role that another role takes on.
const MOST_SECONDS: u64 = 60 * 60;
/// How long keys that only read are handed to further jobs, which spares a query the wait.
const SHARED_FOR: Duration = Duration::from_secs(USUAL_SECONDS / 2);

#[derive(Debug, Clone, Default, clap::Args)]
pub struct KeyOptions {
    /// The IAM role from which jobs get temporary keys to their own tables. MinIO needs none
    #[arg(long, env = "HEADRACE_S3_ROLE", value_name = "ARN")]
    s3_role: Option<String>,
    /// Where such keys are issued [default: the S3 endpoint, or Amazon's STS in the region]
    #[arg(long, env = "AWS_ENDPOINT_URL_STS", value_name = "URL")]
    s3_sts_endpoint: Option<Url>,
    /// Give jobs no keys: they reach their tables' files through the server
    #[arg(long, env = "HEADRACE_S3_THROUGH_SERVER")]
    s3_through_server: bool,
}

pub(super) struct Issuer {
    sts: Sts,
    bucket: Bucket,
    reading: Mutex<HashMap<Uuid, Arc<Issued>>>,
}

struct Issued {
    keys: AwsCredential,
    asked_at: Instant,
    seconds: u64,
}

impl Issuer {
    /// Absent if jobs have to go through the server. Keys that were asked for have to work.
    pub async fn start(opened: &Opened, options: &KeyOptions) -> Result<Option<Self>> {
        let (bucket, role) = (opened.bucket.clone(), options.s3_role.clone());
        let named = options.s3_sts_endpoint.as_ref().map(Url::to_string);
        let is_demanded = role.is_some() || named.is_some();
        let own = bucket.endpoint.clone().filter(|it| !it.contains(".amazonaws.com"));
        let amazons = role.as_ref().map(|_| format!("https://sts.{}.amazonaws.com", bucket.region));
        let Some(endpoint) = named.or(own).or(amazons).filter(|_| !options.s3_through_server)
        else {
            return Ok(None);
        };
        let sts = Sts::new(endpoint, bucket.region.clone(), role, opened.keys.clone())?;
        let issuer = Self { sts, bucket, reading: Mutex::default() };
        match issuer.probe(opened).await {
            Ok(()) => Ok(Some(issuer)),
            Err(problem) if is_demanded => Err(problem
                .fix("Check --s3-role and --s3-sts-endpoint, or start with --s3-through-server.")),
            Err(Problem { message, .. }) => {
                tracing::warn!("{message} Jobs reach their tables' files through this server.");
                Ok(None)
            }
        }
    }

    pub async fn keys(&self, to: &FolderRight, seconds: Option<u64>) -> Result<FolderKeys> {
        let is_shared = to.adds.is_none() && seconds.is_none();
        let is_fresh = |issued: &Arc<Issued>| issued.asked_at.elapsed() < SHARED_FOR;
        let held = self.reading().get(&to.table).cloned().filter(|it| is_shared && is_fresh(it));
        if let Some(issued) = held {
            return Ok(self.for_job(&issued));
        }
        // Keys that write can't be taken back from a dismissed worker, so they are the shortest.
        let wanted = seconds.filter(|_| to.adds.is_none());
        let seconds = wanted.unwrap_or(0).clamp(USUAL_SECONDS, MOST_SECONDS);
        let (policy, asked_at) =
            (self.policy(&to.table.to_string(), to.adds.as_deref()), Instant::now());
        let keys = self.sts.insist(&policy, seconds).await?;
        let issued = Arc::new(Issued { keys, asked_at, seconds });
        if is_shared {
            let mut reading = self.reading();
            reading.retain(|_, issued| is_fresh(issued));
            reading.insert(to.table, issued.clone());
        }
        Ok(self.for_job(&issued))
    }

    fn reading(&self) -> MutexGuard<'_, HashMap<Uuid, Arc<Issued>>> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn for_job(&self, Issued { keys, asked_at, seconds }: &Issued) -> FolderKeys {
        let left = seconds.saturating_sub(asked_at.elapsed().as_secs());
        FolderKeys {
            bucket: self.bucket.clone(),
            key_id: keys.key_id.as_str().into(),
            secret: keys.secret_key.as_str().into(),
            token: keys.token.clone().unwrap_or_default().into(),
            seconds_left: seconds_left_in_test().unwrap_or(left),
        }
    }

    /// Nothing is listed or removed with a job's keys: the server sees to that.
    fn policy(&self, folder: &str, adds: Option<&str>) -> String {
        let statement = |effect: &str, actions: &[&str], start: &str| {
            let (partition, key) = (self.sts.partition(), self.bucket.key(folder));
            let resource = format!("arn:{partition}:s3:::{}/{key}/{start}*", self.bucket.name);
            json!({"Effect": effect, "Action": actions, "Resource": [resource]})
        };
        let mut statements = vec![
            statement("Allow", &["s3:GetObject"], ""),
            statement("Deny", &["s3:GetObject"], "_delta_log/"),
        ];
        let adding = ["s3:PutObject", "s3:AbortMultipartUpload"];
        statements.extend(adds.map(|start| statement("Allow", &adding, start)));
        json!({"Version": "2012-10-17", "Statement": statements}).to_string()
    }

    /// Some stores issue keys and ignore the policy, which would give each job the whole bucket.
    async fn probe(&self, opened: &Opened) -> Result<()> {
        let folder = format!("_probes/{}", Uuid::now_v7());
        let keys = self.sts.assume_role(&self.policy(&folder, Some("own-")), USUAL_SECONDS).await?;
        let store = depot::connect(&self.bucket, Arc::new(StaticCredentialProvider::new(keys)))?;
        let [own, foreign, outside] =
            ["/own-file", "/foreign-file", "-outside"].map(|end| Path::from(folder.clone() + end));
        let allowed = async {
            opened.store.put(&outside, "probe".into()).await?;
            store.put(&own, "probe".into()).await?;
            store.get(&own).await.map(drop)
        };
        let allowed = allowed.await;
        let forbidden = futures::join!(store.put(&foreign, "probe".into()), store.get(&outside));
        let forbidden = [forbidden.0.map(drop), forbidden.1.map(drop)];
        futures::future::join_all([&own, &foreign, &outside].map(|key| opened.store.delete(key)))
            .await;
        let unfit = |cause: String| {
            Problem::unavailable(format!("The temporary keys of the warehouse's store {cause}."))
        };
        allowed.map_err(|cause| unfit(format!("don't open a table's folder: {cause}")))?;
        if !forbidden
            .iter()
            .all(|it| matches!(it, Err(object_store::Error::PermissionDenied { .. })))
        {
            return Err(unfit("are not held to a table's folder".into()));
        }
        Ok(())
    }
}

/// Lets a test see keys being renewed.
fn seconds_left_in_test() -> Option<u64> {
    let seconds = cfg!(debug_assertions).then(|| std::env::var("HEADRACE_TEST_KEY_SECONDS"));
    seconds?.ok()?.parse().ok()
}
