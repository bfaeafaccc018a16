//! Registering a data source.

use headrace_api::{
    Env,
    access::Permission::Manage,
    names::check_source,
    source::{AddConnection, Source, SourceKind},
};
use leptos::prelude::*;

use super::{
    draft::Draft,
    editor::{ConnectionEditor, Editing},
    env_title,
    kind::Kind,
};
use crate::{
    client::use_action,
    ui::{
        Bound, Button, Card, Field, Form, FormActions, LinkButton, PageHeader, ProblemBox,
        Segmented, TextInput, Variant, toast, use_connectors, use_go, use_workspace,
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Production {
    Same,
    Different,
    Later,
}

#[component]
pub fn NewSourcePage() -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let name = RwSignal::new(String::new());
    let [dev, prod] = [(); 2].map(|()| Editing::new(Draft::new(Kind::BuiltIn(SourceKind::Mysql))));
    let production = RwSignal::new(Production::Same);
    let on_kind = Callback::new(move |kind: Kind| {
        [dev, prod].iter().for_each(|editing| editing.draft.write().switch_to(kind.clone()));
    });

    // Each environment's connection is a request of its own; production's follows development's.
    let prod_request = StoredValue::new(None::<AddConnection>);
    let finish = move |source: Source| {
        toast(format!("Added the data source `{}`.", source.name));
        go.run(workspace.href_to("sources", source.name));
    };
    let add_prod = use_action::<AddConnection>(finish);
    let add_dev = use_action::<AddConnection>(move |source| match prod_request.get_value() {
        Some(request) => add_prod.send(request),
        None => finish(source),
    });
    let busy = Signal::derive(move || add_dev.pending().get() || add_prod.pending().get());
    let request = move |env, editing: Editing| {
        Some(AddConnection {
            workspace: workspace.name(),
            env,
            name: name.get().trim().into(),
            connection: editing.connection()?,
            credentials: editing.draft.read().credentials().unwrap_or_default(),
        })
    };
    let requests = move || {
        add_dev.clear();
        check_source(name.get().trim()).map_err(|problem| add_dev.fail(problem)).ok()?;
        let for_dev = request(Env::Dev, dev)?;
        let for_prod = match production.get() {
            Production::Same => Some(request(Env::Prod, dev)?),
            Production::Different => Some(request(Env::Prod, prod)?),
            Production::Later => None,
        };
        Some((for_dev, for_prod))
    };
    let submit = move || {
        if let Some((for_dev, for_prod)) = (!busy.get()).then(requests).flatten() {
            prod_request.set_value(for_prod);
            add_dev.send(for_dev);
        }
    };
    let half_saved = move |problem| {
        let href = workspace.href_to("sources", name.get_untracked().trim());
        view! {
            <p class="prose">"Development's connection is saved, but production's is not."</p>
            <ProblemBox problem=Some(problem) />
            <div>
                <LinkButton href>"Open the data source"</LinkButton>
            </div>
        }
    };
    view! {
        <div class="page narrow">
            <PageHeader
                title="New data source"
                description="Its secrets are stored encrypted, and never shown again."
            />
            {move || add_prod.problem().get().map(half_saved)}
            <div hidden=move || add_prod.problem().read().is_some()>
                <Form on_submit=submit problem=add_dev.problem()>
                    <KindChoice dev on_kind />
                    <Field label="Name" name="name" help="Sync nodes refer to it by this name.">
                        <TextInput value=name autofocus=true />
                    </Field>
                    <Card title=env_title(Env::Dev)>
                        <div class="card-body">
                            <ConnectionEditor editing=dev env=Env::Dev on_kind />
                        </div>
                    </Card>
                    <ProductionCard production editing=prod />
                    <FormActions>
                        <Button variant=Variant::Primary submit=true needs=Manage busy>
                            "Add data source"
                        </Button>
                        <LinkButton href=workspace.href("sources") variant=Variant::Ghost>
                            "Cancel"
                        </LinkButton>
                    </FormActions>
                </Form>
            </div>
        </div>
    }
    .into_any()
}

#[component]
fn KindChoice(dev: Editing, on_kind: Callback<Kind>) -> impl IntoView {
    let connectors = use_connectors();
    let options = Memo::new(move |_| {
        let kinds = Kind::all(&connectors.get().unwrap_or_default());
        Vec::from_iter(kinds.into_iter().map(|kind| (kind.clone(), kind.label().to_owned())))
    });
    let value = Bound::new(move || dev.draft.read().kind.clone(), move |kind| on_kind.run(kind));
    view! {
        <div class="source-kinds">
            <Segmented<Kind> label="Kind" value options />
        </div>
    }
}

#[component]
fn ProductionCard(production: RwSignal<Production>, editing: Editing) -> impl IntoView {
    let actions = move || {
        let options = [
            (Production::Same, "Same as development"),
            (Production::Different, "Different"),
            (Production::Later, "Later"),
        ];
        let options = options.map(|(choice, label)| (choice, label.to_owned())).to_vec();
        view! { <Segmented<Production> label="Production's connection" value=production options /> }
    };
    let note = |text: &'static str| view! { <p class="muted">{text}</p> }.into_any();
    let body = move || match production.get() {
        Production::Same => {
            note("Production gets a copy of the connection above. Each can change later.")
        }
        Production::Different => view! { <ConnectionEditor editing env=Env::Prod /> }.into_any(),
        Production::Later => {
            note("Nothing in production can read this source until it has a connection.")
        }
    };
    view! {
        <Card title=env_title(Env::Prod) actions>
            <div class="card-body">{body}</div>
        </Card>
    }
}
