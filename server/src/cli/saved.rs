//! What `login` and `workspace use` remember between commands.

use std::{env, fs, io, path::PathBuf};

use headrace_api::{Problem, Result, Secret, Uuid};
use headrace_client::Client;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// The one server that the other fields are for.
    pub url: String,
    pub login: Option<SavedToken>,
    pub workspace: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedToken {
    /// Absent for one made in the console, which is also revoked there.
    pub id: Option<Uuid>,
    pub secret: Secret,
}

fn path() -> Option<PathBuf> {
    let named = env::var_os("HEADRACE_CONFIG_DIR").filter(|folder| !folder.is_empty());
    let folder = named.map(PathBuf::from).or_else(|| Some(dirs::config_dir()?.join("headrace")))?;
    Some(folder.join("login.json"))
}

impl Saved {
    pub fn load() -> Result<Option<Self>> {
        let Some(path) = path().filter(|path| path.exists()) else { return Ok(None) };
        // The parser's message could quote the token.
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes).map_err(|_| io::Error::from(io::ErrorKind::InvalidData))
        };
        fs::read(&path).and_then(parse).map_err(|cause| {
            Problem::invalid(format!("`{}` can't be read: {cause}.", path.display()))
                .fix("Delete it, and run `headrace login`.")
        })
    }

    /// Keeps what is saved only if it is for this server, so that a token goes to no other.
    pub fn for_server(saved: Option<Self>, server: &Client) -> Self {
        let url = server.base_url().to_owned();
        saved.filter(|saved| saved.url == url).unwrap_or(Self { url, login: None, workspace: None })
    }

    pub fn store(&self) -> Result<()> {
        let fix = "Set HEADRACE_CONFIG_DIR to a folder that you can write to.";
        let path = path().ok_or_else(|| Problem::invalid("You have no home folder.").fix(fix))?;
        let write = || -> io::Result<()> {
            let folder = path.parent().expect("the file is in a folder");
            fs::create_dir_all(folder)?;
            // A temporary file is its owner's alone from the start, and replaces the old one whole.
            let file = NamedTempFile::new_in(folder)?;
            serde_json::to_writer_pretty(&file, self)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|cause| {
            Problem::invalid(format!("`{}` can't be written: {cause}.", path.display())).fix(fix)
        })
    }
}
