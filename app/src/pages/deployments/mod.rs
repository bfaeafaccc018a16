//! Versions of workflows, and putting them and streams into production.

mod button;
mod changes;
mod compare;
mod data_diffs;
mod detail;
mod dialog;
mod list;
mod plan;
mod versions;
pub mod words;

pub use button::{DeployButton, Save};
pub use changes::ChangeList;
pub use detail::DeploymentPage;
use headrace_api::{Uuid, deploy::DeploymentState};
use leptos::prelude::*;
pub use list::DeploymentsPage;
pub use versions::{VersionsPanel, version_line};

use crate::ui::{Badge, Glyph, Icon, use_workspace};

fn state_badge(state: DeploymentState) -> AnyView {
    let (tone, text) = words::state_looks(state);
    view! { <Badge tone>{text}</Badge> }.into_any()
}

pub fn pending_notice(deployment: Uuid, text: &'static str) -> AnyView {
    view! {
        <div class="notice" data-tone="warn">
            <Icon glyph=Glyph::Clock />
            <p>
                {text} " "
                <a href=use_workspace().href_to("deployments", deployment)>"Open the request"</a>
            </p>
        </div>
    }
    .into_any()
}
