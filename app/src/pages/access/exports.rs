//! An admin's choice of how masked columns go to another system.

use headrace_api::{
    Env, Problem,
    access::Permission::Manage,
    mask::{
        ChooseExport, ColumnMask, ExportChoice, ListMaskedExports, MaskedExport, OWN_CONNECTION,
        SCRIPTS, SERVER_FOLDERS,
    },
    source::ListSources,
};
use leptos::prelude::*;

use super::{
    Ending, Entry, entries,
    terms::{listed, required},
};
use crate::{
    client::{use_action, use_load, use_load_if},
    ui::{
        Badge, Button, Card, Dialog, DialogActions, EnvBadge, Field, Form, Glyph, Loaded, Prose,
        Select, Tone, Variant, use_workspace,
    },
};

/// What the dialog starts from.
#[derive(Clone)]
struct Choosing {
    env: Env,
    table: String,
    /// Absent if the dialog is to ask for it.
    destination: Option<String>,
    choice: Option<ExportChoice>,
}

/// Part of a deployment's review. Shows nothing unless it exports masked columns.
#[component]
pub fn ExportReview(request: ListMaskedExports, on_change: Callback<()>) -> impl IntoView {
    let exports = use_load(move || request.clone());
    let choosing = RwSignal::new(None);
    let changed = move |()| {
        exports.refetch();
        on_change.run(());
    };
    let ending = Ending::of(choosing, Callback::new(changed));
    let section = move |all: Vec<MaskedExport>| {
        (!all.is_empty()).then(|| {
            view! {
                <section class="deploy-section" aria-label="Masked columns that it exports">
                    <h3>"Masked columns that it exports"</h3>
                    <div class="card">{entries(all, "", move |it| entry(it, choosing))}</div>
                </section>
            }
        })
    };
    // The plan's checks say so too if this can't be loaded, and a skeleton would mostly end in nothing.
    view! {
        {move || exports.get().map(section)}
        {move || choosing.get().map(|first| view! { <ChoiceDialog first ending /> })}
    }
    .into_any()
}

/// This environment's exports, also of a table that it has yet to get. Shows nothing without a mask.
#[component]
pub(super) fn ExportsCard(
    /// Absent for all tables.
    table: Option<String>,
    masks: Memo<Vec<ColumnMask>>,
) -> impl IntoView {
    let (workspace, table) = (use_workspace(), StoredValue::new(table));
    let env = workspace.env();
    let has_masks = Memo::new(move |_| masks.read().iter().any(|it| !it.lifted));
    let exports = use_load_if(move || has_masks.get().then(|| all_exports(workspace.name())));
    Effect::watch(move || masks.track(), move |_, _, _| exports.refetch(), false);
    let choosing = RwSignal::new(None);
    let ending = Ending::of(choosing, Callback::new(move |()| exports.refetch()));
    let actions = move || {
        let blank = Choosing { env, table: table.get_value()?, destination: None, choice: None };
        Some(view! {
            <Button
                icon=Glyph::Plus
                needs=Manage
                on:click=move |_| choosing.set(Some(blank.clone()))
            >
                "Allow an export"
            </Button>
        })
    };
    let list = move |mut all: Vec<MaskedExport>| {
        all.retain(|it| it.env == env && table.get_value().is_none_or(|name| name == it.table));
        entries(all, "No masked column leaves the warehouse.", move |it| entry(it, choosing))
    };
    let card = move || {
        let description = "A masked column goes to another system only as an admin has chosen.";
        view! {
            <Card title="Exports" description actions>
                <Loaded of=exports children=list />
            </Card>
        }
    };
    view! {
        {move || has_masks.get().then(|| untrack(card))}
        {move || choosing.get().map(|first| view! { <ChoiceDialog first ending /> })}
    }
    .into_any()
}

/// Those of deployed nodes and streams, and those that an admin has chosen for.
pub fn all_exports(workspace: String) -> ListMaskedExports {
    ListMaskedExports { workspace, workflow: None, version: None, stream: None }
}

fn place(destination: &str) -> String {
    let name = match destination {
        SERVER_FOLDERS => "the server's folders",
        OWN_CONNECTION => "a job's own connection",
        SCRIPTS => "shell and Python nodes",
        source => source,
    };
    name.into()
}

