//! A native client of the HTTP API, for the CLI, the runners and tests.
//!
//! The program installs a rustls provider before it makes a client.

mod attempt;
mod download;
mod job_files;
mod transfer;

use std::{error::Error, net::IpAddr, sync::Arc, time::Duration};

pub use attempt::Failure;
use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt};
use headrace_api::{
    Endpoint, Problem, ProblemKind, Result, Secret,
    endpoint::{CSRF_HEADER, Method, decode_reply},
    problem::OrInternal,
    words::size,
};
use reqwest::{
    RequestBuilder, Response, Url,
    header::{ACCEPT, CONTENT_TYPE},
    redirect::Policy,
};
use serde::de::DeserializeOwned;

const JSON: &str = "application/json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Clones share their connections.
#[derive(Debug, Clone)]
pub struct Client {
    http: reqwest::Client,
    base_url: Arc<str>,
    token: Option<Secret>,
}

impl Client {
    /// A signed-out client of the server at a URL such as `http://127.0.0.1:3000`.
    pub fn new(base_url: &str) -> Result<Self> {
        let url = server_url(base_url)?;
        // A redirect would carry a password or token to wherever it points.
        let mut http =
            reqwest::Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than most commands.
            http = http.tls_certs_only([]);
        }
        let base_url = url.as_str().trim_end_matches('/').into();
        Ok(Self { http: http.build().or_internal()?, base_url, token: None })
    }

    #[must_use]
    pub fn with_token(self, token: Secret) -> Self {
        Self { token: Some(token), ..self }
    }

    /// The server's URL in its one spelling, without a closing slash.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// Sends a request once, and waits for its reply however long that takes.
    pub async fn call<E: Endpoint>(&self, request: &E) -> Result<E::Response> {
        self.answer(self.request(request, JSON)?).await
    }

    async fn answer<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let reply = self.send(request).await?;
        decode_reply(reply.status().as_u16(), &self.body_of(reply).await?)
    }

    /// The response to a `GET` as it is now, and again whenever it changes.
    ///
    /// The stream ends when the server closes it. Nothing follows an error.
    pub async fn watch<E: Endpoint>(
        &self,
        request: &E,
    ) -> Result<impl Stream<Item = Result<E::Response>> + Send + Unpin + use<E>> {
        let reply = self.send(self.request(request, "text/event-stream")?).await?;
        let client = self.clone();
        Ok(reply.bytes_stream().eventsource().map(move |event| {
            let event = event.map_err(|cause| client.no_reply(&cause))?;
            let status = if event.event == "problem" { 500 } else { 200 };
            decode_reply(status, event.data.as_bytes())
        }))
    }

    /// Gives the reply if it is a success, and otherwise its problem.
    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let reply = request.send().await.map_err(|cause| self.no_reply(&cause.without_url()))?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let refusal = decode_reply::<()>(status.as_u16(), &self.body_of(reply).await?);
        Err(refusal.expect_err("a failure decodes to its problem"))
    }

    fn request<E: Endpoint>(&self, request: &E, accept: &'static str) -> Result<RequestBuilder> {
        let (call, limit) = (request.encode(), E::ACCESS.max_body_bytes());
        let method = match call.method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Delete => reqwest::Method::DELETE,
        };
        check_target(&call.target)?;
        let url = format!("{}{}", self.base_url, call.target);
        let mut request =
            self.http.request(method, url).header(ACCEPT, accept).header(CSRF_HEADER, "1");
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        if let Some(body) = call.body {
            if body.len() > limit {
                let limit = size(limit as u64);
                let message = format!("The request is larger than {limit}.");
                return Err(Problem::new(ProblemKind::TooLarge, message));
            }
            request = request.header(CONTENT_TYPE, JSON).body(body);
        }
        Ok(request)
    }

    async fn body_of(&self, reply: Response) -> Result<Vec<u8>> {
        reply.bytes().await.map(Vec::from).map_err(|cause| self.no_reply(&cause.without_url()))
    }

    fn no_reply(&self, mut cause: &dyn Error) -> Problem {
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        Problem::unavailable(format!("No reply from Headrace at {}: {cause}.", self.base_url))
            .fix("Check that the server is running there.")
    }
}

/// No message here repeats the URL, which may hold a password.
fn server_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && (url.password(), url.query(), url.fragment()) == (None, None, None)
    };
    Url::parse(text.trim()).ok().filter(is_plain).ok_or_else(|| {
        Problem::invalid("The server's URL is not a plain web address.")
            .fix("Write it like http://127.0.0.1:3000, with no user, password or query string.")
    })
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// URLs resolve `.` and `..`, so deleting the data source `..` would delete its workspace.
fn check_target(target: &str) -> Result<()> {
    let path = target.split('?').next().unwrap_or_default();
    match path.split('/').skip(1).find(|segment| matches!(*segment, "" | "." | "..")) {
        Some(name) => Err(Problem::invalid(format!("`{name}` is not a name."))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::source::DeleteSource;

    use super::*;

    #[test]
    fn a_url_that_is_not_a_plain_address_is_refused_unrepeated() {
        for url in ["canary:3000", "ftp://canary", "http://me:canary@host", "http://host?canary"] {
            assert!(!server_url(url).unwrap_err().to_string().contains("canary"), "{url}");
        }
        assert!(is_loopback(&server_url(" http://[::1]:3000/ ").unwrap()));
    }

    #[test]
    fn a_name_cannot_turn_a_request_into_another() {
        let target = |source: &str| {
            DeleteSource { workspace: "shop".into(), source: source.into(), confirm: true }
                .encode()
                .target
        };
        assert_eq!(check_target(&target("../..")), Ok(()));
        for name in ["", ".", ".."] {
            assert!(check_target(&target(name)).is_err(), "{name}");
        }
    }
}
