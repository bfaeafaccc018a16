//! Databases and mock servers for tests. Everything here panics rather than return an error.
//!
//! The mocks listen on free loopback ports and run on threads of their own, so a test may block.

mod certificate;
mod http;
mod listener;
pub mod logic;
mod mongo;
mod mysql;
mod own_mysql;
mod postgres;
mod proxy;
mod s3;
mod smtp;
mod sshd;

use std::time::{Duration, Instant};

pub use certificate::{UNRELATED_CA, self_signed, test_ca};
pub use http::{HttpMock, Reply, Request};
pub use listener::{Gate, Listener};
pub use mongo::{TestMongo, mongo_secondary};
pub use mongodb::{self, bson};
pub use mysql::TestMysql;
pub use own_mysql::OwnMysql;
pub use postgres::TestPostgres;
pub use proxy::{Fault, Proxy};
pub use s3::TestS3;
pub use smtp::{Mail, TestSmtp};
pub use sshd::TestSshd;

/// Waits for a condition, and panics if it is still false after a minute.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
