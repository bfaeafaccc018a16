//! One table read by several processes, which import the snapshot of the lead.

use std::sync::Arc;

use headrace_api::{Problem, Result, sync::DatabaseReader};
use serde::{Deserialize, Serialize};

use super::{
    plan::{self, Planned},
    ranges::Ranges,
    select::Base,
    server::{Server, Session},
    snapshot,
};
use crate::{Parallelism, Scan, Team, team::undivided};

#[derive(Serialize, Deserialize)]
struct Orders {
    snapshot: String,
    queries: Vec<String>,
    /// What the queries divide.
    of: String,
    /// An estimate.
    rows: u64,
}

pub async fn scan(
    server: &Arc<Server>,
    session: Session,
    reader: &DatabaseReader,
    most: Parallelism,
    team: &Team,
) -> Result<Scan> {
    let refuse = |reason| undivided(&reader.table, reason);
    let mut pinned = None;
    let orders = team.follow(async {
        let (select, plan) = snapshot::pin(&session, reader, false).await?;
        let Base::Table(listing) = &pinned.insert(select).from else {
            return Err(Problem::invalid("A query can't be divided."));
        };
        let key = plan::split_key(reader, listing)?;
        let ranges = plan::divide(&session, listing, key, &plan, team.in_all(most)).await;
        let Ranges { of, queries } = ranges.map_err(refuse)?;
        let snapshot = snapshot::export(&session).await.map_err(refuse)?;
        Ok(Orders { snapshot, queries, of, rows: plan.rows() })
    });
    let Orders { snapshot, queries, of, rows } = orders.await?;
    let select = match pinned {
        Some(select) => select,
        None => snapshot::import(server, &session, reader, &snapshot).await?,
    };
    let how = format!("one snapshot, over {} ranges of {of}.", queries.len());
    let queries = team.own_ranges(queries);
    let others = most.readers.min(queries.len()).saturating_sub(1);
    let sessions = snapshot::share(server, &session, reader, &select, others).await;
    let mut sessions = sessions.map_err(refuse)?;
    sessions.push(session);
    Ok(Planned { sessions, select, reuses: false, queries, rows, how }.into_scan(server))
}
