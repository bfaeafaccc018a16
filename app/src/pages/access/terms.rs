//! What a grant gives: in words, and as the fields that granting, asking and approving share.

use chrono::{NaiveDate, TimeDelta};
use headrace_api::{
    Problem, Result, Timestamp,
    grant::Terms,
    table::{GetTable, ListTables, TablePair},
    words::count,
};
use leptos::prelude::*;

use crate::{
    client::{use_load, use_load_if},
    ui::{
        Badge, Checkbox, ColumnTicks, Deadline, Field, Loaded, Prose, Select, TextArea, TextInput,
        Tone, use_now, use_workspace,
    },
};

const OFFERED_DAYS: [u8; 4] = [1, 7, 30, 90];

/// "`a`, `b`", for [`Prose`].
pub fn listed(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

pub fn in_words(Terms { columns, row_filter, clear, expires_at }: Terms) -> AnyView {
    let text = columns.map_or("All columns".into(), |names| format!("Only {}", listed(&names)));
    let rows = row_filter.map(|sql| view! { <span>"Rows where " <code>{sql}</code></span> });
    let until = expires_at.map(|at| view! { <span>"Until " <Deadline at /></span> });
    view! {
        <p class="terms">
            <span>
                <Prose text />
            </span>
            {rows}
            {until}
            {clear.then(|| view! { <Badge tone=Tone::Warn>"Clear values"</Badge> })}
        </p>
    }
    .into_any()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    Never,
    Days(u8),
    /// At the end of the day that is typed.
    OnDate,
    Asked(Timestamp),
}

/// The terms while they are edited.
#[derive(Clone, Copy)]
pub struct TermsDraft {
    all_columns: RwSignal<bool>,
    columns: RwSignal<Vec<String>>,
    row_filter: RwSignal<String>,
    clear: RwSignal<bool>,
    pub expiry: RwSignal<Expiry>,
    date: RwSignal<String>,
    now: Signal<Timestamp>,
}

impl TermsDraft {
    pub fn new(Terms { columns, row_filter, clear, expires_at }: Terms) -> Self {
        Self {
            all_columns: RwSignal::new(columns.is_none()),
            columns: RwSignal::new(columns.unwrap_or_default()),
            row_filter: RwSignal::new(row_filter.unwrap_or_default()),
            clear: RwSignal::new(clear),
            expiry: RwSignal::new(expires_at.map_or(Expiry::Never, Expiry::Asked)),
            date: RwSignal::default(),
            now: use_now(),
        }
    }

    pub fn terms(self) -> Result<Terms> {
        let expires_at = match self.expiry.get() {
            Expiry::Never => None,
            Expiry::Days(days) => Some(self.now.get() + TimeDelta::days(days.into())),
            Expiry::OnDate => Some(end_of_day(&self.date.read())?),
            Expiry::Asked(at) => Some(at),
        };
        Ok(Terms {
            columns: (!self.all_columns.get()).then(|| self.columns.get()),
            row_filter: Some(self.row_filter.read().trim().to_owned()).filter(|it| !it.is_empty()),
            clear: self.clear.get(),
            expires_at,
        })
    }
}

/// In the browser's zone, as JavaScript reads a time that has no offset.
fn end_of_day(date: &str) -> Result<Timestamp> {
    let end = date.parse::<NaiveDate>().ok().and_then(|day| {
        let millis = js_sys::Date::parse(&format!("{day}T23:59:59"));
        Timestamp::from_timestamp_millis(millis as i64).filter(|_| millis.is_finite())
    });
    end.ok_or_else(|| Problem::invalid("Choose the grant's last day.").field("last_day"))
}

#[component]
pub fn TermsFields(draft: TermsDraft, #[prop(into)] table: Signal<String>) -> impl IntoView {
    let TermsDraft { all_columns, columns, row_filter, clear, expiry, date, .. } = draft;
    let forget_columns = move |_: &String, _: Option<&String>, _| columns.write().clear();
    Effect::watch(move || table.get(), forget_columns, false);
    let asked = match expiry.get_untracked() {
        asked @ Expiry::Asked(at) => {
            Some((asked, format!("As asked, on {}", at.format("%Y-%m-%d %H:%M UTC"))))
        }
        _ => None,
    };
    let spans =
        OFFERED_DAYS.map(|days| (Expiry::Days(days), format!("In {}", count(days.into(), "day"))));
    let others = [(Expiry::OnDate, "On a date".to_owned()), (Expiry::Never, "Never".to_owned())];
    let options: Vec<_> = asked.into_iter().chain(spans).chain(others).collect();
    let extents = vec![(true, "All, and those added later".to_owned()), (false, "Some".to_owned())];
    let choices =
        move || (!all_columns.get()).then(|| view! { <ColumnChoices table chosen=columns /> });
    let last_day = move || {
        (expiry.get() == Expiry::OnDate).then(|| {
            view! {
                <Field label="Last day" name="last_day">
                    <TextInput value=date kind="date" />
                </Field>
            }
        })
    };
    view! {
        <Field label="Columns" name="terms.columns">
            <Select value=all_columns options=extents />
        </Field>
        {choices}
        <Field
            label="Row filter"
            name="terms.row_filter"
            help="A SQL condition, such as `region = 'east'`. Leave it empty for all rows."
        >
            <TextArea value=row_filter rows=1 mono=true />
        </Field>
        <div class="field-row">
            <Field label="Expires" name="terms.expires_at">
                <Select value=expiry options />
            </Field>
            {last_day}
        </div>
        <Checkbox
            checked=clear
            label="Sees clear values"
            help="Masked columns show as they are stored."
        />
    }
    .into_any()
}

#[component]
fn ColumnChoices(table: Signal<String>, chosen: RwSignal<Vec<String>>) -> impl IntoView {
    let workspace = use_workspace();
    let pair = use_load_if(move || {
        let table = Some(table.get()).filter(|name| !name.is_empty())?;
        Some(GetTable { workspace: workspace.name(), table })
    });
    let ticks = move |pair: TablePair| {
        let columns = pair.prod.iter().flat_map(|table| table.definition.all_columns());
        let names = columns.map(|column| column.name.clone()).collect();
        view! { <ColumnTicks label="Chosen columns" names chosen /> }
    };
    view! { <Loaded of=pair children=ticks /> }.into_any()
}

/// Picks one of production's tables.
#[component]
pub fn TableField(value: RwSignal<String>) -> impl IntoView {
    let workspace = use_workspace();
    let tables = use_load(move || ListTables { workspace: workspace.name() });
    let options = Memo::new(move |_| {
        let in_production = tables.get().into_iter().flatten().filter(|pair| pair.prod.is_some());
        in_production.map(|pair| (pair.name.clone(), pair.name)).collect::<Vec<_>>()
    });
    view! {
        <Field label="Table" name="table" problem=Signal::derive(move || tables.problem())>
            <Select value options />
        </Field>
    }
    .into_any()
}

/// What is in a field that must be filled in.
pub fn required(value: RwSignal<String>, field: &str, complaint: &str) -> Result<String> {
    let text = Some(value.read().trim().to_owned()).filter(|text| !text.is_empty());
    text.ok_or_else(|| Problem::invalid(complaint).field(field))
}
