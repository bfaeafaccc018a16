//! A table's latest verification, and the rows that differed.

use headrace_api::{
    stream::{
        DifferenceKind, Differences, ListDifferences, RowDifference, TableComparison, TableStatus,
        Verification, VerifyStream,
    },
    words::{count, grouped},
};
use leptos::prelude::*;

use super::Page;
use crate::{
    client::{use_action, use_load_if},
    pages::streams::looks::{DASH, Looks, badge},
    ui::{
        Badge, Button, Dialog, Glyph, Icon, Loaded, Pager, Paging, ProblemBox, Tone, Variant,
        changed_value, use_zone,
    },
};

impl Page {
    /// Of a table, or else of all that are live.
    pub(super) fn verification(self, table: Option<String>, repair: bool) -> VerifyStream {
        let (workspace, env, stream) = self.address();
        VerifyStream { workspace, env, stream, tables: table.into_iter().collect(), repair }
    }
}

fn looks(it: &Verification) -> Looks {
    match (&it.problem, it.comparison.as_ref().map(TableComparison::differing), it.repair) {
        (Some(_), ..) => ("Failed", Glyph::Failed, Tone::Fail),
        (_, None, false) => ("Verifying", Glyph::Running, Tone::Run),
        (_, None, true) => ("Repairing", Glyph::Running, Tone::Run),
        (_, Some(0), _) => ("Matches", Glyph::Check, Tone::Ok),
        (.., true) => ("Repaired", Glyph::Check, Tone::Ok),
        (.., false) => ("Differs", Glyph::Warning, Tone::Warn),
    }
}

/// For the table's row. It opens the dialog.
pub fn outcome(page: Page, name: StoredValue<String>, table: Memo<TableStatus>) -> AnyView {
    let looks = Memo::new(move |_| table.read().verification.as_ref().map(looks));
    let never = || view! { <span class="muted wide-only">{DASH}</span> };
    view! {
        <Show when=move || looks.read().is_some() fallback=never>
            <button
                type="button"
                class="stream-verdict"
                aria-haspopup="dialog"
                on:click=move |_| page.url.replace([("verified", Some(name.get_value()))])
            >
                {move || looks.get().map(badge)}
                <Icon glyph=Glyph::ChevronRight />
            </button>
        </Show>
    }
    .into_any()
}

pub fn dialog(page: Page) -> AnyView {
    let table = page.url.value::<String>("verified");
    (move || table.get().map(|table| untrack(|| report(page, table)))).into_any()
}

fn report(page: Page, table: String) -> AnyView {
    let title = format!("Verification of {table}");
    let (zone, table) = (use_zone(), StoredValue::new(table));
    let latest = Memo::new(move |_| {
        let stream = page.stream.read();
        let found = stream.tables.iter().find(|it| it.selection.target == *table.read_value());
        found?.verification.clone()
    });
    let comparison = Memo::new(move |_| latest.get()?.comparison);
    let differing = move || comparison.read().as_ref().map_or(0, TableComparison::differing);
    let rows = use_load_if(move || {
        let (workspace, env, stream) = page.address();
        (differing() > 0).then(|| ListDifferences {
            workspace,
            env,
            stream,
            table: table.get_value(),
        })
    });
    Effect::watch(move || comparison.get(), move |_, _, _| rows.refetch(), false);
    let verify = use_action::<VerifyStream>(|_| ());
    let send = move |repair| verify.send(page.verification(Some(table.get_value()), repair));
    let standing = move || {
        let Some(it) = latest.get() else { return "It has not been verified.".into_any() };
        let text = match &it.comparison {
            Some(found) if found.differing() == 0 => {
                format!("Both sides were the same as of {}.", zone.text(found.as_of))
            }
            Some(found) => {
                let mended = if it.repair {
                    ", and the source's values were written as new changes"
                } else {
                    ""
                };
                format!(
                    "{} differed as of {}{mended}.",
                    count(found.differing(), "row"),
                    zone.text(found.as_of)
                )
            }
            None if it.problem.is_some() => String::new(),
            None => "The source is read while the stream goes on.".into(),
        };
        (badge(looks(&it)), view! { <span>{text}</span> }).into_any()
    };
    let is_under_way = Signal::derive(move || {
        verify.pending().get()
            || latest.get().is_some_and(|it| it.comparison.is_none() && it.problem.is_none())
    });
    let is_sound =
        Signal::derive(move || differing() == 0 || latest.get().is_some_and(|it| it.repair));
    let problem = Signal::derive(move || verify.problem().get().or_else(|| latest.get()?.problem));
    let needs = page.operate();
    view! {
        <Dialog title wide=true on_close=move || page.url.replace([("verified", None)])>
            <p class="row wrap" role="status">
                {standing}
            </p>
            {move || comparison.get().map(figures)}
            <Loaded of=rows children=move |rows| list(rows, differing()) />
            <ProblemBox problem />
            <div class="form-actions">
                <span class="caption spacer">
                    "A repair leaves history and past answers as they are."
                </span>
                <Button needs busy=is_under_way on:click=move |_| send(false)>
                    "Verify again"
                </Button>
                <Button
                    variant=Variant::Primary
                    needs
                    disabled=is_sound
                    on:click=move |_| send(true)
                >
                    {format!("Repair in {}", page.workspace.env().label())}
                </Button>
            </div>
        </Dialog>
    }
    .into_any()
}

