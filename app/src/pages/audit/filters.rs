//! The criteria of a search, which live in the URL.

use headrace_api::{Problem, audit::AuditFilter};
use leptos::prelude::*;

use crate::ui::{Bound, Button, Field, Form, Glyph, TextInput, UrlState};

pub(super) fn filter_in(url: UrlState) -> Memo<AuditFilter> {
    let values = ["text", "user", "action", "object", "from", "to"]
        .map(|name| (name, url.value::<String>(name)));
    Memo::new(move |_| {
        AuditFilter::from_fn(|name| values.iter().find(|(known, _)| *known == name)?.1.get())
    })
}

/// Starts a search from the newest event.
pub(super) fn search(url: UrlState, filter: AuditFilter) {
    let AuditFilter { text, user, action, object, from, to } = filter;
    url.push([
        ("text", text),
        ("user", user),
        ("action", action),
        ("object", object),
        ("from", from),
        ("to", to),
        ("before", None),
    ]);
}

#[component]
pub(super) fn Filters(
    url: UrlState,
    filter: Memo<AuditFilter>,
    problem: Signal<Option<Problem>>,
    /// For a search that is the same as the one in view.
    on_repeat: Callback<()>,
) -> impl IntoView {
    let draft = RwSignal::new(filter.get_untracked());
    Effect::watch(move || filter.get(), move |filter, _, _| draft.set(filter.clone()), false);
    let submit = move || {
        if draft.get_untracked() == filter.get_untracked() {
            on_repeat.run(());
        }
        search(url, draft.get_untracked());
    };
    type Part = fn(&mut AuditFilter) -> &mut Option<String>;
    let field =
        move |label: &'static str, name: &'static str, example: &'static str, part: Part| {
            let criterion = Bound::from(draft).field(part);
            let value = Bound::new(
                move || criterion.get().unwrap_or_default(),
                move |text: String| criterion.set(Some(text).filter(|text| !text.is_empty())),
            );
            let kind = if matches!(name, "from" | "to") { "date" } else { "text" };
            view! {
                <Field label name>
                    <TextInput value kind placeholder=example />
                </Field>
            }
            .into_any()
        };
    let fields = move || {
        vec![
            field("Words", "text", "Anywhere in an event", |it| &mut it.text),
            field("User", "user", "Anyone", |it| &mut it.user),
            field("Action", "action", "table.read, or table", |it| &mut it.action),
            field("Object", "object", "Its whole name", |it| &mut it.object),
            field("From", "from", "", |it| &mut it.from),
            field("To", "to", "", |it| &mut it.to),
        ]
    };
    view! {
        <div class="audit-filters" role="search" aria-label="Audit log">
            <Form on_submit=submit problem>
                {fields()}
                <Button submit=true icon=Glyph::Search>
                    "Search"
                </Button>
            </Form>
        </div>
    }
    .into_any()
}
