//! An executor's connections to the others. Ballista keeps its own pool to itself, and without one
//! a large shuffle would use up the machine's ports.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use ballista_core::{
    client::BallistaClient,
    client_pool::{BallistaClientPool, PooledClient},
    error::Result,
    extension::BallistaConfigGrpcEndpoint,
    utils::GrpcClientConfig,
};

use super::client::connect;

const KEPT_FOR: Duration = Duration::from_secs(30);

/// By host and port, each with when it was given back.
type Idle = HashMap<(String, u16), Vec<(BallistaClient, Instant)>>;

#[derive(Clone, Default)]
pub(super) struct Peers(Arc<Mutex<Idle>>);

impl Peers {
    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl BallistaClientPool for Peers {
    async fn acquire(
        &self,
        host: &str,
        port: u16,
        _: &GrpcClientConfig,
        _: Option<Arc<BallistaConfigGrpcEndpoint>>,
    ) -> Result<PooledClient> {
        self.evict_idle().await;
        let (peers, address) = (self.clone(), (host.to_owned(), port));
        let idle = self.idle().get_mut(&address).and_then(Vec::pop);
        let client = match idle {
            Some((client, _)) => client,
            None => connect(host, port).await?,
        };
        let keep = move |it| peers.idle().entry(address).or_default().push((it, Instant::now()));
        Ok(PooledClient::new(client, Box::new(keep)))
    }

    async fn evict_idle(&self) {
        self.idle().retain(|_, clients| {
            clients.retain(|(_, since)| since.elapsed() < KEPT_FOR);
            !clients.is_empty()
        });
    }
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Peers")
    }
}
