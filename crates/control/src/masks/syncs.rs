//! What masks mean for a sync that reads or writes a table.

use headrace_api::{
    Env, Problem, Result,
    job::SyncWork,
    mask::{Masking, OWN_CONNECTION, SERVER_FOLDERS},
    sync::{Reader, Step, SyncJob, Target, WarehouseReader, WriteMode},
    table::{Column, TableDefinition},
};

use super::{
    exports::Export,
    guards::{check_rewrite, check_write_back},
    holding_for, key, key_for,
};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    store::Db,
};

fn table_name(scope: &Scope, env: Env, reader: &WarehouseReader) -> String {
    catalog::bare_name(scope, env, reader.table.trim().trim_matches('`'))
}

/// An expression is taken to read each column whose name it has in it.
fn reads(reader: &WarehouseReader, table: &TableDefinition, column: &str) -> bool {
    let names = |item: &String| {
        let item = item.trim().trim_matches('`').to_lowercase();
        match table.all_columns().any(|it| it.name == item) {
            true => item == column,
            false => item.contains(column),
        }
    };
    reader.columns.is_empty() || reader.columns.iter().any(names)
}

async fn export_to(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    job: &SyncJob,
    destination: Option<&str>,
) -> Result<Option<Export>> {
    let Reader::Warehouse(reader) = &job.reader else { return Ok(None) };
    let named = match &job.writer.target {
        Target::Warehouse(_) | Target::Stream(_) => return Ok(None),
        target => target.source().map_or(SERVER_FOLDERS, |(name, _)| name),
    };
    let table = table_name(scope, env, reader);
    let mut export = Export::find(db, scope, env, &table, destination.unwrap_or(named)).await?;
    if let Some(Export { table, masks, .. }) = &mut export {
        masks.retain(|column, _| reads(reader, &table.definition, column));
    }
    Ok(export)
}

/// If the job takes a table to another system.
pub(super) async fn export_of(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    job: &SyncJob,
) -> Result<Option<Export>> {
    export_to(db, scope, env, job, None).await
}

/// A job that someone is about to run or preview.
pub(crate) struct Starting<'a> {
    pub control: &'a Control,
    pub permit: &'a Permit,
    pub env: Env,
    /// Whether its target's connection is written into it.
    pub has_own_connection: bool,
}

impl Starting<'_> {
    /// Tells the job what to mask, or refuses it.
    pub(crate) async fn run(&self, db: &mut Db, work: &mut SyncWork) -> Result<()> {
        self.give_step_key(work)?;
        if let Some(export) = self.export(db, &work.job).await? {
            export.require_choice()?;
            let withheld = holding_for(db, self.permit, &export.table).await?;
            let is_barred = |name: &&String| export.is_clear(name) && withheld.contains_key(*name);
            if let Some(column) = export.masks.keys().find(is_barred) {
                return Err(Problem::forbidden(format!(
                    "`{}` is to get `{column}` clear, but you see it masked.",
                    export.destination
                ))
                .fix("Ask an admin of the workspace to run this job."));
            }
            work.masking.exported = self.masking(db, &export).await?;
        }
        let Some(target) = self.target(db, work).await? else { return Ok(()) };
        let (scope, mode) = (&self.permit.workspace, work.job.writer.target.warehouse());
        match (mode.map(|target| target.mode), &work.job.reader) {
            (Some(WriteMode::Merge), _) => check_rewrite(db, self.permit, &target).await,
            (Some(WriteMode::Overwrite), Reader::Warehouse(reader)) => {
                let name = table_name(scope, self.env, reader);
                let Some(from) = catalog::lookup(db, scope, self.env, &name).await? else {
                    return Ok(());
                };
                let is_read = |it: &Column| reads(reader, &from.definition, &it.name);
                check_write_back(db, self.permit, &from, target.id, is_read).await
            }
            _ => Ok(()),
        }
    }

    /// An export that nobody has chosen for is shown masked.
    pub(crate) async fn preview(&self, db: &mut Db, work: &mut SyncWork) -> Result<()> {
        self.give_step_key(work)?;
        if let Some(export) = self.export(db, &work.job).await? {
            work.masking.exported = self.masking(db, &export).await?;
        }
        if let Some(target) = self.target(db, work).await? {
            work.masking.concealed =
                holding_for(db, self.permit, &target).await?.into_keys().collect();
        }
        Ok(())
    }

    /// It is not the columns' key, or a preview would tell the hash of any guess.
    fn give_step_key(&self, work: &mut SyncWork) -> Result<()> {
        if work.job.steps.iter().any(|step| matches!(step, Step::Mask { .. })) {
            let key = key_for(self.control, "steps", self.permit.workspace.id, self.env)?;
            work.masking.step_key = Some(key);
        }
        Ok(())
    }

    async fn export(&self, db: &mut Db, job: &SyncJob) -> Result<Option<Export>> {
        let destination = self.has_own_connection.then_some(OWN_CONNECTION);
        export_to(db, &self.permit.workspace, self.env, job, destination).await
    }

    async fn masking(&self, db: &mut Db, export: &Export) -> Result<Masking> {
        let mut masks = export.masks.clone();
        masks.retain(|column, _| !export.is_clear(column));
        let key = match masks.is_empty() {
            true => None,
            false => Some(key(self.control, db, &export.table).await?),
        };
        Ok(Masking { masks, key })
    }

    async fn target(&self, db: &mut Db, work: &SyncWork) -> Result<Option<Entry>> {
        match &work.table {
            Some(table) => Entry::load(db, table.id).await,
            None => Ok(None),
        }
    }
}
