//! Lets the driver, which opens its own sockets, go through an SSH tunnel.

use std::{
    fs::Permissions,
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    source::{DatabaseConnection, TlsMode},
};
use mongodb::options::ServerAddress;
use tempfile::TempDir;
use tokio::{net::UnixListener, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use super::errors::PRODUCT;
use crate::{
    database::{
        reach::{self, Machine, Route},
        socket::Stream,
    },
    tls, tunnel,
};

/// A socket in a folder that only this account can enter. It goes when this is dropped.
pub struct Bridge {
    socket: PathBuf,
    _task: AbortOnDropHandle<()>,
    _folder: TempDir,
}

impl Bridge {
    /// Fails as a first connection would, since the driver can't be told why one does.
    pub async fn open(route: &Route, at: &DatabaseConnection) -> Result<Self> {
        dial(route, at).await?;
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().or_internal()?;
        let socket = folder.path().join("mongodb.sock");
        let listener = UnixListener::bind(&socket).or_internal()?;
        let (route, at) = (route.clone(), at.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (route, at) = (route.clone(), at.clone());
                connections.spawn(async move {
                    if let Ok(far) = dial(&route, &at).await {
                        tunnel::relay(near, far).await;
                    }
                });
            }
        });
        Ok(Self { socket, _task: AbortOnDropHandle::new(task), _folder: folder })
    }

    pub fn address(&self) -> ServerAddress {
        ServerAddress::Unix { path: self.socket.clone() }
    }
}

/// A connection to one host, encrypted if the data source asks for that.
pub async fn dial(route: &Route, at: &DatabaseConnection) -> Result<Box<dyn Stream>> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::ConnectionRefused => {
            Problem::interrupted(format!("Nothing accepts connections at {}:{}.", at.host, at.port))
                .fix("Check the host and the port, and that the server is running.")
                .field("host")
        }
        _ => reach::no_answer(PRODUCT, at),
    };
    let attempt = async {
        let (stream, _) = route.open(at, Machine::default(), failed).await?;
        Ok(match at.tls {
            TlsMode::Disabled => stream,
            _ => Box::new(tls::handshake(stream, at).await?) as Box<dyn Stream>,
        })
    };
    reach::in_time(PRODUCT, at, attempt).await
}
