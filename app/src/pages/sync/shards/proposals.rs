//! The groups that the tables' names suggest.

use headrace_api::{
    access::Activity,
    shards::{FindShards, FoundGroup, ShardGroup},
    words::grouped,
};
use leptos::prelude::*;

use super::{members::extent, sets_in_words};
use crate::{
    client::{Loader, use_load_if},
    ui::{
        Badge, Bound, Button, Card, Checkbox, Empty, Glyph, IconButton, Live, Pager, Paging, Tone,
        use_group, use_workspace,
    },
};

pub fn use_proposals(source: Memo<String>, others: Signal<Vec<String>>) -> Loader<Vec<FoundGroup>> {
    let workspace = use_workspace();
    let group = use_group();
    let may_ask = workspace.may(workspace.permission(Activity::WriteData));
    use_load_if(move || {
        let source = Some(source.get()).filter(|name| may_ask && !name.is_empty())?;
        let (workspace, env) = (workspace.name(), workspace.env());
        Some(FindShards {
            workspace,
            env,
            source,
            others: others.get(),
            groups: Vec::new(),
            group: group.get(),
        })
    })
}

/// One that is there under its name takes the proposal's places, as after a wider search.
fn adopt(groups: &mut Vec<ShardGroup>, proposed: ShardGroup) {
    if groups.iter().any(|group| group.sets == proposed.sets) {
        return;
    }
    match groups.iter_mut().find(|group| group.target == proposed.target) {
        Some(group) => *group = proposed,
        None => groups.push(proposed),
    }
}

#[component]
pub fn Proposals(
    source: Memo<String>,
    siblings: Memo<Vec<String>>,
    groups: Bound<Vec<ShardGroup>>,
) -> impl IntoView {
    let others = RwSignal::new(Vec::<String>::new());
    let proposals = use_proposals(source, others.into());
    let sibling = move |name: String| {
        let (label, name) = (name.clone(), StoredValue::new(name));
        let search = move |wanted: bool| {
            let mut others = others.write();
            others.retain(|other| *other != *name.read_value());
            others.extend(wanted.then(|| name.get_value()));
        };
        let checked = Bound::new(move || others.read().contains(&name.read_value()), search);
        view! { <Checkbox checked label /> }
    };
    let add_all = move |_| {
        let found = proposals.get().into_iter().flatten();
        groups.update(|groups| found.for_each(|found| adopt(groups, found.group)));
    };
    let has_several = move || proposals.with(|all| all.len() > 1) == Some(true);
    let actions = move || {
        view! {
            <Show when=has_several>
                <Button small=true on:click=add_all>
                    "Add all"
                </Button>
            </Show>
            <IconButton
                icon=Glyph::Refresh
                label="Search again"
                small=true
                busy=Signal::derive(move || proposals.pending())
                on:click=move |_| proposals.refetch()
            />
        }
    };
    let list = move |found| list(found, groups);
    view! {
        <Card title="Found at the source" actions>
            <Show when=move || !siblings.read().is_empty()>
                <div class="shard-search" role="group" aria-label="Also search">
                    <span class="muted">"Also search"</span>
                    <For each=move || siblings.get() key=String::clone children=sibling />
                </div>
            </Show>
            <Live of=proposals children=list />
        </Card>
    }
    .into_any()
}

fn list(found: Signal<Vec<FoundGroup>>, groups: Bound<Vec<ShardGroup>>) -> AnyView {
    let paging = Paging::new(move || found.read().len());
    let nothing = || {
        view! {
            <Empty
                icon=Glyph::Search
                title="No shards were found"
                description="Their names would differ only in a number, as orders_00 and orders_01 do."
            />
        }
    };
    let items =
        move || found.read()[paging.shown()].iter().map(|it| item(it, groups)).collect_view();
    view! {
        <Show when=move || !found.read().is_empty() fallback=nothing>
            <ul class="shard-proposals">{items}</ul>
            <Pager paging />
        </Show>
    }
    .into_any()
}

fn item(FoundGroup { group, shards, .. }: &FoundGroup, groups: Bound<Vec<ShardGroup>>) -> AnyView {
    let misfits = shards.iter().filter(|it| it.misfit.is_some()).count() as u64;
    let misfits = (misfits > 0).then(|| {
        view! { <Badge tone=Tone::Warn>{format!("{} of another shape", grouped(misfits))}</Badge> }
    });
    let (name, sets, extent) = (group.target.clone(), sets_in_words(&group.sets), extent(shards));
    let (label, group) = (name.clone(), StoredValue::new(group.clone()));
    let is_added =
        Memo::new(move |_| groups.get().iter().any(|it| it.sets == group.read_value().sets));
    let action = move || {
        let is_namesake = groups.get().iter().any(|it| it.target == group.read_value().target);
        match (is_added.get(), is_namesake) {
            (true, _) => "Added",
            (_, true) => "Replace",
            _ => "Add",
        }
    };
    view! {
        <li aria-label=label>
            <div>
                <p class="row wrap">
                    <strong>{name}</strong>
                    {misfits}
                </p>
                <code>{sets}</code>
                <p class="caption">{extent}</p>
            </div>
            <Button
                small=true
                disabled=is_added
                on:click=move |_| groups.update(|groups| adopt(groups, group.get_value()))
            >
                {action}
            </Button>
        </li>
    }
    .into_any()
}
