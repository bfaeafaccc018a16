//! The Operation Center: runs, the grid, backfills, and the panel of one instance. Studio and the
//! overview show runs with the same parts.

mod axis;
mod backfill;
mod cells;
mod copies;
mod dirty;
mod footer;
mod gantt;
mod grid;
mod header;
mod instance;
mod list;
mod log;
mod node_table;
mod page;
mod progress;

pub use axis::{Axis, Span};
pub use backfill::{BackfillButton, BackfillPage, BackfillsPage};
pub use grid::GridPage;
pub use instance::{
    ActionDialog, RerunFailedDialog, action_label, full_name, instance_href, time_of_day,
};
pub use list::{RunsPage, kind_of_run};
pub use log::{LogPanel, Splitter};
pub use page::{InstancePage, RunPage};
pub use progress::{Elapsed, StopButton, use_run};
