//! Where the server's own credentials for its bucket come from.

use headrace_api::{Problem, Result, job::Bucket};
use headrace_warehouse::depot::{
    io,
    object_store::{
        aws::{AmazonS3Builder, AwsCredentialProvider},
        client::SpawnedReqwestConnector,
    },
};

use super::given;

/// Each is a set of variables that together give credentials. The client prefers them in this order.
const WAYS: [&[&str]; 4] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
const EXTRAS: [&str; 3] = ["AWS_SESSION_TOKEN", "AWS_ROLE_SESSION_NAME", "AWS_ENDPOINT_URL_STS"];

/// The client would turn to the metadata service whenever it finds nothing else. A forgotten
/// variable must not lend the server its machine's role, so that has to be asked for.
pub fn find(bucket: &Bucket, may_ask_machine: bool) -> Result<AwsCredentialProvider> {
    let variable = |name: &str| given(&None, &[name]);
    let way = WAYS.into_iter().find(|names| names.iter().all(|name| variable(name).is_some()));
    if way.is_none() && !may_ask_machine {
        return Err(Problem::invalid(format!("There are no keys for {}.", bucket.url())).fix(
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add --s3-instance-role on a \
             machine that has a role.",
        ));
    }
    let unusable = |cause| Problem::invalid(format!("The bucket's keys can't be used: {cause}."));
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&bucket.name)
        .with_region(&bucket.region)
        .with_http_connector(SpawnedReqwestConnector::new(io().clone()));
    for name in way.unwrap_or_default().iter().chain(&EXTRAS) {
        if let Some(value) = variable(name) {
            builder = builder.with_config(name.to_lowercase().parse().map_err(unusable)?, value);
        }
    }
    Ok(builder.build().map_err(unusable)?.credentials().clone())
}
