//! The S3 client, over our own HTTP client: its own would use the environment's proxy, follow
//! redirects, and keep a refusal's status to itself.

use std::{error::Error, fmt, iter::successors, time::Duration};

use async_trait::async_trait;
use headrace_api::{Problem, Result, Secret, problem::OrInternal, source::S3Connection};
use http::{Method, StatusCode, header::IF_NONE_MATCH};
use http_body_util::BodyExt;
use object_store::{
    BackoffConfig, ClientOptions, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpResponseBody, HttpService,
    },
};
use url::Url;

use crate::store::web;

/// Stores that take the bucket in the host's name. The others take it in the path.
const VIRTUAL_HOSTS: [&str; 5] =
    [".amazonaws.com", ".amazonaws.com.cn", ".aliyuncs.com", ".myqcloud.com", ".myhuaweicloud.com"];
const MAX_ERROR_BYTES: usize = 16 << 10;

/// With `only_new`, a write fails if its key exists, where the store can tell.
pub fn connect(at: &S3Connection, secret: &Secret, only_new: bool) -> Result<AmazonS3> {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..Default::default() };
    AmazonS3Builder::new()
        .with_http_connector(Transport { client: web::Client::default(), only_new })
        .with_bucket_name(&at.bucket)
        .with_region(region(at))
        .with_endpoint(bucket_url(at)?.as_str().trim_end_matches('/'))
        .with_virtual_hosted_style_request(true)
        // Even empty, these keep the client from asking the machine for its own credentials.
        .with_access_key_id(&at.access_key_id)
        .with_secret_access_key(secret.expose())
        .with_skip_signature(at.access_key_id.is_empty())
        .with_retry(RetryConfig { backoff, max_retries: 2, retry_timeout: Duration::from_secs(15) })
        .build()
        .or_internal()
}

fn region(at: &S3Connection) -> &str {
    if at.region.is_empty() { "us-east-1" } else { &at.region }
}

