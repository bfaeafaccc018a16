//! A table's rows in development beside its rows in production.

mod options;
mod outcome;

use headrace_api::{
    Env, Problem,
    access::Permission,
    diff::DiffTable,
    endpoint::path_segment,
    table::{ListPartitions, Table},
    words::count,
};
use leptos::prelude::*;

use self::options::Options;
use super::{
    Subject,
    partition_choice::{PartitionChoice, Preset},
};
use crate::{
    client::use_load_if,
    pages::access::RequestOffer,
    ui::{
        Button, Card, Empty, Glyph, IconButton, LinkButton, Loaded, ProblemBox, Variant,
        use_url_state, use_workspace,
    },
};

/// More rows are read only when that is asked for.
const MAX_UNASKED_ROWS: u64 = 5_000_000;

pub fn view(subject: Subject) -> AnyView {
    let (workspace, pair) = (use_workspace(), subject.pair.get_untracked());
    if let Err(problem) = workspace.check(Permission::Develop) {
        return view! { <ProblemBox problem=Some(problem) /> }.into_any();
    }
    match (pair.dev, pair.prod) {
        (Some(dev), Some(prod)) if workspace.env() == Env::Dev => {
            comparison(subject, dev, prod.rows)
        }
        _ => {
            let path = format!("catalog/{}?tab=data+diff", path_segment(&pair.name));
            view! {
                <div class="card">
                    <Empty icon=Glyph::Replace title="Rows are compared from development">
                        <LinkButton href=workspace
                            .href_in(Env::Dev, &path)>"Compare in development"</LinkButton>
                    </Empty>
                </div>
            }
            .into_any()
        }
    }
}

fn comparison(subject: Subject, dev: Table, prod_rows: u64) -> AnyView {
    let (workspace, url) = (use_workspace(), use_url_state());
    let choice = PartitionChoice::new(subject, &dev.definition, Preset::Latest);
    let (key, against) = (url.value::<String>("key"), url.value::<String>("against"));
    let (table, choosing) = (StoredValue::new(dev.definition), RwSignal::new(false));
    let name = move || table.with_value(|table| table.name.clone());
    let is_of_partition = move || choice.chosen.with(|it| matches!(it, Some(Some(_))));
    let in_prod = use_load_if(move || {
        let request = ListPartitions { workspace: workspace.name(), env: Env::Prod, table: name() };
        (is_of_partition() && (choosing.get() || against.read().is_some())).then_some(request)
    });
    // As `choice.chosen`: absent until it has been found.
    let prod_partition = Memo::new(move |_| match against.get().filter(|_| is_of_partition()) {
        Some(label) => {
            in_prod.with(|all| all.iter().find(|it| it.label == label).cloned())?.map(Some)
        }
        None => Some(None),
    });
    let lost = Signal::derive(move || {
        let label = against.get().filter(|_| prod_partition.read().is_none())?;
        let missing = || Problem::not_found("production partition", label).fix("Choose another.");
        in_prod.problem().or_else(|| in_prod.with(|_| missing()))
    });
    let (allowed, all_rows) = (RwSignal::new(MAX_UNASKED_ROWS), dev.rows.max(prod_rows));
    let too_many = Memo::new(move |_| {
        Some(choice.chosen.get()?.map_or(all_rows, |it| it.rows)).filter(|&it| it > allowed.get())
    });
    let diff = use_load_if(move || {
        let request = DiffTable {
            workspace: workspace.name(),
            table: name(),
            partition: choice.chosen.get()?.map(|it| it.values),
            prod_partition: prod_partition.get()?.map(|it| it.values),
            key: key.get().as_deref().map(options::key_in_url),
            samples: Some(100),
        };
        too_many.read().is_none().then_some(request)
    });
    let ask = move |rows: u64| {
        let description = "A diff reads and sorts both sides, which may take minutes.";
        view! {
            <Empty icon=Glyph::Clock title="That is a lot of rows" description>
                <Button variant=Variant::Primary on:click=move |_| allowed.set(rows)>
                    {format!("Compare {}", count(rows, "row"))}
                </Button>
            </Empty>
        }
        .into_any()
    };
    let used_key = move || diff.with(|it| Vec::from_iter(it.key().map(String::from)));
    let description = Signal::derive(move || {
        if diff.pending() {
            return Some("Comparing the rows…".into());
        }
        let with = prod_partition.get().flatten().map(|it| format!(" {}", it.label));
        let by = match used_key()?.join(", ") {
            key if key.is_empty() => "by whole rows. Choose a key to see what changed".into(),
            key => format!("by {key}"),
        };
        Some(format!("Development against production{}, {by}.", with.unwrap_or_default()))
    });
    let actions = move || {
        view! {
            {choice.picker()}
            <Button small=true icon=Glyph::Key on:click=move |_| choosing.set(true)>
                "Key and options…"
            </Button>
            <IconButton
                icon=Glyph::Refresh
                label="Compare again"
                small=true
                on:click=move |_| diff.refetch()
            />
        }
    };
    let dialog = move || {
        let of_url = key.get_untracked().as_deref().map(options::key_in_url);
        let key = untrack(used_key).or(of_url).unwrap_or_default();
        let (table, on_close) = (table.get_value(), move || choosing.set(false));
        view! { <Options table key in_prod on_close /> }
    };
    view! {
        <Card title="Data diff" description actions>
            {choice.problem()}
            <ProblemBox problem=lost />
            {move || too_many.get().map(ask)}
            <Loaded of=diff children=outcome::view />
            <RequestOffer problem=Signal::derive(move || diff.problem()) />
        </Card>
        <Show when=move || choosing.get()>{untrack(dialog)}</Show>
    }
    .into_any()
}
