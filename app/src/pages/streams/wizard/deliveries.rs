//! The other systems that a stream keeps up to date.

use headrace_api::{
    source::SourceKind,
    stream::{Delivery, MAX_DELIVERIES},
};
use leptos::prelude::*;

use super::Form;
use crate::{
    pages::studio::as_names,
    ui::{Bound, Button, Field, Glyph, Icon, IconButton, Select, SettingsForm, TextInput},
};

const EXAMPLES: usize = 6;

pub fn view(form: Form) -> AnyView {
    let all =
        Bound::part(form.draft, |it| &it.definition.deliveries, |it| &mut it.definition.deliveries);
    let total = Memo::new(move |_| all.get().len());
    view! {
        <div class="stack stream-form">
            <div class="sync-outcome">
                <span class="tile">
                    <Icon glyph=Glyph::Stream />
                </span>
                <div>
                    <strong>"The warehouse always gets the changes."</strong>
                    <p class="muted">
                        "A delivery also applies them to another database, in whole transactions, or writes them to a message queue."
                    </p>
                </div>
            </div>
            <For each=move || 0..total.get() key=|at| *at children=move |at| card(form, all, at) />
            <div>
                <Button
                    icon=Glyph::Plus
                    disabled=Signal::derive(move || total.get() >= MAX_DELIVERIES)
                    on:click=move |_| all.update(|all| all.push(Delivery::default()))
                >
                    "Add a delivery"
                </Button>
            </div>
        </div>
    }
    .into_any()
}

fn card(form: Form, all: Bound<Vec<Delivery>>, at: usize) -> AnyView {
    let (delivery, path) = (all.item(at), move |field: &str| format!("deliveries.{at}.{field}"));
    let target = Bound::new(
        move || delivery.get().target,
        move |target| {
            let Delivery { prefix, tables, .. } = delivery.get_untracked();
            delivery.set(Delivery { target, prefix, tables, ..Delivery::default() });
        },
    );
    let options = Memo::new(move |_| {
        let sources = form.sources.get().into_iter().flatten();
        let able = sources.filter(|it| form.settings_of(it, |it| &it.receiving).is_some());
        able.map(|it| (it.name.clone(), it.name)).collect::<Vec<_>>()
    });
    let chosen = Memo::new(move |_| {
        let source = form.source(&target.get())?;
        Some((source.kind, form.settings_of(&source, |it| &it.receiving)?))
    });
    let place = move || {
        let (kind, fields) = chosen.get()?;
        Some(untrack(|| match kind {
            SourceKind::Connector => {
                let values = delivery.field(|it| &mut it.settings);
                view! { <SettingsForm fields values path=path("settings.") /> }.into_any()
            }
            _ => view! {
                <Field
                    label=if kind == SourceKind::Postgres { "Schema" } else { "Database" }
                    name=path("database")
                    help="The tables are created there, and follow the source's schema."
                >
                    <TextInput
                        value=delivery.field(|it| &mut it.database)
                        mono=true
                        placeholder="The data source's own"
                    />
                </Field>
            }
            .into_any(),
        }))
    };
    let names = move || {
        let (delivery, tables) = (delivery.get(), form.selections.read());
        let mut names = tables.iter().filter_map(|it| delivery.name_of(&it.target));
        let first =
            names.by_ref().take(EXAMPLES).map(|it| view! { <code>{it}</code> }).collect_view();
        (first, Some(names.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")))
    };
    view! {
        <section class="card" aria-label=format!("Delivery {}", at + 1)>
            <div class="card-body stack">
                <div class="wizard-choice">
                    <Field label="Deliver to" name=path("target")>
                        <Select value=target options />
                    </Field>
                    <IconButton
                        icon=Glyph::Trash
                        label=format!("Remove delivery {}", at + 1)
                        on:click=move |_| all.update(|all| _ = all.remove(at))
                    />
                </div>
                {place}
                <div class="field-row">
                    <Field label="Only these tables" name=path("tables")>
                        <TextInput
                            value=as_names(delivery.field(|it| &mut it.tables))
                            mono=true
                            placeholder="All, later ones too"
                        />
                    </Field>
                    <Field label="Prefix of their names" name=path("prefix")>
                        <TextInput
                            value=delivery.field(|it| &mut it.prefix)
                            mono=true
                            placeholder="None"
                        />
                    </Field>
                </div>
                <p class="stream-names caption">{names}</p>
            </div>
        </section>
    }
    .into_any()
}
