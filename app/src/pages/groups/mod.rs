//! The installation's resource groups, with their workers, slots and queues.

mod card;
mod dialogs;
mod servers;

use card::GroupCard;
use dialogs::{DefinitionDialog, DeleteDialog, JoinDialog};
use headrace_api::group::{Group, ListGroups};
use leptos::prelude::*;
use servers::Servers;

use crate::{
    client::use_watch,
    shell::use_session,
    ui::{Button, Glyph, Live, PageHeader, Variant, toast},
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Create,
    Edit(Group),
    Join(String),
    Delete(String),
}

#[component]
pub fn GroupsPage() -> impl IntoView {
    let admin = use_session().user.get_untracked().admin;
    let groups = use_watch(|| Some(ListGroups {}), |_| false);
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        groups.refetch();
        toast(message);
    });
    let dialog = move |task| match task {
        Task::Create => view! { <DefinitionDialog group=None on_done on_close /> }.into_any(),
        Task::Edit(it) => view! { <DefinitionDialog group=Some(it) on_done on_close /> }.into_any(),
        Task::Join(group) => view! { <JoinDialog group on_close /> }.into_any(),
        Task::Delete(group) => view! { <DeleteDialog group on_done on_close /> }.into_any(),
    };
    let cards = move |all: Signal<Vec<Group>>| {
        let card = move |first: Group| {
            let group = Memo::new(move |_| {
                let all = all.read();
                all.iter()
                    .find(|it| it.summary.name == first.summary.name)
                    .unwrap_or(&first)
                    .clone()
            });
            view! { <GroupCard group task /> }
        };
        view! {
            <For each=move || all.get() key=|group| group.summary.name.clone() children=card />
            <Servers />
        }
    };
    view! {
        <div class="page">
            <PageHeader
                title="Resource groups"
                description="Where nodes and streams run. A group's workers only dial out, so they can sit beside your databases."
            >
                <Button
                    variant=Variant::Primary
                    icon=Glyph::Plus
                    disabled=!admin
                    attr:title=(!admin).then_some("Only an admin of Headrace creates groups.")
                    on:click=move |_| task.set(Some(Task::Create))
                >
                    "New group"
                </Button>
            </PageHeader>
            <Live of=groups children=cards />
        </div>
        {move || task.get().map(dialog)}
    }
    .into_any()
}
