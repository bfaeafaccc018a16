//! What the mock servers share: a loopback port, and a gate to wait at.

use std::{
    io,
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

/// Serves each connection to a free loopback port on a thread of its own, until it is dropped.
pub struct Listener {
    port: u16,
    closed: Arc<AtomicBool>,
    accepted: Arc<AtomicUsize>,
}

impl Listener {
    pub fn start(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let port = socket.local_addr().expect("a bound address").port();
        let listener = Self { port, closed: Arc::default(), accepted: Arc::default() };
        let (closed, accepted) = (listener.closed.clone(), listener.accepted.clone());
        let serve = Arc::new(serve);
        thread::spawn(move || {
            for client in socket.incoming().flatten() {
                if closed.load(Ordering::SeqCst) {
                    break;
                }
                accepted.fetch_add(1, Ordering::SeqCst);
                let serve = serve.clone();
                // An error only means that the client has gone, as many tests have it do.
                thread::spawn(move || client.set_nodelay(true).and_then(|()| serve(client)));
            }
        });
        listener
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many connections have arrived.
    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::SeqCst)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the accepting thread, which then sees the flag.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

/// Holds a transfer in the middle, until the test lets it go on.
#[derive(Clone, Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    reached: AtomicBool,
    released: Mutex<bool>,
    change: Condvar,
}

impl Gate {
    /// Waits until a transfer is held here.
    pub async fn reached(&self) {
        crate::eventually("a transfer reaches the gate", async || {
            self.0.reached.load(Ordering::SeqCst)
        })
        .await;
    }

    /// Lets every transfer pass, now and from now on.
    pub fn release(&self) {
        *self.0.released.lock().unwrap() = true;
        self.0.change.notify_all();
    }

    pub(crate) fn pass(&self) {
        self.0.reached.store(true, Ordering::SeqCst);
        drop(self.0.change.wait_while(self.0.released.lock().unwrap(), |released| !*released));
    }
}
