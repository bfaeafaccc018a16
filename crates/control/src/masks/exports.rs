//! An admin's choice of how masked columns leave the warehouse. Without one, they don't.

use std::collections::BTreeMap;

use headrace_api::{
    Done, Env, Problem, Result,
    mask::{
        ChooseExport, ExportChoice, ListMaskedExports, MaskMethod, MaskedExport, OWN_CONNECTION,
        SCRIPTS, SERVER_FOLDERS,
    },
    stream::StreamDefinition,
    workflow::{Finding, Node},
};

use super::{deliveries, listed, of_table, scripts, syncs};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    sources,
    store::{Db, Row},
    streams::{self, Subscribed},
    workflows::{self, findings::blocking, stored},
};

/// A table's masked columns on their way to one destination.
pub(super) struct Export {
    pub env: Env,
    /// Its twin, while the environment has no such table.
    pub table: Entry,
    pub destination: String,
    /// Of the columns that leave.
    pub masks: BTreeMap<String, MaskMethod>,
    /// With the admin who chose, by column.
    choices: BTreeMap<String, (ExportChoice, String)>,
}

const BY_NAME: &str = "workspace_id = $1 AND env = $2 AND table_name = $3 AND destination = $4";

impl Export {
    pub async fn find(
        db: &mut Db,
        scope: &Scope,
        env: Env,
        table: &str,
        destination: &str,
    ) -> Result<Option<Self>> {
        let other = if env == Env::Dev { Env::Prod } else { Env::Dev };
        for place in [env, other] {
            if let Some(table) = catalog::lookup(db, scope, place, table).await? {
                return Self::of(db, env, table, destination).await.map(Some);
            }
        }
        Ok(None)
    }

    pub async fn of(db: &mut Db, env: Env, table: Entry, destination: &str) -> Result<Self> {
        let destination = destination.trim().to_lowercase();
        let masks = of_table(db, &table, &table.definition).await?;
        Self { env, table, destination, masks, choices: BTreeMap::new() }.with_choices(db).await
    }

    async fn with_choices(self, db: &mut Db) -> Result<Self> {
        if self.masks.is_empty() {
            return Ok(self);
        }
        let choices = sql!(
            "SELECT * FROM export_choices WHERE {BY_NAME}",
            self.table.workspace,
            self.env,
            self.table.definition.name,
            self.destination
        );
        let read =
            |row: &Row| Ok((row.get("column_name")?, (row.get("choice")?, row.get("chosen_by")?)));
        Ok(Self { choices: choices.all(db, read).await?.into_iter().collect(), ..self })
    }

    pub fn is_clear(&self, column: &str) -> bool {
        matches!(self.choices.get(column), Some((ExportChoice::Clear, _)))
    }

    pub fn require_choice(&self) -> Result<()> {
        let open = Vec::from_iter(self.masks.keys().filter(|it| !self.choices.contains_key(*it)));
        if open.is_empty() {
            return Ok(());
        }
        let (table, env, to) = (&self.table.definition.name, self.env, &self.destination);

        Err(Problem::conflict(format!(
            "This exports the masked {} of `{table}` to `{to}`, and no admin has chosen how.",
            listed(open)
        ))
        .fix(format!(
            "An admin can choose on the table's Access tab, or with \
             `headrace mask export {table} --to '{to}' --as masked --env {env}`, or `--as clear`."
        )))
    }

    fn describe(self, used_by: Vec<String>) -> MaskedExport {
        let made = self.masks.keys().map(|column| self.choices.get(column).cloned());
        let made = made.collect::<Option<Vec<_>>>().and_then(|mut all| all.pop());
        let (choice, chosen_by) = made.unzip();
        let (table, columns) = (self.table.definition.name, self.masks.into_keys().collect());
        let (env, destination) = (self.env, self.destination);
        MaskedExport { env, table, destination, columns, choice, chosen_by, used_by }
    }
}

/// What a node would take out of production.
async fn of_node(db: &mut Db, scope: &Scope, node: &Node) -> Result<Vec<Export>> {
    match node.task.sync_job() {
        Some(job) => syncs::export_of(db, scope, Env::Prod, job).await.map(Vec::from_iter),
        None => scripts::exports_of(db, scope, node).await,
    }
}

/// A finding for each export of a masked column that a node would make without a choice.
pub(crate) async fn undecided(db: &mut Db, scope: &Scope, nodes: &[Node]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for node in nodes {
        for export in of_node(db, scope, node).await? {
            findings.extend(export.require_choice().err().map(|it| blocking(&node.name, it)));
        }
    }
    Ok(findings)
}

/// Exports by environment, table and destination, each with what makes it.
#[derive(Default)]
struct Found(BTreeMap<(Env, String, String), (Export, Vec<String>)>);

impl Found {
    fn add(&mut self, export: Export, user: Option<String>) {
        let key = (export.env, export.table.definition.name.clone(), export.destination.clone());
        match self.0.get_mut(&key) {
            _ if export.masks.is_empty() => {}
            Some((known, users)) => {
                known.masks.extend(export.masks.into_iter().filter(|_| user.is_some()));
                users.extend(user);
            }
            None => drop(self.0.insert(key, (export, Vec::from_iter(user)))),
        }
    }

