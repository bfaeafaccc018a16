//! Who reads what: requests, grants, masks, and the exports of masked columns.

mod decision;
mod entries;
mod exports;
mod grant_dialog;
mod grants;
mod mask_dialog;
mod masks;
mod policies;
mod reach;
mod request_dialog;
mod requests;
mod suggestions;
mod tab;
mod terms;

pub use entries::{Entry, entries};
pub use exports::{ExportReview, all_exports};
pub use grants::GrantsPage;
use leptos::prelude::*;
use leptos_router::components::{A, Outlet};
pub use mask_dialog::MethodFields;
pub use masks::MasksPage;
pub use policies::{Policies, TableMarks, column_marks};
pub use reach::ReachPage;
pub use request_dialog::{RequestButton, RequestOffer};
pub use requests::RequestsPage;
pub use tab::access_tab;

use crate::ui::{PageHeader, toast, use_workspace};

#[component]
pub fn AccessLayout() -> impl IntoView {
    let workspace = use_workspace();
    view! {
        <div class="page">
            <PageHeader
                title="Access"
                description="Grants open production's tables. Masks hold in both environments."
            />
            <nav class="tabs" aria-label="Access">
                <A href=workspace.href("access") exact=true>
                    "Requests"
                </A>
                <A href=workspace.href("access/grants")>"Grants"</A>
                <A href=workspace.href("access/masks")>"Masks"</A>
            </nav>
            <Outlet />
        </div>
    }
    .into_any()
}

/// The ways in which a dialog ends.
#[derive(Clone, Copy)]
struct Ending {
    close: Callback<()>,
    /// Takes the sentence that confirms the change.
    done: Callback<String>,
}

impl Ending {
    /// For the dialog that is open while `task` has a value.
    fn of<T: Send + Sync + 'static>(task: RwSignal<Option<T>>, on_change: Callback<()>) -> Self {
        let done = move |message: String| {
            task.set(None);
            on_change.run(());
            toast(message);
        };
        Self { close: Callback::new(move |()| task.set(None)), done: Callback::new(done) }
    }
}
