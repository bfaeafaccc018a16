//! Shell and Python nodes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Endpoint, Env, Problem, Result, Secret,
    database_sync::{ListTableCopies, PlanDatabaseSync, RunDatabaseSync},
    params::{Params, expand_text},
    query::{CheckSql, ExportResult, GetQuery, GetResultPage, StartQuery, StopQuery},
    run::{GetLog, GetRun, RunSync, StopRun},
    source::GetSource,
    stream::{GetStream, ListStreams, WaitForStream},
    table::{GetTable, ListTables},
    upload::{ListFiles, SaveFile, UploadBytes},
    words::keywords,
    workspace::GetWorkspace,
};

pub const MAX_ARGS: usize = 256;

/// Holds a node's parameters as one JSON object. The command line takes its defaults from it.
pub const PARAMS_VARIABLE: &str = "HEADRACE_PARAMS";

/// Starts a script's token, which is thereby told from a user's.
pub const TOKEN_PREFIX: &str = "hr_script.";

/// All that a script's token may call: what a SQL or a sync node could do in its place.
pub const ENDPOINTS: &[&str] = &[
    GetWorkspace::NAME,
    ListTables::NAME,
    GetTable::NAME,
    GetSource::NAME,
    StartQuery::NAME,
    CheckSql::NAME,
    GetQuery::NAME,
    GetResultPage::NAME,
    ExportResult::NAME,
    StopQuery::NAME,
    UploadBytes::NAME,
    ListFiles::NAME,
    SaveFile::NAME,
    RunSync::NAME,
    PlanDatabaseSync::NAME,
    RunDatabaseSync::NAME,
    ListTableCopies::NAME,
    GetRun::NAME,
    GetLog::NAME,
    StopRun::NAME,
    ListStreams::NAME,
    GetStream::NAME,
    WaitForStream::NAME,
];

keywords! {
    Language as "a script's language" {
        Shell = "shell",
        Python = "python",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScriptWork {
    pub language: Language,
    /// As it was written: a parameter's value never becomes code.
    pub code: String,
    pub args: Vec<String>,
    pub params: Params,
    pub workspace: String,
    pub env: Env,
    /// For the command line inside the script. It ends with the job.
    pub token: Secret,
    /// The servers' data directories. A script that could read one is not started.
    #[schema(value_type = Vec<String>)]
    pub data_dirs: Vec<PathBuf>,
}

/// A node's `args` with their parameters filled in. Each stays one argument.
pub fn arguments(args: &[String], params: &Params) -> Result<Vec<String>> {
    let expanded = args.iter().map(|arg| expand_text(arg, params));
    expanded.collect::<Result<_>>().map_err(|problem| problem.field("args"))
}

/// Refuses a parameter whose variable the worker sets itself.
pub fn check_variable(name: &str) -> Result<()> {
    if name.starts_with("HEADRACE_") || ["PATH", "HOME", "TMPDIR"].contains(&name) {
        return Err(Problem::invalid(format!("A script's parameter can't be named `{name}`."))
            .fix("Choose another name: the worker sets that variable.")
            .field("params"));
    }
    Ok(())
}
