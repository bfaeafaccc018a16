//! `ALTER TABLE`.

use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    job::{CatalogChange, Intent, TableSnapshot, TableWrite},
    problem::Position,
    table::{Column, Effect, TableDefinition},
};

use super::{Outcome, Run, create::checked, full_name};
use crate::{
    DataFileReader, Rewrite, convert,
    depot::Depot,
    sql::{
        errors::near,
        syntax::{Alteration, ColumnEdit, Edit, Name, Place},
    },
    text::shortened,
};

impl Run<'_> {
    pub(super) async fn alter(&mut self, name: &Name, alteration: Alteration) -> Result<Outcome> {
        match alteration {
            Alteration::Define(edit) => self.redefine(name, edit).await,
            Alteration::Rename(to) => self.rename(name, to).await,
            Alteration::AddPartitions { picks, if_not_exists } => {
                self.add_partitions(name, picks, if_not_exists).await
            }
            Alteration::DropPartitions { picks, if_exists } => {
                self.drop_partitions(name, picks, if_exists).await
            }
            Alteration::RenamePartition { from, to } => self.rename_partition(name, from, to).await,
            Alteration::SwitchLifecycle { picks, disabled } => {
                self.switch_lifecycle(name, picks, disabled).await
            }
            Alteration::Touch(picks) => self.touch(name, picks).await,
            Alteration::Compact => {
                let table = self.stored_table(name, Intent::Write).await?.table.full_name();
                Ok(Outcome::said(format!("The small files of `{table}` are joined automatically.")))
            }
        }
    }

    async fn rename(&self, written: &Name, to: Name) -> Result<Outcome> {
        let name = written.resolve(self.session.schema);
        if to.resolve(&name.schema).schema != name.schema {
            return Err(Problem::invalid("A renamed table stays in its environment.")
                .fix("Leave out the part before the dot.")
                .at(to.at));
        }
        let definition = self.described(written, Intent::Read).await?.table.definition;
        let renamed = checked(TableDefinition { name: to.table.clone(), ..definition }, &to)?.name;
        let message = format!("Renamed `{}` to `{renamed}`.", full_name(&name));
        self.commit(vec![CatalogChange::RenameTable { name, to: renamed }], to.at, message).await
    }

    async fn redefine(&self, name: &Name, edit: Edit) -> Result<Outcome> {
        let table = match edit {
            Edit::Comment(_) => self.described(name, Intent::Read).await?.table,
            _ => self.stored_table(name, Intent::Write).await?.table,
        };
        let mut after = table.definition.clone();
        apply(&mut after, edit)?;
        let after = checked(after, name)?;
        if after == table.definition {
            return Ok(Outcome::said(format!("`{}` stays as it is.", table.full_name())));
        }
        let changes = table.definition.changes_to(&after);
        let rewritten = match changes.iter().any(|change| change.effect != Effect::Keep) {
            true if self.is_real() => Some(self.rewrite(name, after.clone()).await?),
            _ => None,
        };
        let message = format!("Changed `{}`.", table.full_name());
        let (before, after) = (Box::new(table.definition), Box::new(after));
        let change = CatalogChange::AlterTable { table: table.id, before, after, rewritten };
        self.commit(vec![change], name.at, message).await
    }

    async fn rewrite(&self, name: &Name, definition: TableDefinition) -> Result<TableWrite> {
        let opened =
            self.session.catalog.open_table(name.resolve(self.session.schema), Intent::Modify);
        let snapshot = opened.await.map_err(near(name.at))?;
        let (storage, job, zone) = (self.session.storage.clone(), self.session.job, self.zone());
        self.blocking(move |step| {
            let (storage, snapshot, definition) = (&storage, &snapshot, &definition);
            for column in &definition.columns {
                check_exact(storage, snapshot, column, zone, step)?;
            }
            Rewrite { storage, job, zone, snapshot, definition }.run(|_| step())
        })
        .await
    }
}

