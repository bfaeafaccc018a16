use std::{collections::HashSet, path::PathBuf};

use clap::{Args, Subcommand};
use headrace_api::{
    Problem, Result,
    params::{BIZDATE, Params, check_given},
    query::ValueKind,
    run::RunSync,
    source::SourceColumn,
    sync::{
        Fate, FileReader, FileType, PreviewSync, Reader, Store, SyncJob, SyncPreview, Target,
        WarehouseTarget, WriteMode,
        script::{self, Script},
    },
    table::{Column, ColumnType, TableDefinition},
    upload::Attachment,
    workspace::GetWorkspace,
};

use super::runs::run_to_end;
use crate::cli::{
    context::{Context, Options},
    input::{Parameters, text_file},
    output::{self, note, result},
    rows::Printer,
    upload,
};

#[derive(Subcommand)]
pub enum Command {
    /// Run a job to its end. Ctrl-C stops it
    Run {
        #[command(flatten)]
        job: Job,
        /// Go ahead although the source's columns have changed since this job first ran
        #[arg(long)]
        accept_source_changes: bool,
    },
    /// Check a job's form, without connecting to anything
    Check(Job),
    /// Show what a job would do with the source's first rows, and write nothing
    Preview(Job),
    /// Print the CREATE TABLE statement of a warehouse table that holds what a job reads
    Ddl(Job),
    /// Copy a whole database, or the tables that a pattern matches. Ctrl-C stops it
    Database(Box<super::sync_database::Database>),
    /// List the tables of a whole-database run, each with its state
    Tables(super::sync_database::Tables),
}

#[derive(Args)]
pub struct Job {
    /// DataWorks script-mode or DataX JSON. `-` is standard input
    #[arg(value_name = "JOB")]
    file: PathBuf,
    #[command(flatten)]
    parameters: Parameters,
    /// Read the paths that the job names on the server, instead of uploading this machine's
    #[arg(long)]
    server_files: bool,
    #[command(flatten)]
    place: super::group::GroupOption,
}

impl Command {
    pub async fn run(self, options: Options) -> Result<()> {
        match self {
            Self::Run { job, accept_source_changes } => {
                let Sent { context, workspace, script, params, files, group, .. } =
                    job.send(options, script::parse).await?;
                let (env, name) = (context.env, workspace.clone());
                let start =
                    RunSync { workspace, env, script, params, files, accept_source_changes, group };
                run_to_end(&context, name, start).await
            }
            Self::Check(Job { file, parameters, .. }) => {
                let script = script::parse(&text_file(&file)?, &parameters.into())?;
                if let Reader::Connector(reader) = &script.job.reader {
                    headrace_connect::registry::check_reader(reader)?;
                }
                script.notes.iter().for_each(note);
                result(&describe(&script.job))
            }
            Self::Preview(job) => {
                let sent = job.send(options, script::parse_draft).await?;
                let SyncPreview { columns, rows } = sent.preview().await?;
                let names = columns.into_iter().map(|column| column.name).chain(["outcome".into()]);
                let mut printer =
                    Printer::new(sent.context.format, names.map(|name| (name, ValueKind::Text)));
                let with_outcome =
                    |values: Vec<_>, fate| [values, vec![Some(outcome(fate))]].concat();
                let rows = rows.into_iter().map(|row| with_outcome(row.values, row.fate));
                output::write(&(printer.page(&rows.collect::<Vec<_>>()) + &printer.finish()))
                    .map(drop)
            }
            Self::Database(database) => database.run(Context::new(options)?).await,
            Self::Tables(tables) => tables.run(Context::new(options)?).await,
            Self::Ddl(job) => {
                let mut sent = job.send(options, script::parse_draft).await?;
                // The table to come is not to depend on one that is there.
                let writer = std::mem::take(&mut sent.parsed.job.writer);
                let preview = sent.preview().await?;
                sent.parsed.job.writer = writer;
                result(&target_table(&sent.parsed.job, preview)?.to_ddl())
            }
        }
    }
}

/// A job whose local files are on the server.
struct Sent {
    context: Context,
    workspace: String,
    script: String,
    parsed: Script,
    params: Params,
    files: Option<Vec<Attachment>>,
    group: Option<String>,
}

