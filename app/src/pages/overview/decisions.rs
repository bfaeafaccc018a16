//! The decisions on access that wait for an admin.

use headrace_api::{access::Permission::Manage, grant::ListGrantRequests, words::count};
use leptos::prelude::*;

use super::attention::Chore;
use crate::{
    client::use_load_if,
    pages::access::all_exports,
    ui::{use_every, use_workspace},
};

/// The page's watches take most of the browser's connections, so requests are asked for instead.
const ASK_EVERY_SECONDS: u64 = 15;

pub(super) fn use_chores() -> Signal<Vec<Chore>> {
    let workspace = use_workspace();
    let if_admin = move || workspace.may(Manage).then(|| workspace.name());
    let requests =
        use_load_if(move || Some(ListGrantRequests { workspace: if_admin()?, pending: true }));
    let exports = use_load_if(move || if_admin().map(all_exports));
    use_every(ASK_EVERY_SECONDS, move || requests.refetch());
    Signal::derive(move || {
        let waiting = requests.with(|all| all.len() as u64).filter(|&waiting| waiting > 0);
        let requests = waiting.map(|waiting| Chore {
            name: count(waiting, "access request"),
            what: format!("{} for approval", if waiting == 1 { "waits" } else { "wait" }),
            href: workspace.href("access"),
        });
        let exports = exports.get().into_iter().flatten();
        let undecided = exports.filter(|it| it.env == workspace.env() && it.choice.is_none());
        let exports = undecided.map(|export| Chore {
            name: export.table,
            what: format!(
                "has masked columns, and isn't exported to {} until you choose clear or masked",
                export.destination
            ),
            href: workspace.href("access/masks"),
        });
        requests.into_iter().chain(exports).collect()
    })
}
