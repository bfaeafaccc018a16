//! Creating the target table from the source's columns.

mod proposal;

use headrace_api::{
    Problem, Result,
    access::Permission,
    sync::{Reader, SyncPreview},
    table::{CommitTable, ParseDdl, PlanTable, TableDefinition, TablePair},
};
use leptos::{prelude::*, task::spawn_local};

use self::proposal::{DAY, Proposal, sampled};
use super::form::JobForm;
use crate::{
    client::{call, use_action, use_load},
    editor::{CodeEditor, CodeText},
    ui::{
        Bound, Button, Checkbox, Dialog, DialogActions, Glyph, Loaded, ProblemBox, Variant, toast,
    },
};

#[component]
pub fn CreateTableButton(form: JobForm) -> impl IntoView {
    let disabled = Signal::derive(move || form.preview.columns.read().is_none());
    view! {
        <Button
            icon=Glyph::Plus
            needs=Permission::Develop
            disabled
            on:click=move |_| form.creating.set(true)
        >
            "Create target table"
        </Button>
    }
}

#[component]
pub fn CreateTableDialog(form: JobForm) -> impl IntoView {
    let job = StoredValue::new(form.job.get_untracked());
    let taken = untrack(|| form.target.table_names());
    let keeps_mapping = untrack(|| form.target.is_absent(&job.read_value()));
    let propose = Callback::new(move |sample: SyncPreview| {
        let mut proposal = Proposal::new(&job.read_value(), keeps_mapping, &sample.columns);
        let name = proposal.table.name.clone();
        let mut names = [name.clone()].into_iter().chain((2..).map(|n| format!("{name}_{n}")));
        proposal.table.name = names.find(|name| !taken.contains(name)).unwrap_or_default();
        proposal
    });
    let sample = use_load(move || form.trial_of(sampled(&job.read_value(), keeps_mapping)));
    view! {
        <Dialog title="Create target table" wide=true on_close=move || form.creating.set(false)>
            <Loaded of=sample let:sample>
                <Statement form proposal=propose.run(sample) />
            </Loaded>
        </Dialog>
    }
}

#[component]
fn Statement(form: JobForm, proposal: Proposal) -> impl IntoView {
    let workspace = form.bench.workspace;
    let is_daily =
        RwSignal::new(proposal.table.partition_columns.iter().any(|level| level.name == DAY));
    let code = CodeText::new(proposal.table.to_ddl());
    let proposal = StoredValue::new(proposal);
    let (busy, problem) = (RwSignal::new(false), RwSignal::new(None));
    let statement =
        move || ParseDdl { workspace: workspace.name(), ddl: code.text.get_untracked() };
    // The statement is read back first, so that the user's edits to it stay.
    let repartition = use_action::<ParseDdl>(move |mut table| {
        proposal.read_value().set_daily(&mut table, is_daily.get());
        code.text.set(table.to_ddl());
    });
    Effect::new(move || {
        if let Some(refusal) = repartition.problem().get() {
            is_daily.update(|daily| *daily = !*daily);
            problem.set(Some(refusal));
        }
    });
    let daily = Bound::new(
        move || is_daily.get(),
        move |daily| {
            is_daily.set(daily);
            problem.set(None);
            repartition.send(statement());
        },
    );
    let on_created = Callback::new(move |pair: TablePair| {
        let Some(table) = pair.dev.clone().map(|table| table.definition) else { return };
        toast(format!("Created `{}` in development.", table.name));
        let source = form.preview.columns.get().unwrap_or_default();
        let job = proposal.read_value().job_for(&form.job.get(), source, &table);
        let mut tables = form.target.tables.get().unwrap_or_default();
        tables.retain(|other| other.name != pair.name);
        tables.insert(tables.partition_point(|other| other.name < pair.name), pair);
        form.target.tables.set(tables);
        form.replace(job);
        form.creating.set(false);
    });
    let submit = move || {
        if busy.get_untracked() || repartition.pending().get_untracked() {
            return;
        }
        busy.set(true);
        problem.set(None);
        let statement = statement();
        spawn_local(async move {
            let created = create(statement).await;
            busy.try_set(false);
            match created {
                Ok(pair) => _ = untrack(|| on_created.try_run(pair)),
                Err(refusal) => _ = problem.try_set(Some(refusal)),
            }
        });
    };
    let origin = if matches!(form.job.read_untracked().reader, Reader::File(_)) {
        "The types are those that the file's first rows suggest."
    } else {
        "Each type holds every value of the source's."
    };
    view! {
        <p class="muted">
            {origin} " Edit the statement as you like: the columns are mapped to match."
        </p>
        <div class="ddl-input">
            <CodeEditor code label="DDL" problem on_run=submit />
        </div>
        <Checkbox
            checked=daily
            label="Partition by day"
            help="Adds the partition column dt, so that each business date keeps its own rows."
        />
        <ProblemBox problem />
        <DialogActions>
            <Button variant=Variant::Primary busy on:click=move |_| submit()>
                "Create in development"
            </Button>
        </DialogActions>
    }
}

/// Never changes a table that is already there.
async fn create(statement: ParseDdl) -> Result<TablePair> {
    let workspace = statement.workspace.clone();
    let definition: TableDefinition = call(statement).await?;
    let plan =
        call(PlanTable { workspace: workspace.clone(), definition: definition.clone() }).await?;
    if plan.before.is_some() {
        return Err(Problem::conflict(format!(
            "Development already has a table `{}`.",
            definition.name
        ))
        .fix("Give this one another name, or cancel and choose that one."));
    }
    call(CommitTable { workspace, definition, fingerprint: Some(plan.fingerprint), confirm: false })
        .await
}
