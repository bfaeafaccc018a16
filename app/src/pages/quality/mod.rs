//! A table's quality rules, what checking them has found, and the batches that they hold.

mod checks;
mod deploy;
mod draft;
mod editor;
mod fields;
mod held;
mod results;
mod rules;
mod suggestions;
mod trends;
mod versions;

pub use deploy::{RuleChanges, plan_view};
use headrace_api::{
    Env,
    endpoint::path_segment,
    quality::{GetRules, ListChecks, Rule, SaveRules, Strength, TableRules},
    table::TableDefinition,
};
pub use held::HeldBatches;
use leptos::prelude::*;

use crate::{
    client::{Loader, Operation, use_action, use_load, use_watch},
    ui::{Badge, Live, Tone, WorkspaceContext, use_workspace},
};

pub fn quality_href(workspace: WorkspaceContext, env: Env, table: &str) -> String {
    workspace.href_in(env, &format!("catalog/{}?tab=quality", path_segment(table)))
}

/// What the parts of the tab share.
#[derive(Clone, Copy)]
struct Subject {
    workspace: WorkspaceContext,
    table: StoredValue<TableDefinition>,
    rules: Loader<TableRules>,
}

impl Subject {
    fn name(self) -> String {
        self.table.with_value(|table| table.name.clone())
    }

    /// After a refusal the draft is read again, so that the next try builds on a colleague's save.
    fn use_save(self, then: impl Fn() + Send + Sync + 'static) -> Operation<SaveRules> {
        let save = use_action(move |saved| {
            self.rules.set(saved);
            then();
        });
        Effect::new(move || {
            if save.problem().read().is_some() {
                self.rules.refetch();
            }
        });
        save
    }

    /// Saves the draft as `edit` leaves it, unless someone else has saved it meanwhile.
    fn saving(self, edit: impl FnOnce(&mut Vec<Rule>)) -> SaveRules {
        let TableRules { dev: mut rules, revision, .. } = self.rules.get().unwrap_or_default();
        edit(&mut rules);
        let (workspace, table) = (self.workspace.name(), self.name());
        SaveRules { workspace, table, rules, revision: Some(revision) }
    }
}

/// `on_published` is called when a held batch has changed the table's rows.
pub fn tab(table: TableDefinition, on_published: Callback<()>) -> AnyView {
    let (workspace, table) = (use_workspace(), StoredValue::new(table));
    let (env, name) = (workspace.env(), move || table.with_value(|table| table.name.clone()));
    let rules = use_load(move || GetRules { workspace: workspace.name(), table: name() });
    let subject = Subject { workspace, table, rules };
    // A browser has few connections to spare, so the other lists just follow this one.
    let newest = use_watch(
        move || Some(ListChecks { workspace: workspace.name(), env, table: name(), before: None }),
        |_| false,
    );
    let latest = Memo::new(move |_| newest.with(|checks| checks.first().cloned()).flatten());
    let pulse = Signal::derive(move || latest.track());
    view! {
        <div class="stack quality">
            <HeldBatches table=name() pulse on_published />
            <Live of=rules let:rules>
                {rules::view(subject, rules, latest)}
                {trends::view(subject, pulse)}
                {checks::view(subject, newest)}
                {versions::view(subject, rules)}
            </Live>
        </div>
    }
    .into_any()
}

fn strength_badge(strength: Strength) -> AnyView {
    let (tone, text) = match strength {
        Strength::Strong => (Tone::Accent, "Strong"),
        Strength::Weak => (Tone::Neutral, "Weak"),
    };
    view! { <Badge tone>{text}</Badge> }.into_any()
}

/// A rule's name above what it asks for.
fn rule_text(rule: &Rule) -> AnyView {
    view! {
        <div class="rule-text">
            <div class="row wrap">
                <strong>{rule.name.clone()}</strong>
                {strength_badge(rule.strength)}
            </div>
            <p>{rule.description()}</p>
        </div>
    }
    .into_any()
}
