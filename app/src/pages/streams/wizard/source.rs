//! The database to follow, and the stream's name.

use headrace_api::{
    access::Permission,
    source::{ListSources, Source, SourceKind},
    words::count,
};
use leptos::prelude::*;

use super::Form;
use crate::{
    client::use_load,
    ui::{Bound, Empty, Field, Glyph, LinkButton, Loaded, ProblemBox, Select, TextInput, Variant},
};

pub fn view(form: Form) -> AnyView {
    let sources = use_load(move || ListSources { workspace: form.workspace.name() });
    view! { <Loaded of=sources children=move |all| fields(form, all) /> }.into_any()
}

fn fields(form: Form, mut sources: Vec<Source>) -> AnyView {
    let Form { draft, catalog, is_new, .. } = form;
    sources.retain(|it| matches!(it.kind, SourceKind::Mysql | SourceKind::Postgres));
    if sources.is_empty() {
        return view! {
            <div class="card">
                <Empty
                    icon=Glyph::Database
                    title="There is no database to follow"
                    description="A stream reads a MySQL, MariaDB or PostgreSQL data source."
                >
                    <LinkButton
                        href=form.workspace.href("new-source")
                        variant=Variant::Primary
                        icon=Glyph::Plus
                        needs=Permission::Manage
                    >
                        "New data source"
                    </LinkButton>
                </Empty>
            </div>
        }
        .into_any();
    }
    let option = |it: &Source| (it.name.clone(), format!("{} ({})", it.name, it.kind.label()));
    let options: Vec<_> = sources.iter().map(option).collect();
    let choose = move |source: String| {
        let mut draft = draft.write();
        if draft.name.is_empty() || draft.name == draft.definition.source {
            draft.name.clone_from(&source);
        }
        draft.definition.source = source;
    };
    let source = Bound::new(move || draft.read().definition.source.clone(), choose);
    let help = Signal::derive(move || {
        let found = catalog
            .with(|it| format!("Its account sees {}.", count(it.tables.len() as u64, "table")));
        match found {
            _ if !is_new => "A stream keeps its data source.".into(),
            Some(found) => found,
            None if catalog.pending() => "Connecting…".into(),
            None => "Each environment follows its own connection.".to_owned(),
        }
    });
    view! {
        <div class="stack stream-form">
            <Field label="Data source" name="source" help>
                <Select value=source options disabled=!is_new />
            </Field>
            <ProblemBox
                problem=Signal::derive(move || catalog.problem())
                on_retry=move || catalog.refetch()
            />
            <Field
                label="Name"
                name="name"
                help="Letters, digits, `_` and `-`. It can't be changed later."
            >
                <TextInput
                    value=Bound::part(draft, |it| &it.name, |it| &mut it.name)
                    mono=true
                    disabled=!is_new
                />
            </Field>
        </div>
    }
    .into_any()
}
