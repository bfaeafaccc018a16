//! Deletion vectors: the rows of a file that are no longer in the table.

use std::sync::Arc;

use headrace_api::{Problem, Result, Uuid};
use roaring::RoaringTreemap;

use super::{Table, actions::DeletionVector};
use crate::file::Object;

/// Starts a 64-bit Roaring bitmap in the portable format.
const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
/// A UUID's length in Z85.
const ID_CHARS: usize = 20;
const MAX_BYTES: u32 = 64 << 20;

pub struct Deletions {
    vector: Box<DeletionVector>,
    /// Unless the log itself holds them.
    file: Option<Arc<dyn Object>>,
}

impl Deletions {
    pub(super) fn new(vector: Box<DeletionVector>, table: &Table) -> Result<Self> {
        let text = &vector.path_or_inline_dv;
        let path = match vector.storage_type.as_str() {
            "i" => return Ok(Self { vector, file: None }),
            "u" => path_by_id(text).ok_or_else(|| super::damaged(&table.folder))?,
            _ => super::decoded(text),
        };
        let file = (table.locate)(vec![(table.path_of(&path)?, 0)])?.pop();
        Ok(Self { vector, file })
    }

    /// Counting from 0. `of` is the data file's name.
    pub fn rows(&self, of: &str) -> Result<RoaringTreemap> {
        let DeletionVector { path_or_inline_dv, offset, size_in_bytes, cardinality, .. } =
            &*self.vector;
        let bytes = match &self.file {
            _ if *size_in_bytes > MAX_BYTES => None,
            None => z85::decode(path_or_inline_dv).ok(),
            Some(file) => {
                let start = u64::from(offset.unwrap_or(1));
                unframed(&file.range(start..start + u64::from(*size_in_bytes) + 8)?)
            }
        };
        let bitmap = bytes.as_deref().and_then(|bytes| bytes.strip_prefix(&MAGIC));
        let rows = bitmap.and_then(|bitmap| RoaringTreemap::deserialize_from(bitmap).ok());
        rows.filter(|rows| rows.len() == *cardinality).ok_or_else(|| {
            Problem::invalid(format!(
                "The deletion vector of `{of}` is damaged, or larger than 64 MiB."
            ))
            .fix("Check that the table was copied whole, or have it compacted with OPTIMIZE.")
            .field("paths")
        })
    }
}

/// The text is a folder's name, which may be empty, and then the id.
fn path_by_id(text: &str) -> Option<String> {
    let (folder, id) = text.split_at_checked(text.len().checked_sub(ID_CHARS)?)?;
    let id = Uuid::from_slice(&z85::decode(id).ok()?).ok()?;
    Some(format!("{}deletion_vector_{id}.bin", super::folder_of(folder)))
}

/// In a file, a vector stands between its length and its checksum.
fn unframed(framed: &[u8]) -> Option<Vec<u8>> {
    let (length, rest) = framed.split_first_chunk::<4>()?;
    let (bytes, checksum) = rest.split_last_chunk::<4>()?;
    let is_whole = u32::from_be_bytes(*length) as usize == bytes.len()
        && u32::from_be_bytes(*checksum) == crc32fast::hash(bytes);
    is_whole.then(|| bytes.into())
}
