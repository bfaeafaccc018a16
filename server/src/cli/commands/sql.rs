use std::{
    fs::Permissions,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::{Args, value_parser};
use futures::{StreamExt, TryStreamExt, stream};
use headrace_api::{
    Problem, Result,
    params::Params,
    query::{
        ExportFormat, ExportResult, GetQuery, GetResultPage, Query, StartQuery, StatementResult,
        StopQuery,
    },
    run::State,
    words::{count, duration},
};
use tempfile::NamedTempFile;

use crate::cli::{
    context::Context,
    follow::Follower,
    input::{Parameters, text_file},
    output::{self, note},
    rows::{Format, Printer},
};

/// The next pages are fetched while one is printed.
const PAGES_IN_FLIGHT: usize = 4;
/// A longer result comes sooner as one export, although a runner has to be asked for that.
const MAX_PAGES: u32 = 10;

#[derive(Args)]
pub struct Sql {
    /// Statements, separated by semicolons
    // SQL may start with a `--` comment.
    #[arg(required_unless_present = "file", conflicts_with = "file", allow_hyphen_values = true)]
    sql: Option<String>,
    /// Read the statements from a file. `-` is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
    #[command(flatten)]
    parameters: Parameters,
    /// Save the last result as a .csv, .xlsx, .parquet or .json file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop the script after this long, if that is less than the server's own limit
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    time_limit: Option<u32>,
}

impl Sql {
    pub async fn run(self, context: Context) -> Result<()> {
        let sql = match self.file {
            Some(file) => text_file(&file)?,
            None => self.sql.unwrap_or_default(),
        };
        let target = self.output.map(|path| Target::new(path, context.format)).transpose()?;
        let ran = Ran::script(&context, sql, self.parameters.into(), self.time_limit).await?;
        match target {
            Some(target) => ran.save(&target).await,
            None => ran.print().await,
        }
    }
}

/// Runs a script, and prints its last result.
pub(super) async fn run_script(context: &Context, sql: String, params: Params) -> Result<()> {
    Ran::script(context, sql, params, None).await?.print().await
}

/// The file that a result is saved as.
struct Target {
    path: PathBuf,
    format: ExportFormat,
}

impl Target {
    /// Finds what is wrong with the path before any statement has run.
    fn new(path: PathBuf, printed: Format) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match extension.as_str() {
            "csv" if printed == Format::Csv => ExportFormat::PlainCsv,
            "csv" | "xlsx" | "parquet" | "json" => extension.parse()?,
            _ => {
                let message = format!("The name `{}` tells no format.", path.display());
                return Err(
                    Problem::invalid(message).fix("End it in .csv, .xlsx, .parquet or .json.")
                );
            }
        };
        let target = Self { path, format };
        target.begin()?;
        Ok(target)
    }

    /// A file that is removed unless it is given the target's name.
    fn begin(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let created =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        created.map_err(|cause| self.unwritable(&cause))
    }

    fn unwritable(&self, cause: &std::io::Error) -> Problem {
        Problem::invalid(format!("`{}` can't be written: {}.", self.path.display(), cause.kind()))
    }
}

/// A script that has succeeded.
struct Ran<'a> {
    context: &'a Context,
    workspace: String,
    query: Query,
}

impl<'a> Ran<'a> {
    async fn script(
        context: &'a Context,
        sql: String,
        params: Params,
        time_limit: Option<u32>,
    ) -> Result<Self> {
        let (workspace, env) = (context.workspace().await?, context.env);
        let follower = Follower::new()?;
        let start = StartQuery {
            workspace: workspace.clone(),
            env,
            sql,
            params,
            time_limit,
            unlisted: false,
        };
        let query = context.call(start).await?.id;
        let watch = GetQuery { workspace: workspace.clone(), env, query };
        let stop = StopQuery { workspace: workspace.clone(), env, query };
        let mut reported = 0;
        let report = async |query: &Query| {
            let results = query.results.iter().skip(reported);
            results.flat_map(|it| it.message.iter().chain(&it.engine_note)).for_each(note);
            reported = query.results.len();
            Ok(query.state.is_final())
        };
        let query = follower.follow(&context.client, watch, stop, report).await?;
        if query.state != State::Succeeded {
            return Err(query.problem.unwrap_or_else(Problem::cancelled));
        }
        Ok(Self { context, workspace, query })
    }

    fn last_result(&self) -> Option<&StatementResult> {
        self.query.results.iter().rfind(|result| !result.columns.is_empty())
    }

    fn export(&self, result: &StatementResult, format: ExportFormat) -> ExportResult {
        let (workspace, env, query) = (self.workspace.clone(), self.context.env, self.query.id);
        ExportResult { workspace, env, query, statement: result.statement, format }
    }

    async fn save(&self, target: &Target) -> Result<()> {
        let result = self.last_result().ok_or_else(|| {
            Problem::invalid("The script has run, but has no result to save.")
                .fix("Use --output with a script that has a SELECT.")
        })?;
        let request = self.export(result, target.format);
        let mut pieces = self.context.client.download_bytes(&request).await?;
        let mut file = target.begin()?;
        while let Some(piece) = pieces.try_next().await? {
            file.write_all(&piece).map_err(|cause| target.unwritable(&cause))?;
        }
        file.persist(&target.path).map_err(|cause| target.unwritable(&cause.error))?;
        note(format!("Saved {} as `{}`.", count(result.rows, "row"), target.path.display()));
        Ok(())
    }

    async fn print(&self) -> Result<()> {
        let (result, format) = match (self.last_result(), self.context.format) {
            (None, Format::Json) => return output::result("[]"),
            (None, _) => return Ok(()),
            (Some(result), Format::Csv) if result.pages > MAX_PAGES => {
                (result, ExportFormat::PlainCsv)
            }
            (Some(result), Format::Json) if result.pages > MAX_PAGES => {
                (result, ExportFormat::Json)
            }
            (Some(result), _) => return self.print_pages(result).await,
        };
        let mut pieces = self.context.client.download_bytes(&self.export(result, format)).await?;
        while let Some(piece) = pieces.try_next().await? {
            if output::write(&piece)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    async fn print_pages(&self, result: &StatementResult) -> Result<()> {
        let Self { context, workspace, query } = self;
        let fetch = |page| {
            let (workspace, env, statement) = (workspace.clone(), context.env, result.statement);
            context.call(GetResultPage { workspace, env, query: query.id, statement, page })
        };
        let mut pages = stream::iter(0..result.pages).map(fetch).buffered(PAGES_IN_FLIGHT);
        let columns = result.columns.iter().map(|column| (column.name.clone(), column.kind));
        let mut printer = Printer::new(context.format, columns);
        while let Some(page) = pages.try_next().await? {
            if output::write(&printer.page(&page.rows))?.is_break() {
                return Ok(());
            }
        }
        if output::write(&printer.finish())?.is_continue() && context.format == Format::Table {
            note(format!("{} in {}", count(result.rows, "row"), duration(result.elapsed_ms)));
        }
        Ok(())
    }
}
