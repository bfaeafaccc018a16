//! A captured table's rows, now or as of any time, each with its timeline.

use headrace_api::{
    capture::Captured,
    stream::{Gap, TablePhase},
    table::TableDefinition,
    words::joined,
};
use leptos::{ev::KeyboardEvent, html::Div, prelude::*};
use wasm_bindgen::JsCast;

use super::{
    rows::Rows,
    sql::{Values, state_sql},
    timeline::Timeline,
};
use crate::{
    grid::Row,
    pages::{access::Policies, catalog::captured::is_fed},
    ui::{
        Button, Card, Empty, Field, Glyph, IconButton, TextInput, UrlState, Zone, use_settled,
        use_url_state, use_workspace, use_zone,
    },
};

/// A larger table's first rows come in no order, so that not all of it is read.
const MAX_SORTED_ROWS: u64 = 1_000_000;
const MAX_GAPS_NAMED: usize = 3;

/// As the URL holds them.
fn values_in(text: Option<String>) -> Values {
    text.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
}

fn values_text(values: &Values) -> Option<String> {
    serde_json::to_string(values).ok().filter(|_| !values.is_empty())
}

pub fn view(table: TableDefinition, captured: Captured, row_count: u64) -> AnyView {
    if captured.since.is_none() {
        let description = "It can be read once its first snapshot is done.";
        return view! {
            <div class="card">
                <Empty icon=Glyph::Clock title="No rows yet" description />
            </div>
        }
        .into_any();
    }
    let (url, zone, captured) = (use_url_state(), use_zone(), StoredValue::new(captured));
    let [as_of, find, row] = ["as_of", "find", "row"].map(|name| url.value::<String>(name));
    let (key, policies) = (captured.read_value().key.clone(), expect_context::<Policies>());
    let blurred_key =
        Memo::new(move |_| captured.read_value().key.iter().find(|it| policies.blurs(it)).cloned());
    let rows = Rows::new(Memo::new(move |_| {
        let is_sorted = row_count <= MAX_SORTED_ROWS && !key.iter().any(|it| policies.hides(it));
        let order = if is_sorted { &key[..] } else { &[] };
        Some(state_sql(&table, as_of.read().as_deref(), &values_in(find.get()), order))
    }));
    let open = Callback::new(move |row: Row| {
        let Some((_, result)) = rows.result.get() else { return };
        let mut values: Values = result.columns.into_iter().map(|it| it.name).zip(row).collect();
        let key = &captured.read_value().key;
        if !key.is_empty() && key.iter().all(|part| values.iter().any(|it| it.0 == *part)) {
            values.retain(|(name, _)| key.contains(name));
        }
        url.replace([("row", values_text(&values))]);
    });
    let panes = NodeRef::<Div>::new();
    let on_close = Callback::new(move |()| {
        url.replace([("row", None)]);
        if let Some(Ok(Some(grid))) = panes.get().map(|it| it.query_selector("[role=grid]")) {
            _ = grid.unchecked_into::<web_sys::HtmlElement>().focus();
        }
    });
    let escape = move |event: KeyboardEvent| {
        if event.key() == "Escape" && !event.default_prevented() && row.read().is_some() {
            on_close.run(());
        }
    };
    let on_travel = Callback::new(move |time| url.push([("as_of", Some(time))]));
    let timeline = move |values| {
        let target = captured.read_value().target.clone();
        view! { <Timeline target values blurred_key as_of on_travel on_close /> }
    };
    let description = Signal::derive(move || {
        let time = as_of.get().map_or("now".into(), |time| format!("as of {time}"));
        rows.extent().map_or(time.clone(), |extent| format!("{extent}, {time}"))
    });
    let actions = move || {
        view! {
            <IconButton
                icon=Glyph::Refresh
                label="Read again"
                small=true
                on:click=move |_| rows.run_again()
            />
            {rows.query_link()}
        }
    };
    let key_field = |name: String| {
        let column = name.clone();
        let is_shown = Memo::new(move |_| !policies.hides(&column));
        move || is_shown.get().then(|| untrack(|| key_field(name.clone(), url, find)))
    };
    let key_fields = captured.get_value().key.into_iter().map(key_field).collect_view();
    // Something to edit, so that nobody has to type a whole time.
    let until = captured.read_value().until;
    let latest = Signal::derive(move || Some(zone.wall_clock(until?)?.to_string()));
    let reach = move || reach(&captured.read_value(), zone);
    let zone_name = use_workspace().get().timezone;
    view! {
        <Card title="Preview" description actions>
            <div class="as-of">
                <div class="as-of-controls">{time_field(url, as_of, latest)} {key_fields}</div>
                <p class="caption">
                    {reach}
                    {format!(
                        " Times are in {zone_name}. Click a row, or press Enter on it, for its history.",
                    )}
                </p>
            </div>
            <div class="as-of-panes" node_ref=panes on:keydown=escape>
                <div class="as-of-rows">{rows.grid(Some(open))}</div>
                <For
                    each=move || row.get().map(|it| values_in(Some(it)))
                    key=Values::clone
                    children=timeline
                />
            </div>
        </Card>
    }
    .into_any()
}

