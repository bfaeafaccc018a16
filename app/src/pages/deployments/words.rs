//! Settings and deployments in words.

use headrace_api::{
    deploy::{DeployedKind, Deployment, DeploymentState},
    params::Params,
    schedule::Effective,
    words::count,
    workflow::{
        Mode, NodeKind, PreviousCycle, RerunPolicy,
        settings::{
            DEFAULT_CATCH_UP, DEFAULT_PRIORITY, DEFAULT_RETRY_SECONDS, DEFAULT_TIMEOUT_MINUTES,
        },
    },
};

use crate::ui::Tone;

/// Each setting's label, in the order in which they are shown.
const LABELS: [(&str, &str); 25] = [
    ("kind", "Kind"),
    ("description", "Description"),
    ("owner", "Owner"),
    ("after", "Runs after"),
    ("schedule", "Schedule"),
    ("mode", "Mode"),
    ("effective", "In effect"),
    ("params", "Parameters"),
    ("args", "Arguments"),
    ("rerun", "Rerun"),
    ("retries", "Retries"),
    ("retry_seconds", "Retry after"),
    ("timeout_minutes", "Timeout"),
    ("priority", "Priority"),
    ("group", "Resource group"),
    ("engine", "SQL engine"),
    ("catch_up", "Catches up"),
    ("warn_after_minutes", "Alert after"),
    ("deadline", "Deadline"),
    ("inputs", "Extra inputs"),
    ("outputs", "Extra outputs"),
    ("exclude_inputs", "Ignored inputs"),
    ("exclude_outputs", "Ignored outputs"),
    ("previous_cycle", "Previous cycle"),
    ("code", "Code"),
];

/// A setting's place among the others, and its label.
pub fn label(field: &str) -> (usize, &str) {
    let known = LABELS.iter().position(|(name, _)| *name == field);
    known.map_or((LABELS.len(), field), |at| (at, LABELS[at].1))
}

/// A setting's value, from its text in a `FieldChange`.
pub fn value(field: &str, text: &str) -> String {
    let number = |default: u32| text.parse::<u64>().unwrap_or(default.into());
    let words = match field {
        "kind" => text.parse().ok().map(|kind| kind_words(kind).into()),
        "mode" => Some(mode_words(text.parse().unwrap_or_default()).into()),
        "rerun" => Some(rerun_words(text.parse().unwrap_or_default()).into()),
        "retry_seconds" => Some(count(number(DEFAULT_RETRY_SECONDS), "second")),
        "timeout_minutes" => Some(minutes(number(DEFAULT_TIMEOUT_MINUTES))),
        "priority" => Some(number(DEFAULT_PRIORITY).to_string()),
        "catch_up" => Some(count(number(DEFAULT_CATCH_UP), "instance")),
        "effective" => Some(effective_words(serde_json::from_str(text).unwrap_or_default())),
        "group" => Some(headrace_api::group::chosen(Some(text))),
        "engine" if text.is_empty() => Some("The workspace's".into()),
        _ if text.is_empty() => Some("None".into()),
        "warn_after_minutes" => text.parse().ok().map(minutes),
        "params" => serde_json::from_str(text).ok().map(params_words),
        "previous_cycle" => serde_json::from_str(text).ok().map(previous_cycle_words),
        "inputs" | "outputs" | "exclude_inputs" | "exclude_outputs" => {
            serde_json::from_str(text).ok().map(|names: Vec<String>| names.join(", "))
        }
        _ => None,
    };
    words.unwrap_or_else(|| text.into())
}

fn kind_words(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::ZeroLoad => "Zero-load",
        NodeKind::Sync => "Batch sync",
        NodeKind::DatabaseSync => "Database sync",
        NodeKind::Sql => "SQL",
        NodeKind::Shell => "Shell",
        NodeKind::Python => "Python",
    }
}

fn mode_words(mode: Mode) -> &'static str {
    match mode {
        Mode::Normal => "Normal",
        Mode::DryRun => "Dry run",
        Mode::Paused => "Paused",
    }
}

fn rerun_words(policy: RerunPolicy) -> &'static str {
    match policy {
        RerunPolicy::Always => "Always allowed",
        RerunPolicy::AfterFailure => "Only after a failure",
        RerunPolicy::Never => "Never",
    }
}

