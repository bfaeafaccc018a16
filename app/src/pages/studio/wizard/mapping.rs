//! The third step: which source column fills which target column.

use headrace_api::{Problem, source::SourceKind, table::Column};
use leptos::prelude::*;

use super::{
    Step,
    findings::{Finding, input_of, of_column},
    form::JobForm,
    pairs::{Input, Missing, Pair, Sides},
    preview::Value,
};
use crate::ui::{Bound, Glyph, Icon, ProblemBox, Prose, Segmented, Select, TextInput};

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
    move || match form.sides.get() {
        Some(sides) => untrack(|| view! { <Mapping form sides /> }.into_any()),
        None => view! { <p class="preview-note">"Choose a target table first."</p> }.into_any(),
    }
}

#[component]
fn Mapping(form: JobForm, sides: Sides) -> impl IntoView {
    let (targets, assumed) = (sides.target.clone(), sides.assumed);
    let sides = StoredValue::new(sides);
    let pairs = Memo::new(move |_| {
        sides.with_value(|sides| sides.in_order(sides.pairs_of(&form.job.read())))
    });
    let refusal = RwSignal::new(None);
    // With no pairs at all, a job would mean every column.
    let set = Callback::new(move |(pairs, if_none): (Vec<Pair>, &'static str)| {
        let keeps_one = pairs.iter().any(|pair| sides.read_value().has_target(&pair.target));
        refusal.set((!keeps_one).then(|| Problem::invalid(if_none)));
        if keeps_one {
            form.accept_pairs(pairs);
        }
    });
    let chosen = RwSignal::new(None::<Rule>);
    let holds =
        move |rule: &Rule| rule.pairs(&sides.read_value()).is_none_or(|made| made == *pairs.read());
    let rule = Bound::new(
        move || {
            chosen
                .get()
                .into_iter()
                .chain([Rule::Name, Rule::Position])
                .find(holds)
                .unwrap_or(Rule::Hand)
        },
        move |rule: Rule| {
            chosen.set(Some(rule));
            let made = rule.pairs(&sides.read_value()).unwrap_or_else(|| pairs.get());
            set.run((made, "No source column has the name of a target column."));
        },
    );
    let rules = [(Rule::Name, "By name"), (Rule::Position, "By position"), (Rule::Hand, "By hand")];
    let rules = rules.map(|(rule, label)| (rule, label.to_owned())).to_vec();
    let tally = move || {
        let sides = sides.read_value();
        let is_read =
            |index: &usize| pairs.read().iter().any(|pair| pair.input == Input::Column(*index));
        let read = (0..sides.source.len()).filter(is_read).count();
        let (filled, targets, sources) =
            (pairs.read().len(), sides.target.len(), sides.source.len());
        format!("Reads {read} of {sources} source columns, and fills {filled} of {targets}.")
    };
    let caution = move || {
        let is_unread = assumed || form.preview.problem.read().is_some();
        let text = match (
            form.needs_review(),
            is_unread && form.bench.editable && !form.preview.pending.get(),
        ) {
            (_, true) => {
                "The source can't be read now, so these columns are not checked against it."
            }
            (true, _) => {
                "The source or the target has changed, and the columns were paired again. Check each pair."
            }
            _ => return None,
        };
        Some(view! {
            <p class="notice" data-tone="warn">
                <Icon glyph=Glyph::Warning />
                {text}
            </p>
        })
    };
    let row = move |target| view! { <MappingRow form sides pairs target set /> };
    view! {
        <div class="mapping">
            <header>
                <Segmented label="Pair columns" value=rule options=rules />
                <span class="muted">{tally}</span>
            </header>
            {caution}
            <ProblemBox problem=Signal::derive(move || {
                refusal.get().or_else(|| form.problem_shown(Step::Mapping))
            }) />
            <table aria-label="Mapping">
                <thead>
                    <tr>
                        <th>"Source"</th>
                        <th>"Sample"</th>
                        <td></td>
                        <th>"Target"</th>
                        <th>"Type"</th>
                    </tr>
                </thead>
                <tbody>{targets.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
}

#[component]
fn MappingRow(
    form: JobForm,
    sides: StoredValue<Sides>,
    pairs: Memo<Vec<Pair>>,
    target: Column,
    set: Callback<(Vec<Pair>, &'static str)>,
) -> impl IntoView {
    let Column { name, column_type, .. } = target.clone();
    let target = StoredValue::new(target);
    let input = Memo::new(move |_| input_of(&pairs.read(), &target.read_value().name).cloned());
    let fill = move |input| {
        let pairs = sides.read_value().with(pairs.get(), &target.read_value().name, input);
        set.run((pairs, "At least one column has to be filled."));
    };
    // One option stands for every constant; the text is typed beside it.
    let choice = Memo::new(move |_| match input.get() {
        Some(Input::Constant(_)) => Some(Input::Constant(String::new())),
        other => other,
    });
    let options = Memo::new(move |_| options(&sides.read_value(), choice.get()));
    let constant = Bound::new(
        move || match input.get() {
            Some(Input::Constant(text)) => text,
            _ => String::new(),
        },
        move |text| fill(Some(Input::Constant(text))),
    );
    let sample = move || match choice.get()? {
        Input::Constant(_) => {
            let label = format!("Constant for {}", target.read_value().name);
            Some(view! { <TextInput value=constant mono=true attr:aria-label=label /> }.into_any())
        }
        Input::Column(index) => {
            let value =
                form.preview.loader.with(|preview| preview.rows.first()?.get(index).cloned())??;
            Some(view! { <Value value /> }.into_any())
        }
        Input::Expression(_) | Input::Missing(_) => None,
    };
    let remark = move || {
        let (tone, text) =
            match of_column(&sides.read_value(), &target.read_value(), input.read().as_ref())? {
                Finding::StaysNull => ("neutral", "Stays NULL.".into()),
                Finding::Lossy(text) => ("warn", text),
                Finding::Broken(text) => ("fail", text),
            };
        Some(view! {
            <p class="mapping-remark" data-tone=tone>
                <Prose text />
            </p>
        })
    };
    let label = format!("Source for {name}");
    view! {
        <tr class:unmapped=move || input.read().is_none()>
            <td>
                <Select
                    value=Bound::new(move || choice.get(), fill)
                    options
                    attr:aria-label=label
                />
            </td>
            <td class="mapping-sample">{sample}</td>
            <td>
                <Icon glyph=Glyph::ArrowRight />
            </td>
            <th scope="row">{name}</th>
            <td>
                <span class="mono">{column_type.to_string()}</span>
                {remark}
            </td>
        </tr>
    }
}

fn options(sides: &Sides, current: Option<Input>) -> Vec<(Option<Input>, String)> {
    let columns = sides.source.iter().enumerate().map(|(index, column)| {
        let label = match sides.kind {
            SourceKind::HttpFile => format!("{} · field {}", column.name, index + 1),
            SourceKind::Mysql if sides.assumed => column.name.clone(),
            SourceKind::Mysql => format!("{} · {}", column.name, column.source_type),
        };
        (Some(Input::Column(index)), label)
    });
    let unlisted = match &current {
        Some(Input::Expression(text) | Input::Missing(Missing::Column(text))) => Some(text.clone()),
        Some(Input::Missing(Missing::Field(index))) => {
            Some(format!("field {}", u64::from(*index) + 1))
        }
        _ => None,
    };
    let others =
        [(Some(Input::Constant(String::new())), "A constant…".into()), (None, "Nothing".into())];
    columns.chain(unlisted.map(|label| (current, label))).chain(others).collect()
}
