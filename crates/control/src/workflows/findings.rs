//! What is wrong with a workflow, in development as in production.

use std::collections::HashSet;

use headrace_api::engine::{self, Cluster};
use headrace_api::{Env, Problem, Result, group, params::Params, workflow::Finding};
use headrace_schedule::{
    Graph,
    params::{Moment, value_of},
};

use super::{
    outline::REMARKS,
    study::{Study, sample_times},
};
use crate::{access::Scope, database_sync::copied_tables, grants::schemas, groups, store::Db};

/// How many findings a refusal names.
const NAMED: usize = 20;

pub(crate) fn blocking(node: &str, problem: Problem) -> Finding {
    Finding { node: Some(node.into()), blocking: true, problem }
}

pub(crate) fn warning(node: &str, problem: Problem) -> Finding {
    Finding { blocking: false, ..blocking(node, problem) }
}

/// Fails with the blocking findings, if there are any.
pub(crate) fn refuse_blocking(what: &str, findings: &[Finding]) -> Result<()> {
    let line = |Finding { node, problem, .. }: &Finding| match node {
        Some(node) => format!("\n- {node}: {problem}"),
        None => format!("\n- {problem}"),
    };
    let mut blocking = findings.iter().filter(|finding| finding.blocking);
    match (blocking.by_ref().take(NAMED).map(line).collect::<String>(), blocking.count()) {
        (lines, _) if lines.is_empty() => Ok(()),
        (lines, 0) => Err(Problem::invalid(format!("{what}:{lines}"))),
        (lines, more) => Err(Problem::invalid(format!("{what}:{lines}\n- and {more} more"))),
    }
}

/// One workflow of a graph.
pub(crate) struct Review<'a> {
    pub scope: &'a Scope,
    pub graph: &'a Graph,
    pub workflow: &'a str,
    /// In the order of its nodes.
    pub studies: &'a [Study],
}

