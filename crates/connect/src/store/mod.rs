//! Where files lie: on a web server, on S3, among the uploads or in a folder on the server.

mod delta;
mod destination;
mod download;
mod found;
pub mod http;
mod local;
mod pattern;
mod s3;
mod sent;
mod source;
pub mod web;

use headrace_api::{Problem, Result, job::Place, source::Connection, sync::FileTarget};
pub use local::{confine_folders, local_files};

pub use self::{
    found::FoundFiles,
    sent::{OpenUpload, open_uploads},
};

use self::{
    destination::{FileDestination, Shelf},
    source::{FileSource, Store},
};
use crate::{Control, Destination, Source};

pub fn source(place: &Place, control: Control) -> Result<Box<dyn Source>> {
    let store: Box<dyn Store> = match place {
        Place::Uploads(files) => Box::new(local::Uploads(files.clone())),
        Place::Folders(allowed) => Box::new(local::Folders::for_reading(allowed)),
        Place::Source(source) => {
            let (name, credentials) = (source.name.clone(), source.credentials.clone());
            match source.connection.clone() {
                Connection::HttpFile(at) => {
                    Box::new(http::WebServer::new(name, at, credentials, control.clone())?)
                }
                Connection::S3(at) => {
                    Box::new(s3::Bucket::new(name, at, credentials.password, control.clone())?)
                }
                _ => return Err(no_files()),
            }
        }
        _ => return Err(no_files()),
    };
    Ok(Box::new(FileSource { store: store.into(), control }))
}

pub fn destination(
    place: &Place,
    target: FileTarget,
    control: Control,
) -> Result<Box<dyn Destination>> {
    let shelf: Box<dyn Shelf> = match place {
        Place::Folders(allowed) => Box::new(local::Folders::for_writing(allowed)),
        Place::Source(source) if let Connection::S3(at) = &source.connection => {
            let (name, secret) = (source.name.clone(), source.credentials.password.clone());
            Box::new(s3::Bucket::new(name, at.clone(), secret, control)?)
        }
        _ => return Err(no_files()),
    };
    Ok(Box::new(FileDestination { shelf, target }))
}

fn no_files() -> Problem {
    Problem::internal("files are wanted of a place that has none")
}
