//! The endpoints whose body is a file.

use std::{fs::File, io::Write, path::Path, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    problem::OrInternal,
    sync::dirty::DownloadDirtyRows,
    upload::{MAX_UPLOAD_BYTES, Upload, UploadBytes},
    words::size,
};
use headrace_control::{Control, access::Permit, runs::dirty, uploads};
use tempfile::NamedTempFile;
use tokio::{sync::mpsc, task::spawn_blocking, time::timeout};

/// How long an upload may stand still.
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn upload(
    control: Control,
    permit: Permit,
    request: UploadBytes,
    body: Body,
) -> Result<Response> {
    check_size(body.size_hint().lower())?;
    let id = Uuid::now_v7();
    let path = uploads::path_of(&control, &permit, request.env, id);
    let folder = path.parent().unwrap_or(Path::new("")).to_owned();
    // It gets its name only once it is whole, and is removed if it never is.
    let create = move || std::fs::create_dir_all(&folder).and(NamedTempFile::new_in(&folder));
    let (file, unfinished) = blocking(create).await?.into_parts();
    let bytes = receive(body, file).await?;
    blocking(move || Ok(unfinished.persist(path)?)).await?;
    Ok(Json(Upload { id, bytes }).into_response())
}

async fn receive(body: Body, file: File) -> Result<u64> {
    let cut_short = || Problem::invalid("The upload was cut short.").fix("Send the file again.");
    let (mut chunks, file, mut bytes) = (body.into_data_stream(), Arc::new(file), 0);
    while let Some(chunk) = timeout(PATIENCE, chunks.next()).await.map_err(|_| cut_short())? {
        let (chunk, file) = (chunk.map_err(|_| cut_short())?, file.clone());
        bytes += chunk.len() as u64;
        check_size(bytes)?;
        blocking(move || (&*file).write_all(&chunk)).await?;
    }
    Ok(bytes)
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_UPLOAD_BYTES {
        return Ok(());
    }
    let message = format!("An upload has at most {}.", size(MAX_UPLOAD_BYTES));
    Err(Problem::new(ProblemKind::TooLarge, message)
        .fix("Compress or split the file, or read it from S3."))
}

async fn blocking<T: Send + 'static>(
    step: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T> {
    spawn_blocking(step).await.or_internal()?.map_err(|cause| {
        Problem::unavailable(format!("The server can't store the upload: {}.", cause.kind()))
            .fix("Have its operator check the free space in the data directory.")
    })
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
