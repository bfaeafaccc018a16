//! Fitting a job's work to a runner that may not share the server's disk.

use std::path::PathBuf;

use headrace_api::{
    Result, Secret, Uuid,
    job::{Place, StoredFile, Work},
};

use super::confinement::{self, Confinement};
use crate::{Control, jobs::Job};

pub(crate) struct Handed {
    /// Whether the runner finds every file in the server's data directory.
    pub shares_disk: bool,
    /// To be stored with the lease.
    pub confined: Option<Confinement>,
}

pub(crate) fn hand_out(
    control: &Control,
    job: &Job,
    work: &mut Work,
    is_on_worker: bool,
) -> Result<Handed> {
    if !is_on_worker && control.settings.bucket.is_none() {
        return Ok(Handed { shares_disk: true, confined: None });
    }
    for file in uploads_of(work) {
        file.ticket = control.vault.seal(&(job.id, file.id))?.into();
        file.path = PathBuf::new();
    }
    Ok(Handed { shares_disk: false, confined: confinement::of(work).filter(|_| is_on_worker) })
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
