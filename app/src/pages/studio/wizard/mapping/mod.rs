//! The third step: which source column fills which target column, and what is done on the way.

mod row;

use std::collections::HashSet;

use headrace_api::{Problem, sync::Reader};
use leptos::prelude::*;

use self::row::MappingRow;
use super::{
    Step,
    create_table::CreateTableButton,
    drift::SourceChanges,
    findings,
    form::JobForm,
    pairs::{Input, Pair, Sides, TargetColumn},
    steps::{Steps, is_of_a_step},
};
use crate::ui::{Bound, Button, Glyph, Notice, ProblemBox, Prose, Segmented, Tone};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Rule {
    Name,
    Position,
    Hand,
}

impl Rule {
    fn pairs(self, sides: &Sides) -> Option<Vec<Pair>> {
        match self {
            Self::Name => Some(sides.by_name()),
            Self::Position => Some(sides.by_position()),
            Self::Hand => None,
        }
    }
}

#[component]
pub fn MappingStep(form: JobForm) -> impl IntoView {
    let targets = Memo::new(move |_| {
        form.sides.read().target.iter().map(|column| column.name.clone()).collect::<Vec<_>>()
    });
    let no_target = move || {
        view! {
            <div class="mapping-blank">
                <p class="muted">"There is no target to map the columns to yet."</p>
                <Button on:click=move |_| form.go(Step::Destination)>"Choose one"</Button>
                <CreateTableButton form />
            </div>
        }
    };
    let step_only = move || {
        let names = form.sides.get().read_for_steps(&form.job.get());
        let text = format!("Read for steps only: `{}`", names.join("`, `"));
        (!names.is_empty()).then(|| {
            view! {
                <span class="muted">
                    <Prose text />
                </span>
            }
        })
    };
    view! {
        <div class="mapping">
            <SourceChanges
                job=form.job
                sides=form.sides
                table=form.target.table
                on_change=move |job| form.replace(job)
                on_committed=move || form.target.tables.refetch()
            />
            <Show when=move || !targets.read().is_empty() fallback=no_target>
                <Mapping form />
            </Show>
            <header class="mapping-steps">
                <h3>"Steps"</h3>
                {step_only}
            </header>
            <Steps
                job=form.job
                on_change=move |job| form.take_steps(job)
                params=form.params
                targets
                problem=form.problem_signal(Step::Mapping)
                editable=form.bench.editable
            />
        </div>
    }
}

#[component]
fn Mapping(form: JobForm) -> impl IntoView {
    let sides = form.sides;
    let pairs = Memo::new(move |_| sides.get().pairs_of(&form.job.get()));
    let refusal = RwSignal::new(None);
    // With no pairs at all, a job would mean every column.
    let set = Callback::new(move |(pairs, if_none): (Vec<Pair>, &'static str)| {
        refusal.set(pairs.is_empty().then(|| Problem::invalid(if_none)));
        if !pairs.is_empty() {
            form.accept_pairs(&pairs);
        }
    });
    let chosen = RwSignal::new(None::<Rule>);
    let holds = move |rule: &Rule| rule.pairs(&sides.get()).is_none_or(|made| made == pairs.get());
    let rule = Memo::new(move |_| {
        chosen
            .get()
            .into_iter()
            .chain([Rule::Name, Rule::Position])
            .find(holds)
            .unwrap_or(Rule::Hand)
    });
    let rule = Bound::new(
        move || rule.get(),
        move |rule: Rule| {
            chosen.set(Some(rule));
            let made = rule.pairs(&sides.get()).unwrap_or_else(|| pairs.get());
            set.run((made, "No source column has the name of a target column."));
        },
    );
    let rules = [(Rule::Name, "By name"), (Rule::Position, "By position"), (Rule::Hand, "By hand")];
    let rules = rules.map(|(rule, label)| (rule, label.to_owned())).to_vec();
    let tally = move || {
        let (sides, pairs) = (sides.get(), pairs.get());
        let inputs: HashSet<_> = pairs.iter().map(|pair| &pair.input).collect();
        let (sources, targets) = (sides.source.len(), sides.target.len());
        let read = (0..sources).filter(|at| inputs.contains(&Input::Column(*at))).count();
        let names = sides.target_names();
        let fills = |pair: &&Pair| !pair.has_lost_source() && names.find(&pair.target).is_some();
        let filled = pairs.iter().filter(fills).count();
        format!("Maps {read} of {sources} source columns, and fills {filled} of {targets}.")
    };
    let caution = Memo::new(move |_| {
        if sides.read().assumed && form.bench.editable && !form.preview.pending.get() {
            Some("The source can't be read now, so these columns are not checked against it.")
        } else {
            (form.needs_review() && !form.has_drifted())
                .then_some("The source or the target has changed. Check each pair.")
        }
    });
    let caution = move || {
        caution.get().map(|text| view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> })
    };
    let problem = Signal::derive(move || {
        refusal
            .get()
            .or_else(|| form.problem_shown(Step::Mapping).filter(|problem| !is_of_a_step(problem)))
    });
    let rows = Memo::new(move |_| findings::rows(&sides.get(), &pairs.get()));
    let filled = Memo::new(move |_| findings::inputs_by_target(&pairs.read()));
    let is_file = Memo::new(move |_| matches!(form.job.read().reader, Reader::File(_)));
    let key =
        |target: &TargetColumn| (target.name.clone(), target.type_label.clone(), target.vacancy);
    view! {
        <header>
            <Segmented label="Pair columns" value=rule options=rules />
            <span class="muted">{tally}</span>
        </header>
        {caution}
        <ProblemBox problem />
        <table class="pairs" aria-label="Mapping">
            <thead>
                <tr>
                    <th>"Source"</th>
                    <th>"Sample"</th>
                    <td></td>
                    <th>"Target"</th>
                    <th>"Type"</th>
                </tr>
            </thead>
            <tbody>
                <For each=move || rows.get() key let:target>
                    <MappingRow form pairs filled is_file target set />
                </For>
            </tbody>
        </table>
    }
}
