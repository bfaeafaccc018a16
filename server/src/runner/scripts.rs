//! A worker's options for shell and Python nodes.

use std::path::PathBuf;

use clap::Args;
use headrace_api::{Problem, Result};
use headrace_jobs::script::Sandbox;

#[derive(Args)]
#[group(id = "scripts")]
pub struct Options {
    /// Run shell and Python nodes. Everyone who develops in a workspace of this group can then run
    /// code on this machine, which --outbound-allow and --outbound-deny don't bind
    #[arg(long)]
    pub allow_scripts: bool,
    /// A folder of programs for scripts, such as a Python environment. Its `bin` comes first on
    /// their PATH
    #[arg(long, value_name = "DIR", requires = "allow_scripts")]
    script_tools: Vec<PathBuf>,
}

impl Options {
    /// Completes what the worker opens to scripts, unless it runs none.
    pub fn sandbox(&self, opened: Sandbox) -> Result<Option<Sandbox>> {
        let found = |folder: &PathBuf| {
            folder.canonicalize().map_err(|cause| {
                Problem::invalid(format!("{} can't be used: {cause}.", folder.display()))
                    .fix("Give --script-tools a folder that exists.")
            })
        };
        let tools = self.script_tools.iter().map(found).collect::<Result<_>>()?;
        Ok(self.allow_scripts.then_some(Sandbox { tools, ..opened }))
    }
}
