//! The S3 client.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use headrace_api::{Problem, Result, job::Bucket};
use object_store::{
    BackoffConfig, ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AwsCredentialProvider},
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpService, SpawnedReqwestConnector,
    },
    prefix::PrefixStore,
};

/// For one attempt at one request, of which several share a line that may be slow.
const REQUEST_TIME: Duration = Duration::from_secs(90);
/// Ten such pauses outlast a store that is away for a few seconds.
const PAUSES: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(300),
    max_backoff: Duration::from_secs(2),
    base: 3.0,
};
const MAX_REASON_CHARS: usize = 300;

/// A store whose keys start inside the warehouse. It asks nobody but `keys` for credentials.
pub fn connect(bucket: &Bucket, keys: AwsCredentialProvider) -> Result<Arc<dyn ObjectStore>> {
    let builder = AmazonS3Builder::new()
        .with_bucket_name(&bucket.name)
        .with_region(&bucket.region)
        .with_credentials(keys)
        .with_retry(RetryConfig { backoff: PAUSES, ..RetryConfig::default() })
        .with_http_connector(Shared);
    let builder = match &bucket.endpoint {
        Some(endpoint) => builder.with_endpoint(endpoint),
        // A certificate's wildcard covers no name with a dot in it.
        None => builder.with_virtual_hosted_style_request(!bucket.name.contains('.')),
    };
    let store = builder.build().map_err(|error| {
        Problem::unavailable(format!("No client for {} can be made: {error}.", bucket.url()))
    })?;
    Ok(Arc::new(PrefixStore::new(store, bucket.prefix.as_str())))
}

/// One HTTP client serves all of a process's jobs, which spares each the loading of certificates
/// and new connections.
#[derive(Debug)]
struct Shared;

impl HttpConnector for Shared {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        static CLIENT: OnceLock<HttpClient> = OnceLock::new();
        if let Some(client) = CLIENT.get() {
            return Ok(client.clone());
        }
        let options = ClientOptions::new().with_allow_http(true).with_timeout(REQUEST_TIME);
        let client = SpawnedReqwestConnector::new(super::io().clone()).connect(&options)?;
        Ok(CLIENT.get_or_init(|| HttpClient::new(Discreet(client))).clone())
    }
}

/// Keeps only the reason of a refusal. The rest may quote the request, with its session token.
#[derive(Debug)]
struct Discreet(HttpClient);

#[async_trait]
impl HttpService for Discreet {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let reply = self.0.execute(request).await.map_err(repeatable)?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        let (head, body) = reply.into_parts();
        let reason = reason(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, reason.into()))
    }
}

/// Every request of ours can be made twice. The client would not repeat a removal or a conditional
/// write that met a connection which the store was closing, as it does after a refusal.
fn repeatable(error: HttpError) -> HttpError {
    match error.kind() {
        HttpErrorKind::Connect | HttpErrorKind::Request => error,
        _ => HttpError::new(HttpErrorKind::Request, error),
    }
}

fn reason(refusal: &str) -> String {
    let element = |tag| refusal.split_once(tag)?.1.split('<').next();
    let parts = Vec::from_iter(["<Code>", "<Message>"].into_iter().filter_map(element));
    parts.join(": ").trim_end_matches('.').chars().take(MAX_REASON_CHARS).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_does_not_quote_the_request() {
        let refusal = "<Error><Code>ExpiredToken</Code><Message>It has expired.</Message>\
            <Token-0>hush</Token-0></Error>";
        assert_eq!(super::reason(refusal), "ExpiredToken: It has expired");
        assert_eq!(super::reason("<html>x-amz-security-token: hush</html>"), "");
    }
}
