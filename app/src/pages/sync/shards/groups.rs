//! Groups of shards, beside those that the source suggests.

use headrace_api::shards::{ShardGroup, ShardSet};
use leptos::prelude::*;

use super::{members::Members, proposals::Proposals, sets::SetFields, use_siblings};
use crate::ui::{Bound, Button, Empty, Field, Glyph, IconButton, TextInput};

const ORIGIN_HELP: &str = "`shard_source`, `shard_database` and `shard_table` tell where each row \
                           is from, so equal keys stay two rows.";

#[component]
pub fn ShardGroups(source: Memo<String>, groups: Bound<Vec<ShardGroup>>) -> impl IntoView {
    let siblings = use_siblings(source);
    let wanted = Memo::new(move |_| groups.get().into_iter().map(|it| it.sets).collect::<Vec<_>>());
    let (members, total) = (Members::new(source, wanted), Memo::new(move |_| wanted.read().len()));
    let card = move |at: usize| {
        let group = groups.item(at);
        let sets = group.field(|it| &mut it.sets);
        view! {
            <section class="card shard-group" aria-label=format!("Group {}", at + 1)>
                <div class="card-body stack">
                    <div class="wizard-choice">
                        <Field
                            label="Table in the warehouse"
                            name=format!("shards.{at}.target")
                            help=ORIGIN_HELP
                        >
                            <TextInput
                                value=group.field(|it| &mut it.target)
                                mono=true
                                placeholder="orders"
                            />
                        </Field>
                        <IconButton
                            icon=Glyph::Trash
                            label=format!("Remove group {}", at + 1)
                            on:click=move |_| groups.update(|all| _ = all.remove(at))
                        />
                    </div>
                    <SetFields source siblings sets path=format!("shards.{at}.sets") />
                </div>
                {members.view(sets)}
            </section>
        }
        .into_any()
    };
    let add = move |_| {
        let blank = ShardGroup { target: String::new(), sets: vec![ShardSet::default()] };
        groups.update(|all| all.push(blank));
    };
    view! {
        <div class="stream-choice shard-groups">
            <div class="stack">
                <For each=move || 0..total.get() key=|at| *at children=card />
                <div class="shard-blank" class:card=move || total.get() == 0>
                    <Show when=move || total.get() == 0>
                        <Empty
                            icon=Glyph::Shards
                            title="No groups yet"
                            description="A group merges tables of one shape into one. Add one that was found, or describe your own."
                        />
                    </Show>
                    <Button icon=Glyph::Plus on:click=add>
                        "Describe a group"
                    </Button>
                </div>
            </div>
            <Proposals source siblings groups />
        </div>
    }
    .into_any()
}
