//! Tying a warehouse to its metadata. With any other, tables would be missing, and upkeep would
//! remove files that are in use.

use headrace_api::{Problem, Result, Uuid};
use headrace_control::{
    Store,
    warehouse::{LOCAL, address},
};
use headrace_warehouse::depot::object_store::{Error, ObjectStoreExt, PutMode, path::Path};

use super::Opened;

/// Holds the id of the installation that the warehouse belongs to.
const MARK: &str = "_installation";
/// Besides the tables' folders, those from which upkeep removes what it does not know.
const SWEPT: [&str; 3] = ["_scratch", "_dirty", "_files"];

/// New metadata takes the warehouse that it is first started with.
pub async fn pair(store: &Store, opened: Option<&Opened>) -> Result<()> {
    let bucket = opened.map(|opened| &opened.bucket);
    let (installation, recorded) = store.warehouse().await?;
    let recorded = match recorded {
        Some(recorded) => recorded,
        None => {
            if let Some(opened) = opened {
                if opened.owner().await?.is_none() {
                    opened.require_empty().await?;
                }
                opened.claim(&installation).await?;
            }
            store.settle_warehouse(bucket).await?
        }
    };
    if recorded != address(bucket) {
        return Err(elsewhere(&recorded, &address(bucket)));
    }
    let Some(opened) = opened else { return Ok(()) };
    match opened.owner().await? {
        Some(owner) if owner == installation => Ok(()),
        Some(_) => Err(opened.taken()),
        None => Err(opened
            .unfit(&format!(
                "it lacks the file {MARK}, so this installation's tables are not there"
            ))
            .fix("Check --s3-endpoint. If the bucket has been emptied, restore a backup.")),
    }
}

pub fn elsewhere(recorded: &str, named: &str) -> Problem {
    let place = |address| if address == LOCAL { "the data directory" } else { address };
    let fix = match recorded {
        LOCAL => "Leave out --warehouse, or first move the tables with `headrace move`.".into(),
        url => format!("Start with --warehouse {url}."),
    };
    let (recorded, named) = (place(recorded), place(named));
    Problem::conflict(format!("This installation's warehouse is in {recorded}, not in {named}."))
        .fix(fix)
}

impl Opened {
    /// Refuses a prefix that has any of an installation's files. Others there are left alone.
    pub async fn require_empty(&self) -> Result<()> {
        let top = self.store.list_with_delimiter(None).await.map_err(self.refusal("list files"))?;
        let mut folders = top.common_prefixes.iter().filter_map(Path::filename);
        let is_used = folders.any(|name| SWEPT.contains(&name) || name.parse::<Uuid>().is_ok());
        if is_used || self.owner().await?.is_some() { Err(self.taken()) } else { Ok(()) }
    }

    /// Marks the warehouse as an installation's, unless it is another's.
    pub async fn claim(&self, installation: &str) -> Result<()> {
        let content = installation.to_owned().into();
        match self.store.put_opts(&MARK.into(), content, PutMode::Create.into()).await {
            Ok(_) => Ok(()),
            Err(Error::AlreadyExists { .. }) => match self.owner().await? {
                Some(owner) if owner == installation => Ok(()),
                _ => Err(self.taken()),
            },
            Err(error) => Err(self.refusal("write a file")(error)),
        }
    }

    /// Takes the mark off again, for a claim that came to nothing.
    pub async fn release(&self) -> Result<()> {
        self.store.delete(&MARK.into()).await.map_err(self.refusal("remove a file"))
    }

    async fn owner(&self) -> Result<Option<String>> {
        self.note(MARK).await
    }

    /// The text of a small file at the top of the warehouse, if it is there.
    pub(super) async fn note(&self, name: &str) -> Result<Option<String>> {
        let read = async { self.store.get(&name.into()).await?.bytes().await };
        match read.await {
            Ok(text) => Ok(Some(String::from_utf8_lossy(&text).trim().into())),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.refusal("read a file")(error)),
        }
    }

    fn taken(&self) -> Problem {
        self.unfit("it belongs to another installation")
            .fix("Choose an unused prefix, or start with that installation's metadata.")
    }
}
