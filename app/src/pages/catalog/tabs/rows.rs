//! A query that a tab runs by itself.

use headrace_api::{
    Problem, Uuid,
    params::Params,
    query::{GetQuery, Query, StartQuery, StatementResult, StopQuery},
    words::count,
};
use leptos::{prelude::*, task::spawn_local};

use super::sql::ROWS;
use crate::{
    client::{Loader, call, use_load_if, use_watch},
    grid::{QueryGrid, Row},
    pages::{access::RequestOffer, query::query_href},
    ui::{Empty, Glyph, LinkButton, ProblemBox, Skeleton, use_workspace},
};

#[derive(Clone, Copy)]
pub struct Rows {
    sql: Memo<Option<String>>,
    started: Loader<Query>,
    /// Absent until the query has succeeded.
    pub result: Memo<Option<(Uuid, StatementResult)>>,
    pub problem: Signal<Option<Problem>>,
}

impl Rows {
    /// Runs each new `sql`.
    pub fn new(sql: Memo<Option<String>>) -> Self {
        let workspace = use_workspace();
        let env = workspace.env();
        let started = use_load_if(move || {
            let (workspace, sql, params) = (workspace.name(), sql.get()?, Params::new());
            Some(StartQuery { workspace, env, sql, params, time_limit: None, unlisted: true })
        });
        let id = Memo::new(move |_| started.with(|query| query.id));
        let request = move || Some(GetQuery { workspace: workspace.name(), env, query: id.get()? });
        let query = use_watch(request, |query: &Query| query.state.is_final());
        let ended = Memo::new(move |_| query.get().filter(|query| query.state.is_final()));
        // A view's first rows may take long, and would keep one of the user's slots.
        Effect::new(move || {
            let (Some(query), workspace) = (id.get(), workspace.name()) else { return };
            on_cleanup(move || {
                if ended.try_get_untracked().flatten().is_none() {
                    spawn_local(async move { _ = call(StopQuery { workspace, env, query }).await });
                }
            });
        });
        let problem = Signal::derive(move || {
            started.problem().or(query.problem()).or_else(|| ended.get()?.problem)
        });
        let result =
            Memo::new(move |_| ended.get().and_then(|mut it| Some((it.id, it.results.pop()?))));
        Self { sql, started, result, problem }
    }

    pub fn run_again(self) {
        self.started.refetch();
    }

    /// How many rows a preview shows.
    pub fn extent(self) -> Option<String> {
        let rows = self.result.read().as_ref()?.1.rows;
        (rows > 0).then(|| {
            if rows < ROWS { count(rows, "row") } else { format!("The first {ROWS} rows") }
        })
    }

    pub fn query_link(self) -> AnyView {
        let workspace = use_workspace();
        let href =
            Signal::derive(move || query_href(workspace, &self.sql.get().unwrap_or_default()));
        view! {
            <LinkButton href icon=Glyph::Query small=true>
                "Open in Query"
            </LinkButton>
        }
        .into_any()
    }

    /// The problem, or the wait, or else what `show` makes of the result.
    pub fn view(self, show: impl Fn(Uuid, StatementResult) -> AnyView + Send + 'static) -> AnyView {
        let Self { sql, result, problem, .. } = self;
        let rows = move || match result.get() {
            Some((query, result)) => untrack(|| show(query, result)),
            None if problem.read().is_some() || sql.read().is_none() => ().into_any(),
            None => view! { <Skeleton /> }.into_any(),
        };
        view! {
            <ProblemBox problem on_retry=move || self.run_again() />
            <RequestOffer problem />
            {rows}
        }
        .into_any()
    }

    pub fn grid(self, on_open: Option<Callback<Row>>) -> AnyView {
        self.view(move |query, result| match result.rows {
            0 => view! { <Empty icon=Glyph::Table title="No rows here" /> }.into_any(),
            _ => view! {
                <div class="table-preview">
                    <QueryGrid query result label="First rows" on_open />
                </div>
            }
            .into_any(),
        })
    }
}
