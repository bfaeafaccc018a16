//! What went wrong at an SSH server. It may be anything, so its words are left out.

use std::io::ErrorKind;

use headrace_api::{Problem, source::Tunnel};
use russh::{ChannelOpenFailure, Error};

pub fn no_answer(Tunnel { host, port, .. }: &Tunnel) -> Problem {
    Problem::interrupted(format!("No SSH server answered at {host}:{port} in time."))
        .fix("Check the SSH host and port, and that a firewall lets this machine through.")
        .field("tunnel.host")
}

pub fn connecting(error: &Error, at: &Tunnel) -> Problem {
    let Tunnel { host, port, .. } = at;
    let problem = match error {
        Error::IO(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Problem::interrupted(format!("Nothing accepts SSH connections at {host}:{port}."))
                .fix("Check the SSH host and port, and that the server is running.")
        }
        Error::IO(error)
            if matches!(
                error.kind(),
                ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::TimedOut
            ) =>
        {
            return no_answer(at);
        }
        Error::NoCommonAlgo { .. } => Problem::unavailable(format!(
            "The SSH server {host}:{port} offers no algorithms that are supported."
        ))
        .fix("Let it use curve25519 or ECDH key exchange, and AES in GCM or CTR mode."),
        Error::Version => {
            Problem::unavailable(format!("What listens at {host}:{port} is not an SSH server."))
                .fix("Check the SSH port. The usual one is 22.")
        }
        _ => Problem::interrupted(format!("The SSH connection to {host}:{port} broke."))
            .fix("Check the network, the SSH port, and the server's log."),
    };
    problem.field("tunnel.port")
}

pub fn forwarding(error: &Error, at: &Tunnel, host: &str, port: u16) -> Problem {
    match error {
        Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited) => {
            let user = &at.user;
            Problem::unavailable(format!(
                "The SSH server doesn't let `{user}` connect to {host}:{port}."
            ))
            .fix("Allow it there, with `AllowTcpForwarding` and `PermitOpen`.")
            .field("host")
        }
        Error::ChannelOpenFailure(_) => {
            Problem::interrupted(format!("The SSH server can't connect to {host}:{port}."))
                .fix("Enter the host and the port as the SSH server sees them.")
                .field("host")
        }
        other => connecting(other, at),
    }
}
