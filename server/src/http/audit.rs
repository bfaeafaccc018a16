//! The audit trail as a download.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::stream;
use headrace_api::{
    Result,
    audit::{AuditFormat, ExportAudit, ExportWorkspaceAudit},
};
use headrace_control::{
    Control,
    access::{Admin, Permit},
    audit::export::{self, Export},
};

pub async fn export_all(
    control: Control,
    admin: Admin,
    request: ExportAudit,
    _: Body,
) -> Result<Response> {
    export::of_installation(control, admin, request).await.map(download)
}

pub async fn export_workspace(
    control: Control,
    permit: Permit,
    request: ExportWorkspaceAudit,
    _: Body,
) -> Result<Response> {
    export::of_workspace(control, permit, request).await.map(download)
}

/// An error breaks it off, so that it doesn't look whole.
fn download(export: Export) -> Response {
    let media_type = match export.format {
        AuditFormat::Csv => "text/csv; charset=utf-8",
        AuditFormat::JsonLines => "application/jsonl",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"audit.{}\"", export.format)),
    ];
    let pieces = stream::try_unfold(export, |mut export| async move {
        let piece = export.next_piece().await;
        piece.map(|piece| piece.map(|piece| (piece, export)))
    });
    (headers, Body::from_stream(pieces)).into_response()
}
