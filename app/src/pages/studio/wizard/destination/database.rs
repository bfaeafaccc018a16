//! Writing a MySQL or PostgreSQL table.

use headrace_api::sync::{DatabaseTarget, LoadMode, Target};
use leptos::prelude::*;

use crate::{
    pages::studio::wizard::{
        controls::{Advanced, ListField, TextField, as_names, part},
        form::JobForm,
        place::TableField,
        words::{labelled, load_mode_label},
    },
    ui::{Field, Segmented},
};

/// With `has_key`, the job says which unique columns tell rows apart.
#[component]
pub fn DatabaseFields(form: JobForm, has_key: bool) -> impl IntoView {
    let target = form.bind(|job| match &mut job.writer.target {
        Target::Mysql(target) | Target::Postgres(target) => Some(target),
        _ => None,
    });
    let mode = part(target, |target| &mut target.mode);
    let mode_help = Signal::derive(move || {
        match mode.get() {
            LoadMode::Insert => "Adds rows. One whose key is already in the table is a dirty row.",
            LoadMode::Replace => "A row takes the place of the one with its key. Columns that you don't map get their defaults.",
            LoadMode::Upsert => "A row updates the one with its key, or is added. Columns that you don't map stay as they are.",
        }
        .to_owned()
    });
    let list = move |label, name, items, placeholder, help: &'static str| {
        view! { <ListField form label name items more="Add a statement" placeholder help tall=true /> }
    };
    let DatabaseTarget { update_columns, default_for_null, session_sql, pre_sql, post_sql, .. } =
        target.get_untracked();
    let has_sql = !(pre_sql.is_empty() && post_sql.is_empty());
    let is_set =
        [update_columns, default_for_null, session_sql].iter().any(|list| !list.is_empty());
    view! {
        <TableField
            form
            label="Target table"
            name="writer.target.table"
            source=part(target, |target| &mut target.source)
            value=part(target, |target| &mut target.table)
        />
        <Field label="Write mode" name="writer.target.mode" help=mode_help>
            <Segmented
                label="Write mode"
                value=mode
                options=labelled(LoadMode::ALL, load_mode_label)
            />
        </Field>
        <Show when=move || has_key && mode.get() != LoadMode::Insert>
            <TextField
                label="Key"
                name="writer.target.key"
                value=as_names(part(target, |target| &mut target.key))
                placeholder="the primary key"
                help="The unique columns that tell rows apart, with commas between them."
            />
        </Show>
        <Advanced title="SQL before and after" is_set=has_sql>
            {list(
                "Before the load",
                "writer.target.pre_sql",
                part(target, |target| &mut target.pre_sql),
                "DELETE FROM @table WHERE day = '${bizdate}'",
                "Runs once all rows are read, so a failed read changes nothing.",
            )}
            {list(
                "After the load",
                "writer.target.post_sql",
                part(target, |target| &mut target.post_sql),
                "",
                "In both, `@table` stands for the target table.",
            )}
        </Advanced>
        <Advanced is_set>
            <Show when=move || mode.get() == LoadMode::Upsert>
                <TextField
                    label="Columns to update"
                    name="writer.target.update_columns"
                    value=as_names(part(target, |target| &mut target.update_columns))
                    placeholder="all that are mapped"
                />
            </Show>
            <TextField
                label="Default in place of NULL"
                name="writer.target.default_for_null"
                value=as_names(part(target, |target| &mut target.default_for_null))
                placeholder="no column"
                help="The columns in which NULL stands for the column's default, or `*` for all."
            />
            {list(
                "Session statement",
                "writer.target.session_sql",
                part(target, |target| &mut target.session_sql),
                "",
                "A `SET` that the connection runs first.",
            )}
        </Advanced>
    }
}
