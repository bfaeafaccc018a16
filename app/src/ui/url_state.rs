//! What a page keeps in the URL's query string, such as its selection and filters.

use std::{collections::BTreeMap, str::FromStr};

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate},
};

#[derive(Clone, Copy)]
pub struct UrlState {
    query: Memo<BTreeMap<String, String>>,
    /// Takes the new query string, and whether it replaces the history's current entry.
    go: Callback<(String, bool)>,
}

pub fn use_url_state() -> UrlState {
    let (location, navigate) = (use_location(), use_navigate());
    let go = Callback::new(move |(query, replace): (String, bool)| {
        let href = location.pathname.get_untracked() + &query;
        navigate(&href, NavigateOptions { replace, scroll: false, ..NavigateOptions::default() });
    });
    // The router's own map decodes twice, which would change text such as `LIKE '%20%'`.
    let query =
        Memo::new(move |_| serde_urlencoded::from_str(&location.search.read()).unwrap_or_default());
    UrlState { query, go }
}

impl UrlState {
    /// A parameter, if it is there and can be read.
    pub fn value<T>(self, name: &'static str) -> Memo<Option<T>>
    where
        T: FromStr + PartialEq + Send + Sync + 'static,
    {
        Memo::new(move |_| self.query.read().get(name)?.parse().ok())
    }

    /// Sets or removes parameters in place.
    pub fn replace<const N: usize>(self, changes: [(&'static str, Option<String>); N]) {
        self.go.run((self.with(changes), true));
    }

    /// Sets or removes parameters as a step that Back undoes.
    pub fn push<const N: usize>(self, changes: [(&'static str, Option<String>); N]) {
        self.go.run((self.with(changes), false));
    }

    fn with<const N: usize>(self, changes: [(&'static str, Option<String>); N]) -> String {
        let mut query = self.query.get_untracked();
        for (name, value) in changes {
            match value {
                Some(value) => query.insert(name.into(), value),
                None => query.remove(name),
            };
        }
        let text = serde_urlencoded::to_string(query).unwrap_or_default();
        if text.is_empty() { text } else { format!("?{text}") }
    }
}
