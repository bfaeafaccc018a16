//! A job's way to its files. `control` decides what each lease opens.

use axum::{
    Json,
    body::Body,
    http::{HeaderName, header},
    response::{IntoResponse, Response},
};
use headrace_api::{
    Done, Problem, Result,
    job::{
        FILE_BYTES_HEADER, FolderAccess, GetFolderKeys, ReadJobFile, RemoveJobFile, WriteJobFile,
    },
    problem::OrInternal,
};
use headrace_control::{Control, files::admit, jobs::Lease};
use tokio::task::spawn_blocking;

use super::{Call, transfer::receive};
use crate::files::Outgoing;

pub async fn keys(
    control: Control,
    (lease, call): (Lease, Call),
    GetFolderKeys { table, to_write, seconds }: GetFolderKeys,
) -> Result<FolderAccess> {
    let right = admit::to_folder(&control, lease, table, to_write).await?;
    Ok(FolderAccess { keys: call.server.files.keys(&right, seconds).await? })
}

pub async fn read(
    control: Control,
    (lease, call): (Lease, Call),
    ReadJobFile { file, from, to, ticket }: ReadJobFile,
    _: Body,
) -> Result<Response> {
    admit::to_read(&control, lease, &file, ticket.as_ref()).await?;
    let range = from.or(to).map(|_| from.unwrap_or(0)..to.unwrap_or(i64::MAX as u64));
    if range.as_ref().is_some_and(|range| range.is_empty()) {
        return Err(Problem::invalid("The range of bytes is empty.").field("to"));
    }
    let Outgoing { size, length, body } = call.server.files.read(&file, range).await?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, length.to_string()),
        (HeaderName::from_static(FILE_BYTES_HEADER), size.to_string()),
    ];
    Ok((headers, body).into_response())
}

pub async fn write(
    control: Control,
    (lease, call): (Lease, Call),
    WriteJobFile { file }: WriteJobFile,
    body: Body,
) -> Result<Response> {
    admit::to_write(&control, lease, &file).await?;
    let received = receive(&call.server.files, &file, body).await?;
    // The job may have ended, or have published this name, while the bytes came.
    admit::to_write(&control, lease, &file).await?;
    received.keep().await?;
    Ok(Json(Done {}).into_response())
}

pub async fn remove(
    control: Control,
    (lease, call): (Lease, Call),
    RemoveJobFile { file }: RemoveJobFile,
) -> Result<Done> {
    admit::to_remove(&control, lease, &file).await?;
    let files = call.server.files.clone();
    spawn_blocking(move || files.remove_file(&file)).await.or_internal()?.map(|()| Done {})
}