/// Text that goes to `apply` once typing pauses, and that follows `applied` when that changes.
fn use_typed(applied: Memo<String>, apply: impl Fn(String) + 'static) -> RwSignal<String> {
    let typed = RwSignal::new(applied.get_untracked());
    let settled = use_settled(Memo::new(move |_| typed.get()));
    Effect::new(move || typed.set(applied.get()));
    let send =
        move |text: &String| _ = (*text != applied.get_untracked()).then(|| apply(text.clone()));
    Effect::watch(move || settled.get(), move |text, _, _| send(text), false);
    typed
}

/// A `datetime-local` input leaves out seconds that are zero.
fn without_zero_seconds(time: &str) -> String {
    let time: String = time.replacen(' ', "T", 1).chars().take(19).collect();
    time.strip_suffix(":00").filter(|_| time.len() == 19).unwrap_or(&time).into()
}

fn time_field(
    url: UrlState,
    as_of: Memo<Option<String>>,
    latest: Signal<Option<String>>,
) -> AnyView {
    let applied =
        Memo::new(move |_| without_zero_seconds(&as_of.get().or(latest.get()).unwrap_or_default()));
    let value = use_typed(applied, move |text| {
        let seconds = if text.len() == 16 { ":00" } else { "" };
        // A time that is only partly entered reads as empty.
        if !text.is_empty() {
            url.replace([("as_of", Some(text.replacen('T', " ", 1) + seconds))]);
        }
    });
    view! {
        <div class="row" class:unset=move || as_of.read().is_none()>
            <Field label="As of">
                <TextInput value kind="datetime-local" attr:step="1" />
            </Field>
            <Button
                disabled=Signal::derive(move || as_of.read().is_none())
                on:click=move |_| url.push([("as_of", None)])
            >
                "Now"
            </Button>
        </div>
    }
    .into_any()
}

fn key_field(name: String, url: UrlState, find: Memo<Option<String>>) -> AnyView {
    let (label, name) = (format!("Find by {name}"), StoredValue::new(name));
    let is_own = move |(column, _): &(String, Option<String>)| *column == *name.read_value();
    let applied = Memo::new(move |_| {
        values_in(find.get()).into_iter().find(is_own).and_then(|it| it.1).unwrap_or_default()
    });
    let value = use_typed(applied, move |text| {
        let mut values = values_in(find.get_untracked());
        values.retain(|value| !is_own(value));
        values.extend((!text.is_empty()).then(|| (name.get_value(), Some(text))));
        url.replace([("find", values_text(&values))]);
    });
    view! {
        <Field label>
            <TextInput value mono=true placeholder="Any" />
        </Field>
    }
    .into_any()
}

/// The times as of which it can be read.
fn reach(captured: &Captured, zone: Zone) -> String {
    let since = captured.since.map(|at| zone.text(at)).unwrap_or_default();
    let is_live = is_fed(captured) && captured.phase == TablePhase::Live;
    let until =
        captured.until.filter(|_| !is_live).map(|at| format!(" and up to {}", zone.text(at)));
    let gap = |Gap { from, to }: &Gap| format!("from {} to {}", zone.text(*from), zone.text(*to));
    let mut gaps: Vec<_> = captured.gaps.iter().rev().take(MAX_GAPS_NAMED).map(gap).collect();
    gaps.extend((captured.gaps.len() > MAX_GAPS_NAMED).then(|| "earlier".into()));
    let gaps = (!gaps.is_empty())
        .then(|| format!(", except {}, when changes were missed", joined(gaps, "and")));
    format!(
        "It can be read as of any time after {since}{}{}.",
        until.unwrap_or_default(),
        gaps.unwrap_or_default()
    )
}
