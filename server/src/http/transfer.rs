//! The endpoints whose body is a file.

use std::{io, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::JobFile,
    problem::OrInternal,
    sync::dirty::DownloadDirtyRows,
    upload::{MAX_UPLOAD_BYTES, Upload, UploadBytes},
    words::size,
};
use headrace_control::{Control, access::Permit, runs::dirty, uploads};
use tokio::{sync::mpsc, task::spawn_blocking, time::timeout};

use super::Call;
use crate::files::{Arriving, Files};

/// How long an upload may stand still.
const PATIENCE: Duration = Duration::from_secs(120);

/// A file whose bytes have all come. It is removed unless it is kept.
pub(super) struct Received {
    files: Arc<Files>,
    file: Arriving,
    bytes: u64,
}

pub async fn upload(
    control: Control,
    (permit, call): (Permit, Call),
    request: UploadBytes,
    body: Body,
) -> Result<Response> {
    let id = Uuid::now_v7();
    let received = receive(&call.server.files, &JobFile::Upload(id), body).await?;
    let upload = Upload { id, bytes: received.bytes };
    uploads::note(&control, &permit, request.env, &upload).await?;
    received.keep().await?;
    Ok(Json(upload).into_response())
}

pub(super) async fn receive(files: &Arc<Files>, target: &JobFile, body: Body) -> Result<Received> {
    check_size(body.size_hint().lower())?;
    let cut_short = || Problem::invalid("The upload was cut short.").fix("Send the file again.");
    let (mut chunks, target, mut bytes) = (body.into_data_stream(), target.clone(), 0);
    let mut file = storing(files, move |files| files.create(&target)).await?;
    while let Some(chunk) = timeout(PATIENCE, chunks.next()).await.map_err(|_| cut_short())? {
        let chunk = chunk.map_err(|_| cut_short())?;
        bytes += chunk.len() as u64;
        check_size(bytes)?;
        file = storing(files, move |_| file.write(&chunk).map(|()| file)).await?;
    }
    Ok(Received { files: files.clone(), file, bytes })
}

impl Received {
    pub async fn keep(self) -> Result<()> {
        let Self { files, file, .. } = self;
        storing(&files, move |_| file.finish()).await
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_UPLOAD_BYTES {
        return Ok(());
    }
    let message = format!("An upload has at most {}.", size(MAX_UPLOAD_BYTES));
    Err(Problem::new(ProblemKind::TooLarge, message)
        .fix("Compress or split the file, or read it from S3."))
}

async fn storing<T: Send + 'static>(
    files: &Arc<Files>,
    step: impl FnOnce(&Files) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let files = files.clone();
    let step = move || step(&files).map_err(|cause| files.failed("store the upload", cause));
    spawn_blocking(step).await.or_internal()?
}

pub async fn dirty_rows(
    control: Control,
    permit: Permit,
    request: DownloadDirtyRows,
    _: Body,
) -> Result<Response> {
    let disposition = format!("attachment; filename=\"dirty-rows-{}.csv\"", request.run);
    let rows = dirty::download(control, permit, request).await?;
    let (sender, mut pieces) = mpsc::channel(2);
    spawn_blocking(move || {
        // An error breaks the download off, so that it doesn't look whole.
        if let Err(problem) = rows.write_csv(|piece| sender.blocking_send(Ok(piece)).is_ok()) {
            sender.blocking_send(Err(problem)).ok();
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    let body = Body::from_stream(stream::poll_fn(move |context| pieces.poll_recv(context)));
    Ok((headers, body).into_response())
}
