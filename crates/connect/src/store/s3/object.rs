//! An object, read as it was when it was listed.

use std::{io::BufRead, ops::Range, sync::Arc};

use futures::{StreamExt, stream};
use headrace_api::{Problem, Result};
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta, ObjectStore};
use tokio::runtime::Handle;

use super::{Bucket, errors::status};
use crate::{
    file::Object,
    store::{
        download::{Download, cut_short},
        source::gone,
    },
};

pub struct S3File {
    bucket: Arc<Bucket>,
    listed: ObjectMeta,
    runtime: Handle,
}

impl S3File {
    pub fn new(bucket: Arc<Bucket>, listed: ObjectMeta) -> Self {
        Self { bucket, listed, runtime: Handle::current() }
    }

    async fn get(&self, range: Option<GetRange>) -> Result<GetResult> {
        let (bucket, listed, name) = (&self.bucket, &self.listed, self.name());
        let is_part = range.is_some();
        let options = GetOptions { if_match: listed.e_tag.clone(), range, ..GetOptions::default() };
        match bucket.wait(bucket.client.get_opts(&listed.location, options)).await? {
            Ok(reply) if is_part || reply.meta.size == listed.size => Ok(reply),
            Err(error) if status(&error) == Some(404) && listed.e_tag.is_none() => Err(gone(&name)),
            Err(error) if !matches!(status(&error), Some(404 | 412)) => {
                Err(bucket.problem(&error, &format!("read `{name}`")))
            }
            _ => Err(Problem::interrupted(format!("`{name}` changed after the job had found it."))
                .fix("Run the job again when the files are complete.")
                .field("paths")),
        }
    }
}

impl Object for S3File {
    fn name(&self) -> Arc<str> {
        self.bucket.path_of(&self.listed).unwrap_or_default().into()
    }

    fn stamp(&self) -> Option<String> {
        self.listed
            .e_tag
            .as_ref()
            .map(|tag| format!("{} {}", self.listed.size, tag.trim_matches('"')))
    }

    fn size(&self) -> Option<u64> {
        Some(self.listed.size)
    }

    fn range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.runtime.block_on(async {
            let (name, length) = (self.name(), range.end - range.start);
            let body = self.get(Some(range.into())).await?.bytes();
            let bytes = self.bucket.wait(body).await?;
            bytes.map(Vec::from).map_err(|_| cut_short(&name, 0, Some(length)))
        })
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        let body = self.runtime.block_on(self.get(None))?.into_stream();
        let (bucket, name, size) = (self.bucket.clone(), self.name(), self.listed.size);
        let chunks = stream::try_unfold((body, 0), move |(mut body, received)| {
            let (bucket, name) = (bucket.clone(), name.clone());
            async move {
                match bucket.wait(body.next()).await? {
                    Some(Ok(chunk)) if received + chunk.len() as u64 <= size => {
                        let received = received + chunk.len() as u64;
                        Ok(Some((chunk, (body, received))))
                    }
                    None if received == size => Ok(None),
                    _ => Err(cut_short(&name, received, Some(size))),
                }
            }
        });
        Ok(Box::new(Download::new(chunks, &self.runtime)))
    }
}
