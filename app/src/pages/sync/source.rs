//! Choosing the data source whose tables are to be synced.

use headrace_api::{access::Permission, source::Source, stream::SourceCatalog, words::count};
use leptos::prelude::*;

use crate::{
    client::Loader,
    ui::{
        Bound, Empty, Field, Glyph, GroupField, LinkButton, Loaded, ProblemBox, Select, Variant,
        use_connectors, use_group, use_workspace,
    },
};

#[component]
pub fn SourceField(
    sources: Loader<Vec<Source>>,
    /// Which of them are offered.
    takes: Callback<Source, bool>,
    value: Bound<String>,
    /// The tables of the one that is chosen.
    catalog: Loader<SourceCatalog>,
    /// Why it can't be changed, if it can't.
    #[prop(optional_no_strip)]
    fixed: Option<&'static str>,
) -> impl IntoView {
    let (workspace, connectors) = (use_workspace(), use_connectors());
    let options = Memo::new(move |_| {
        let (all, connectors) =
            (sources.get().unwrap_or_default(), connectors.get().unwrap_or_default());
        let option = |it: Source| {
            let kind = it.connector(&connectors).map_or(it.kind.label(), |it| it.label.as_str());
            (it.name.clone(), format!("{} ({kind})", it.name))
        };
        let offered = all.into_iter().filter(|it| it.name == value.get() || takes.run(it.clone()));
        offered.map(option).collect::<Vec<_>>()
    });
    let help = Signal::derive(move || {
        let tables = catalog.with(|it| count(it.tables.len() as u64, "table"));
        match (fixed, tables) {
            (Some(reason), _) => reason.into(),
            (_, Some(tables)) => format!("Its account sees {tables}."),
            _ if catalog.pending() => "Connecting…".into(),
            _ => "Each environment uses its own connection.".to_owned(),
        }
    });
    let nothing = move || {
        view! {
            <div class="card">
                <Empty
                    icon=Glyph::Database
                    title="There is no data source for this yet"
                    description="Add the database that has the tables, and come back."
                >
                    <LinkButton
                        href=workspace.href("new-source")
                        variant=Variant::Primary
                        icon=Glyph::Plus
                        needs=Permission::Manage
                    >
                        "New data source"
                    </LinkButton>
                </Empty>
            </div>
        }
    };
    let field = move |_| {
        view! {
            <Show when=move || !options.read().is_empty() fallback=nothing>
                <Field label="Data source" name="source" help>
                    <Select value options disabled=fixed.is_some() />
                </Field>
            </Show>
        }
    };
    view! {
        <Loaded of=sources children=field />
        <GroupField value=use_group() />
        <ProblemBox
            problem=Signal::derive(move || catalog.problem())
            on_retry=move || catalog.refetch()
        />
    }
    .into_any()
}
