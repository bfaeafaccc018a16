//! The files that an environment keeps for its syncs to read.

mod queue;
mod upload;

pub use upload::FileUpload;
