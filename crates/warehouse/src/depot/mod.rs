//! The one way to table files, which lie in the data directory or in an object store.

mod client;
mod new_file;
mod shelf;
mod stored;
mod waiting;

use std::{fmt::Display, ops::Deref, sync::Arc};

use datafusion::execution::{object_store::ObjectStoreUrl, runtime_env::RuntimeEnv};
use headrace_api::{Problem, Uuid, job::Storage};
pub use object_store;
use object_store::ObjectStore;

use self::stored::Tails;
pub use self::{
    client::connect,
    new_file::NewFile,
    shelf::{Listed, Shelf},
    stored::Stored,
    waiting::{io, wait},
};
pub(crate) use self::{new_file::Syncs, stored::TAIL_BYTES};

/// What the engine calls a depot's object store.
pub const STORE_URL: &str = "warehouse://tables";

/// Where the tables' files are. It derefs to this process's own folders, which are always local.
#[derive(Debug, Clone)]
pub struct Depot {
    own: Storage,
    remote: Option<Remote>,
}

#[derive(Debug, Clone)]
struct Remote {
    store: Arc<dyn ObjectStore>,
    tails: Arc<Tails>,
}

impl Remote {
    fn new(store: Arc<dyn ObjectStore>) -> Self {
        Self { store, tails: Arc::default() }
    }
}

impl Depot {
    pub fn local(own: Storage) -> Self {
        Self::new(own, None)
    }

    /// In `store`, a table's files have the keys `<table id>/<name>`.
    pub fn remote(own: Storage, store: Arc<dyn ObjectStore>) -> Self {
        Self::new(own, Some(store))
    }

    pub fn new(own: Storage, store: Option<Arc<dyn ObjectStore>>) -> Self {
        Self { own, remote: store.map(Remote::new) }
    }

    /// Absent if the tables are in the data directory.
    pub fn store(&self) -> Option<&Arc<dyn ObjectStore>> {
        self.remote.as_ref().map(|remote| &remote.store)
    }

    /// A table's Delta Lake folder.
    pub fn shelf(&self, table: Uuid) -> Shelf {
        match &self.remote {
            Some(remote) => Shelf::in_store(remote.clone(), table.to_string().into()),
            None => Shelf::local(&self.own, self.own.table(table)),
        }
    }

    /// Lets an engine read the tables.
    pub fn register(&self, runtime: &RuntimeEnv) {
        if let Some(store) = self.store() {
            runtime.register_object_store(store_url().as_ref(), store.clone());
        }
    }
}

impl Deref for Depot {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.own
    }
}

pub(crate) fn store_failed(action: &str, cause: impl Display) -> Problem {
    let cause = cause.to_string();
    let cause = cause.trim_end_matches('.');
    Problem::interrupted(format!("Can't {action} in the warehouse's store: {cause}."))
        .fix("Check that the store can be reached, and that nothing else changes its files.")
}

fn store_url() -> ObjectStoreUrl {
    ObjectStoreUrl::parse(STORE_URL).expect("it is a scheme and a host")
}
