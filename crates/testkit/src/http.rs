//! A web server that answers as a test tells it to, badly if need be.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
};

use headrace_api::source::{Connection, HttpConnection};

use crate::{Gate, Listener};

#[derive(Clone)]
pub enum Reply {
    /// The whole body, with its length.
    Body(Vec<u8>),
    /// Promises the whole body, and closes after this many of its bytes.
    CutShort(Vec<u8>, usize),
    /// Sends the body as a chunk, and closes without the last chunk.
    ChunksWithoutEnd(Vec<u8>),
    /// Sends this many of the body's bytes, and the rest once the gate is released.
    Stall(Vec<u8>, usize, Gate),
    /// A status, with an error page.
    Status(u16),
    /// A 302 to this location.
    Redirect(String),
    /// These bytes alone, status line and headers included.
    Raw(Vec<u8>),
    /// A status, header lines such as `Retry-After: 1`, and a body.
    Full(u16, Vec<String>, Vec<u8>),
    /// Whatever this makes of the request.
    Computed(Arc<dyn Fn(&Request) -> Reply + Send + Sync>),
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and query string, as sent.
    pub target: String,
    /// By name, in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    /// A value in the query string.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes());
        pairs.find(|(other, _)| other == name).map(|(_, value)| value.into())
    }
}

/// Answers 404 for every path that has no reply set.
pub struct HttpMock {
    listener: Listener,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    replies: HashMap<String, Reply>,
    requests: Vec<Request>,
}

impl HttpMock {
    pub fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        let listener = Listener::start(move |mut client| {
            let request = read_request(&client)?;
            let path = request.target.split('?').next().unwrap_or_default();
            let reply = shared.lock().unwrap().replies.get(path).cloned();
            shared.lock().unwrap().requests.push(request.clone());
            reply.unwrap_or(Reply::Status(404)).send(&request, &mut client)
        });
        Self { listener, script }
    }

    /// Sets or replaces the reply for a path, such as `/log.txt`, whatever the query string.
    pub fn reply(&self, path: &str, reply: Reply) {
        self.script.lock().unwrap().replies.insert(path.into(), reply);
    }

    /// Makes the reply for a path from each request.
    pub fn serve(&self, path: &str, reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.reply(path, Reply::Computed(Arc::new(reply)));
    }

    /// Serves a whole file at a path.
    pub fn file(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.reply(path, Reply::Body(body.into()));
    }

    /// Such as `http://127.0.0.1:40000`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.listener.port())
    }

    pub fn connection(&self) -> Connection {
        Connection::HttpFile(HttpConnection { base_url: self.url(), user: String::new() })
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.script.lock().unwrap().requests.clone()
    }
}

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let mut headers = HashMap::new();
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let length = headers.get("content-length").and_then(|length| length.parse().ok());
    let body = io::read_to_string(reader.take(length.unwrap_or(0)))?;
    Ok(Request { method, target, headers, body })
}

impl Reply {
    fn send(self, request: &Request, client: &mut TcpStream) -> io::Result<()> {
        let head = |status: u16, header: &str| {
            format!("HTTP/1.1 {status} Mock\r\nConnection: close\r\n{header}\r\n\r\n").into_bytes()
        };
        let start = |status: u16, body: &[u8], sent: usize| {
            [&head(status, &format!("Content-Length: {}", body.len())), &body[..sent]].concat()
        };
        let bytes = match self {
            Self::Body(body) => start(200, &body, body.len()),
            Self::CutShort(body, sent) => start(200, &body, sent),
            Self::ChunksWithoutEnd(body) => {
                let size = format!("{:x}\r\n", body.len());
                [&head(200, "Transfer-Encoding: chunked"), size.as_bytes(), &body, b"\r\n"].concat()
            }
            Self::Stall(body, sent, gate) => {
                client.write_all(&start(200, &body, sent))?;
                gate.pass();
                body[sent..].to_vec()
            }
            Self::Status(status) => {
                let page = b"<html>An error page</html>\n";
                start(status, page, page.len())
            }
            Self::Redirect(to) => head(302, &format!("Location: {to}\r\nContent-Length: 0")),
            Self::Raw(bytes) => bytes,
            Self::Full(status, mut headers, body) => {
                headers.push(format!("Content-Length: {}", body.len()));
                [head(status, &headers.join("\r\n")), body].concat()
            }
            Self::Computed(reply) => return reply(request).send(request, client),
        };
        client.write_all(&bytes)
    }
}
