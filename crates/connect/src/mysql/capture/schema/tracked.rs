//! What is remembered of a followed table, and how each statement in the log bears on it.

use headrace_api::{
    Timestamp, Uuid,
    stream::{SourceTable, is_working_copy},
};
use serde::{Deserialize, Serialize};

use super::{Definition, succession::succeed};
use crate::{
    changes::ColumnOrigin,
    mysql::capture::{
        ddl::{self, Cause, Cursor, Dialect, Statement},
        position::Place,
    },
};

/// Of more, the oldest are forgotten.
const MOST_GHOSTS: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Tracked {
    pub id: Uuid,
    pub name: SourceTable,
    pub exclude: Vec<String>,
    pub definition: Definition,
    pub ghosts: Vec<Ghost>,
    /// Until the reader gets there, all of this lies ahead.
    pub since: Option<Since>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Since {
    pub place: Place,
    /// Nothing after the place was committed before this.
    pub at: Timestamp,
}

/// A table that may be renamed to take the followed one's place.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ghost {
    pub name: SourceTable,
    pub definition: Definition,
}

pub enum Effect {
    None,
    Truncate,
    Reshape { origins: Vec<ColumnOrigin>, is_doubtful: bool },
}

impl Tracked {
    /// Whether `apply` has anything to do.
    pub fn is_concerned(&self, statement: &Statement, dialect: &Dialect) -> bool {
        let knows = |name: &SourceTable| *name == self.name || self.ghost(name).is_some();
        match statement {
            Statement::Harmless => false,
            Statement::Create { table, body, .. } => {
                let is_alike =
                    table.database == self.name.database && table.table.contains(&self.name.table);
                is_alike || knows(table) || model(*body, dialect).is_some_and(|it| knows(&it))
            }
            Statement::Alter { table, clauses, .. } => {
                knows(table) || partner(*clauses, dialect).is_some_and(|it| it == self.name)
            }
            Statement::AddUnique(table) | Statement::DropKey(table) => knows(table),
            Statement::Truncate(table) => *table == self.name,
            Statement::Rename(pairs) => pairs.iter().any(|(from, to)| knows(from) || knows(to)),
            Statement::Drop(tables) | Statement::Unknown(tables) => tables.iter().any(knows),
            Statement::DropDatabase(database) => *database == self.name.database,
            Statement::Write(tables) => tables.contains(&self.name),
        }
    }

    /// Adds the names of new cascading foreign keys to `cascades`.
    pub fn apply(
        &mut self,
        statement: &Statement,
        dialect: &Dialect,
        database_charset: &str,
        cascades: &mut Vec<String>,
    ) -> Result<Effect, Cause> {
        let own = self.name.clone();
        match statement {
            Statement::Harmless => {}
            Statement::Create { table, replaces: true, .. } if *table == own => {
                return Err("it was replaced by a new table".into());
            }
            // `IF NOT EXISTS` is logged even if it does.
            Statement::Create { table, replaces: false, .. }
                if *table == own || self.ghost(table).is_some() => {}
            Statement::Create { table, body, .. } => {
                let definition = match model(*body, dialect) {
                    Some(model) => self.definition_of(&model).cloned(),
                    None => ddl::create(*body, database_charset, dialect)
                        .filter(|it| {
                            it.options.other_engine().is_none() && !it.options.is_versioned
                        })
                        .map(|created| created.definition),
                };
                self.set_ghost(table, definition);
            }
            Statement::Alter { table, ignores: true, .. } if *table == own => {
                return Err("ALTER IGNORE may have removed rows".into());
            }
            Statement::Alter { table, clauses, .. } if *table == own => {
                let altered = ddl::alter(&self.definition, *clauses, dialect)?;
                if let Some(name) = altered.renamed.filter(|name| *name != own) {
                    return Err(format!("it was renamed to `{name}`"));
                }
                cascades.extend(altered.cascades);
                return self.adopt(
                    altered.definition,
                    dialect.is_strict,
                    ddl::may_drop_rows(*clauses),
                );
            }
            Statement::Alter { clauses, .. } if partner(*clauses, dialect) == Some(own.clone()) => {
                return Err("it was exchanged with a partition of another table".into());
            }
            Statement::Alter { table, clauses, .. } => {
                let old = self.definition_of(table);
                let altered = old.and_then(|old| ddl::alter(old, *clauses, dialect).ok());
                self.set_ghost(table, None);
                if let Some(altered) = altered {
                    let name = altered.renamed.as_ref().unwrap_or(table);
                    self.set_ghost(name, Some(altered.definition));
                }
            }
            Statement::AddUnique(table) => {
                self.definition_of(table).into_iter().for_each(|found| found.has_unique = true);
            }
            Statement::DropKey(table) => {
                let Some(mut new) = self.definition_of(table).cloned() else {
                    return Ok(Effect::None);
                };
                new.fields.iter_mut().for_each(|field| field.is_key = false);
                match *table == own {
                    true => return self.adopt(new, true, false),
                    false => self.set_ghost(table, Some(new)),
                }
            }
            Statement::Rename(pairs) => return self.rename(pairs),
            Statement::Truncate(_) => return Ok(Effect::Truncate),
            Statement::Drop(tables) if tables.contains(&own) => return Err("it was dropped".into()),
            Statement::DropDatabase(_) => return Err("its database was dropped".into()),
            Statement::Unknown(tables) if tables.contains(&own) => {
                return Err("a statement that is not understood names it".into());
            }
            Statement::Drop(tables) | Statement::Unknown(tables) => {
                self.ghosts.retain(|ghost| !tables.contains(&ghost.name));
            }
            Statement::Write(_) => {
                return Err("a session whose binlog_format is not ROW has changed it, so the log \
                            has the statement and not the rows"
                    .into());
            }
        }
        Ok(Effect::None)
    }