    async fn add_nodes(
        &mut self,
        db: &mut Db,
        scope: &Scope,
        workflow: &str,
        nodes: &[Node],
    ) -> Result<()> {
        for node in nodes {
            for export in of_node(db, scope, node).await? {
                self.add(export, Some(format!("node `{}` of `{workflow}`", node.name)));
            }
        }
        Ok(())
    }

    async fn add_stream(
        &mut self,
        db: &mut Db,
        scope: &Scope,
        env: Env,
        name: &str,
        definition: &StreamDefinition,
    ) -> Result<()> {
        let tables = sql!(
            "SELECT DISTINCT target FROM captures
             JOIN subscriptions ON subscriptions.id = subscription_id
             JOIN streams ON streams.id = stream_id
             WHERE streams.workspace_id = $1 AND streams.name = $2 AND dropped = 0",
            scope.id,
            name
        );
        let tables: Vec<String> = tables.column(db).await?;
        for delivery in &definition.deliveries {
            for export in deliveries::exports_of(db, scope, env, delivery, &tables).await? {
                self.add(export, Some(format!("stream `{name}`")));
            }
        }
        Ok(())
    }

    async fn add_standing(&mut self, db: &mut Db, scope: &Scope) -> Result<()> {
        for (workflow, nodes) in stored::nodes_in(db, scope, Env::Prod).await? {
            self.add_nodes(db, scope, &workflow, &nodes).await?;
        }
        for stream in Subscribed::in_workspace(db, scope).await? {
            self.add_stream(db, scope, stream.env, &stream.name, &stream.definition).await?;
        }
        let chosen = sql!(
            "SELECT DISTINCT env, table_name, destination FROM export_choices WHERE workspace_id = $1",
            scope.id
        );
        let read = |row: &Row| -> Result<(Env, String, String)> {
            Ok((row.get("env")?, row.get("table_name")?, row.get("destination")?))
        };
        for (env, table, destination) in chosen.all(db, read).await? {
            if let Some(export) = Export::find(db, scope, env, &table, &destination).await? {
                self.add(export, None);
            }
        }
        Ok(())
    }
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListMaskedExports,
) -> Result<Vec<MaskedExport>> {
    let ListMaskedExports { workflow, version, stream, .. } = request;
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let mut found = Found::default();
    if let Some(workflow) = &workflow {
        let id = workflows::id_of(db, scope, workflow).await?;
        let nodes = stored::definition(db, id, version).await?.nodes;
        found.add_nodes(db, scope, workflow, &nodes).await?;
    } else if let Some(stream) = &stream {
        let stream = streams::StoredStream::find(db, scope, stream).await?;
        let definition = streams::versions::definition(db, &stream, version).await?;
        found.add_stream(db, scope, Env::Prod, &stream.name, &definition).await?;
    } else if super::any_in(db, scope.id).await? {
        found.add_standing(db, scope).await?;
    }
    Ok(found.0.into_values().map(|(export, users)| export.describe(users)).collect())
}

pub async fn choose(control: Control, permit: Permit, request: ChooseExport) -> Result<Done> {
    let (ChooseExport { env, table, destination, choice, .. }, scope) =
        (request, &permit.workspace);
    let mut db = control.store.write().await?;
    let export = Export::find(&mut db, scope, env, &table, &destination).await?;
    let Export { table, destination, masks, .. } =
        export.ok_or_else(|| Problem::not_found("table", table))?;
    let name = &table.definition.name;
    let forget =
        sql!("DELETE FROM export_choices WHERE {BY_NAME}", scope.id, env, name, destination);
    forget.run(&mut db).await?;
    if let Some(choice) = choice {
        if masks.is_empty() {
            return Err(Problem::conflict(format!("`{name}` has no masked column."))
                .fix("It can be exported as it is."));
        }
        let sources = sources::all(&mut db, scope).await?;
        let known = sources.iter().map(|it| it.name.as_str());
        let known = known.chain([SERVER_FOLDERS, OWN_CONNECTION, SCRIPTS]);
        if !known.clone().any(|it| it.to_lowercase() == destination) {
            let problem = Problem::not_found("data source", &destination).field("destination");
            return Err(problem.suggest(&destination, known));
        }
        for column in masks.keys() {
            sql!(
                "INSERT INTO export_choices (workspace_id, env, table_name, destination, column_name,
                   choice, chosen_by)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)",
                scope.id,
                env,
                name,
                destination,
                column,
                choice,
                permit.actor.name,
            )
            .run(&mut db)
            .await?;
        }
    }
    let how = choice.map_or("not at all", ExportChoice::as_str);
    let detail =
        format!("{} to {destination}: {how}", Vec::from_iter(masks.into_keys()).join(", "));
    permit.did("mask.export", name).env(env).detail(detail).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}
