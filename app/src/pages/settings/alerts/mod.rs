//! Where production's alerts go, and those that have been raised.

mod editor;
mod recent;

use editor::ChannelDialog;
use headrace_api::{
    access::Permission::{Manage, OperateProd},
    alert::{
        AlertChannel, ChannelKind, DeleteAlertChannel, ListAlertChannels, TestAlertChannel, Trigger,
    },
};
use leptos::prelude::*;
use recent::RecentAlerts;

use crate::{
    client::{use_action, use_watch},
    ui::{
        Badge, Button, Card, ConfirmDialog, Empty, Glyph, Icon, IconButton, Live, ProblemBox,
        RelativeTime, Tone, Variant, toast, use_workspace,
    },
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Add,
    Edit(Box<AlertChannel>),
    Delete(String),
}

fn trigger_label(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Failure => "Failures",
        Trigger::Slow => "Long runs",
        Trigger::Deadline => "Deadlines",
        Trigger::Quality => "Weak quality rules",
        Trigger::Stream => "Streams",
    }
}

#[component]
pub fn AlertsPage() -> impl IntoView {
    let workspace = use_workspace();
    let channels =
        use_watch(move || Some(ListAlertChannels { workspace: workspace.name() }), |_| false);
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        toast(message);
    });
    let dialog = move |task| {
        let saved = match task {
            Task::Delete(name) => {
                return view! { <DeleteDialog name on_done on_close /> }.into_any();
            }
            Task::Edit(channel) => Some(*channel),
            Task::Add => None,
        };
        view! { <ChannelDialog saved channels on_done on_close /> }.into_any()
    };
    let actions = move || {
        view! {
            <Button
                variant=Variant::Primary
                icon=Glyph::Plus
                needs=Manage
                on:click=move |_| task.set(Some(Task::Add))
            >
                "Add channel"
            </Button>
        }
    };
    view! {
        <Card
            title="Channels"
            description="Each hears of production's failures, long runs, deadlines and streams in trouble."
            actions
        >
            <Live of=channels let:channels>
                <Show when=move || channels.read().is_empty()>
                    <Empty
                        icon=Glyph::Bell
                        title="Nobody is told yet"
                        description="Add a channel to get alerts in Slack, DingTalk or Feishu, by e-mail or by webhook."
                    />
                </Show>
                <ul class="alert-list">
                    <For each=move || channels.get() key=|channel| channel.name.clone() let:first>
                        <Channel first channels task />
                    </For>
                </ul>
            </Live>
        </Card>
        <RecentAlerts />
        {move || task.get().map(dialog)}
    }
    .into_any()
}

/// Its buttons stay as they are when the channel changes, and so keep the focus.
#[component]
fn Channel(
    first: AlertChannel,
    channels: Signal<Vec<AlertChannel>>,
    task: RwSignal<Option<Task>>,
) -> impl IntoView {
    let (workspace, name) = (use_workspace(), first.name.clone());
    let channel = Memo::new(move |_| {
        channels.read().iter().find(|it| it.name == first.name).unwrap_or(&first).clone()
    });
    let own_name = move || channel.read_untracked().name.clone();
    let test = use_action::<TestAlertChannel>(move |_| {
        toast(format!("`{}` took the test message.", own_name()));
    });
    // The channel's own problem is the later news, once there is any.
    Effect::watch(move || channel.track(), move |_, _, _| test.clear(), false);
    let problem = Signal::derive(move || channel.get().problem.or(test.problem().get()));
    let send =
        move |_| test.send(TestAlertChannel { workspace: workspace.name(), channel: own_name() });
    view! {
        <li aria-label=name
            .clone()>
            {move || summary(channel.get())} <div class="alert-actions">
                <Button small=true needs=OperateProd busy=test.pending() on:click=send>
                    "Send a test"
                </Button>
                <IconButton
                    icon=Glyph::Edit
                    label=format!("Edit {name}")
                    small=true
                    needs=Manage
                    on:click=move |_| task.set(Some(Task::Edit(channel.get().into())))
                />
                <IconButton
                    icon=Glyph::Trash
                    label=format!("Delete {name}")
                    small=true
                    needs=Manage
                    on:click=move |_| task.set(Some(Task::Delete(own_name())))
                />
            </div> <ProblemBox problem />
        </li>
    }
    .into_any()
}

fn summary(channel: AlertChannel) -> AnyView {
    let AlertChannel { name, kind, address, to, triggers, workflows, last_sent_at, .. } = channel;
    let glyph = match kind {
        ChannelKind::Webhook => Glyph::Link,
        ChannelKind::Email => Glyph::Mail,
        ChannelKind::Heartbeat => Glyph::Runs,
        ChannelKind::Slack | ChannelKind::DingTalk | ChannelKind::Feishu => Glyph::Chat,
    };
    let place = if to.is_empty() { address } else { to.join(", ") };
    // A channel that names workflows hears of no stream.
    let heard = triggers.into_iter().filter(|it| *it != Trigger::Stream || workflows.is_empty());
    let reasons = heard.map(trigger_label).collect::<Vec<_>>().join(", ");
    let takes = match (kind, workflows.is_empty()) {
        (ChannelKind::Heartbeat, _) => "A request each minute".into(),
        (_, true) => reasons,
        (_, false) => format!("{reasons} of {}", workflows.join(", ")),
    };
    let mark = match (channel.enabled, channel.problem) {
        (false, _) => Some((Tone::Neutral, "Off")),
        (true, problem) => problem.map(|_| (Tone::Fail, "Failing")),
    };
    let sent = match last_sent_at {
        Some(at) => view! {
            "Last sent "
            <RelativeTime at />
        }
        .into_any(),
        None => "Nothing sent yet".into_any(),
    };
    view! {
        <span class="tile">
            <Icon glyph />
        </span>
        <div class="alert-text">
            <div class="alert-title">
                {name} {mark.map(|(tone, word)| view! { <Badge tone>{word}</Badge> })}
            </div>
            <p class="caption">{format!("{} · {place} · {takes}", kind.label())}</p>
        </div>
        <p class="alert-time caption">{sent}</p>
    }
    .into_any()
}

#[component]
fn DeleteDialog(name: String, on_done: Callback<String>, on_close: Callback<()>) -> impl IntoView {
    let (title, done) = (format!("Delete {name}?"), format!("Deleted the channel `{name}`."));
    let request = DeleteAlertChannel { workspace: use_workspace().name(), channel: name };
    let delete = use_action::<DeleteAlertChannel>(move |_| on_done.run(done.clone()));
    view! {
        <ConfirmDialog
            title
            action="Delete channel"
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || delete.send(request.clone())
            on_close
        >
            "Its URL and its secret are forgotten, and alerts that still wait for it are not sent."
        </ConfirmDialog>
    }
}
