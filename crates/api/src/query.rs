//! Ad hoc SQL. A query and its results are seen only by the user who ran it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Uuid,
    access::{Access::ByEnv, Activity::ReadData},
    run::State,
    words::keywords,
};

/// The longest script, in bytes.
pub const MAX_SQL_BYTES: usize = 2 << 20;
/// The most rows on a result's first page, which is kept small so that it shows at once.
pub const FIRST_PAGE_ROWS: usize = 1000;

keywords! {
    /// How to show a column's text, and how to write it in JSON.
    ValueKind as "a kind of value" {
        Text = "text",
        /// Digits, or `NaN`, `Infinity` or `-Infinity`.
        Number = "number",
        /// `true` or `false`.
        Boolean = "boolean",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResultColumn {
    pub name: String,
    /// Such as `BIGINT`.
    #[serde(rename = "type")]
    pub type_name: String,
    pub kind: ValueKind,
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

endpoints! {
    /// Starts a script of SQL statements. Access is checked again for each table that it touches.
    Post "/workspaces/{workspace}/envs/{env}/queries" for ByEnv(ReadData);
    StartQuery {
        workspace: String,
        env: Env,
        sql: String,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: BTreeMap<String, String>,
    } -> Query;

    /// Describes one of the caller's queries of the last 24 hours. Watch it to follow the query.
    Get "/workspaces/{workspace}/envs/{env}/queries/{query}" for ByEnv(ReadData);
    GetQuery { workspace: String, env: Env, query: Uuid } -> Query;

    /// Reads a page of a statement's rows. Statements and pages count from 0.
    Get "/workspaces/{workspace}/envs/{env}/queries/{query}/rows" for ByEnv(ReadData);
    GetResultPage {
        workspace: String,
        env: Env,
        query: Uuid,
        #[serde(default)]
        statement: u32,
        #[serde(default)]
        page: u32,
    } -> ResultPage;

    /// Stops one of the caller's queries.
    Post "/workspaces/{workspace}/envs/{env}/queries/{query}/stop" for ByEnv(ReadData);
    StopQuery { workspace: String, env: Env, query: Uuid } -> Query;
}
