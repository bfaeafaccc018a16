//! Reading the logs of a run's nodes, each line once.

use std::collections::HashMap;

use headrace_api::{
    Result, Uuid,
    run::{GetLog, Instance, Level, LogLine, Run},
};

use crate::cli::{context::Context, outage::insist, output::harmless};

pub struct RunLog<'a> {
    context: &'a Context,
    workspace: &'a str,
    /// The number of the last line read, by instance and attempt.
    read: HashMap<(Uuid, u32), u64>,
}

impl<'a> RunLog<'a> {
    pub fn new(context: &'a Context, workspace: &'a str) -> Self {
        Self { context, workspace, read: HashMap::new() }
    }

    /// The lines that the run's nodes have logged since the last call, oldest first.
    pub async fn new_lines(&mut self, run: &Run) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for node in &run.nodes {
            let label =
                if run.nodes.len() > 1 { format!("[{}] ", node.name) } else { String::new() };
            let new = self.new_lines_of(run, node).await?;
            lines.extend(new.iter().map(|line| (line.at, describe(line, &label))));
        }
        lines.sort_by_key(|(at, _)| *at);
        Ok(lines.into_iter().map(|(_, line)| line).collect())
    }

    async fn new_lines_of(&mut self, run: &Run, node: &Instance) -> Result<Vec<LogLine>> {
        let read = self.read.entry((node.id, node.attempts)).or_default();
        let mut lines = Vec::new();
        while *read < node.log_lines {
            let request = GetLog {
                workspace: self.workspace.to_owned(),
                env: run.summary.env,
                run: run.summary.id,
                node: node.id.to_string(),
                attempt: Some(node.attempts).filter(|&attempt| attempt > 0),
                after: *read,
            };
            let page = insist(&self.context.client, &request).await?;
            *read = page.last().map_or(node.log_lines, |line| line.number);
            lines.extend(page);
        }
        Ok(lines)
    }
}

pub fn describe(line: &LogLine, label: &str) -> String {
    let level = if line.level == Level::Info { String::new() } else { format!("{}: ", line.level) };
    let mut text = format!("{label}{level}{}", line.message);
    if let Some(values) = &line.row_data {
        text += &format!("\nRow data: {}", harmless(values));
    } else if line.row_data_withheld {
        text += "\nRow data is shown only to those who may read this environment.";
    }
    let time = line.at.time().to_string();
    format!("{time:.8} {}", text.replace('\n', "\n         "))
}
