//! The files that servers and jobs hand to each other, and which of them a lease opens.

pub mod admit;
pub(crate) mod confinement;
mod expiry;
mod handing;

pub(crate) use expiry::{expire, remove_spent_uploads};
pub(crate) use handing::hand_out;
use headrace_api::{
    Result,
    job::{JobFile, Seekable},
    problem::OrInternal,
};
use tokio::task::spawn_blocking;

use crate::Control;

/// The kinds of file that are kept beside the tables. Each entry's name begins with an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Area {
    /// A folder for each query, with its results and exports.
    Results,
    /// By job.
    DirtyRows,
    /// Uploads and saved files.
    Uploads,
}

/// Keeps them where every server finds them. Its calls block.
pub trait KeptFiles: Send + Sync {
    /// Absent if there is no such file.
    fn open(&self, file: &JobFile) -> Result<Option<Box<dyn Seekable>>>;
    fn size(&self, file: &JobFile) -> Result<Option<u64>>;
    /// Makes a file survive a power cut.
    fn secure(&self, file: &JobFile) -> Result<()>;
    /// The names of an area's entries.
    fn list(&self, area: Area) -> Result<Vec<String>>;
    /// Removes an entry with all that it holds, unless it is gone.
    fn remove(&self, area: Area, name: &str) -> Result<()>;
    /// Removes what is left of the uploads that a crash has cut short.
    fn remove_unfinished(&self) -> Result<()>;
}

/// Makes calls to the kept files on a thread that may block.
pub async fn with_kept<T: Send + 'static>(
    control: &Control,
    calls: impl FnOnce(&dyn KeptFiles) -> Result<T> + Send + 'static,
) -> Result<T> {
    let kept = control.settings.kept.clone();
    spawn_blocking(move || calls(&*kept)).await.or_internal()?
}
