//! `headrace backup`, `restore` and `move`, which work directly on an installation.

mod entry;
mod folder;
mod inventory;
mod landing;
mod manifest;
pub mod relocate;
pub mod restore;
pub mod take;
mod transfer;

use clap::Args;

use crate::{bucket::BucketOptions, config::ConfigFile, data_dir::DataDir};

/// Where an installation is, in the words that `serve` takes.
#[derive(Args)]
struct Place {
    #[command(flatten)]
    data: DataDir,
    #[command(flatten)]
    bucket: BucketOptions,
    #[command(flatten)]
    config: ConfigFile,
}
