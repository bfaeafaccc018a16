//! Finding shards, and saying which of them become one table.

mod groups;
mod members;
mod proposals;
mod sets;

use headrace_api::{
    shards::{ShardGroup, ShardSet},
    source::{ListSources, SourceKind},
    words::{grouped, joined},
};
use leptos::prelude::*;

pub use self::groups::ShardGroups;
use self::{members::Members, proposals::use_proposals, sets::SetFields};
use crate::{
    client::use_load,
    ui::{Bound, Field, Select, use_workspace},
};

pub fn sets_in_words(sets: &[ShardSet]) -> String {
    match sets {
        [first, _, _, _, ..] => format!("{first} and {} more", grouped(sets.len() as u64 - 1)),
        few => joined(few, "and"),
    }
}

/// Development's other data sources of the kind that `source` is.
fn use_siblings(source: Memo<String>) -> Memo<Vec<String>> {
    let workspace = use_workspace();
    let sources = use_load(move || ListSources { workspace: workspace.name() });
    Memo::new(move |_| {
        let (all, own) = (sources.get().unwrap_or_default(), source.get());
        let kind = all.iter().find(|it| it.name == own).map_or(SourceKind::Mysql, |it| it.kind);
        let alike = all.into_iter().filter(|it| it.kind == kind && it.dev.is_some());
        alike.map(|it| it.name).filter(|name| *name != own).collect()
    })
}

/// The shards that one job reads. `path` is that of the sets in a problem.
#[component]
pub fn ShardFields(
    source: Memo<String>,
    sets: Bound<Vec<ShardSet>>,
    path: &'static str,
) -> impl IntoView {
    let proposals = use_proposals(source, Signal::default());
    let options = Memo::new(move |_| {
        let option = |group: ShardGroup| (sets_in_words(&group.sets), group.sets);
        let found = proposals.get().into_iter().flatten().map(|found| option(found.group));
        found.map(|(label, sets)| (sets, label)).collect::<Vec<_>>()
    });
    let members = Members::new(source, Memo::new(move |_| vec![sets.get()]));
    view! {
        <Show when=move || !options.read().is_empty()>
            <Field label="Groups that were found">
                <Select value=sets options />
            </Field>
        </Show>
        <SetFields source siblings=use_siblings(source) sets path=path.to_owned() />
        {members.view(sets)}
    }
    .into_any()
}
