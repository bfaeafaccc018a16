//! Reads other systems as Arrow batches, in the types that are natural to each.
//!
//! Each connector is a folder that implements [`Source`]. Those that read files share `file`.

mod batch;
mod control;
mod file;
mod http;
mod mysql;
mod source;

pub use batch::{Batch, Cells, Origin};
pub use control::Control;
use headrace_api::{job::OpenSource, source::Connection};
pub use source::{Parallelism, Sample, Scan, Sink, Source, Split};

/// The connector for a data source. Nothing is contacted yet.
pub fn open(source: &OpenSource, control: Control) -> Box<dyn Source> {
    // Two providers are linked in, so rustls needs one named. An error means that one already is.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let (name, credentials) = (source.name.clone(), source.credentials.clone());
    match source.connection.clone() {
        Connection::Mysql(connection) => {
            Box::new(mysql::Mysql::new(name, connection, credentials.password, control))
        }
        Connection::HttpFile(connection) => {
            Box::new(http::HttpFile { name, connection, credentials, control })
        }
    }
}
