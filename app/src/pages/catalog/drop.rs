//! Dropping a table from one environment.

use headrace_api::{
    Env,
    capture::Facet,
    history::RESTORABLE_DAYS,
    table::{DropTable, GetTable, ListTableDependents, TablePair},
    words::{count, joined},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load},
    ui::{ConfirmDialog, Loaded, Prose, toast, use_workspace},
};

#[component]
pub fn DropDialog(
    name: String,
    #[prop(into)] on_dropped: Callback<()>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let table = StoredValue::new(name.clone());
    // Asked again, because rows may have arrived since the page was loaded.
    let pair = use_load(move || GetTable { workspace: workspace.name(), table: table.get_value() });
    let dependents = use_load(move || ListTableDependents {
        workspace: workspace.name(),
        env,
        table: table.get_value(),
    });
    let drop = use_action::<DropTable>(move |_| {
        toast(format!("Dropped `{}` from {}.", table.get_value(), env.label()));
        on_dropped.run(());
    });
    let confirm = move || {
        let confirm = pair.get().is_some();
        drop.send(DropTable {
            workspace: workspace.name(),
            env,
            table: table.get_value(),
            confirm,
        });
    };
    view! {
        <ConfirmDialog
            title=format!("Drop {name} from {}?", env.label())
            action=format!("Drop from {}", env.label())
            dependents
            type_name=(env == Env::Prod).then_some(name)
            busy=drop.pending()
            problem=drop.problem()
            on_confirm=confirm
            on_close
        >
            <Loaded of=pair let:pair>
                <Prose text=consequences(&pair, env) />
            </Loaded>
        </ConfirmDialog>
    }
}

fn consequences(pair: &TablePair, env: Env) -> String {
    let rows = count(pair.in_env(env).map_or(0, |table| table.rows), "row");
    let other = Env::ALL.iter().find(|other| **other != env && pair.in_env(**other).is_some());
    let stays = other.map(|other| format!(" The table in {} stays.", other.label()));
    if let Some(captured) = pair.in_env(env).and_then(|table| table.captured.as_ref()) {
        let names = Facet::ALL.iter().map(|facet| format!("`{}`", facet.name(&captured.target)));
        return format!("{} are dropped together, with all their history.", joined(names, "and"));
    }
    let is_view = pair.in_env(env).is_some_and(|table| table.definition.view.is_some());
    let what = if is_view { "is dropped".into() } else { format!("and its {rows} are dropped") };
    format!(
        "`{}` {what}. The catalog can restore it for {RESTORABLE_DAYS} days.{}",
        pair.name,
        stays.unwrap_or_default()
    )
}
