//! Adding or changing one rule.

use headrace_api::{
    Problem,
    quality::{Rule, RuleKind, Strength},
};
use leptos::prelude::*;

use super::{Subject, draft::Draft, fields};
use crate::ui::{
    Bound, Button, Dialog, DialogActions, Field, Form, Select, TextInput, Variant, toast,
};

pub(super) fn dialog(subject: Subject, old: Option<Rule>, on_close: Callback<()>) -> AnyView {
    let old_name = old.as_ref().map(|rule| rule.name.clone());
    let title = old_name.as_ref().map_or("Add a rule".into(), |name| format!("Edit {name}"));
    let draft = Bound::from(RwSignal::new(old.map_or_else(Draft::blank, Draft::of)));
    let save = subject.use_save(move || {
        toast("Saved the rule. It holds in development from now on.");
        on_close.run(());
    });
    // The rule's place among those that were sent.
    let place = StoredValue::new(0);
    let on_submit = move || {
        let put = |rule: Rule| {
            subject.saving(|rules| {
                let found = rules.iter().position(|it| Some(&it.name) == old_name.as_ref());
                place.set_value(found.unwrap_or(rules.len()));
                match found {
                    Some(at) => rules[at] = rule,
                    None => rules.push(rule),
                }
            })
        };
        save.try_send(draft.get().rule().map(put));
    };
    let problem = Signal::derive(move || {
        let problem = save.problem().get()?;
        let own = format!("rules.{}.", place.get_value());
        let field = problem.field.as_deref().map(|it| it.trim_start_matches(&own).to_owned());
        Some(Problem { field, ..problem })
    });
    let kind = Memo::new(move |_| draft.get().kind);
    let kinds = Vec::from_iter(RuleKind::ALL.iter().map(|&it| (it, it.label().to_owned())));
    let strengths = vec![
        (Strength::Strong, "Strong: hold the rows back, and fail the run".to_owned()),
        (Strength::Weak, "Weak: publish the rows, and raise an alert".to_owned()),
    ];
    let own_fields = move || {
        let kind = kind.get();
        untrack(|| fields::of_kind(kind, subject, draft))
    };
    let usual_name = Signal::derive(move || Some(draft.get().usual_name()));
    view! {
        <Dialog title on_close>
            <Form on_submit problem>
                <Field label="Kind" name="kind">
                    <Select value=draft.field(|it| &mut it.kind) options=kinds />
                </Field>
                {own_fields}
                <Field label="When it fails" name="strength">
                    <Select value=draft.field(|it| &mut it.strength) options=strengths />
                </Field>
                <Field label="Name" name="name" help="Its results and its trend go by this name.">
                    <TextInput
                        value=draft.field(|it| &mut it.name)
                        placeholder=usual_name
                        mono=true
                    />
                </Field>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=save.pending()>
                        "Save rule"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}
