//! PostgreSQL.

use headrace_api::{Secret, source::DatabaseConnection, sync::DatabaseTarget};

use crate::{Control, Destination, Source};

pub fn source(_: String, _: DatabaseConnection, _: Secret, _: Control) -> Box<dyn Source> {
    todo!()
}

pub fn destination(_: String, _: DatabaseConnection, _: Secret, _: Control, _: DatabaseTarget, _columns: Vec<String>) -> Box<dyn Destination> {
    todo!()
}
