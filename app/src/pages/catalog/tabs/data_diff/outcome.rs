//! What a diff has found.

use headrace_api::{
    diff::{DataDiff, DiffColumn, DiffRow, Omission},
    table::ChangeKind,
    words::{count, grouped},
};
use leptos::prelude::*;

use crate::ui::{Badge, Empty, Glyph, Icon, Notice, Prose, Segmented, Tone, changed_value};

const KINDS: [(ChangeKind, &str); 3] = [
    (ChangeKind::Changed, "Changed"),
    (ChangeKind::Added, "Added"),
    (ChangeKind::Removed, "Removed"),
];

pub fn view(diff: DataDiff) -> AnyView {
    let caveat = |text| view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> };
    let caveats = diff.caveats().into_iter().map(caveat).collect_view();
    let (figures, schema, columns) = (figures(&diff), schema(&diff), columns(&diff));
    let rows = if diff.rows_differ() {
        rows(diff)
    } else {
        let partly =
            (!diff.left_out.is_empty()).then(|| "In the columns that were compared.".to_owned());
        view! { <Empty icon=Glyph::Check title="The rows are the same" description=partly /> }
            .into_any()
    };
    view! { <div class="card-body stack data-diff">{figures} {caveats} {schema} {columns} {rows}</div> }
        .into_any()
}

fn figures(diff: &DataDiff) -> AnyView {
    let figure = |(label, rows, tone): (&'static str, u64, Tone)| {
        view! {
            <div data-tone=(rows > 0 && tone != Tone::Neutral).then(|| tone.as_str())>
                <dt>{label}</dt>
                <dd>{grouped(rows)}</dd>
            </div>
        }
    };
    let all = [
        ("In development", diff.dev.rows, Tone::Neutral),
        ("In production", diff.prod.rows, Tone::Neutral),
        ("Same", diff.same, Tone::Neutral),
        ("Changed", diff.changed, Tone::Warn),
        ("Added", diff.added, Tone::Ok),
        ("Removed", diff.removed, Tone::Fail),
    ];
    view! { <dl class="diff-figures">{all.into_iter().map(figure).collect_view()}</dl> }.into_any()
}

fn listing(title: &'static str, lines: Vec<String>) -> AnyView {
    if lines.is_empty() {
        return ().into_any();
    }
    let line = |text: String| {
        view! {
            <li>
                <Prose text />
            </li>
        }
    };
    view! {
        <section aria-label=title>
            <h3>{title}</h3>
            <ul>{lines.into_iter().map(line).collect_view()}</ul>
        </section>
    }
    .into_any()
}

fn schema(diff: &DataDiff) -> AnyView {
    let mut lines: Vec<_> = diff.schema.iter().map(|change| change.summary.clone()).collect();
    if diff.left_out.iter().any(|column| column.why != Omission::Withheld) {
        lines.push("A column that only one side has is not compared.".into());
    }
    listing("Changes to the definition", lines)
}

fn columns(diff: &DataDiff) -> AnyView {
    let changed = diff.columns.iter().filter(|column| column.changed > 0);
    let line = |it: &DiffColumn| format!("`{}` in {}", it.name, count(it.changed, "row"));
    listing("Columns that differ", changed.map(line).collect())
}

fn rows(diff: DataDiff) -> AnyView {
    let present = KINDS.into_iter().filter(|&(kind, _)| diff.rows_of(kind) > 0);
    let options: Vec<_> = present.map(|(kind, label)| (kind, label.to_owned())).collect();
    let kind = RwSignal::new(options.first().map_or(ChangeKind::Changed, |(kind, _)| *kind));
    let headings = diff.columns.iter().map(heading).collect_view();
    let diff = StoredValue::new(diff);
    let of_kind = move || {
        let wanted = kind.get();
        diff.with_value(|it| {
            Vec::from_iter(it.samples.iter().filter(|it| it.kind == wanted).cloned())
        })
    };
    let extent = move || {
        let shown: u64 = of_kind().iter().map(|row| row.times).sum();
        match diff.with_value(|it| it.rows_of(kind.get())) {
            all if all == shown => count(all, "row"),
            all => format!("The first {} of {}", grouped(shown), count(all, "row")),
        }
    };
    view! {
        <div class="preview">
            <header>
                <Segmented label="Kind of difference" value=kind options />
                <span class="caption truncate">{extent}</span>
            </header>
            <div class="preview-body" tabindex="0">
                <table aria-label="Rows that differ">
                    <thead>
                        <tr>{headings}</tr>
                    </thead>
                    <tbody>{move || of_kind().into_iter().map(row).collect_view()}</tbody>
                </table>
            </div>
        </div>
    }
    .into_any()
}

fn heading(column: &DiffColumn) -> AnyView {
    let mark = column.is_key.then(|| view! { <Icon glyph=Glyph::Key /> });
    view! {
        <th>
            <span>{column.name.clone()}{mark}</span>
            <small>{column.column_type.to_string()}</small>
        </th>
    }
    .into_any()
}

fn row(DiffRow { dev, prod, changed, times, .. }: DiffRow) -> AnyView {
    let values = dev.or(prod.clone()).unwrap_or_default();
    let cell = |(index, value): (usize, Option<String>)| {
        let old = prod.as_ref().filter(|_| changed.contains(&index)).map(|old| old[index].clone());
        let repeats = (index == 0 && times > 1)
            .then(|| view! { <Badge>{format!("× {}", grouped(times))}</Badge> });
        view! { <td>{changed_value(old, value)}{repeats}</td> }
    };
    view! { <tr>{values.into_iter().enumerate().map(cell).collect_view()}</tr> }.into_any()
}
