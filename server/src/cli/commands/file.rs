use std::path::PathBuf;

use clap::Subcommand;
use headrace_api::{
    Problem, Result,
    upload::{DeleteFile, ListFiles, SaveFile, SavedFile, check_file_name},
    words::size,
};

use crate::cli::{context::Context, output::note, rows::Cell, upload};

#[derive(Subcommand)]
pub enum Command {
    /// Upload files for the environment's syncs to read by name
    Add {
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
        /// Replace files of the same name
        #[arg(long, short)]
        yes: bool,
    },
    /// List the environment's files
    List,
    /// Delete a file
    Delete { name: String },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::Add { paths, yes: confirm } => {
                let names = names_of(&paths)?;
                let uploads = upload::send(&context, &workspace, &paths).await?;
                for (name, sent) in names.into_iter().zip(uploads) {
                    let (workspace, upload) = (workspace.clone(), sent.upload);
                    let SavedFile { name, bytes, .. } =
                        context.call(SaveFile { workspace, env, name, upload, confirm }).await?;
                    note(format!("Added `{name}` ({}) to {}.", size(bytes), env.label()));
                }
            }
            Self::List => {
                context.format.list(&context.call(ListFiles { workspace, env }).await?, cells)?;
            }
            Self::Delete { name } => {
                context.call(DeleteFile { workspace, env, file: name.clone() }).await?;
                note(format!("Deleted the file `{name}`."));
            }
        }
        Ok(())
    }
}

fn names_of(paths: &[PathBuf]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_file_name(&name)?;
        if names.contains(&name) {
            return Err(Problem::invalid(format!("Two of the files are called `{name}`."))
                .fix("Rename one."));
        }
        names.push(name);
    }
    Ok(names)
}

fn cells(file: &SavedFile) -> [Cell; 4] {
    [
        Cell::text("name", &file.name),
        Cell::number("bytes", file.bytes),
        Cell::time("saved", file.saved_at),
        Cell::text("user", &file.saved_by),
    ]
}
