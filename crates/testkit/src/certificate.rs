//! The authority that signed the test servers' certificates.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

const VARIABLE: &str = "HEADRACE_TEST_CA";

/// Its certificate, in PEM. The servers' own name `127.0.0.1`, and not `localhost`.
pub fn test_ca() -> String {
    let path = std::env::var(VARIABLE).unwrap_or_else(|_| {
        panic!(
            "{VARIABLE} is not set. Let `./x test` start the servers, or give yours a TLS \
             certificate for 127.0.0.1 alone and set {VARIABLE} to the PEM file of its signer."
        )
    });
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{VARIABLE}={path}: {error}"))
}

/// Makes the PEM files of a certificate that signs itself and names `127.0.0.1`, and of its key.
pub fn self_signed(folder: &Path, name: &str) -> (PathBuf, PathBuf) {
    let [certificate, key] = ["crt", "key"].map(|kind| folder.join(name).with_extension(kind));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    let mut openssl = Command::new("openssl");
    openssl.args(request.split(' ')).arg("-out").arg(&certificate).arg("-keyout").arg(&key);
    let made = openssl.output().expect("openssl on PATH");
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    (certificate, key)
}

/// An authority that signed nothing. Its key was thrown away.
pub const UNRELATED_CA: &str = "\
-----BEGIN CERTIFICATE-----
MIIBfzCCASWgAwIBAgIUd12TxGIBHe9mvYhvMW4jplj8T9cwCgYIKoZIzj0EAwIw
FDESMBAGA1UEAwwJVW5yZWxhdGVkMCAXDTI3MDEwMjExMTIzMFoYDzIxMjYxMjA5
MTExMjMwWjAUMRIwEAYDVQQDDAlVbnJlbGF0ZWQwWTATBgcqhkjOPQIBBggqhkjO
PQMBBwNCAAQsLDcu4z6bz94MAT+G1Yw5HYhDlRpgcjKtUxtH3YiaEhjxPf/Zz3NR
vmYHSoGvj7sMW4lgXuJ7HQ/8peOBN2nHo1MwUTAdBgNVHQ4EFgQUcVmNgF0HpztG
2nCo5C83h5uT5k4wHwYDVR0jBBgwFoAUcVmNgF0HpztG2nCo5C83h5uT5k4wDwYD
VR0TAQH/BAUwAwEB/zAKBggqhkjOPQQDAgNIADBFAiEAzllAIjaRhMIrD/70+RnG
i/77fmCPUlrbPwER1k2O6mkCIH9ydWfScDkqvetXPs3CS99+zSUs3ggZ2t6pRJ3R
GVpE
-----END CERTIFICATE-----
";
