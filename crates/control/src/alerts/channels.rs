//! Where a workspace's alerts go.

use headrace_api::{
    Done, Problem, Result, Secret, Uuid,
    alert::{
        AlertChannel, ChannelKind, DeleteAlertChannel, ListAlertChannels, SetAlertChannel, Trigger,
    },
    names,
};
use serde::{Deserialize, Serialize};

use crate::{
    Control,
    access::Permit,
    store::{Db, Json, Row},
};

const MAX_CHANNELS: usize = 100;
const MAX_WORKFLOWS: usize = 1000;

/// What is sealed.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub url: Secret,
    /// Empty unless requests are signed.
    pub secret: Secret,
}

#[derive(Serialize, Deserialize)]
pub struct Options {
    pub from: Option<String>,
    pub to: Vec<String>,
    triggers: Vec<Trigger>,
    /// An empty list means all.
    workflows: Vec<Followed>,
}

/// A workflow is followed through a new name, and so is one that is made again under its old name.
#[derive(Clone, Serialize, Deserialize)]
struct Followed {
    id: Uuid,
    name: String,
}

impl Options {
    /// A stream's alert is of no workflow, so it misses a channel that follows only some.
    pub(super) fn wants(&self, trigger: Trigger, workflow: Option<(Uuid, &str)>) -> bool {
        let follows =
            |it: &Followed| workflow.is_some_and(|(id, name)| it.id == id || it.name == name);
        self.triggers.contains(&trigger)
            && (self.workflows.is_empty() || self.workflows.iter().any(follows))
    }
}

pub(super) struct Channel {
    pub id: Uuid,
    pub shown: AlertChannel,
    pub options: Options,
    sealed_target: String,
}

impl Channel {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        let options: Options = row.json("options")?;
        let shown = AlertChannel {
            name: row.get("name")?,
            kind: row.get::<String>("kind")?.parse()?,
            address: row.get("address")?,
            signed: row.get("signed")?,
            from: options.from.clone(),
            to: options.to.clone(),
            triggers: options.triggers.clone(),
            workflows: options.workflows.iter().map(|it| it.name.clone()).collect(),
            enabled: row.get("enabled")?,
            last_sent_at: row.get("last_sent_at")?,
            problem: row.optional_json("problem")?,
        };
        Ok(Self { id: row.get("id")?, shown, options, sealed_target: row.get("sealed_target")? })
    }

    pub(super) fn target(&self, control: &Control) -> Result<Target> {
        let opened = control.vault.open(&self.sealed_target);
        opened.map_err(|problem| problem.fix("Restore that key, or enter the channel's URL again."))
    }
}

async fn all(db: &mut Db, workspace: Uuid) -> Result<Vec<Channel>> {
    sql!("SELECT * FROM alert_channels WHERE workspace_id = $1 ORDER BY name", workspace)
        .all(db, Channel::from_row)
        .await
}

pub(super) async fn find(db: &mut Db, workspace: Uuid, name: &str) -> Result<Channel> {
    let mut channels = all(db, workspace).await?;
    match channels.iter().position(|channel| channel.shown.name == name) {
        Some(found) => Ok(channels.swap_remove(found)),
        None => Err(Problem::not_found("alert channel", name)
            .suggest(name, channels.iter().map(|channel| channel.shown.name.as_str()))),
    }
}

async fn workflows(db: &mut Db, workspace: Uuid) -> Result<Vec<Followed>> {
    sql!("SELECT id, name FROM workflows WHERE workspace_id = $1", workspace)
        .all(db, |row| Ok(Followed { id: row.get("id")?, name: row.get("name")? }))
        .await
}

pub async fn list(
    control: Control,
    permit: Permit,
    _: ListAlertChannels,
) -> Result<Vec<AlertChannel>> {
    let db = &mut *control.store.read().await?;
    let mut shown = Vec::new();
    for mut channel in all(db, permit.workspace.id).await? {
        for (followed, name) in channel.options.workflows.iter().zip(&mut channel.shown.workflows) {
            let current = sql!("SELECT name FROM workflows WHERE id = $1", followed.id);
            if let Some(current) = current.value(db).await? {
                *name = current;
            }
        }
        shown.push(channel.shown);
    }
    Ok(shown)
}

