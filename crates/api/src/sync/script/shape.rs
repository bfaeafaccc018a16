//! The three outer shapes of a job: script mode, its older version 1.0, and DataX's.

use serde_json::{Value, json};

use super::{
    json::{Fields, Json},
    plugin,
    setting::{self, PerChannel},
    text::Keys,
    transformer,
};
use crate::{
    Result,
    sync::{Reader, SyncJob},
};

pub fn read(root: &Json) -> Result<SyncJob> {
    let mut root = root.fields()?;
    // One reader and one writer can be joined in only one order.
    root.ignore(&["order", "extend"]);
    root.allow_only("type", &["job"], "Use \"job\".")?;
    root.allow_only("version", &["2.0", "2", "1.0", "1"], "Use \"2.0\".")?;
    let fix = "Remove it. The workspace's time zone applies, and `dateFormat` spells dates.";
    root.forbid(&["common"], "DataX's own conversions", fix)?;
    let each = setting::per_channel(&mut root)?;
    let job = if let Some(job) = root.get("job") {
        let mut job = job.fields()?;
        let content = job.required("content")?.only("pairs of reader and writer")?;
        let mut content = content.fields()?;
        let read = with_channel(keyed(&mut content, "name")?, &mut job, &each)?;
        content.finish().and(job.finish()).map(|()| read)?
    } else if let Some(job) = root.get("configuration") {
        let mut job = job.fields()?;
        let read = with_channel(keyed(&mut job, "plugin")?, &mut job, &each)?;
        job.finish().map(|()| read)?
    } else {
        with_channel(listed(&mut root)?, &mut root, &each)?
    };
    root.finish().map(|()| job)
}

fn with_channel(job: SyncJob, holder: &mut Fields, each: &PerChannel) -> Result<SyncJob> {
    let (channel, increment) =
        setting::read(holder, each, matches!(job.reader, Reader::Stream(_)))?;
    Ok(SyncJob { channel, increment, ..job })
}

/// A job whose sides are under `reader` and `writer`.
fn keyed(holder: &mut Fields, name_key: &'static str) -> Result<SyncJob> {
    let reader = holder.required("reader")?.fields()?;
    let writer = holder.required("writer")?.fields()?;
    sides(reader, holder, writer, name_key)
}

/// A job whose sides are among its `steps`.
fn listed(root: &mut Fields) -> Result<SyncJob> {
    let fix = "Write it in DataWorks's script mode, or as a DataX job under `job`.";
    let steps = root.required("steps").map_err(|problem| problem.fix(fix))?;
    let (mut reader, mut writer) = (None, None);
    for item in steps.items() {
        let mut step = item.fields()?;
        step.ignore(&["name", "copies", "gui"]);
        let category = step.required("category")?;
        let (slot, side) = match category.word()?.as_str() {
            "reader" => (&mut reader, "readers"),
            "writer" => (&mut writer, "writers"),
            "processor" => {
                check_idle_processor(step)?;
                continue;
            }
            _ => return Err(category.unsupported_choice(USE_TRANSFORMERS)),
        };
        if slot.replace(step).is_some() {
            return Err(steps.several(side));
        }
    }
    let both = reader.zip(writer).ok_or_else(|| steps.refuse("needs a reader and a writer"))?;
    sides(both.0, root, both.1, "stepType")
}

fn sides(
    mut reader: Fields,
    between: &mut Fields,
    mut writer: Fields,
    name_key: &'static str,
) -> Result<SyncJob> {
    let mut job = SyncJob {
        reader: plugin::reader(&mut reader, name_key)?,
        writer: plugin::writer(&mut writer, name_key)?,
        ..SyncJob::default()
    };
    transformer::read(&mut reader, &mut job.steps)?;
    transformer::read(between, &mut job.steps)?;
    transformer::read(&mut writer, &mut job.steps)?;
    reader.finish().and(writer.finish()).map(|()| job)
}

const USE_TRANSFORMERS: &str = "List filter, replace and compute steps under `transformer`.";

/// DataWorks adds a processor to each job, with no nodes unless the user draws some.
fn check_idle_processor(mut step: Fields) -> Result<()> {
    step.forbid(&["stepType"], "a processor", USE_TRANSFORMERS)?;
    let mut graph = step.inner("parameter")?;
    graph.forbid(&["nodes"], "a processor", USE_TRANSFORMERS)?;
    graph.ignore(&["edges", "groups", "version"]);
    graph.finish().and(step.finish())
}

pub fn render(job: &SyncJob) -> Value {
    let mut keys = Keys::default();
    keys.set("type", "job");
    keys.set("version", "2.0");
    keys.set("steps", vec![plugin::render_reader(&job.reader), plugin::render_writer(&job.writer)]);
    keys.unless("transformer", job.steps.iter().map(transformer::render).collect(), Vec::new());
    keys.inner("setting", setting::render(job));
    keys.set("order", json!({"hops": [{"from": "Reader", "to": "Writer"}]}));
    keys.into()
}
