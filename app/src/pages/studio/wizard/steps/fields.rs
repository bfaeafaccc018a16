//! The fields of each kind of step.

use headrace_api::sync::{Comparison, Digest, Side, Step};
use leptos::prelude::*;

use super::{
    Editor,
    edits::{column_mut, pair_by_name},
    words,
};
use crate::{
    pages::{
        access::MethodFields,
        studio::wizard::words::{labelled, named_options},
    },
    ui::{Bound, Checkbox, Field, Select, TextArea, TextInput},
};

/// Binds a control to a field of the step at a position, while the step there has such a field.
fn bind<T: Clone + Send + Sync>(
    Place { editor, at }: Place,
    first: T,
    part: fn(&mut Step) -> Option<&mut T>,
) -> Bound<T> {
    Bound::new(
        move || {
            let mut step = editor.job.read().steps.get(at).cloned();
            step.as_mut().and_then(part).map_or_else(|| first.clone(), |part| part.clone())
        },
        move |value| {
            editor.change(|job| {
                if let Some(part) = job.steps.get_mut(at).and_then(part) {
                    *part = value;
                }
            });
        },
    )
}

macro_rules! bound {
    ($place:ident, $kind:ident . $field:ident) => {
        bind($place, $field, |step| match step {
            Step::$kind { $field, .. } => Some($field),
            _ => None,
        })
    };
}

#[derive(Clone, Copy)]
struct Place {
    editor: Editor,
    at: usize,
}

impl Place {
    fn path(self, field: &str) -> String {
        format!("steps.{}.{field}", self.at)
    }

    fn text(self, label: &'static str, field: &str, value: Bound<String>) -> AnyView {
        view! {
            <Field label name=self.path(field)>
                <TextInput value mono=true />
            </Field>
        }
        .into_any()
    }

    fn number(self, label: &'static str, field: &str, number: Bound<u32>) -> AnyView {
        let value = Bound::new(
            move || number.get().to_string(),
            move |text: String| {
                let typed = if text.is_empty() { Ok(0) } else { text.parse() };
                number.set(typed.unwrap_or(number.get_untracked()));
            },
        );
        self.text(label, field, value)
    }

    fn sql(self, label: &'static str, field: &str, example: &str, value: Bound<String>) -> AnyView {
        let placeholder = example.to_owned();
        view! {
            <Field label name=self.path(field)>
                <TextArea value rows=1 mono=true placeholder />
            </Field>
        }
        .into_any()
    }

    fn choice(
        self,
        label: &'static str,
        field: &str,
        select: impl Fn() -> AnyView + Send + 'static,
    ) -> AnyView {
        view! {
            <Field label name=self.path(field)>
                {untrack(select)}
            </Field>
        }
        .into_any()
    }

    /// A list to choose from once the columns are known, and until then a name to type.
    fn column_by_name(self, value: Bound<String>, columns: Memo<Vec<String>>) -> AnyView {
        let is_known = Memo::new(move |_| !columns.read().is_empty());
        let options = Memo::new(move |_| {
            // One that is not read yet is, once a step names it.
            let mut names = columns.get();
            let source = self.editor.job.get().source_columns.into_iter().map(|column| column.name);
            names.extend(source.filter(|name| !names.contains(name)).collect::<Vec<_>>());
            named_options(names, value.get())
        });
        let field = move || match is_known.get() {
            true => self
                .choice("Column", "column", move || view! { <Select value options /> }.into_any()),
            false => untrack(|| self.text("Column", "column", value)),
        };
        field.into_any()
    }

    fn column_by_index(self, first: u32, columns: Memo<Vec<String>>) -> AnyView {
        let value = bind(self, first, column_mut);
        let is_known = Memo::new(move |_| !columns.read().is_empty());
        let options = Memo::new(move |_| (0..).zip(columns.get()).collect::<Vec<_>>());
        let field = move || match is_known.get() {
            true => self
                .choice("Column", "column", move || view! { <Select value options /> }.into_any()),
            false => untrack(|| self.number("Column, from 0", "column", value)),
        };
        field.into_any()
    }
}

