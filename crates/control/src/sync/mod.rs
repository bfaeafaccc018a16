//! Getting a sync job ready for a runner, to run it or to preview it.

pub mod import;
pub mod letters;
pub(crate) mod memory;
pub mod parts;
mod place;

use headrace_api::{
    Env, Problem, Result,
    access::Permission,
    job::{OpenSource, Output, Place, StoredFile, SyncWork, TableRef, Work},
    params::Params,
    sync::{PreviewSync, SyncJob, SyncPreview, WarehouseTarget, Writer},
    table::Column,
};

use crate::{
    Control, access::Permit, catalog, grants, jobs, masks::syncs::Starting, sources::inspect,
    store::Db, uploads,
};

/// Where a job runs, and what it brings along besides what the workspace has.
pub(crate) struct Setting<'a> {
    pub control: &'a Control,
    pub permit: &'a Permit,
    pub env: Env,
    /// Connections that are written into the job.
    inline_sources: Vec<OpenSource>,
    /// Files that take the place of the server's folders.
    files: Option<Vec<StoredFile>>,
}

impl<'a> Setting<'a> {
    pub fn new(control: &'a Control, permit: &'a Permit, env: Env) -> Self {
        Self { control, permit, env, inline_sources: Vec::new(), files: None }
    }

    pub fn bringing(
        self,
        sources: Vec<OpenSource>,
        files: Option<Vec<StoredFile>>,
    ) -> Result<Self> {
        let inline_sources = checked_inline(self.permit, sources)?;
        Ok(Self { inline_sources, files, ..self })
    }

    /// Checks a job against the catalog, and gathers all that a runner needs for it.
    pub async fn prepare(&self, db: &mut Db, job: &SyncJob, params: &Params) -> Result<SyncWork> {
        job.check()?;
        let mut work = self.prepare_reading(db, job.clone().expand(params)?).await?;
        self.prepare_writing(db, &mut work).await?;
        self.starting(&work.job).run(db, &mut work).await?;
        Ok(work)
    }

    fn starting(&self, job: &SyncJob) -> Starting<'a> {
        let target = job.writer.target.source().map(|(name, _)| name);
        let has_own_connection = self.inline_sources.iter().any(|it| Some(&*it.name) == target);
        Starting { control: self.control, permit: self.permit, env: self.env, has_own_connection }
    }

    async fn prepare_reading(&self, db: &mut Db, job: SyncJob) -> Result<SyncWork> {
        let from = self.place_to_read(db, &job.reader).await?;
        Ok(SyncWork {
            job,
            from,
            to: Place::None,
            table: None,
            partition: Vec::new(),
            cursor: None,
            masking: Default::default(),
        })
    }

    async fn prepare_writing(&self, db: &mut Db, work: &mut SyncWork) -> Result<()> {
        let writer = &work.job.writer;
        let to = self.place_to_write(db, &writer.target).await?;
        if let Some(target) = writer.target.warehouse() {
            let (scope, env) = (&self.permit.workspace, self.env);
            let name = catalog::bare_name(scope, env, &target.table);
            let table = catalog::find(db, scope, env, &name)
                .await
                .and_then(|table| {
                    table.require_rows().and(table.require_changeable()).map(|()| table)
                })
                .map_err(|problem| problem.field("writer.target.table"))?;
            grants::require_unabridged(&grants::sight(db, self.permit, &table).await?, &table)?;
            let table = table.reference(scope);
            work.partition = partition(&table, writer, target)
                .map_err(|problem| problem.field("writer.target.partition"))?;
            work.cursor = catalog::cursors::of_job(db, table.id, &work.job).await?;
            work.table = Some(table);
        }
        work.to = to;
        Ok(())
    }
}

/// Whoever writes a connection into a job chooses where the server connects, as in a data source.
fn checked_inline(permit: &Permit, mut sources: Vec<OpenSource>) -> Result<Vec<OpenSource>> {
    if !sources.is_empty() && !permit.has(Permission::Manage) {
        return Err(Problem::forbidden(
            "A job with an address and credentials of its own needs the right to manage data \
             sources, which the admin role has.",
        )
        .fix("Have an admin register the data source, and name it as the job's `datasource`."));
    }
    for source in &mut sources {
        for connection in source.alternatives.iter_mut().chain([&mut source.connection]) {
            *connection = connection.clone().checked()?;
        }
    }
    Ok(sources)
}

/// Each partition column's value, or none where the rows give it.
fn partition(
    table: &TableRef,
    writer: &Writer,
    target: &WarehouseTarget,
) -> Result<Vec<Option<String>>> {
    let is_dynamic = |level: &Column| {
        let is_it = |name: &str| name.trim().trim_matches('`').to_lowercase() == level.name;
        !target.partition.iter().any(|part| is_it(&part.column))
            && (target.dynamic_partitions || writer.listed().any(is_it))
    };
    let mut fixed = table.definition.clone();
    fixed.partition_columns.retain(|level| !is_dynamic(level));
    let mut values = fixed.resolve_partition(&target.partition)?.into_iter();
    let value = |level| if is_dynamic(level) { None } else { values.next() };
    Ok(table.definition.partition_columns.iter().map(value).collect())
}

pub async fn preview(
    control: Control,
    permit: Permit,
    request: PreviewSync,
) -> Result<SyncPreview> {
    let PreviewSync { env, job, params, files, inline_sources, group, .. } = request;
    job.check_reading()?;
    let job = job.expand(&permit.workspace.with_defaults(params))?;
    let files = uploads::attached(&control, &permit, env, files).await?;
    let setting = Setting::new(&control, &permit, env).bringing(inline_sources, files)?;
    let mut db = control.store.read().await?;
    let mut work = setting.prepare_reading(&mut db, job).await?;
    // Without a usable target, the rows are shown as the steps leave them.
    if work.job.check().is_ok() {
        setting.prepare_writing(&mut db, &mut work).await.ok();
    }
    setting.starting(&work.job).preview(&mut db, &mut work).await?;
    drop(db);
    let work = Work::PreviewSync(Box::new(work));
    match jobs::ask_in(&control, &permit, env, group.as_deref(), &work).await? {
        Output::SyncPreview(preview) => Ok(preview),
        _ => Err(inspect::wrong_answer()),
    }
}
