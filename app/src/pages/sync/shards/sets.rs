//! Where a group's shards lie.

use headrace_api::shards::ShardSet;
use leptos::prelude::*;

use crate::ui::{Bound, Button, Field, Glyph, IconButton, Prose, Select, TextInput, Variant};

const SYNTAX: &str = "A range such as `orders_[00-99]`, `orders_[*]` for any number, or a pattern \
                      with `*`. A new table that fits joins by itself.";

#[component]
pub fn SetFields(
    source: Memo<String>,
    /// The other data sources that a set can name.
    siblings: Memo<Vec<String>>,
    sets: Bound<Vec<ShardSet>>,
    /// That of the sets in a problem, such as `shards.0.sets`.
    path: String,
) -> impl IntoView {
    let total = Memo::new(move |_| sets.get().len());
    let row = move |at: usize| {
        let (set, path) = (sets.item(at), format!("{path}.{at}"));
        let named = set.field(|it| &mut it.source);
        let options = Memo::new(move |_| {
            let mut names = siblings.get();
            names.extend(Some(named.get()).filter(|it| !it.is_empty() && !names.contains(it)));
            let others = names.into_iter().map(|name| (name.clone(), name));
            [(String::new(), source.get())].into_iter().chain(others).collect::<Vec<_>>()
        });
        let [source_name, databases_name, tables_name] =
            ["source", "databases", "tables"].map(|field| format!("{path}.{field}"));
        view! {
            <div class="shard-set" role="group" aria-label=format!("Place {}", at + 1)>
                <Field label="Data source" name=source_name>
                    <Select value=named options />
                </Field>
                <Field label="Databases" name=databases_name>
                    <TextInput
                        value=set.field(|it| &mut it.databases)
                        mono=true
                        placeholder="Its own"
                    />
                </Field>
                <Field label="Tables" name=tables_name>
                    <TextInput
                        value=set.field(|it| &mut it.tables)
                        mono=true
                        placeholder="orders_[00-99]"
                    />
                </Field>
                <IconButton
                    icon=Glyph::X
                    label=format!("Remove place {}", at + 1)
                    disabled=Signal::derive(move || total.get() == 1)
                    on:click=move |_| sets.update(|all| _ = all.remove(at))
                />
            </div>
        }
        .into_any()
    };
    // Shards elsewhere are most often named as these are.
    let add = move |_| {
        sets.update(|all| {
            let unused =
                siblings.get().into_iter().find(|it| all.iter().all(|set| set.source != *it));
            let last = all.last().cloned().unwrap_or_default();
            all.push(unused.map_or_else(ShardSet::default, |source| ShardSet { source, ..last }));
        });
    };
    view! {
        <div class="shard-sets">
            <For each=move || 0..total.get() key=|at| *at children=row />
            <div class="shard-more">
                <p class="caption">
                    <Prose text=SYNTAX />
                </p>
                <Button small=true variant=Variant::Ghost icon=Glyph::Plus on:click=add>
                    "Add a place"
                </Button>
            </div>
        </div>
    }
    .into_any()
}
