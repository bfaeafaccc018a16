//! Starting one sync job that comes as JSON.

use headrace_api::{
    Result,
    job::{LogEntry, Place, Work},
    names,
    params::{BIZDATE, check_given},
    run::{Run, RunSync},
    sync::script::{self, Script},
    workflow::{Node, Task},
};

use crate::{
    Control,
    access::Permit,
    jobs::log,
    scheduler,
    sync::{Setting, memory},
    uploads,
};

pub async fn run_sync(control: Control, permit: Permit, request: RunSync) -> Result<Run> {
    let RunSync { env, script, params: given, files, accept_source_changes, group, .. } = request;
    let mut params = permit.workspace.with_defaults(given.clone());
    let Script { job, inline_sources, secret_params, notes } = script::parse(&script, &params)?;
    check_given(&given, &script)?;
    let files = uploads::attached(&control, &permit, env, files).await?;
    let has_files = files.is_some();
    let setting = Setting::new(&control, &permit, env).bringing(inline_sources, files)?;
    // A job that can't start is refused at once, and leaves no run behind.
    let mut db = control.store.write().await?;
    let mut work = setting.prepare(&mut db, &job, &params).await?;
    if !accept_source_changes {
        work.job.source_columns = memory::recall(&mut db, permit.workspace.id, env, &work).await?;
    }
    params.retain(|name, _| name == BIZDATE || !secret_params.contains(name));

    let target = work.table.as_ref().map(|table| table.definition.name.as_str());
    let target = target.unwrap_or(work.job.writer.target.object());
    let (title, name) = (format!("Sync to {target}"), node_name(target));
    let task = Task::Sync { job: Box::new(job) };
    let mut node = Node::new(name, task, Vec::new());
    node.settings.group = group;
    let (run, job) = scheduler::start_lone(&mut db, &permit, env, &title, &node, params).await?;
    if let (Place::Uploads(files), true) = (&work.from, has_files) {
        uploads::hand_over(&mut db, files, run).await?;
    }
    for note in notes {
        log::append(&mut db, job, &LogEntry::info(note)).await?;
    }
    // Sealed, the job's own connections and parameters are stored like any secret, until it ends.
    let sealed = control.vault.seal(&Work::Sync(Box::new(work)))?;
    sql!("UPDATE jobs SET sealed_work = $2 WHERE id = $1", job, sealed).run(&mut db).await?;
    let run = super::started(&mut db, &permit, env, run).await?;
    db.commit().await?;
    Ok(run)
}

/// A table's name, or the last part of a file's path, as a name that can stand in a URL.
fn node_name(target: &str) -> String {
    let last = target.rsplit('/').next().unwrap_or_default();
    let name = last.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "");
    if names::check_node(&name).is_ok() { name } else { "sync".into() }
}
