//! One group: how busy it is, and its workers.

use headrace_api::{
    group::{DEFAULT_GROUP, Group, Load},
    words::{count, grouped},
    worker::{Worker, WorkerState},
};
use leptos::prelude::*;

use super::Task;
use crate::ui::{
    Badge, Button, Card, Glyph, Menu, MenuItem, Notice, ProgressBar, RelativeTime, Tone,
};

#[component]
pub(super) fn GroupCard(group: Memo<Group>, task: RwSignal<Option<Task>>) -> impl IntoView {
    let name = StoredValue::new(group.read_untracked().summary.name.clone());
    let description = Signal::derive(move || {
        let group = group.read();
        let own = group.summary.description.trim_end_matches('.');
        let stop = if own.is_empty() { "" } else { ". " };
        format!("{own}{stop}Open to {}.", group.users())
    });
    let actions = move || {
        view! {
            <Button
                small=true
                icon=Glyph::Key
                on:click=move |_| task.set(Some(Task::Join(name.get_value())))
            >
                "Add workers"
            </Button>
            <Menu label=format!("Actions for {}", name.get_value())>
                <MenuItem
                    icon=Glyph::Edit
                    on:click=move |_| task.set(Some(Task::Edit(group.get())))
                >
                    "Edit"
                </MenuItem>
                <Show when=move || *name.read_value() != DEFAULT_GROUP>
                    <MenuItem
                        icon=Glyph::Trash
                        danger=true
                        on:click=move |_| task.set(Some(Task::Delete(name.get_value())))
                    >
                        "Delete"
                    </MenuItem>
                </Show>
            </Menu>
        }
    };
    let load = Memo::new(move |_| group.read().summary.load);
    let workers = Memo::new(move |_| group.read().workers.clone());
    view! {
        <Card title=name.get_value() description actions>
            {move || figures(load.get())}
            {move || worker_table(workers.get())}
        </Card>
    }
    .into_any()
}

fn figures(Load { workers, slots, busy_slots, running, queued }: Load) -> AnyView {
    let figure = |label: &'static str, value: String| {
        view! {
            <div>
                <dt>{label}</dt>
                <dd>{value}</dd>
            </div>
        }
    };
    let stuck = (queued > 0 && slots == 0).then(|| {
        let text = format!("No worker is there for {}. Start one.", count(queued, "queued job"));
        view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> }
    });
    view! {
        <div class="card-body stack">
            <dl class="group-load">
                {figure("Workers", grouped(workers))}
                {figure("Slots in use", format!("{} of {}", grouped(busy_slots), grouped(slots)))}
                {figure("Running", grouped(running))} {figure("Queued", grouped(queued))}
            </dl>
            {stuck}
        </div>
    }
    .into_any()
}

fn worker_table(workers: Vec<Worker>) -> AnyView {
    if workers.is_empty() {
        return view! { <p class="group-empty muted">"No worker has joined."</p> }.into_any();
    }
    view! {
        <table class="list group-workers">
            <thead>
                <tr>
                    <th>"Worker"</th>
                    <th>"State"</th>
                    <th>"Slots"</th>
                    <th class="wide-only">"Doing"</th>
                    <th class="wide-only">"Joined"</th>
                </tr>
            </thead>
            <tbody>{workers.into_iter().map(worker_row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

fn worker_row(worker: Worker) -> AnyView {
    let Worker { name, is_server, slots, busy_slots, running, streams, .. } = worker;
    let (tone, state) = match worker.state {
        WorkerState::Active => (Tone::Ok, "Active"),
        WorkerState::Draining => (Tone::Neutral, "Draining"),
        WorkerState::Silent => (Tone::Warn, "Silent"),
    };
    let doing = [(running.saturating_sub(streams), "job"), (streams, "stream")];
    let doing = doing.iter().filter(|(number, _)| *number > 0).map(|(it, noun)| count(*it, noun));
    let doing = doing.reduce(|a, b| format!("{a}, {b}")).unwrap_or_else(|| "Nothing".into());
    let share = Signal::stored(Some(busy_slots as f64 / slots.max(1) as f64));
    view! {
        <tr>
            <td>
                <div class="row">
                    <span class="name truncate">{name}</span>
                    {is_server.then(|| view! { <Badge>"Server"</Badge> })}
                    {worker
                        .allows_scripts
                        .then(|| view! { <Badge tone=Tone::Accent>"Scripts"</Badge> })}
                </div>
            </td>
            <td>
                <Badge tone>{state}</Badge>
            </td>
            <td>
                <div class="group-slots">
                    <span>{format!("{busy_slots} of {slots}")}</span>
                    <ProgressBar label="Slots in use" share />
                </div>
            </td>
            <td class="muted wide-only">{doing}</td>
            <td class="muted wide-only">
                <RelativeTime at=worker.joined_at />
            </td>
        </tr>
    }
    .into_any()
}
