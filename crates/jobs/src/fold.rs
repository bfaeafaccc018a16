//! Writes a captured table's state as a checkpoint, on one thread so that users' jobs keep the others.

use headrace_api::{
    Result, Uuid,
    job::{CaptureFiles, Folded},
    problem::OrInternal,
};
use headrace_warehouse::capture::{Folder, State, Workbench};

use crate::Context;

pub(crate) async fn run(context: &Context, files: CaptureFiles, into: Uuid) -> Result<Folded> {
    let state = State::of(&Workbench::new(&context.storage, context.job, &context.stop), &files);
    tokio::task::spawn_blocking(move || state.fold(Folder::Table(into))).await.or_internal()?
}
