//! The files that the binary embeds: gzipped, and each under a URL that changes with its content.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hasher},
    io::Write,
    path::PathBuf,
};

use flate2::{Compression, write::GzEncoder};

use crate::{Build, Result};

pub struct Bundle {
    out: PathBuf,
    compression: Compression,
    /// Each URL with its file.
    assets: Vec<(String, PathBuf)>,
}

impl Bundle {
    pub fn new(build: &Build) -> Self {
        let compression = if build.release { Compression::best() } else { Compression::fast() };
        Self { out: build.out.clone(), compression, assets: Vec::new() }
    }

    pub fn file_of(&self, name: &str) -> PathBuf {
        self.out.join(format!("{name}.gz"))
    }

    /// Returns the asset's URL.
    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<String> {
        // Renamed when whole, so that a later build never keeps half a file.
        let partial = self.out.join("partial.gz");
        let mut gzip = GzEncoder::new(File::create(&partial)?, self.compression);
        gzip.write_all(content)?;
        gzip.finish()?;
        fs::rename(partial, self.file_of(name))?;
        self.keep(name)
    }

    /// Adds an asset as an earlier build left it, and returns its URL.
    pub fn keep(&mut self, name: &str) -> Result<String> {
        let file = self.file_of(name);
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(&file)?);
        let url = format!("/assets/{:016x}-{name}", hasher.finish());
        self.assets.push((url.clone(), file));
        Ok(url)
    }

    /// Writes the source that `src/console/assets.rs` includes. `urls` are the fields of `AssetUrls`.
    pub fn write_index(self, urls: &[(&str, String)]) -> Result<()> {
        let mut index = File::create(self.out.join("assets.rs"))?;
        writeln!(index, "pub const URLS: AssetUrls = AssetUrls {{")?;
        for (field, url) in urls {
            writeln!(index, "    {field}: {url:?},")?;
        }
        writeln!(index, "}};\nstatic GZIPPED: &[(&str, &[u8])] = &[")?;
        for (url, file) in &self.assets {
            writeln!(index, "    ({url:?}, include_bytes!({file:?})),")?;
        }
        Ok(writeln!(index, "];")?)
    }
}
