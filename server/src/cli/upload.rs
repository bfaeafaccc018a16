//! Sending local files to the server.

use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};
use headrace_api::{
    Problem, ProblemKind, Result,
    upload::{Attachment, MAX_ATTACHMENTS, UploadBytes},
    words::{count, grouped},
};
use indicatif::{ProgressBar, ProgressStyle};

use super::context::Context;

const AT_ONCE: usize = 4;

/// Uploads the files, and names each by its path.
pub async fn send(
    context: &Context,
    workspace: &str,
    paths: &[PathBuf],
) -> Result<Vec<Attachment>> {
    if paths.len() > MAX_ATTACHMENTS {
        let (found, most) = (count(paths.len() as u64, "file"), grouped(MAX_ATTACHMENTS as u64));
        return Err(Problem::new(ProblemKind::TooLarge, format!("{found} are more than {most}."))
            .fix("Send them in several parts, or as one zip file."));
    }
    let total = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
    let look = "Uploading {bar:24} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
    let style = ProgressStyle::with_template(look).unwrap_or(ProgressStyle::default_bar());
    // It draws only on a terminal.
    let bar = ProgressBar::new(total).with_style(style);
    let request = UploadBytes { workspace: workspace.into(), env: context.env };
    let send_one = async |path: &Path| {
        let bar = bar.clone();
        let upload = context.client.upload(&request, path, move |bytes| bar.inc(bytes)).await?;
        Ok(Attachment { name: path.display().to_string(), upload: upload.id })
    };
    let sent = stream::iter(paths).map(|path| send_one(path)).buffered(AT_ONCE).try_collect().await;
    bar.finish_and_clear();
    sent
}
