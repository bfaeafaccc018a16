//! How a job reaches files that are not on its runner's disk.
//!
//! It asks for keys to each table's folder, and goes straight to the bucket with them. Where there
//! are none, and for all other files, it goes through the server.

use std::{
    fmt,
    io::{Read, Seek},
    path::PathBuf,
    str::FromStr,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Bucket, Storage};
use crate::{
    Done, Problem, Result, Secret, Uuid, access::Access::Lease, endpoint::Transfer,
    query::ExportFormat,
};

/// The header of a reply to `ReadJobFile` that gives the whole file's size.
pub const FILE_BYTES_HEADER: &str = "x-headrace-file-bytes";
const MAX_NAME_BYTES: usize = 200;

/// An open file, wherever it lies. Its calls block.
pub trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

/// A file that a server and a job hand to each other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum JobFile {
    /// One that lies directly in a table's folder, so never a part of its Delta log.
    Table {
        table: Uuid,
        name: String,
    },
    /// A statement's result.
    Rows {
        query: Uuid,
        statement: u32,
    },
    Export {
        query: Uuid,
        statement: u32,
        format: ExportFormat,
    },
    /// Those of this job.
    DirtyRows(Uuid),
    /// An upload, or the saved file that it has become.
    Upload(Uuid),
}

impl JobFile {
    /// Where it lies on a disk.
    pub fn path(&self, storage: &Storage) -> PathBuf {
        match self {
            Self::Table { table, name } => storage.table(*table).join(name),
            &Self::Rows { query, statement } => storage.result_rows(query, statement),
            &Self::Export { query, statement, format } => storage.export(query, statement, format),
            Self::DirtyRows(job) => storage.dirty_rows(*job),
            Self::Upload(id) => storage.root.join("files").join(id.to_string()),
        }
    }

    /// Its name in its folder.
    pub fn name(&self) -> String {
        let path = self.path(&Storage { root: PathBuf::new() });
        path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn parse(text: &str) -> Option<Self> {
        let is_plain = |name: &str| {
            name.len() <= MAX_NAME_BYTES
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let mut parts = text.splitn(3, '.');
        let (kind, id) = (parts.next()?, parts.next()?.parse().ok()?);
        Some(match (kind, parts.next()) {
            ("table", Some(name)) if is_plain(name) => Self::Table { table: id, name: name.into() },
            ("rows", Some(number)) => Self::Rows { query: id, statement: number.parse().ok()? },
            ("export", Some(rest)) => {
                let (number, format) = rest.split_once('.')?;
                let (statement, format) = (number.parse().ok()?, format.parse().ok()?);
                Self::Export { query: id, statement, format }
            }
            ("dirty", None) => Self::DirtyRows(id),
            ("upload", None) => Self::Upload(id),
            _ => return None,
        })
    }
}

/// It has no slash, since proxies differ on an escaped one in a path.
impl fmt::Display for JobFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table { table, name } => write!(f, "table.{table}.{name}"),
            Self::Rows { query, statement } => write!(f, "rows.{query}.{statement}"),
            Self::Export { query, statement, format } => {
                write!(f, "export.{query}.{statement}.{format}")
            }
            Self::DirtyRows(job) => write!(f, "dirty.{job}"),
            Self::Upload(id) => write!(f, "upload.{id}"),
        }
    }
}

impl FromStr for JobFile {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Problem::invalid("That is not the name of a job's file."))
    }
}

impl TryFrom<String> for JobFile {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<JobFile> for String {
    fn from(file: JobFile) -> Self {
        file.to_string()
    }
}

/// Temporary S3 credentials for one table's folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FolderKeys {
    pub bucket: Bucket,
    pub key_id: Secret,
    pub secret: Secret,
    pub token: Secret,
    /// A span, since no two machines' clocks are compared.
    pub seconds_left: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FolderAccess {
    /// Absent if the warehouse is a folder, or its store issues none.
    pub keys: Option<FolderKeys>,
}

endpoints! {
    /// Gives keys that read the data files of one of the job's tables.
    Post "/runner/folder-keys" for Lease;
    GetFolderKeys {
        table: Uuid,
        /// They also add files whose names begin with the job's id.
        to_write: bool,
        /// How long they have to last, up to an hour. Otherwise they last 7 to 15 minutes.
        seconds: Option<u64>,
    } -> FolderAccess;

    /// Gives some or all of the bytes of one of the job's files.
    Get "/runner/bytes/{file}" for Lease, Transfer::Download;
    ReadJobFile {
        #[schema(value_type = String)]
        file: JobFile,
        from: Option<u64>,
        /// The first byte that is not wanted. It may lie past the end.
        to: Option<u64>,
        /// For an upload, the one that came with the job.
        ticket: Option<Secret>,
    } -> String;

    /// Takes one of the job's files as the request's body. It is stored whole or not at all.
    Put "/runner/bytes/{file}" for Lease, Transfer::Upload;
    WriteJobFile {
        #[schema(value_type = String)]
        file: JobFile,
    } -> Done;

    /// Removes a table's file that the job has staged, and has not published.
    Delete "/runner/bytes/{file}" for Lease;
    RemoveJobFile {
        #[schema(value_type = String)]
        file: JobFile,
    } -> Done;
}
