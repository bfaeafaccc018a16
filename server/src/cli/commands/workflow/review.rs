//! Printing differences and findings.

use std::time::Duration;

use headrace_api::{
    Problem, Result,
    deploy::DeployPlan,
    words::count,
    workflow::{Change, FieldChange, Finding, NodeName},
};
use similar::TextDiff;

use crate::cli::{
    commands::table::impact_lines,
    output::{note, result},
};

/// How many affected nodes are named.
const NAMED: usize = 50;
/// After this long a difference is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub fn print_plan(workflow: &str, plan: &DeployPlan) -> Result<()> {
    print_changes(&plan.changes)?;
    if !plan.affected.is_empty() {
        let name = |NodeName { workflow, node }: &NodeName| format!("\n  {workflow}/{node}");
        let named: String = plan.affected.iter().take(NAMED).map(name).collect();
        let rest = if plan.affected.len() > NAMED { "\n  …" } else { "" };
        let affected = count(plan.affected.len() as u64, "downstream node");
        result(&format!("It affects {affected}:{named}{rest}"))?;
    }
    impact_lines(&plan.impact).iter().try_for_each(|line| result(line))?;
    note_findings(workflow, &plan.findings);
    Ok(())
}

pub fn print_changes(changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        note("There is no difference.");
    }
    for Change { node, kind, fields } in changes {
        let subject = node.as_ref().map_or("the workflow".into(), |node| format!("node {node}"));
        let (code, settings): (Vec<_>, Vec<_>) = fields.iter().partition(|it| it.field == "code");
        let lines: String = settings
            .into_iter()
            .map(setting_lines)
            .chain(code.into_iter().map(code_lines))
            .collect();
        result(&format!("{kind} {subject}{lines}"))?;
    }
    Ok(())
}

fn setting_lines(FieldChange { field, before, after }: &FieldChange) -> String {
    let line = |(sign, value): (char, &String)| format!("\n  {sign} {field}: {value}");
    let sides = [('-', before), ('+', after)].into_iter();
    sides.filter(|(_, value)| !value.is_empty()).map(line).collect()
}

fn code_lines(FieldChange { before, after, .. }: &FieldChange) -> String {
    let [before, after] = [before, after].map(|code| Vec::from_iter(code.lines()));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&before, &after);
    let mut text = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("\n  {}", hunk.header());
        for line in hunk.iter_changes() {
            text += &format!("\n  {} {}", line.tag(), line.value().replace('\t', "    "));
        }
    }
    text
}

pub fn note_findings(workflow: &str, findings: &[Finding]) {
    for Finding { node, blocking, problem } in findings {
        let node = node.as_ref().map(|node| format!("/{node}")).unwrap_or_default();
        let weight = if *blocking { "blocking" } else { "warning" };
        note(format!("{weight}: {workflow}{node}: {problem}"));
    }
}

pub fn require_none_blocking(workflow: &str, findings: &[Finding]) -> Result<()> {
    match findings.iter().filter(|finding| finding.blocking).count() {
        0 => Ok(()),
        blocking => {
            let findings = count(blocking as u64, "blocking finding");
            Err(Problem::invalid(format!("`{workflow}` has {findings}. Production is unchanged.")))
        }
    }
}
