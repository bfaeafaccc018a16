//! Making the changes that a statement asks for, each only if its user may.

use headrace_api::{
    Problem, Result, Uuid,
    access::Activity::WriteData,
    job::{CatalogChange, Replace, TableName, TableWrite},
    table::{Effect, TableDefinition},
};

use super::{
    Entry, commit,
    definitions::{self, Rewritten},
    functions, partitions,
    statements::reach,
    writes,
};
use crate::{access::Permit, store::Db};

pub(crate) struct Changes<'a> {
    pub db: &'a mut Db,
    pub permit: &'a Permit,
    pub job: Uuid,
    /// Those whose Delta log may have to catch up.
    pub tables: Vec<Uuid>,
}

impl Changes<'_> {
    /// Tells whether anything changed.
    pub(crate) async fn make(&mut self, change: CatalogChange) -> Result<bool> {
        let (permit, job) = (self.permit, self.job);
        match change {
            CatalogChange::CreateTable { schema, definition, if_not_exists, or_replace } => {
                return self.create(&schema, definition, if_not_exists, or_replace).await;
            }
            CatalogChange::CreateReserved { write, if_not_exists } => {
                return self.create_reserved(&write, if_not_exists).await;
            }
            CatalogChange::AlterTable { table, before, after, rewritten } => {
                self.alter(table, &before, *after, rewritten.as_ref()).await?;
            }
            CatalogChange::RenameTable { name, to } => {
                let env = reach(permit, &name.schema, WriteData)?;
                let table = super::find(self.db, &permit.workspace, env, &name.table).await?;
                self.tables.push(table.id);
                definitions::rename(self.db, permit, job, &table, to).await?;
            }
            CatalogChange::DropTable { name, view, if_exists } => {
                return self.drop_table(&name, view, if_exists).await;
            }
            CatalogChange::AddPartitions { table, layout, partitions } => {
                let table = self.target(table).await?;
                writes::check_layout(&table, layout)?;
                return partitions::add(self.db, permit, job, &table, partitions).await;
            }
            CatalogChange::DropPartitions { table, layout, partitions } => {
                let table = self.target(table).await?;
                writes::check_layout(&table, layout)?;
                return partitions::remove(self.db, permit, job, &table, partitions).await;
            }
            CatalogChange::SwitchLifecycle { table, partitions, disabled } => {
                let table = self.target(table).await?;
                table.require_rows()?;
                partitions::switch_lifecycle(self.db, permit, &table, partitions, disabled).await?;
            }
            CatalogChange::Write(write) => {
                let table = self.target(write.table).await?;
                let revision = writes::revision(self.db, permit, &table, job, &write).await?;
                revision.commit(self.db, permit, &table).await?;
            }
            CatalogChange::CreateFunction { schema, definition, if_not_exists, or_replace } => {
                let env = reach(permit, &schema, WriteData)?;
                let name = &definition.name;
                let known = functions::lookup(self.db, &permit.workspace, env, name).await?;
                match known {
                    Some(_) if if_not_exists => return Ok(false),
                    Some(_) if !or_replace => {
                        let message = format!("There is already a function `{schema}.{name}`.");
                        return Err(Problem::conflict(message).fix("Drop it, or add OR REPLACE."));
                    }
                    _ => functions::save(self.db, permit, env, &definition).await?,
                }
            }
            CatalogChange::DropFunction { name, if_exists } => {
                let env = reach(permit, &name.schema, WriteData)?;
                return functions::remove(self.db, permit, env, &name.table, if_exists).await;
            }
        }
        Ok(true)
    }

    async fn target(&mut self, id: Uuid) -> Result<Entry> {
        let table = super::write_target(self.db, &self.permit.workspace, id).await?;
        self.permit.require(WriteData.permission(table.env))?;
        table.require_changeable()?;
        self.tables.push(id);
        Ok(table)
    }

    async fn create(
        &mut self,
        schema: &str,
        definition: TableDefinition,
        if_not_exists: bool,
        or_replace: bool,
    ) -> Result<bool> {
        let (db, permit, job) = (&mut *self.db, self.permit, Some(self.job));
        let (scope, env) = (&permit.workspace, reach(permit, schema, WriteData)?);
        let known = super::lookup(db, scope, env, definition.name.trim()).await?;
        let before = known.as_ref().map(|table| &table.definition);
        let definition = commit::identified(db, scope, env, definition, before).await?;
        match known {
            None => self.tables.push(definitions::create(db, permit, job, env, &definition).await?),
            Some(_) if if_not_exists => return Ok(false),
            Some(view) if or_replace && view.is_view() && definition.view.is_some() => {
                definitions::redefine(db, permit, job, &view, &definition, None).await?;
            }
            Some(other) => return Err(self.name_taken(&other, &definition)),
        }
        Ok(true)
    }

    async fn create_reserved(&mut self, write: &TableWrite, if_not_exists: bool) -> Result<bool> {
        let (db, permit) = (&mut *self.db, self.permit);
        let table = super::by_id(db, &permit.workspace, write.table).await?;
        permit.require(WriteData.permission(table.env))?;
        if table.versions > 0 {
            return Err(Problem::internal("a job created a table that it had not reserved"));
        }
        match super::lookup(db, &permit.workspace, table.env, &table.definition.name).await? {
            Some(_) if if_not_exists => Ok(false),
            Some(other) => Err(self.name_taken(&other, &table.definition)),
            None => {
                let content = writes::revision(db, permit, &table, self.job, write).await?;
                self.tables.push(table.id);
                definitions::reveal(db, permit, &table, content).await.map(|()| true)
            }
        }
    }

    fn name_taken(&self, by: &Entry, wanted: &TableDefinition) -> Problem {
        let fix = match (by.is_view(), wanted.view.is_some()) {
            (false, false) => "Add IF NOT EXISTS, or change it in the catalog.",
            (true, true) => "Add IF NOT EXISTS, or OR REPLACE.",
            _ => "Choose another name, or drop it first.",
        };
        definitions::name_taken(&self.permit.workspace, by).fix(fix)
    }

    async fn alter(
        &mut self,
        id: Uuid,
        before: &TableDefinition,
        after: TableDefinition,
        rewritten: Option<&TableWrite>,
    ) -> Result<()> {
        let table = self.target(id).await?;
        let (db, permit, name) = (&mut *self.db, self.permit, &before.name);
        definitions::check_still(&table, before)?;
        let after =
            commit::identified(db, &permit.workspace, table.env, after, Some(before)).await?;
        commit::check_kind(before, &after)?;
        let is_partial =
            |it: &TableWrite| it.replace != Replace::Table || it.read_version.is_none();
        if after.name != *name || rewritten.is_some_and(is_partial) {
            return Err(Problem::internal(format!("a job's change to `{name}` is not whole")));
        }
        if table.rows > 0 && before.changes_to(&after).iter().any(|it| it.effect == Effect::Empty) {
            let message =
                format!("Changing the partition columns of `{name}` would lose its rows.");
            return Err(Problem::invalid(message)
                .fix("Create a table with the new partitions, and insert the rows there."));
        }
        let rewritten = rewritten.map(|write| Rewritten { by: self.job, write });
        definitions::redefine(db, permit, Some(self.job), &table, &after, rewritten).await
    }

    async fn drop_table(&mut self, name: &TableName, view: bool, if_exists: bool) -> Result<bool> {
        let (db, permit) = (&mut *self.db, self.permit);
        let (scope, env) = (&permit.workspace, reach(permit, &name.schema, WriteData)?);
        if if_exists && super::lookup(db, scope, env, &name.table).await?.is_none() {
            return Ok(false);
        }
        let table = super::find(db, scope, env, &name.table).await?;
        if table.is_view() != view {
            let kind = definitions::kind(&table.definition);
            return Err(Problem::invalid(format!("`{}` is a {kind}.", name.table))
                .fix(format!("Use DROP {}.", kind.to_uppercase())));
        }
        definitions::mark_dropped(db, permit, &table).await.map(|()| true)
    }
}
