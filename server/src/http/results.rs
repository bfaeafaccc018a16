//! A statement's rows, by the page or as one file.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use headrace_api::{
    Result,
    job::JobFile,
    problem::OrInternal,
    query::{ExportFormat, ExportResult, GetResultPage},
};
use headrace_control::{Control, access::Permit, exports, files::with_kept};
use headrace_warehouse::results;

use super::Call;
use crate::files::{Outgoing, missing};

pub async fn page(control: Control, permit: Permit, request: GetResultPage) -> Result<String> {
    let zone = exports::admit_to_page(&control, &permit, &request).await?;
    let GetResultPage { query, statement, page, .. } = request;
    with_kept(&control, move |kept| {
        let file = JobFile::Rows { query, statement };
        let rows = kept.open(&file)?.ok_or_else(|| missing(&file))?;
        serde_json::to_string(&results::page(rows, page, zone)?).or_internal()
    })
    .await
}

pub async fn export(
    control: Control,
    (permit, call): (Permit, Call),
    request: ExportResult,
    _: Body,
) -> Result<Response> {
    let file = exports::prepare(&control, &permit, &request).await?;
    let Outgoing { length, body, .. } = call.server.files.read(&file, None).await?;
    let (extension, media_type) = match request.format {
        ExportFormat::Csv | ExportFormat::PlainCsv => ("csv", "text/csv; charset=utf-8"),
        ExportFormat::Json => ("json", "application/json"),
        ExportFormat::Parquet => ("parquet", "application/vnd.apache.parquet"),
        ExportFormat::Xlsx => {
            ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")
        }
    };
    let name = format!("result-{}-{}.{extension}", request.query, request.statement + 1);
    let headers = [
        (header::CONTENT_TYPE, media_type.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, body).into_response())
}
