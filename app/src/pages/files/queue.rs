//! Files on their way to the server, sent one at a time.

use futures::{
    FutureExt,
    future::{AbortHandle, abortable},
};
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    upload::{MAX_UPLOAD_BYTES, SaveFile, SavedFile, UploadBytes, check_file_name},
    words::size,
};
use leptos::{prelude::*, task::spawn_local};
use send_wrapper::SendWrapper;

use crate::{
    client::{File, call, upload},
    ui::WorkspaceContext,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Stage {
    Waiting,
    Sending,
    Saving,
    /// Its bytes have arrived, but the name is taken.
    Clashing(Uuid),
    Failed(Problem),
}

#[derive(Clone)]
pub struct Transfer {
    pub id: u64,
    pub name: String,
    pub bytes: u64,
    pub sent: ArcRwSignal<u64>,
    pub stage: ArcRwSignal<Stage>,
    file: SendWrapper<File>,
}

#[derive(Clone, Copy)]
pub struct Queue {
    pub transfers: RwSignal<Vec<Transfer>>,
    workspace: WorkspaceContext,
    on_saved: Callback<SavedFile>,
    next_id: StoredValue<u64>,
    /// The transfer that is being sent.
    current: StoredValue<Option<(u64, AbortHandle)>>,
}

impl Queue {
    pub fn new(workspace: WorkspaceContext, on_saved: Callback<SavedFile>) -> Self {
        let current = StoredValue::new(None::<(u64, AbortHandle)>);
        on_cleanup(move || {
            current.try_with_value(|current| current.iter().for_each(|(_, send)| send.abort()));
        });
        let (transfers, next_id) = Default::default();
        Self { transfers, workspace, on_saved, next_id, current }
    }

    pub fn add(self, file: File) {
        let (name, bytes) = (file.name(), file.size() as u64);
        let stage = check(&name, bytes).map_or_else(Stage::Failed, |()| Stage::Waiting);
        self.next_id.update_value(|id| *id += 1);
        self.transfers.write().push(Transfer {
            id: self.next_id.get_value(),
            name,
            bytes,
            sent: ArcRwSignal::new(0),
            stage: ArcRwSignal::new(stage),
            file: SendWrapper::new(file),
        });
        self.send_next();
    }

    /// Also cancels it, if it is being sent.
    pub fn remove(self, id: u64) {
        self.transfers.try_update(|all| all.retain(|transfer| transfer.id != id));
        if let Some((_, send)) = self.current.try_get_value().flatten().filter(|(of, _)| *of == id)
        {
            send.abort();
        }
    }

    pub fn retry(self, transfer: &Transfer) {
        self.remove(transfer.id);
        self.add((*transfer.file).clone());
    }

    fn send_next(self) {
        let Some(None) = self.current.try_get_value() else { return };
        let is_waiting = |transfer: &Transfer| transfer.stage.get_untracked() == Stage::Waiting;
        let Some(transfer) = self.transfers.get_untracked().into_iter().find(is_waiting) else {
            return;
        };
        transfer.stage.set(Stage::Sending);
        let to = UploadBytes { workspace: self.workspace.name(), env: self.workspace.env() };
        let id = transfer.id;
        let (sending, handle) = abortable(async move {
            match upload(to, &transfer.file, |sent| transfer.sent.set(sent)).await {
                Ok(upload) => self.save(transfer, upload.id, false),
                Err(problem) => transfer.stage.set(Stage::Failed(problem)),
            }
        });
        self.current.set_value(Some((id, handle)));
        spawn_local(sending.map(move |_| {
            self.current.try_set_value(None);
            self.send_next();
        }));
    }

    /// With `confirm`, it takes the place of a file of its name.
    pub fn save(self, transfer: Transfer, upload: Uuid, confirm: bool) {
        let (workspace, env) = (self.workspace.name(), self.workspace.env());
        let request = SaveFile { workspace, env, name: transfer.name.clone(), upload, confirm };
        transfer.stage.set(Stage::Saving);
        spawn_local(async move {
            match call(request).await {
                Ok(saved) => {
                    self.remove(transfer.id);
                    untrack(|| self.on_saved.try_run(saved));
                }
                Err(Problem { kind: ProblemKind::NeedsConfirmation, .. }) => {
                    transfer.stage.set(Stage::Clashing(upload));
                }
                Err(problem) => transfer.stage.set(Stage::Failed(problem)),
            }
        });
    }
}

/// Refuses at once what the server would refuse after the transfer.
fn check(name: &str, bytes: u64) -> Result<()> {
    if bytes > MAX_UPLOAD_BYTES {
        let message = format!("An upload holds at most {}.", size(MAX_UPLOAD_BYTES));
        return Err(Problem::new(ProblemKind::TooLarge, message)
            .fix("Compress or split the file, or read it from S3."));
    }
    check_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_the_limit_or_with_a_wildcard_in_its_name_is_never_sent() {
        assert_eq!(check("a.csv", MAX_UPLOAD_BYTES), Ok(()));
        assert_eq!(check("a.csv", MAX_UPLOAD_BYTES + 1).unwrap_err().kind, ProblemKind::TooLarge);
        assert_eq!(check("a?.csv", 1).unwrap_err().kind, ProblemKind::Invalid);
    }
}
