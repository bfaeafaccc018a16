//! Backups, restores, moves and the copy that an upgrade keeps.

mod live;
mod places;

use crate::support::{Launch, Server, Store};

async fn empty(store: Store, on_bucket: bool) -> Server {
    Server::unstarted(Launch { store, on_bucket, on_disk: !on_bucket, ..Launch::default() }).await
}
