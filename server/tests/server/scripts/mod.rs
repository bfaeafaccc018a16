//! Shell and Python nodes, on real workers.

mod processes;
mod rights;

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::PathBuf,
    process::Stdio,
};

use headrace_api::{
    Env,
    group::{CreateGroupToken, DEFAULT_GROUP},
    params::Params,
    run::{GetLog, Run, RunWorkflow},
};
use tokio::process::{Child, Command};

use crate::support::{PROGRAM, Server, User};

/// Mounts an empty folder over `$0`, and then runs its arguments as a user other than root.
const WITHOUT_FOLDER: &str =
    r#"mount -t tmpfs none "$0" && exec unshare --map-user=1 --map-group=1 "$@""#;

/// How a worker's scripts are kept from the data of the server beside it.
#[derive(Clone, Copy, PartialEq)]
enum Apart {
    /// They run as `nobody`, which takes a worker that is root.
    OtherUser,
    /// They run as the worker's user, in a mount namespace without that data.
    Namespace,
}

impl Apart {
    /// Those that the tests' user can have, the usual one first.
    fn possible() -> &'static [Self] {
        match fs::metadata("/proc/self").unwrap().uid() {
            0 => &[Self::OtherUser, Self::Namespace],
            _ => &[Self::Namespace],
        }
    }
}

/// A folder that scripts may read, with the worker's token in it.
struct Rack {
    shared: PathBuf,
    arguments: Vec<String>,
}

impl Rack {
    async fn new(server: &Server, admin: &User) -> Self {
        let token =
            admin.call(CreateGroupToken { group: DEFAULT_GROUP.into(), name: "rack".into() });
        let shared = server.folder().join("shared");
        fs::create_dir(&shared).unwrap();
        fs::write(shared.join("token"), token.await.secret.expose()).unwrap();
        fs::write(shared.join("notes"), "open to scripts\n").unwrap();
        for path in [server.folder(), shared.clone(), shared.join("token"), shared.join("notes")] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let arguments = vec![
            "worker".into(),
            format!("--server={}", server.url),
            format!("--group={DEFAULT_GROUP}"),
            format!("--token-file={}", shared.join("token").display()),
            format!("--work-dir={}", server.folder().join("work").display()),
            format!("--script-tools={}", shared.display()),
            "--slots=1".into(),
            "--allow-scripts".into(),
        ];
        Self { shared, arguments }
    }

    fn start_worker(&self, server: &Server, apart: Apart) -> Child {
        let mut command = Command::new(if apart == Apart::Namespace { "unshare" } else { PROGRAM });
        if apart == Apart::Namespace {
            command.args(["-Urm", "sh", "-c", WITHOUT_FOLDER]).arg(server.storage().root);
            command.arg(PROGRAM);
        }
        command.args(&self.arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("OF_THE_WORKER", "kept to itself");
        command.stdin(Stdio::null()).kill_on_drop(true).spawn().unwrap()
    }
}

async fn apply(user: &User, file: &str) {
    user.cli.write_file("scripts.toml", file);
    user.cli.ok(&["workflow", "apply", "scripts.toml"]).await;
}

/// Runs the workflow `scripts`, or only some of its nodes, for 5 January 2026.
async fn start(user: &User, env: Env, only: &[&str]) -> Run {
    user.call(RunWorkflow {
        workspace: user.workspace.clone(),
        env,
        workflow: "scripts".into(),
        params: Params::from([("bizdate".into(), "20260105".into())]),
        only: only.iter().map(|&node| node.into()).collect(),
        to: None,
        from: None,
    })
    .await
}

/// A node's whole log, as this user is shown it.
async fn log(user: &User, run: &Run, node: &str) -> String {
    let (mut text, mut after) = (String::new(), 0);
    loop {
        let (workspace, env, run) = (user.workspace.clone(), run.summary.env, run.summary.id);
        let page = GetLog { workspace, env, run, node: node.into(), attempt: None, after };
        let lines = user.call(page).await;
        let Some(last) = lines.last() else { return text };
        after = last.number;
        for line in lines {
            text += &format!("{}{}\n", line.message, line.row_data.unwrap_or_default());
        }
    }
}
