//! Choosing one partition out of thousands.

use headrace_api::{
    Problem, ProblemKind,
    table::{Partition, TableDefinition},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::Loader,
    ui::{Glyph, Icon, Menu, MenuItem, ProblemBox, TextInput, UrlState, use_url_state},
};

/// In the URL. No label is like it.
const ALL: &str = "all";
const MAX_LISTED: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Preset {
    All,
    /// The greatest that has rows.
    Latest,
}

#[derive(Clone, Copy)]
pub struct PartitionChoice {
    url: UrlState,
    partitions: Loader<Vec<Partition>>,
    /// A row filter or a withheld partition column keeps the partitions from the user.
    is_offered: Memo<bool>,
    /// The one that the URL names, which may have been dropped.
    pub label: Memo<Option<String>>,
    /// Absent until it has been found. Within that, absent for the whole table.
    pub chosen: Memo<Option<Option<Partition>>>,
}

impl PartitionChoice {
    pub fn new(
        Subject { partitions, .. }: Subject,
        table: &TableDefinition,
        preset: Preset,
    ) -> Self {
        let (url, is_partitioned) = (use_url_state(), !table.partition_columns.is_empty());
        let in_url = url.value::<String>("partition");
        let is_offered = Memo::new(move |_| {
            is_partitioned
                && partitions.problem().is_none_or(|it| it.kind != ProblemKind::Forbidden)
        });
        let label = Memo::new(move |_| in_url.get().filter(|it| is_offered.get() && it != ALL));
        let find = move |all: &Vec<Partition>| match label.get() {
            Some(label) => all.iter().find(|it| it.label == label).cloned().map(Some),
            None if preset == Preset::All || in_url.read().is_some() => Some(None),
            None => Some(all.iter().find(|it| it.rows > 0).cloned()),
        };
        let chosen =
            Memo::new(move |_| if is_offered.get() { partitions.with(find)? } else { Some(None) });
        Self { url, partitions, is_offered, label, chosen }
    }

    pub fn problem(self) -> AnyView {
        let missing = move || {
            let label = self
                .label
                .get()
                .filter(|_| !self.partitions.pending() && self.chosen.read().is_none())?;
            Some(
                Problem::not_found("partition", label)
                    .fix("Choose another, or restore it under Versions."),
            )
        };
        let problem = Signal::derive(move || {
            self.partitions.problem().filter(|_| self.is_offered.get()).or_else(missing)
        });
        view! { <ProblemBox problem on_retry=move || self.partitions.refetch() /> }.into_any()
    }

    pub fn picker(self) -> AnyView {
        (move || self.is_offered.get().then(|| untrack(|| self.menu()))).into_any()
    }

    fn menu(self) -> AnyView {
        let filter = RwSignal::new(String::new());
        let item = move |label: String, text: String, note: String| {
            view! {
                <MenuItem on:click=move |_| {
                    self.url.replace([("partition", Some(label.clone())), ("before", None)])
                }>
                    <span class="spacer truncate">{text}</span>
                    <span class="caption">{note}</span>
                </MenuItem>
            }
            .into_any()
        };
        let matching = move |all: &Vec<Partition>| {
            let found: Vec<_> = super::partitions::matching(all, &filter.read()).collect();
            let listed = found.iter().take(MAX_LISTED);
            let items: Vec<_> = listed
                .map(|it| item(it.label.clone(), it.label.clone(), count(it.rows, "row")))
                .collect();
            let note = match found.len() {
                0 => Some("No partition matches.".to_owned()),
                1..=MAX_LISTED => None,
                all => Some(format!("Type to find {} more.", grouped((all - MAX_LISTED) as u64))),
            };
            (items, note.map(|note| view! { <p class="caption">{note}</p> })).into_any()
        };
        let name = move || {
            let chosen = self.chosen.get().flatten().map(|it| it.label);
            chosen.or(self.label.get()).unwrap_or("All partitions".into())
        };
        let trigger = move || {
            view! {
                <Icon glyph=Glyph::Filter />
                <span class="truncate">{name}</span>
                <Icon glyph=Glyph::ChevronDown />
            }
        };
        view! {
            <div class="partition-choice">
                <Menu
                    label=Signal::derive(move || format!("Partition: {}", name()))
                    class="button small"
                    trigger
                >
                    <TextInput
                        value=filter
                        placeholder="Find a partition"
                        attr:aria-label="Find a partition"
                    />
                    {item(ALL.into(), "All partitions".into(), String::new())}
                    <hr />
                    {move || self.partitions.with(matching)}
                </Menu>
            </div>
        }
        .into_any()
    }
}
