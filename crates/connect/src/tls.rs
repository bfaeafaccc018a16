//! TLS to a database server, as strict as the connection's mode asks.

use std::{io, sync::Arc};

use headrace_api::{
    Problem, Result,
    source::{DatabaseConnection, TlsMode},
};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Encrypts a stream whose server has agreed to TLS. A problem's field is one of the connection's.
pub async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    at: &DatabaseConnection,
) -> Result<TlsStream<S>> {
    let connector = TlsConnector::from(Arc::new(client_config(at.tls, &at.ca_certificate)?));
    let name = ServerName::try_from(at.host.clone()).map_err(|_| {
        Problem::invalid(format!("`{}` is not a name that TLS can use.", at.host))
            .fix("Enter the host's name in ASCII, or its IP address.")
            .field("host")
    })?;
    connector.connect(name, stream).await.map_err(|error| handshake_failed(&error, &at.host))
}

/// Trusts the authorities in `ca_certificate`, or this machine's public ones if it is empty.
pub fn client_config(mode: TlsMode, ca_certificate: &str) -> Result<ClientConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let signer = match mode {
        TlsMode::Disabled | TlsMode::Preferred | TlsMode::Required => None,
        TlsMode::VerifyCa | TlsMode::VerifyIdentity => Some(trusting(ca_certificate, &provider)?),
    };
    let verifier = Verifier {
        signer,
        checks_name: mode == TlsMode::VerifyIdentity,
        schemes: provider.signature_verification_algorithms.supported_schemes(),
    };
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().map_err(Problem::internal)?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

pub fn not_offered() -> Problem {
    Problem::unavailable("The server doesn't offer TLS.")
        .fix("Turn TLS on at the server, or set the TLS mode to `preferred` or `disabled`.")
        .field("tls")
}

fn trusting(pem: &str, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
    if pem.trim().is_empty() {
        let public = rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|_| {
            Problem::unavailable("This machine has no list of public certificate authorities.")
                .fix("Enter the CA certificate that signed the server's.")
                .field("ca_certificate")
        })?;
        return Ok(Arc::new(public));
    }
    let unreadable = || {
        Problem::invalid("The CA certificate can't be read.")
            .fix("Paste it whole, from -----BEGIN CERTIFICATE----- to its END line.")
            .field("ca_certificate")
    };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.trim().as_bytes()) {
        roots.add(certificate.map_err(|_| unreadable())?).map_err(|_| unreadable())?;
    }
    let own = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone());
    Ok(own.build().map_err(|_| unreadable())?)
}

fn handshake_failed(error: &io::Error, host: &str) -> Problem {
    let (cause, fix) = match error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(error) if is_wrong_name(error) => (
            format!("The server's TLS certificate doesn't name `{host}`."),
            "Use a host name that it lists, or set the TLS mode to `verify_ca`.",
        ),
        Some(Error::InvalidCertificate(_)) => (
            "The server's TLS certificate has expired, or no trusted authority signed it.".into(),
            "Enter the CA certificate that signed it, or set the TLS mode to `required`.",
        ),
        Some(_) => (
            "The TLS handshake failed.".into(),
            "Let the server use TLS 1.2 or later, or set the TLS mode to `disabled`.",
        ),
        None => {
            return Problem::interrupted("The connection broke during the TLS handshake.")
                .fix("Check the network, and that the server can use TLS 1.2 or later.")
                .field("tls");
        }
    };
    Problem::unavailable(cause).fix(fix).field("tls")
}

fn is_wrong_name(error: &Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

#[derive(Debug)]
struct Verifier {
    /// Without one, the certificate is not even parsed. Servers often have one of X.509 version 1,
    /// which rustls can't read, and a signature by a key that nobody vouches for proves nothing.
    signer: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    schemes: Vec<SignatureScheme>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(signer) = &self.signer else { return Ok(ServerCertVerified::assertion()) };
        match signer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last, so the signer has passed.
            Err(error) if !self.checks_name && is_wrong_name(&error) => {
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(signer) = &self.signer else { return Ok(HandshakeSignatureValid::assertion()) };
        signer.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(signer) = &self.signer else { return Ok(HandshakeSignatureValid::assertion()) };
        signer.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
