//! The data directory, and the offline command that works on it.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use clap::Args;
use headrace_api::{Problem, Result, Secret, job::Storage};
use headrace_control::{
    Store, Vault,
    backup::{Found, Location, Metadata, before_upgrade},
    identity::passwords,
    random_token, read_or_create,
};

use crate::{cli, config::ConfigFile, logging};

pub const METADATA: &str = "headrace.db";
pub const KEY: &str = "secret.key";
pub const INSTALLATION: &str = "installation";
pub const KEY_VARIABLE: &str = "HEADRACE_SECRET_KEY";
const BACKUPS: &str = "backups";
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

    /// As it was given. It need not exist.
    pub fn path(&self) -> &Path {
        &self.data
    }

    /// Absolute, and without links if it exists.
    pub fn root(&self) -> Result<PathBuf> {
        let root = self.data.canonicalize().or_else(|_| std::path::absolute(&self.data));
        root.map_err(|cause| unusable(&self.data, &cause))
    }

    pub fn postgres(&self) -> Option<Location> {
        self.database_url.clone().map(Location::Postgres)
    }

    fn location(&self) -> Result<Location> {
        Ok(self.postgres().unwrap_or(Location::Sqlite(self.root()?.join(METADATA))))
    }

    /// Creates and migrates the metadata as needed.
    pub async fn open_store(&self) -> Result<Store> {
        self.back_up_before_upgrade().await?;
        match &self.database_url {
            Some(url) => Store::postgres(url).await,
            None => Store::sqlite(&self.root()?.join(METADATA)).await,
        }
    }

    /// Also refuses new metadata for a used directory, whose files upkeep would take for leftovers.
    pub async fn back_up_before_upgrade(&self) -> Result<()> {
        match before_upgrade(&self.location()?, &self.root()?.join(BACKUPS)).await? {
            Found::Earlier(copy) => logging::announce(format!(
                "The metadata is being upgraded. A copy of it as it was is in {}",
                copy.display()
            )),
            Found::Nothing if self.data.join(INSTALLATION).exists() => {
                let fix = match self.database_url {
                    Some(_) if self.data.join(METADATA).exists() => {
                        "Leave out --database-url, or first run `headrace move` with it."
                    }
                    _ => {
                        "Name its database with --database-url. If it is a backup, or a restore \
                         that did not finish, run `headrace restore` into an empty folder."
                    }
                };
                let folder = self.data.display();
                let message = format!("{folder} has been used, and its metadata is not here.");
                return Err(Problem::conflict(message).fix(fix));
            }
            Found::Nothing | Found::Current => {}
        }
        Ok(())
    }

    /// Opens metadata that exists, and changes nothing.
    pub async fn open_metadata(&self) -> Result<Metadata> {
        self.require_metadata()?;
        let mut metadata = Metadata::open(&self.location()?).await?;
        if metadata.migrations().await?.is_empty() {
            return Err(Problem::invalid("The database holds no metadata of Headrace.")
                .fix("Give this command the server's --data and --database-url."));
        }
        Ok(metadata)
    }

    fn require_metadata(&self) -> Result<()> {
        if self.database_url.is_some() || self.data.join(METADATA).exists() {
            return Ok(());
        }
        Err(Problem::invalid(format!("{} is not a Headrace data directory.", self.data.display()))
            .fix("Name the server's with --data, and add --database-url if the server has one."))
    }

    /// Refuses a database whose tables lie in another data directory. With the metadata in
    /// PostgreSQL and the tables in a bucket, any directory will do.
    pub async fn pair_with(&self, store: &Store, has_bucket: bool) -> Result<()> {
        if has_bucket && store.is_postgres() {
            return store.installation(random_token().expose()).await.map(drop);
        }
        let file = self.data.join(INSTALLATION);
        let ours = read_or_create(&file, random_token().expose())
            .map_err(|cause| unusable(&self.data, &cause))?;
        self.require_own(&store.installation(ours.trim()).await?)
    }

    pub fn require_own(&self, installation: &str) -> Result<()> {
        let ours = fs::read_to_string(self.data.join(INSTALLATION));
        if ours.is_ok_and(|ours| ours.trim() == installation) {
            return Ok(());
        }
        let message =
            format!("The metadata belongs to another data directory than {}.", self.data.display());
        Err(Problem::conflict(message).fix(
            "Name the one that it was used with, whole, with --data. Several servers can share it \
             only if its warehouse is in a bucket, which each names with --warehouse.",
        ))
    }

    /// The one that a server would use. None is made.
    pub fn secret_key(&self) -> Result<Secret> {
        let file = self.data.join(KEY);
        let key = std::env::var(KEY_VARIABLE).or_else(|_| fs::read_to_string(&file));
        key.map(Secret::from).map_err(|cause| {
            Problem::unavailable(format!("{} can't be read: {cause}.", file.display()))
                .fix(format!("Run this as the server's user, with its --data or {KEY_VARIABLE}."))
        })
    }

    pub fn open_vault(&self) -> Result<Vault> {
        match std::env::var(KEY_VARIABLE) {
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
    #[command(flatten)]
    config: ConfigFile,
    /// Who gets the new password, and becomes an enabled admin
    #[arg(long, default_value = "admin")]
    user: String,
    /// Read the new password from standard input
    #[arg(long, required = true)]
    password_stdin: bool,
}

impl Recover {
    pub async fn run(self) -> Result<()> {
        self.data.require_metadata()?;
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
