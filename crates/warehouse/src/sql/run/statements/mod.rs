//! What each kind of statement does.

mod alter;
mod create;
mod functions;
mod modify;
mod partitions;
mod pinned;
mod rehearsal;
mod show;
mod spool;
mod variables;

use std::mem;

use datafusion::{logical_expr::LogicalPlan, sql::sqlparser::ast::Query};
use headrace_api::{
    Problem, Result,
    job::{CatalogChange, Intent, TableName, TableState},
    problem::{OrInternal, Position},
};
use tokio::task::spawn_blocking;

pub(in crate::sql) use self::rehearsal::without_rows;
pub(super) use self::{pinned::Pinned, rehearsal::Rehearsal, variables::Names};
use super::{Outcome, Run};
use crate::sql::{
    errors::near,
    syntax::{Action, Name, Object},
};

impl Run<'_> {
    pub(super) async fn statement(&mut self, action: Action, at: Position) -> Result<Outcome> {
        match action {
            Action::Query(query) => self.query(query, at).await,
            Action::Explain(_) => Err(Problem::internal("an EXPLAIN was not unwrapped.")),
            Action::Insert(insert) => self.insert(vec![*insert], at).await,
            Action::MultiInsert(insert) => self.multi_insert(insert, at).await,
            Action::Modify(modify) => self.modify(*modify, at).await,
            Action::CreateTable(create) => self.create_table(*create).await,
            Action::CreateTableAs(create, query) => self.create_table_as(*create, query, at).await,
            Action::CreateView(create) => self.create_view(*create, at).await,
            Action::CreateFunction(create) => self.create_function(*create).await,
            Action::Alter(table, alteration) => self.alter(&table, *alteration).await,
            Action::Drop { object, name, if_exists } => self.remove(object, &name, if_exists).await,
            Action::Truncate(table, picks) => self.truncate(&table, picks).await,
            Action::Show(show) => self.show(show).await,
            Action::NameRows(name, query) => self.name_rows(name, query, at).await,
            Action::NameValue(name, value) => self.name_value(name, *value, at).await,
            Action::Set(setting) => Ok(Outcome::said(setting.apply(self.modes))),
        }
    }

    /// Plans a query that others will read. Their filters are missing, so it may scan everything.
    pub(super) async fn plan_part(
        &mut self,
        query: Box<Query>,
        at: Position,
    ) -> Result<LogicalPlan> {
        let was_allowed = mem::replace(&mut self.modes.allow_full_scan, true);
        let planned = self.plan(query, None, at).await;
        self.modes.allow_full_scan = was_allowed;
        Ok(planned?.0)
    }

    async fn described(&self, name: &Name, intent: Intent) -> Result<TableState> {
        let resolved = name.resolve(self.session.schema);
        self.session.catalog.describe(resolved, intent, None).await.map_err(near(name.at))
    }

    /// Describes a table that holds rows of its own.
    pub(super) async fn stored_table(&self, name: &Name, intent: Intent) -> Result<TableState> {
        let state = self.described(name, intent).await?;
        if state.table.definition.view.is_some() {
            return Err(Problem::invalid(format!("`{}` is a view.", state.table.full_name()))
                .fix("Name a table that it reads, or use CREATE OR REPLACE VIEW.")
                .at(name.at));
        }
        if state.now.captured.is_some() && intent != Intent::Read {
            let message = format!("Only its stream writes `{}`.", state.table.full_name());
            return Err(Problem::invalid(message)
                .fix("Change the source, or copy the rows with CREATE TABLE … AS SELECT.")
                .at(name.at));
        }
        Ok(state)
    }

    async fn remove(&self, object: Object, written: &Name, if_exists: bool) -> Result<Outcome> {
        let name = written.resolve(self.session.schema);
        let shown = full_name(&name);
        let change = match object {
            Object::Function => CatalogChange::DropFunction { name, if_exists },
            _ => CatalogChange::DropTable { name, view: object == Object::View, if_exists },
        };
        let dropped = self.apply(vec![change], written.at, format!("Dropped `{shown}`.")).await?;
        Ok(dropped.unwrap_or_else(|| Outcome::said(format!("There is no `{shown}` to drop."))))
    }

    /// Commits a creation that `IF NOT EXISTS` may turn into nothing.
    async fn create(&self, change: CatalogChange, name: &Name, detail: &str) -> Result<Outcome> {
        let shown = full_name(&name.resolve(self.session.schema));
        let created = self.apply(vec![change], name.at, format!("Created `{shown}`{detail}."));
        Ok(created.await?.unwrap_or_else(|| stays(&shown)))
    }

    /// Does file work on a thread of its own. The work is given a step that fails after a stop.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stop = self.session.stop.clone();
        let step = move || if stop.is_cancelled() { Err(Problem::cancelled()) } else { Ok(()) };
        spawn_blocking(move || work(&step)).await.or_internal()?
    }
}

fn full_name(name: &TableName) -> String {
    format!("{}.{}", name.schema, name.table)
}

fn stays(name: &str) -> Outcome {
    Outcome::said(format!("`{name}` exists already, and stays as it is."))
}

fn taken(name: &TableName) -> Problem {
    Problem::conflict(format!("`{}` exists already.", full_name(name)))
        .fix("Choose another name, or add IF NOT EXISTS.")
}