fn pair(left: AnyView, right: AnyView) -> AnyView {
    view! { <div class="step-pair">{left}{right}</div> }.into_any()
}

pub(super) fn step_fields(
    editor: Editor,
    at: usize,
    step: &Step,
    columns: Memo<Vec<String>>,
) -> AnyView {
    let place = Place { editor, at };
    let column = step.column_index().map(|first| place.column_by_index(first, columns));
    let own = match step.clone() {
        Step::Filter { condition } => vec![place.sql(
            "Keep the rows where",
            "condition",
            "amount > 0 AND status <> 'void'",
            bound!(place, Filter.condition),
        )],
        Step::Replace { column, find, with, regex } => {
            let checked = bound!(place, Replace.regex);
            let help = Signal::derive(move || {
                checked.get().then(|| "In the replacement, $1 is the first group.".to_owned())
            });
            vec![
                place.column_by_name(bound!(place, Replace.column), columns),
                pair(
                    place.text("Find", "find", bound!(place, Replace.find)),
                    place.text("Replace with", "with", bound!(place, Replace.with)),
                ),
                view! { <Checkbox checked label="Regular expression" help /> }.into_any(),
            ]
        }
        Step::Compute { name, expression } => {
            let name = place.text("Name", "name", bound!(place, Compute.name));
            let named = move |_| {
                editor.change(|job| pair_by_name(job, at, &editor.targets.read_untracked()))
            };
            let value = bound!(place, Compute.expression);
            vec![
                view! { <div on:change=named>{name}</div> }.into_any(),
                place.sql("Expression", "expression", "price * quantity", value),
            ]
        }
        Step::Mask { column, method } => {
            let (value, name) = (bound!(place, Mask.method), place.path("method"));
            vec![
                place.column_by_name(bound!(place, Mask.column), columns),
                view! {
                    <MethodFields value name />
                    <p class="caption">"The target gets only the masked values, also for admins."</p>
                }
                .into_any(),
            ]
        }
        Step::DxSubstr { start, length, .. } => vec![pair(
            place.number("Start, from 0", "start", bound!(place, DxSubstr.start)),
            place.number("Length", "length", bound!(place, DxSubstr.length)),
        )],
        Step::DxPad { side, length, filler, .. } => {
            let value = bound!(place, DxPad.side);
            vec![
                place.choice("Side", "side", move || {
                    view! { <Select value options=labelled(Side::ALL, words::side) /> }.into_any()
                }),
                pair(
                    place.number("Length", "length", bound!(place, DxPad.length)),
                    place.text("Filler", "filler", bound!(place, DxPad.filler)),
                ),
            ]
        }
        Step::DxReplace { start, length, with, .. } => vec![
            pair(
                place.number("Start, from 0", "start", bound!(place, DxReplace.start)),
                place.number("Length", "length", bound!(place, DxReplace.length)),
            ),
            place.text("Replace with", "with", bound!(place, DxReplace.with)),
        ],
        Step::DxFilter { comparison, value, .. } => {
            let how = bound!(place, DxFilter.comparison);
            vec![pair(
                place.choice("Leave out if it", "comparison", move || {
                    let options = labelled(Comparison::ALL, words::comparison);
                    view! { <Select value=how options /> }.into_any()
                }),
                place.text("Value", "value", bound!(place, DxFilter.value)),
            )]
        }
        Step::DxDigest { digest, upper_case, .. } => {
            let (value, checked) =
                (bound!(place, DxDigest.digest), bound!(place, DxDigest.upper_case));
            vec![
                place.choice("Digest", "digest", move || {
                    view! { <Select value options=labelled(Digest::ALL, Digest::as_str) /> }
                        .into_any()
                }),
                view! { <Checkbox checked label="Upper case" /> }.into_any(),
            ]
        }
    };
    (column, own).into_any()
}
