//! Rules that the table's rows speak for.

use headrace_api::{
    Env,
    access::Activity,
    quality::{Rule, SuggestRules, Suggestion},
    words::count,
};
use leptos::prelude::*;

use super::{Subject, rule_text};
use crate::{
    client::use_load,
    ui::{
        Bound, Button, Checkbox, Dialog, DialogActions, Empty, Form, Glyph, Loaded, Segmented,
        Variant, toast,
    },
};

pub(super) fn dialog(subject: Subject, on_close: Callback<()>) -> AnyView {
    let (workspace, env) = (subject.workspace, RwSignal::new(Env::Dev));
    let found = use_load(move || SuggestRules {
        workspace: workspace.name(),
        env: env.get(),
        table: subject.name(),
        partition: None,
    });
    let ticked = RwSignal::new(Vec::<Rule>::new());
    let chosen = move || {
        let rules = found.get().into_iter().flatten().map(|it| it.rule);
        Vec::from_iter(rules.filter(|rule| ticked.read().contains(rule)))
    };
    let save = subject.use_save(move || {
        toast("Added the rules. They hold in development from now on.");
        on_close.run(());
    });
    let on_submit = move || save.send(subject.saving(|rules| rules.extend(chosen())));
    let list = move |all: Vec<Suggestion>| {
        if all.is_empty() {
            let description = "The table has no rows, or its rules already cover what they show.";
            return view! { <Empty icon=Glyph::Sparkle title="Nothing to suggest" description /> }
                .into_any();
        }
        let items = all.into_iter().map(|it| item(it, ticked)).collect_view();
        view! { <ul class="quality-list boxed">{items}</ul> }.into_any()
    };
    let options =
        vec![(Env::Dev, "Development's rows".to_owned()), (Env::Prod, "Production's rows".into())];
    let source = workspace
        .may(Activity::ReadData.permission(Env::Prod))
        .then(|| view! { <Segmented label="Suggest from" value=env options /> });
    let disabled = Signal::derive(move || chosen().is_empty());
    view! {
        <Dialog title="Suggested rules" wide=true on_close>
            <Form on_submit problem=save.problem()>
                <div class="row wrap">
                    <p class="muted spacer">"From the profile of the latest rows."</p>
                    {source}
                </div>
                <Loaded of=found children=list />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=save.pending() disabled>
                        {move || format!("Add {}", count(chosen().len() as u64, "rule"))}
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

fn item(Suggestion { rule, reason }: Suggestion, ticked: RwSignal<Vec<Rule>>) -> AnyView {
    let (label, text, rule) = (rule.name.clone(), rule_text(&rule), StoredValue::new(rule));
    let set = move |is_ticked: bool| {
        ticked.update(|ticked| {
            ticked.retain(|other| *other != *rule.read_value());
            ticked.extend(is_ticked.then(|| rule.get_value()));
        });
    };
    let checked = Bound::new(move || ticked.read().contains(&rule.read_value()), set);
    view! {
        <li>
            <Checkbox checked label hide_label=true />
            {text}
            <span class="caption">{reason}</span>
        </li>
    }
    .into_any()
}
