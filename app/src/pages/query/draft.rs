//! The script being written and its last run, both of which outlast a reload.

use headrace_api::Uuid;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    editor::{CodeText, SavedDraft},
    ui::{Button, Glyph, Icon, IconButton, use_url_state},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Saved {
    text: String,
    query: Option<Uuid>,
    /// The SQL of the last link that was followed.
    linked: Option<String>,
    /// What the user had written when a link took its place.
    earlier: Option<String>,
}

impl Saved {
    fn after_link(self, sql: String) -> Self {
        let is_own = !self.text.trim().is_empty() && self.linked.as_ref() != Some(&self.text);
        let earlier = if is_own && self.text != sql { Some(self.text) } else { self.earlier };
        Self { text: sql.clone(), query: None, linked: Some(sql), earlier }
    }
}

#[derive(Clone, Copy)]
pub struct QueryDraft {
    pub sql: CodeText,
    pub query: RwSignal<Option<Uuid>>,
    earlier: RwSignal<Option<String>>,
    store: SavedDraft,
}

/// The saved draft, or the URL's `sql`, which is then taken out so that a reload keeps later edits.
pub fn use_query_draft() -> QueryDraft {
    let url = use_url_state();
    let link = url.value::<String>("sql");
    let sql = CodeText::new(link.get_untracked().unwrap_or_default());
    let (query, earlier, linked) =
        (RwSignal::new(None), RwSignal::new(None), StoredValue::new(None));
    let store = SavedDraft::new("query");
    let current = move || Saved {
        text: sql.text.get(),
        query: query.get(),
        linked: linked.get_value(),
        earlier: earlier.get(),
    };
    Effect::new(move |seen: Option<Option<String>>| {
        let link = link.get();
        let mut saved = if seen.is_none() { store.load().unwrap_or_default() } else { current() };
        if let Some(new) = link.clone().filter(|_| seen.as_ref() != Some(&link)) {
            saved = saved.after_link(new);
            url.replace([("sql", None)]);
        }
        store.save(&saved);
        if saved != current() {
            sql.text.set(saved.text);
            query.set(saved.query);
            linked.set_value(saved.linked);
            earlier.set(saved.earlier);
        }
        link
    });
    QueryDraft { sql, query, earlier, store }
}

impl QueryDraft {
    pub fn notices(self) -> impl IntoView {
        let Self { sql, earlier, store, .. } = self;
        let restore = move |_| {
            sql.text.set(earlier.get().unwrap_or_default());
            earlier.set(None);
        };
        view! {
            <Show when=move || earlier.read().is_some()>
                <div class="notice" data-tone="neutral">
                    <Icon glyph=Glyph::Info />
                    <p class="spacer">"A link's SQL has taken the place of your draft."</p>
                    <Button small=true on:click=restore>
                        "Restore draft"
                    </Button>
                    <IconButton
                        icon=Glyph::X
                        label="Dismiss"
                        small=true
                        on:click=move |_| earlier.set(None)
                    />
                </div>
            </Show>
            <Show when=move || store.is_refused()>
                <div class="notice" data-tone="warn">
                    <Icon glyph=Glyph::Warning />
                    <p>"This browser has no room to keep the draft. Copy it before you leave."</p>
                </div>
            </Show>
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_set_aside_only_what_the_user_wrote() {
        let own = Saved { text: "mine".into(), ..Saved::default() };
        let after = own.after_link("first".into()).after_link("second".into());
        assert_eq!((after.text.as_str(), after.earlier.as_deref()), ("second", Some("mine")));
        assert_eq!(Saved::default().after_link("first".into()).earlier, None);
    }
}
