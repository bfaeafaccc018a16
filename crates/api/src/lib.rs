//! What the console, the CLI, the server and its runners all know. No I/O.
//!
//! Each module holds one subject's types, its validation and its endpoints.

#[macro_use]
pub mod endpoint;

pub mod access;
pub mod account;
pub mod alert;
pub mod audit;
pub mod backfill;
pub mod capture;
pub mod connector;
pub mod cursor;
pub mod database_sync;
pub mod deploy;
pub mod diff;
pub mod engine;
pub mod explore;
pub mod function;
pub mod grant;
pub mod group;
pub mod history;
pub mod instance;
pub mod job;
pub mod lineage;
pub mod mask;
pub mod names;
pub mod operations;
pub mod outbound;
pub mod params;
pub mod problem;
pub mod quality;
pub mod query;
pub mod role;
pub mod run;
pub mod saved_query;
pub mod schedule;
pub mod script;
pub mod secret;
pub mod server;
pub mod shards;
pub mod sign_on;
pub mod source;
pub mod spreadsheet;
pub mod stream;
pub mod sync;
pub mod table;
pub mod upload;
pub mod usage;
pub mod user;
pub mod words;
pub mod worker;
pub mod workflow;
pub mod workspace;

pub use endpoint::{Done, Endpoint};
pub use problem::{Problem, ProblemKind, Result};
pub use secret::Secret;
pub use uuid::Uuid;
pub use workspace::Env;

/// An instant. In JSON it is RFC 3339 text in UTC.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// An instant with the offset that the workspace's time zone has then.
pub type ZonedTime = chrono::DateTime<chrono::FixedOffset>;

/// Every endpoint of the HTTP API.
pub fn endpoints() -> Vec<endpoint::Declaration> {
    [
        account::endpoints,
        user::endpoints,
        sign_on::endpoints,
        outbound::endpoints,
        server::endpoints,
        workspace::endpoints,
        group::endpoints,
        engine::endpoints,
        role::endpoints,
        grant::endpoints,
        table::endpoints,
        history::endpoints,
        cursor::endpoints,
        explore::endpoints,
        diff::endpoints,
        lineage::endpoints,
        mask::endpoints,
        function::endpoints,
        source::endpoints,
        connector::endpoints,
        shards::endpoints,
        workflow::endpoints,
        workflow::links::endpoints,
        schedule::endpoints,
        deploy::endpoints,
        upload::endpoints,
        sync::endpoints,
        database_sync::endpoints,
        stream::endpoints,
        run::endpoints,
        instance::endpoints,
        backfill::endpoints,
        operations::endpoints,
        alert::endpoints,
        sync::dirty::endpoints,
        quality::endpoints,
        job::quality::endpoints,
        query::endpoints,
        saved_query::endpoints,
        audit::endpoints,
        usage::endpoints,
        worker::endpoints,
        job::endpoints,
        job::catalog::endpoints,
        job::files::endpoints,
        job::capture::endpoints,
        job::stream::endpoints,
        job::team::endpoints,
        job::delivery::endpoints,
        job::database::endpoints,
    ]
    .iter()
    .flat_map(|declared| declared())
    .collect()
}
