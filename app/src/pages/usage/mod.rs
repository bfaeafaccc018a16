//! Run time, rows and bytes moved, and storage, of one workspace or of all.

mod days;
mod quota;
mod tables;

use days::ByDay;
use headrace_api::{
    Env,
    usage::{Consumer, DEFAULT_DAYS, GetUsage, GetWorkspaceUsage, UsageReport},
    words::{count, duration, grouped, size},
};
use leptos::prelude::*;
pub use quota::StorageWarning;
use quota::{QuotaDialog, StorageCard};
use tables::Consumers;

use crate::{
    client::{Loader, use_load},
    ui::{
        Bound, Button, Card, Glyph, Loaded, PageHeader, Segmented, Select, TextInput, UrlState,
        use_url_state, use_workspace,
    },
};

/// Which use is in view, from the URL.
#[derive(Clone, Copy)]
struct Choice {
    url: UrlState,
    days: Memo<Option<u64>>,
    to: Memo<Option<String>>,
    env: Memo<Option<Env>>,
    workflow: Memo<Option<String>>,
}

fn use_choice() -> Choice {
    let url = use_url_state();
    let (days, to) = (url.value("days"), url.value("to"));
    Choice { url, days, to, env: url.value("only"), workflow: url.value("workflow") }
}

#[component]
pub fn InstallationUsagePage() -> impl IntoView {
    let choice @ Choice { days, to, env, .. } = use_choice();
    let report =
        use_load(move || GetUsage { from: None, days: days.get(), to: to.get(), env: env.get() });
    let limiting = RwSignal::new(None::<Consumer>);
    let on_limit = Callback::new(move |workspace| limiting.set(Some(workspace)));
    let dialog = move || {
        let Consumer { name, quota, .. } = limiting.get()?;
        let on_close = Callback::new(move |()| limiting.set(None));
        let on_done = Callback::new(move |()| report.refetch());
        Some(view! { <QuotaDialog name=name.unwrap_or_default() quota on_done on_close /> })
    };
    view! {
        <div class="page">
            <PageHeader
                title="Usage"
                description="Every workspace's, each by the days of its own time zone."
            />
            <Report choice report title="By workspace" on_limit=Some(on_limit) />
            {dialog}
        </div>
    }
    .into_any()
}

#[component]
pub fn WorkspaceUsagePage() -> impl IntoView {
    let (workspace, choice) = (use_workspace(), use_choice());
    let report = use_load(move || GetWorkspaceUsage {
        workspace: workspace.name(),
        from: None,
        days: choice.days.get(),
        to: choice.to.get(),
        env: choice.env.get(),
        workflow: choice.workflow.get(),
    });
    view! {
        <StorageCard />
        <Report choice report title="By workflow" on_limit=None />
    }
    .into_any()
}

#[component]
fn Report(
    choice: Choice,
    report: Loader<UsageReport>,
    title: &'static str,
    /// Opens a workspace's quota, in the installation's report.
    on_limit: Option<Callback<Consumer>>,
) -> impl IntoView {
    let show = move |report: UsageReport| {
        let figures = figures(&report);
        let UsageReport { days, consumers, .. } = report;
        view! {
            {figures}
            <ByDay days url=choice.url />
            <Card title>
                <Consumers consumers url=choice.url on_limit />
            </Card>
        }
        .into_any()
    };
    view! {
        <Controls choice />
        <Loaded of=report let:report>
            {show(report)}
        </Loaded>
    }
    .into_any()
}

#[component]
fn Controls(choice: Choice) -> impl IntoView {
    let Choice { url, days, to, env, workflow } = choice;
    let days = Bound::new(
        move || days.get().unwrap_or(DEFAULT_DAYS),
        move |days: u64| url.replace([("days", Some(days.to_string()))]),
    );
    let to = Bound::new(
        move || to.get().unwrap_or_default(),
        move |day: String| url.replace([("to", Some(day).filter(|day| !day.is_empty()))]),
    );
    let env = Bound::new(
        move || env.get(),
        move |env: Option<Env>| url.replace([("only", env.map(|env| env.to_string()))]),
    );
    let ranges = [7, 30, 90, 365].map(|days| (days, count(days, "day"))).to_vec();
    let envs = [
        (None, "Both environments"),
        (Some(Env::Dev), "Development"),
        (Some(Env::Prod), "Production"),
    ];
    let envs = envs.map(|(env, label)| (env, label.to_owned())).to_vec();
    let only_workflow = move || {
        let label = format!("Only {}", workflow.get()?);
        Some(view! {
            <Button icon=Glyph::X on:click=move |_| url.push([("workflow", None)])>
                {label}
            </Button>
        })
    };
    view! {
        <div class="usage-controls">
            <Segmented label="Range" value=days options=ranges />
            <label class="row">
                <span class="muted">"up to"</span>
                <TextInput value=to kind="date" />
            </label>
            <Select value=env options=envs attr:aria-label="Environments" />
            {only_workflow}
        </div>
    }
    .into_any()
}

fn figures(report: &UsageReport) -> AnyView {
    let (total, last) = (report.total, report.days.last());
    let figure = |(label, value, note): (&'static str, String, String)| {
        view! {
            <div class="figure" role="group" aria-label=label>
                {label}
                <strong class="number">{value}</strong>
                <span class="caption">{note}</span>
            </div>
        }
    };
    let figures = [
        ("Run time", duration(total.run_ms), count(total.jobs, "job")),
        ("Rows written", grouped(total.rows_written), format!("{} read", grouped(total.rows_read))),
        ("Bytes written", size(total.bytes_written), format!("{} read", size(total.bytes_read))),
        (
            "Stored",
            size(last.map_or(0, |day| day.stored_bytes)),
            last.map(|it| format!("on {}", it.day)).unwrap_or_default(),
        ),
    ];
    view! { <div class="figures usage-figures">{figures.map(figure)}</div> }.into_any()
}
