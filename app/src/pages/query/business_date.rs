//! The date that `${bizdate}` stands for: the URL's, or else yesterday.

use headrace_api::params::{BIZDATE, format_bizdate, parse_bizdate};
use leptos::prelude::*;

use crate::ui::{Field, TextInput, use_url_state, use_workspace};

/// As a date input has it, which is empty while a date is half typed.
#[derive(Clone, Copy)]
pub struct BusinessDate(RwSignal<String>);

pub fn use_business_date() -> BusinessDate {
    let url = use_url_state();
    let first = url.value(BIZDATE).get_untracked().unwrap_or(use_workspace().get().bizdate);
    let input = parse_bizdate(&first).map(|date| date.to_string()).unwrap_or_default();
    let date = BusinessDate(RwSignal::new(input));
    Effect::watch(
        move || date.value(),
        move |value, _, _| url.replace([(BIZDATE, value.clone())]),
        false,
    );
    date
}

impl BusinessDate {
    /// Such as `20270131`.
    pub fn value(self) -> Option<String> {
        parse_bizdate(&self.0.read()).ok().map(format_bizdate)
    }

    pub fn field(self) -> impl IntoView {
        let resolved = move || self.value().map(|date| format!("${{{BIZDATE}}} = {date}"));
        view! {
            <Field label="Business date">
                <TextInput kind="date" value=self.0 />
            </Field>
            <code class="query-bizdate wide-only">{resolved}</code>
        }
    }
}
