//! A `headrace serve` of a test's own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use chrono::{TimeDelta, Utc};
use headrace_api::{Timestamp, Uuid, account::LogIn, job::Storage};
use headrace_client::Client;
use headrace_testkit::eventually;
use tempfile::TempDir;

use super::{
    Cli, User, bucket::TestBucket, command::PROGRAM, password_of, postgres::Database,
    required_variable,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Store {
    #[default]
    Sqlite,
    Postgres,
}

#[derive(Default)]
pub struct Launch {
    pub store: Store,
    /// Keeps the warehouse on MinIO.
    pub on_bucket: bool,
    /// Keeps it in the data directory, even when all other tests run on MinIO.
    pub on_disk: bool,
    /// Starts without an admin.
    pub needs_setup: bool,
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// A program and its arguments, which ends by becoming the server.
    pub wrapper: Vec<String>,
}

/// Killed when dropped, and its files removed.
pub struct Server {
    pub url: String,
    launch: Launch,
    process: Option<Child>,
    postgres: Option<Database>,
    bucket: Option<TestBucket>,
    folder: TempDir,
}

impl Server {
    pub async fn start(store: Store) -> Self {
        Self::launch(Launch { store, ..Launch::default() }).await
    }

    /// For a test that handles the data directory's files.
    pub async fn on_disk(store: Store) -> Self {
        Self::launch(Launch { store, on_disk: true, ..Launch::default() }).await
    }

    pub async fn launch(mut launch: Launch) -> Self {
        let has_own = launch.on_disk || launch.arguments.iter().any(|word| word == "--warehouse");
        launch.on_bucket |= TestBucket::is_for_all() && !has_own;
        let mut server = Self::unstarted(launch).await;
        server.start_again().await;
        server
    }

    /// Its database and its bucket are empty, and it has no data directory yet.
    pub async fn unstarted(launch: Launch) -> Self {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let postgres = match launch.store {
            Store::Sqlite => None,
            Store::Postgres => Some(Database::create().await),
        };
        let bucket = match launch.on_bucket {
            true => Some(TestBucket::create().await),
            false => None,
        };
        let folder = tempfile::tempdir().unwrap();
        Self { url: String::new(), launch, process: None, postgres, bucket, folder }
    }

    /// Starts on the same data and a new port.
    pub async fn start_again(&mut self) {
        let mut words = self.launch.wrapper.iter().map(String::as_str).chain([PROGRAM]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(["serve", "--listen", "127.0.0.1:0"]);
        command.args(self.data_arguments()).args(&self.launch.arguments);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HEADRACE_TEST_CLOCK", self.clock_file());
        command.args(self.bucket.iter().flat_map(TestBucket::arguments));
        command.envs(self.bucket.iter().flat_map(TestBucket::variables));
        command.envs(self.launch.variables.clone());
        if !self.launch.needs_setup {
            command.env("HEADRACE_ADMIN_PASSWORD", password_of("admin"));
        }
        let log = File::create(self.folder().join("server.log")).unwrap();
        self.process = Some(command.stdin(Stdio::null()).stderr(log).spawn().unwrap());
        let ready = self.printed_after("Headrace is ready at ").await;
        // A log in JSON goes on after it.
        self.url = ready.split('"').next().unwrap().into();
    }

    /// Waits for a line of the log that holds `marker`, and gives the rest of it.
    pub async fn printed_after(&mut self, marker: &str) -> String {
        let mut found = None;
        eventually(&format!("the server prints `{marker}`"), async || {
            assert_eq!(self.process.as_mut().unwrap().try_wait().unwrap(), None, "it has ended");
            let log = self.log();
            let line = log.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            found = line.map(|(line, _)| line.to_owned());
            found.is_some()
        })
        .await;
        found.unwrap()
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// Asks it to stop, as a service manager does.
    pub fn terminate(&self) {
        super::signal(self.process_id(), "TERM");
    }

    pub async fn ended(&mut self) -> std::process::ExitStatus {
        let process = self.process.as_mut().unwrap();
        eventually("the server has ended", async || process.try_wait().unwrap().is_some()).await;
        process.wait().unwrap()
    }

    /// Ends the server as `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    pub fn clock_file(&self) -> PathBuf {
        self.folder().join("clock")
    }

    /// Sets the server's clock, which goes on from there, also through a restart. The scheduler
    /// notices within a second.
    pub fn set_clock(&self, time: Timestamp) {
        let draft = self.clock_file().with_extension("new");
        fs::write(&draft, (time - Utc::now()).num_milliseconds().to_string()).unwrap();
        fs::rename(draft, self.clock_file()).unwrap();
    }

    pub fn move_clock(&self, by: TimeDelta) {
        let lead = fs::read_to_string(self.clock_file()).map_or(0, |lead| lead.parse().unwrap());
        self.set_clock(Utc::now() + TimeDelta::milliseconds(lead) + by);
    }

    /// The process ids of the server's children.
    pub fn runners(&self) -> Vec<u32> {
        children_of(self.process.as_ref().unwrap().id())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("server.log")).unwrap_or_default()
    }

    /// For the test's own files too.
    pub fn folder(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap()
    }

    pub fn storage(&self) -> Storage {
        Storage { root: self.folder().join("data") }
    }

    /// What tells `serve` and `recover` where the installation is.
    pub fn data_arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--data".into(), self.storage().root.display().to_string()];
        if let Some(database) = &self.postgres {
            arguments.extend(["--database-url".into(), database.url.clone()]);
        }
        arguments
    }

    pub fn has_bucket(&self) -> bool {
        self.bucket.is_some()
    }

    /// Runs a command that works directly on its installation, and gives what that says.
    pub async fn offline(&self, words: &[&str], code: i32) -> String {
        let mut place = self.data_arguments();
        place.extend(self.bucket.iter().flat_map(TestBucket::arguments));
        let keys = self.bucket.iter().flat_map(TestBucket::variables);
        let cli = keys.fold(self.cli(), |cli, (name, value)| cli.variable(name, value));
        let words = Vec::from_iter(words.iter().copied().chain(place.iter().map(String::as_str)));
        cli.run(&words, code).await.stderr
    }

    pub fn bucket(&self) -> &TestBucket {
        self.bucket.as_ref().expect("its warehouse is in a bucket")
    }

    /// A table's folder, to read. From a bucket it is a copy of this moment.
    pub fn table_folder(&self, table: Uuid) -> PathBuf {
        let Some(bucket) = &self.bucket else { return self.storage().table(table) };
        let copy = self.folder().join("copies").join(table.to_string());
        bucket.copy_table(table, &copy);
        copy
    }

    /// Python, about to run a script whose first argument is a table's folder, wherever that is.
    pub fn python_on(&self, table: Uuid, script: &str) -> tokio::process::Command {
        let mut python = tokio::process::Command::new(required_variable("HEADRACE_TEST_PYTHON"));
        python.args(["-X", "utf8", "-c", script]);
        match &self.bucket {
            None => python.arg(self.storage().table(table)),
            Some(bucket) => python
                .arg(format!("{}/{table}", bucket.place().url()))
                .env_clear()
                .envs(bucket.variables())
                .envs([("AWS_ALLOW_HTTP", "true"), ("AWS_EC2_METADATA_DISABLED", "true")]),
        };
        python
    }

    /// The Parquet files in a table's folder, whether published or not.
    pub fn data_files(&self, table: Uuid) -> Vec<PathBuf> {
        let mut files = files_under(&self.table_folder(table));
        files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        files
    }

    /// How many jobs' dirty rows are kept.
    pub async fn dirty_row_files(&self) -> usize {
        match &self.bucket {
            None => files_under(&self.storage().all_dirty_rows()).len(),
            Some(it) => it.keys().await.iter().filter(|key| key.starts_with("_dirty/")).count(),
        }
    }

    /// All that the installation has stored or logged, as text.
    pub async fn everything_kept(&self) -> String {
        let mut text = self.log();
        for bytes in files_under(&self.storage().root).iter().flat_map(fs::read) {
            text += &String::from_utf8_lossy(&bytes);
        }
        if let Some(database) = &self.postgres {
            text += &database.dump().await;
        }
        text
    }

    pub fn signed_out(&self) -> Client {
        Client::new(&self.url).unwrap()
    }

    /// The command line, with the server's URL and no token.
    pub fn cli(&self) -> Cli {
        Cli::new(&self.folder()).variable("HEADRACE_URL", &self.url)
    }

    pub async fn log_in(&self, name: &str) -> User {
        let password = password_of(name).into();
        let request = LogIn { user: name.into(), password, token_name: "tests".into() };
        User::new(self, name, self.signed_out().call(&request).await.unwrap().secret)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

pub(super) fn children_of(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let children = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("children"));
    let ids: String = threads.unwrap().flatten().flat_map(children).collect();
    ids.split_whitespace().map(|id| id.parse().unwrap()).collect()
}

/// At any depth, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}
