//! Creating a stream, and changing what it captures.

use clap::{Args, Subcommand};
use headrace_api::{
    Result,
    stream::{
        BrowseSource, CreateStream, Precheck, PrecheckStream, Stream, StreamDefinition,
        TableStatus, UpdateStream,
    },
    words::count,
};

use super::{
    At, checks, deliveries,
    settings::Settings,
    tables::{Additions, Editor, List, Mappings},
};
use crate::cli::{context::Context, output::note};

#[derive(Subcommand)]
pub enum Command {
    /// Precheck and start a stream
    Create {
        name: String,
        #[command(flatten)]
        definition: Definition,
    },
    /// Check a stream that would be created, or one that exists, and change nothing
    #[command(mut_arg("source", |it| it.required(false).required_unless_present("name")))]
    #[command(mut_arg("tables", |it| it.required_unless_present("name")))]
    Precheck {
        name: Option<String>,
        #[command(flatten)]
        definition: Definition,
    },
    /// Change what is given of a stream, and keep the rest
    Update {
        name: String,
        #[command(flatten)]
        mappings: Mappings,
        /// Capture columns that were left out
        #[arg(long, value_name = "TABLE.COLUMN,…", num_args = 1..)]
        include: Vec<List>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Add tables or patterns, while the others go on
    Add {
        name: String,
        #[command(flatten)]
        additions: Additions,
        #[command(flatten)]
        mappings: Mappings,
    },
    /// Stop capturing tables or patterns. What the warehouse has of them stays
    Remove {
        name: String,
        #[arg(long, value_name = "A,B", required = true, num_args = 1..)]
        tables: Vec<List>,
    },
}

#[derive(Args)]
pub struct Definition {
    /// A MySQL or PostgreSQL data source, or one whose connector can be followed
    #[arg(long, value_name = "NAME", required = true)]
    source: Option<String>,
    /// Also deliver all tables to these data sources. `stream deliver` has the options for that
    #[arg(long, value_name = "A,B", num_args = 1..)]
    deliver_to: Vec<List>,
    #[command(flatten)]
    additions: Additions,
    #[command(flatten)]
    mappings: Mappings,
    #[command(flatten)]
    settings: Settings,
}

impl Command {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let at = |stream| At { context, workspace: workspace.clone(), stream };
        match self {
            Self::Create { name, definition } => {
                let at = at(name);
                at.create(at.define(definition, StreamDefinition::default()).await?).await
            }
            Self::Precheck { name, definition } => {
                let at = at(name.unwrap_or_default());
                let base = match definition.source {
                    Some(_) => StreamDefinition::default(),
                    None => at.get().await?.definition,
                };
                let checks = at.precheck(&at.define(definition, base).await?).await?.checks;
                checks::print(context.format, &checks)?;
                checks::require_none_failed(&checks)
            }
            Self::Update { name, mappings, include, settings } => {
                let at = at(name);
                let stream = at.get().await?;
                let mut definition = settings.apply(stream.definition.clone())?;
                if !mappings.is_empty() || !include.is_empty() {
                    let mut editor = at.editor(&mut definition, &stream.tables).await?;
                    List::join(include).iter().try_for_each(|column| editor.include(column))?;
                    editor.map(mappings)?;
                }
                at.update(&stream, definition).await
            }
            Self::Add { name, additions, mappings } => {
                let at = at(name);
                let stream = at.get().await?;
                let definition = at.add(stream.definition.clone(), additions, mappings).await?;
                at.update(&stream, definition).await
            }
            Self::Remove { name, tables } => {
                let at = at(name);
                let stream = at.get().await?;
                let mut definition = stream.definition.clone();
                let mut editor = at.editor(&mut definition, &stream.tables).await?;
                List::join(tables).iter().try_for_each(|table| editor.remove(table))?;
                at.update(&stream, definition).await
            }
        }
    }
}

impl At<'_> {
    async fn define(&self, given: Definition, base: StreamDefinition) -> Result<StreamDefinition> {
        let Definition { source, deliver_to, additions, mappings, settings } = given;
        let mut definition = settings.apply(base)?;
        definition.deliveries.extend(List::join(deliver_to).into_iter().map(deliveries::whole));
        definition.source = source.unwrap_or(definition.source);
        self.add(definition, additions, mappings).await
    }

    async fn add(
        &self,
        mut definition: StreamDefinition,
        additions: Additions,
        mappings: Mappings,
    ) -> Result<StreamDefinition> {
        additions.apply(&mut definition)?;
        if !mappings.is_empty() {
            self.editor(&mut definition, &[]).await?.map(mappings)?;
        }
        Ok(definition)
    }

    /// Those that are `captured` count too, as the source may have dropped them.
    async fn editor<'a>(
        &self,
        definition: &'a mut StreamDefinition,
        captured: &[TableStatus],
    ) -> Result<Editor<'a>> {
        let (workspace, source) = (self.workspace.clone(), definition.source.clone());
        let (env, settings) = (self.context.env, definition.settings.clone());
        let request =
            BrowseSource { workspace, env, source, settings, group: definition.group.clone() };
        let catalog = self.context.call(request).await?;
        let listed = catalog.tables.into_iter().map(|table| table.name);
        let known = listed.chain(captured.iter().map(|it| it.selection.from.clone())).collect();
        Ok(Editor { definition, own: catalog.own, known })
    }

    async fn precheck(&self, definition: &StreamDefinition) -> Result<Precheck> {
        let ((workspace, stream), env) = (self.names(), self.context.env);
        let (definition, stream) = (definition.clone(), Some(stream).filter(|it| !it.is_empty()));
        self.context.call(PrecheckStream { workspace, env, definition, stream }).await
    }

    /// Tells how many tables it captures.
    async fn pass_precheck(&self, definition: &StreamDefinition) -> Result<String> {
        let Precheck { checks, tables } = self.precheck(definition).await?;
        checks::note_findings(&checks);
        checks::require_none_failed(&checks).map(|()| count(tables.len() as u64, "table"))
    }

    async fn create(&self, definition: StreamDefinition) -> Result<()> {
        let ((workspace, name), env) = (self.names(), self.context.env);
        let tables = self.pass_precheck(&definition).await?;
        let stream = self.context.call(CreateStream { workspace, env, name, definition }).await?;
        note(format!("Started `{}` in {}, with {tables}.", stream.summary.name, env.label()));
        Ok(())
    }

    pub(super) async fn update(&self, before: &Stream, definition: StreamDefinition) -> Result<()> {
        let ((workspace, stream), env) = (self.names(), self.context.env);
        if definition == before.definition {
            note(format!("`{stream}` is like that already."));
            return Ok(());
        }
        let (tables, revision) = (self.pass_precheck(&definition).await?, Some(before.revision));
        self.context.call(UpdateStream { workspace, env, stream, definition, revision }).await?;
        note(format!("Changed `{}` in {}. It has {tables}.", self.stream, env.label()));
        Ok(())
    }
}
