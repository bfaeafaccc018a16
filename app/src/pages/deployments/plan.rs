//! What a deployment would do: its checks, the nodes downstream and its changes.

use headrace_api::{
    Env, Problem,
    access::Permission,
    deploy::DeployPlan,
    endpoint::path_segment,
    table::PromoteTable,
    words::count,
    workflow::{Finding, NodeName},
};
use leptos::{prelude::*, task::spawn_local};

use super::ChangeList;
use crate::{
    client::call,
    pages::lineage::impact_section,
    ui::{Button, Glyph, Icon, Pager, Paging, ProblemBox, Prose, Tone, toast, use_workspace},
};

pub fn failed_checks(plan: &DeployPlan) -> usize {
    plan.findings.iter().filter(|finding| finding.blocking).count()
}

#[component]
pub fn PlanView(
    plan: DeployPlan,
    /// Asks for the plan anew.
    on_recheck: Callback<()>,
) -> impl IntoView {
    let data_diffs = super::data_diffs::view(plan.tables_to_compare.clone());
    let impact = impact_section(&plan.impact);
    let DeployPlan { changes, affected, mut findings, tables_to_commit: tables, from, .. } = plan;
    findings.sort_by_key(|finding| !finding.blocking);
    let recheck = (!findings.is_empty()).then(|| {
        view! {
            <Button small=true icon=Glyph::Refresh on:click=move |_| on_recheck.run(())>
                "Check again"
            </Button>
        }
    });
    let checks = if findings.is_empty() {
        let text = "Production has the tables, connections and parents that it needs. Run the \
                    draft to try its SQL on their columns.";
        check(Tone::Ok, Glyph::Succeeded, "Passed", text.into(), None)
    } else {
        paged(findings, finding)
    };
    let tables = (!tables.is_empty()).then(|| view! { <MissingTables tables on_recheck /> });
    let against = from.map_or("All of it is new to production".into(), |from| {
        format!("Changes against v{from} in production")
    });
    let downstream = if affected.is_empty() {
        view! { <p class="muted">"No other deployed node depends on what changes."</p> }.into_any()
    } else {
        view! { <div class="deploy-affected">{paged(affected, downstream_node)}</div> }.into_any()
    };
    view! {
        <section class="deploy-section" aria-label="Checks">
            <header>
                <h3>"Checks"</h3>
                {recheck}
            </header>
            {tables}
            <div class="deploy-checks">{checks}</div>
        </section>
        {impact}
        <section class="deploy-section" aria-label="Affected downstream">
            <h3>"Affected downstream"</h3>
            {downstream}
        </section>
        {data_diffs}
        <section class="deploy-section">
            <h3>{against}</h3>
            <ChangeList changes />
        </section>
    }
    .into_any()
}

fn paged<T: Send + Sync + 'static>(items: Vec<T>, item: fn(&T) -> AnyView) -> AnyView {
    let total = items.len();
    let paging = Paging::new(move || total);
    view! {
        {move || items[paging.shown()].iter().map(item).collect_view()}
        <Pager paging />
    }
    .into_any()
}

fn finding(Finding { node, blocking, problem }: &Finding) -> AnyView {
    let mut cause = Problem { fix: None, ..problem.clone() }.to_string();
    if let Some(node) = node.as_ref().filter(|node| !cause.starts_with(&format!("`{node}`"))) {
        cause = format!("`{node}`: {cause}");
    }
    if *blocking {
        check(Tone::Fail, Glyph::Failed, "Failed", cause, problem.fix.clone())
    } else {
        check(Tone::Warn, Glyph::Warning, "Warning", cause, problem.fix.clone())
    }
}

fn check(
    tone: Tone,
    glyph: Glyph,
    verdict: &'static str,
    cause: String,
    fix: Option<String>,
) -> AnyView {
    view! {
        <div class="deploy-check">
            <span class="state" role="img" aria-label=verdict data-tone=tone.as_str()>
                <Icon glyph />
            </span>
            <div>
                <p>
                    <Prose text=cause />
                </p>
                <p class="muted">
                    <Prose text=fix.unwrap_or_default() />
                </p>
            </div>
        </div>
    }
    .into_any()
}

fn downstream_node(NodeName { workflow, node }: &NodeName) -> AnyView {
    let path = format!("studio/{}?node={}", path_segment(workflow), path_segment(node));
    view! {
        <a href=use_workspace().href_in(Env::Prod, &path) target="_blank">
            {node.clone()}
            <span class="muted">{format!(" in {workflow}")}</span>
        </a>
    }
    .into_any()
}

/// Offers to create in production the tables that only development has.
#[component]
fn MissingTables(tables: Vec<String>, on_recheck: Callback<()>) -> impl IntoView {
    let workspace = use_workspace();
    let (busy, problem) = (RwSignal::new(false), RwSignal::new(None));
    let how_many = count(tables.len() as u64, "table");
    let link = |table: &String| {
        let href = workspace.href_in(Env::Dev, &format!("catalog/{}", path_segment(table)));
        view! {
            <a class="mono" href=href target="_blank">
                {table.clone()}
            </a>
        }
    };
    let links = tables.iter().map(link).collect_view();
    let needs = Permission::CommitProdTables;
    let note = match workspace.check(needs) {
        Ok(()) => "Each is created as development defines it. No rows are copied.".into(),
        Err(refusal) => format!("{} They can do it while approving a request.", refusal.message),
    };
    let done = format!("Committed {how_many} to production.");
    let commit = move |_| {
        if busy.get_untracked() {
            return;
        }
        busy.set(true);
        let (name, tables, done) = (workspace.name(), tables.clone(), done.clone());
        spawn_local(async move {
            let failure = promote(name, tables).await;
            if failure.is_none() {
                toast(done);
                on_recheck.try_run(());
            }
            busy.try_set(false);
            problem.try_set(failure);
        });
    };
    view! {
        <div class="notice deploy-tables" data-tone="warn">
            <Icon glyph=Glyph::Table />
            <div>
                <strong>{format!("Production lacks {how_many}")}</strong>
                <div class="row wrap">{links}</div>
                <p>{note}</p>
            </div>
            <Button needs busy on:click=commit>
                {format!("Commit {how_many} to production")}
            </Button>
        </div>
        <ProblemBox problem />
    }
    .into_any()
}

/// A view can only follow its tables, so what fails is tried again for as long as others succeed.
async fn promote(workspace: String, mut tables: Vec<String>) -> Option<Problem> {
    loop {
        let (tried, mut failure) = (tables.len(), None);
        for table in std::mem::take(&mut tables) {
            let request = PromoteTable {
                workspace: workspace.clone(),
                table: table.clone(),
                fingerprint: None,
                confirm: false,
            };
            if let Err(problem) = call(request).await {
                failure.get_or_insert(problem);
                tables.push(table);
            }
        }
        if tables.is_empty() || tables.len() == tried {
            return failure;
        }
    }
}
