//! An API that pages, and reading it.

use headrace_api::{Result, connector::ConnectorReader, source::Connection, sync::Reader};
use headrace_connect::{Source, registry};
use headrace_testkit::{HttpMock, Reply, Request};
use serde_json::{Value, json};

use crate::support::*;

pub const TOTAL: usize = 23;
/// The most that the API gives at once, whatever it is asked for.
pub const PAGE: usize = 4;

/// `settings` hold the secrets too.
pub fn api_at(url: &str, settings: Value) -> Box<dyn Source> {
    let (Connection::Connector(mut at), mut credentials) = registry::from_url(url).unwrap() else {
        panic!("{url} is not a connector's")
    };
    for (name, value) in settings.as_object().unwrap() {
        if ["token", "client_secret", "headers", "query"].contains(&name.as_str()) {
            credentials.secrets.insert(name.clone(), value.as_str().unwrap().into());
        } else {
            at.settings.insert(name.clone(), serde_json::from_value(value.clone()).unwrap());
        }
    }
    open(
        registry::checked(Connection::Connector(at), Some(&credentials)).unwrap(),
        credentials,
        control(),
    )
}

pub fn api(mock: &HttpMock, settings: Value) -> Box<dyn Source> {
    api_at(&format!("rest+{}", mock.url()), settings)
}

pub fn list(path: &str, settings: Value) -> ConnectorReader {
    ConnectorReader {
        connector: "rest".into(),
        source: "shop".into(),
        table: path.into(),
        settings: serde_json::from_value(settings).unwrap(),
        ..ConnectorReader::default()
    }
}

/// The first column.
pub async fn ids(source: &dyn Source, reader: ConnectorReader) -> Result<Vec<usize>> {
    let read = read(source, &Reader::Connector(reader), EIGHT_READERS).await?;
    Ok(read.rows().iter().map(|row| row[0].as_ref().unwrap().parse().unwrap()).collect())
}

pub fn all_ids() -> Vec<usize> {
    (0..TOTAL).collect()
}

pub fn ok(body: Value) -> Reply {
    Reply::Body(body.to_string().into())
}

pub fn number(request: &Request, name: &str) -> usize {
    request.parameter(name).map_or(0, |text| text.parse().unwrap())
}

/// One page of records.
pub fn from(start: usize) -> Value {
    (start..TOTAL.min(start + PAGE)).map(|id| json!({ "id": id })).collect()
}

/// Where the page after this one starts.
pub fn after(start: usize) -> Option<usize> {
    Some(start + PAGE).filter(|next| *next < TOTAL)
}