/// Takes a request whose URL and mail addresses are checked. `address` is what may be shown of
/// that URL.
pub async fn set(
    control: &Control,
    permit: &Permit,
    request: SetAlertChannel,
    address: Option<String>,
) -> Result<AlertChannel> {
    let SetAlertChannel { channel: name, kind, url, secret, from, to, .. } = request;
    names::check_title("channel", &name)?;
    let (workspace, enabled) = (permit.workspace.id, request.enabled.unwrap_or(true));
    let triggers = triggers(kind, request.triggers)?;
    let mut db = control.store.write().await?;
    let channels = all(&mut db, workspace).await?;
    let saved = channels.iter().find(|channel| channel.shown.name == name);
    if saved.is_none() && channels.len() >= MAX_CHANNELS {
        return Err(Problem::conflict(format!("A workspace has at most {MAX_CHANNELS} channels."))
            .fix("Delete one first."));
    }
    let is_redirected = url.is_some() || secret.is_some();
    let (target, address) = match (url.zip(address), saved.filter(|it| it.shown.kind == kind)) {
        (Some((url, address)), _) => (Target { url, secret: secret.unwrap_or_default() }, address),
        (None, Some(saved)) => {
            let kept = saved.target(control)?;
            (Target { secret: secret.unwrap_or(kept.secret), ..kept }, saved.shown.address.clone())
        }
        (None, None) => return Err(Problem::invalid("The channel needs a URL.").field("url")),
    };
    let mut known = workflows(&mut db, workspace).await?;
    known.extend(saved.iter().flat_map(|saved| saved.options.workflows.clone()));
    let workflows = followed(request.workflows, &known)?;

    let id = saved.map_or_else(Uuid::now_v7, |saved| saved.id);
    sql!(
        "INSERT INTO alert_channels
           (id, workspace_id, name, kind, address, sealed_target, signed, options, enabled)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         ON CONFLICT (id) DO UPDATE
         SET kind = $4, address = $5, sealed_target = $6, signed = $7, options = $8, enabled = $9",
        id,
        workspace,
        name,
        kind.as_str(),
        address,
        control.vault.seal(&target)?,
        !target.secret.is_empty(),
        Json(Options { from, to, triggers, workflows }),
        enabled,
    )
    .run(&mut db)
    .await?;
    if is_redirected {
        sql!("UPDATE alert_channels SET problem = NULL, tries = 0, next_at = 0 WHERE id = $1", id)
            .run(&mut db)
            .await?;
    }
    if !enabled || kind == ChannelKind::Heartbeat {
        sql!("DELETE FROM alert_deliveries WHERE channel_id = $1 AND state = 'pending'", id)
            .run(&mut db)
            .await?;
    }
    let detail = format!("{}, {address}{}", kind.label(), if enabled { "" } else { ", off" });
    permit.did("alert-channel.set", &name).detail(detail).record(&mut db).await?;
    let channel = find(&mut db, workspace, &name).await?;
    db.commit().await?;
    Ok(channel.shown)
}

fn triggers(kind: ChannelKind, asked: Option<Vec<Trigger>>) -> Result<Vec<Trigger>> {
    if kind == ChannelKind::Heartbeat {
        return Ok(Vec::new());
    }
    let mut triggers = Trigger::ALL.to_vec();
    triggers.retain(|trigger| asked.as_ref().is_none_or(|asked| asked.contains(trigger)));
    if triggers.is_empty() {
        return Err(Problem::invalid("The channel would get no alerts.")
            .fix("Choose at least one reason, or turn the channel off.")
            .field("triggers"));
    }
    Ok(triggers)
}

fn followed(mut names: Vec<String>, known: &[Followed]) -> Result<Vec<Followed>> {
    if names.len() > MAX_WORKFLOWS {
        return Err(Problem::invalid(format!(
            "A channel names at most {MAX_WORKFLOWS} workflows."
        ))
        .fix("Name none to follow all.")
        .field("workflows"));
    }
    names.sort();
    names.dedup();
    let find = |name: &String| {
        known.iter().find(|it| it.name == *name).cloned().ok_or_else(|| {
            Problem::not_found("workflow", name)
                .suggest(name, known.iter().map(|it| it.name.as_str()))
                .field("workflows")
        })
    };
    names.iter().map(find).collect()
}

pub async fn delete(control: Control, permit: Permit, request: DeleteAlertChannel) -> Result<Done> {
    let mut db = control.store.write().await?;
    let channel = find(&mut db, permit.workspace.id, &request.channel).await?;
    sql!("DELETE FROM alert_channels WHERE id = $1", channel.id).run(&mut db).await?;
    permit.did("alert-channel.delete", &request.channel).record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}
