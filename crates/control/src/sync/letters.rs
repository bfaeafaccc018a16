//! Passing letters between the lead of a distributed sync and its parts.
//!
//! One letter at a time is on its way from one job to another, so a slow reader holds up the
//! sender and nothing piles up here.

use std::time::Duration;

use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{AwaitLetters, Correspondent, Letter, MAX_LETTER_BYTES, Mail, Posted, SendLetter},
    sync::MAX_CONCURRENCY,
    words::size,
};
use tokio::time::{Instant, timeout_at};

use crate::{
    Control,
    jobs::{Job, Lease, UNFINISHED},
    store::{Db, Row},
};

const PATIENCE: Duration = Duration::from_secs(5);

fn lead_of(job: &Job) -> Uuid {
    job.lead.unwrap_or(job.id)
}

/// Those that a job may write to: its lead, or its parts, as long as they have not ended.
async fn correspondents(db: &mut Db, job: &Job) -> Result<Vec<Uuid>> {
    let column = if job.lead.is_some() { "id" } else { "lead_id" };
    sql!("SELECT id FROM jobs WHERE {column} = $1 AND {UNFINISHED}", lead_of(job)).column(db).await
}

enum Slot {
    Free {
        lead: Uuid,
    },
    /// The letter before is still in it.
    Full,
    /// This letter has been sent before, or nobody is there to read it.
    Needless,
}

pub async fn send(control: Control, lease: Lease, letter: SendLetter) -> Result<Posted> {
    if letter.text.len() > MAX_LETTER_BYTES {
        let message = format!("A letter holds at most {}.", size(MAX_LETTER_BYTES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message).field("text"));
    }
    let (deadline, mut commits) = (Instant::now() + PATIENCE, control.store.commits());
    loop {
        let found = slot(&mut *control.store.read().await?, lease, &letter).await?;
        if !matches!(found, Slot::Full) {
            break;
        }
        if timeout_at(deadline, commits.changed()).await.is_err() {
            return Ok(Posted { is_taken: false });
        }
    }
    let sealed = control.vault.seal(&letter.text)?;
    let mut db = control.store.write_unsynced().await?;
    let lead = match slot(&mut db, lease, &letter).await? {
        Slot::Free { lead } => lead,
        other => return Ok(Posted { is_taken: matches!(other, Slot::Needless) }),
    };
    sql!(
        "INSERT INTO sync_letters (lead_id, sender_id, recipient_id, number, sealed)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (lead_id, recipient_id, sender_id) DO UPDATE SET number = $4, sealed = $5",
        lead,
        lease.job,
        letter.to,
        letter.number,
        sealed,
    )
    .run(&mut db)
    .await?;
    db.commit().await.map(|()| Posted { is_taken: true })
}

async fn slot(db: &mut Db, lease: Lease, letter: &SendLetter) -> Result<Slot> {
    let job = lease.running_job(db).await?;
    if !correspondents(db, &job).await?.contains(&letter.to) {
        return Ok(Slot::Needless);
    }
    let lead = lead_of(&job);
    let last = sql!(
        "SELECT number, CAST(CASE WHEN sealed IS NULL THEN 0 ELSE 1 END AS BIGINT) AS is_unread
         FROM sync_letters WHERE lead_id = $1 AND sender_id = $2 AND recipient_id = $3",
        lead,
        job.id,
        letter.to
    );
    let read = |row: &Row| Ok((row.get::<u64>("number")?, row.get::<bool>("is_unread")?));
    let (last, is_unread) = last.first(db, read).await?.unwrap_or_default();
    match letter.number.saturating_sub(last) {
        0 => Ok(Slot::Needless),
        1 if is_unread => Ok(Slot::Full),
        1 => Ok(Slot::Free { lead }),
        // Letters are not synced to disk, so a power cut may undo one.
        _ => Err(Problem::unavailable("The server has lost a letter between the job's workers.")
            .fix("Run it again.")),
    }
}

pub async fn receive(control: Control, lease: Lease, request: AwaitLetters) -> Result<Mail> {
    let AwaitLetters { from } = request;
    if from.len() > MAX_CONCURRENCY as usize {
        let message = format!("A job has at most {MAX_CONCURRENCY} parts.");
        return Err(Problem::new(ProblemKind::TooLarge, message).field("from"));
    }
    let (deadline, mut commits) = (Instant::now() + PATIENCE, control.store.commits());
    loop {
        let mut db = control.store.read().await?;
        let job = lease.running_job(&mut db).await?;
        // Asked first, so that the last letter of one that has ended is among those read next.
        let present = correspondents(&mut db, &job).await?;
        let unread = sql!(
            "SELECT * FROM sync_letters
             WHERE lead_id = $1 AND recipient_id = $2 AND sealed IS NOT NULL",
            lead_of(&job),
            job.id
        );
        let read = |row: &Row| Ok((row.get("sender_id")?, row.get("number")?, row.get("sealed")?));
        let unread: Vec<(Uuid, u64, String)> = unread.all(&mut db, read).await?;
        drop(db);
        let ended = from.iter().map(|it| it.job).filter(|it| !present.contains(it)).collect();
        let (mut mail, mut arrived) = (Mail { ended, ..Mail::default() }, Vec::new());
        for (sender, number, sealed) in unread {
            match from.iter().find(|it| it.job == sender) {
                Some(known) if number <= known.received => arrived.push(known),
                Some(_) => {
                    let text = control.vault.open(&sealed)?;
                    mail.letters.push(Letter { from: sender, number, text });
                }
                None => {}
            }
        }
        make_room(&control, &job, &arrived).await?;
        if mail != Mail::default() || timeout_at(deadline, commits.changed()).await.is_err() {
            return Ok(mail);
        }
    }
}

async fn make_room(control: &Control, job: &Job, arrived: &[&Correspondent]) -> Result<()> {
    if arrived.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write_unsynced().await?;
    for sender in arrived {
        sql!(
            "UPDATE sync_letters SET sealed = NULL
             WHERE lead_id = $1 AND recipient_id = $2 AND sender_id = $3 AND number <= $4",
            lead_of(job),
            job.id,
            sender.job,
            sender.received,
        )
        .run(&mut db)
        .await?;
    }
    db.commit().await
}
