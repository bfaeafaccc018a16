//! DataWorks script-mode JSON.

mod http_file;
mod json;
mod mysql;
mod odps;

use json::{Fields, Json, excerpt};

use super::{Channel, MAX_CONCURRENCY, Reader, SyncJob};
use crate::{Problem, ProblemKind, Result, job::OpenSource, params::Params, words::size};

pub const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// What DataWorks notes in any step's parameters for its own use.
const BOOKKEEPING: &[&str] = &["envType", "tableComment", "indexes", "guid", "useSpecialSecret"];

#[derive(Debug, Clone, PartialEq)]
pub struct Script {
    pub job: SyncJob,
    /// Connections written into the script. The job refers to each by its name, which is a valid
    /// name for a data source and differs between the two sides unless the connections are equal.
    pub inline_sources: Vec<OpenSource>,
    /// Parameters that those connections use, whose values must not be stored or shown.
    pub secret_params: Vec<String>,
    /// Settings that have no effect here, and why.
    pub notes: Vec<String>,
}

/// Reads and checks a job. What can't be honoured is refused by name.
///
/// `params` fill in connections and numbers, and tell which `$name` is a parameter. Elsewhere
/// `${name}` stays for `SyncJob::expand`.
pub fn parse(script: &str, params: &Params) -> Result<Script> {
    let script = parse_draft(script, params)?;
    script.job.check()?;
    Ok(script)
}

/// The job as script-mode JSON, which `parse_draft` reads back as the same job, even if it is only
/// half filled in. `source_columns` are left out.
pub fn render(job: &SyncJob) -> String {
    serde_json::to_string_pretty(job).unwrap_or_default()
}

/// Like `parse`, but the job may be half filled in.
pub fn parse_draft(script: &str, _params: &Params) -> Result<Script> {
    if script.len() > MAX_SCRIPT_BYTES {
        let message = format!("The job is larger than {}.", size(MAX_SCRIPT_BYTES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message));
    }
    let script = script.trim_start_matches('\u{feff}');
    let document = json::document(script)?;
    let mut job = Json::root(script, &document).fields()?;
    let as_steps = "Write it in script mode, with a reader and a writer under `steps`.";
    job.forbid(&["job"], "DataX's form of job", as_steps)?;
    job.forbid(&["configuration"], "version 1.0 of script mode", as_steps)?;
    job.allow_only("type", &["job"], "Use \"job\".")?;
    job.allow_only("version", &["2.0", "2"], "Use \"2.0\".")?;
    forbid_transformers(&mut job)?;
    // One reader and one writer can be joined in only one order.
    job.ignore(&["order", "extend"]);

    let (reader, writer) = reader_and_writer(&job.required("steps")?)?;
    let (mut reads, mut writes) = (reader.parameters()?, writer.parameters()?);
    let reader = match reader.plugin.word()?.as_str() {
        "mysql" => Reader::Mysql(mysql::reader(&mut reads)?),
        "httpfile" => Reader::File(Box::new(http_file::reader(&mut reads)?)),
        _ => return Err(reader.refuse_plugin("reader", "Use `mysql` or `httpfile`.")),
    };
    let writer = match writer.plugin.word()?.as_str() {
        "odps" => odps::writer(&mut writes)?,
        _ => return Err(writer.refuse_plugin("writer", "Use `odps`, the built-in warehouse.")),
    };
    let written_columns = writes.required("column")?;
    let concurrency = job.get("setting").map_or(Ok(None), |setting| concurrency(&setting))?;
    [reads, writes, job].into_iter().try_for_each(Fields::finish)?;

    let channel = Channel { concurrency, ..Channel::default() };
    let job = SyncJob { reader, writer, channel, ..SyncJob::default() };
    job.check().map_err(|problem| match problem.field.as_deref() {
        Some("writer.columns") => written_columns.locate(problem),
        _ => problem,
    })?;
    Ok(Script { job, inline_sources: vec![], secret_params: vec![], notes: vec![] })
}

struct Step<'a> {
    plugin: Json<'a>,
    parameter: Json<'a>,
}

impl<'a> Step<'a> {
    fn parameters(&self) -> Result<Fields<'a>> {
        let mut parameters = self.parameter.fields()?;
        parameters.ignore(BOOKKEEPING);
        Ok(parameters)
    }

    fn refuse_plugin(&self, side: &str, fix: &str) -> Problem {
        let name = excerpt(self.plugin.text().unwrap_or_default());
        self.plugin.unsupported(&format!("the {side} `{name}`")).fix(fix)
    }
}

