//! The warehouse in a bucket: reaching it, and making sure that it is fit and ours.

mod keys;
mod ownership;
mod probe;
mod stamp;
mod tables;

use std::{env, sync::Arc};

use clap::Args;
use headrace_api::{Problem, Result, job::Bucket};
use headrace_warehouse::depot::{
    self,
    object_store::{ObjectStore, aws::AwsCredentialProvider},
};
use url::Url;

pub use self::{
    ownership::{elsewhere, pair},
    stamp::{keep_stamping, stamp, stamp_at_stop},
    tables::Tables,
};

#[derive(Args)]
pub struct BucketOptions {
    /// Keep the tables in a bucket, such as s3://lake/headrace, rather than in the data directory.
    /// Its keys are AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    #[arg(long, env = "HEADRACE_WAREHOUSE", value_name = "URL", hide_env_values = true)]
    warehouse: Option<String>,
    /// The address of that bucket's store [default: AWS_ENDPOINT_URL, or else Amazon's]
    #[arg(long, env = "AWS_ENDPOINT_URL_S3", value_name = "URL", hide_env_values = true)]
    s3_endpoint: Option<String>,
    /// That bucket's region [default: AWS_DEFAULT_REGION, or else us-east-1]
    #[arg(long, env = "AWS_REGION", value_name = "REGION")]
    s3_region: Option<String>,
    /// Without keys, ask the cloud's metadata service for those of this machine's role
    #[arg(long)]
    s3_instance_role: bool,
}

pub struct Opened {
    pub bucket: Bucket,
    /// The server's own, which open the whole warehouse.
    pub keys: AwsCredentialProvider,
    /// Its keys start inside the warehouse.
    pub store: Arc<dyn ObjectStore>,
}

impl BucketOptions {
    /// Nothing if the warehouse is in the data directory. Refuses a store that is not fit.
    pub async fn open(&self) -> Result<Option<Opened>> {
        let Some(opened) = self.connect()? else { return Ok(None) };
        opened.probe().await.map(|()| Some(opened))
    }

    /// The same, without a request.
    pub fn connect(&self) -> Result<Option<Opened>> {
        let Some(url) = given(&self.warehouse, &[]) else { return Ok(None) };
        let endpoint = given(&self.s3_endpoint, &["AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
        let endpoint = endpoint.as_deref().map(checked_endpoint).transpose()?;
        let region = given(&self.s3_region, &["AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into());
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Problem::invalid("The bucket's region is not a region's name.")
                .fix("Write --s3-region as in eu-west-1."));
        }
        let bucket = Bucket::parse(&url, endpoint, region)?;
        let keys = keys::find(&bucket, self.s3_instance_role)?;
        let store = depot::connect(&bucket, keys.clone())?;
        Ok(Some(Opened { bucket, keys, store }))
    }
}

/// The option, or else the first of the variables that is set. An empty one counts as not set.
fn given(option: &Option<String>, variables: &[&str]) -> Option<String> {
    let variables = variables.iter().filter_map(|name| env::var(name).ok());
    option.clone().into_iter().chain(variables).find(|value| !value.is_empty())
}

/// Workers are told the endpoint, and messages quote it, so it must hold no secret.
fn checked_endpoint(text: &str) -> Result<String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    let url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Problem::invalid("The S3 endpoint is not a plain web address.")
            .fix("Write --s3-endpoint as in https://s3.example.com:9000, without keys.")
    })?;
    Ok(url.as_str().trim_end_matches('/').into())
}
