//! The resource group that something runs in, and that its tests and previews run from.

use headrace_api::{
    group::{DEFAULT_GROUP, GroupSummary, ListUsableGroups, chosen},
    words::count,
};
use leptos::prelude::*;

use super::{Bound, Field, Select, use_workspace};
use crate::client::use_load;

#[derive(Clone, Copy)]
struct RunsIn(Bound<Option<String>>);

/// Has the tests and previews of a form run from the group that it is for.
pub fn provide_group(group: Bound<Option<String>>) -> Bound<Option<String>> {
    // Previews are not to run again whenever something else in the form changes.
    let value = Memo::new(move |_| group.get());
    let group = Bound::new(move || value.get(), move |new| group.set(new));
    provide_context(RunsIn(group));
    group
}

pub fn use_group() -> Bound<Option<String>> {
    use_context().map_or_else(|| RwSignal::new(None).into(), |RunsIn(group)| group)
}

/// It shows only where there is a choice.
#[component]
pub fn GroupField(
    value: Bound<Option<String>>,
    #[prop(default = "Resource group")] label: &'static str,
) -> impl IntoView {
    let workspace = use_workspace();
    let groups = use_load(move || ListUsableGroups { workspace: workspace.name() });
    let current = Memo::new(move |_| chosen(value.get().as_deref()));
    let options = Memo::new(move |_| {
        let mut names = Vec::from_iter(groups.get().into_iter().flatten().map(|it| it.name));
        // One that has gone stays until another is chosen.
        names.extend([current.get()].into_iter().find(|name| !names.contains(name)));
        Vec::from_iter(names.into_iter().map(|name| (name.clone(), name)))
    });
    let help = Signal::derive(move || {
        groups.with(|all| state_of(all.iter().find(|it| it.name == *current.read())))
    });
    let named = Bound::new(
        move || current.get(),
        move |name: String| value.set(Some(name).filter(|name| name != DEFAULT_GROUP)),
    );
    let has_choice = Memo::new(move |_| options.read().len() > 1);
    view! {
        <Show when=move || has_choice.get()>
            <Field label name="group" help>
                <Select value=named options />
            </Field>
        </Show>
    }
    .into_any()
}

fn state_of(group: Option<&GroupSummary>) -> String {
    let Some(GroupSummary { name, load, runs_scripts, .. }) = group else {
        return "This workspace can't use it.".into();
    };
    let scripts = if *runs_scripts { " It runs scripts." } else { "" };
    match load.workers {
        0 if name == DEFAULT_GROUP => "The server's own runners.".into(),
        0 => "It has no worker now, so its jobs wait.".into(),
        workers => {
            format!("{}, {}.{scripts}", count(workers, "worker"), count(load.slots, "slot"))
        }
    }
}
