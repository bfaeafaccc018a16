//! Connections by way of an SSH server. Nothing listens here: each is a channel of one session.

mod errors;
mod host_key;
mod login;

use std::{sync::Arc, time::Duration};

use headrace_api::{
    Result,
    source::{Check, Tunnel, TunnelLogin},
};
use russh::client::Handle;
use tokio::{
    io::{BufReader, DuplexStream, copy, duplex, split},
    sync::Mutex,
    time::timeout,
};

use self::host_key::Pin;
use crate::{
    database::socket::Stream,
    source::{failed, passed},
};

/// Shorter than a database's own limit, so that the failure names the right server.
const TIMEOUT: Duration = Duration::from_secs(8);
const BUFFER: usize = 256 << 10;

type Session = Handle<Pin>;

/// A problem's field starts with `tunnel.`, unless the server behind it is at fault.
pub struct Bastion {
    at: Tunnel,
    login: TunnelLogin,
    /// Shared, since SSH servers turn away many sign-ins at once.
    session: Mutex<Option<Arc<Session>>>,
}

impl Bastion {
    /// Nothing is contacted yet.
    pub fn new(at: Tunnel, login: TunnelLogin) -> Self {
        Self { at, login, session: Mutex::default() }
    }

    /// The first step of a connection test.
    pub async fn test(&self) -> Check {
        const STEP: &str = "Open the SSH tunnel";
        match self.session().await {
            Ok(_) => passed(STEP, self.at.to_string()),
            Err(problem) => failed(STEP, problem),
        }
    }

    /// Connects to a host and port as the SSH server sees them.
    pub async fn open(&self, host: &str, port: u16) -> Result<DuplexStream> {
        let session = self.session().await?;
        let channel = session.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await;
        let channel = channel.map_err(|error| errors::forwarding(&error, &self.at, host, port))?;
        let (ours, theirs) = duplex(BUFFER);
        tokio::spawn(async move {
            relay(theirs, channel.into_stream()).await;
            drop(session);
        });
        Ok(ours)
    }

    /// The open session, or a new one if that has ended.
    async fn session(&self) -> Result<Arc<Session>> {
        let mut current = self.session.lock().await;
        if let Some(open) = current.as_ref().filter(|session| !session.is_closed()) {
            return Ok(open.clone());
        }
        let key = login::private_key(&self.login).await?;
        let attempt = async {
            let mut session = host_key::connect(&self.at).await?;
            login::sign_in(&mut session, &self.at, key, &self.login.password).await?;
            Ok(Arc::new(session))
        };
        let session: Result<_> =
            timeout(TIMEOUT, attempt).await.map_err(|_| errors::no_answer(&self.at))?;
        Ok(current.insert(session?).clone())
    }
}

/// Passes bytes both ways until either side has ended. The other then sees its connection closed.
pub async fn relay(near: impl Stream, far: impl Stream) {
    let ((from_near, mut to_near), (from_far, mut to_far)) = (split(near), split(far));
    let mut from_near = BufReader::with_capacity(BUFFER, from_near);
    let mut from_far = BufReader::with_capacity(BUFFER, from_far);
    // Unlike `copy_buf`, this flushes whenever it has to wait, which TLS needs.
    tokio::select! {
        _ = copy(&mut from_near, &mut to_far) => {}
        _ = copy(&mut from_far, &mut to_near) => {}
    }
}
