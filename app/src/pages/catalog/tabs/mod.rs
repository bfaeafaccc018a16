//! The parts of a table's page, of which the URL names one.

mod as_of;
mod data_diff;
mod difference;
mod histogram;
mod partition_choice;
mod partitions;
mod preview;
mod profile;
mod rows;
mod sql;
mod timeline;
mod undo;
mod versions;

use headrace_api::{
    Env,
    access::Activity,
    capture::Facet,
    table::{ListPartitions, Partition, Table, TablePair},
};
use leptos::prelude::*;
pub use sql::first_rows_sql;

use super::{captured, definition::Ddl};
use crate::{
    client::{Loader, use_load_if},
    pages::access::access_tab,
    pages::quality,
    ui::{ProblemBox, use_workspace},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Columns,
    Preview,
    Profile,
    Partitions,
    Versions,
    Lineage,
    Access,
    Quality,
    Ddl,
    Difference,
    DataDiff,
}

impl Tab {
    pub fn label(self) -> &'static str {
        match self {
            Self::Columns => "Columns",
            Self::Preview => "Preview",
            Self::Profile => "Profile",
            Self::Partitions => "Partitions",
            Self::Versions => "Versions",
            Self::Lineage => "Lineage",
            Self::Access => "Access",
            Self::Ddl => "DDL",
            Self::Difference => "Difference",
            Self::DataDiff => "Data diff",
            Self::Quality => "Quality",
        }
    }

    /// Those of a table, or of a name that only the other environment has.
    pub fn all_of(pair: &TablePair, env: Env) -> Vec<Self> {
        use Tab::*;
        let table = pair.in_env(env).map(|table| &table.definition);
        let applies = |tab: &Self| match (tab, table) {
            (Versions | Difference, _) if captured::of(pair, env).is_some() => false,
            (Columns | Access | Difference, _) => true,
            (_, None) => false,
            (DataDiff, _) => pair.dev.is_some() && pair.prod.is_some(),
            (Quality, Some(table)) => table.view.is_none() && captured::of(pair, env).is_none(),
            (Partitions, Some(table)) => !table.partition_columns.is_empty(),
            (Versions, Some(table)) => table.view.is_none(),
            _ => true,
        };
        let all = [
            Columns, Preview, Profile, Partitions, Versions, Lineage, Access, Quality, Ddl,
            Difference, DataDiff,
        ];
        all.into_iter().filter(applies).collect()
    }

    pub fn reads_data(self) -> bool {
        matches!(
            self,
            Self::Preview | Self::Profile | Self::Partitions | Self::Versions | Self::DataDiff
        )
    }
}

/// What the tabs share.
#[derive(Clone, Copy)]
pub struct Subject {
    loader: Loader<TablePair>,
    pair: Signal<TablePair>,
    /// Idle until a tab needs them.
    partitions: Loader<Vec<Partition>>,
}

impl Subject {
    pub fn new(loader: Loader<TablePair>, pair: Signal<TablePair>, tab: Memo<Tab>) -> Self {
        let workspace = use_workspace();
        let (env, may_read) =
            (workspace.env(), workspace.may(workspace.permission(Activity::ReadGranted)));
        let partitions = use_load_if(move || {
            let pair = pair.read();
            let is_partitioned = !pair.in_env(env)?.definition.partition_columns.is_empty();
            let request =
                ListPartitions { workspace: workspace.name(), env, table: pair.name.clone() };
            (is_partitioned && may_read && tab.get().reads_data()).then_some(request)
        });
        Self { loader, pair, partitions }
    }

    /// For after a change to the table's rows.
    fn reload(self) {
        self.loader.refetch();
        self.partitions.refetch();
    }

    /// Any tab but the columns, which may be an editor.
    pub fn show(self, tab: Tab, table: Option<Table>) -> AnyView {
        let workspace = use_workspace();
        let refusal = workspace.check(workspace.permission(Activity::ReadGranted)).err();
        if let Some(problem) = refusal.filter(|_| tab.reads_data()) {
            return view! { <ProblemBox problem=Some(problem) /> }.into_any();
        }
        match (tab, table) {
            (Tab::Preview, Some(Table { captured: Some(captured), definition, rows, .. }))
                if captured.facet == Facet::State =>
            {
                as_of::view(definition, captured, rows)
            }
            (Tab::Preview, Some(table)) => preview::view(self, table.definition),
            (Tab::Profile, Some(table)) => profile::view(self, table),
            (Tab::Partitions, Some(table)) => partitions::view(self, table),
            (Tab::Versions, Some(table)) => versions::view(self, table.definition),
            (Tab::Access, _) => access_tab(),
            (Tab::Quality, Some(table)) => {
                quality::tab(table.definition, Callback::new(move |()| self.reload()))
            }
            (Tab::DataDiff, _) => data_diff::view(self),
            (Tab::Lineage, Some(table)) => crate::pages::lineage::tab(table.definition),
            (Tab::Ddl, Some(table)) => view! { <Ddl table=table.definition /> }.into_any(),
            _ => difference::view(self.pair.get_untracked()),
        }
    }
}
