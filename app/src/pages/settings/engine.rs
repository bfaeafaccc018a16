//! Choosing where a workspace's SQL runs.

use headrace_api::{
    access::Permission::Manage,
    engine::{EMBEDDED, Engines, GetEngines, SetEngine},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load},
    ui::{Button, Card, Field, Form, FormActions, Select, Variant, toast, use_workspace},
};

/// Nothing while there is no choice.
#[component]
pub fn EngineCard() -> impl IntoView {
    let workspace = use_workspace();
    let engines = use_load(move || GetEngines { workspace: workspace.name() });
    let has_choice = |it: &Engines| it.available.len() > 1 || it.chosen != EMBEDDED;
    move || engines.get().filter(has_choice).map(|engines| view! { <EngineForm engines /> })
}

#[component]
fn EngineForm(engines: Engines) -> impl IntoView {
    let workspace = use_workspace();
    let options = Vec::from_iter(engines.available.into_iter().map(|name| (name.clone(), name)));
    let engine = RwSignal::new(engines.chosen);
    let save = use_action::<SetEngine>(move |_| toast("Saved the engine."));
    let submit = move || save.send(SetEngine { workspace: workspace.name(), engine: engine.get() });
    view! {
        <Card title="SQL engine">
            <div class="card-body short-form">
                <Form on_submit=submit problem=save.problem()>
                    <Field
                        label="Engine"
                        name="engine"
                        help="Where queries run, and SQL nodes that name no engine. All but `embedded` are Ballista clusters."
                    >
                        <Select value=engine options disabled=!workspace.may(Manage) />
                    </Field>
                    <FormActions>
                        <Button
                            variant=Variant::Primary
                            submit=true
                            needs=Manage
                            busy=save.pending()
                        >
                            "Save engine"
                        </Button>
                    </FormActions>
                </Form>
            </div>
        </Card>
    }
    .into_any()
}
