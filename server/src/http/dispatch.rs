//! From an HTTP request to a service function and back, the same way for every endpoint.

use std::{
    collections::HashMap,
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    RequestPartsExt, Router,
    body::{Body, Bytes, to_bytes},
    extract::{ConnectInfo, Path, Request, State},
    http::header,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
    routing::{MethodFilter, on},
};
use futures::{FutureExt, Stream, future::BoxFuture, stream};
use headrace_api::{
    Endpoint, Problem, ProblemKind, Result,
    endpoint::{Declaration, Method},
    problem::OrInternal,
    words::size,
};
use headrace_control::Control;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use tower_sessions::Session;

use super::{
    caller::{Call, Caller, Grant},
    for_caller,
    pace::Pace,
    reply_with,
};
use crate::serve::Server;

/// A watched answer may change with the clock alone, as "today" does.
const LONGEST_LULL: Duration = Duration::from_secs(30);

/// A request's fields, those from its path included.
#[derive(Clone)]
enum Input {
    Query(Vec<(String, String)>),
    Body(Map<String, Value>),
}

/// The body is what is left of the request's: a file, or nothing.
type Service<T> =
    Arc<dyn Fn(Grant, Call, Input, Body) -> BoxFuture<'static, Result<T>> + Send + Sync>;

#[derive(Clone)]
enum Handler {
    Json(Service<String>),
    File(Service<Response>),
}

/// Pairs each declared endpoint with its service function.
pub struct Routes {
    unserved: HashMap<&'static str, Declaration>,
    router: Router<Arc<Server>>,
}

impl Routes {
    pub fn new() -> Self {
        let unserved = headrace_api::endpoints()
            .into_iter()
            .map(|endpoint| (endpoint.name, endpoint))
            .collect();
        Self { unserved, router: Router::new() }
    }

