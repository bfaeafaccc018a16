//! Adding and changing a channel.

use headrace_api::{
    Problem, Result, Secret,
    alert::{
        AlertChannel,
        ChannelKind::{self, DingTalk, Email, Feishu, Heartbeat, Slack, Webhook},
        SetAlertChannel, Trigger,
    },
    names,
    workflow::ListWorkflows,
};
use leptos::prelude::*;

use super::trigger_label;
use crate::{
    client::{Loader, use_action, use_load},
    ui::{
        Bound, Button, Checkbox, Dialog, DialogActions, Field, Form, Select, TextInput, Variant,
        use_workspace,
    },
};

#[derive(Clone, Default)]
struct Draft {
    name: String,
    url: String,
    secret: String,
    drops_secret: bool,
    from: String,
    to: String,
    enabled: bool,
}

/// What its URL looks like, and where to find it.
fn guide(kind: ChannelKind) -> (&'static str, &'static str) {
    match kind {
        Webhook => ("https://example.com/hooks/headrace", "It gets each message as JSON, by POST."),
        Slack => (
            "https://hooks.slack.com/services/…",
            "In your Slack app, turn on Incoming Webhooks and add one for the channel.",
        ),
        DingTalk => (
            "https://oapi.dingtalk.com/robot/send?access_token=…",
            "Add a custom bot to the group. Secure it by signing, or with the keyword `Headrace`.",
        ),
        Feishu => (
            "https://open.feishu.cn/open-apis/bot/v2/hook/…",
            "Add a custom bot to the group, in Feishu or Lark, and copy its webhook URL.",
        ),
        Email => (
            "smtp://user:password@mail.example.com:587",
            "`smtp://` uses STARTTLS, and `smtps://` TLS from the start, usually on port 465.",
        ),
        Heartbeat => (
            "https://monitor.example.com/ping/…",
            "It gets a GET each minute while the scheduler works, so its monitor notices silence.",
        ),
    }
}

/// A box that puts `item` into a list, or takes it out.
fn choice<T: Clone + PartialEq + Send + Sync + 'static>(
    list: RwSignal<Vec<T>>,
    item: T,
    label: String,
) -> AnyView {
    let own = item.clone();
    let set = move |on: bool| {
        let mut list = list.write();
        list.retain(|other| *other != item);
        list.extend(on.then(|| item.clone()));
    };
    view! { <Checkbox checked=Bound::new(move || list.read().contains(&own), set) label /> }
        .into_any()
}