    fn rename(&mut self, pairs: &[(SourceTable, SourceTable)]) -> Result<Effect, Cause> {
        let mut moved = &self.name;
        for (from, to) in pairs {
            if from == moved {
                moved = to;
            } else if let Some(index) = self.ghost(from) {
                self.ghosts[index].name = to.clone();
            }
        }
        if *moved == self.name {
            return Ok(Effect::None);
        }
        let Some(index) = self.ghost(&self.name) else {
            return Err(match pairs.iter().any(|(_, to)| *to == self.name) {
                true => "a table whose columns are not known has taken its name".into(),
                false => format!("it was renamed to `{moved}`"),
            });
        };
        let (old, mut new) = (&self.definition, self.ghosts.remove(index).definition);
        // The tools copy each column to the one that it was renamed to, or that has its name.
        let claimed: Vec<_> = new.fields.iter().filter_map(|it| it.origin.clone()).collect();
        for field in &mut new.fields {
            let origin = field.origin.take().filter(|origin| old.position(origin).is_some());
            let namesake = || Some(field.name.clone()).filter(|name| !claimed.contains(name));
            field.origin = origin.or_else(namesake).filter(|it| old.position(it).is_some());
        }
        let origins = new.fields.iter().map(|it| old.position(it.origin.as_ref()?));
        let origins: Vec<_> = origins.collect();
        let mut left_out = old.fields.iter().enumerate().filter(|(_, field)| field.is_excluded);
        if let Some((_, field)) = left_out.find(|(index, _)| !origins.contains(&Some(*index)))
            && origins.contains(&None)
        {
            let name = &field.name;
            return Err(format!("the column `{name}`, which is left out, may have a new name"));
        }
        self.adopt(new, true, true)
    }

    fn adopt(
        &mut self,
        mut new: Definition,
        is_strict: bool,
        is_doubtful: bool,
    ) -> Result<Effect, Cause> {
        let succession = succeed(&self.definition, &mut new, &self.exclude, is_strict)?;
        let (origins, is_doubtful) = (succession.origins, succession.is_doubtful || is_doubtful);
        let stays = |(index, origin): (usize, &ColumnOrigin)| matches!(origin, ColumnOrigin::Kept(from) if *from == index);
        let is_same =
            new.columns() == self.definition.columns() && origins.iter().enumerate().all(stays);
        self.definition = new;
        Ok(match is_same && !is_doubtful {
            true => Effect::None,
            false => Effect::Reshape { origins, is_doubtful },
        })
    }

    fn ghost(&self, name: &SourceTable) -> Option<usize> {
        self.ghosts.iter().position(|ghost| ghost.name == *name)
    }

    fn definition_of(&mut self, name: &SourceTable) -> Option<&mut Definition> {
        match self.ghost(name) {
            Some(index) => Some(&mut self.ghosts[index].definition),
            None => (*name == self.name).then_some(&mut self.definition),
        }
    }

    /// One that is not understood is forgotten, which only matters if it is ever swapped in.
    fn set_ghost(&mut self, name: &SourceTable, definition: Option<Definition>) {
        self.ghosts.retain(|ghost| ghost.name != *name);
        self.ghosts.extend(definition.map(|definition| Ghost { name: name.clone(), definition }));
        if self.ghosts.len() > MOST_GHOSTS {
            let is_plain = |it: &Ghost| !is_working_copy(&it.name.table);
            self.ghosts.remove(self.ghosts.iter().position(is_plain).unwrap_or(0));
        }
    }
}

/// The table in `CREATE TABLE … LIKE`.
fn model(mut body: Cursor, dialect: &Dialect) -> Option<SourceTable> {
    body.eat("LIKE|( LIKE").then(|| body.table(dialect))?
}

/// The other table of an `ALTER TABLE` that trades it for a partition.
fn partner(clauses: Cursor, dialect: &Dialect) -> Option<SourceTable> {
    clauses.after("TABLE")?.table(dialect)
}
