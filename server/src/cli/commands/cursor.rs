use clap::Subcommand;
use headrace_api::{
    Result,
    cursor::{Cursor, CursorKind, CursorValue, ListCursors, ResetCursor, ResetTo},
};

use crate::cli::{context::Context, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// Show how far the incremental syncs into a table have come
    List { table: String },
    /// Have the next run start over, or go on from a value
    Reset {
        table: String,
        /// Which cursor, if the table has several
        #[arg(long)]
        name: Option<String>,
        /// Read from this value on, such as "2027-01-31 10:00:00"
        #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
        to: Option<String>,
        /// Leave it where it is, although the job or the table's rows have changed
        #[arg(long, conflicts_with = "to")]
        keep: bool,
        /// Go ahead although rows would be appended a second time
        #[arg(long, short)]
        yes: bool,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::List { table } => {
                let cursors = context.call(ListCursors { workspace, env, table }).await?;
                let lines: Vec<_> = cursors.iter().flat_map(lines).collect();
                context.format.list(&lines, |&(cursor, value)| cells(cursor, value))
            }
            Self::Reset { table, name, to, keep, yes: confirm } => {
                let (to, next) = match to {
                    Some(value) => (ResetTo::Value(value), "reads from that value on"),
                    None if keep => (ResetTo::Present, "goes on from the cursor"),
                    None => (ResetTo::Start, "is a first run"),
                };
                let done = format!("The next run into `{table}` {next}.");
                context.call(ResetCursor { workspace, env, table, name, to, confirm }).await?;
                note(done);
                Ok(())
            }
        }
    }
}

/// One for each shard, and at least one.
fn lines(cursor: &Cursor) -> impl Iterator<Item = (&Cursor, Option<&CursorValue>)> {
    (0..cursor.values.len().max(1)).map(move |index| (cursor, cursor.values.get(index)))
}

fn cells(cursor: &Cursor, value: Option<&CursorValue>) -> [Cell; 9] {
    let files = (cursor.kind == CursorKind::Files).then(|| cursor.in_words());
    [
        Cell::text("name", &cursor.name),
        Cell::text("kind", cursor.kind),
        Cell::optional("column", Some(&cursor.column).filter(|name| !name.is_empty())),
        Cell::optional("shard", value.map(|it| &it.shard).filter(|name| !name.is_empty())),
        Cell::optional("value", value.map(|it| it.value.clone()).or(files)),
        Cell::text("state", if cursor.is_doubtful { "doubtful" } else { "sound" }),
        Cell::number("version", cursor.version),
        Cell::time("moved", cursor.moved_at),
        Cell::optional("moved_by", cursor.moved_by.as_ref()),
    ]
}
