//! A TCP load balancer without stickiness.

use std::{
    io,
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use headrace_testkit::Listener;

/// Gives each connection to the next backend that accepts it.
pub struct Balancer {
    listener: Listener,
    routes: Arc<Mutex<Routes>>,
}

#[derive(Default)]
struct Routes {
    backends: Vec<String>,
    /// Each client with its backend.
    connections: Vec<(TcpStream, TcpStream)>,
    /// How many of the first connections have been forsaken.
    forsaken: usize,
}

impl Balancer {
    /// Backends are written as `host:port`.
    pub fn start(backends: Vec<String>) -> Self {
        let routes = Arc::new(Mutex::new(Routes { backends, ..Routes::default() }));
        let shared = routes.clone();
        let listener = Listener::start(move |client| {
            let (number, backend) = shared.lock().unwrap().connect(&client)?;
            thread::scope(|scope| {
                scope.spawn(|| {
                    let _ = io::copy(&mut &client, &mut &backend);
                    backend.shutdown(Shutdown::Both)
                });
                let _ = io::copy(&mut &backend, &mut &client);
                match number < shared.lock().unwrap().forsaken {
                    true => Ok(()),
                    false => client.shutdown(Shutdown::Both),
                }
            })
        });
        Self { listener, routes }
    }

    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// Applies to the connections made from now on.
    pub fn set(&self, backends: Vec<String>) {
        self.routes.lock().unwrap().backends = backends;
    }

    /// Ends every open connection for its backend. Its client is never told.
    pub fn forsake(&self) {
        let mut routes = self.routes.lock().unwrap();
        routes.forsaken = routes.connections.len();
        for (_, backend) in &routes.connections {
            let _ = backend.shutdown(Shutdown::Both);
        }
    }
}

impl Routes {
    fn connect(&mut self, client: &TcpStream) -> io::Result<(usize, TcpStream)> {
        for _ in 0..self.backends.len() {
            self.backends.rotate_left(1);
            if let Ok(backend) = TcpStream::connect(&self.backends[0]) {
                backend.set_nodelay(true)?;
                self.connections.push((client.try_clone()?, backend.try_clone()?));
                return Ok((self.connections.len() - 1, backend));
            }
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}
