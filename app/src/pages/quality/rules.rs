//! The rules that hold in this environment.

use headrace_api::{
    Env,
    access::Permission,
    quality::{Check, Rule, TableRules, rule_changes},
    words::count,
};
use leptos::prelude::*;

use super::{
    Subject, deploy, editor, quality_href, results::verdict_badge, rule_text, suggestions,
};
use crate::{
    pages::deployments::pending_notice,
    ui::{Button, Card, ConfirmDialog, Empty, Glyph, IconButton, LinkButton, toast},
};

#[derive(Clone)]
enum Open {
    /// A new rule, unless one is given.
    Editor(Option<Box<Rule>>),
    Removal(String),
    Suggestions,
    Deploy,
}

pub(super) fn view(
    subject: Subject,
    all: Signal<TableRules>,
    latest: Memo<Option<Check>>,
) -> AnyView {
    let env = subject.workspace.env();
    let open = RwSignal::new(None);
    let on_close = Callback::new(move |()| open.set(None));
    let dialog = move |what| match what {
        Open::Editor(rule) => editor::dialog(subject, rule.map(|rule| *rule), on_close),
        Open::Removal(name) => removal(subject, name, on_close),
        Open::Suggestions => suggestions::dialog(subject, on_close),
        Open::Deploy => deploy::dialog(subject, None, on_close),
    };
    let undeployed = Memo::new(move |_| all.with(|it| rule_changes(&it.prod, &it.dev).len()));
    let description = Signal::derive(move || {
        let deployed = all.read().deployed.map(|number| format!("Production has v{number}."));
        let mut text = deployed.unwrap_or("Production has no rules yet.".into());
        if undeployed.get() > 0 {
            text += &format!(" Not deployed: {}.", count(undeployed.get() as u64, "change"));
        }
        Some(text)
    });
    let rules = Memo::new(move |_| all.read().in_env(env).to_vec());
    let list = move || {
        if rules.read().is_empty() {
            let description = "Rules are checked before each write is published. A strong one \
                               holds bad rows back, and a weak one raises an alert.";
            return view! { <Empty icon=Glyph::Shield title="No rules here" description /> }
                .into_any();
        }
        let item = move |rule| item(rule, latest, (env == Env::Dev).then_some(open));
        view! { <ul class="quality-list">{rules.get().into_iter().map(item).collect_view()}</ul> }
            .into_any()
    };
    let pending = move || {
        let text = "A deployment of these rules awaits approval.";
        all.read().pending.map(|deployment| pending_notice(deployment, text))
    };
    let actions = move || actions(subject, open, undeployed);
    view! {
        {pending}
        <Card title="Rules" description actions>
            {list}
        </Card>
        {move || open.get().map(|what| untrack(|| dialog(what)))}
    }
    .into_any()
}

fn actions(subject: Subject, open: RwSignal<Option<Open>>, undeployed: Memo<usize>) -> AnyView {
    let needs = Permission::Develop;
    if subject.workspace.env() == Env::Prod {
        let href = quality_href(subject.workspace, Env::Dev, &subject.name());
        return view! {
            <LinkButton href small=true icon=Glyph::Edit needs>
                "Edit rules in development"
            </LinkButton>
        }
        .into_any();
    }
    let disabled = Signal::derive(move || undeployed.get() == 0);
    view! {
        <Button
            small=true
            icon=Glyph::Sparkle
            needs
            on:click=move |_| open.set(Some(Open::Suggestions))
        >
            "Suggest rules"
        </Button>
        <Button
            small=true
            icon=Glyph::Plus
            needs
            on:click=move |_| open.set(Some(Open::Editor(None)))
        >
            "Add rule"
        </Button>
        <Button
            small=true
            icon=Glyph::Deploy
            needs
            disabled
            on:click=move |_| open.set(Some(Open::Deploy))
        >
            "Deploy rules…"
        </Button>
    }
    .into_any()
}

fn item(rule: Rule, latest: Memo<Option<Check>>, open: Option<RwSignal<Option<Open>>>) -> AnyView {
    let (text, rule) = (rule_text(&rule), StoredValue::new(rule));
    let verdict = move || {
        let results = latest.get()?.results;
        results.iter().find(|result| result.rule == *rule.read_value()).map(verdict_badge)
    };
    let name = move || rule.with_value(|rule| rule.name.clone());
    let buttons = open.map(|open| {
        view! {
            <IconButton
                icon=Glyph::Edit
                label=format!("Edit {}", name())
                small=true
                needs=Permission::Develop
                on:click=move |_| open.set(Some(Open::Editor(Some(Box::new(rule.get_value())))))
            />
            <IconButton
                icon=Glyph::Trash
                label=format!("Remove {}", name())
                small=true
                needs=Permission::Develop
                on:click=move |_| open.set(Some(Open::Removal(name())))
            />
        }
    });
    view! { <li>{text} {verdict} {buttons}</li> }.into_any()
}

fn removal(subject: Subject, name: String, on_close: Callback<()>) -> AnyView {
    let (title, done) = (format!("Remove {name}"), format!("Removed `{name}`."));
    let save = subject.use_save(move || {
        toast(done.clone());
        on_close.run(());
    });
    let on_confirm = move || save.send(subject.saving(|rules| rules.retain(|it| it.name != name)));
    view! {
        <ConfirmDialog
            title
            action="Remove rule"
            busy=save.pending()
            problem=save.problem()
            on_confirm
            on_close
        >
            "It stops holding in development at once, and in production with the next deployment."
        </ConfirmDialog>
    }
    .into_any()
}
