//! Fitting a job's work to a runner that may not share the server's disk.

use std::path::PathBuf;

use headrace_api::{
    Result, Secret, Uuid,
    job::{Place, StoredFile, Work},
};

use super::confinement;
use crate::{Control, jobs::Job, store::Db};

/// Tells whether the runner finds every file in the server's data directory.
pub(crate) async fn hand_out(
    control: &Control,
    db: &mut Db,
    job: &Job,
    work: &mut Work,
    is_on_worker: bool,
) -> Result<bool> {
    if is_on_worker {
        confinement::confine(db, job.id, work).await?;
    } else if control.settings.bucket.is_none() {
        return Ok(true);
    }
    for file in uploads_of(work) {
        file.ticket = control.vault.seal(&(job.id, file.id))?.into();
        file.path = PathBuf::new();
    }
    Ok(false)
}

/// Whether the ticket was handed out with this job for this upload.
pub(super) fn is_ticket_for(control: &Control, ticket: &Secret, job: Uuid, upload: Uuid) -> bool {
    control.vault.open::<(Uuid, Uuid)>(ticket.expose()).is_ok_and(|it| it == (job, upload))
}

fn uploads_of(work: &mut Work) -> &mut [StoredFile] {
    let place = match work {
        Work::Sync(sync) | Work::PreviewSync(sync) => &mut sync.from,
        Work::Preview { from, .. } => from,
        _ => return &mut [],
    };
    match place {
        Place::Uploads(files) => files,
        _ => &mut [],
    }
}