fn minutes(minutes: u64) -> String {
    if minutes.is_multiple_of(60) { count(minutes / 60, "hour") } else { count(minutes, "minute") }
}

fn effective_words(Effective { from, until }: Effective) -> String {
    match (from, until) {
        (None, None) => "Always".into(),
        (Some(from), None) => format!("From {from}"),
        (None, Some(until)) => format!("Until {until}"),
        (Some(from), Some(until)) => format!("From {from} until {until}"),
    }
}

fn params_words(params: Params) -> String {
    Vec::from_iter(params.iter().map(|(name, value)| format!("{name} = {value}"))).join("\n")
}

fn previous_cycle_words(PreviousCycle { own, children, inputs }: PreviousCycle) -> String {
    let fixed = [own.then_some("itself"), children.then_some("its children")];
    let waited = fixed.into_iter().flatten().chain(inputs.iter().map(String::as_str));
    format!("Waits for {}", Vec::from_iter(waited).join(", "))
}

/// What a deployment does, such as "Roll back from v3 to v2".
pub fn action(deployment: &Deployment) -> String {
    match (deployment.replaces, deployment.version) {
        (None, None) => "Take offline".into(),
        (Some(old), None) => format!("Take v{old} offline"),
        (Some(old), Some(new)) if new < old => format!("Roll back from v{old} to v{new}"),
        (Some(old), Some(new)) if new > old => format!("Update from v{old} to v{new}"),
        (_, Some(new)) => format!("Deploy v{new}"),
    }
}

/// What to tell whoever has just acted on a deployment.
pub fn outcome(Deployment { kind, workflow, version, state, .. }: &Deployment) -> String {
    match (state, version) {
        (DeploymentState::Done, Some(new)) if *kind == DeployedKind::Rules => {
            format!("The rules of `{workflow}` are in production as v{new}.")
        }
        (DeploymentState::Pending, _) => format!("The request for `{workflow}` awaits approval."),
        (DeploymentState::Done, Some(new)) => format!("`{workflow}` v{new} is in production."),
        (DeploymentState::Done, None) => format!("`{workflow}` is offline."),
        (state, _) => format!("The request for `{workflow}` is {state}."),
    }
}

pub fn state_looks(state: DeploymentState) -> (Tone, &'static str) {
    match state {
        DeploymentState::Pending => (Tone::Warn, "Awaits approval"),
        DeploymentState::Done => (Tone::Ok, "Done"),
        DeploymentState::Rejected => (Tone::Fail, "Rejected"),
        DeploymentState::Withdrawn => (Tone::Neutral, "Withdrawn"),
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::workflow::{Definition, Node, Task};

    use super::*;

    #[test]
    fn changed_settings_read_as_words() {
        let settings = serde_json::json!({
            "effective": {"from": "2027-03-01"},
            "params": {"day": "$[yyyymmdd-1]", "site": "eu"},
            "rerun": "after-failure",
            "timeout_minutes": 90,
            "inputs": ["shop.a", "shop.b"],
            "previous_cycle": {"self": true, "inputs": ["shop.c"]},
        });
        let plain = Node::new("load", Task::ZeroLoad, Vec::new());
        let set = Node { settings: serde_json::from_value(settings).unwrap(), ..plain.clone() };
        let [before, after] =
            [plain, set].map(|node| Definition { nodes: vec![node], ..Definition::default() });
        let mut fields = before.changes_to(&after).remove(0).fields;
        fields.sort_by_key(|change| label(&change.field).0);
        let lines = fields.iter().map(|change| {
            let [old, new] = [&change.before, &change.after].map(|text| value(&change.field, text));
            format!("{}: {old} > {new}", label(&change.field).1)
        });
        assert_eq!(
            Vec::from_iter(lines),
            [
                "In effect: Always > From 2027-03-01",
                "Parameters: None > day = $[yyyymmdd-1]\nsite = eu",
                "Rerun: Always allowed > Only after a failure",
                "Timeout: 72 hours > 90 minutes",
                "Extra inputs: None > shop.a, shop.b",
                "Previous cycle: None > Waits for itself, shop.c",
            ]
        );
    }
}
