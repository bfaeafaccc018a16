//! A precheck's findings, each with the statement that mends it.

use headrace_api::{
    stream::{StreamCheck, Verdict},
    words::{count, grouped},
};
use leptos::prelude::*;

use crate::ui::{Button, CopyButton, Glyph, Icon, Pager, Paging, Prose, Tone};

pub fn failures(checks: &[StreamCheck]) -> usize {
    checks.iter().filter(|check| check.verdict == Verdict::Failed).count()
}

fn outcome(checks: &[StreamCheck]) -> String {
    let warnings = checks.iter().filter(|check| check.verdict == Verdict::Warning).count() as u64;
    let all = count(checks.len() as u64, "check");
    match (failures(checks) as u64, warnings) {
        (0, 0) => format!("{all} passed"),
        (0, _) => format!("{all} passed, with {}", count(warnings, "warning")),
        (failed, _) => format!("{} of {all} failed", grouped(failed)),
    }
}

/// The worst come first.
#[component]
pub fn Checks(
    checks: Signal<Vec<StreamCheck>>,
    busy: Signal<bool>,
    #[prop(into)] on_recheck: Callback<()>,
) -> impl IntoView {
    let paging = Paging::new(move || checks.read().len());
    let items = move || {
        let mut checks = checks.get();
        checks.sort_by_key(|check| std::cmp::Reverse(check.verdict));
        checks.drain(paging.shown()).map(item).collect_view()
    };
    view! {
        <section class="deploy-section" aria-label="Checks">
            <header>
                <h3 aria-live="polite">{move || outcome(&checks.read())}</h3>
                <Button small=true icon=Glyph::Refresh busy on:click=move |_| on_recheck.run(())>
                    "Check again"
                </Button>
            </header>
            <ul class="stream-checks">{items}</ul>
            <Pager paging />
        </section>
    }
    .into_any()
}

fn item(StreamCheck { name, table, verdict, detail, fix, statement }: StreamCheck) -> AnyView {
    let (label, glyph, tone) = match verdict {
        Verdict::Passed => ("Passed", Glyph::Succeeded, Tone::Ok),
        Verdict::Warning => ("Warning", Glyph::Warning, Tone::Warn),
        Verdict::Failed => ("Failed", Glyph::Failed, Tone::Fail),
    };
    let line = |text: String| {
        view! {
            <p>
                <Prose text />
            </p>
        }
    };
    let statement = statement.map(|sql| {
        view! {
            <div class="statement">
                <pre>{sql.clone()}</pre>
                <CopyButton text=sql label="Copy the statement" />
            </div>
        }
    });
    view! {
        <li data-verdict=verdict.as_str()>
            <span class="state" role="img" aria-label=label data-tone=tone.as_str()>
                <Icon glyph />
            </span>
            <strong>{name}</strong>
            <div>
                {table.map(|table| view! { <code class="muted">{table.to_string()}</code> })}
                {line(detail)} {fix.map(line)} {statement}
            </div>
        </li>
    }
    .into_any()
}
