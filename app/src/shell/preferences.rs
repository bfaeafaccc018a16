//! Choices of appearance. They live in cookies, so that the server renders them and nothing flashes.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;
use web_sys::HtmlDocument;

const THEME_COOKIE: &str = "headrace_theme";
const FOLDED_COOKIE: &str = "headrace_folded";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Theme {
    #[default]
    System,
    Light,
    Dark,
}

impl Theme {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Light => "light",
            Self::Dark => "dark",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preferences {
    pub theme: Theme,
    pub sidebar_folded: bool,
}

impl Preferences {
    /// Reads a request's `Cookie` header.
    pub fn from_cookies(header: &str) -> Self {
        let has = |name, value| {
            header.split(';').any(|cookie| cookie.trim().split_once('=') == Some((name, value)))
        };
        let theme = [Theme::Light, Theme::Dark].into_iter().find(|t| has(THEME_COOKIE, t.as_str()));
        Self { theme: theme.unwrap_or_default(), sidebar_folded: has(FOLDED_COOKIE, "true") }
    }

    fn save(self) {
        let page = document().unchecked_into::<HtmlDocument>();
        let folded = self.sidebar_folded.to_string();
        for (name, value) in [(THEME_COOKIE, self.theme.as_str()), (FOLDED_COOKIE, &folded)] {
            _ = page.set_cookie(&format!("{name}={value}; Path=/; Max-Age=31536000; SameSite=Lax"));
        }
        if let Some(root) = page.document_element() {
            _ = root.set_attribute("data-theme", self.theme.as_str());
        }
    }
}

pub fn provide_preferences(initial: Preferences) {
    let preferences = RwSignal::new(initial);
    provide_context(preferences);
    Effect::watch(move || preferences.get(), |changed, _, _| changed.save(), false);
}

pub(super) fn use_preferences() -> RwSignal<Preferences> {
    expect_context()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_cookie_values_count() {
        let chosen = Preferences::from_cookies("id=x; headrace_theme=dark; headrace_folded=true");
        assert_eq!(chosen, Preferences { theme: Theme::Dark, sidebar_folded: true });
        assert_eq!(Preferences::from_cookies("headrace_theme=\"><b>"), Preferences::default());
    }
}
