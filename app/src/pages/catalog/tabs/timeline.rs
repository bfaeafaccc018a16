//! The versions of one row of a captured table.

use chrono::{FixedOffset, NaiveDateTime, TimeDelta};
use headrace_api::{
    Problem, Uuid,
    capture::Facet,
    query::{ResultColumn, StatementResult},
    table::GetTable,
    words::count,
};
use leptos::prelude::*;

use super::{
    rows::Rows,
    sql::{VERSIONS, Values, versions_sql},
};
use crate::{
    client::use_load,
    grid::{Pages, Row},
    ui::{
        Badge, Button, Glyph, IconButton, MaskedValue, ProblemBox, Tone, Variant, changed_value,
        use_workspace,
    },
};

/// The history's own columns, and the one that its query adds.
const TRAILING: usize = 5;

#[component]
pub fn Timeline(
    /// The state's name.
    target: String,
    /// Its key, or without one all that it holds.
    values: Values,
    /// A key column by which the user can't tell rows apart, so that others' versions would show.
    blurred_key: Memo<Option<String>>,
    as_of: Memo<Option<String>>,
    /// Takes a time as of which to show the table.
    on_travel: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let part = |(name, value): &(_, Option<String>)| {
        format!("{name} = {}", value.as_deref().unwrap_or("NULL"))
    };
    let subject = Vec::from_iter(values.iter().map(part)).join(", ");
    let table = Facet::History.name(&target);
    let history = use_load(move || GetTable { workspace: workspace.name(), table: table.clone() });
    let refusal = move |column| {
        let text = format!("A row's history is found by `{column}`, which is withheld from you.");
        Problem::forbidden(text).fix("The table's history, in Query, has the changes to all rows.")
    };
    let sql = Memo::new(move |_| {
        if blurred_key.read().is_some() {
            return None;
        }
        history.with(|pair| versions_sql(&pair.in_env(workspace.env())?.definition, &values))?
    });
    let problem = Signal::derive(move || {
        let unknown = history.with(|_| ()).filter(|()| sql.read().is_none());
        let unknown = unknown.map(|()| Problem::invalid("The history has none of these columns."));
        blurred_key.get().map(refusal).or(history.problem()).or(unknown)
    });
    let rows = Rows::new(sql);
    view! {
        <aside class="row-history" aria-label="Row history">
            <header>
                <div class="truncate spacer">
                    <h3>"Row history"</h3>
                    <p class="caption mono truncate">{subject}</p>
                </div>
                <IconButton
                    icon=Glyph::X
                    label="Close the history"
                    small=true
                    on:click=move |_| on_close.run(())
                />
            </header>
            <div class="row-versions" tabindex="0" role="group" aria-label="Versions">
                <ProblemBox problem on_retry=move || history.refetch() />
                {rows.view(move |query, result| versions(query, result, as_of, on_travel))}
            </div>
        </aside>
    }
    .into_any()
}

fn versions(
    query: Uuid,
    result: StatementResult,
    as_of: Memo<Option<String>>,
    on_travel: Callback<String>,
) -> AnyView {
    let pages = Pages::new(query, &result);
    pages.want(Some(0..pages.rows));
    let columns = result.columns;
    let items = move |rows: &[&Row]| {
        let item =
            |at: usize| version(&columns, rows[at], rows.get(at + 1).copied(), as_of, on_travel);
        let extent = match rows.len() {
            0 => "No version of this row is kept.".into(),
            all @ ..=VERSIONS => format!("{}, newest first", count(all as u64, "version")),
            _ => format!("The latest {VERSIONS} versions"),
        };
        view! {
            <p class="caption">{extent}</p>
            <ol>{(0..rows.len().min(VERSIONS)).map(item).collect_view()}</ol>
        }
        .into_any()
    };
    let list = move || pages.has(0..pages.rows).then(|| pages.with(0..pages.rows, &items));
    (view! { <ProblemBox problem=pages.problem() on_retry=move || pages.retry() /> }, list)
        .into_any()
}

/// The first moment at which a version is the row's state. The offset settles an hour that occurs twice.
fn just_after(wall_clock: &str, millis: &str) -> Option<String> {
    let wall = NaiveDateTime::parse_from_str(wall_clock, "%Y-%m-%d %H:%M:%S%.f").ok()?;
    let east = (wall.and_utc().timestamp_millis() - millis.parse::<i64>().ok()?) / 1000;
    let offset = FixedOffset::east_opt(east.try_into().ok()?)?;
    Some(format!("{}{offset}", wall + TimeDelta::microseconds(1)))
}

fn version(
    columns: &[ResultColumn],
    row: &Row,
    earlier: Option<&Row>,
    as_of: Memo<Option<String>>,
    on_travel: Callback<String>,
) -> AnyView {
    let Some((values, own)) = row.split_last_chunk::<TRAILING>() else { return ().into_any() };
    let [operation, from, to, _, millis] = own.clone().map(Option::unwrap_or_default);
    let (tone, label) = match operation.as_str() {
        "insert" => (Tone::Ok, "Inserted"),
        "update" => (Tone::Accent, "Updated"),
        "delete" => (Tone::Fail, "Deleted"),
        _ => (Tone::Neutral, "In the snapshot"),
    };
    let earlier = earlier.filter(|_| operation == "update");
    let cell = |(at, value): (usize, &Option<String>)| {
        let value = match columns[at].masked {
            true => view! { <MaskedValue value=value.clone() /> }.into_any(),
            false => changed_value(earlier.map(|row| row[at].clone()), value.clone()),
        };
        view! {
            <div>
                <dt class="truncate">{columns[at].name.clone()}</dt>
                <dd>{value}</dd>
            </div>
        }
    };
    let until = match (operation.as_str(), to.as_str()) {
        ("delete", _) => String::new(),
        (_, "") => "The current version".into(),
        (_, to) if to == from => "Replaced in the same moment".into(),
        (_, to) => format!("Until {}", to.split('.').next().unwrap_or(to)),
    };
    let time = just_after(&from, &millis).filter(|_| to != from || operation == "delete");
    let shown = time.clone();
    let travel = time.map(|time| {
        view! {
            <Button
                small=true
                variant=Variant::Ghost
                icon=Glyph::History
                on:click=move |_| on_travel.run(time.clone())
            >
                "Table as of then"
            </Button>
        }
    });
    let second = from.split('.').next().unwrap_or_default().to_owned();
    view! {
        <li
            data-tone=tone.as_str()
            aria-current=move || (shown.is_some() && *as_of.read() == shown).then_some("time")
        >
            <div class="row">
                <Badge tone>{label}</Badge>
                <time title=from>{second}</time>
            </div>
            <dl>{values.iter().enumerate().map(cell).collect_view()}</dl>
            <div class="row">
                <span class="caption number spacer">{until}</span>
                {travel}
            </div>
        </li>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_seen_a_microsecond_after_its_commit_in_its_own_offset() {
        for (wall_clock, millis, expected) in [
            ("1970-01-01 08:00:01.500999", "1500", "1970-01-01 08:00:01.501+08:00"),
            ("1970-01-01 00:00:00", "18000000", "1970-01-01 00:00:00.000001-05:00"),
        ] {
            assert_eq!(just_after(wall_clock, millis).as_deref(), Some(expected));
        }
    }
}
