//! Files on a web server.

pub mod address;
mod body;
pub mod request;

use std::{
    io::BufRead,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result,
    problem::OrInternal,
    server::SAMPLE_FILES_URL,
    source::{Check, Credentials, HttpConnection},
    sync::FileReader,
};
use reqwest::{Response, StatusCode};
use tokio::runtime::Handle;
use url::Url;

use super::{
    download::Download,
    source::{Found, Store},
    web,
};
use crate::{
    Control,
    file::Object,
    source::{failed, of_source, passed},
};

const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";

#[derive(Clone)]
pub struct WebServer {
    /// The data source's name.
    name: String,
    connection: HttpConnection,
    credentials: Credentials,
    control: Control,
    client: web::Client,
}

impl WebServer {
    pub fn new(
        name: String,
        mut connection: HttpConnection,
        credentials: Credentials,
        control: Control,
    ) -> Result<Self> {
        if connection.base_url == SAMPLE_FILES_URL
            && let Some(own_files) = &crate::outbound::rules().own_files
        {
            connection.base_url.clone_from(own_files);
        }
        Ok(Self { name, connection, credentials, control, client: web::Client::default() })
    }

    async fn get(&self, url: Url) -> Result<Result<Response>> {
        let reply = request::get(&self.client, url, &self.connection.user, &self.credentials);
        self.control.wait(&self.name, reply).await
    }
}

#[async_trait]
impl Store for WebServer {
    fn name(&self) -> &str {
        &self.name
    }

    async fn test(&self) -> Vec<Check> {
        let reply = async {
            let url = address::base(&self.connection.base_url)?;
            self.get(url).await.map_err(|problem| problem.field("base_url"))?
        };
        let status = match reply.await {
            Ok(response) => response.status(),
            Err(problem) => return vec![failed(REACH, problem)],
        };
        let refusal = Problem::unavailable(format!("The server answered {status}."));
        let reached = passed(REACH, &self.connection.base_url);
        let access = match status {
            _ if status.is_server_error() => {
                let fix = "Check the base URL, or try again when the server has recovered.";
                return vec![failed(REACH, refusal.fix(fix).field("base_url"))];
            }
            StatusCode::UNAUTHORIZED => {
                failed(SIGN_IN, refusal.fix("Check the user and the password.").field("password"))
            }
            _ if status.is_success() => passed(SIGN_IN, format!("The server answered {status}.")),
            // Most servers list no folders, and hand out the files in them all the same.
            _ => passed(
                SIGN_IN,
                format!("The base URL itself gives {status}. Preview a file to try the access."),
            ),
        };
        vec![reached, access]
    }

    async fn find(&self, reader: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        let (server, mut found) = (Arc::new(self.clone()), Found::new(reader));
        for path in &reader.paths {
            let url = address::of_file(&self.connection.base_url, path)?;
            let name = path.split('?').next().unwrap_or_default().into();
            let link = Link { server: server.clone(), url, name };
            // The others are asked for when their turn comes, or a server would tire of waiting.
            let is_first = found.objects.is_empty();
            let reply = match is_first || reader.allow_no_match {
                true => match link.fetch().await {
                    Err(gone) if gone.kind == ProblemKind::NotFound && reader.allow_no_match => {
                        continue;
                    }
                    reply => Some(reply?),
                },
                false => None,
            };
            let size = reply.as_ref().and_then(Response::content_length);
            let reply = Mutex::new(reply.filter(|_| is_first));
            let address = link.url.to_string();
            found.add(
                path,
                [(address, WebFile { link, size, reply, runtime: Handle::current() })],
            )?;
        }
        Ok(found.objects)
    }
}

#[derive(Clone)]
struct Link {
    server: Arc<WebServer>,
    url: Url,
    /// The path without its query string.
    name: Arc<str>,
}

impl Link {
    /// Asks for the file, and accepts only the whole of it.
    async fn fetch(&self) -> Result<Response> {
        let (source, name) = (&self.server.name, &self.name);
        let reply = self.server.get(self.url.clone()).await?;
        let response = reply.map_err(|problem| of_source(source, problem))?;
        let status = response.status();
        let check_path = "Check the path, and the data source's base URL.";
        let (kind, field, fix) = match status.as_u16() {
            200 => return Ok(response),
            _ if web::is_passing(status) => {
                (ProblemKind::Interrupted, "source", "Try again when the server has recovered.")
            }
            401 | 403 => (
                ProblemKind::Unavailable,
                "source",
                "Check the path, and the data source's credentials.",
            ),
            404 | 410 => (ProblemKind::NotFound, "paths", check_path),
            _ => (ProblemKind::Unavailable, "paths", check_path),
        };
        let message = format!(
            "The file `{name}` can't be read from `{source}`: the server answered {status}."
        );
        Err(Problem::new(kind, message).fix(fix).field(field))
    }
}

struct WebFile {
    link: Link,
    size: Option<u64>,
    /// One that has arrived already, for the first reading.
    reply: Mutex<Option<Response>>,
    runtime: Handle,
}

impl Object for WebFile {
    fn name(&self) -> Arc<str> {
        self.link.name.clone()
    }

    fn address(&self) -> Arc<str> {
        self.link.url[url::Position::BeforePath..].into()
    }

    fn size(&self) -> Option<u64> {
        self.size
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        let waiting = self.reply.lock().or_internal()?.take();
        let reply = waiting.map_or_else(|| self.runtime.block_on(self.link.fetch()), Ok)?;
        Ok(Box::new(Download::new(body::chunks(self.link.clone(), reply), &self.runtime)))
    }
}
