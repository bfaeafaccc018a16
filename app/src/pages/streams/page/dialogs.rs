//! Asking before a resync, a removal or a deletion.

use headrace_api::{
    Env, ProblemKind,
    source::SourceKind,
    stream::{
        BrowseSource, DeleteStream, ResyncStream, StreamDefinition, StreamState, UpdateStream,
    },
};
use leptos::prelude::*;

use super::{Ask, Page};
use crate::{
    client::{use_action, use_load},
    pages::{
        streams::deploy::DeployDialog,
        sync::{Choice, takes_within},
    },
    ui::{Checkbox, ConfirmDialog, Prose, Variant, toast},
};

pub fn view(page: Page) -> AnyView {
    let on_close = Callback::new(move |()| page.asking.set(None));
    let dialog = move |ask| match ask {
        Ask::Resync(table) => resync(page, table, on_close),
        Ask::Remove(table) => remove(page, table, on_close),
        Ask::Delete => delete(page, on_close),
        Ask::Deploy(version) => {
            let pending = page.stream.read().summary.pending;
            view! { <DeployDialog stream=page.name() version pending on_close /> }.into_any()
        }
    };
    (move || page.asking.get().map(|ask| untrack(|| dialog(ask)))).into_any()
}

fn resync(page: Page, table: Option<String>, on_close: Callback<()>) -> AnyView {
    let (workspace, env, stream) = page.address();
    let subject = table.clone().unwrap_or_else(|| format!("all tables of {stream}"));
    let starts_over = table.is_none() && page.state.get() == Some(StreamState::Stopped);
    let request = ResyncStream { workspace, env, stream, tables: table.into_iter().collect() };
    let resync = use_action::<ResyncStream>(move |_| on_close.run(()));
    view! {
        <ConfirmDialog
            title=format!("Resync {subject}?")
            action=format!("Resync in {}", env.label())
            variant=Variant::Primary
            busy=resync.pending()
            problem=resync.problem()
            on_confirm=move || resync.send(request.clone())
            on_close
        >
            "All rows are read from the source again, and those that differ are written as new changes. History and past answers stay. "
            {match starts_over {
                true => {
                    "The stream starts over from the source's present position, so the time since it stopped can't be read as of."
                }
                false => "A table that has stopped can't be read as of the time that it missed.",
            }}
        </ConfirmDialog>
    }
    .into_any()
}

fn remove(page: Page, table: String, on_close: Callback<()>) -> AnyView {
    let (workspace, env, name) = page.address();
    let StreamDefinition { source, settings, group, .. } = page.stream.read().definition.clone();
    // It tells which database a rule without one means.
    let catalog = use_load(move || BrowseSource {
        settings: settings.clone(),
        workspace: workspace.clone(),
        env,
        source: source.clone(),
        group: group.clone(),
    });
    let title = format!("Remove {table} from {name}?");
    let text = format!(
        "`{table}` gets no more changes. Its rows and its history stay in the catalog, and \
         production keeps it until the stream is deployed."
    );
    let done = format!("Removed `{table}`.");
    let update = use_action::<UpdateStream>(move |_| {
        toast(done.clone());
        on_close.run(());
    });
    let confirmed = RwSignal::new(false);
    let send = move |own: &str| {
        let (workspace, env, stream) = page.address();
        let now = page.stream.get();
        let mut definition = now.definition;
        let found = now.tables.iter().filter(|it| it.selection.target == table);
        let mut choice = Choice::of_stream(&definition);
        found.for_each(|it| choice.leave_out(own, &it.selection.from, takes_within));
        choice.put_in_stream(&mut definition);
        update.send(UpdateStream {
            workspace,
            env,
            stream,
            definition,
            revision: Some(now.revision),
        });
    };
    Effect::new(move || {
        if let (true, Some(own)) = (confirmed.get(), catalog.with(|it| it.own.clone())) {
            confirmed.set(false);
            untrack(|| send(&own));
        }
    });
    view! {
        <ConfirmDialog
            title
            action="Remove table"
            busy=Signal::derive(move || {
                update.pending().get() || (confirmed.get() && catalog.pending())
            })
            problem=Signal::derive(move || catalog.problem().or(update.problem().get()))
            on_confirm=move || confirmed.set(true)
            on_close
        >
            <Prose text />
        </ConfirmDialog>
    }
    .into_any()
}

fn delete(page: Page, on_close: Callback<()>) -> AnyView {
    let (_, env, name) = page.address();
    let (delete, force) = (page.delete, RwSignal::new(false));
    delete.clear();
    let stream = page.stream.get();
    let slot = (stream.summary.kind != Some(SourceKind::Mysql))
        .then_some(" Its replication slot and its publication are dropped at the source.");
    let workflow = stream.workflow.map(|name| format!(" `{name}` takes no more daily snapshots."));
    let text = format!(
        "It stops for good, and forgets its place in the source's log.{}{} The catalog keeps its \
         tables with all their history, but no later change reaches them.",
        slot.unwrap_or_default(),
        workflow.unwrap_or_default()
    );
    let has_failed = Memo::new(move |before| {
        let failed = delete.problem().get().is_some_and(|it| it.kind != ProblemKind::Forbidden);
        failed || before == Some(&true)
    });
    let confirm = move || {
        let (workspace, env, stream) = page.address();
        delete.send(DeleteStream { workspace, env, stream, force: force.get() });
    };
    view! {
        <ConfirmDialog
            title=format!("Delete {name} from {}?", env.label())
            action=format!("Delete from {}", env.label())
            type_name=(env == Env::Prod).then_some(name)
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=confirm
            on_close
        >
            <div class="stack">
                <p>
                    <Prose text />
                </p>
                <Show when=move || has_failed.get()>
                    <Checkbox
                        checked=force
                        label="Force it, without reaching the source"
                        help="Its slot then stays, and holds the source's log back until you drop it there."
                    />
                </Show>
            </div>
        </ConfirmDialog>
    }
    .into_any()
}
