//! A job's requests for files. Each may be repeated, so they ride out a server that dies or freezes.

use std::{
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::body::Bytes;
use futures::{StreamExt, stream};
use headrace_api::{
    Endpoint, Problem, ProblemKind, Result, Secret,
    job::{JobFile, ReadJobFile, WriteJobFile},
    problem::OrInternal,
    server::STORE_UNREACHABLE,
};
use headrace_client::Client;
use headrace_warehouse::depot;
use tokio::{task::spawn_blocking, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::runner::line::{PATIENCE, PAUSE};

/// A request that moves no byte in this time is given up.
const STALL: Duration = Duration::from_secs(30);
const PIECE_BYTES: u64 = 512 << 10;

#[derive(Debug, Clone)]
pub(super) struct Line {
    client: Client,
    stop: CancellationToken,
}

/// The bytes of a file that is to be sent.
#[derive(Clone)]
pub(super) enum Content {
    Memory(Bytes),
    Disk { file: Arc<File>, bytes: u64 },
}

/// Set whenever a request's bytes move.
#[derive(Clone, Default)]
struct Pulse(Arc<AtomicBool>);

impl Line {
    pub fn new(url: &str, lease: Secret, stop: CancellationToken) -> Result<Self> {
        // Its connections belong to the stores' runtime, which no job's work can hold up.
        static CLIENT: OnceLock<Result<Client>> = OnceLock::new();
        let client = CLIENT.get_or_init(|| Client::new(url)).clone()?;
        Ok(Self { client: client.with_token(lease), stop })
    }

    pub async fn call<E: Endpoint>(&self, request: E) -> Result<E::Response> {
        self.persist(move |client, _| {
            let request = request.clone();
            async move { client.call(&request).await }
        })
        .await
    }

    /// Gives the whole file's size too. The range starts inside the file.
    pub async fn read(
        &self,
        file: JobFile,
        range: Option<Range<u64>>,
        ticket: Option<Secret>,
    ) -> Result<(u64, Bytes)> {
        let (from, to) = range.map(|range| (range.start, range.end)).unzip();
        let request = ReadJobFile { file, from, to, ticket };
        let read = self.persist(move |client, pulse| {
            let request = request.clone();
            async move { client.read_job_file(&request, || pulse.beat()).await }
        });
        read.await.map(|(size, bytes)| (size, bytes.into()))
    }

    pub async fn write(&self, file: JobFile, content: Content) -> Result<()> {
        let written = self.persist(move |client, pulse| {
            let (request, content) = (WriteJobFile { file: file.clone() }, content.clone());
            let bytes = content.len();
            let starts = stream::iter((0..bytes).step_by(PIECE_BYTES as usize));
            let pieces = starts.then(move |start| {
                pulse.beat();
                content.clone().piece(start..bytes.min(start + PIECE_BYTES))
            });
            async move { client.write_job_file(&request, bytes, pieces).await }
        });
        written.await.map(drop)
    }

    async fn persist<T, F>(&self, request: impl Fn(Client, Pulse) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut failing_since = None;
        loop {
            let pulse = Pulse::default();
            let attempt = request(self.client.clone(), pulse.clone());
            let problem = match on_io(pulse.watch(attempt)).await? {
                Err(it)
                    if it.kind == ProblemKind::Unavailable || it.message == STORE_UNREACHABLE =>
                {
                    it
                }
                outcome => return outcome,
            };
            // The heartbeat gives up first, which has the job retried rather than failed.
            if failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE * 2 {
                return Err(problem);
            }
            let rest = on_io(async { tokio::time::sleep(PAUSE).await });
            self.stop.run_until_cancelled(rest).await.ok_or_else(Problem::cancelled)??;
        }
    }
}

/// The caller's own runtime may be blocked, or have no timer.
async fn on_io<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    AbortOnDropHandle::new(depot::io().spawn(work)).await.or_internal()
}

impl Pulse {
    fn beat(&self) {
        self.0.store(true, Relaxed);
    }

    async fn watch<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let mut request = std::pin::pin!(request);
        loop {
            match timeout(STALL, &mut request).await {
                Ok(outcome) => return outcome,
                Err(_) if self.0.swap(false, Relaxed) => {}
                Err(_) => {
                    return Err(Problem::unavailable(
                        "The server has stopped in a file's transfer.",
                    )
                    .fix("Check the network between it and the job's worker."));
                }
            }
        }
    }
}

impl Content {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk { bytes, .. } => *bytes,
        }
    }

    async fn piece(self, Range { start, end }: Range<u64>) -> io::Result<Vec<u8>> {
        match self {
            Self::Memory(bytes) => Ok(bytes[start as usize..end as usize].to_vec()),
            Self::Disk { file, .. } => {
                let mut piece = vec![0; (end - start) as usize];
                spawn_blocking(move || file.read_exact_at(&mut piece, start).map(|()| piece))
                    .await?
            }
        }
    }
}
