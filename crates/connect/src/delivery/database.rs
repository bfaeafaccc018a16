//! What differs between the databases in which a stream keeps tables.

use arrow::array::{ArrayRef, StringArray};
use async_trait::async_trait;
use headrace_api::{Problem, Result, capture::Shape};

use super::layout::Layout;

/// Has a row for each delivered table, with the record id that it has reached.
pub const POSITIONS: &str = "headrace_positions";

/// A session, which works in one schema. Dropping it rolls its transaction back.
///
/// `table` is for messages. Values travel as `spell` gives them.
#[async_trait]
pub trait Database: Send + Sized + 'static {
    type Server: Send + Sync;

    /// An empty `schema` means the data source's own.
    async fn open(server: &Self::Server, schema: &str) -> Result<Self>;
    fn schema(&self) -> &str;

    fn quote(name: &str) -> String;
    fn literal(text: &str) -> String;
    /// Whether the server keeps a name whole.
    fn takes_name(name: &str) -> bool;
    /// A value that the database can't hold is a problem, whose message ends a sentence about it.
    fn spell(values: &ArrayRef) -> Result<StringArray>;
    fn value_sql(spelled: &str) -> String;

    /// The statements that make the table, with its mark.
    fn create(&self, layout: &Layout<'_>) -> Vec<String>;
    /// The statements that take it from a shape with the same key to this one, all or nothing.
    fn alter(&self, old: &Shape, layout: &Layout<'_>) -> Vec<String>;

    /// What would keep the account from making its tables.
    async fn obstacle(&mut self) -> Result<Option<Problem>>;
    /// Makes [`POSITIONS`], and the schema if need be.
    async fn create_positions(&mut self) -> Result<()>;
    /// The names and comments of the schema's tables and views, or of just one.
    async fn comments(&mut self, only: Option<&str>) -> Result<Vec<(String, String)>>;

    /// A transaction lasts until `COMMIT`, but a change of a table's columns may commit too.
    async fn begin(&mut self) -> Result<()>;
    /// Waits for other sessions that make or alter a table under this lock, and keeps them out.
    async fn hold(&mut self, lock: u32) -> Result<()>;
    async fn release(&mut self, lock: u32) -> Result<()>;
    /// Keeps others from replacing the table until the transaction ends. It refuses a table from
    /// which a delete would reach the rows of another.
    async fn pin(&mut self, table: &str) -> Result<()>;
    /// Tells how many rows it has changed.
    async fn execute(&mut self, sql: &str, table: &str) -> Result<u64>;
    /// For a query of two columns of text.
    async fn pairs(&mut self, sql: &str) -> Result<Vec<(String, String)>>;

    async fn insert(
        &mut self,
        layout: &Layout<'_>,
        columns: Vec<StringArray>,
        rows: &[usize],
    ) -> Result<()>;
    async fn delete_keys(
        &mut self,
        layout: &Layout<'_>,
        key: &[&StringArray],
        rows: &[usize],
    ) -> Result<()>;
    /// Deletes so many of the rows with each digest.
    async fn delete_equals(&mut self, layout: &Layout<'_>, digests: &[(&str, u64)]) -> Result<()>;

    fn qualified(&self, table: &str) -> String {
        format!("{}.{}", Self::quote(self.schema()), Self::quote(table))
    }
}
