//! A distributed sync: its lead job, and the parts that read for it on other workers.
//!
//! Workers can't reach each other, so the server passes letters between a lead and its parts. It
//! keeps them sealed and doesn't read them. Each of these calls is safe to repeat.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Uuid, access::Access::Lease};

pub const MAX_LETTER_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recruits {
    /// The name of the lead's worker.
    pub own_worker: String,
    pub parts: Vec<Recruit>,
}

/// A job that is queued for one worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recruit {
    pub job: Uuid,
    pub worker: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Letter {
    pub from: Uuid,
    /// Counts one job's letters to another, from 1.
    pub number: u64,
    pub text: String,
}

/// A job whose letters and whose end are awaited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Correspondent {
    pub job: Uuid,
    /// The number of its last letter that has arrived, or 0.
    pub received: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mail {
    pub letters: Vec<Letter>,
    /// These have ended, and no letter of theirs follows.
    pub ended: Vec<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Posted {
    /// If not, the letter before it is still unread, and this one has to be sent again.
    pub is_taken: bool,
}

endpoints! {
    /// Stops a sync's parts, and queues a new one on each of up to `most` other workers of its
    /// group that have a free slot.
    Post "/runner/parts" for Lease;
    RecruitParts { most: u32 } -> Recruits;

    /// Leaves a letter for a job's lead or for one of its parts. It waits a while for room.
    Post "/runner/parts/send" for Lease;
    SendLetter { to: Uuid, number: u64, text: String } -> Posted;

    /// Waits a while for the next letters from these jobs, or for one of them to end.
    Post "/runner/parts/receive" for Lease;
    AwaitLetters { from: Vec<Correspondent> } -> Mail;
}
