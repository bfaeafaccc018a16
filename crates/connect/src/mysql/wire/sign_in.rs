//! The handshake: TLS, then the password.

use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use headrace_api::source::{DatabaseConnection, TlsMode};
use mysql_common::{
    collations::CollationId,
    constants::CapabilityFlags as Can,
    io::ParseBuf,
    packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest},
    proto::MySerialize,
    scramble::{scramble_native, scramble_sha256},
};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};

use super::{Error, Result, Session, packets::Packets};
use crate::{database::socket::Stream, tls};

const CAPABILITIES: Can = Can::CLIENT_LONG_PASSWORD
    .union(Can::CLIENT_LONG_FLAG)
    .union(Can::CLIENT_CONNECT_WITH_DB)
    .union(Can::CLIENT_PROTOCOL_41)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_PLUGIN_AUTH)
    .union(Can::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
/// The protocol's own limit.
const MAX_PACKET: u32 = 1 << 30;
/// Any version that has utf8mb4 gets the same response.
const WITH_UTF8MB4: (u16, u16, u16) = (5, 5, 3);

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Native,
    CachingSha2,
    Sha256,
}

struct Challenge<'a> {
    method: Method,
    nonce: Vec<u8>,
    password: &'a str,
    encrypted: bool,
}

impl Session {
    pub async fn sign_in(
        stream: Box<dyn Stream>,
        at: &DatabaseConnection,
        password: &str,
    ) -> Result<Self> {
        let mut packets = Packets::new(stream);
        let greeting = ParseBuf(packets.next().await?).parse::<HandshakePacket>(());
        let greeting = greeting.map_err(|_| Error::Garbled)?.into_owned();
        let mut capabilities = CAPABILITIES & greeting.capabilities();
        let encrypted = match (at.tls, greeting.capabilities().contains(Can::CLIENT_SSL)) {
            (TlsMode::Disabled, _) | (TlsMode::Preferred, false) => false,
            (_, true) => true,
            (_, false) => return Err(Error::Tls(tls::not_offered().into())),
        };
        if encrypted {
            capabilities |= Can::CLIENT_SSL;
            let collation = CollationId::UTF8MB4_GENERAL_CI as u8;
            packets.send(&bytes(SslRequest::new(capabilities, MAX_PACKET, collation))).await?;
            packets = packets.encrypt(at).await?;
        }
        // The server asks again if the account uses another method.
        let (method, plugin) = match greeting.auth_plugin() {
            Some(plugin @ AuthPlugin::CachingSha2Password) => (Method::CachingSha2, plugin),
            _ => (Method::Native, AuthPlugin::MysqlNativePassword),
        };
        let challenge = Challenge { method, nonce: greeting.nonce(), password, encrypted };
        let response = bytes(HandshakeResponse::new(
            Some(challenge.first_answer()),
            WITH_UTF8MB4,
            Some(at.user.as_bytes()),
            Some(at.database.as_bytes()),
            Some(plugin),
            capabilities,
            None,
            MAX_PACKET,
        ));
        packets.send(&response).await?;
        challenge.see_through(&mut packets).await?;
        Ok(Self::new(packets, greeting.connection_id(), &greeting.server_version_str(), encrypted))
    }
}

impl Challenge<'_> {
    async fn see_through(mut self, packets: &mut Packets) -> Result<()> {
        loop {
            let answer = match (packets.next().await?, self.method) {
                ([0, ..], _) => return Ok(()),
                (request @ [0xfe, ..], _) => {
                    self.switch(request)?;
                    self.first_answer()
                }
                // The password is in the server's cache, or else it isn't.
                ([1, 3], Method::CachingSha2) => continue,
                ([1, 4], Method::CachingSha2) => self.password_or_key_request(2),
                ([1, key @ ..], Method::CachingSha2 | Method::Sha256) => {
                    self.sealed_password(key).ok_or(Error::UnknownSignIn)?
                }
                _ => return Err(Error::Garbled),
            };
            packets.send(&answer).await?;
        }
    }

    fn switch(&mut self, request: &[u8]) -> Result<()> {
        let request = ParseBuf(request).parse::<AuthSwitchRequest>(());
        let request = request.map_err(|_| Error::UnknownSignIn)?;
        self.method = match request.auth_plugin().as_bytes() {
            b"mysql_native_password" => Method::Native,
            b"caching_sha2_password" => Method::CachingSha2,
            b"sha256_password" => Method::Sha256,
            _ => return Err(Error::UnknownSignIn),
        };
        self.nonce = request.plugin_data().into();
        Ok(())
    }

    fn first_answer(&self) -> Vec<u8> {
        let (nonce, password) = (&self.nonce, self.password.as_bytes());
        match self.method {
            Method::Native => scramble_native(nonce, password).map(Vec::from),
            Method::CachingSha2 => scramble_sha256(nonce, password).map(Vec::from),
            Method::Sha256 => Some(self.password_or_key_request(1)),
        }
        .unwrap_or_default()
    }

    fn password_or_key_request(&self, request: u8) -> Vec<u8> {
        match self.encrypted || self.password.is_empty() {
            true => self.password.bytes().chain([0]).collect(),
            false => vec![request],
        }
    }

    /// The password under the server's RSA key, for a connection without TLS.
    fn sealed_password(&self, pem: &[u8]) -> Option<Vec<u8>> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?;
        let key = OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(&der).ok()?).ok()?;
        let masked = self.password.bytes().chain([0]).zip(self.nonce.iter().cycle());
        let masked: Vec<u8> = masked.map(|(byte, mask)| byte ^ mask).collect();
        let mut sealed = vec![0; key.ciphertext_size()];
        Some(key.encrypt(&OAEP_SHA1_MGF1SHA1, &masked, &mut sealed, None).ok()?.to_vec())
    }
}

fn bytes(packet: impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
