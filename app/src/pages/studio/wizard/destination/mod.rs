//! The second step: where to write.

mod columns;
mod database;
mod warehouse;

use headrace_api::{
    source::SourceKind,
    sync::{DatabaseTarget, FileMode, FileTarget, Target},
};
use leptos::prelude::*;

pub use self::warehouse::fit_partition;
use self::{columns::TargetColumns, database::DatabaseFields, warehouse::WarehouseFields};
use super::{
    Step,
    controls::{TextField, part},
    form::JobForm,
    format::{FormatFields, written_format},
    place::{Place, PlaceField, switch_kind},
    words::{file_mode_label, labelled},
};
use crate::ui::{Bound, Checkbox, Field, Fields, Segmented};

#[component]
pub fn DestinationStep(form: JobForm) -> impl IntoView {
    let place = Memo::new(move |_| place_of(&form.job.read().writer.target));
    let set_aside = StoredValue::new(Vec::new());
    let choose = move |place: Option<Place>| {
        let Some(place) = place else { return };
        form.change(|job| move_to(place, &mut job.writer.target, &mut set_aside.write_value()));
    };
    let fields = move || {
        let place = place.get();
        untrack(|| match (place, form.job.get().writer.target) {
            (None, _) => ().into_any(),
            (_, Target::Warehouse(_)) => view! { <WarehouseFields form /> }.into_any(),
            (_, Target::Mysql(_)) => view! { <DatabaseFields form has_key=false /> }.into_any(),
            (_, Target::Postgres(_)) => view! { <DatabaseFields form has_key=true /> }.into_any(),
            (_, Target::File(_)) => view! { <FileFields form /> }.into_any(),
            (_, Target::Stream(_)) => {
                let checked = form.bind(|job| match &mut job.writer.target {
                    Target::Stream(stream) => Some(&mut stream.print),
                    _ => None,
                });
                view! {
                    <Checkbox
                        checked
                        label="Show the first rows in the log"
                        help="The rows are counted, and then discarded."
                    />
                }
                .into_any()
            }
        })
    };
    view! {
        <div class="wizard-split">
            <Fields problem=form.problem_signal(Step::Destination) keep_focus=true>
                <PlaceField
                    form
                    label="Write to"
                    name="writer.target.source"
                    value=Bound::new(move || place.get(), choose)
                    takes=|kind| !matches!(kind, SourceKind::HttpFile | SourceKind::Connector)
                    others=&[Place::Folder, Place::Warehouse]
                />
                {fields}
            </Fields>
            <TargetColumns form />
        </div>
    }
}

fn place_of(target: &Target) -> Option<Place> {
    match (target.source(), target) {
        (Some(("", _)), _) => None,
        (Some((name, kind)), _) => Some(Place::Source(name.into(), kind)),
        (None, Target::File(_)) => Some(Place::Folder),
        (None, Target::Warehouse(_)) => Some(Place::Warehouse),
        (None, _) => Some(Place::Stream),
    }
}

fn move_to(place: Place, target: &mut Target, set_aside: &mut Vec<Target>) {
    let blank = match place {
        Place::Source(_, SourceKind::Mysql) => Target::Mysql(DatabaseTarget::default()),
        Place::Source(_, SourceKind::Postgres) => Target::Postgres(DatabaseTarget::default()),
        Place::Source(..) | Place::Folder => Target::File(Box::new(FileTarget {
            format: written_format(""),
            ..FileTarget::default()
        })),
        Place::Warehouse => Target::default(),
        Place::Uploads | Place::Stream => return,
    };
    switch_kind(target, blank, set_aside);
    match target {
        Target::Mysql(target) | Target::Postgres(target) => target.source = place.source_name(),
        Target::File(target) => {
            (target.store, target.source) = (place.store(), place.source_name())
        }
        Target::Warehouse(_) | Target::Stream(_) => {}
    }
}

#[component]
fn FileFields(form: JobForm) -> impl IntoView {
    let target = form.bind(|job| match &mut job.writer.target {
        Target::File(target) => Some(&mut **target),
        _ => None,
    });
    let path = Bound::new(
        move || target.get().path,
        move |path: String| {
            let mut changed = target.get_untracked();
            // A format that the user has set stays.
            if changed.format == written_format(&changed.path) {
                changed.format = written_format(&path);
            }
            target.set(FileTarget { path, ..changed });
        },
    );
    let mode = part(target, |target| &mut target.mode);
    let mode_help = Signal::derive(move || {
        match mode.get() {
            FileMode::Overwrite => "The old file goes once the new one is whole.",
            FileMode::Append => "The new file's name gets a unique ending.",
            FileMode::Refuse => "The run fails, and the file stays as it is.",
        }
        .to_owned()
    });
    view! {
        <TextField
            label="File path"
            name="writer.target.path"
            value=path
            placeholder="exports/orders_${bizdate}.csv"
            help="It may hold `${bizdate}`."
        />
        <Field label="If the file exists" name="writer.target.mode" help=mode_help>
            <Segmented
                label="If the file exists"
                value=mode
                options=labelled(FileMode::ALL, file_mode_label)
            />
        </Field>
        <div class="wizard-section">
            <h3>"Format"</h3>
        </div>
        <FormatFields
            format=part(target, |target| &mut target.format)
            path="writer.target.format"
            writes=true
        />
    }
}
