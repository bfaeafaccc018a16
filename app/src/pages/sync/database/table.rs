//! One planned table: its DDL, and what it does otherwise than the others.

use headrace_api::{
    database_sync::{CopyOrigin, PlannedCopy},
    stream::SourceTable,
    words::joined,
};
use leptos::prelude::*;

use super::{DatabaseForm, review::action_badge};
use crate::{
    editor::{CodeEditor, CodeText},
    pages::studio::as_names,
    ui::{Button, Field, Form, Glyph, Notice, ProblemBox, Prose, TextInput, Tone, Variant},
};

/// How its rows arrive, in a sentence.
fn loading(table: &PlannedCopy, is_incremental: bool) -> String {
    let key = joined(table.key.iter().map(|name| format!("`{name}`")), "and");
    match (&table.cursor, is_incremental) {
        (Some(cursor), _) => format!("Changed rows are found by `{cursor}`, and merged by {key}."),
        (None, false) => "Each run loads all its rows.".into(),
        (None, true) if key.is_empty() => "It has no key, so each run loads all its rows.".into(),
        (None, true) => "No column tells its changes, so each run loads all its rows.".into(),
    }
}

pub fn view(form: DatabaseForm, open: Memo<Option<PlannedCopy>>) -> AnyView {
    let ddl = Memo::new(move |_| open.get().map(|it| it.ddl).unwrap_or_default());
    let code = CodeText::new(ddl.get_untracked());
    Effect::new(move || code.text.set(ddl.get()));
    let heading = move || {
        let table = open.get()?;
        let is_incremental = form.sync.get_untracked().increment.is_some();
        let text = table.problem.is_none().then(|| loading(&table, is_incremental));
        let changes = (!table.changes.is_empty()).then(|| {
            view! { <Notice tone=Tone::Run glyph=Glyph::Edit text=table.changes.join("\n") /> }
        });
        Some(view! {
            <div>
                <h3 class="row">{table.target} {action_badge(table.action)}</h3>
                <p class="muted">{text.map(|text| view! { <Prose text /> })}</p>
            </div>
            <ProblemBox problem=table.problem />
            {changes}
        })
    };
    let subject = Memo::new(move |_| {
        let PlannedCopy { origin, target, .. } = open.get()?;
        if let CopyOrigin::Table(from) = origin { Some((from, target)) } else { None }
    });
    view! {
        <div class="sync-plan-table" role="group" aria-label="Planned table">
            <div class="card-body stack">{heading}</div>
            <div class="sync-ddl" hidden=move || ddl.read().is_empty()>
                <CodeEditor code label="DDL" read_only=true />
            </div>
            {move || subject.get().map(|(from, target)| untrack(|| own_rules(form, from, target)))}
        </div>
    }
    .into_any()
}

/// `from` may leave the data source's own database unnamed.
pub fn own_rules(form: DatabaseForm, from: SourceTable, target: String) -> AnyView {
    let picker = form.picker;
    let from = StoredValue::new(from);
    let full_name = move || {
        let SourceTable { database, table } = from.get_value();
        let database = if database.is_empty() { picker.own.get_untracked() } else { database };
        SourceTable { database, table }
    };
    let listed = picker.choice.with_untracked(|choice| {
        let at = choice.position(&picker.own.get_untracked(), &full_name())?;
        Some(choice.tables[at].exclude.clone())
    });
    let (name, exclude) = (RwSignal::new(target), RwSignal::new(listed.unwrap_or_default()));
    let problem = RwSignal::new(None);
    let on_submit = move || {
        let (mut choice, mut sync) = (picker.choice.get(), form.sync.get());
        let entry = choice.entry(&picker.own.get(), &full_name(), "");
        (entry.target, entry.exclude) = (Some(name.get().trim().into()), exclude.get());
        choice.put_in_sync(&mut sync);
        // Of several tables that need a name, each is mended in its turn.
        let known = form.checked.get().err().and_then(|it| it.field);
        match sync.clone().checked() {
            Err(refusal) if known.is_none() || refusal.field == known => {
                problem.set(Some(refusal.field("target")));
            }
            _ => {
                problem.set(None);
                form.sync.set(sync);
            }
        }
    };
    view! {
        <div class="card-body sync-own-rules">
            <Form on_submit problem>
                <Field label="Name in the warehouse" name="target">
                    <TextInput value=name mono=true />
                </Field>
                <Field label="Columns to leave out">
                    <TextInput value=as_names(exclude.into()) mono=true placeholder="None" />
                </Field>
                <div class="row">
                    <Button submit=true>"Apply"</Button>
                    <Button variant=Variant::Ghost on:click=move |_| picker.leave_out(&full_name())>
                        "Leave the table out"
                    </Button>
                </div>
            </Form>
        </div>
    }
    .into_any()
}
