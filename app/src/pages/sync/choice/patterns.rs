//! Patterns, each with the tables that it matches now.

use headrace_api::{
    stream::{SourceCatalog, TablePattern},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{Picker, rules::database_name};
use crate::ui::{Bound, Button, Card, Field, Glyph, IconButton, Select, TextInput};

const MAX_NAMED: usize = 8;

pub fn view(
    picker: Picker,
    catalog: Signal<SourceCatalog>,
    databases: Memo<Vec<String>>,
) -> AnyView {
    let add = move |_| {
        picker.edit(|choice, own| {
            let database =
                databases.read().first().map(|it| database_name(it, own)).unwrap_or_default();
            choice.patterns.push(TablePattern { database, ..TablePattern::default() });
        });
    };
    let description = "A pattern also takes in the tables that are created later.";
    view! {
        <Card title="Patterns" description>
            <For
                each=move || 0..picker.choice.read().patterns.len()
                key=|at| *at
                children=move |at| pattern(picker, at, catalog, databases)
            />
            <div class="card-body">
                <Button small=true icon=Glyph::Plus on:click=add>
                    "Add a pattern"
                </Button>
            </div>
        </Card>
    }
    .into_any()
}

fn pattern(
    picker: Picker,
    at: usize,
    catalog: Signal<SourceCatalog>,
    databases: Memo<Vec<String>>,
) -> AnyView {
    let now =
        Memo::new(move |_| picker.choice.read().patterns.get(at).cloned().unwrap_or_default());
    let part = move |part: fn(&mut TablePattern) -> &mut String| {
        Bound::new(
            move || part(&mut now.get()).clone(),
            move |text| picker.edit(|choice, _| *part(&mut choice.patterns[at]) = text),
        )
    };
    let options = Signal::derive(move || {
        let option = |name: String| (database_name(&name, &picker.own.read()), name);
        let mut options: Vec<_> = databases.get().into_iter().map(option).collect();
        // Such as one with wildcards, from a file.
        let current = now.read().database.clone();
        if options.iter().all(|(name, _)| *name != current) {
            let label = if current.is_empty() { "The data source's own" } else { &current };
            options.push((current.clone(), label.into()));
        }
        options
    });
    let matched = move || {
        let (catalog, pattern) = (catalog.read(), now.read());
        let found: Vec<_> = catalog
            .tables
            .iter()
            .filter(|it| (picker.takes)(&pattern, &catalog.own, &it.name))
            .collect();
        let named =
            found.iter().take(MAX_NAMED).map(|it| view! { <code>{it.name.table.clone()}</code> });
        let more = found.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
        let except = (!pattern.except.is_empty())
            .then(|| format!(", leaving out {}", grouped(pattern.except.len() as u64)));
        let total =
            format!("Matches {}{}", count(found.len() as u64, "table"), except.unwrap_or_default());
        let (named, more) =
            (named.collect_view(), more.map(|it| format!("and {} more", grouped(it as u64))));
        view! {
            <span>{total}</span>
            {named}
            {more}
        }
    };
    let label = format!("Pattern {}", at + 1);
    view! {
        <div class="stream-pattern" role="group" aria-label=label.clone()>
            <div class="wizard-choice">
                <Field
                    label="Names like"
                    name=format!("patterns.{at}.pattern")
                    help="`*` stands for any text, and `?` for one character."
                >
                    <TextInput value=part(|it| &mut it.pattern) mono=true placeholder="order_*" />
                </Field>
                <IconButton
                    icon=Glyph::Trash
                    label=format!("Remove {}", label.to_lowercase())
                    on:click=move |_| picker.edit(|choice, _| _ = choice.patterns.remove(at))
                />
            </div>
            <div class="wizard-pair">
                <Field label="In database">
                    <Select value=part(|it| &mut it.database) options />
                </Field>
                <Field label="Prefix in the warehouse" name=format!("patterns.{at}.prefix")>
                    <TextInput value=part(|it| &mut it.prefix) mono=true placeholder="None" />
                </Field>
            </div>
            <p class="stream-names caption" role="status">
                {matched}
            </p>
        </div>
    }
    .into_any()
}
