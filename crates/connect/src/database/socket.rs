//! A TCP stream that takes a long reply in large gulps.
//!
//! A server writes 8 or 16 KB at a time. Waking for each piece costs both sides more than decoding it,
//! so during a long reply the socket is not watched, and is emptied every millisecond instead.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Sleep, sleep},
};

use crate::control::KEEPALIVE;

const LONG_REPLY: usize = 256 << 10;
const NAP: Duration = Duration::from_millis(1);

/// A socket, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Socket {
    plain: std::net::TcpStream,
    /// The same socket, while the runtime watches it.
    watched: Option<TcpStream>,
    nap: Option<Pin<Box<Sleep>>>,
    /// Since the last request, or since a nap that brought nothing.
    received: usize,
}

impl Socket {
    pub async fn connect(addresses: &[SocketAddr]) -> io::Result<Self> {
        let stream = TcpStream::connect(addresses).await?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(Self { plain: stream.into_std()?, watched: None, nap: None, received: 0 })
    }

    pub fn peer(&self) -> io::Result<SocketAddr> {
        self.plain.peer_addr()
    }

    fn watched(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        let stream = match self.watched.take() {
            Some(stream) => stream,
            None => TcpStream::from_std(self.plain.try_clone()?)?,
        };
        Ok(Pin::new(self.watched.insert(stream)))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.received >= LONG_REPLY {
            self.watched = None;
            if let Some(nap) = &mut self.nap {
                ready!(nap.as_mut().poll(context));
            }
            let has_napped = self.nap.take().is_some();
            match self.plain.read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error).into(),
                Err(_) if has_napped => self.received = 0,
                Err(_) => self.nap = Some(Box::pin(sleep(NAP))),
                Ok(bytes) => {
                    buffer.advance(bytes);
                    return Ok(()).into();
                }
            }
        }
        let before = buffer.filled().len();
        ready!(self.watched()?.poll_read(context, buffer))?;
        self.received += buffer.filled().len() - before;
        Ok(()).into()
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // A reader that naps has to look again, and will then wait to be woken.
        if self.nap.take().is_some() {
            context.waker().wake_by_ref();
        }
        self.received = 0;
        // The runtime takes a turn to learn that there is room, and a goodbye has only this one.
        match self.plain.write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.watched()?.poll_write(context, bytes)
            }
            outcome => outcome.into(),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Ok(()).into()
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watched()?.poll_shutdown(context)
    }
}
