//! A bucket of a test's own, on the server that `HEADRACE_TEST_S3_URL` names.

use std::{env, thread};

use futures::TryStreamExt;
use headrace_api::source::{Connection, Credentials, S3Connection};
use object_store::{
    ObjectStore,
    aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential},
    client::HttpRequest,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Client, Method};
use url::Url;

const REGION: &str = "us-east-1";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The bucket is removed when this is dropped.
pub struct TestS3 {
    endpoint: String,
    bucket: String,
    key: AwsCredential,
    client: Client,
}

impl TestS3 {
    pub async fn start() -> Self {
        let url = env::var("HEADRACE_TEST_S3_URL")
            .expect("HEADRACE_TEST_S3_URL names a MinIO server; run the tests with ./x");
        let url = Url::parse(&url).expect("a URL such as http://key:secret@127.0.0.1:9000");
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let key = AwsCredential {
            key_id: decoded(url.username()),
            secret_key: decoded(url.password().unwrap_or_default()),
            token: None,
        };
        let (endpoint, bucket) =
            (url.origin().ascii_serialization(), format!("test-{:016x}", rand::random::<u64>()));
        let s3 = Self { endpoint, bucket, key, client: client() };
        s3.send(Method::PUT, "", Vec::new()).await;
        s3
    }

    /// The key is used as it is, so one that ends in `/` makes a folder marker.
    pub async fn put(&self, key: &str, body: impl Into<Vec<u8>>) {
        self.send(Method::PUT, &path_of(key), body.into()).await;
    }

    pub async fn get(&self, key: &str) -> Vec<u8> {
        self.send(Method::GET, &path_of(key), Vec::new()).await
    }

    /// Every key, in order.
    pub async fn list(&self) -> Vec<String> {
        let store = AmazonS3Builder::new()
            .with_endpoint(&self.endpoint)
            .with_allow_http(true)
            .with_bucket_name(&self.bucket)
            .with_access_key_id(&self.key.key_id)
            .with_secret_access_key(&self.key.secret_key);
        let keys = store.build().unwrap().list(None).map_ok(|object| object.location.to_string());
        keys.try_collect().await.unwrap()
    }

    /// How many multipart uploads of a key are neither completed nor aborted.
    pub async fn open_uploads(&self, key: &str) -> usize {
        let query = format!("?prefix={}&uploads=", utf8_percent_encode(key, NON_ALPHANUMERIC));
        let reply = self.send(Method::GET, &query, Vec::new()).await;
        String::from_utf8_lossy(&reply).matches("<Upload>").count()
    }

    /// The whole bucket.
    pub fn connection(&self) -> Connection {
        Connection::S3(self.folder(""))
    }

    pub fn folder(&self, prefix: &str) -> S3Connection {
        S3Connection {
            endpoint: self.endpoint.clone(),
            region: REGION.into(),
            bucket: self.bucket.clone(),
            prefix: prefix.into(),
            access_key_id: self.key.key_id.clone(),
        }
    }

    pub fn credentials(&self) -> Credentials {
        Credentials { password: self.key.secret_key.as_str().into(), ..Credentials::default() }
    }

    /// Such as `s3://key:secret@bucket/prefix?endpoint=…&region=…`.
    pub fn url(&self, prefix: &str) -> String {
        let mut url = Url::parse(&format!("s3://{}{}", self.bucket, path_of(prefix))).unwrap();
        url.set_username(&self.key.key_id).unwrap();
        url.set_password(Some(&self.key.secret_key)).unwrap();
        url.query_pairs_mut().append_pair("endpoint", &self.endpoint).append_pair("region", REGION);
        url.into()
    }

    async fn send(&self, method: Method, target: &str, body: Vec<u8>) -> Vec<u8> {
        let request = self.signed(method, target, body);
        let response = self.client.execute(request).await.expect("the S3 server answers");
        let (status, body) = (response.status(), response.bytes().await.unwrap());
        assert!(status.is_success(), "{status}: {}", String::from_utf8_lossy(&body));
        body.into()
    }

    fn signed(&self, method: Method, target: &str, body: Vec<u8>) -> reqwest::Request {
        let url = format!("{}/{}{target}", self.endpoint, self.bucket);
        let mut signed = HttpRequest::new(body.clone().into());
        *signed.method_mut() = method.clone();
        *signed.uri_mut() = url.parse().unwrap();
        AwsAuthorizer::new(&self.key, "s3", REGION).authorize(&mut signed, None);
        let request = self.client.request(method, url).header("content-length", body.len());
        request.headers(signed.headers().clone()).body(body).build().unwrap()
    }
}

impl Drop for TestS3 {
    fn drop(&mut self) {
        let mut request = self.signed(Method::DELETE, "", Vec::new());
        request.headers_mut().insert("x-minio-force-delete", "true".parse().unwrap());
        // The test's own runtime can't be blocked on from inside.
        let removal = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            drop(runtime.unwrap().block_on(async { client().execute(request).await }));
        });
        let _ = removal.join();
    }
}

fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
}

fn path_of(key: &str) -> String {
    format!("/{}", utf8_percent_encode(key, ESCAPED))
}
