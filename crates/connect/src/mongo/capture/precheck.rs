//! What keeps a server or a collection from being followed.

use std::sync::Arc;

use headrace_api::{
    Problem, ProblemKind, Result,
    stream::{PlannedTable, Precheck, Selection, StreamCheck, Verdict},
};
use mongodb::bson::{Timestamp, doc};

use super::tables::layout;
use crate::mongo::{
    catalog::Collection,
    cursor::Cursor,
    layout::KEY,
    server::{Hello, Server},
    survey::Survey,
};

/// MongoDB 6.0's, from which on a change has its time on the clock.
const WIRE_WITH_WALL_TIME: i32 = 17;
/// The documents from each end that show the columns. The stream itself looks at all.
const SAMPLE: u32 = 1_000;

/// The end of the server's log, if that can be followed.
pub fn log_end(hello: &Hello) -> Result<Timestamp> {
    let problem = match hello.last_write {
        _ if hello.is_router => Problem::unavailable("A sharded cluster can't be followed.")
            .fix("Read it with a batch sync."),
        None => Problem::unavailable("The server is not in a replica set, so it keeps no log.")
            .fix("Start it with `--replSet`, and run `rs.initiate()`. One member is enough."),
        Some(_) if hello.wire_version < WIRE_WITH_WALL_TIME => {
            Problem::unavailable("The server is older than MongoDB 6.0.")
                .fix("Upgrade it, or read it with a batch sync.")
        }
        Some(_) if !hello.is_primary => Problem::interrupted("The server is not the primary.")
            .fix("List all members of the replica set as the hosts, and don't connect directly."),
        Some(end) => return Ok(end),
    };
    Err(problem.field("source"))
}

/// The selection's collection, if it can be followed.
pub async fn collection(server: &Arc<Server>, selection: &Selection) -> Result<Collection> {
    let (from, own) = (&selection.from, &server.link.address.database);
    if from.database != *own {
        return Err(Problem::invalid(format!("`{from}` is not in the data source's `{own}`."))
            .fix("Add a data source for its database, and a stream for that."));
    }
    if selection.exclude.iter().any(|name| name == KEY) {
        return Err(
            Problem::invalid(format!("`{KEY}` is the key of `{from}`.")).fix("Don't leave it out.")
        );
    }
    let collection = Collection::find(server, &from.table).await?;
    if !collection.is_plain {
        return Err(Problem::invalid(format!(
            "`{from}` is a view or a time series, whose changes are not logged."
        ))
        .fix("Read it with a batch sync."));
    }
    Ok(collection)
}

pub async fn run(server: &Arc<Server>, tables: &[Selection]) -> Result<Precheck> {
    let hello = server.hello().await?;
    let mut found = Precheck::default();
    let set = log_end(&hello).map(|_| hello.replica_set.clone().unwrap_or_default());
    found.checks.push(verdict("Replica set", set.as_ref().cloned().map_err(Clone::clone)));
    if set.is_ok() {
        let watch = doc! { "aggregate": 1, "pipeline": [{ "$changeStream": {} }], "cursor": {} };
        let opened = Cursor::open(server, watch, "the database's changes").await;
        found.checks.push(verdict("Change stream", opened.map(|_| "The user may read it.".into())));
    }
    for selection in tables {
        match plan(server, selection).await {
            Ok((table, collection)) => {
                found.tables.push(table);
                found.checks.extend(images(&collection).map(|it| it.of(&selection.from)));
            }
            Err(problem)
                if matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::Cancelled) =>
            {
                return Err(problem);
            }
            Err(problem) => {
                found.checks.push(verdict("Collection", Err(problem)).of(&selection.from))
            }
        }
    }
    Ok(found)
}

async fn plan(server: &Arc<Server>, selection: &Selection) -> Result<(PlannedTable, Collection)> {
    let collection = collection(server, selection).await?;
    let survey = Survey::of_ends(server, &collection, SAMPLE).await?;
    let (columns, rows) = (layout(&survey, &[]).columns(true), collection.rows(server).await?);
    Ok((PlannedTable { selection: selection.clone(), columns, rows }, collection))
}

fn images(collection: &Collection) -> Option<StreamCheck> {
    let detail = "Each updated document has to be looked up as of its update, which is slower. \
                  If the stream falls more than 5 minutes behind, an update inside a nested value \
                  stops the table until it is resynced.";
    let name = serde_json::Value::from(collection.name.as_str());
    let check = StreamCheck::new(Verdict::Warning, "Document images", detail)
        .fix("Have the server keep the documents of its changes.")
        .statement(format!(
            "db.runCommand({{collMod: {name}, changeStreamPreAndPostImages: {{enabled: true}}}})"
        ));
    (!collection.has_images).then_some(check)
}

fn verdict(name: &str, outcome: Result<String>) -> StreamCheck {
    match outcome {
        Ok(detail) => StreamCheck::new(Verdict::Passed, name, detail),
        Err(Problem { message, fix, .. }) => {
            StreamCheck { fix, ..StreamCheck::new(Verdict::Failed, name, message) }
        }
    }
}
