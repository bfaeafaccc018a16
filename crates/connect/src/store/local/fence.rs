//! Keeps jobs inside the folders that the operator has allowed.

use std::{
    io::ErrorKind,
    path::{Component, Path, PathBuf},
    sync::OnceLock,
};

use headrace_api::{Problem, Result, words::either};

#[derive(Clone)]
pub struct Folders {
    /// Absolute, and without links.
    allowed: Vec<PathBuf>,
    for_writing: bool,
}

/// A worker's folders. A job names its server's, which mean nothing there.
static OWN: OnceLock<Own> = OnceLock::new();

struct Own {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

/// Has this process's jobs use these folders, whichever they name. Call it before the first job.
pub fn confine_folders(readable: Vec<PathBuf>, writable: Vec<PathBuf>) -> Result<()> {
    OWN.set(Own { readable, writable }).map_err(|_| Problem::internal("folders were set twice"))
}

impl Folders {
    pub fn for_reading(allowed: &[PathBuf]) -> Self {
        let allowed = OWN.get().map_or(allowed, |own| &own.readable);
        Self { allowed: allowed.into(), for_writing: false }
    }

    pub fn for_writing(allowed: &[PathBuf]) -> Self {
        let allowed = OWN.get().map_or(allowed, |own| &own.writable);
        Self { allowed: allowed.into(), for_writing: true }
    }

    /// The path without links or `..`, if that is inside. Its last parts needn't exist.
    ///
    /// Every path that leads outside gets the same refusal, whatever is or isn't there.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let mut real = PathBuf::new();
        let mut parts = path.components();
        for part in parts.by_ref().take_while(|_| path.is_absolute()) {
            // Coming back in from outside would show that the folder out there exists.
            if part == Component::ParentDir && !self.holds(&real) {
                return Err(self.refusal(path));
            }
            real.push(part);
            match real.canonicalize() {
                Ok(resolved) => real = resolved,
                Err(_) if real.is_symlink() || !self.holds(&real) => return Err(self.refusal(path)),
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                Err(error) => return Err(super::object::unreadable(&path.display(), &error)),
            }
        }
        let climbs_from_nowhere = parts.clone().any(|part| part == Component::ParentDir);
        real.extend(parts);
        if climbs_from_nowhere || !self.holds(&real) {
            return Err(self.refusal(path));
        }
        Ok(real)
    }

    pub fn holds(&self, real: &Path) -> bool {
        self.allowed.iter().any(|folder| real.starts_with(folder))
    }

    pub fn refusal(&self, path: &Path) -> Problem {
        let (verb, field, instead) = match self.for_writing {
            true => ("write", "target.path", "Write to S3 instead"),
            false => {
                ("read", "paths", "`headrace sync run` uploads the local files that a job names")
            }
        };
        let (host, command) =
            if OWN.get().is_some() { ("worker", "worker") } else { ("server", "serve") };
        let operator =
            format!("an operator can start the {host} with `{command} --allow-{verb} DIR`");
        let problem = if self.allowed.is_empty() {
            Problem::forbidden(format!("This {host} lets jobs {verb} none of its folders."))
                .fix(format!("{instead}. Or {operator}."))
        } else {
            let allowed =
                either(self.allowed.iter().map(|folder| format!("`{}`", folder.display())));
            let path = path.display();
            Problem::forbidden(format!("`{path}` leads outside the folders that jobs may {verb}."))
                .fix(format!("Use a full path inside {allowed}. For other folders, {operator}."))
        };
        problem.field(field)
    }
}
