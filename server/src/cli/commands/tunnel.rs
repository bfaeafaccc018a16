//! A data source's SSH tunnel, as options.

use std::path::PathBuf;

use clap::Args;
use headrace_api::{
    Problem, Result, Secret,
    source::{Connection, Credentials, Tunnel, TunnelLogin},
};

use crate::cli::input::text_file;

#[derive(Args)]
pub struct TunnelOptions {
    /// A database: reach it through this SSH server. The URL's host is then as that server sees it
    #[arg(long, value_name = "USER@HOST[:PORT]")]
    ssh: Option<String>,
    /// The SSH server's fingerprint or public key. Without it, `source test` tells the fingerprint
    #[arg(long, value_name = "SHA256:…", requires = "ssh")]
    ssh_host_key: Option<String>,
    /// The private key to sign in there with
    #[arg(long, value_name = "FILE", requires = "ssh")]
    ssh_key_file: Option<PathBuf>,
    /// That key's passphrase. `-` is standard input
    #[arg(long, value_name = "FILE", requires = "ssh_key_file")]
    ssh_passphrase_file: Option<PathBuf>,
    /// The password to sign in there with. `-` is standard input
    #[arg(long, value_name = "FILE", requires = "ssh")]
    ssh_password_file: Option<PathBuf>,
}

impl TunnelOptions {
    pub fn add_to(&self, connection: &mut Connection, credentials: &mut Credentials) -> Result<()> {
        let Some(address) = &self.ssh else { return Ok(()) };
        let tunnel = connection.tunnel_mut();
        let tunnel = tunnel.ok_or_else(|| Problem::invalid("--ssh is for databases."))?;
        let host_key = self.ssh_host_key.clone().unwrap_or_default();
        *tunnel = Some(Box::new(Tunnel { host_key, ..server(address)? }));
        *credentials.tunnel = TunnelLogin {
            password: secret(&self.ssh_password_file)?,
            private_key: secret(&self.ssh_key_file)?,
            passphrase: secret(&self.ssh_passphrase_file)?,
        };
        Ok(())
    }
}

fn server(address: &str) -> Result<Tunnel> {
    let unfit = || {
        Problem::invalid("--ssh is not a user and a host.").fix(
            "Write it like etl@bastion.example.com:22. A password goes in --ssh-password-file.",
        )
    };
    let parts = address.trim().trim_start_matches("ssh://").rsplit_once('@');
    let (user, place) = parts.filter(|(user, _)| !user.contains(':')).ok_or_else(unfit)?;
    let usual = Tunnel::default();
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host, port.parse().map_err(|_| unfit())?)
        }
        _ => (place, usual.port),
    };
    Ok(Tunnel { host: host.trim_matches(['[', ']']).into(), port, user: user.into(), ..usual })
}

fn secret(file: &Option<PathBuf>) -> Result<Secret> {
    let text = file.as_deref().map(text_file).transpose()?.unwrap_or_default();
    Ok(text.trim_end_matches(['\r', '\n']).into())
}
