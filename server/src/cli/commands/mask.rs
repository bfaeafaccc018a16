use clap::Subcommand;
use headrace_api::{
    Problem, Result,
    mask::{
        ChooseExport, ColumnMask, ExportChoice, LiftMask, ListMaskedExports, ListMasks, MaskMethod,
        MaskSuggestion, MaskedExport, RemoveMask, ScanForMasks, SetMask, SuggestMasks,
    },
};

use crate::cli::{context::Context, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// Mask a column in both environments, and all that derives from it
    Set {
        #[arg(value_name = "TABLE.COLUMN")]
        column: String,
        /// hash, keep-ends, keep-ends:FIRST,LAST, redact or null
        #[arg(long)]
        method: String,
    },
    /// List masked columns, inherited ones too
    List { table: Option<String> },
    /// Take back a column's own mask, or the lifting of one that it inherits
    Remove {
        #[arg(value_name = "TABLE.COLUMN")]
        column: String,
    },
    /// Make a column clear although it derives from masked ones
    Lift {
        #[arg(value_name = "TABLE.COLUMN")]
        column: String,
    },
    /// List unmasked columns that seem to hold e-mail addresses, phone numbers or ids
    Suggest {
        table: Option<String>,
        /// Read the table, and judge by its values too
        #[arg(long, requires = "table")]
        values: bool,
    },
    /// Choose how a table's masked columns go to another system
    Export {
        table: String,
        /// A data source, "(folders)" for the server's, "(inline)" for connections in a job, or
        /// "(scripts)" for deployed shell and Python nodes
        #[arg(long, value_name = "SOURCE")]
        to: String,
        /// masked or clear
        #[arg(long = "as", value_name = "HOW", required_unless_present = "stop")]
        choice: Option<ExportChoice>,
        /// Take the choice back, which stops these exports
        #[arg(long, conflicts_with = "choice")]
        stop: bool,
    },
    /// List the exports of masked columns, and what is chosen for each
    Exports,
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::Set { column: name, method } => {
                let ((table, column), method) = (parts(&name)?, method.parse::<MaskMethod>()?);
                context.call(SetMask { workspace, table, column, method }).await?;
                note(format!("Masked `{name}` by {method}, in development and production."));
            }
            Self::List { table } => {
                let masks = context.call(ListMasks { workspace, table }).await?;
                context.format.list(&masks, mask_cells)?;
            }
            Self::Remove { column: name } => {
                let (table, column) = parts(&name)?;
                context.call(RemoveMask { workspace, table, column }).await?;
                note(format!("`{name}` now has only the masks that it inherits, if any."));
            }
            Self::Lift { column: name } => {
                let (table, column) = parts(&name)?;
                context.call(LiftMask { workspace, table, column }).await?;
                note(format!("`{name}` is clear to all who may read its table."));
            }
            Self::Suggest { table, values } => {
                let found = match table {
                    Some(table) if values => {
                        context.call(ScanForMasks { workspace, table }).await?
                    }
                    table => context.call(SuggestMasks { workspace, table }).await?,
                };
                context.format.list(&found, suggestion_cells)?;
            }
            Self::Export { table, to: destination, choice, .. } => {
                let how = choice.map_or("not at all", ExportChoice::as_str);
                let place = env.label();
                let done =
                    format!("In {place}, masked columns of `{table}` go to `{destination}` {how}.");
                context.call(ChooseExport { workspace, env, table, destination, choice }).await?;
                note(done);
            }
            Self::Exports => {
                let all =
                    ListMaskedExports { workspace, workflow: None, version: None, stream: None };
                context.format.list(&context.call(all).await?, export_cells)?;
            }
        }
        Ok(())
    }
}

fn parts(name: &str) -> Result<(String, String)> {
    let parts =
        name.split_once('.').filter(|(table, column)| !table.is_empty() && !column.is_empty());
    parts.map(|(table, column)| (table.into(), column.into())).ok_or_else(|| {
        Problem::invalid(format!("`{name}` names no column."))
            .fix("Write TABLE.COLUMN, as in users.email.")
    })
}

fn mask_cells(mask: &ColumnMask) -> [Cell; 8] {
    [
        Cell::text("table", &mask.table),
        Cell::text("column", &mask.column),
        Cell::text("env", mask.env),
        Cell::text("method", mask.method),
        Cell::text("state", if mask.lifted { "lifted" } else { "masked" }),
        Cell::optional("inherited_from", mask.inherited_from.as_ref()),
        Cell::text("set_by", &mask.set_by),
        Cell::time("set", mask.set_at),
    ]
}

fn suggestion_cells(suggestion: &MaskSuggestion) -> [Cell; 5] {
    [
        Cell::text("table", &suggestion.table),
        Cell::text("column", &suggestion.column),
        Cell::text("holds", suggestion.holds),
        Cell::text("method", suggestion.method),
        Cell::text("reason", &suggestion.reason),
    ]
}

fn export_cells(export: &MaskedExport) -> [Cell; 7] {
    [
        Cell::text("table", &export.table),
        Cell::text("env", export.env),
        Cell::text("to", &export.destination),
        Cell::text("columns", export.columns.join(", ")),
        Cell::text("as", export.choice.map_or("undecided", ExportChoice::as_str)),
        Cell::optional("chosen_by", export.chosen_by.as_ref()),
        Cell::text("used_by", export.used_by.join(", ")),
    ]
}
