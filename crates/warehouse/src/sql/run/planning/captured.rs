//! The four names of a captured table.

use std::{sync::Arc, thread};

use headrace_api::{
    Problem, Result,
    capture::{Captured, Facet},
    job::{AsOf, CaptureMoment, TableState},
};

use super::{Opened, Read, history::history, sighted::filtered};
use crate::{
    capture::{Workbench, lasting_key},
    sql::{errors::Planned, plan::forms::Source, row_filter::RowFilter, scan::Table},
};

/// The share of a job's memory that goes to finding a state's rows.
const MEMORY_SHARE: u64 = 4;

impl Opened<'_> {
    pub(super) async fn captured(
        &mut self,
        read: &Read,
        state: &TableState,
        captured: &Captured,
        as_of: Option<AsOf>,
    ) -> Result<Source> {
        let (session, Captured { id, facet, .. }) = (self.run.session, captured);
        let moment = moment(&state.table.full_name(), captured, as_of)?;
        let files = session.catalog.read_capture(*id, *facet, moment).await?;
        let bench = Workbench {
            memory: (session.memory_limit / MEMORY_SHARE) as usize,
            threads: thread::available_parallelism().map_or(1, usize::from),
            ..Workbench::new(session.storage, session.job, session.stop)
        };
        let (shapes, start) = (files.shapes.clone(), files.start.shape);
        let sight = files.sight.clone();
        let shown = shapes.definition(*id, &files.target, *facet, files.partition_by);
        let table = Table::captured(bench, &session.catalog, state, files, *facet);
        if *facet == Facet::History {
            // A version ends with the next event, whether or not that passes the filter.
            let events = Arc::new(table).scanned(&read.name)?;
            let versions = history(events, &shapes, lasting_key(&shapes.0[start..])).planned()?;
            let versions = filtered(versions, RowFilter::of(&sight, &shown)?)?;
            return self.sighted(versions, &read.name, &sight);
        }
        self.scan(read, table, &sight)
    }
}

fn moment(name: &str, captured: &Captured, as_of: Option<AsOf>) -> Result<CaptureMoment> {
    let target = &captured.target;
    let fix = format!("Write `{target} TIMESTAMP AS OF '2027-01-05 00:00:00'`.");
    match (as_of, captured.facet) {
        (None, _) => Ok(CaptureMoment::Latest),
        (Some(AsOf::Time(time)), Facet::State) => Ok(CaptureMoment::Before(time)),
        (Some(AsOf::Version(_)), Facet::State) => {
            Err(Problem::invalid(format!("`{name}` is captured, and has no versions.")).fix(fix))
        }
        (Some(_), facet) => {
            let message = format!("`{name}` is a captured table's {facet}, which takes no AS OF.");
            Err(Problem::invalid(message).fix(fix))
        }
    }
}