/// A statement can't ask for a confirmation as the table editor does, so no value may change.
fn check_exact(
    storage: &Depot,
    TableSnapshot { table, files, .. }: &TableSnapshot,
    column: &Column,
    zone: Tz,
    step: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let is_narrowed =
        |old: &&Column| old.id == column.id && !old.column_type.fits_in(&column.column_type);
    let Some(old) = table.definition.columns.iter().find(is_narrowed) else { return Ok(()) };
    for file in files {
        let mut reader = DataFileReader::open(storage, table, file, vec![old])?;
        while let Some((values, _)) = reader.next_rows()? {
            step()?;
            convert::convert(&values[0], column, zone).map_err(|misfit| {
                misfit.problem(&values[0], column, zone).fix("UPDATE such rows first.")
            })?;
        }
    }
    Ok(())
}

fn apply(definition: &mut TableDefinition, edit: Edit) -> Result<()> {
    match edit {
        Edit::AddColumns { columns, if_not_exists } => {
            for (column, at) in columns {
                if definition.all_columns().all(|known| known.name != column.name) {
                    definition.columns.push(column);
                } else if !if_not_exists {
                    let (table, name) = (&definition.name, column.name);
                    return Err(Problem::conflict(format!("`{table}` has a column `{name}`."))
                        .fix("Choose another name, or write ADD COLUMNS IF NOT EXISTS.")
                        .at(at));
                }
            }
        }
        Edit::DropColumns(names) => {
            for name in names {
                definition.columns.remove(stored_index(definition, &name)?);
            }
        }
        Edit::ChangeColumn(name, edit) => change_column(definition, &name, edit)?,
        Edit::Comment(Some(comment)) => definition.comment = comment,
        Edit::Comment(None) => {}
        Edit::Lifecycle(days) => definition.lifecycle_days = Some(days),
    }
    Ok(())
}

fn change_column(
    definition: &mut TableDefinition,
    name: &(String, Position),
    edit: ColumnEdit,
) -> Result<()> {
    let edited = |old: &Column| Column {
        id: old.id,
        name: edit.name.as_ref().unwrap_or(&old.name).clone(),
        column_type: edit.column_type.as_ref().unwrap_or(&old.column_type).clone(),
        not_null: edit.not_null.unwrap_or(old.not_null),
        comment: edit.comment.as_ref().unwrap_or(&old.comment).clone(),
    };
    if let Some(level) = definition.partition_columns.iter_mut().find(|it| it.name == name.0)
        && let new = edited(level)
        && (&new.name, &new.column_type) == (&level.name, &level.column_type)
        && edit.place.is_none()
    {
        level.comment = new.comment;
        return Ok(());
    }
    let index = stored_index(definition, name)?;
    let column = edited(&definition.columns[index]);
    let before = match &edit.place {
        None => index,
        Some(Place::First) => 0,
        Some(Place::After(other)) => stored_index(definition, other)? + 1,
    };
    definition.columns.remove(index);
    definition.columns.insert(before - usize::from(before > index), column);
    Ok(())
}

fn stored_index(definition: &TableDefinition, (name, at): &(String, Position)) -> Result<usize> {
    if definition.partition_columns.iter().any(|level| level.name == *name) {
        return Err(Problem::invalid(format!(
            "`{name}` is a partition column, and stays as it is."
        ))
        .fix("Create a table with the partitions that you want, and INSERT the rows into it.")
        .at(*at));
    }
    let index = definition.columns.iter().position(|column| column.name == *name);
    index.ok_or_else(|| no_column(definition, name).at(*at))
}

pub(super) fn no_column(definition: &TableDefinition, name: &str) -> Problem {
    Problem::invalid(format!("`{}` has no column `{}`.", definition.name, shortened(name)))
        .suggest(name, definition.all_columns().map(|column| column.name.as_str()))
}
