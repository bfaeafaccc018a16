//! Choosing or dropping files, and following them to the server.

use headrace_api::{
    Env, ProblemKind, Uuid,
    access::Activity,
    upload::{MAX_UPLOAD_BYTES, SavedFile},
    words::size,
};
use leptos::{ev::DragEvent, html, prelude::*};

use super::{
    detail::use_dependents,
    queue::{Queue, Stage, Transfer},
};
use crate::{
    client::files_of,
    ui::{Button, ConfirmDialog, Glyph, Icon, IconButton, ProgressBar, Prose, use_workspace},
};

/// Uploads files to the environment. Those still on their way are cancelled when it leaves the page.
#[component]
pub fn FileUpload(
    /// Called for each file once the environment has it.
    #[prop(into)]
    on_saved: Callback<SavedFile>,
    /// One line high, for use among a form's fields.
    #[prop(optional)]
    compact: bool,
) -> impl IntoView {
    let workspace = use_workspace();
    let needs = workspace.permission(Activity::WriteData);
    let refusal = workspace.check(needs).err();
    let is_allowed = refusal.is_none();
    let queue = Queue::new(workspace, on_saved);
    let input = NodeRef::<html::Input>::new();
    let take_chosen = move || {
        let Some(input) = input.get() else { return };
        untrack(|| files_of(&input).into_iter().for_each(|file| queue.add(file)));
        // So that choosing the same file again counts as a change.
        input.set_value("");
    };
    // Files may have been chosen before the page came to life.
    Effect::new(take_chosen);
    let is_over = RwSignal::new(false);
    let hover = move |event: DragEvent| {
        event.prevent_default();
        is_over.set(is_allowed);
    };
    let dropped = move |event: DragEvent| {
        event.prevent_default();
        is_over.set(false);
        let files = event.data_transfer().filter(|_| is_allowed).map(|held| files_of(&held));
        files.into_iter().flatten().for_each(|file| queue.add(file));
    };
    let (title, hint) = match refusal {
        Some(refusal) => {
            (format!("You can't upload to {}", workspace.env().label()), refusal.message)
        }
        None if compact => ("Drop files here".into(), format!("Up to {}", size(MAX_UPLOAD_BYTES))),
        None => (
            "Drop files here".into(),
            format!(
                "CSV, text, JSON Lines, Parquet or xlsx, plain or compressed, up to {} each.",
                size(MAX_UPLOAD_BYTES)
            ),
        ),
    };
    view! {
        <div class="upload" class:compact=compact>
            <div
                class="drop-zone"
                class:over=is_over
                on:dragover=hover
                on:dragleave=move |_| is_over.set(false)
                on:drop=dropped
            >
                <span class="tile">
                    <Icon glyph=if is_allowed { Glyph::Upload } else { Glyph::Lock } />
                </span>
                <div>
                    <strong>{title}</strong>
                    <p class="caption">{hint}</p>
                </div>
                <Button needs on:click=move |_| _ = input.get().map(|input| input.click())>
                    "Choose files"
                </Button>
                <input
                    node_ref=input
                    type="file"
                    multiple
                    hidden
                    disabled=!is_allowed
                    on:change=move |_| take_chosen()
                />
            </div>
            <ul
                class="transfers"
                aria-label="Uploads"
                hidden=move || queue.transfers.read().is_empty()
            >
                <For each=move || queue.transfers.get() key=|transfer| transfer.id let:transfer>
                    <TransferRow queue transfer />
                </For>
            </ul>
        </div>
    }
    .into_any()
}

#[component]
fn TransferRow(queue: Queue, transfer: Transfer) -> impl IntoView {
    let Transfer { id, name, bytes, sent, stage, .. } = transfer.clone();
    let (sent, stage) = (RwSignal::from(sent), RwSignal::from(stage));
    let transfer = StoredValue::new(transfer);
    let note = |text: &'static str| view! { <p class="caption">{text}</p> }.into_any();
    let status = move || match stage.get() {
        Stage::Waiting => note("Waiting"),
        Stage::Sending | Stage::Saving => {
            let share = Signal::derive(move || Some(sent.get() as f64 / bytes.max(1) as f64));
            view! { <ProgressBar label="Sent" share /> }.into_any()
        }
        Stage::Clashing(_) => note("There is already a file of this name."),
        Stage::Failed(problem) => view! {
            <p class="transfer-problem" role="alert">
                <Prose text=problem.to_string() />
            </p>
        }
        .into_any(),
    };
    let amount = move || match stage.get() {
        Stage::Sending => format!("{} of {}", size(sent.get()), size(bytes)),
        _ => size(bytes),
    };
    let action = move || match stage.get() {
        Stage::Clashing(upload) => {
            let is_first = Memo::new(move |_| {
                let clashes = |other: &&Transfer| matches!(other.stage.get(), Stage::Clashing(_));
                queue.transfers.read().iter().find(clashes).is_some_and(|first| first.id == id)
            });
            let dialog =
                move || view! { <ReplaceDialog queue transfer=transfer.get_value() upload /> };
            Some((move || is_first.get().then(dialog)).into_any())
        }
        Stage::Failed(problem)
            if !matches!(problem.kind, ProblemKind::Invalid | ProblemKind::TooLarge) =>
        {
            let retry = move |_| queue.retry(&transfer.get_value());
            Some(
                view! {
                    <Button small=true on:click=retry>
                        "Retry"
                    </Button>
                }
                .into_any(),
            )
        }
        _ => None,
    };
    let own_name = name.clone();
    let label = Signal::derive(move || match stage.get() {
        Stage::Failed(_) => format!("Dismiss {own_name}"),
        _ => format!("Cancel {own_name}"),
    });
    view! {
        <li>
            <Icon glyph=Glyph::File />
            <div class="transfer">
                <span class="truncate">{name}</span>
                <span class="caption number">{amount}</span>
                {status}
            </div>
            {action}
            <IconButton
                icon=Glyph::X
                label
                small=true
                disabled=Signal::derive(move || stage.get() == Stage::Saving)
                on:click=move |_| queue.remove(id)
            />
        </li>
    }
}

#[component]
fn ReplaceDialog(queue: Queue, transfer: Transfer, upload: Uuid) -> impl IntoView {
    let workspace = use_workspace();
    let (env, id, name) = (workspace.env(), transfer.id, transfer.name.clone());
    view! {
        <ConfirmDialog
            title=format!("Replace {name}?")
            action=format!("Replace in {}", env.label())
            dependents=use_dependents(name.clone())
            type_name=(env == Env::Prod).then_some(name)
            on_confirm=move || queue.save(transfer.clone(), upload, true)
            on_close=move || queue.remove(id)
        >
            "The file of this name is deleted for good. From their next run, syncs read the new one."
        </ConfirmDialog>
    }
}
