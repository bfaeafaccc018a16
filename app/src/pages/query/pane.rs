//! The active tab: toolbar, editor and results.

use headrace_api::{Env, access::Permission};
use leptos::prelude::*;

use super::{
    Bench,
    parameters::Parameters,
    results::Results,
    running::{Runner, use_mistakes},
    tab_bar::tab_id,
    tabs::Draft,
};
use crate::{
    editor::{CodeEditor, CodeText, Extent, MistakeLine},
    pages::runs::Splitter,
    ui::{
        Bound, Button, Empty, Glyph, Icon, Menu, MenuItem, ProblemBox, StateBadge, Variant,
        use_workspace,
    },
};

#[component]
pub fn Pane(bench: Bench, id: u64, autofocus: bool) -> impl IntoView {
    let tabs = bench.tabs;
    let kept = Memo::new(move |_| tabs.with(id, |draft| draft.text.clone()));
    let code = CodeText::new(kept.get_untracked());
    let keep = move |text: &String, _: Option<&String>, _| {
        tabs.edit(id, |draft| draft.text.clone_from(text));
    };
    Effect::watch(move || code.text.get(), keep, false);
    // Another window, or a later revision of its saved query, may change it too.
    Effect::new(move || {
        if *kept.read() != *code.text.read_untracked() {
            code.text.set(kept.get());
        }
    });
    bench.editor.set_value(Some(code));

    let parameters = Parameters::new(tabs, id, code.text);
    let runner = Runner::new(bench, id, code, parameters);
    let mistakes = use_mistakes(bench, runner);
    let is_idle = move || {
        let has_problem = runner.refusal.read().is_some() || runner.query.problem().is_some();
        runner.state.read().is_none() && !runner.is_running.get() && !has_problem
    };
    let views = Bound::new(
        move || tabs.with(id, |draft| draft.views.clone()),
        move |views| tabs.edit(id, |draft| draft.views.clone_from(&views)),
    );
    let file_name = Signal::derive(move || tabs.with(id, Draft::title));
    let height = move || bench.results_height.get().map(|height| format!("flex-basis:{height}px"));
    view! {
        <div class="query-pane" role="tabpanel" aria-labelledby=tab_id(id)>
            <Toolbar bench id code runner parameters />
            {parameters.fields()}
            <CodeEditor
                code
                label="SQL"
                placeholder="SELECT count(*) FROM orders WHERE dt = '${bizdate}';"
                autofocus
                memory=tab_id(id)
                vocabulary=bench.vocabulary
                problem=runner.located_problem()
                mistakes
                on_run=move || runner.run(Extent::SelectionOrAll)
                on_run_statement=move || runner.run(Extent::Statement)
            />
            <MistakeLine mistakes />
            <div class="query-output" style=height>
                <Splitter height=bench.results_height label="Height of the results" />
                <div class="query-results">
                    <ProblemBox problem=runner.refusal />
                    <ProblemBox problem=runner.stop.problem() />
                    <Results query=runner.query views file_name />
                    <Show when=is_idle>
                        <Empty
                            icon=Glyph::Query
                            title="Results appear here"
                            description="Ctrl+Enter or ⌘+Enter runs the selection, or else the whole script. With Shift it runs the statement at the cursor."
                        />
                    </Show>
                </div>
            </div>
        </div>
    }
    .into_any()
}

#[component]
fn Toolbar(
    bench: Bench,
    id: u64,
    code: CodeText,
    runner: Runner,
    parameters: Parameters,
) -> impl IntoView {
    let workspace = use_workspace();
    let in_production = workspace.env() == Env::Prod;
    let is_blank = Memo::new(move |_| code.text.read().trim().is_empty());
    let run_label = move || {
        let what = if code.has_selection() { "Run selection" } else { "Run" };
        if in_production { format!("{what} in production") } else { what.to_owned() }
    };
    let read_only = in_production && !workspace.may(Permission::WriteProd);
    let cannot_stop = move || runner.state.get().is_none_or(|state| state.is_final());
    let chevron = || view! { <Icon glyph=Glyph::ChevronDown /> };
    view! {
        <div class="query-toolbar">
            <div class="query-run">
                <Button
                    variant=Variant::Primary
                    icon=Glyph::Play
                    small=true
                    busy=runner.is_running
                    disabled=is_blank
                    on:click=move |_| runner.run(Extent::SelectionOrAll)
                >
                    {run_label}
                </Button>
                <Menu
                    label="More ways to execute"
                    class="button primary square small"
                    trigger=chevron
                >
                    <MenuItem disabled=is_blank on:click=move |_| runner.run(Extent::Statement)>
                        <span class="truncate">"Run the statement at the cursor"</span>
                        <kbd class="muted wide-only">"Ctrl ⇧ ↵"</kbd>
                    </MenuItem>
                </Menu>
            </div>
            <Button
                icon=Glyph::Stop
                small=true
                busy=runner.stop.pending()
                disabled=Signal::derive(cannot_stop)
                on:click=move |_| runner.stop()
            >
                "Stop"
            </Button>
            <Button
                icon=Glyph::Save
                small=true
                needs=Permission::Query
                busy=bench.library.is_busy
                disabled=is_blank
                on:click=move |_| bench.library.save(id)
            >
                "Save"
            </Button>
            <span role="status">
                {move || runner.state.get().map(|state| view! { <StateBadge state /> })}
            </span>
            <span class="spacer muted">{read_only.then_some("Read-only")}</span>
            {parameters.date_field()}
        </div>
    }
    .into_any()
}
