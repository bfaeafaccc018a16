//! The tables that some sets of shards stand for now, and those of them that have another shape.

use headrace_api::{
    access::Activity,
    shards::{FindShards, FoundGroup, FoundShard, ShardGroup, ShardSet, check_sets},
    words::{count, grouped},
};
use leptos::prelude::*;

use crate::{
    client::{Loader, use_load_if},
    ui::{Bound, Glyph, Notice, ProblemBox, Tone, use_group, use_settled, use_workspace},
};

const MAX_NAMED: usize = 12;

/// One request answers for all groups.
#[derive(Clone, Copy)]
pub struct Members {
    loader: Loader<Vec<FoundGroup>>,
    /// The latest answer, so that typing in one group leaves the others as they are.
    known: Memo<Vec<FoundGroup>>,
}

impl Members {
    pub fn new(source: Memo<String>, wanted: Memo<Vec<Vec<ShardSet>>>) -> Self {
        let (workspace, settled) = (use_workspace(), use_settled(wanted));
        let runs_in = use_group();
        let may_ask = workspace.may(workspace.permission(Activity::WriteData));
        let loader = use_load_if(move || {
            let sound = settled.get().into_iter().filter(|sets| check_sets(sets).is_ok());
            let group = |(at, sets)| ShardGroup { target: format!("group_{at}"), sets };
            let groups: Vec<_> = sound.enumerate().map(group).collect();
            (may_ask && !groups.is_empty()).then(|| FindShards {
                workspace: workspace.name(),
                env: workspace.env(),
                source: source.get(),
                others: Vec::new(),
                groups,
                group: runs_in.get(),
            })
        });
        let known = Memo::new(move |last: Option<&Vec<FoundGroup>>| {
            loader.get().or_else(|| last.cloned()).unwrap_or_default()
        });
        Self { loader, known }
    }

    pub fn view(self, sets: Bound<Vec<ShardSet>>) -> AnyView {
        let found = Memo::new(move |_| {
            let sets = sets.get();
            self.known.read().iter().find(|it| it.group.sets == sets).cloned()
        });
        let problem = Memo::new(move |_| self.loader.problem().filter(|_| found.read().is_none()));
        let body = move || match found.get() {
            Some(found) => listing(&found),
            None if self.loader.pending() => {
                view! { <p class="caption">"Looking for the shards…"</p> }.into_any()
            }
            None => ().into_any(),
        };
        view! {
            <div class="shard-members" role="status" aria-label="Shards found">
                {body}
                <ProblemBox problem on_retry=move || self.loader.refetch() />
            </div>
        }
        .into_any()
    }
}

/// "4 shards in 2 databases · ≈ 1,200 rows".
pub fn extent(shards: &[FoundShard]) -> String {
    let mut places: Vec<_> =
        shards.iter().map(|it| (&it.shard.source, &it.shard.database)).collect();
    places.sort();
    places.dedup();
    let mut text = count(shards.len() as u64, "shard");
    if places.len() > 1 {
        text += &format!(" in {}", count(places.len() as u64, "database"));
    }
    match shards.iter().filter_map(|it| it.rows).sum() {
        0 => text,
        rows => format!("{text} · ≈ {}", count(rows, "row")),
    }
}

/// A shard's name, with only as much before it as tells it from the others.
fn namer(shards: &[FoundShard]) -> impl Fn(&FoundShard) -> String {
    let differ = |part: fn(&FoundShard) -> &String| {
        shards.windows(2).any(|pair| part(&pair[0]) != part(&pair[1]))
    };
    let (by_source, by_database) = (differ(|it| &it.shard.source), differ(|it| &it.shard.database));
    move |FoundShard { shard, .. }: &FoundShard| match (by_source, by_database) {
        (true, _) => shard.to_string(),
        (_, true) => shard.name().to_string(),
        _ => shard.table.clone(),
    }
}

fn first_of(texts: Vec<String>, between: &str) -> Option<String> {
    let more = texts.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
    let more = more.map(|more| format!("and {} more", grouped(more as u64)));
    let shown: Vec<_> = texts.into_iter().take(MAX_NAMED).chain(more).collect();
    (!shown.is_empty()).then(|| shown.join(between))
}

fn listing(FoundGroup { shards, missing, .. }: &FoundGroup) -> AnyView {
    let name = namer(shards);
    let chip = |shard: &FoundShard| {
        let is_misfit = shard.misfit.is_some();
        view! { <code class:misfit=is_misfit>{name(shard)}</code> }
    };
    let chips = shards.iter().take(MAX_NAMED).map(chip).collect_view();
    let more = shards.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
    let more = more.map(|more| format!("and {} more", grouped(more as u64)));
    let misfit = |it: &FoundShard| Some(format!("`{}`: {}", name(it), it.misfit.as_ref()?));
    let misfits = first_of(shards.iter().filter_map(misfit).collect(), "\n");
    let misfits = misfits.map(|text| view! { <Notice tone=Tone::Fail glyph=Glyph::Failed text /> });
    let missing = first_of(missing.iter().map(|name| format!("`{name}`")).collect(), ", ");
    let missing = missing.map(|names| {
        view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text=format!("Not found: {names}.") /> }
    });
    let total = if shards.is_empty() { "No table fits".into() } else { extent(shards) };
    view! {
        <p class="stream-names caption">
            <span>{total}</span>
            {chips}
            {more}
        </p>
        {misfits}
        {missing}
    }
    .into_any()
}