fn figures(it: TableComparison) -> AnyView {
    let figure = |(label, number): (&'static str, u64)| {
        view! {
            <div>
                <dt>{label}</dt>
                <dd>{grouped(number)}</dd>
            </div>
        }
    };
    let all = [
        ("Rows at the source", it.source_rows),
        ("In the warehouse", it.warehouse_rows),
        ("Missing", it.missing),
        ("Extra", it.extra),
        ("Changed", it.changed),
    ];
    view! { <dl class="table-facts">{Vec::from(all.map(figure))}</dl> }.into_any()
}

fn list(Differences { columns, key, rows }: Differences, differing: u64) -> AnyView {
    let total = rows.len();
    let paging = Paging::new(move || total);
    let heading = |name: String| {
        let mark = key.contains(&name).then(|| view! { <Icon glyph=Glyph::Key /> });
        view! {
            <th>
                <span>{name} {mark}</span>
            </th>
        }
    };
    let headings = columns.into_iter().map(heading).collect_view();
    let cut = ((total as u64) < differing)
        .then(|| format!(" Only the first {} are listed.", grouped(total as u64)));
    view! {
        <div class="preview stream-differences">
            <div class="preview-body" role="group" aria-label="Rows that differ" tabindex="0">
                <table>
                    <thead>
                        <tr>
                            <th>"Row"</th>
                            {headings}
                        </tr>
                    </thead>
                    <tbody>{move || rows[paging.shown()].iter().map(row).collect_view()}</tbody>
                </table>
            </div>
            <div class="preview-notes row">
                <p class="spacer">
                    "The warehouse's value is struck out, and the source's follows it." {cut}
                </p>
                <Pager paging />
            </div>
        </div>
    }
    .into_any()
}

fn row(RowDifference { kind, source, warehouse }: &RowDifference) -> AnyView {
    let (tone, label) = match kind {
        DifferenceKind::Missing => (Tone::Warn, "Missing"),
        DifferenceKind::Extra => (Tone::Fail, "Extra"),
        DifferenceKind::Changed => (Tone::Accent, "Changed"),
    };
    let cell = |(at, value): (usize, &Option<String>)| {
        let old = warehouse.as_ref().and_then(|row| row.get(at));
        view! { <td>{changed_value(old.cloned(), value.clone())}</td> }
    };
    let cells = source.as_ref().or(warehouse.as_ref()).into_iter().flatten().enumerate().map(cell);
    let cells = cells.collect_view();
    view! {
        <tr>
            <td>
                <Badge tone>{label}</Badge>
            </td>
            {cells}
        </tr>
    }
    .into_any()
}
