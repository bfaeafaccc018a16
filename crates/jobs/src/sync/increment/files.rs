//! The files that no earlier run has loaded.

use std::{collections::HashMap, io::BufRead, sync::Arc};

use headrace_api::{
    Problem, ProblemKind, Result,
    job::LogEntry,
    problem::OrInternal,
    sync::{ChangedFiles, FilesRule},
    words::{count, grouped},
};
use headrace_connect::{Object, Scan};
use sha1::{Digest, Sha1};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{
    Advance, Run, Start, digest,
    seen::{self, Entry, MAX_ENTRIES},
};

const NAMED_FILES: usize = 20;

pub async fn scan(run: Run<'_>, rule: &FilesRule, start: Start<'_>) -> Result<(Scan, Advance)> {
    let mut found = run.source.find_files(&run.work.job.reader).await?;
    let (objects, stop) = (found.objects().to_vec(), run.context.stop.clone());
    let marks = spawn_blocking(move || -> Result<Vec<_>> {
        objects.iter().map(|object| entry(&**object, &stop)).collect()
    });
    let marks = marks.await.or_internal()??;
    let loaded = seen::read(run.context, run.work, start.state).await?;
    let mut loaded: HashMap<u64, u64> = loaded.into_iter().collect();
    let (mut keep, mut notes) = (Vec::new(), Vec::new());
    for (object, &(path, content)) in found.objects().iter().zip(&marks) {
        let is_wanted = match loaded.get(&path) {
            None => !start.skips_past,
            Some(&known) if known == content => false,
            Some(_) => {
                let is_loaded = loads_again(rule, start.next.appends, &object.name())?;
                let fate = if is_loaded { "is loaded again" } else { "is left out" };
                let note =
                    format!("`{}` has changed since it was loaded, and {fate}.", object.name());
                notes.extend((notes.len() < NAMED_FILES).then(|| LogEntry::warn(note)));
                is_loaded
            }
        };
        keep.push(is_wanted);
    }
    loaded.extend(marks);
    if loaded.len() > MAX_ENTRIES {
        let message = format!("A cursor remembers at most {} files.", grouped(MAX_ENTRIES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message)
            .fix("Move the loaded files away, and reset the cursor.")
            .field("increment"));
    }
    found.retain(&keep);
    notes.insert(0, LogEntry::info(in_words(found.objects(), keep.len(), start.skips_past)));
    if let Some(team) = run.team {
        found.deal(team).await?;
    }
    let is_idle = found.objects().is_empty();
    let mut scan = found.scan(run.most, run.expected).await?;
    notes.extend(scan.notes.drain(..).filter(|_| !is_idle));
    Ok((Scan { notes, ..scan }, Advance::To(start.next, loaded.into_iter().collect())))
}

/// A store that keeps no mark of a file's content has the file read for one. It blocks.
fn entry(object: &dyn Object, stop: &CancellationToken) -> Result<Entry> {
    let path = digest::of_bytes(object.address().as_bytes());
    if let Some(stamp) = object.stamp() {
        return Ok((path, digest::of_bytes(stamp.as_bytes())));
    }
    let (mut bytes, mut hasher) = (object.stream()?, Sha1::new());
    while !stop.is_cancelled() {
        let piece = bytes.fill_buf().map_err(|error| {
            error.downcast::<Problem>().unwrap_or_else(|error| Problem::internal(error.to_string()))
        })?;
        if piece.is_empty() {
            return Ok((path, digest::finish(hasher)));
        }
        hasher.update(piece);
        let length = piece.len();
        bytes.consume(length);
    }
    Err(Problem::cancelled())
}

fn loads_again(rule: &FilesRule, appends: bool, name: &str) -> Result<bool> {
    match rule.changed {
        ChangedFiles::IfMerging if appends => Err(Problem::conflict(format!(
            "`{name}` has changed since it was loaded. Appending it again could double its rows."
        ))
        .fix("Merge by key, or say what becomes of changed files: `load` or `skip`.")
        .field("increment.rule.changed")),
        changed => Ok(changed != ChangedFiles::Skip),
    }
}

fn in_words(new: &[Arc<dyn Object>], matched: usize, skips_past: bool) -> String {
    let matched = count(matched as u64, "file");
    let names: Vec<_> = new.iter().take(NAMED_FILES).map(|it| format!("`{}`", it.name())).collect();
    let more = if new.len() > NAMED_FILES { " and more" } else { "" };
    match new.len() as u64 {
        _ if skips_past => format!("First run: noting {matched} as loaded, and loading nothing."),
        0 => format!("Nothing is new among {matched}."),
        new => format!("Loading {} of {matched}: {}{more}.", grouped(new), names.join(", ")),
    }
}
