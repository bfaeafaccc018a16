//! Running the command line.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_headrace");

/// Runs in a folder of the test's, which also takes what it saves, with only the variables given.
#[derive(Clone)]
pub struct Cli {
    folder: PathBuf,
    variables: BTreeMap<&'static str, String>,
    stdin: String,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Cli {
    pub fn new(folder: &Path) -> Self {
        let cli = Self { folder: folder.into(), variables: BTreeMap::new(), stdin: String::new() };
        // The default URL may be a server that isn't the test's, so an unusable one stands in.
        cli.variable("HEADRACE_URL", "none").variable("HEADRACE_CONFIG_DIR", folder.display())
    }

    pub fn variable(&self, name: &'static str, value: impl ToString) -> Self {
        let mut cli = self.clone();
        cli.variables.insert(name, value.to_string());
        cli
    }

    pub fn stdin(&self, text: impl Into<String>) -> Self {
        Self { stdin: text.into(), ..self.clone() }
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.join(name), content).unwrap();
    }

    pub async fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).current_dir(&self.folder).env_clear().envs(&self.variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        // A command that refuses its arguments reads nothing.
        let _ = child.stdin.take().unwrap().write_all(self.stdin.as_bytes()).await;
        child
    }

    /// Waits for a command, which has to end with this exit code.
    pub async fn finish(child: Child, code: i32) -> Printed {
        let ended = tokio::time::timeout(Duration::from_secs(120), child.wait_with_output());
        let Output { status, stdout, stderr } = ended.await.expect("the command ends").unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(code), "the command printed:\n{stdout}\n{stderr}");
        Printed { stdout, stderr }
    }

    /// Runs a command that has to end with this exit code.
    pub async fn run(&self, arguments: &[&str], code: i32) -> Printed {
        println!("$ headrace {arguments:?}");
        Self::finish(self.spawn(arguments).await, code).await
    }

    /// The standard output of a command that succeeds.
    pub async fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments, 0).await.stdout
    }

    /// The standard error of a command that fails.
    pub async fn fails(&self, arguments: &[&str]) -> String {
        self.run(arguments, 1).await.stderr
    }

    /// What a command prints with `--format json`.
    pub async fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(&[arguments, &["--format", "json"]].concat()).await).unwrap()
    }
}

/// Sends a signal such as `KILL` to a process that the test or its server started.
pub fn signal(process: u32, name: &str) {
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", r#"kill -s "$1" "$2""#, "kill", name, &process.to_string()]);
    assert!(kill.status().unwrap().success());
}
