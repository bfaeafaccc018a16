//! Gives up all but what a script may have, and becomes its interpreter.
//!
//! Landlock closes every path that is not opened here, for this process and all that it starts.
//! It also keeps them from the memory and the environment of any other process, even the same
//! user's. Of `/proc` only what describes the machine is open, since command lines hold secrets.

use std::{
    fs::{self, File},
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use headrace_api::{Problem, Result, script::Language};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};
use nix::unistd::{Gid, Uid, setgid, setgroups, setsid, setuid};

use super::{
    Launch, Sandbox, THIS_PROGRAM,
    folder::{self, other_user},
    needs_linux, not_started,
};

/// An older kernel enforces the part of it that it knows.
const RULES: ABI = ABI::V6;

const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /usr /opt /etc /etc/resolv.conf /nix/store \
    /sys/devices/system /sys/fs/cgroup /proc/cpuinfo /proc/meminfo /proc/loadavg /proc/stat \
    /proc/uptime /proc/version";
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Where the installation's own settings and keys usually lie.
const SETTINGS: &str = "/etc/headrace";
const PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// A data directory has at least one of these.
const SERVER_FILES: [&str; 4] = ["installation", "server.lock", "secret.key", "headrace.db"];

/// Returns only if the script can't be started.
pub(super) fn enter(launch: &Launch, folder: &Path) -> Result<()> {
    // Made first, while the worker's user can still open every path.
    let rules = rules(launch, folder).map_err(|cause| not_started(&cause))?;
    leave_worker().map_err(|cause| not_started(&cause))?;
    refuse_beside_data(&launch.data_dirs)?;
    let status = rules.restrict_self().map_err(|cause| not_started(&cause))?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(needs_linux());
    }
    // Standard error is the script's from here on, so a failure goes to a copy of it.
    let warden = io::stderr().as_fd().try_clone_to_owned().map_err(|cause| not_started(&cause))?;
    let problem = become_interpreter(launch, folder);
    nix::unistd::dup2_stderr(warden).ok();
    Err(problem)
}

/// Leaves its terminal, and root.
fn leave_worker() -> nix::Result<()> {
    setsid()?;
    let Some(user) = other_user() else { return Ok(()) };
    setgroups(&[])?;
    setgid(Gid::from_raw(user))?;
    setuid(Uid::from_raw(user))
}

/// Goes by the files' permissions alone: Landlock doesn't keep their owner from changing those,
/// nor from using a database's socket.
fn refuse_beside_data(data_dirs: &[PathBuf]) -> Result<()> {
    let is_open =
        |folder: &&PathBuf| SERVER_FILES.iter().any(|it| File::open(folder.join(it)).is_ok());
    let Some(folder) = data_dirs.iter().find(is_open) else { return Ok(()) };
    Err(Problem::forbidden(format!(
        "Scripts on this worker would run as a user who can read the server's data directory {}.",
        folder.display()
    ))
    .fix(
        "Start the worker on another machine, in a container without that directory, or as \
         another user, and keep the directory its owner's alone (chmod 700).",
    ))
}

fn rules(launch: &Launch, folder: &Path) -> Result<RulesetCreated, RulesetError> {
    let Sandbox { tools, readable, writable, private, .. } = &launch.sandbox;
    // Other jobs' folders lie beside this one.
    let others = [Path::new(SETTINGS), folder.parent().unwrap_or(folder)];
    let closed = private.iter().chain(&launch.data_dirs).map(PathBuf::as_path).chain(others);
    let closed = Vec::from_iter(closed.filter_map(|path| path.canonicalize().ok()));
    let system = SYSTEM.split_whitespace().map(Path::new);
    let readable = system.chain(tools.iter().chain(readable).map(PathBuf::as_path));
    let mut readable = except(readable, &closed);
    readable.extend([folder.into(), THIS_PROGRAM.into()]);
    let mut writable = except(writable.iter().map(PathBuf::as_path), &closed);
    writable.push(folder::home(folder));

    let contents = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
    // Python's locks are files here. Unlisted, their random names stay each job's own.
    let locks = contents | AccessFs::MakeReg | AccessFs::RemoveFile;
    Ruleset::default()
        .handle_access(AccessFs::from_all(RULES))?
        .scope(Scope::from_all(RULES))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(RULES)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(RULES)))?
        .add_rules(path_beneath_rules(DEVICES, contents))?
        .add_rules(path_beneath_rules(["/dev/shm"], locks))
}

/// Rules can only open, so a folder with something closed in it is replaced by its other entries.
fn except<'a>(paths: impl Iterator<Item = &'a Path>, closed: &[PathBuf]) -> Vec<PathBuf> {
    let mut unsorted = Vec::from_iter(paths.filter_map(|path| path.canonicalize().ok()));
    let mut open = Vec::new();
    while let Some(path) = unsorted.pop() {
        if !closed.iter().any(|it| it.starts_with(&path)) {
            open.push(path);
        } else if !closed.contains(&path) {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            // A link opens nothing: what counts is where it leads.
            let own = entries.filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()));
            unsorted.extend(own.map(|entry| entry.path()));
        }
    }
    open
}

fn become_interpreter(launch: &Launch, folder: &Path) -> Problem {
    let (program, options): (_, &[_]) = match launch.language {
        Language::Shell => ("bash", &["-e", "-u", "-o", "pipefail"]),
        Language::Python => ("python3", &["-u"]),
    };
    let tools = launch.sandbox.tools.iter().flat_map(|tool| [tool.join("bin"), tool.clone()]);
    let path = [folder::bin(folder)].into_iter().chain(tools).chain(PATH.map(PathBuf::from));
    let path = match std::env::join_paths(path) {
        Ok(path) => path,
        Err(cause) => return not_started(&cause),
    };
    let home = folder::home(folder);
    let cause = Command::new(program)
        .args(options)
        .arg(folder::code(folder, launch.language))
        .args(&launch.args)
        .envs(&launch.variables)
        .envs([("HOME", &home), ("TMPDIR", &home)])
        .env("PATH", path)
        .current_dir(&home)
        .stdin(Stdio::null())
        .stderr(io::stdout())
        .exec();
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
            Problem::unavailable(format!("The worker has no `{program}` that scripts may run."))
                .fix("Install it under /usr, or name its folder with --script-tools.")
        }
        io::ErrorKind::ArgumentListTooLong | io::ErrorKind::InvalidInput => not_started(&cause)
            .fix("Keep its parameters below 128 KiB together, and without NUL characters."),
        _ => not_started(&cause),
    }
}
