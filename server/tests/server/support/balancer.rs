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
    clients: Vec<TcpStream>,
}

impl Balancer {
    /// Backends are written as `host:port`.
    pub fn start(backends: Vec<String>) -> Self {
        let routes = Arc::new(Mutex::new(Routes { backends, clients: Vec::new() }));
        let shared = routes.clone();
        let listener = Listener::start(move |client| {
            let backend = shared.lock().unwrap().connect(&client)?;
            thread::scope(|scope| {
                scope.spawn(|| pass(&client, &backend));
                pass(&backend, &client)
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

    /// Breaks every open connection.
    pub fn cut(&self) {
        for client in self.routes.lock().unwrap().clients.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl Routes {
    fn connect(&mut self, client: &TcpStream) -> io::Result<TcpStream> {
        for _ in 0..self.backends.len() {
            self.backends.rotate_left(1);
            if let Ok(backend) = TcpStream::connect(&self.backends[0]) {
                self.clients.push(client.try_clone()?);
                return backend.set_nodelay(true).map(|()| backend);
            }
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let _ = io::copy(&mut from, &mut to);
    to.shutdown(Shutdown::Both)
}
