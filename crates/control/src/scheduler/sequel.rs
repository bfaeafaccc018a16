//! Moving an instance on whose held batch has been published.

use headrace_api::{Result, Uuid, instance::Action};
use headrace_schedule::decide::Status;

use super::Slice;
use crate::store::Db;

pub(crate) enum Sequel {
    /// The batch was all of its work.
    Succeed { rows: u64 },
    /// A new attempt does what is left. It is no rerun, so nothing that has landed is done again.
    Resume,
}

/// Leaves alone an instance that someone has stopped or set to success.
pub(crate) async fn go_on(db: &mut Db, instance: Uuid, sequel: Sequel, by: &str) -> Result<()> {
    let mut slice = Slice::new();
    slice.load_ids(db, vec![instance]).await?;
    if !slice.board.has(instance) || slice.board.get(instance).status != Status::Failed {
        return Ok(());
    }
    slice.trace(instance).acted_by = Some(by.into());
    match sequel {
        Sequel::Succeed { rows } => {
            slice.board.act(instance, Action::SetSuccess);
            slice.trace(instance).rows_written = rows;
        }
        Sequel::Resume => {
            slice.board.act(instance, Action::Rerun);
            let trace = slice.trace(instance);
            (trace.job, trace.rerun_by) = (None, None);
            trace.note = Some(format!("It goes on after the batch that {by} has published."));
        }
    }
    slice.save(db).await
}
