//! Plans nodes and views against given definitions, to tell what they would read and write.

use std::sync::Arc;

use headrace_api::{
    Result,
    lineage::{Trace, TraceWork, Traced},
};
use headrace_warehouse::sql::{Definitions, Session};

use crate::{Context, sync};

pub(crate) async fn run(context: &Context, work: TraceWork) -> Result<Vec<Trace>> {
    let TraceWork { schema, tables, functions, subjects } = work;
    let catalog = Arc::new(Definitions::new(tables, functions));
    let session = Session { catalog: catalog.clone(), ..context.session(&schema) };
    let mut traces = Vec::new();
    for subject in &subjects {
        let trace = match subject {
            Traced::Script(script) => session.trace(script).await?,
            Traced::View(view) => session.trace_view(view).await?,
            Traced::Sync(job) => sync::trace(job, &catalog, &schema, context.timezone),
        };
        traces.push(Trace { consulted: catalog.take_consulted(), ..trace });
    }
    Ok(traces)
}
