//! Reads and writes other systems as Arrow batches, in the types that are natural to each.
//!
//! Each database is a folder that implements [`Source`] and [`Destination`]. Files have `store`
//! for where they lie, and `file` for what is in them.

mod batch;
pub mod changes;
mod connector;
mod control;
mod database;
pub mod delivery;
mod file;
mod kafka;
mod mongo;
mod mysql;
pub mod outbound;
mod postgres;
mod records;
mod rest;
pub mod shards;
mod source;
mod store;
mod target;
mod team;
mod tls;
mod tunnel;

pub use batch::{BATCH_ROWS, Batch, Cells, Origin, Reject};
pub use connector::registry;
use connector::registry::{Entry, Registered};
pub use control::Control;
pub use file::Object;
use headrace_api::{
    Problem, Result,
    job::{OpenSource, Place},
    source::Connection,
    sync::{Target, Writer},
};
pub use source::{Extent, Listing, Parallelism, Sample, Scan, Sink, Source, Split};
pub use store::{FoundFiles, OpenUpload, confine_folders, local_files, open_uploads, web};
pub use target::{Destination, Refusal, Staged, TakesOutlier};
pub use team::{Line, Team};

/// A new connector is registered here, and nowhere else.
const CONNECTORS: &[&dyn Registered] =
    &[&Entry::<kafka::Kafka>::NEW, &Entry::<rest::Rest>::NEW, &Entry::<mongo::Mongo>::NEW];

/// The connector that reads a place. Nothing is contacted yet.
pub fn open(place: &Place, control: Control) -> Result<Box<dyn Source>> {
    choose_tls_provider();
    if let Place::Shards(sources) = place {
        return Ok(Box::new(shards::Shards::new(sources.clone(), control)?));
    }
    if let Place::Source(source) = place {
        let OpenSource { name, connection, credentials, .. } = (**source).clone();
        match connection {
            Connection::Mysql(at) => {
                return Ok(Box::new(mysql::Mysql::new(name, at, credentials, control)));
            }
            Connection::Postgres(at) => {
                return Ok(Box::new(postgres::Postgres::new(name, at, credentials, control)));
            }
            Connection::Connector(at) => {
                return registry::find(&at.connector)?.source(source, control);
            }
            Connection::HttpFile(_) | Connection::S3(_) => {}
        }
    }
    store::source(place, control)
}

/// The connector that writes a writer's target at a place. Nothing is contacted yet.
pub fn destination(
    place: &Place,
    writer: &Writer,
    control: Control,
) -> Result<Box<dyn Destination>> {
    choose_tls_provider();
    let columns = writer.listed().map(Into::into).collect();
    match (place, writer.target.clone()) {
        (_, Target::File(target)) => store::destination(place, *target, control),
        (Place::Source(source), target) => {
            let OpenSource { name, connection, credentials, .. } = (**source).clone();
            match (connection, target) {
                (Connection::Mysql(at), Target::Mysql(target)) => {
                    Ok(mysql::Mysql::new(name, at, credentials, control)
                        .destination(target, columns))
                }
                (Connection::Postgres(at), Target::Postgres(target)) => {
                    Ok(postgres::Postgres::new(name, at, credentials, control)
                        .destination(target, columns))
                }
                _ => Err(Problem::internal("a target and its data source are of different kinds")),
            }
        }
        _ => Err(Problem::internal("a target has no connector")),
    }
}

/// Two providers are linked in, so rustls needs one named. An error means that one already is.
fn choose_tls_provider() {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
