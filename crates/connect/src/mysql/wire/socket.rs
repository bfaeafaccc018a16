//! A TCP stream that takes a long reply in few, large reads.
//!
//! The server sends 16 KiB at a time, and waking up for each piece costs both sides more than
//! decoding it. So the runtime watches the socket only while it is waited for, and a reader that
//! has caught up with a long reply pauses to let more gather.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream as Watched,
    time::{Sleep, sleep},
};

use crate::control::KEEPALIVE;

const LONG_REPLY: usize = 128 << 10;
/// A read of fewer bytes has caught up. Any TCP window holds more, so a full one never pauses.
const SMALL_READ: usize = 40 << 10;
const PAUSE: Duration = Duration::from_millis(1);

pub struct Socket {
    tcp: TcpStream,
    watched: Option<Watched>,
    pause: Option<Pin<Box<Sleep>>>,
    /// Since the last write.
    received: usize,
}

impl Socket {
    pub async fn connect(addresses: &[SocketAddr]) -> io::Result<Self> {
        let tcp = Watched::connect(addresses).await?.into_std()?;
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(Self { tcp, watched: None, pause: None, received: 0 })
    }

    fn attempt(
        &mut self,
        context: &mut Context,
        watch: fn(&Watched, &mut Context) -> Poll<io::Result<()>>,
        mut transfer: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            self.watched = None;
            match transfer(&self.tcp) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
            let watched = self.watched.insert(Watched::from_std(self.tcp.try_clone()?)?);
            ready!(watch(watched, context))?;
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(context));
        }
        let room = buffer.initialize_unfilled();
        let count =
            ready!(self.attempt(context, Watched::poll_read_ready, |mut tcp| tcp.read(room)))?;
        self.received += count;
        let caught_up = self.received > LONG_REPLY && count < SMALL_READ.min(room.len());
        self.pause = caught_up.then(|| Box::pin(sleep(PAUSE)));
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        (self.received, self.pause) = (0, None);
        self.attempt(context, Watched::poll_write_ready, |mut tcp| tcp.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.tcp.shutdown(Shutdown::Write))
    }
}
