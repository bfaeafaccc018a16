//! Ad hoc SQL. A query and its results are seen only by the user who ran it.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Env, Problem, Timestamp, Uuid,
    access::{Access::ByEnv, Activity::ReadGranted},
    endpoint::Transfer,
    params::mentions,
    run::State,
    words::keywords,
};

/// The longest script, in bytes.
pub const MAX_SQL_BYTES: usize = 2 << 20;
/// The most rows on a page.
pub const FIRST_PAGE_ROWS: usize = 1000;
/// How many past queries are listed at a time.
pub const HISTORY_PAGE_SIZE: usize = 50;

/// The name and the place of each `${name}` in a script.
pub fn parameters_in(sql: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    mentions(sql).filter(|mention| mention.braced).map(|mention| (mention.name, mention.place))
}

keywords! {
    /// How to show a column's text, and how to write it in JSON.
    ValueKind as "a kind of value" {
        Text = "text",
        /// Digits, or `NaN`, `Infinity` or `-Infinity`.
        Number = "number",
        /// `true` or `false`.
        Boolean = "boolean",
        /// An ARRAY, MAP or STRUCT, as JSON.
        Nested = "nested",
    }
}

keywords! {
    ExportFormat as "an export format" {
        /// For a spreadsheet: no text is taken for a formula.
        Csv = "csv",
        Xlsx = "xlsx",
        Parquet = "parquet",
        /// For programs: every value exactly as it is.
        PlainCsv = "plain_csv",
        /// One array of row objects.
        Json = "json",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResultColumn {
    pub name: String,
    /// Such as `BIGINT`.
    #[serde(rename = "type")]
    pub type_name: String,
    pub kind: ValueKind,
    /// Whether it holds a masked column's values as they are shown to this user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

impl ResultColumn {
    /// Whether it is a DATE, a DATETIME or a TIMESTAMP.
    pub fn is_time(&self) -> bool {
        self.type_name.starts_with("DATE") || self.type_name.starts_with("TIMESTAMP")
    }
}

/// What one statement gave.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StatementResult {
    /// Its place in the script, from 0.
    pub statement: u32,
    /// The start of the statement's text.
    pub sql: String,
    /// The script's line on which it starts.
    pub line: u32,
    /// Empty for a statement that returns no table.
    pub columns: Vec<ResultColumn>,
    pub rows: u64,
    /// How many pages hold those rows; 0 if there are none.
    pub pages: u32,
    /// What a statement that returns no table did, such as "Created `shop_dev.orders`."
    pub message: Option<String>,
    pub elapsed_ms: u64,
    /// Where a statement that was meant for a cluster ran, and if not there, why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_note: Option<String>,
}

impl StatementResult {
    /// How many rows each page but the last holds.
    pub fn page_rows(&self) -> u64 {
        self.rows.div_ceil(self.pages.max(1).into()).max(1)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Query {
    pub id: Uuid,
    pub state: State,
    /// One for each statement that has succeeded so far.
    pub results: Vec<StatementResult>,
    /// Why the next one failed. Those after it don't run.
    pub problem: Option<Problem>,
}

/// Rows as text, so that no digit is lost on the way. `null` is SQL's NULL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResultPage {
    pub rows: Vec<Vec<Option<String>>>,
}

/// A query that the caller has run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastQuery {
    pub id: Uuid,
    /// In a list, only its start.
    pub sql: String,
    pub params: BTreeMap<String, String>,
    pub state: State,
    /// Those of its last result.
    pub rows: Option<u64>,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    pub elapsed_ms: Option<u64>,
    /// Whether its results can still be read.
    pub has_results: bool,
}

endpoints! {
    /// Starts a script of SQL statements. Access is checked again for each table that it touches.
    Post "/workspaces/{workspace}/envs/{env}/queries" for ByEnv(ReadGranted);
    StartQuery {
        workspace: String,
        env: Env,
        sql: String,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: BTreeMap<String, String>,
        /// Less than the server's own limit, in seconds.
        time_limit: Option<u32>,
        /// Keeps it out of the history.
        #[serde(default)]
        unlisted: bool,
    } -> Query;

    /// Finds the mistakes in a script without running it.
    Post "/workspaces/{workspace}/envs/{env}/sql-check" for ByEnv(ReadGranted);
    CheckSql {
        workspace: String,
        env: Env,
        sql: String,
        #[serde(default)]
        params: BTreeMap<String, String>,
    } -> Vec<Problem>;

    /// Lists the caller's past queries of 90 days, 50 at a time and the latest first.
    Get "/workspaces/{workspace}/envs/{env}/query-history" for ByEnv(ReadGranted);
    ListPastQueries {
        workspace: String,
        env: Env,
        /// Only those whose SQL has this text, in either case.
        containing: Option<String>,
        /// Only those older than this one.
        before: Option<Uuid>,
    } -> Vec<PastQuery>;

    /// Gives one of the caller's past queries, with its whole text.
    Get "/workspaces/{workspace}/envs/{env}/query-history/{query}" for ByEnv(ReadGranted);
    GetPastQuery { workspace: String, env: Env, query: Uuid } -> PastQuery;

    /// Describes one of the caller's queries of the last 24 hours. Watch it to follow the query.
    Get "/workspaces/{workspace}/envs/{env}/queries/{query}" for ByEnv(ReadGranted);
    GetQuery { workspace: String, env: Env, query: Uuid } -> Query;

    /// Reads a page of a statement's rows. Statements and pages count from 0.
    Get "/workspaces/{workspace}/envs/{env}/queries/{query}/rows" for ByEnv(ReadGranted);
    GetResultPage {
        workspace: String,
        env: Env,
        query: Uuid,
        #[serde(default)]
        statement: u32,
        #[serde(default)]
        page: u32,
    } -> ResultPage;

    /// Downloads all of a statement's rows.
    Get "/workspaces/{workspace}/envs/{env}/queries/{query}/export" for ByEnv(ReadGranted),
        Transfer::Download;
    ExportResult {
        workspace: String,
        env: Env,
        query: Uuid,
        #[serde(default)]
        statement: u32,
        format: ExportFormat,
    } -> Done;

    /// Stops one of the caller's queries.
    Post "/workspaces/{workspace}/envs/{env}/queries/{query}/stop" for ByEnv(ReadGranted);
    StopQuery { workspace: String, env: Env, query: Uuid } -> Query;
}
