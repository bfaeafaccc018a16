//! Setting a mask, and taking one away.

use std::collections::HashSet;

use headrace_api::{
    mask::{ColumnMask, LiftMask, MaskMethod, RemoveMask, SetMask},
    table::{Column, ColumnType, GetTable, TablePair},
};
use leptos::prelude::*;

use super::{Ending, terms::required};
use crate::{
    client::{use_action, use_load},
    ui::{
        Bound, Button, ConfirmDialog, Dialog, DialogActions, Field, Form, Prose, Select, TextInput,
        Variant, use_workspace,
    },
};

pub fn method_words(method: MaskMethod) -> String {
    match method {
        MaskMethod::KeepEnds { first, last } => format!("Keep the first {first} and last {last}"),
        other => other.label().into(),
    }
}

#[component]
pub fn MethodFields(
    #[prop(into)] value: Bound<MaskMethod>,
    /// The path that a problem's `field` has for the method.
    #[prop(into)]
    name: String,
    /// Only the methods that fit it are offered.
    #[prop(optional, into)]
    column_type: Signal<Option<ColumnType>>,
) -> impl IntoView {
    let word = Bound::new(
        move || value.get().word(),
        move |word: &'static str| value.set(word.parse().unwrap_or_default()),
    );
    let options = Memo::new(move |_| {
        let fits = |it: &&MaskMethod| column_type.get().is_none_or(|kind| it.fits(&kind));
        let fitting = MaskMethod::ALL.iter().filter(fits);
        fitting.map(|it| (it.word(), it.label().to_owned())).collect::<Vec<_>>()
    });
    let help = Signal::derive(move || Some(format!("{}.", value.get().description())));
    let keeps_ends = Memo::new(move |_| matches!(value.get(), MaskMethod::KeepEnds { .. }));
    let ends = move || {
        let (first, last) = (end("First characters", 0, value), end("Last characters", 1, value));
        view! { <div class="field-row">{first} {last}</div> }
    };
    view! {
        <Field label="Method" name help>
            <Select value=word options />
        </Field>
        {move || keeps_ends.get().then(|| untrack(ends))}
    }
    .into_any()
}

/// How many characters stay at the start (0) or at the end (1).
fn end(label: &'static str, which: usize, method: Bound<MaskMethod>) -> AnyView {
    let ends = move || match method.get() {
        MaskMethod::KeepEnds { first, last } => [first, last],
        _ => [0, 0],
    };
    let set = move |text: String| {
        let mut ends = untrack(ends);
        ends[which] = if text.is_empty() { 0 } else { text.parse().unwrap_or(ends[which]) };
        method.set(MaskMethod::KeepEnds { first: ends[0], last: ends[1] });
    };
    let value = Bound::new(move || ends()[which].to_string(), set);
    view! {
        <Field label>
            <TextInput value attr:inputmode="numeric" />
        </Field>
    }
    .into_any()
}

#[derive(Clone, Default)]
pub(super) struct MaskDraft {
    pub table: String,
    /// Empty until it is chosen.
    pub column: String,
    pub method: MaskMethod,
}

/// Those of both environments, each name once. A partition column can't be masked.
fn columns_of(pair: &TablePair) -> Vec<Column> {
    let mut names = HashSet::new();
    let all = pair.prod.iter().chain(&pair.dev).flat_map(|table| &table.definition.columns);
    all.filter(|column| names.insert(&column.name)).cloned().collect()
}

#[component]
pub(super) fn MaskDialog(draft: MaskDraft, ending: Ending) -> impl IntoView {
    let (workspace, title) = (use_workspace(), format!("Mask a column of {}", draft.table));
    let (column, method) = (RwSignal::new(draft.column), RwSignal::new(draft.method));
    let table = StoredValue::new(draft.table);
    let pair = use_load(move || GetTable { workspace: workspace.name(), table: table.get_value() });
    let columns = Memo::new(move |_| pair.with(columns_of).unwrap_or_default());
    let options = Memo::new(move |_| {
        let option = |it: &Column| (it.name.clone(), format!("{} · {}", it.name, it.column_type));
        columns.read().iter().map(option).collect::<Vec<_>>()
    });
    let column_type = Memo::new(move |_| {
        Some(columns.read().iter().find(|it| it.name == *column.read())?.column_type.clone())
    });
    Effect::new(move || {
        if let Some(kind) = column_type.get() {
            method.update(|it| *it = it.fitted(&kind));
        }
    });
    let set = use_action::<SetMask>(move |_| {
        ending.done.run(format!("Masked `{}.{}`.", table.get_value(), column.get()));
    });
    let submit = move || {
        set.try_send(required(column, "column", "Choose a column.").map(|column| SetMask {
            workspace: workspace.name(),
            table: table.get_value(),
            column,
            method: method.get(),
        }));
    };
    view! {
        <Dialog title on_close=ending.close>
            <Form on_submit=submit problem=set.problem()>
                <Field label="Column" name="column" problem=Signal::derive(move || pair.problem())>
                    <Select value=column options />
                </Field>
                <MethodFields value=method name="method" column_type />
                <p class="muted">
                    "It holds at once in both environments, and for the columns derived from this \
                     one. Stored values don't change. Exports of the column stop until an admin \
                     chooses clear or masked."
                </p>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=set.pending()>
                        "Set mask"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

/// Removes a column's own mask, lifts an inherited one, or restores one that was lifted.
#[component]
pub(super) fn UnmaskDialog(mask: ColumnMask, ending: Ending) -> impl IntoView {
    let ColumnMask { table, column, inherited_from, lifted, .. } = mask;
    let (name, lifts) = (format!("{table}.{column}"), inherited_from.is_some() && !lifted);
    let (verb, done, text) = match inherited_from {
        _ if lifted => ("Restore", "Restored", format!("`{name}` inherits its mask again.")),
        Some(origin) => (
            "Lift",
            "Lifted",
            format!(
                "`{name}` derives from `{origin}`. Whoever reads the table will see its clear \
                 values, so lift the mask only if those give nothing away."
            ),
        ),
        None => (
            "Remove",
            "Removed",
            format!(
                "Unless they inherit another mask, `{name}` and the columns derived from it will \
                 show their clear values to whoever reads them."
            ),
        ),
    };
    let done = StoredValue::new(format!("{done} the mask of `{name}`."));
    let finish = move |_| ending.done.run(done.get_value());
    let (lift, remove) = (use_action::<LiftMask>(finish), use_action::<RemoveMask>(finish));
    let workspace = use_workspace();
    let on_confirm = move || {
        let (workspace, table, column) = (workspace.name(), table.clone(), column.clone());
        match lifts {
            true => lift.send(LiftMask { workspace, table, column }),
            false => remove.send(RemoveMask { workspace, table, column }),
        }
    };
    let (busy, problem) = match lifts {
        true => (lift.pending(), lift.problem()),
        false => (remove.pending(), remove.problem()),
    };
    view! {
        <ConfirmDialog
            title=format!("{verb} the mask of {name}?")
            action=format!("{verb} mask")
            variant=if lifted { Variant::Primary } else { Variant::Danger }
            busy
            problem
            on_confirm
            on_close=ending.close
        >
            <Prose text />
        </ConfirmDialog>
    }
    .into_any()
}
