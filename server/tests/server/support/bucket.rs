//! A warehouse on MinIO, in a bucket of a test's own.

use std::{fs, io, path::Path, sync::Arc};

use headrace_api::{Uuid, job::Bucket};
use headrace_testkit::TestS3;
use headrace_warehouse::depot::{
    self, Shelf,
    object_store::{ObjectStore, StaticCredentialProvider, aws::AwsCredential},
};

/// Of two parts, so that neither is taken for a table's folder.
const PREFIX: &str = "lake/main";

/// Removed when dropped.
pub struct TestBucket {
    pub s3: TestS3,
}

impl TestBucket {
    pub async fn create() -> Self {
        Self { s3: TestS3::start().await }
    }

    /// Whether every test's server is to have one.
    pub fn is_for_all() -> bool {
        match std::env::var("HEADRACE_TEST_WAREHOUSE").as_deref() {
            Ok("s3") => true,
            Ok("" | "local") | Err(_) => false,
            Ok(other) => panic!("HEADRACE_TEST_WAREHOUSE is `s3` or `local`, not `{other}`"),
        }
    }

    pub fn place(&self) -> Bucket {
        let at = self.s3.folder(PREFIX);
        Bucket {
            endpoint: Some(at.endpoint),
            region: at.region,
            name: at.bucket,
            prefix: at.prefix,
        }
    }

    pub fn arguments(&self) -> Vec<String> {
        vec!["--warehouse".into(), self.place().url()]
    }

    /// With keys and an endpoint, so that no client looks for either elsewhere.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let (at, secret) = (self.s3.folder(""), self.s3.credentials().password);
        vec![
            ("AWS_ENDPOINT_URL", at.endpoint),
            ("AWS_REGION", at.region),
            ("AWS_ACCESS_KEY_ID", at.access_key_id),
            ("AWS_SECRET_ACCESS_KEY", secret.expose().into()),
        ]
    }

    /// Every key in the warehouse, without the prefix, in order.
    pub async fn keys(&self) -> Vec<String> {
        let inside = |key: &String| Some(key.strip_prefix(PREFIX)?.strip_prefix('/')?.to_owned());
        self.s3.list().await.iter().filter_map(inside).collect()
    }

    /// The warehouse, with every right.
    pub fn store(&self) -> Arc<dyn ObjectStore> {
        let keys = AwsCredential {
            key_id: self.s3.folder("").access_key_id,
            secret_key: self.s3.credentials().password.expose().into(),
            token: None,
        };
        depot::connect(&self.place(), Arc::new(StaticCredentialProvider::new(keys))).unwrap()
    }

    /// Makes `folder` a copy of a table's, which is missing if that has no file.
    pub fn copy_table(&self, table: Uuid, folder: &Path) {
        fs::remove_dir_all(folder).ok();
        let own = Shelf::remote(self.store(), &table.to_string());
        for (shelf, folder) in
            [(own.below("_delta_log"), folder.join("_delta_log")), (own, folder.into())]
        {
            for file in shelf.list("").unwrap() {
                let content = match shelf.get(&file.name) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    content => content.unwrap(),
                };
                fs::create_dir_all(&folder).unwrap();
                fs::write(folder.join(file.name), content).unwrap();
            }
        }
    }
}
