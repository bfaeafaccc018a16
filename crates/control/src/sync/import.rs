//! Turning a job's JSON into a node's job, whose connections are data sources.

use headrace_api::{
    Env, Result,
    params::Params,
    sync::{ImportScript, Reader, SyncJob, Target, script},
};

use super::checked_inline;
use crate::{Control, access::Permit, sources};

pub async fn import(control: Control, permit: Permit, request: ImportScript) -> Result<SyncJob> {
    let script = script::parse_draft(&request.script, &Params::new())?;
    let mut job = script.job.clone();
    let mut db = control.store.write().await?;
    for source in checked_inline(&permit, script.inline_sources)? {
        let saved = sources::adopt(&control, &mut db, &permit, Env::Dev, &source).await?;
        let is_it = |side: Option<(&str, _)>| side.is_some_and(|(name, _)| name == source.name);
        if is_it(script.job.reader.source()) {
            match &mut job.reader {
                Reader::Mysql(reader) | Reader::Postgres(reader) => reader.source = saved.clone(),
                Reader::File(reader) => reader.source = saved.clone(),
                Reader::Warehouse(_) | Reader::Stream(_) | Reader::Connector(_) => {}
            }
        }
        if let Reader::Mysql(reader) | Reader::Postgres(reader) = &mut job.reader {
            let sets = reader.shards.iter_mut().zip(script.job.reader.shards());
            let its_sets = sets.filter(|(_, written)| written.source == source.name);
            its_sets.for_each(|(set, _)| set.source.clone_from(&saved));
        }
        if is_it(script.job.writer.target.source()) {
            match &mut job.writer.target {
                Target::Mysql(target) | Target::Postgres(target) => target.source = saved,
                Target::File(target) => target.source = saved,
                Target::Warehouse(_) | Target::Stream(_) => {}
            }
        }
    }
    db.commit().await?;
    Ok(job)
}
