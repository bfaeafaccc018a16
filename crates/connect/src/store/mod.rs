//! Where files lie: on a web server, on S3, among the uploads or in a folder on the server.

use headrace_api::{Result, job::Place, sync::FileTarget};

use crate::{Control, Destination, Source};

pub fn source(_: &Place, _: Control) -> Result<Box<dyn Source>> {
    todo!()
}

pub fn destination(_: &Place, _: FileTarget, _: Control) -> Result<Box<dyn Destination>> {
    todo!()
}
