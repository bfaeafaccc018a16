//! Asking before something that can't be undone.

use headrace_api::{
    Problem,
    workspace::{Dependent, DependentKind},
};
use leptos::prelude::*;

use super::{Button, Dialog, DialogActions, Field, Form, Glyph, Icon, Loaded, TextInput, Variant};
use crate::client::Loader;

/// Open for as long as it is rendered, like [`Dialog`]. Its children name the consequences.
#[component]
pub fn ConfirmDialog(
    #[prop(into)] title: Signal<String>,
    /// The confirming button's text, such as "Delete table".
    #[prop(into)]
    action: Signal<String>,
    /// What would be affected. Nothing can be confirmed until it is in view.
    #[prop(optional)]
    dependents: Option<Loader<Vec<Dependent>>>,
    /// A name that has to be typed first: for a workspace, and for anything in production.
    #[prop(optional, into)]
    type_name: MaybeProp<String>,
    #[prop(default = Variant::Danger)] variant: Variant,
    #[prop(optional, into)] busy: Signal<bool>,
    #[prop(optional, into)] problem: Signal<Option<Problem>>,
    #[prop(into)] on_confirm: Callback<()>,
    #[prop(into)] on_close: Callback<()>,
    children: Children,
) -> impl IntoView {
    let typed = RwSignal::new(String::new());
    let blocked = Signal::derive(move || {
        dependents.is_some_and(|dependents| dependents.with(|_| ()).is_none())
            || type_name.get().is_some_and(|name| name != typed.read().trim())
    });
    let confirm = move || {
        if !blocked.get() {
            on_confirm.run(());
        }
    };
    let name_field = move |name| {
        view! {
            <Field label=format!("Type {name} to confirm")>
                <TextInput value=typed mono=true />
            </Field>
        }
    };
    view! {
        <Dialog title on_close>
            <Form on_submit=confirm problem>
                <div class="prose">{children()}</div>
                {dependents
                    .map(|of| {
                        view! {
                            <Loaded of let:list>
                                <Dependents list />
                            </Loaded>
                        }
                    })}
                {move || type_name.get().map(name_field)}
                <DialogActions>
                    <Button variant submit=true busy disabled=blocked>
                        {action}
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
pub fn Dependents(list: Vec<Dependent>) -> impl IntoView {
    if list.is_empty() {
        return view! { <p class="muted">"Nothing depends on it."</p> }.into_any();
    }
    let item = |Dependent { kind, name, workflow, detail }| {
        let glyph = match kind {
            DependentKind::Node => Glyph::Sync,
            DependentKind::Workflow => Glyph::Workflow,
            DependentKind::Table => Glyph::Table,
            DependentKind::Source => Glyph::Database,
            DependentKind::Stream => Glyph::Stream,
            DependentKind::Run => Glyph::Runs,
            DependentKind::Member => Glyph::User,
        };
        let place = workflow.map(|workflow| format!(" of {workflow}")).unwrap_or_default();
        view! {
            <li>
                <Icon glyph />
                <div>
                    <strong>{name}</strong>
                    <p>{format!("{kind}{place} · {detail}")}</p>
                </div>
            </li>
        }
    };
    view! {
        <ul class="dependents" aria-label="Affected" tabindex="0">
            {list.into_iter().map(item).collect_view()}
        </ul>
    }
    .into_any()
}
