//! Lets the driver, which opens its own sockets, reach one host and no other.

use std::{
    env,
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

/// A socket's whole path has about 100 bytes at most.
const LONGEST_PARENT: usize = 75;

/// What the driver is given in place of a host's name.
pub struct Way {
    pub address: ServerAddress,
    _bridge: Option<Bridge>,
}

impl Way {
    /// Fails as a first connection would, since the driver can't be told why one does.
    pub async fn open(route: &Route, at: &DatabaseConnection) -> Result<Self> {
        Ok(match dial(route, at).await?.1 {
            Machine(Some(checked)) if at.tls == TlsMode::Disabled => {
                let (host, port) = (checked.ip().to_string(), Some(checked.port()));
                Self { address: ServerAddress::Tcp { host, port }, _bridge: None }
            }
            // TLS needs the name, which the driver would resolve again.
            _ => {
                let bridge = Bridge::open(route, at)?;
                let address = ServerAddress::Unix { path: bridge.socket.clone() };
                Self { address, _bridge: Some(bridge) }
            }
        })
    }
}

/// A socket in a folder that only this account can enter. It goes when this is dropped.
struct Bridge {
    socket: PathBuf,
    _task: AbortOnDropHandle<()>,
    _folder: TempDir,
}

impl Bridge {
    fn open(route: &Route, at: &DatabaseConnection) -> Result<Self> {
        let private = Permissions::from_mode(0o700);
        let parent = Some(env::temp_dir()).filter(|it| it.as_os_str().len() <= LONGEST_PARENT);
        let parent = parent.unwrap_or_else(|| "/tmp".into());
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(parent);
        let folder = folder.or_internal()?;
        let socket = folder.path().join("mongodb.sock");
        let listener = UnixListener::bind(&socket).or_internal()?;
        let (route, at) = (route.clone(), at.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (route, at) = (route.clone(), at.clone());
                connections.spawn(async move {
                    if let Ok((far, _)) = dial(&route, &at).await {
                        tunnel::relay(near, far).await;
                    }
                });
            }
        });
        Ok(Self { socket, _task: AbortOnDropHandle::new(task), _folder: folder })
    }
}

/// A connection to one host, encrypted if the data source asks for that.
async fn dial(route: &Route, at: &DatabaseConnection) -> Result<(Box<dyn Stream>, Machine)> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::ConnectionRefused => {
            Problem::interrupted(format!("Nothing accepts connections at {}:{}.", at.host, at.port))
                .fix("Check the host and the port, and that the server is running.")
                .field("host")
        }
        _ => reach::no_answer(PRODUCT, at),
    };
    let attempt = async {
        let (stream, machine) = route.open(at, Machine::default(), failed).await?;
        let stream = match at.tls {
            TlsMode::Disabled => stream,
            _ => Box::new(tls::handshake(stream, at).await?) as Box<dyn Stream>,
        };
        Ok((stream, machine))
    };
    reach::in_time(PRODUCT, at, attempt).await
}
