//! A REST API that wants a token, pages by cursor, and throttles.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use headrace_testkit::{HttpMock, Reply};
use serde_json::json;

use super::Format;
use crate::conformance::{Readable, Site, Step, Table};

const PAGE: usize = 40;

pub struct RestApi(HttpMock);

impl RestApi {
    pub async fn open(site: &Site) -> Self {
        let mock = HttpMock::start();
        site.add_source("api", &mock.url().replace("http://", "rest+http://:key@")).await;
        Self(mock)
    }

    fn serve(&self, table: &Table, fails_from: usize) {
        let lines = String::from_utf8(Format::Jsonl.encode(table)).unwrap();
        let (records, has_throttled) =
            (Vec::from_iter(lines.lines().map(String::from)), AtomicBool::new(false));
        self.0.serve(&format!("/{}", table.name), move |request| {
            let start = request.parameter("cursor").map_or(0, |at| at.parse().unwrap());
            let end = records.len().min(start + PAGE);
            let (page, next) =
                (records[start..end].join(","), json!((end < records.len()).then_some(end)));
            if request.headers["authorization"] != "Bearer key" || start >= fails_from {
                Reply::Status(401)
            } else if !has_throttled.swap(true, Ordering::Relaxed) {
                Reply::Full(429, vec!["Retry-After: 0".into()], Vec::new())
            } else {
                Reply::Body(format!(r#"{{"data": [{page}], "next_cursor": {next}}}"#).into())
            }
        });
    }
}

#[async_trait(?Send)]
impl Readable for RestApi {
    async fn hold(&self, table: &Table) {
        self.serve(table, usize::MAX);
    }

    fn reader(&self, table: &Table) -> Step {
        let parameter = json!({
            "connector": "rest",
            "datasource": "api",
            "table": format!("/{}", table.name),
            "column": table.column_names(),
            "settings": {"paging": "cursor", "cursor": "next_cursor"},
        });
        Step { plugin: "connector", parameter }
    }

    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        let failing = table.named("failing");
        self.serve(&failing, 7 * PAGE);
        (self.reader(&failing), "401 Unauthorized for page 8")
    }
}
