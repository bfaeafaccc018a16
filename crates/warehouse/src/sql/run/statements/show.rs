//! `SHOW` and `DESC`.

use headrace_api::{
    Problem, Result, Timestamp,
    capture::{Captured, Facet},
    job::{Intent, TableName, TableState},
    table::{Column, Table, TableDefinition},
    words::{count, grouped, size},
};
use regex::Regex;

use super::{Outcome, Run, partitions::whole};
use crate::sql::{
    errors::near,
    syntax::{Name, Object, Pick, Show},
};

const COLUMNS: [&str; 4] = ["column", "type", "note", "comment"];

impl Run<'_> {
    pub(super) async fn show(&mut self, show: Show) -> Result<Outcome> {
        match show {
            Show::Names { object, schema, pattern } => {
                self.show_names(object, schema, pattern).await
            }
            Show::Columns(name) => {
                let definition = self.described(&name, Intent::Read).await?.table.definition;
                self.listing(COLUMNS, columns(&definition))
            }
            Show::Partitions(name, picks) => {
                let table = self.described(&name, Intent::Read).await?.table;
                let partitions = self.picked(&table, picks, false).await.map_err(near(name.at))?;
                self.listing(["partition"], partitions.into_iter().map(|it| [it.label]))
            }
            Show::Ddl(name) => {
                let definition = self.described(&name, Intent::Read).await?.table.definition;
                self.listing(["ddl"], [[definition.to_ddl()]])
            }
            Show::Table { name, extended } => self.describe_table(&name, extended).await,
            Show::Partition(name, pick) => self.describe_partition(&name, pick).await,
            Show::Function(name) => {
                let TableName { schema, table: wanted } = name.resolve(self.session.schema);
                let mut functions = self.stored_functions(&schema).await?;
                let function = functions.remove(&wanted).ok_or_else(|| {
                    let problem = Problem::not_found("SQL function", &wanted).at(name.at);
                    problem.suggest(&wanted, functions.keys().map(String::as_str))
                })?;
                self.listing(["ddl"], [[function.ddl]])
            }
        }
    }

    async fn show_names(
        &mut self,
        object: Object,
        schema: Option<String>,
        pattern: Option<String>,
    ) -> Result<Outcome> {
        let (catalog, pattern) = (&self.session.catalog, name_pattern(pattern.as_deref())?);
        let schema = schema.unwrap_or_else(|| self.session.schema.to_lowercase());
        if object == Object::Function {
            let functions = self.stored_functions(&schema).await?.into_values();
            let functions = functions.filter(|function| pattern.is_match(&function.name));
            let mut rows: Vec<_> = functions.map(|it| [it.name, it.signature]).collect();
            rows.sort();
            return self.listing(["function", "signature"], rows);
        }
        let mut rows = Vec::new();
        for table in catalog.list_tables(&schema).await? {
            let name = TableName { schema: schema.clone(), table: table.clone() };
            if pattern.is_match(&table)
                && (object == Object::Table
                    || catalog
                        .describe(name, Intent::Read, None)
                        .await?
                        .now
                        .definition
                        .view
                        .is_some())
            {
                rows.push([table]);
            }
        }
        rows.sort();
        self.listing([if object == Object::View { "view" } else { "table" }], rows)
    }

    async fn describe_table(&mut self, name: &Name, extended: bool) -> Result<Outcome> {
        let TableState { now: table, sight, .. } = self.described(name, Intent::Read).await?;
        let Table { definition, .. } = &table;
        let mut facts = vec![
            ("Comment", definition.comment.clone()),
            ("Owner", table.created_by.clone()),
            ("Created", self.clock(table.created_at)),
            ("Last changed", self.clock(table.updated_at)),
        ];
        facts.extend(table.captured.iter().flat_map(|captured| self.capture_facts(captured)));
        facts.push(("Rows granted", sight.row_filter.clone().unwrap_or_default()));
        facts.push(("Not granted", Vec::from_iter(sight.hidden.iter().cloned()).join(", ")));
        let facet = table.captured.as_ref().map(|captured| captured.facet);
        match &definition.view {
            Some(query) => facts.push(("Query", query.clone())),
            // Their rows are worked out when they are read.
            None if matches!(facet, Some(Facet::State | Facet::History)) => {}
            None if sight.row_filter.is_some() => {}
            None => {
                let lifecycle = lifecycle(definition, table.lifecycle_disabled);
                facts.extend([("Lifecycle", lifecycle), ("Size", size(table.bytes))]);
                if extended {
                    facts.extend([
                        ("Next expiry", self.expiry(table.expires_at)),
                        ("Rows", grouped(table.rows)),
                        ("Partitions", grouped(table.partitions)),
                        ("Files", grouped(table.files)),
                        ("Version", table.version.to_string()),
                    ]);
                }
            }
        }
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let facts = facts.map(|(fact, value)| [format!("# {fact}"), value, "".into(), "".into()]);
        self.listing(COLUMNS, columns(definition).chain(facts))
    }

    fn capture_facts(&self, captured: &Captured) -> [(&'static str, String); 5] {
        let time = |time: Option<Timestamp>| time.map(|time| self.clock(time)).unwrap_or_default();
        [
            ("Captured from", captured.from.to_string()),
            ("Stream", captured.stream.clone().unwrap_or_default()),
            ("Key", captured.key.join(", ")),
            ("States after", time(captured.since)),
            ("States up to", time(captured.until)),
        ]
    }

    async fn describe_partition(&mut self, name: &Name, pick: Pick) -> Result<Outcome> {
        let state = self.stored_table(name, Intent::Read).await?;
        whole(&state.table, &pick)?;
        let partitions = self.picked(&state.table, vec![pick], true).await?;
        let facts = partitions.into_iter().flat_map(|partition| {
            let is_disabled = partition.lifecycle_disabled || state.now.lifecycle_disabled;
            [
                ("Partition", partition.label),
                ("Last written", self.clock(partition.written_at)),
                ("Lifecycle", lifecycle(&state.table.definition, is_disabled)),
                ("Expiry", self.expiry(partition.expires_at)),
                ("Size", size(partition.bytes)),
                ("Rows", grouped(partition.rows)),
                ("Files", grouped(partition.files)),
            ]
        });
        let facts: Vec<_> = facts.map(|(fact, value)| [fact.into(), value]).collect();
        self.listing(["property", "value"], facts)
    }

    fn clock(&self, time: Timestamp) -> String {
        time.with_timezone(&self.zone()).format("%Y-%m-%d %H:%M:%S").to_string()
    }

    fn expiry(&self, time: Option<Timestamp>) -> String {
        time.map_or("never".into(), |time| self.clock(time))
    }
}

fn lifecycle(definition: &TableDefinition, is_disabled: bool) -> String {
    let days = definition.lifecycle_days.map_or("none".into(), |days| count(days.into(), "day"));
    if is_disabled { format!("{days}, disabled") } else { days }
}

fn columns(definition: &TableDefinition) -> impl Iterator<Item = [String; 4]> {
    let describe = |(index, column): (usize, &Column)| {
        let note = match column.not_null {
            _ if index >= definition.columns.len() => "partition",
            true => "NOT NULL",
            false => "",
        };
        [column.name.clone(), column.column_type.to_string(), note.into(), column.comment.clone()]
    };
    definition.all_columns().enumerate().map(describe)
}

/// `*` and `%` stand for any text, and `|` separates patterns.
fn name_pattern(pattern: Option<&str>) -> Result<Regex> {
    let pattern = regex::escape(&pattern.unwrap_or("*").to_lowercase());
    let pattern = pattern.replace(r"\*", ".*").replace('%', ".*").replace(r"\|", "|");
    Regex::new(&format!("^(?:{pattern})$"))
        .map_err(|_| Problem::invalid("The pattern is too long.").fix("Write it like 'ods_*'."))
}
