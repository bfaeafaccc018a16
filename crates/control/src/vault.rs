//! Secrets at rest: sealed if they must be read back, digested if they need only be recognised.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Aead};
use headrace_api::{Problem, Result, Secret, problem::OrInternal};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

const NONCE_BYTES: usize = 24;

pub struct Vault(XChaCha20Poly1305);

impl Vault {
    /// Takes a key of 32 bytes in Base64.
    pub fn with_key(key: &Secret) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(key.expose().trim()).ok();
        bytes.and_then(|key| XChaCha20Poly1305::new_from_slice(&key).ok()).map(Self).ok_or_else(
            || {
                Problem::invalid("The secret key is not 32 bytes in Base64.")
                    .fix("Restore it, or make a new one with `openssl rand -base64 32`.")
            },
        )
    }

    /// Reads the key from a file, which is first made with a new key if it is missing.
    pub fn with_key_file(file: &Path) -> Result<Self> {
        let key = read_or_create(file, &BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
        let unusable =
            |cause| Problem::unavailable(format!("{} can't be used: {cause}.", file.display()));
        Self::with_key(&key.map_err(unusable)?.into())
    }

    pub(crate) fn seal(&self, value: &impl Serialize) -> Result<String> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let plain = serde_json::to_vec(value).or_internal()?;
        let sealed = self.0.encrypt(&nonce.into(), plain.as_slice()).or_internal()?;
        Ok(BASE64_STANDARD.encode([nonce.as_slice(), &sealed].concat()))
    }

    /// A key that is always the same for one purpose, and tells nothing about any other.
    pub(crate) fn derive(&self, purpose: &str) -> Result<Secret> {
        let mut nonce = [0; NONCE_BYTES];
        nonce.copy_from_slice(&Sha256::digest(purpose)[..NONCE_BYTES]);
        let stream = self.0.encrypt(&nonce.into(), [0_u8; 32].as_slice()).or_internal()?;
        Ok(BASE64_STANDARD.encode(Sha256::digest(stream)).into())
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, sealed: &str) -> Result<T> {
        let bytes = BASE64_STANDARD.decode(sealed).or_internal()?;
        let plain = bytes
            .split_first_chunk::<NONCE_BYTES>()
            .and_then(|(nonce, rest)| self.0.decrypt(nonce.into(), rest).ok())
            .ok_or_else(|| {
                Problem::conflict(
                    "The saved secrets were encrypted with another key than the server's.",
                )
                .fix("Restore that key, or enter the data source's secrets again.")
            })?;
        serde_json::from_slice(&plain).or_internal()
    }
}

/// Reads a private file. A missing one is first written with `line`, whole and durably.
pub fn read_or_create(file: &Path, line: &str) -> io::Result<String> {
    if !file.try_exists()? {
        let draft = file.with_extension("new");
        let mut new =
            fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        writeln!(new, "{line}")?;
        new.sync_all()?;
        fs::rename(draft, file)?;
        file.parent().map(|folder| fs::File::open(folder)?.sync_all()).transpose()?;
    }
    fs::read_to_string(file)
}

/// 256 random bits, as text that is safe in a URL or a header.
pub fn random_token() -> Secret {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()).into()
}

/// Compares digests, so that the time taken tells nothing about the secret.
pub fn same_secret(one: &Secret, other: &Secret) -> bool {
    digest(one.expose()) == digest(other.expose())
}

pub(crate) fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sealing_key_opens_a_secret() {
        let vault = |byte| Vault::with_key(&BASE64_STANDARD.encode([byte; 32]).into()).unwrap();
        let sealed = vault(1).seal(&"canary").unwrap();
        assert_ne!(sealed, vault(1).seal(&"canary").unwrap());
        assert_eq!(vault(1).open::<String>(&sealed).unwrap(), "canary");
        assert!(vault(2).open::<String>(&sealed).is_err());
    }
}