impl Job {
    async fn send(
        self,
        options: Options,
        parse: fn(&str, &Params) -> Result<Script>,
    ) -> Result<Sent> {
        let (script, mut params) = (text_file(&self.file)?, Params::from(self.parameters));
        let context = Context::new(options)?;
        let workspace = context.workspace().await?;
        check_given(&params, &script)?;
        // Local paths may hold it, and the server is to see the same day.
        if script.contains(BIZDATE) && !params.contains_key(BIZDATE) {
            let here = context.call(GetWorkspace { workspace: workspace.clone() }).await?;
            params.insert(BIZDATE.into(), here.bizdate);
        }
        let parsed = parse(&script, &params)?;
        let files = match parsed.job.reader.clone().expand(&params)? {
            Reader::File(reader) if reader.store == Store::Folder && !self.server_files => {
                Some(upload::send(&context, &workspace, &local_files(&reader)?).await?)
            }
            _ => None,
        };
        Ok(Sent { context, workspace, script, parsed, params, files, group: self.place.group })
    }
}

/// The files on this machine that a job names, each once.
fn local_files(reader: &FileReader) -> Result<Vec<PathBuf>> {
    if reader.format.file_type == FileType::Delta {
        return Err(Problem::invalid("A Delta table can't be uploaded.")
            .fix("Put it on S3, or in a folder on the server and add --server-files."));
    }
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in &reader.paths {
        let found = headrace_connect::local_files(path)?;
        if found.is_empty() && !reader.allow_no_match {
            return Err(Problem::invalid(format!("No file on this machine matches `{path}`."))
                .fix("Check the path. If it is one on the server, add --server-files."));
        }
        files.extend(found);
    }
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

impl Sent {
    async fn preview(&self) -> Result<SyncPreview> {
        let request = PreviewSync {
            workspace: self.workspace.clone(),
            env: self.context.env,
            job: self.parsed.job.clone(),
            params: self.params.clone(),
            files: self.files.clone(),
            inline_sources: self.parsed.inline_sources.clone(),
            group: self.group.clone(),
        };
        self.context.call(request).await
    }
}

fn outcome(fate: Fate) -> String {
    match fate {
        Fate::Written => "written".into(),
        Fate::Filtered { step } => format!("filtered by step {}", step + 1),
        Fate::Dirty { column: Some(column), reason } => format!("dirty in `{column}`: {reason}"),
        Fate::Dirty { column: None, reason } => format!("dirty: {reason}"),
    }
}

/// Has the names that the job's writer gives, and the source's where it gives none.
fn target_table(job: &SyncJob, preview: SyncPreview) -> Result<TableDefinition> {
    let mut columns = preview.columns;
    if !job.writer.columns.is_empty() {
        let named = columns.into_iter().zip(job.writer.columns.iter().cloned());
        columns = named
            .filter_map(|(column, name)| Some(SourceColumn { name: name?, ..column }))
            .collect();
    }
    let own = WarehouseTarget::default();
    let target = job.writer.target.warehouse().unwrap_or(&own);
    let name = if target.table.is_empty() { job.reader.object() } else { &target.table };
    let mut table = TableDefinition::from_source(name, &columns);
    let level = |name: &str| Column::new(name, ColumnType::String);
    table.partition_columns = target.partition.iter().map(|part| level(&part.column)).collect();
    table.checked()
}

fn describe(SyncJob { reader, writer, .. }: &SyncJob) -> String {
    let from = |source: Option<(&str, _)>| source.map(|(name, _)| format!(" `{name}`"));
    let reads = match reader {
        Reader::Stream(_) => "makes rows up".into(),
        Reader::File(file) if file.store == Store::Folder => format!("reads `{}`", reader.object()),
        _ => {
            let source = from(reader.source()).unwrap_or_default();
            format!("reads `{}` from {}{source}", reader.object(), reader.label())
        }
    };
    let writes = match &writer.target {
        Target::Stream(_) => "discards the rows".into(),
        Target::Warehouse(WarehouseTarget { table, partition, mode, .. }) => {
            let verb = match mode {
                WriteMode::Overwrite => "overwrites",
                WriteMode::Append => "adds to",
                WriteMode::Merge => "merges into",
            };
            let parts = partition.iter().map(|part| format!("/{}={}", part.column, part.value));
            format!("{verb} `{table}{}`", parts.collect::<String>())
        }
        target => {
            let source = from(target.source()).unwrap_or_default();
            format!("writes `{}` to {}{source}", target.object(), target.label())
        }
    };
    format!("The job is valid. It {reads}, and {writes}.")
}
