//! Names a file of an installation, whether it lies in a data directory, a bucket or a backup.

use std::{fmt, str::FromStr};

use headrace_api::{Problem, Result, Uuid};
use headrace_control::files::Area;
use headrace_warehouse::depot::{Depot, Shelf};

use crate::files::shelf_in;

const LOG: &str = "_delta_log";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Folder {
    Table(Uuid),
    /// A table's Delta log.
    Log(Uuid),
    SavedFiles,
    DirtyRows,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub folder: Folder,
    pub name: String,
}

impl Folder {
    pub fn shelf(self, depot: &Depot) -> Shelf {
        match self {
            Self::Table(table) => depot.shelf(table),
            Self::Log(table) => depot.shelf(table).below(LOG),
            Self::SavedFiles => shelf_in(depot, Area::Uploads),
            Self::DirtyRows => shelf_in(depot, Area::DirtyRows),
        }
    }

    pub fn entry(self, name: impl ToString) -> Entry {
        Entry { folder: self, name: name.to_string() }
    }
}

/// Its path in a data directory or a backup.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        match self.folder {
            Folder::Table(table) => write!(f, "warehouse/{table}/{name}"),
            Folder::Log(table) => write!(f, "warehouse/{table}/{LOG}/{name}"),
            Folder::SavedFiles => write!(f, "files/{name}"),
            Folder::DirtyRows => write!(f, "dirty/{name}"),
        }
    }
}

impl FromStr for Entry {
    type Err = Problem;

    fn from_str(path: &str) -> Result<Self> {
        let entry = match Vec::from_iter(path.split('/'))[..] {
            [.., "" | "." | ".."] => None,
            ["warehouse", table, name] => {
                table.parse().ok().map(|it| Folder::Table(it).entry(name))
            }
            ["warehouse", table, LOG, name] => {
                table.parse().ok().map(|it| Folder::Log(it).entry(name))
            }
            ["files", name] => Some(Folder::SavedFiles.entry(name)),
            ["dirty", name] => Some(Folder::DirtyRows.entry(name)),
            _ => None,
        };
        entry.ok_or_else(|| Problem::invalid(format!("{path:?} is no path of a backup's file")))
    }
}
