//! Files on a web server.

mod address;
mod download;
mod request;

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    source::{Check, Credentials, HttpConnection},
    sync::{Compression, HttpFileReader, Reader},
};
use reqwest::{Response, StatusCode, header::TRANSFER_ENCODING};
use tokio::task::spawn_blocking;

use self::download::Download;
use crate::{
    Control, Parallelism, Sample, Scan, Source,
    file::{Format, Input},
    source::{failed, of_source, passed, wrong_kind},
};

const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";

pub struct HttpFile {
    /// The data source's name.
    pub name: String,
    pub connection: HttpConnection,
    pub credentials: Credentials,
    pub control: Control,
}

impl HttpFile {
    fn own<'a>(&self, reader: &'a Reader) -> Result<&'a HttpFileReader> {
        match reader {
            Reader::HttpFile(reader) => Ok(reader),
            other => Err(wrong_kind(&self.name, other)),
        }
    }

    /// Asks for the file, and accepts only the whole of it. `name` is its path without secrets.
    async fn fetch(&self, path: &str, name: &str) -> Result<Response> {
        let url = address::of_file(&self.connection.base_url, path)?;
        let reply = request::get(url, &self.connection.user, &self.credentials);
        let reply = self.control.wait(&self.name, reply).await?;
        let response = reply.map_err(|problem| of_source(&self.name, problem))?;
        let (field, fix) = match response.status().as_u16() {
            200 => return Ok(response),
            401 | 403 => ("source", "Check the path, and the data source's credentials."),
            429 | 500.. => ("source", "Try again when the server has recovered."),
            _ => ("path", "Check the path, and the data source's base URL."),
        };
        let (source, status) = (&self.name, response.status());
        Err(Problem::unavailable(format!(
            "The file `{name}` can't be read from `{source}`: the server answered {status}."
        ))
        .fix(fix)
        .field(field))
    }

    fn input(&self, response: Response, name: &str) -> Input {
        let size = response.content_length();
        let download = Download::new(response, &self.name, name, self.control.clone());
        Input { name: name.into(), size, bytes: Box::new(download) }
    }
}

#[async_trait]
impl Source for HttpFile {
    async fn test(&self) -> Vec<Check> {
        let reply = async {
            let url = address::base(&self.connection.base_url)?;
            let reply = request::get(url, &self.connection.user, &self.credentials);
            self.control.wait(&self.name, reply).await.map_err(|p| p.field("base_url"))?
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

    async fn tables(&self) -> Result<Vec<String>> {
        Err(Problem::invalid(format!("The data source `{}` has files, not tables.", self.name))
            .fix("Enter a file's path.")
            .field("source"))
    }

    async fn preview(&self, reader: &Reader) -> Result<Sample> {
        let (name, reader) = (reader.object(), self.own(reader)?);
        let format = Format::check(&reader.format)?;
        let input = self.input(self.fetch(&reader.path, name).await?, name);
        spawn_blocking(move || format.preview(input)).await.or_internal()?
    }

    async fn scan(&self, reader: &Reader, parallelism: Parallelism) -> Result<Scan> {
        let (name, reader) = (reader.object(), self.own(reader)?);
        let format = Format::check(&reader.format)?;
        let response = self.fetch(&reader.path, name).await?;
        let marks_its_end = response.content_length().is_some()
            || response.headers().contains_key(TRANSFER_ENCODING)
            || response.version() >= reqwest::Version::HTTP_2
            || reader.format.compression != Compression::None;
        let (input, columns) = (self.input(response, name), reader.columns.clone());
        let scan = spawn_blocking(move || format.scan(input, &columns, parallelism));
        let mut scan = scan.await.or_internal()??;
        if !marks_its_end {
            scan.notes.push(LogEntry::warn(
                "The server marks the file's end only by closing the connection, so a download \
                 that it cuts short looks whole. Have it send Content-Length, or compress the file.",
            ));
        }
        Ok(scan)
    }
}
