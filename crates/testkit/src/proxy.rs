//! A TCP proxy that breaks connections where a test wants them broken.

use std::{
    io::{self, Read},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::{Gate, Listener};

/// What happens to a connection once the server has sent it this many bytes.
#[derive(Clone, Default)]
pub enum Fault {
    #[default]
    None,
    CutAfter(u64),
    /// It stays open but silent, until the gate is released.
    HoldAfter(u64, Gate),
}

pub struct Proxy {
    listener: Listener,
    fault: Arc<Mutex<Fault>>,
}

impl Proxy {
    /// Passes connections on to a server of the test's own.
    pub fn start(host: &str, port: u16) -> Self {
        let fault = Arc::<Mutex<Fault>>::default();
        let (shared, host) = (fault.clone(), host.to_owned());
        let listener = Listener::start(move |client| {
            let fault = shared.lock().unwrap().clone();
            let server = TcpStream::connect((host.as_str(), port))?;
            server.set_nodelay(true)?;
            thread::scope(|scope| {
                scope.spawn(|| {
                    let _ = io::copy(&mut &client, &mut &server);
                    server.shutdown(Shutdown::Both)
                });
                let _ = pass_replies(&server, &client, fault);
                client.shutdown(Shutdown::Both)
            })
        });
        Self { listener, fault }
    }

    /// Applies to each connection made from now on.
    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// How many connections have arrived.
    pub fn connections(&self) -> usize {
        self.listener.connections()
    }
}

fn pass_replies(mut server: &TcpStream, mut client: &TcpStream, fault: Fault) -> io::Result<u64> {
    match fault {
        Fault::None => {}
        Fault::CutAfter(bytes) => return io::copy(&mut server.take(bytes), &mut client),
        Fault::HoldAfter(bytes, gate) => {
            if io::copy(&mut server.take(bytes), &mut client)? == bytes {
                gate.pass();
            }
        }
    }
    io::copy(&mut server, &mut client)
}
