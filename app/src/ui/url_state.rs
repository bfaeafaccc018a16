//! What a page keeps in the URL's query string, such as its selection and filters.

use std::str::FromStr;

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate},
    params::ParamsMap,
};

#[derive(Clone, Copy)]
pub struct UrlState {
    query: Memo<ParamsMap>,
    /// Takes the new query string, and whether it replaces the history's current entry.
    go: Callback<(String, bool)>,
}

pub fn use_url_state() -> UrlState {
    let (location, navigate) = (use_location(), use_navigate());
    let go = Callback::new(move |(query, replace): (String, bool)| {
        let href = location.pathname.get_untracked() + &query;
        navigate(&href, NavigateOptions { replace, scroll: false, ..NavigateOptions::default() });
    });
    UrlState { query: location.query, go }
}

impl UrlState {
    /// A parameter, if it is there and can be read.
    pub fn value<T>(self, name: &'static str) -> Memo<Option<T>>
    where
        T: FromStr + PartialEq + Send + Sync + 'static,
    {
        Memo::new(move |_| self.query.read().get_str(name)?.parse().ok())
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
                Some(value) => query.replace(name, value),
                None => _ = query.remove(name),
            }
        }
        query.to_query_string()
    }
}
