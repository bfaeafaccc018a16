//! OpenSSH's server on a free loopback port, with keys and settings of its own.
//!
//! It lets in only the account that runs the tests, by a throw-away key, and only to forward.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{Child, Command},
};

use headrace_api::source::{Tunnel, TunnelLogin};
use tempfile::TempDir;

use crate::eventually;

const VARIABLE: &str = "HEADRACE_TEST_SSHD";

/// It is killed, and its files are removed, when this is dropped.
pub struct TestSshd {
    process: Child,
    home: TempDir,
    pub user: String,
    pub port: u16,
}

impl TestSshd {
    /// Of the key `locked`.
    pub const PASSPHRASE: &str = "canary passphrase";

    /// It forwards to these ports of `127.0.0.1` and `localhost`, and nowhere else. Its own keys
    /// are `host` and `other_host`, and it takes `plain` and `locked` but not `unknown`.
    pub async fn start(ports: &[u16]) -> Self {
        let program = std::env::var(VARIABLE)
            .unwrap_or_else(|_| panic!("{VARIABLE} is not set. Run the tests with `./x test`."));
        let home = tempfile::tempdir().expect("a temporary folder");
        let path = |name: &str| home.path().join(name).display().to_string();
        for (name, kind, passphrase) in [
            ("host", "ed25519", ""),
            ("other_host", "ecdsa", ""),
            ("plain", "ed25519", ""),
            ("locked", "ecdsa", Self::PASSPHRASE),
            ("unknown", "ed25519", ""),
        ] {
            printed("ssh-keygen", &["-q", "-a1", "-t", kind, "-N", passphrase, "-f", &path(name)]);
        }
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
        let port = free.expect("a free loopback port").port();
        let open: String =
            ports.iter().map(|it| format!(" 127.0.0.1:{it} localhost:{it}")).collect();
        let [host, other_host, plain, locked] =
            ["host", "other_host", "plain.pub", "locked.pub"].map(path);
        let user = printed("id", &["-un"]);
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {host}\nHostKey {other_host}\nPidFile none\n\
             AuthorizedKeysFile {plain} {locked}\nAuthenticationMethods publickey\nUsePAM no\n\
             StrictModes no\nAllowUsers {user}\nMaxSessions 0\nAllowTcpForwarding local\n\
             AllowStreamLocalForwarding no\nPermitOpen{open}\n"
        );
        fs::write(path("config"), settings).expect("a written file");
        let mut command = Command::new(program);
        command.args(["-D", "-e", "-f", &path("config")]);
        command.stderr(File::create(path("log")).expect("a log file"));
        let mut own = Self { process: command.spawn().expect("sshd runs"), home, user, port };
        eventually("sshd listens", async || {
            assert!(own.process.try_wait().expect("a child's status").is_none(), "{}", own.log());
            own.log().contains("Server listening")
        })
        .await;
        own
    }

    /// With the key `host` pinned.
    pub fn tunnel(&self) -> Tunnel {
        let (user, host_key) = (self.user.clone(), self.fingerprint("host"));
        Tunnel { host: "127.0.0.1".into(), port: self.port, user, host_key }
    }

    pub fn login(&self, key: &str) -> TunnelLogin {
        TunnelLogin { private_key: self.text(key).into(), ..TunnelLogin::default() }
    }

    /// As OpenSSH prints it.
    pub fn fingerprint(&self, key: &str) -> String {
        let line =
            printed("ssh-keygen", &["-lf", &self.path(&format!("{key}.pub")).to_string_lossy()]);
        line.split(' ').nth(1).expect("a fingerprint").into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("one of its files")
    }

    /// How many times it has let someone in.
    pub fn sign_ins(&self) -> usize {
        self.log().matches("Accepted publickey").count()
    }

    fn log(&self) -> String {
        self.text("log")
    }
}

fn printed(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().expect("the program runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

impl Drop for TestSshd {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
