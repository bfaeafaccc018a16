//! The parameters that a node or a workflow has, with their values for the chosen business date.

use headrace_api::{
    Problem, Result,
    params::{BIZDATE, MAX_PARAMS, Params},
    query::parameters_in,
    schedule::{ResolveParams, ResolvedParams, Schedule},
    workflow::{Node, Task},
};
use leptos::prelude::*;

use super::line::is_name;
use crate::{
    client::{Loader, call, use_load_if},
    pages::studio::{properties::node::NodeForm, workbench::Bench},
    ui::{Bound, use_settled},
};

#[derive(Clone, Copy)]
pub struct Scope {
    bench: Bench,
    pub(super) own: Bound<Params>,
    /// The workflow's, for a node.
    pub(super) inherited: Memo<Params>,
    /// The names that the code mentions, in the order of their first use.
    pub(super) used: Memo<Vec<String>>,
    /// The latest answer, which stays in view until the next is there.
    pub(super) resolved: Memo<Option<ResolvedParams>>,
    /// Whether that answer is for something other than what is typed.
    pub(super) is_behind: Memo<bool>,
    request: Memo<Option<ResolveParams>>,
    loader: Loader<ResolvedParams>,
}

impl Scope {
    pub fn of_node(form: NodeForm) -> Self {
        let bench = form.bench;
        Self::new(
            bench,
            form.bind(|it| &mut it.params),
            Memo::new(move |_| bench.draft.content.read().settings.params.clone()),
            Memo::new(move |_| names_used(&form.node.read())),
            Signal::derive(move || form.schedule()),
        )
    }

    pub fn of_workflow(bench: Bench, own: Bound<Params>) -> Self {
        let schedule = Signal::derive(move || bench.draft.content.read().settings.schedule.clone());
        Self::new(bench, own, Memo::new(|_| Params::new()), Memo::new(|_| Vec::new()), schedule)
    }

    fn new(
        bench: Bench,
        own: Bound<Params>,
        inherited: Memo<Params>,
        used: Memo<Vec<String>>,
        schedule: Signal<Option<Schedule>>,
    ) -> Self {
        let typed = Memo::new(move |_| {
            Some(ResolveParams {
                workspace: bench.workspace.name(),
                params: inherited.get().into_iter().chain(own.get()).collect(),
                bizdate: bench.params().ok()?.remove(BIZDATE),
                schedule: schedule.get(),
            })
        });
        let settled = use_settled(typed);
        let loader = use_load_if(move || settled.get());
        let is_behind = Memo::new(move |_| loader.pending() || *typed.read() != *settled.read());
        let resolved =
            Memo::new(
                move |last: Option<&Option<ResolvedParams>>| {
                    if is_behind.get() { last.cloned().flatten() } else { loader.get() }
                },
            );
        Self { bench, own, inherited, used, resolved, is_behind, request: typed, loader }
    }

    /// Why there are no values at all.
    pub(super) fn problem(self) -> Option<Problem> {
        self.bench.params().err().or_else(|| self.loader.problem())
    }

    /// Whether `values` are those of what is typed, or there is no more to wait for.
    pub fn is_ready(self) -> bool {
        let only_bizdate = self.used.read().iter().all(|name| name == BIZDATE)
            && self.own.get().is_empty()
            && self.inherited.read().is_empty();
        only_bizdate || !self.is_behind.get()
    }

    /// The business date, and the values of the parameters that are declared or used.
    pub fn values(self) -> Params {
        let (own, inherited, used) = (self.own.get(), self.inherited.read(), self.used.read());
        let is_wanted = |name: &String| {
            let is_declared = own.contains_key(name) || inherited.contains_key(name);
            is_declared || (name != BIZDATE && used.contains(name))
        };
        let resolved = self.resolved.get().into_iter().flat_map(|resolved| resolved.values);
        let mut values = self.bench.params().unwrap_or_default();
        values.extend(resolved.filter(|(name, _)| is_wanted(name)));
        values
    }

    /// The values of what is typed at this moment, for something that is about to run.
    pub fn fresh_values(self) -> impl Future<Output = Result<Params>> {
        let (date, request) = (self.bench.params(), self.request.get_untracked());
        async move {
            let Some(request) = request else { return date };
            let ResolvedParams { values, problems, .. } = call(request).await?;
            problems.into_iter().next().map_or(Ok(values), Err)
        }
    }

    /// The names that the code uses and nothing gives a value.
    pub fn undeclared(self) -> Vec<String> {
        let Some(ResolvedParams { values, .. }) = &*self.resolved.read() else { return Vec::new() };
        let known = [values, &self.own.get(), &self.inherited.read()];
        let is_missing = |name: &String| !known.iter().any(|known| known.contains_key(name));
        self.used.get().into_iter().filter(is_missing).collect()
    }

    /// Adds parameters, in place of any of the same names.
    pub(super) fn declare(self, params: Params) -> Result<()> {
        let mut all = self.own.get_untracked();
        all.extend(params);
        if all.len() > MAX_PARAMS {
            return Err(Problem::invalid(format!("There can be at most {MAX_PARAMS} parameters.")));
        }
        self.own.set(all);
        Ok(())
    }
}

fn names_used(node: &Node) -> Vec<String> {
    let text = match &node.task {
        Task::ZeroLoad => "",
        Task::Sync { job } => &serde_json::to_string(job).unwrap_or_default(),
        Task::DatabaseSync { sync } => &sync.to_json(),
        Task::Sql { code } => code,
        // In their code, `${name}` may be the script's own variable.
        Task::Shell { .. } | Task::Python { .. } => &node.settings.args.join("\n"),
    };
    let mut names = Vec::<String>::new();
    for (name, _) in parameters_in(text) {
        if is_name(name) && names.len() < MAX_PARAMS && !names.iter().any(|known| known == name) {
            names.push(name.into());
        }
    }
    names
}