fn entry(export: MaskedExport, choosing: RwSignal<Option<Choosing>>) -> AnyView {
    let MaskedExport { env, table, destination, columns, choice, chosen_by, used_by } = export;
    let (tone, state) = match choice {
        None => (Tone::Fail, "Needs an admin's choice"),
        Some(ExportChoice::Masked) => (Tone::Accent, "Goes masked"),
        Some(ExportChoice::Clear) => (Tone::Warn, "Goes clear"),
    };
    let route = format!("{table} to {}", place(&destination));
    let mut text = listed(&columns);
    text.extend((!used_by.is_empty()).then(|| format!(", by {}", used_by.join(" and "))));
    let first = Choosing { env, table, destination: Some(destination), choice };
    let actions = move || {
        let first = first.clone();
        view! {
            <Button small=true needs=Manage on:click=move |_| choosing.set(Some(first.clone()))>
                {if choice.is_some() { "Change" } else { "Choose" }}
            </Button>
        }
    };
    view! {
        <Entry label=format!("Export of {route}") glyph=Glyph::Upload actions>
            <div class="row wrap">
                <strong>{route}</strong>
                <Badge tone>{state}</Badge>
            </div>
            <p>
                <Prose text />
            </p>
            {chosen_by.map(|admin| view! { <p class="caption">{format!("Chosen by {admin}")}</p> })}
        </Entry>
    }
    .into_any()
}

#[component]
fn ChoiceDialog(first: Choosing, ending: Ending) -> impl IntoView {
    let (workspace, Choosing { env, table, destination, choice }) = (use_workspace(), first);
    let to = destination.as_deref().map(|it| format!(" to {}", place(it))).unwrap_or_default();
    let (title, is_open_choice) = (format!("Export {table}{to}"), destination.is_none());
    let destination = RwSignal::new(destination.unwrap_or_default());
    // The outer `None` is no answer yet, and the inner one takes an earlier choice back.
    let answer = RwSignal::new(choice.map(Some));
    let answers = [
        Some((Some(ExportChoice::Masked), "Masked, as an analyst sees them")),
        Some((Some(ExportChoice::Clear), "Clear, as they are stored")),
        choice.map(|_| (None, "Not at all: the exports stop")),
    ];
    let options: Vec<_> =
        answers.into_iter().flatten().map(|(it, label)| (Some(it), label.to_owned())).collect();
    let done = format!("Saved how `{table}` is exported.");
    let choose = use_action::<ChooseExport>(move |_| ending.done.run(done.clone()));
    let request = move || {
        let unanswered = || Problem::invalid("Choose masked or clear.").field("choice");
        Ok(ChooseExport {
            workspace: workspace.name(),
            env,
            table: table.clone(),
            destination: required(destination, "destination", "Choose where they go.")?,
            choice: answer.get().ok_or_else(unanswered)?,
        })
    };
    view! {
        <Dialog title on_close=ending.close>
            <Form on_submit=move || choose.try_send(request()) problem=choose.problem()>
                <div class="row">
                    <EnvBadge env />
                </div>
                {is_open_choice.then(|| view! { <DestinationField value=destination /> })}
                <Field
                    label="Masked columns go"
                    name="choice"
                    help="It holds at once, for every export of this table to that place. Whoever can read there sees what is sent."
                >
                    <Select value=answer options />
                </Field>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=choose.pending()>
                        "Save choice"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

#[component]
fn DestinationField(value: RwSignal<String>) -> impl IntoView {
    let workspace = use_workspace();
    let sources = use_load(move || ListSources { workspace: workspace.name() });
    let options = Memo::new(move |_| {
        let names = sources.get().into_iter().flatten().map(|source| source.name);
        let names = names.chain([SERVER_FOLDERS, OWN_CONNECTION, SCRIPTS].map(String::from));
        names.map(|name| (name.clone(), place(&name))).collect::<Vec<_>>()
    });
    view! {
        <Field
            label="Destination"
            name="destination"
            problem=Signal::derive(move || sources.problem())
        >
            <Select value options />
        </Field>
    }
    .into_any()
}
