//! Files in a bucket of S3, or of a store that speaks its protocol.

mod client;
mod errors;
mod list;
mod object;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, future::ready};
use headrace_api::{
    Problem, Result, Secret,
    source::{Check, S3Connection},
    sync::FileReader,
};
use object_store::{
    ObjectMeta,
    aws::AmazonS3,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
};

use self::object::S3File;
use super::source::{Found, Store};
use crate::{
    Control,
    file::Object,
    source::{failed, of_source, passed},
};

const REACH: &str = "Reach the store";
const SIGN_IN: &str = "Sign in";
const LIST: &str = "List the bucket";
const PATHS_OFFERED: usize = 1000;

#[derive(Clone)]
pub struct Bucket {
    /// The data source's name.
    name: String,
    at: S3Connection,
    secret: Secret,
    /// The prefix that every key starts with. It is empty, or ends in `/`.
    root: String,
    client: AmazonS3,
    control: Control,
}

impl Bucket {
    pub fn new(name: String, at: S3Connection, secret: Secret, control: Control) -> Result<Self> {
        let root = at.prefix.split('/').filter(|part| !part.is_empty());
        let root = root.map(|part| format!("{part}/")).collect();
        Ok(Self { client: client::connect(&at, &secret, false)?, name, at, secret, root, control })
    }

    /// The key of a job's path, which can't lead out of the prefix.
    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}{}", self.root, path.trim_start_matches('/'))).map_err(|_| {
            Problem::invalid(format!(
                "The path `{path}` has `..`, `.`, `//` or a control character."
            ))
            .fix("Enter just the part that follows the data source's bucket and folder.")
            .field("paths")
        })
    }

    /// The path that a job has for an object.
    fn path_of<'a>(&self, object: &'a ObjectMeta) -> Option<&'a str> {
        object.location.as_ref().strip_prefix(&self.root)
    }

    fn problem(&self, error: &object_store::Error, action: &str) -> Problem {
        of_source(&self.name, errors::explain(error, &self.at, action))
    }

    async fn wait<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        self.control.wait(&self.name, step).await
    }
}

#[async_trait]
impl Store for Bucket {
    fn name(&self) -> &str {
        &self.name
    }

    async fn test(&self) -> Vec<Check> {
        let one = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        let listing = match self.wait(self.client.list_paginated(Some(&self.root), one)).await {
            Ok(listing) => listing.map_err(|e| errors::explain(&e, &self.at, "list the files")),
            Err(silence) => Err(silence.field("endpoint")),
        };
        let address = client::bucket_url(&self.at).map(String::from).unwrap_or_default();
        let signed = match self.at.access_key_id.as_str() {
            "" => "There is no access key, so requests are not signed.".into(),
            key => format!("As {key}."),
        };
        let mut checks = vec![passed(REACH, address), passed(SIGN_IN, signed)];
        match listing {
            Ok(page) if page.result.objects.is_empty() => {
                checks.push(passed(LIST, "It has no files yet."));
            }
            Ok(_) => checks.push(passed(LIST, "It has files.")),
            Err(problem) => {
                let (steps_passed, step) = match problem.field.as_deref() {
                    Some("endpoint" | "region") => (0, REACH),
                    Some("access_key_id" | "password") => (1, SIGN_IN),
                    _ => (2, LIST),
                };
                checks.truncate(steps_passed);
                checks.push(failed(step, problem));
            }
        }
        checks
    }

    async fn paths(&self) -> Result<Vec<String>> {
        let files = self.list("", false).try_filter(|object| ready(object.size > 0));
        let paths = files.try_filter_map(|file| ready(Ok(self.path_of(&file).map(String::from))));
        paths.take(PATHS_OFFERED).try_collect().await
    }

    async fn find(&self, reader: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        let (bucket, mut found) = (Arc::new(self.clone()), Found::new(reader));
        for path in &reader.paths {
            let matches = self.matches(path).await?.into_iter();
            let file = |listed: ObjectMeta| {
                (listed.location.to_string(), S3File::new(bucket.clone(), listed))
            };
            found.add(path, matches.map(file))?;
        }
        Ok(found.objects)
    }

    fn named(&self, files: Vec<(String, u64)>) -> Result<Vec<Arc<dyn Object>>> {
        let bucket = Arc::new(self.clone());
        let file = |(path, size): (String, u64)| {
            let (location, last_modified) = (self.key(&path)?, Default::default());
            let named = ObjectMeta { location, last_modified, size, e_tag: None, version: None };
            Ok(Arc::new(S3File::new(bucket.clone(), named)) as Arc<dyn Object>)
        };
        files.into_iter().map(file).collect()
    }
}
