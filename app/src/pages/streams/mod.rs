//! Real-time sync: the list of streams, a stream's page, and the wizard that defines one.

mod checks;
mod definition;
mod deploy;
mod list;
mod looks;
mod page;
mod trouble;
mod versions;
mod wizard;

pub use checks::failures;
pub use deploy::{plan_view, releases};
use headrace_api::{Env, endpoint::path_segment};
pub use list::StreamsPage;
pub use looks::phase_badge;
pub use page::StreamPage;
pub use trouble::{Complaint, Trouble};
pub use versions::VersionChanges;
pub use wizard::{EditStreamPage, NewStreamPage};

use crate::ui::WorkspaceContext;

/// The wizard on a stream's draft, at a step.
fn edit_href(workspace: WorkspaceContext, stream: &str, step: &str) -> String {
    workspace.href_in(Env::Dev, &format!("streams/{}/edit?step={step}", path_segment(stream)))
}
