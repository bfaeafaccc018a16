//! A reverse proxy that ends TLS, and passes requests on with the server's address as their Host.

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::Arc,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{ConnectInfo, Request},
    http::header::HOST,
    response::Response,
    serve::{Listener, ListenerExt},
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// The address from which it connects to the server.
pub const PROXY_ADDRESS: &str = "127.0.0.9";

pub struct TlsProxy {
    pub url: String,
    certificate: CertificateDer<'static>,
    listener: Option<Tls>,
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        let (stream, peer) = self.0.accept().await.unwrap();
        (self.1.accept(stream).await.unwrap(), peer)
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl TlsProxy {
    /// Its certificate and key go into `folder`.
    pub async fn listen(folder: &Path) -> Self {
        let (certificate, key) = headrace_testkit::self_signed(folder, "proxy");
        let certificate = CertificateDer::from_pem_file(certificate).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.clone()],
                PrivateKeyDer::from_pem_file(key).unwrap(),
            );
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        Self { url, certificate, listener: Some(Tls(listener, Arc::new(config.unwrap()).into())) }
    }

    pub fn pass_to(&mut self, server: String) {
        let http = self.client_at(PROXY_ADDRESS);
        let pass = move |ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request| {
            let (http, url) = (http.clone(), format!("{server}{}", request.uri()));
            async move {
                let (mut head, body) = request.into_parts();
                head.headers.remove(HOST);
                head.headers.append("x-forwarded-for", peer.ip().to_string().parse().unwrap());
                head.headers.insert("x-forwarded-proto", "https".parse().unwrap());
                let request = http.request(head.method, url).headers(head.headers);
                let reply = request.body(to_bytes(body, usize::MAX).await.unwrap()).send().await;
                Response::<reqwest::Body>::from(reply.unwrap()).map(Body::new)
            }
        };
        let app = Router::new().fallback(pass).into_make_service_with_connect_info::<SocketAddr>();
        // Only a tapped listener tells its peer's address.
        tokio::spawn(axum::serve(self.listener.take().unwrap().tap_io(|_| {}), app).into_future());
    }

    /// A client that trusts it, and connects from this loopback address.
    pub fn client_at(&self, address: &str) -> reqwest::Client {
        let trusted = reqwest::Certificate::from_der(&self.certificate).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]);
        client.local_address(address.parse::<IpAddr>().unwrap()).build().unwrap()
    }
}