pub fn bucket_url(at: &S3Connection) -> Result<Url> {
    let (bucket, region) = (&at.bucket, region(at));
    let endpoint = match &at.endpoint {
        given if !given.is_empty() => given.clone(),
        _ if region.starts_with("cn-") => format!("https://s3.{region}.amazonaws.com.cn"),
        _ => format!("https://s3.{region}.amazonaws.com"),
    };
    let not_an_address = |error| {
        Problem::invalid(format!("The endpoint is not a web address: {error}."))
            .fix("Write it as https://s3.example.com.")
            .field("endpoint")
    };
    let mut url = Url::parse(&endpoint).map_err(not_an_address)?;
    // Some stores show a bucket's address as its endpoint. Taken twice, it would become a folder.
    if url.path().trim_matches('/') == bucket {
        url.set_path("");
    }
    let host = url.domain().unwrap_or_default().to_owned();
    let is_virtual = VIRTUAL_HOSTS.iter().any(|end| host.ends_with(end));
    // `minio.example.com` is no address of a bucket `minio`, but `minio.s3.example.com` is.
    let after_bucket = host.strip_prefix(&format!("{bucket}."));
    if after_bucket.is_some_and(|rest| rest.matches('.').count() >= 2) {
        return Ok(url);
    }
    // A certificate's wildcard covers no name with a dot in it.
    if is_virtual && !bucket.contains('.') {
        url.set_host(Some(&format!("{bucket}.{host}"))).map_err(not_an_address)?;
    } else {
        url.set_path(&format!("{}/{bucket}", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

/// Why a request failed.
#[derive(Debug)]
pub enum Fault {
    NoReply(Problem),
    Refused {
        status: StatusCode,
        /// Such as `NoSuchBucket`. The rest of the reply may quote the request, and is dropped.
        code: String,
        /// Where the bucket is, if the store says.
        region: Option<String>,
    },
}

impl Fault {
    pub fn of(error: &object_store::Error) -> Option<&Self> {
        let causes = successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
        causes.into_iter().find_map(|cause| cause.downcast_ref())
    }

    async fn refused(mut reply: reqwest::Response) -> Self {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        let body = String::from_utf8_lossy(&body);
        let is_word = |text: &&str| {
            text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let element = |tag| body.split_once(tag)?.1.split('<').next().filter(is_word);
        let header = reply.headers().get("x-amz-bucket-region").and_then(|at| at.to_str().ok());
        Self::Refused {
            status: reply.status(),
            code: element("<Code>").unwrap_or_default().into(),
            region: header.filter(is_word).or(element("<Region>")).map(Into::into),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoReply(problem) => problem.fmt(f),
            Self::Refused { status, code, .. } if code.is_empty() => status.fmt(f),
            Self::Refused { status, code, .. } => write!(f, "{} {code}", status.as_u16()),
        }
    }
}

impl Error for Fault {}

#[derive(Debug, Clone)]
struct Transport {
    client: web::Client,
    only_new: bool,
}

impl Transport {
    async fn send(&self, request: HttpRequest) -> Result<reqwest::Response, Fault> {
        let request = reqwest::Request::try_from(request.map(reqwest::Body::wrap));
        let request = request.map_err(|_| Fault::NoReply(Problem::internal("a bad S3 address")))?;
        let url = request.url().clone();
        match self.client.towards(&url).map_err(Fault::NoReply)?.execute(request).await {
            Ok(reply) if reply.status().is_success() => Ok(reply),
            Ok(reply) => Err(Fault::refused(reply).await),
            Err(error) => Err(Fault::NoReply(web::unreachable(&error, &url))),
        }
    }

    async fn send_if_new(&self, request: HttpRequest) -> Result<reqwest::Response, Fault> {
        let mut conditional = request.clone();
        conditional.headers_mut().insert(IF_NONE_MATCH, http::HeaderValue::from_static("*"));
        match self.send(conditional).await {
            Err(Fault::Refused { code, .. }) if code == "NotImplemented" => {
                self.send(request).await
            }
            outcome => outcome,
        }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_multipart = request.uri().query().is_some_and(|query| query.contains("uploadId="));
        let makes_object =
            request.method() == if is_multipart { Method::POST } else { Method::PUT };
        let reply = match self.only_new && makes_object {
            true => self.send_if_new(request).await,
            false => self.send(request).await,
        };
        let reply = reply.map_err(|fault| {
            let kind = match &fault {
                // The kind that is sent again if that can do no harm.
                Fault::NoReply(_) => HttpErrorKind::Interrupted,
                Fault::Refused { status, .. } if web::is_passing(*status) => HttpErrorKind::Request,
                Fault::Refused { .. } => HttpErrorKind::Unknown,
            };
            HttpError::new(kind, fault)
        })?;
        let broken =
            |error: reqwest::Error| HttpError::new(HttpErrorKind::Interrupted, error.without_url());
        Ok(http::Response::from(reply).map(|body| HttpResponseBody::new(body.map_err(broken))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_goes_where_its_store_expects_it() {
        const OSS: &str = "https://sales.oss-cn-hangzhou.aliyuncs.com/";
        for (endpoint, region, bucket, expected) in [
            ("", "", "sales", "https://sales.s3.us-east-1.amazonaws.com/"),
            ("", "cn-north-1", "sales", "https://sales.s3.cn-north-1.amazonaws.com.cn/"),
            ("", "eu-west-1", "a.b", "https://s3.eu-west-1.amazonaws.com/a.b"),
            ("https://oss-cn-hangzhou.aliyuncs.com", "", "sales", OSS),
            ("https://sales.oss-cn-hangzhou.aliyuncs.com", "", "sales", OSS),
            ("https://sales.s3.example.com", "", "sales", "https://sales.s3.example.com/"),
            ("https://data.example.com", "", "data", "https://data.example.com/data"),
            ("http://127.0.0.1:9000", "", "sales", "http://127.0.0.1:9000/sales"),
            ("http://127.0.0.1:9000/sales/", "", "sales", "http://127.0.0.1:9000/sales"),
            ("https://example.com/storage/s3", "", "s3", "https://example.com/storage/s3/s3"),
        ] {
            let (endpoint, region, bucket) = (endpoint.into(), region.into(), bucket.into());
            let at = S3Connection { endpoint, region, bucket, ..Default::default() };
            assert_eq!(bucket_url(&at).unwrap().as_str(), expected);
        }
    }
}
