//! One target column, and what fills it.

use std::collections::HashMap;

use headrace_api::sync::Reader;
use leptos::prelude::*;

use crate::{
    pages::studio::wizard::{
        findings::{Finding, of_column},
        form::JobForm,
        pairs::{Input, Missing, Pair, Sides, TargetColumn},
    },
    ui::{Bound, Glyph, Icon, Prose, Select, TextInput, Value},
};

/// Above this many options in all, a row lists its own only once the user comes near it.
const MOST_OPTIONS: usize = 2500;

#[component]
pub fn MappingRow(
    form: JobForm,
    pairs: Memo<Vec<Pair>>,
    /// The same pairs, by their target.
    filled: Memo<HashMap<String, Input>>,
    is_file: Memo<bool>,
    target: TargetColumn,
    /// Takes the new pairs, and what to say if there are none.
    set: Callback<(Vec<Pair>, &'static str)>,
) -> impl IntoView {
    let TargetColumn { name, type_label, .. } = target.clone();
    let (sides, target) = (form.sides, StoredValue::new(target));
    let input = Memo::new(move |_| filled.read().get(&target.read_value().name).cloned());
    let fill = move |input| {
        let pairs = sides.get().with(pairs.get(), &target.get_value().name, input);
        set.run((pairs, "At least one column has to be filled."));
    };
    // One option stands for every constant, and one for every expression.
    let choice = Memo::new(move |_| match input.get() {
        Some(Input::Constant(_)) => Some(any_constant()),
        Some(Input::Expression(sql)) if !sides.read().partitions.contains(&sql) => {
            Some(any_expression())
        }
        other => other,
    });
    let is_near = RwSignal::new(false);
    let options = Memo::new(move |_| {
        let (choice, is_file, is_near) = (choice.get(), is_file.get(), is_near.get());
        let sides = sides.read();
        let is_whole = is_near || sides.source.len() * sides.target.len() <= MOST_OPTIONS;
        let mut inputs =
            if is_whole { inputs(&sides, &form.job.read_untracked().reader) } else { Vec::new() };
        if !inputs.contains(&choice) {
            inputs.push(choice);
        }
        inputs
            .into_iter()
            .map(|input| (input.clone(), label(&sides, input, is_file)))
            .collect::<Vec<_>>()
    });
    let text = move || match input.get() {
        Some(Input::Constant(text) | Input::Expression(text)) => text,
        _ => String::new(),
    };
    let detail = move || {
        let name = target.get_value().name;
        Some(match choice.get()? {
            Input::Constant(_) => {
                let value = Bound::new(text, move |text| fill(Some(Input::Constant(text))));
                view! { <TextInput value mono=true attr:aria-label=format!("Constant for {name}") /> }.into_any()
            }
            // Taken once it is whole, since half an expression may be a column's name.
            input if input == any_expression() => {
                let take = move |event| {
                    let sql = event_target_value(&event).trim().to_owned();
                    fill(Some(if sql.is_empty() {
                        any_expression()
                    } else {
                        Input::Expression(sql)
                    }));
                };
                view! {
                    <TextInput
                        value=Bound::new(text, |_| ())
                        mono=true
                        attr:aria-label=format!("Expression for {name}")
                        on:change=take
                    />
                }
                .into_any()
            }
            Input::Column(at) => {
                let value = form
                    .preview
                    .loader
                    .with(|preview| preview.rows.first()?.get(at).cloned())??;
                view! { <Value value /> }.into_any()
            }
            Input::Computed(_) | Input::Expression(_) | Input::Missing(_) => return None,
        })
    };
    let finding = Memo::new(move |_| {
        let input = input.get();
        sides.with(|sides| of_column(sides, is_file.get(), &target.read_value(), input.as_ref()))
    });
    let remark = move || {
        let (tone, text) = match finding.get()? {
            Finding::Vacant(text) => ("neutral", text.into()),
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
    let approach =
        move || _ = is_near.try_maybe_update(|near| (!std::mem::replace(near, true), ()));
    view! {
        <tr
            class:unmapped=move || input.read().is_none()
            on:pointerenter=move |_| approach()
            on:focusin=move |_| approach()
        >
            <td>
                <Select
                    value=Bound::new(move || choice.get(), fill)
                    options
                    attr:aria-label=label
                />
            </td>
            <td class="mapping-sample">{detail}</td>
            <td>
                <Icon glyph=Glyph::ArrowRight />
            </td>
            <th scope="row">{name}</th>
            <td>
                <span class="mono">{type_label}</span>
                {remark}
            </td>
        </tr>
    }
}

fn any_constant() -> Input {
    Input::Constant(String::new())
}

fn any_expression() -> Input {
    Input::Expression("NULL".into())
}

fn inputs(sides: &Sides, reader: &Reader) -> Vec<Option<Input>> {
    let typed = match reader {
        _ if sides.fixed => vec![],
        Reader::Connector(_) => vec![],
        Reader::File(_) => vec![any_constant()],
        _ => vec![any_constant(), any_expression()],
    };
    let partitions = sides.partitions.iter().cloned().map(Input::Expression);
    let inputs = sides.offered().map(|(input, _)| input).chain(partitions).chain(typed);
    inputs.map(Some).chain([None]).collect()
}

fn label(sides: &Sides, input: Option<Input>, is_file: bool) -> String {
    match input {
        Some(Input::Column(at)) => match sides.source.get(at) {
            Some(column) if is_file => format!("{} · field {}", column.name, at + 1),
            Some(column) if column.source_type.is_empty() => column.name.clone(),
            Some(column) => format!("{} · {}", column.name, column.source_type),
            None => String::new(),
        },
        Some(Input::Computed(at)) => {
            format!("{} · computed", sides.computed.get(at).map_or("", String::as_str))
        }
        Some(Input::Constant(_)) => "A constant…".into(),
        Some(Input::Expression(name)) if sides.partitions.contains(&name) => {
            format!("{name} · partition")
        }
        Some(Input::Expression(_)) => "An expression…".into(),
        Some(Input::Missing(Missing::Column(name))) => format!("{name} · missing"),
        Some(Input::Missing(Missing::Field(at))) => {
            format!("field {} · missing", u64::from(at) + 1)
        }
        None => "Nothing".into(),
    }
}
