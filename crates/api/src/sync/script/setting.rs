//! A job's `setting`, and the part of DataX's `core` that bears on it.

use super::{
    increment,
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Channel, DirtyLimit, ExecuteMode, Increment, MAX_CONCURRENCY, SyncJob},
};

const MEGABYTE: f64 = 1e6;

/// DataX's limits for one channel, each second.
#[derive(Default)]
pub struct PerChannel {
    bytes: Option<u64>,
    rows: Option<u64>,
}

/// The rest of `core` sizes DataX's own buffers and threads.
pub fn per_channel(root: &mut Fields) -> Result<PerChannel> {
    let mut speed = root.inner("core")?.inner("transport")?.inner("channel")?.inner("speed")?;
    Ok(PerChannel { bytes: speed.read("byte", limit)?, rows: speed.read("record", limit)? })
}

/// With `generates`, the number of channels decides how many rows there are.
pub fn read(
    job: &mut Fields,
    each: &PerChannel,
    generates: bool,
) -> Result<(Channel, Option<Increment>)> {
    let mut setting = job.inner("setting")?;
    setting.object.becomes("channel");
    setting.ignore(&["jvmOption", "locale", "keyVersion"]);
    setting.allow_only("dryRun", &["false"], "Try the job with `headrace sync check`.")?;
    let fix = "Remove it: the workspace's time zone applies.";
    setting.forbid(&["timeZone"], "a time zone of its own", fix)?;
    let channel = Channel {
        // DataWorks's other words all mean one machine.
        execute_mode: setting.read("executeMode", Json::word)?.parse().unwrap_or_default(),
        dirty_limit: dirty_limit(setting.inner("errorLimit")?)?,
        retries: setting.optional("retries", Json::whole_number)?,
        ..speed(setting.inner("speed")?, each, generates)?
    };
    let increment = setting.optional("increment", increment::read)?;
    setting.finish().map(|()| (channel, increment))
}

fn speed(mut speed: Fields, each: &PerChannel, generates: bool) -> Result<Channel> {
    speed.ignore(&["dmu", "batchSize"]);
    // Addax spells it `bytes`.
    let bytes = speed.read("byte", limit)?.or(speed.read("bytes", limit)?);
    let rows = speed.read("record", limit)?;
    // In DataX, a job's limit divided by a channel's overrules `channel`.
    let limits = [bytes.zip(each.bytes), rows.zip(each.rows)].into_iter().flatten();
    let implied = limits.map(|(job, channel)| (job / channel.max(1)).max(1)).min();
    let mut channels = implied.or(speed.read("channel", limit)?);
    if !generates && channels > Some(MAX_CONCURRENCY.into()) {
        speed
            .object
            .note(&format!("asks for more than {MAX_CONCURRENCY} channels, and gets that many"));
        channels = Some(MAX_CONCURRENCY.into());
    }
    let channels = channels.map(|channels| u32::try_from(channels).unwrap_or(u32::MAX));
    let concurrency = speed.optional("concurrent", Json::whole_number)?.or(channels);
    let of_all = |limit: u64| limit.saturating_mul(concurrency.unwrap_or(1).into());
    let megabytes = match speed.optional("throttle", Json::flag)? {
        // DataWorks's form keeps the figure when the limit is switched off.
        Some(false) => speed.get("mbps").and(None),
        _ => speed.optional("mbps", Json::number)?.filter(|megabytes| *megabytes > 0.0),
    };
    let bytes = [bytes, megabytes.map(from_megabytes)].into_iter().flatten().min();
    if let Some(value) = speed.get("concurrent").or(speed.get("channel")) {
        value.becomes("channel.concurrency");
    }
    speed.finish()?;
    Ok(Channel {
        concurrency,
        bytes_per_second: bytes.or(each.bytes.map(of_all)),
        rows_per_second: rows.or(each.rows.map(of_all)),
        ..Channel::default()
    })
}

fn from_megabytes(megabytes: f64) -> u64 {
    (megabytes * MEGABYTE).round().max(1.0) as u64
}

/// Zero or less means none.
fn limit(value: &Json) -> Result<Option<u64>> {
    let is_none = value.verbatim().is_none() && value.number()? <= 0.0;
    if is_none { Ok(None) } else { value.whole_number().map(Some) }
}

fn dirty_limit(mut limit: Fields) -> Result<DirtyLimit> {
    limit.ignore(&["locale"]);
    let strategies = ["Ignore", "Tolerance", "ZeroTolerance"];
    limit.allow_only("strategy", &strategies, "Use Ignore, Tolerance or ZeroTolerance.")?;
    let rows = limit.optional("record", Json::whole_number)?;
    let share = limit.optional("percentage", Json::number)?;
    let read = match (limit.read("strategy", Json::word)?.as_str(), rows, share) {
        ("ignore", ..) => DirtyLimit::Share(1.0),
        ("zerotolerance", ..) => DirtyLimit::Rows(0),
        (_, Some(rows), _) => {
            limit.excuse(&["percentage"], "`record` takes its place");
            DirtyLimit::Rows(rows)
        }
        (_, None, Some(share)) => {
            limit.get("percentage").inspect(|value| value.becomes("channel.dirty_limit"));
            DirtyLimit::Share(share)
        }
        (_, None, None) => {
            let note = "is blank, which allows no dirty row here, and any number in DataWorks";
            limit.written("record").inspect(|blank| blank.note(note));
            DirtyLimit::default()
        }
    };
    limit.finish().map(|()| read)
}

pub fn render(SyncJob { channel, increment, .. }: &SyncJob) -> Keys {
    let limit = |limit: u64| if limit == 0 { text::verbatim("0") } else { limit.into() };
    let mut speed = Keys::default();
    speed.unless("concurrent", channel.concurrency, None);
    if let Some(bytes) = channel.bytes_per_second {
        let megabytes = bytes as f64 / MEGABYTE;
        if bytes.is_multiple_of(1000) && from_megabytes(megabytes) == bytes {
            speed.set("throttle", true);
            speed.set("mbps", megabytes.to_string());
        } else {
            speed.set("byte", limit(bytes));
        }
    }
    speed.unless("record", channel.rows_per_second.map(limit), None);
    let mut dirty = Keys::default();
    match channel.dirty_limit {
        DirtyLimit::Rows(rows) => dirty.unless("record", rows, 0),
        DirtyLimit::Share(share) => dirty.set("percentage", share),
    }
    let mut setting = Keys::default();
    setting.unless("executeMode", channel.execute_mode.as_str(), ExecuteMode::Single.as_str());
    setting.inner("speed", speed);
    setting.inner("errorLimit", dirty);
    setting.unless("retries", channel.retries, None);
    setting.inner("increment", increment.as_ref().map(increment::render).unwrap_or_default());
    setting
}
