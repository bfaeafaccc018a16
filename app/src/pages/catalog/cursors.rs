//! How far the incremental syncs into a table have come, and resetting them.

use headrace_api::{
    Env, Problem, ProblemKind,
    access::Activity,
    cursor::{Cursor, CursorKind, CursorValue, ListCursors, ResetCursor, ResetTo},
    words::count,
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load_if},
    ui::{
        Badge, Button, ConfirmDialog, Field, Glyph, Notice, RelativeTime, Select, TextInput, Tone,
        Variant, toast, use_workspace,
    },
};

/// Shows nothing for a table that has no cursor, or to a member who may not read its data.
#[component]
pub fn Cursors(#[prop(into)] table: Signal<String>) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let may_read = workspace.may(workspace.permission(Activity::ReadData));
    let cursors = use_load_if(move || {
        let table = Some(table.get()).filter(|table| may_read && !table.is_empty())?;
        Some(ListCursors { workspace: workspace.name(), env, table })
    });
    let resetting = RwSignal::new(None::<Cursor>);
    let needs = workspace.permission(Activity::WriteData);
    let item = move |cursor: Cursor| {
        let chosen = cursor.clone();
        let doubt = cursor.is_doubtful.then(|| {
            view! { <Badge tone=Tone::Warn>"The table's rows were replaced since"</Badge> }
        });
        view! {
            <li>
                <div class="row">
                    <div class="spacer">
                        <p>
                            <code>{cursor.in_words()}</code>
                            " "
                            {doubt}
                        </p>
                        <p class="caption">
                            {format!("Cursor {}, moved ", cursor.name)}
                            <RelativeTime at=cursor.moved_at />
                        </p>
                    </div>
                    <Button small=true needs on:click=move |_| resetting.set(Some(chosen.clone()))>
                        "Reset…"
                    </Button>
                </div>
                {shards(cursor.values)}
            </li>
        }
    };
    let card = move || {
        let list = cursors.get().filter(|list| !list.is_empty() && cursors.problem().is_none())?;
        let items = list.into_iter().map(item).collect_view();
        Some(view! {
            <ul class="card cursors" aria-label="Cursors">
                {items}
            </ul>
        })
    };
    let dialog = move || {
        let on_done = move |list: Vec<Cursor>| {
            cursors.set(list);
            resetting.set(None);
        };
        let (cursor, table) = (resetting.get()?, table.get_untracked());
        Some(view! { <ResetDialog table cursor on_done on_close=move || resetting.set(None) /> })
    };
    (card, dialog).into_any()
}

fn shards(values: Vec<CursorValue>) -> Option<AnyView> {
    let title = Some(count(values.len() as u64, "shard")).filter(|_| values.len() > 1)?;
    let line = |CursorValue { shard, value }| {
        view! {
            <dt>{shard}</dt>
            <dd>{value}</dd>
        }
    };
    let view = view! {
        <details>
            <summary>{title}</summary>
            <dl tabindex="0">{values.into_iter().map(line).collect_view()}</dl>
        </details>
    };
    Some(view.into_any())
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Start,
    Value,
    Present,
}

#[component]
fn ResetDialog(
    table: String,
    cursor: Cursor,
    #[prop(into)] on_done: Callback<Vec<Cursor>>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let reset = use_action::<ResetCursor>(move |list| {
        toast("The cursor is set for the next run.");
        on_done.run(list);
    });
    let next = RwSignal::new(Next::Start);
    let value = RwSignal::new(cursor.values.first().map(|it| it.value.clone()).unwrap_or_default());
    // Consent holds only for the choice that was warned of.
    Effect::new(move || {
        next.track();
        value.track();
        reset.clear();
    });
    let needs_consent = |problem: &Problem| problem.kind == ProblemKind::NeedsConfirmation;
    let warning =
        Memo::new(move |_| reset.problem().get().filter(needs_consent).map(|it| it.message));
    let problem = Signal::derive(move || reset.problem().get().filter(|it| !needs_consent(it)));
    let action = Signal::derive(move || match warning.get() {
        Some(_) => "Reset, and append them again".into(),
        None => format!("Reset in {}", env.label()),
    });
    let mut options = vec![
        (Next::Start, "Starts over, as a first run".to_owned()),
        (Next::Value, "Reads from a value on".to_owned()),
        (Next::Present, "Goes on from here, although the job or the rows changed".to_owned()),
    ];
    options.retain(|(next, _)| *next != Next::Value || cursor.kind != CursorKind::Files);
    let options = StoredValue::new(options);
    let (title, type_name) =
        (format!("Reset the cursor {}?", cursor.name), (env == Env::Prod).then(|| table.clone()));
    let confirm = move || {
        reset.send(ResetCursor {
            workspace: workspace.name(),
            env,
            table: table.clone(),
            name: Some(cursor.name.clone()),
            to: match next.get_untracked() {
                Next::Start => ResetTo::Start,
                Next::Value => ResetTo::Value(value.get_untracked()),
                Next::Present => ResetTo::Present,
            },
            confirm: warning.read_untracked().is_some(),
        })
    };
    let notice = |text: String| view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> };
    view! {
        <ConfirmDialog
            title
            action
            type_name
            variant=Variant::Primary
            busy=reset.pending()
            problem
            on_confirm=confirm
            on_close
        >
            <div class="stack">
                <p>"No row changes now. A run that is under way fails, and writes nothing."</p>
                <Field label="The next run">
                    <Select<Next> value=next options=options.get_value() />
                </Field>
                <Show when=move || next.get() == Next::Value>
                    <Field label="Value" name="to">
                        <TextInput value mono=true />
                    </Field>
                </Show>
                {move || warning.get().map(notice)}
            </div>
        </ConfirmDialog>
    }
    .into_any()
}
