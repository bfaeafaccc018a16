//! What can be done to a stream as a whole.

use headrace_api::{
    Env,
    access::Permission,
    stream::{CreateStream, PauseStream, ResumeStream, StreamState},
    words::count,
};
use leptos::prelude::*;

use super::{Ask, Page};
use crate::{
    client::use_action,
    pages::deployments::pending_notice,
    ui::{Button, Empty, Glyph, Icon, Menu, MenuItem, Notice, ProblemBox, Tone, Variant, toast},
};

/// The header's buttons, and what is wrong.
pub fn view(page: Page) -> (AnyView, AnyView) {
    let (env, needs) = (page.workspace.env(), page.operate());
    let pause = use_action::<PauseStream>(|_| toast("Paused. The source keeps its log meanwhile."));
    let resume = use_action::<ResumeStream>(|_| ());
    let is_halted =
        move || matches!(page.state.get(), Some(StreamState::Paused | StreamState::Stopped));
    let toggle = move |_| {
        let (workspace, env, stream) = page.address();
        pause.clear();
        resume.clear();
        match is_halted() {
            true => resume.send(ResumeStream { workspace, env, stream }),
            false => pause.send(PauseStream { workspace, env, stream }),
        }
    };
    let label = move || match page.state.get() {
        Some(StreamState::Paused) => "Resume",
        Some(StreamState::Stopped) => "Try again",
        _ => "Pause",
    };
    let is_absent = Signal::derive(move || page.state.read().is_none());
    // A draft that runs nowhere is development's to delete.
    let is_elsewhere = Signal::derive(move || {
        is_absent.get() && (env == Env::Prod || page.stream.read().summary.deployed.is_some())
    });
    let deploy = (env == Env::Dev).then(|| {
        view! {
            <Button
                variant=Variant::Primary
                icon=Glyph::Upload
                needs=Permission::RequestDeploy
                on:click=move |_| page.ask(Ask::Deploy(None))
            >
                "Deploy"
            </Button>
        }
    });
    let buttons = view! {
        <Button
            needs
            attr:hidden=is_absent
            busy=Signal::derive(move || pause.pending().get() || resume.pending().get())
            on:click=toggle
        >
            <Icon glyph=Signal::derive(move || {
                if is_halted() { Glyph::Play } else { Glyph::Pause }
            }) />
            {label}
        </Button>
        {page.edit_link("tables", "Edit", Glyph::Edit, false)}
        {deploy}
        <Menu label="More actions" class="button square">
            <MenuItem
                icon=Glyph::Refresh
                needs
                disabled=is_absent
                on:click=move |_| page.ask(Ask::Resync(None))
            >
                "Resync all tables…"
            </MenuItem>
            <hr />
            <MenuItem
                icon=Glyph::Trash
                danger=true
                needs
                disabled=is_elsewhere
                on:click=move |_| page.ask(Ask::Delete)
            >
                {format!("Delete from {}…", env.label())}
            </MenuItem>
        </Menu>
    };
    let refusal = Signal::derive(move || pause.problem().get().or(resume.problem().get()));
    let problem = Memo::new(move |_| page.status.read().as_ref()?.problem.clone());
    let pending = Memo::new(move |_| page.stream.read().summary.pending);
    let stopped = Memo::new(move |_| page.status.read().as_ref().map_or(0, |it| it.stopped_tables));
    let stopped = move || {
        let text = format!(
            "Stopped: {}. The cause and the fix are under Tables, below.",
            count(stopped.get(), "table")
        );
        (stopped.get() > 0).then(|| view! { <Notice tone=Tone::Fail glyph=Glyph::Failed text /> })
    };
    let problems = view! {
        <ProblemBox problem=refusal />
        <ProblemBox problem />
        {stopped}
        {move || pending.get().map(|id| pending_notice(id, "A deployment awaits approval."))}
    };
    (buttons.into_any(), problems.into_any())
}

/// Stands in for the figures of a stream that only the other environment runs.
pub fn not_running(page: Page) -> AnyView {
    let start = use_action::<CreateStream>(|_| ());
    let (title, description, label, needs) = match page.workspace.env() {
        Env::Dev => (
            "It isn't running in development",
            "Its draft can still be edited and deployed.",
            "Start in development",
            Permission::Develop,
        ),
        Env::Prod => (
            "It isn't in production yet",
            "Deploying starts the draft on production's connection.",
            "Deploy",
            Permission::RequestDeploy,
        ),
    };
    let act = move |_| match page.address() {
        (_, Env::Prod, _) => page.ask(Ask::Deploy(None)),
        (workspace, env, name) => {
            let definition = page.stream.read().definition.clone();
            start.send(CreateStream { workspace, env, name, definition });
        }
    };
    view! {
        <div class="card">
            <Empty icon=Glyph::Stream title description>
                <Button variant=Variant::Primary needs busy=start.pending() on:click=act>
                    {label}
                </Button>
            </Empty>
            <ProblemBox problem=start.problem() />
        </div>
    }
    .into_any()
}
