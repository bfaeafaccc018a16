//! Trying, on one small file, all that the warehouse relies on.

use std::time::Duration;

use futures::TryStreamExt;
use headrace_api::{Problem, Result, Uuid};
use headrace_warehouse::depot::object_store::{self, Error, ObjectStoreExt, PutMode, path::Path};

use super::Opened;

const PATIENCE: Duration = Duration::from_secs(30);
const CONTENT: &str = "Headrace tries its store.";
const OTHER_STORE: &str = "Use a store that has it, such as Amazon S3 or a recent MinIO.";

impl Opened {
    /// Refuses a store that can't be used safely, and leaves nothing in it.
    pub async fn probe(&self) -> Result<()> {
        let folder = Path::from(format!("_probes/{}", Uuid::from_u128(rand::random())));
        let file = folder.clone().join("file");
        let trial = async {
            self.store.put(&file, CONTENT.into()).await.map_err(self.refusal("write a file"))?;
            let tried = self.try_out(&folder, &file).await;
            tried.and(self.store.delete(&file).await.map_err(self.refusal("remove a file")))
        };
        tokio::time::timeout(PATIENCE, trial).await.unwrap_or_else(|_| {
            Err(self
                .unfit("its store does not answer")
                .fix("Check --s3-endpoint, and the network."))
        })
    }

    async fn try_out(&self, folder: &Path, file: &Path) -> Result<()> {
        let store = &self.store;
        match store.put_opts(file, "Another text".into(), PutMode::Create.into()).await {
            Err(Error::AlreadyExists { .. }) => {}
            Ok(_) => {
                return Err(self
                    .unfit(
                        "its store ignores conditional writes, so a Delta log could be overwritten",
                    )
                    .fix(OTHER_STORE));
            }
            Err(error) => return Err(self.refusal("write conditionally")(error).fix(OTHER_STORE)),
        }
        let part =
            store.get_range(file, 9..14).await.map_err(self.refusal("read part of a file"))?;
        let listed = store.list(Some(folder)).try_collect::<Vec<_>>().await;
        let listed = listed.map_err(self.refusal("list files"))?;
        if part != CONTENT[9..14] || !listed.iter().any(|object| object.location == *file) {
            let cause =
                "its store lacks consistency: a file does not show at once as it was written";
            return Err(self.unfit(cause).fix(OTHER_STORE));
        }
        let mut upload =
            store.put_multipart(file).await.map_err(self.refusal("upload in parts"))?;
        upload.abort().await.map_err(self.refusal("abort an upload"))
    }

    pub(super) fn unfit(&self, cause: &str) -> Problem {
        Problem::unavailable(format!("The warehouse {} can't be used: {cause}.", self.bucket.url()))
    }

    pub(super) fn refusal(&self, action: &str) -> impl Fn(object_store::Error) -> Problem {
        move |error| match error {
            Error::NotFound { source, .. } => self
                .unfit(&format!("its bucket was not found on trying to {action} ({source})"))
                .fix(format!("Create the bucket `{}`, or check --s3-endpoint.", self.bucket.name)),
            Error::PermissionDenied { source, .. } | Error::Unauthenticated { source, .. } => {
                self.unfit(&format!("its keys may not {action} ({source})")).fix(
                    "Check the keys. They need s3:GetObject, s3:PutObject, s3:DeleteObject, \
                     s3:AbortMultipartUpload and s3:ListBucket there.",
                )
            }
            error => self
                .unfit(&format!("its store failed to {action} ({error})"))
                .fix("Check --s3-endpoint and --s3-region, and that the store is running."),
        }
    }
}