#[component]
pub fn ChannelDialog(
    saved: Option<AlertChannel>,
    channels: Loader<Vec<AlertChannel>>,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let title = saved.as_ref().map_or("Add channel".into(), |it| format!("Edit {}", it.name));
    let address = StoredValue::new(saved.as_ref().map(|it| it.address.clone()));
    let (is_saved, is_signed) = (saved.is_some(), saved.as_ref().is_some_and(|it| it.signed));
    let start = match saved {
        Some(saved) => SetAlertChannel::keeping(workspace.name(), saved),
        None => SetAlertChannel::new(workspace.name(), String::new(), Slack),
    };
    let (kind, workflows) = (RwSignal::new(start.kind), RwSignal::new(start.workflows));
    let triggers = RwSignal::new(start.triggers.unwrap_or(Trigger::ALL.into()));
    let draft = RwSignal::new(Draft {
        name: start.channel,
        from: start.from.unwrap_or_default(),
        to: start.to.join(", "),
        enabled: start.enabled.unwrap_or(true),
        ..Draft::default()
    });
    let request = move || -> Result<SetAlertChannel> {
        let (draft, kind) = (draft.get(), kind.get());
        let name = draft.name.trim();
        names::check_title("channel", name)?;
        if !is_saved && channels.with(|all| all.iter().any(|it| it.name == name)) == Some(true) {
            let taken = format!("There is a channel `{name}` already.");
            return Err(Problem::conflict(taken).field("name"));
        }
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let secret = given(&draft.secret).filter(|_| kind.can_sign()).map(Secret::from);
        Ok(SetAlertChannel {
            url: given(&draft.url).map(Secret::from),
            secret: secret.or(draft.drops_secret.then(Secret::default)),
            from: given(&draft.from).filter(|_| kind == Email),
            to: draft.to.split(',').filter(|_| kind == Email).filter_map(given).collect(),
            triggers: Some(triggers.get()),
            workflows: if kind == Heartbeat { Vec::new() } else { workflows.get() },
            enabled: Some(draft.enabled),
            ..SetAlertChannel::new(workspace.name(), name.into(), kind)
        })
    };
    let save = use_action::<SetAlertChannel>(move |channel| {
        on_done.run(format!("Saved the channel `{}`.", channel.name));
    });
    let kinds: Vec<_> = ChannelKind::ALL.iter().map(|&it| (it, it.label().to_owned())).collect();
    let example = Signal::derive(move || match address.get_value() {
        Some(address) => format!("Saved: {address}/…"),
        None => guide(kind.get()).0.to_owned(),
    });
    view! {
        <Dialog title on_close>
            <Form on_submit=move || save.try_send(request()) problem=save.problem()>
                <div class="channel-identity">
                    <Field label="Name" name="name">
                        <TextInput
                            value=Bound::part(draft, |it| &it.name, |it| &mut it.name)
                            placeholder="on-call"
                            disabled=is_saved
                        />
                    </Field>
                    <Field label="Kind">
                        <Select value=kind options=kinds disabled=is_saved />
                    </Field>
                </div>
                <Field
                    label="URL"
                    name="url"
                    help=Signal::derive(move || guide(kind.get()).1.to_owned())
                >
                    <TextInput
                        value=Bound::part(draft, |it| &it.url, |it| &mut it.url)
                        placeholder=example
                    />
                </Field>
                {move || kind.get().can_sign().then(|| secret_fields(draft, is_signed))}
                {move || (kind.get() == Email).then(|| mail_fields(draft))}
                <Show when=move || kind.get() != Heartbeat>
                    <Filters triggers workflows />
                </Show>
                <Checkbox
                    checked=Bound::part(draft, |it| &it.enabled, |it| &mut it.enabled)
                    label="The channel is on"
                />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=save.pending()>
                        "Save channel"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

fn secret_fields(draft: RwSignal<Draft>, is_signed: bool) -> AnyView {
    let help = match is_signed {
        true => "The saved one stays, unless you enter another or change the URL.",
        false => "Optional. Requests are signed with it.",
    };
    let drops = Bound::part(draft, |it| &it.drops_secret, |it| &mut it.drops_secret);
    view! {
        <Field label="Signing secret" name="secret" help>
            <TextInput
                value=Bound::part(draft, |it| &it.secret, |it| &mut it.secret)
                kind="password"
                autocomplete="new-password"
            />
        </Field>
        {is_signed.then(|| view! { <Checkbox checked=drops label="Forget the saved secret" /> })}
    }
    .into_any()
}

fn mail_fields(draft: RwSignal<Draft>) -> AnyView {
    view! {
        <Field label="From" name="from">
            <TextInput
                value=Bound::part(draft, |it| &it.from, |it| &mut it.from)
                placeholder="headrace@example.com"
            />
        </Field>
        <Field label="To" name="to" help="Put commas between several addresses.">
            <TextInput value=Bound::part(draft, |it| &it.to, |it| &mut it.to) />
        </Field>
    }
    .into_any()
}

#[component]
fn Filters(triggers: RwSignal<Vec<Trigger>>, workflows: RwSignal<Vec<String>>) -> impl IntoView {
    let workspace = use_workspace();
    let known = use_load(move || ListWorkflows { workspace: workspace.name() });
    // A workflow that has been deleted stays in view, so that it can be taken out.
    let chosen = workflows.get_untracked();
    let offered = move || {
        let mut names = chosen.clone();
        let others = known.get().into_iter().flatten().map(|workflow| workflow.name);
        names.extend(others.filter(|name| !chosen.contains(name)));
        names.into_iter().map(|name| choice(workflows, name.clone(), name)).collect_view()
    };
    let scope = move || match workflows.read().len() {
        0 => "From every workflow and stream".to_owned(),
        chosen => format!("From {} only", headrace_api::words::count(chosen as u64, "workflow")),
    };
    let reason = move |&trigger: &Trigger| choice(triggers, trigger, trigger_label(trigger).into());
    view! {
        <fieldset class="channel-filters">
            <legend>"Alerts about"</legend>
            <div class="channel-reasons">{Trigger::ALL.iter().map(reason).collect_view()}</div>
            <details class="advanced">
                <summary>{scope}</summary>
                <div class="channel-workflows">{offered}</div>
            </details>
        </fieldset>
    }
    .into_any()
}