    /// Serves the endpoint whose request the function takes.
    pub fn on<E, C, F>(
        self,
        service: impl Fn(Control, C, E) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        E: Endpoint,
        C: Caller,
        F: Future<Output = Result<E::Response>> + Send,
    {
        self.on_json(move |control, caller, request| async move {
            serde_json::to_string(&service(control, caller, request).await?).or_internal()
        })
    }

    /// For a function whose response is JSON already.
    pub fn on_json<E, C, F>(
        self,
        service: impl Fn(Control, C, E) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        E: Endpoint,
        C: Caller,
        F: Future<Output = Result<String>> + Send,
    {
        let service = move |control, caller, request, _| service(control, caller, request);
        self.add(E::NAME, Handler::Json(erase(service)))
    }

    /// For an endpoint that takes or gives a file.
    pub fn on_file<E, C, F>(
        self,
        service: impl Fn(Control, C, E, Body) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        E: Endpoint,
        C: Caller,
        F: Future<Output = Result<Response>> + Send,
    {
        self.add(E::NAME, Handler::File(erase(service)))
    }

    fn add(mut self, name: &str, handler: Handler) -> Self {
        let endpoint =
            self.unserved.remove(name).expect("an endpoint is declared, and served once");
        let filter = match endpoint.method {
            Method::Get => MethodFilter::GET,
            Method::Post => MethodFilter::POST,
            Method::Put => MethodFilter::PUT,
            Method::Delete => MethodFilter::DELETE,
        };
        let handler = move |State(server): State<Arc<Server>>, session, request| {
            let hung_up = server.lifecycle.closing();
            let waiting = hung_up.clone().drop_guard();
            // On a task of its own, so that a client that hangs up never cuts a change short.
            let task = respond(endpoint, handler.clone(), server, session, request, hung_up);
            tokio::spawn(task).map(move |served| {
                drop(waiting);
                served.or_internal().flatten().unwrap_or_else(reply_with)
            })
        };
        self.router = self.router.route(endpoint.path, on(filter, handler));
        self
    }

    pub fn finish(self) -> Router<Arc<Server>> {
        assert!(self.unserved.is_empty(), "not served: {:?}", self.unserved.keys());
        self.router
    }
}

fn erase<E, C, F, T>(
    service: impl Fn(Control, C, E, Body) -> F + Copy + Send + Sync + 'static,
) -> Service<T>
where
    E: Endpoint,
    C: Caller,
    F: Future<Output = Result<T>> + Send,
{
    Arc::new(move |grant, call: Call, input: Input, body| {
        async move {
            let control = call.server.control.clone();
            let mismatch =
                || Problem::internal(format!("{} takes a proof that it doesn't declare", E::NAME));
            let caller = C::from_grant(grant, call).ok_or_else(mismatch)?;
            service(control, caller, input.parse()?, body).await
        }
        .boxed()
    })
}

async fn respond(
    endpoint: Declaration,
    handler: Handler,
    server: Arc<Server>,
    session: Session,
    request: Request,
    hung_up: CancellationToken,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let Path(path) =
        parts.extract().await.map_err(|_| Problem::invalid("The URL's path is not UTF-8 text."))?;
    // A page that is rendered on the server calls in-process, from no address.
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
    let address = peer.map_or(Ipv4Addr::LOCALHOST.into(), |peer| peer.ip());
    let call = Call { server, session, address, hung_up, headers: parts.headers, path };
    let grant = call.authorize(&endpoint).await?;
    let query = parts.uri.query().unwrap_or_default();
    let service = match handler {
        Handler::Json(service) => service,
        Handler::File(service) => {
            let input = Input::from_query(query, &call)?;
            return service(grant, call, input, body).await;
        }
    };
    let input = match endpoint.method.has_body() {
        true => Input::from_body(read(body, endpoint.access.max_body_bytes()).await?, &call)?,
        false => Input::from_query(query, &call)?,
    };
    let wants_events =
        call.header(header::ACCEPT).is_some_and(|accept| accept.contains("text/event-stream"));
    if endpoint.method == Method::Get && wants_events {
        // Tells nginx not to hold events back.
        let unbuffered = [("x-accel-buffering", "no")];
        return Ok((
            unbuffered,
            Sse::new(watch(endpoint, service, call, input)).keep_alive(KeepAlive::default()),
        )
            .into_response());
    }
    let json = service(grant, call, input, Body::empty()).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

async fn read(body: Body, limit: usize) -> Result<Bytes> {
    to_bytes(body, limit).await.map_err(|_| {
        let message = format!("The request is cut short, or larger than {}.", size(limit as u64));
        Problem::new(ProblemKind::TooLarge, message)
    })
}

/// The response now and after each change. Access is checked again each time, so a stream ends
/// with its session, token or role. It also ends when the server closes, after a last response.
fn watch(
    endpoint: Declaration,
    service: Service<String>,
    call: Call,
    input: Input,
) -> impl Stream<Item = Result<Event, Infallible>> {
    let (sender, mut events) = tokio::sync::mpsc::channel(1);
    tokio::spawn(async move {
        let mut commits = call.server.control.store.commits();
        let (mut last, mut pace) = (String::new(), Pace::new());
        let closing = call.server.lifecycle.closing();
        loop {
            let (started, is_last) = (Instant::now(), closing.is_cancelled());
            let answer = async {
                service(
                    call.authorize(&endpoint).await?,
                    call.clone(),
                    input.clone(),
                    Body::empty(),
                )
                .await
            };
            match answer.await {
                Ok(json) if json == last => {}
                Ok(json) => {
                    sender.send(Event::default().data(&json)).await.ok();
                    last = json;
                }
                Err(problem) => {
                    let json = serde_json::to_string(&for_caller(problem)).unwrap_or_default();
                    sender.send(Event::default().event("problem").data(json)).await.ok();
                    return;
                }
            }
            if is_last {
                return;
            }
            pace.rest_after(started).await;
            tokio::select! {
                () = closing.cancelled() => {}
                () = sender.closed() => return,
                _ = commits.changed() => {}
                () = tokio::time::sleep(LONGEST_LULL) => {}
            }
        }
    });
    stream::poll_fn(move |context| events.poll_recv(context).map(|event| event.map(Ok)))
}

impl Input {
    fn from_query(query: &str, call: &Call) -> Result<Self> {
        let mut fields: Vec<(String, String)> =
            serde_urlencoded::from_str(query).map_err(|cause| unreadable(&cause))?;
        fields.retain(|(name, _)| !call.path.contains_key(name));
        fields.extend(call.path.clone());
        Ok(Self::Query(fields))
    }

    fn from_body(body: Bytes, call: &Call) -> Result<Self> {
        let mut fields: Map<_, _> = match body.is_empty() {
            true => Map::new(),
            false => serde_json::from_slice(&body).map_err(|cause| unreadable(&cause))?,
        };
        // The path has the last word: it is what access was checked against.
        fields.extend(call.path.clone().into_iter().map(|(name, value)| (name, value.into())));
        Ok(Self::Body(fields))
    }

    fn parse<E: Endpoint>(self) -> Result<E> {
        match self {
            Self::Query(fields) => {
                let query = serde_urlencoded::to_string(fields).or_internal()?;
                serde_urlencoded::from_str(&query).map_err(|cause| unreadable(&cause))
            }
            Self::Body(fields) => {
                serde_path_to_error::deserialize(Value::Object(fields)).map_err(|cause| {
                    unreadable(&cause)
                        .field(cause.path().to_string().replace('[', ".").replace(']', ""))
                })
            }
        }
    }
}

fn unreadable(cause: &dyn std::fmt::Display) -> Problem {
    let cause = cause.to_string();
    Problem::invalid(format!("The request can't be read: {}.", cause.trim_end_matches('.')))
        .fix("See /api/openapi.json for its form.")
}
