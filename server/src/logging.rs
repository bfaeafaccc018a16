//! The log of a long-running command, on standard error: lines for people, or JSON for programs.

use std::{
    fmt::Display,
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering},
};

use chrono::{SecondsFormat, Utc};
use clap::{Args, ValueEnum};
use headrace_api::Problem;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::EnvFilter;

use crate::config::ConfigFile;

const FORMAT_VARIABLE: &str = "HEADRACE_LOG_FORMAT";
const USUAL_FILTER: &str = "warn,sqlx=error,tower_sessions=error,ballista=off,headrace=info";

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What every long-running command takes.
#[derive(Args)]
#[group(id = "logging")]
pub struct Options {
    #[command(flatten)]
    pub config: ConfigFile,
    /// Write the log as text, or as a JSON object on each line
    #[arg(long, env = FORMAT_VARIABLE, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// What to log, such as debug or warn,headrace=info
    #[arg(long, env = "HEADRACE_LOG", value_name = "FILTER")]
    log: Option<String>,
}

impl Options {
    /// Call it once, before anything else.
    pub fn start(&self) {
        let (filter, mistake) = match self.log.as_ref().map(EnvFilter::try_new).transpose() {
            Ok(filter) => (filter, None),
            Err(mistake) => (None, Some(mistake)),
        };
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter.unwrap_or_else(|| USUAL_FILTER.into()))
            .with_writer(io::stderr);
        match self.log_format {
            Format::Text => log.with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => {
                log.json().flatten_event(true).with_span_list(false).init();
                speak_json();
            }
        }
        if let Some(mistake) = mistake {
            tracing::warn!("--log is ignored: {mistake}. Write it as in warn,headrace=debug.");
        }
    }
}

/// The variable by which a runner, which shares its parent's log, learns the format.
pub fn for_runner() -> (&'static str, &'static str) {
    (FORMAT_VARIABLE, if IS_JSON.load(Ordering::Relaxed) { "json" } else { "text" })
}

/// A runner logs only why it ends.
pub fn start_in_runner() {
    if std::env::var(FORMAT_VARIABLE).is_ok_and(|format| format == "json") {
        speak_json();
    }
}

fn speak_json() {
    IS_JSON.store(true, Ordering::Relaxed);
    std::panic::set_hook(Box::new(|panic| print_json(Level::ERROR, panic)));
}

/// Says what the operator has to see whatever the filter, such as that the command is ready.
pub fn announce(message: impl Display) {
    match IS_JSON.load(Ordering::Relaxed) {
        true => print_json(Level::INFO, message),
        false => eprintln!("{message}"),
    }
}

/// Says why the program ends.
pub fn fatal(problem: &Problem) {
    if IS_JSON.load(Ordering::Relaxed) {
        return print_json(Level::ERROR, problem);
    }
    eprintln!("error: {problem}");
    problem.row_data.iter().for_each(|values| eprintln!("  value: {}", values.escape_debug()));
}

fn print_json(level: Level, message: impl Display) {
    let entry = json!({
        "timestamp": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true),
        "level": level.as_str(),
        "message": message.to_string(),
        "target": "headrace",
    });
    // In one piece, since other processes write here too.
    let line = format!("{entry}\n");
    eprint!("{line}");
}
