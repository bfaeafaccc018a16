//! Reading through a connector, whose own settings make the form.

use headrace_api::{connector::Connector, sync::Reader};
use leptos::prelude::*;

use crate::{
    pages::studio::wizard::{controls::part, form::JobForm, place::use_source_tables},
    ui::{Field, ProblemBox, SettingsForm, TextInput, unique_id, use_connectors},
};

#[component]
pub fn ConnectorFields(form: JobForm) -> impl IntoView {
    let reader = form.bind(|job| match &mut job.reader {
        Reader::Connector(reader) => Some(reader),
        _ => None,
    });
    let connectors = use_connectors();
    let connector = Memo::new(move |_| {
        let name = reader.get().connector;
        connectors.get()?.into_iter().find(|connector| connector.name == name)
    });
    // Some connectors can't list what they have, so the name is typed and the list only offers.
    let tables = use_source_tables(form, Signal::derive(move || Some(reader.get().source)));
    let offers = move || {
        let offer = |name| view! { <option value=name /> };
        tables.get().into_iter().flatten().map(offer).collect_view()
    };
    let list = StoredValue::new(unique_id());
    let fields = move |Connector { table_label, reading, .. }| {
        view! {
            <Field label=table_label name="reader.table">
                <TextInput
                    value=part(reader, |reader| &mut reader.table)
                    mono=true
                    attr:list=list.get_value()
                />
                <datalist id=list.get_value()>{offers}</datalist>
            </Field>
            <SettingsForm
                fields=reading
                values=part(reader, |reader| &mut reader.settings)
                path="reader.settings."
            />
        }
    };
    view! {
        {move || connector.get().map(|connector| untrack(|| fields(connector)))}
        <ProblemBox
            problem=Signal::derive(move || connectors.problem())
            on_retry=move || connectors.refetch()
        />
    }
    .into_any()
}
