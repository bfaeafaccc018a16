//! Batches that a strong rule keeps from being published, and deciding on them.

use headrace_api::{
    ProblemKind, Uuid,
    access::Activity,
    quality::{DiscardBatch, HeldBatch, ListHeldBatches, PublishBatch},
    words::{count, joined},
};
use leptos::prelude::*;

use super::{
    quality_href,
    results::{self, writer_link},
};
use crate::{
    client::{use_action, use_load},
    ui::{
        Badge, Button, Card, Deadline, Dialog, DialogActions, Field, Form, ProblemBox,
        RelativeTime, TextInput, Tone, Variant, toast, use_workspace,
    },
};

/// Shows nothing while none is held.
#[component]
pub fn HeldBatches(
    #[prop(optional)] table: Option<String>,
    #[prop(optional)] run: Option<Uuid>,
    /// Follows the page's live data, with which the list changes.
    pulse: Signal<()>,
    #[prop(optional)] on_published: Option<Callback<()>>,
) -> impl IntoView {
    let workspace = use_workspace();
    let (workspace, env) = (workspace.name(), workspace.env());
    let request = ListHeldBatches { workspace, env, table, run, all: false, before: None };
    let held = use_load(move || request.clone());
    Effect::watch(move || pulse.get(), move |_, _, _| held.refetch(), false);
    let all = Memo::new(move |_| held.get().unwrap_or_default());
    // Kept here, since a decision removes the row that asked.
    let open = RwSignal::new(None);
    let on_close = Callback::new(move |()| open.set(None));
    let on_decided = Callback::new(move |is_published: bool| {
        held.refetch();
        open.set(None);
        if let Some(on_published) = on_published.filter(|_| is_published) {
            on_published.run(());
        }
    });
    let description = "Nobody sees these rows until they are published. The old ones stay.";
    view! {
        <ProblemBox problem=Signal::derive(move || held.problem()) />
        <Show when=move || !all.read().is_empty()>
            <Card title="Held batches" description>
                <ul class="quality-list held-batches">
                    <For each=move || all.get() key=|it| it.id children=move |it| item(it, open) />
                </ul>
            </Card>
        </Show>
        {move || open.get().map(|batch| untrack(|| review(batch, on_decided, on_close)))}
    }
    .into_any()
}

fn origin(batch: &HeldBatch) -> AnyView {
    match (&batch.writer, &batch.user) {
        (Some(writer), _) => writer_link(writer),
        (None, Some(user)) => format!("A query of {user}").into_any(),
        (None, None) => "A query".into_any(),
    }
}

fn item(batch: HeldBatch, open: RwSignal<Option<HeldBatch>>) -> AnyView {
    let workspace = use_workspace();
    let link = |table: &String| {
        let href = quality_href(workspace, workspace.env(), table);
        view! { <a href=href>{table.clone()}</a> }
    };
    let tables = batch.tables.iter().map(link).collect_view();
    let blocking = batch.checks.iter().flat_map(|it| &it.results).filter(|it| it.blocks());
    let rules = joined(blocking.map(|result| &result.rule.name), "and");
    let (by, at) = (origin(&batch), batch.held_at);
    let cause = format!(" · {}, held by {rules} · ", count(batch.rows, "row"));
    view! {
        <li>
            <div class="rule-text">
                <div class="row wrap">{tables} <Badge tone=Tone::Fail>"Held"</Badge></div>
                <p>{by} {cause} <RelativeTime at /></p>
            </div>
            <Button small=true on:click=move |_| open.set(Some(batch.clone()))>
                "Review…"
            </Button>
        </li>
    }
    .into_any()
}

fn review(held: HeldBatch, on_decided: Callback<bool>, on_close: Callback<()>) -> AnyView {
    let workspace = use_workspace();
    let (env, needs) = (workspace.env(), workspace.permission(Activity::Operate));
    let (batch, comment) = (held.id, RwSignal::new(String::new()));
    let publish = use_action(move |done: HeldBatch| {
        toast(format!("Published {}.", count(done.rows, "row")));
        on_decided.run(true);
    });
    let discard = use_action(move |_: HeldBatch| {
        toast("Discarded the batch.");
        on_decided.run(false);
    });
    let problem = Signal::derive(move || publish.problem().get().or(discard.problem().get()));
    let is_warned =
        move || publish.problem().get().is_some_and(|it| it.kind == ProblemKind::NeedsConfirmation);
    let on_publish = move |_| {
        discard.clear();
        let (workspace, comment, confirm) = (workspace.name(), comment.get(), is_warned());
        publish.send(PublishBatch { workspace, env, batch, comment, confirm });
    };
    let on_discard = move |_| {
        publish.clear();
        let (workspace, comment) = (workspace.name(), comment.get());
        discard.send(DiscardBatch { workspace, env, batch, comment });
    };
    let label = move || match is_warned() {
        true => "Publish despite the newer rows".to_owned(),
        false => format!("Publish to {} anyway", env.label()),
    };
    let help = match held.writer {
        Some(_) => {
            "Once it is published, its node and the descendants go on. If it is discarded, \
                    the node stays failed."
        }
        None => "A batch that is discarded can't be brought back.",
    };
    let title = format!("Held batch of {}", joined(&held.tables, "and"));
    let (by, at) = (origin(&held), held.expires_at);
    let results = held.checks.into_iter().map(results::view).collect_view();
    // No button submits the form: Enter in the comment must decide nothing.
    view! {
        <Dialog title wide=true on_close>
            <p class="muted">{by} " · Expires " <Deadline at /></p>
            {results}
            <div class="deploy-form">
                <Form on_submit=|| () problem>
                    <Field label="Comment" name="comment" help>
                        <TextInput value=comment placeholder="For the audit trail" />
                    </Field>
                    <DialogActions>
                        <Button needs busy=discard.pending() on:click=on_discard>
                            "Discard"
                        </Button>
                        <Button
                            variant=Variant::Danger
                            needs
                            busy=publish.pending()
                            on:click=on_publish
                        >
                            {label}
                        </Button>
                    </DialogActions>
                </Form>
            </div>
        </Dialog>
    }
    .into_any()
}
