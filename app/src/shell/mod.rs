//! What surrounds every page: the top bar, the sidebar, and who is signed in.

mod account_menu;
mod doorway;
mod frame;
mod home;
mod preferences;
mod session;
mod switcher;
mod workspace;

pub use doorway::Doorway;
pub use home::HomeLayout;
pub use preferences::{Preferences, provide_preferences};
pub use session::{SignedIn, use_session};
pub use switcher::role_names;
pub use workspace::WorkspaceLayout;
