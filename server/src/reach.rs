//! What jobs may use of the machine that they run on. A server and a worker take the same options.

use std::path::{Path, PathBuf};

use clap::Args;
use headrace_api::{Problem, Result};
use headrace_connect::outbound;

#[derive(Args)]
#[group(id = "reach")]
pub struct Options {
    /// What one job's engine may hold in memory
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    #[arg(value_parser = clap::value_parser!(u64).range(64..=1 << 24))]
    job_memory: u64,
    /// A folder whose files every job that runs here may read. Repeat it for more
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,
    /// A folder in which every job that runs here may write, replace and read files
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<PathBuf>,
    /// Addresses that data sources and alerts may reach, and then no others: such as 10.0.0.0/8,
    /// 10.1.2.3:5432, private or any
    #[arg(long, env = "HEADRACE_OUTBOUND_ALLOW", value_name = "TARGET", value_delimiter = ',')]
    outbound_allow: Vec<outbound::Target>,
    /// Addresses that they may not reach, besides the link-local ones: such as loopback or any:25
    #[arg(long, env = "HEADRACE_OUTBOUND_DENY", value_name = "TARGET", value_delimiter = ',')]
    outbound_deny: Vec<outbound::Target>,
}

/// Absolute paths without links.
pub struct Folders {
    /// The writable ones too.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Options {
    /// In bytes.
    pub fn job_memory(&self) -> u64 {
        self.job_memory << 20
    }

    /// None may overlap one of the `closed` paths, each of which comes with what it is called.
    pub fn folders(&self, closed: &[(&Path, &str)]) -> Result<Folders> {
        let resolve = |folder: &PathBuf| {
            let refuse = |cause: &str| {
                Problem::invalid(format!("Jobs can't be allowed {}: {cause}.", folder.display()))
            };
            let real = folder.canonicalize().map_err(|cause| refuse(&cause.to_string()))?;
            match closed.iter().find(|(path, _)| real.starts_with(path) || path.starts_with(&real))
            {
                _ if !real.is_dir() => Err(refuse("it is not a folder")),
                Some((_, name)) => {
                    Err(refuse(&format!("it overlaps {name}")).fix("Allow a folder beside it."))
                }
                None => Ok(real),
            }
        };
        let readable = self.allow_read.iter().chain(&self.allow_write);
        Ok(Folders {
            writable: self.allow_write.iter().map(resolve).collect::<Result<_>>()?,
            readable: readable.map(resolve).collect::<Result<_>>()?,
        })
    }

    /// Sets this process's outbound rules. The sample's files, at that URL, are open whatever they are.
    pub fn enforce(&self, sample_files: String) -> Result<()> {
        let (allow, deny) = (self.outbound_allow.clone(), self.outbound_deny.clone());
        outbound::enforce(outbound::Rules { allow, deny, own_files: Some(sample_files) })
    }
}
