//! The data directory, and the offline command that works on it.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use clap::Args;
use headrace_api::{Problem, Result, job::Storage};
use headrace_control::{Store, Vault, identity::passwords, random_token, read_or_create};

use crate::cli;

const METADATA: &str = "headrace.db";
const KEY: &str = "secret.key";
const INSTALLATION: &str = "installation";
const LOCK: &str = "server.lock";

#[derive(Args)]
pub struct DataDir {
    /// The folder that holds the metadata, the tables and the key to the secrets
    #[arg(long, env = "HEADRACE_DATA", value_name = "DIR", default_value = "data")]
    data: PathBuf,
    /// Keep the metadata in PostgreSQL rather than in the data directory
    #[arg(long, env = "HEADRACE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl DataDir {
    /// Creates the directory if need be, and keeps other servers out until the file is dropped.
    pub fn lock(&self) -> Result<(Storage, File)> {
        let prepare = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.data)?;
            let storage = Storage { root: self.data.canonicalize()? };
            fs::create_dir_all(storage.warehouse())?;
            fs::create_dir_all(storage.all_scratch())?;
            File::open(&storage.root)?.sync_all()?;
            Ok((storage, File::create(self.data.join(LOCK))?))
        };
        let (storage, lock) = prepare().map_err(|cause| unusable(&self.data, &cause))?;
        match lock.try_lock() {
            Ok(()) => Ok((storage, lock)),
            Err(TryLockError::Error(cause)) => Err(unusable(&self.data, &cause)),
            Err(TryLockError::WouldBlock) => Err(Problem::conflict(format!(
                "Another server is using {}.",
                storage.root.display()
            ))
            .fix("Stop it, or choose another folder with --data.")),
        }
    }

    pub async fn open_store(&self) -> Result<Store> {
        match &self.database_url {
            Some(url) => Store::postgres(url).await,
            None => {
                let folder =
                    self.data.canonicalize().map_err(|cause| unusable(&self.data, &cause))?;
                Store::sqlite(&folder.join(METADATA)).await
            }
        }
    }

    /// Refuses a database whose tables lie in another data directory.
    pub async fn pair_with(&self, store: &Store) -> Result<()> {
        let file = self.data.join(INSTALLATION);
        let ours = read_or_create(&file, random_token().expose())
            .map_err(|cause| unusable(&self.data, &cause))?;
        if store.installation(ours.trim()).await? == ours.trim() {
            return Ok(());
        }
        let message =
            format!("The metadata belongs to another data directory than {}.", self.data.display());
        Err(Problem::conflict(message)
            .fix("Name the one that it was used with, whole, with --data."))
    }

    pub fn open_vault(&self) -> Result<Vault> {
        match std::env::var("HEADRACE_SECRET_KEY") {
            Ok(key) => Vault::with_key(&key.into()),
            Err(_) => Vault::with_key_file(&self.data.join(KEY)),
        }
    }
}

fn unusable(folder: &Path, cause: &io::Error) -> Problem {
    Problem::unavailable(format!("The data directory {} can't be used: {cause}.", folder.display()))
        .fix("Check its permissions, or choose another with --data.")
}

#[derive(Args)]
pub struct Recover {
    #[command(flatten)]
    data: DataDir,
    /// Who gets the new password, and becomes an enabled admin
    #[arg(long, default_value = "admin")]
    user: String,
    /// Read the new password from standard input
    #[arg(long, required = true)]
    password_stdin: bool,
}

impl Recover {
    pub async fn run(self) -> Result<()> {
        let DataDir { data, database_url } = &self.data;
        if database_url.is_none() && !data.join(METADATA).exists() {
            return Err(Problem::invalid(format!(
                "{} is not a Headrace data directory.",
                data.display()
            ))
            .fix("Name the server's with --data, and add --database-url if the server has one."));
        }
        let password = cli::password_from_stdin()?;
        let store = self.data.open_store().await?;
        passwords::recover(&store, &self.user, password).await?;
        store.close().await;
        eprintln!(
            "`{}` is an admin with the new password. Their sessions and tokens have ended.",
            self.user
        );
        Ok(())
    }
}
