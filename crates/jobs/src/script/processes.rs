//! The processes below this one. It adopts their orphans, so none can slip away.

use std::{collections::HashMap, fs};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::{Pid, getpid},
};

fn status_field(process: Pid, names: &[&str]) -> Option<u64> {
    // A process chooses its name, which need not be text.
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let fields = status.lines().filter_map(|line| line.split_once(':'));
    let named = fields.filter(|(name, _)| names.contains(name));
    named.map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).sum()
}

fn descendants() -> Vec<Pid> {
    let mut children = HashMap::<u64, Vec<Pid>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|it| it.parse().ok()) else { continue };
        if let Some(parent) = status_field(Pid::from_raw(id), &["PPid"]) {
            children.entry(parent).or_default().push(Pid::from_raw(id));
        }
    }
    let (mut found, mut unvisited) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = unvisited.pop() {
        let own = children.remove(&parent.as_raw().unsigned_abs().into()).unwrap_or_default();
        found.extend(&own);
        unvisited.extend(own);
    }
    found
}

pub(super) fn signal_all(signal: Signal) {
    for process in descendants() {
        kill(process, signal).ok();
    }
}

/// What they hold in memory, but for mapped files.
pub(super) fn memory_bytes() -> u64 {
    let kibibytes = |process| status_field(process, &["RssAnon", "RssShmem"]);
    descendants().into_iter().filter_map(kibibytes).sum::<u64>() << 10
}

/// Hands over how each child has ended that has, and tells whether any is left.
pub(super) fn reap(mut ended: impl FnMut(WaitStatus)) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(status) => ended(status),
            Err(cause) => return cause != nix::Error::ECHILD,
        }
    }
}
