//! The fields that a connector's settings describe.

use headrace_api::connector::{FormField, FormValue, FormValues, Input};
use leptos::prelude::*;

use super::{Bound, Checkbox, Field, Select, TextArea, TextInput};

#[component]
pub fn SettingsForm(
    fields: Vec<FormField>,
    values: Bound<FormValues>,
    /// What stands before a field's name in a problem, such as `reader.settings.`.
    #[prop(optional, into)]
    path: String,
    /// Shown in a secret's empty field.
    #[prop(optional, into)]
    secret_hint: MaybeProp<String>,
) -> impl IntoView {
    let (usual, rare): (Vec<_>, Vec<_>) = fields.iter().cloned().partition(|it| !it.advanced);
    let is_set = {
        let values = values.get_untracked();
        rare.iter().any(|field| field.value(&values) != field.default.as_ref())
    };
    let form = StoredValue::new(fields);
    // A field loses its value as it is hidden, since one that doesn't count is refused.
    let values = Bound::new(
        move || values.get(),
        move |mut all: FormValues| {
            let form = form.get_value();
            for field in &form {
                if !field.applies(&form, &all) {
                    all.remove(&field.name);
                }
            }
            values.set(all);
        },
    );
    let row = move |field: FormField| {
        let (name, field) = (format!("{path}{}", field.name), StoredValue::new(field));
        let applies =
            Memo::new(move |_| field.read_value().applies(&form.read_value(), &values.get()));
        move || {
            let shown = || control(field.get_value(), name.clone(), values, secret_hint);
            applies.get().then(|| untrack(shown))
        }
    };
    let folded = (!rare.is_empty()).then(|| {
        view! {
            <details class="advanced" open=is_set>
                <summary>"More settings"</summary>
                <div class="stack">{rare.into_iter().map(&row).collect_view()}</div>
            </details>
        }
    });
    (usual.into_iter().map(&row).collect_view(), folded).into_any()
}

fn control(
    field: FormField,
    name: String,
    values: Bound<FormValues>,
    secret_hint: MaybeProp<String>,
) -> AnyView {
    let value = as_text(field.clone(), values);
    let FormField { label, help, input, example, multiline, .. } = field;
    let help = Some(help).filter(|help| !help.is_empty());
    if input == Input::Flag {
        let checked =
            Bound::new(move || value.get() == "true", move |on: bool| value.set(on.to_string()));
        return view! { <Checkbox checked label help /> }.into_any();
    }
    let is_secret = input == Input::Secret;
    let placeholder =
        Signal::derive(move || secret_hint.get().filter(|_| is_secret).or(Some(example.clone())));
    let input = move || match input {
        Input::Choice(choices) => {
            let options = Vec::from_iter(choices.into_iter().map(|it| (it.value, it.label)));
            view! { <Select value options /> }.into_any()
        }
        _ if multiline || input == Input::List => {
            view! { <TextArea value mono=true rows=2 placeholder /> }.into_any()
        }
        Input::Secret => {
            view! { <TextInput value kind="password" autocomplete="new-password" placeholder /> }
                .into_any()
        }
        _ => view! { <TextInput value mono=true placeholder /> }.into_any(),
    };
    view! {
        <Field label name help>
            {input()}
        </Field>
    }
    .into_any()
}

/// What is typed is kept as it is unless it spells a value exactly, and the connector judges it.
fn as_text(field: FormField, values: Bound<FormValues>) -> Bound<String> {
    let field = StoredValue::new(field);
    Bound::new(
        move || field.read_value().value(&values.get()).map(text_of).unwrap_or_default(),
        move |text: String| {
            let (FormField { name, input, default, .. }, mut all) =
                (field.get_value(), values.get_untracked());
            let value = match input {
                Input::Flag => Some(FormValue::Flag(text == "true")),
                Input::Number => text.parse().ok().map(FormValue::Number),
                Input::List => Some(FormValue::List(text.split('\n').map(Into::into).collect())),
                _ => None,
            };
            let value = value.filter(|it| text_of(it) == text).unwrap_or(FormValue::Text(text));
            match default.as_ref().map(text_of).unwrap_or_default() == text_of(&value) {
                true => all.remove(&name),
                false => all.insert(name, value),
            };
            values.set(all);
        },
    )
}

fn text_of(value: &FormValue) -> String {
    match value {
        FormValue::Flag(flag) => flag.to_string(),
        FormValue::Number(number) => number.to_string(),
        FormValue::Text(text) => text.clone(),
        FormValue::List(items) => items.join("\n"),
    }
}

/// Each setting that applies and has a value, as its label and its text.
pub fn settings_in_words(form: &[FormField], values: &FormValues) -> Vec<(String, String)> {
    let in_words = |field: &FormField| {
        let text = match (&field.input, field.value(values)?) {
            _ if field.advanced && field.value(values) == field.default.as_ref() => return None,
            (Input::Choice(choices), FormValue::Text(value)) => {
                choices.iter().find(|choice| choice.value == *value)?.label.clone()
            }
            (_, FormValue::List(items)) => items.join(", "),
            (_, FormValue::Text(_)) if field.multiline => "Set".into(),
            (_, value) => text_of(value),
        };
        Some((field.label.clone(), text))
    };
    form.iter().filter(|field| field.applies(form, values)).filter_map(in_words).collect()
}