fn reader_and_writer<'a>(steps: &Json<'a>) -> Result<(Step<'a>, Step<'a>)> {
    let (mut reader, mut writer) = (None, None);
    for item in steps.items() {
        let mut step = item.fields()?;
        step.ignore(&["name", "copies", "gui"]);
        forbid_transformers(&mut step)?;
        let category = step.required("category")?;
        let (slot, side) = match category.word()?.as_str() {
            "reader" => (&mut reader, "readers"),
            "writer" => (&mut writer, "writers"),
            "processor" => {
                check_idle_processor(step)?;
                continue;
            }
            other => {
                let kind = format!("a step of the category `{}`", excerpt(other));
                return Err(category.unsupported(&kind).fix("Keep one reader and one writer."));
            }
        };
        let plugin = step.required("stepType")?;
        let parameter = step.written("parameter").map_or_else(|| step.required("parameter"), Ok)?;
        if slot.replace(Step { plugin, parameter }).is_some() {
            return Err(steps.several(side));
        }
        step.finish()?;
    }
    reader.zip(writer).ok_or_else(|| steps.refuse("needs a reader and a writer"))
}

const TRANSFORM_IN_SQL: &str = "Use SQL instead: in the reader's columns, or after the load.";

fn forbid_transformers(fields: &mut Fields) -> Result<()> {
    fields.forbid(&["transformer", "transform"], "a transformer", TRANSFORM_IN_SQL)
}

/// DataWorks adds a processor to each job, with no nodes unless the user draws some.
fn check_idle_processor(mut step: Fields) -> Result<()> {
    step.forbid(&["stepType"], "a processor", TRANSFORM_IN_SQL)?;
    if let Some(parameter) = step.get("parameter") {
        let mut graph = parameter.fields()?;
        graph.forbid(&["nodes"], "a processor", TRANSFORM_IN_SQL)?;
        graph.ignore(&["edges", "groups", "version"]);
        graph.finish()?;
    }
    step.finish()
}

/// Checks `setting`, of which only the concurrency has an effect.
fn concurrency(setting: &Json) -> Result<Option<u32>> {
    let mut setting = setting.fields()?;
    setting.ignore(&["executeMode", "jvmOption", "locale", "keyVersion"]);
    // Any bad row fails the job, so no limit is ever exceeded unnoticed.
    if let Some(limit) = setting.get("errorLimit") {
        let mut limit = limit.fields()?;
        limit.get("record").map(|rows| rows.whole_number()).transpose()?;
        limit.ignore(&["strategy", "percentage", "locale"]);
        limit.finish()?;
    }
    let speed = setting.get("speed");
    setting.finish()?;
    let Some(speed) = speed else { return Ok(None) };
    let mut speed = speed.fields()?;
    if speed.flag("throttle")? {
        let fix = "Set it to false, and lower `concurrent` to spare the source.";
        speed.forbid(&["throttle"], "a speed limit", fix)?;
    }
    speed.ignore(&["mbps", "dmu"]);
    let concurrent = speed.get("concurrent");
    speed.finish()?;
    let readers = |value: Json| {
        let readers = value.whole_number().ok().filter(|n| (1..=MAX_CONCURRENCY).contains(n));
        readers.ok_or_else(|| value.refuse(&format!("must be 1 to {MAX_CONCURRENCY}")))
    };
    concurrent.map(readers).transpose()
}

/// A step's `column` list, each item read by `column`. `["*"]` gives an empty list.
fn columns<T>(parameters: &mut Fields, column: impl Fn(&Json) -> Result<T>) -> Result<Vec<T>> {
    let items = parameters.required("column")?.items();
    match items.iter().find(|item| item.word().is_ok_and(|word| word == "*")) {
        Some(_) if items.len() == 1 => Ok(Vec::new()),
        Some(star) => Err(star.unsupported("`*` beside other columns").fix("List every column.")),
        None => items.iter().map(column).collect(),
    }
}

/// A name, without the backticks that DataWorks needs around a reserved word.
fn name(value: &Json) -> Result<String> {
    let text = value.text()?.trim();
    let unquoted = text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    Ok(unquoted.filter(|name| !name.contains('`')).unwrap_or(text).to_owned())
}
