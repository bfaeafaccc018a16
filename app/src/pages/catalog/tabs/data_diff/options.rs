//! Choosing a diff's key, and production's partition.

use headrace_api::table::{Partition, TableDefinition};
use leptos::prelude::*;

use crate::{
    client::Loader,
    ui::{Button, ColumnTicks, Dialog, DialogActions, Field, Form, Select, Variant, use_url_state},
};

const MAX_LISTED_PARTITIONS: usize = 500;

/// Names between commas. With none, whole rows are compared.
pub fn key_in_url(text: &str) -> Vec<String> {
    text.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

#[component]
pub fn Options(
    table: TableDefinition,
    key: Vec<String>,
    /// Idle while the whole table is compared.
    in_prod: Loader<Vec<Partition>>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let url = use_url_state();
    let names: Vec<_> = table.columns.into_iter().map(|column| column.name).collect();
    let key = RwSignal::new(Vec::from_iter(key.into_iter().filter(|name| names.contains(name))));
    let against = RwSignal::new(url.value::<String>("against").get_untracked());
    let apply = move || {
        url.replace([("key", Some(key.get().join(","))), ("against", against.get())]);
        on_close.run(());
    };
    let options = Signal::derive(move || {
        let listed = in_prod.get().unwrap_or_default().into_iter().take(MAX_LISTED_PARTITIONS);
        let same = (None, "The same as in development".to_owned());
        [same].into_iter().chain(listed.map(|it| (Some(it.label.clone()), it.label))).collect()
    });
    view! {
        <Dialog title="Key and options" on_close>
            <Form on_submit=apply>
                <ColumnTicks
                    label="Key"
                    help="The columns that identify a row. Without any, a changed row counts as one removed and one added."
                    names
                    chosen=key
                />
                <Show when=move || in_prod.with(|_| ()).is_some()>
                    <Field label="Production's partition">
                        <Select value=against options />
                    </Field>
                </Show>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true>
                        "Compare"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}