impl Review<'_> {
    /// Each with its index in the graph.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &Study)> {
        self.graph.nodes_of(self.workflow).unwrap_or_default().zip(self.studies)
    }

    /// All that can be found without asking what production holds. A table counts as being there
    /// if one of `envs` has it.
    pub async fn findings(&self, db: &mut Db, envs: &[Env]) -> Result<Vec<Finding>> {
        let mut findings = self.faults();
        findings.extend(self.unproduced(db, envs).await?);
        findings.extend(self.absent_owners(db).await?);
        findings.extend(self.unusable_groups(db).await?);
        for (_, study) in self.nodes() {
            for table in study.needs.iter().filter(|table| self.is_foreign(table)) {
                let obstacle = schemas::obstacle_to_nodes(db, self.scope, table).await?;
                findings.extend(obstacle.map(|problem| blocking(&study.node, problem)));
            }
        }
        Ok(findings)
    }

    /// The nodes that name a SQL engine which the server doesn't have.
    pub fn unknown_engines(&self, clusters: &[Cluster]) -> Vec<Finding> {
        let unknown = |(node, study): (usize, &Study)| {
            let engine = self.graph.node(node).settings.engine.as_ref()?;
            engine::cluster(clusters, engine).err().map(|problem| blocking(&study.node, problem))
        };
        self.nodes().filter_map(unknown).collect()
    }

    /// Whether a `schema.table` is another workspace's, which only a grant lets nodes read.
    pub fn is_foreign(&self, table: &str) -> bool {
        let schema = table.split_once('.').map(|(schema, _)| schema);
        schema.is_some_and(|schema| schema != self.scope.name && !schema.ends_with("_dev"))
    }

    /// Whether all that a node does in a schema is to read tables that may be granted.
    fn only_reads(&self, study: &Study, schema: &str) -> bool {
        let is_there =
            |table: &String| self.is_foreign(table) && table.starts_with(&format!("{schema}."));
        study.needs.iter().any(is_there) && !study.writes.iter().any(is_there)
    }

    /// Those of its code, its settings and the graph.
    pub fn faults(&self) -> Vec<Finding> {
        let Some((first, _)) = self.nodes().next() else {
            let problem = Problem::invalid("The workflow has no nodes.").fix("Add one.");
            return vec![Finding { node: None, blocking: true, problem }];
        };
        let shared = &self.graph.workflow_of(first).settings.params;
        let own = |blocking| move |problem| Finding { node: None, blocking, problem };
        let mut findings: Vec<_> = bad_expressions(shared).map(own(true)).collect();
        findings.extend(empty_values(shared).map(own(false)));
        for (node, study) in self.nodes() {
            let schemas = study.other_schemas.iter().filter(|it| !self.only_reads(study, it));
            let schemas = schemas.map(|schema| self.out_of_reach(schema));
            let params = &self.graph.node(node).settings.params;
            let faults = bad_expressions(params).chain(study.problem.clone()).chain(schemas);
            findings.extend(faults.map(|problem| blocking(&study.node, problem)));
            let slips = study.remarks.iter().filter_map(|(key, _)| misspelt_remark(key));
            let slips = slips.chain(empty_values(params));
            findings.extend(slips.map(|problem| warning(&study.node, problem)));
        }
        findings.extend(self.graph.findings(self.workflow));
        findings
    }

    fn out_of_reach(&self, schema: &str) -> Problem {
        let message = match schema == self.scope.schema(Env::Dev) {
            true => format!("It names `{schema}`, and production reaches only its own tables."),
            false => format!("It names `{schema}`, which is no schema of this workspace."),
        };
        Problem::invalid(message)
            .fix("Leave out the schema, so that each environment uses its own tables.")
    }

    async fn unproduced(&self, db: &mut Db, envs: &[Env]) -> Result<Vec<Finding>> {
        if self.nodes().all(|(node, _)| self.graph.unproduced(node).next().is_none()) {
            return Ok(Vec::new());
        }
        let (mut tables, mut captured) = (HashSet::new(), HashSet::new());
        for env in envs {
            let found: Vec<(String, Option<String>)> = sql!(
                "SELECT name, capture_id FROM tables
                 WHERE workspace_id = $1 AND env = $2 AND dropped_at IS NULL",
                self.scope.id,
                env
            )
            .all(db, |row| Ok((row.get("name")?, row.get("capture_id")?)))
            .await?;
            for (name, capture) in found {
                let name = format!("{}.{name}", self.scope.name);
                captured.extend(capture.map(|_| name.clone()));
                tables.insert(name);
            }
        }
        let (copied, mut findings) = (copied_tables(db, self.scope).await?, Vec::new());
        for (node, study) in self.nodes() {
            for (input, declared) in self.graph.unproduced(node) {
                // Its stream produces it, or another workspace.
                if !declared && (captured.contains(input) || self.is_foreign(input)) {
                    continue;
                }
                match self.copier_of(node, input).filter(|_| !declared) {
                    Some(_) if copied.contains(input) => continue,
                    Some(copier) if !tables.contains(input) => {
                        let message = format!("There is no table `{input}` yet.");
                        let fix = format!("Run `{copier}` to see whether it creates it.");
                        findings.push(warning(&study.node, Problem::invalid(message).fix(fix)));
                        continue;
                    }
                    _ => {}
                }
                let may_exist = [&study.creates, &study.dated].iter().any(|it| it.contains(input));
                let exists = may_exist || tables.contains(input);
                let problem = self.starved(node, input, declared, exists);
                let problem = match exists {
                    true => problem,
                    false => problem.suggest(input, tables.iter().map(String::as_str)),
                };
                let blocking = declared || !exists;
                findings
                    .push(Finding { blocking, ..warning(&study.node, problem.field("inputs")) });
            }
        }
        Ok(findings)
    }

    /// An ancestor that copies a whole database, and has a pattern that may give this table.
    pub fn copier_of(&self, node: usize, table: &str) -> Option<&str> {
        let is_before = |copier| self.graph.with_ancestors([node]).contains(&copier);
        let found = self.nodes().find(|(it, study)| study.may_copy(table) && is_before(*it));
        found.map(|(_, study)| study.node.as_str())
    }

    fn starved(&self, node: usize, input: &str, declared: bool, exists: bool) -> Problem {
        let (consequence, fix) = match (declared, exists) {
            (true, _) => (
                "so these would wait for ever",
                "Deploy its producer first, or remove the input. A node is named \
                 workspace.workflow.node.",
            ),
            (false, true) => (
                "so these read it as it is, without waiting",
                "If that is meant, exclude the input.",
            ),
            (false, false) => (
                "and there is no such table, so these can't run",
                "Create the table, or add the node that writes it.",
            ),
        };
        let path = self.graph.path_below(node);
        Problem::invalid(format!("No node produces `{input}`, {consequence}: {path}.")).fix(fix)
    }

    async fn unusable_groups(&self, db: &mut Db) -> Result<Vec<Finding>> {
        let usable = groups::Usable::load(db, self.scope.id).await?;
        let unusable = |(node, study): (usize, &Study)| {
            let group = group::chosen(self.graph.node(node).settings.group.as_deref());
            usable.require(&group).err().map(|problem| blocking(&study.node, problem))
        };
        Ok(self.nodes().filter_map(unusable).collect())
    }

    async fn absent_owners(&self, db: &mut Db) -> Result<Vec<Finding>> {
        let members: Vec<String> = sql!(
            "SELECT name FROM users WHERE disabled = 0
             AND (admin = 1 OR id IN (SELECT user_id FROM members WHERE workspace_id = $1))",
            self.scope.id
        )
        .column(db)
        .await?;
        let absent = |(node, study): (usize, &Study)| {
            let owner = self.graph.node(node).settings.owner.as_ref()?;
            let problem = Problem::invalid(format!("Its owner `{owner}` is no member."))
                .fix("Choose a member of the workspace.")
                .field("owner");
            (!members.contains(&owner.to_lowercase())).then(|| warning(&study.node, problem))
        };
        Ok(self.nodes().filter_map(absent).collect())
    }
}

fn bad_expressions(params: &Params) -> impl Iterator<Item = Problem> {
    let [time, _] = sample_times();
    let fault =
        move |(name, form): (&String, &String)| value_of(name, form, &Moment::at(time)).err();
    params.iter().filter_map(fault).map(|problem| problem.within("params"))
}

fn empty_values(params: &Params) -> impl Iterator<Item = Problem> {
    params.iter().filter(|(_, form)| form.is_empty()).map(|(name, _)| {
        Problem::invalid(format!("The parameter `{name}` is empty."))
            .fix("Unless that is meant, give it a value.")
    })
}

/// Other tools leave remarks too, so only a near miss is pointed out.
fn misspelt_remark(key: &str) -> Option<Problem> {
    let problem = Problem::invalid(format!("`--@{key}` has no effect.")).suggest(key, REMARKS);
    (problem.fix.is_some() && !REMARKS.contains(&key)).then_some(problem)
}
