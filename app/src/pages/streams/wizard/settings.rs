//! How a stream copies, keeps and alerts.

use headrace_api::{capture::LogPartition, stream::MAX_COPY_READERS};
use leptos::prelude::*;

use super::Form;
use crate::ui::{Bound, Card, Checkbox, Field, Select, TextInput};

pub fn view(Form { draft, is_new, .. }: Form) -> AnyView {
    let changes_only = Bound::new(
        move || draft.read().definition.changes_only,
        move |only| {
            let definition = &mut draft.write().definition;
            definition.changes_only = only;
            definition.daily_snapshot &= !only;
        },
    );
    let has_no_snapshot = Signal::derive(move || changes_only.get());
    let readers: Vec<_> = (1..=MAX_COPY_READERS).map(|it| (it, it.to_string())).collect();
    let sizes: Vec<_> =
        LogPartition::ALL.iter().map(|&it| (it, format!("One for each {it}"))).collect();
    let sizes_help = match is_new {
        true => "By commit time. A table keeps the size that it starts with.",
        false => "For the tables that are added from now on.",
    };
    view! {
        <div class="stack stream-form">
            <Card title="First snapshot">
                <div class="card-body stack">
                    <Checkbox
                        checked=changes_only
                        label="Changes only"
                        help="Skips the snapshot, so that a table holds only the rows that change from now on."
                    />
                    <div class="field-row">
                        <Field
                            label="Readers"
                            name="copy_readers"
                            help="Connections that read at once."
                        >
                            <Select
                                value=Bound::part(
                                    draft,
                                    |it| &it.definition.copy_readers,
                                    |it| &mut it.definition.copy_readers,
                                )
                                options=readers
                            />
                        </Field>
                        <Field
                            label="Limit in rows/s"
                            name="copy_rows_per_second"
                            help="Spares a busy source. Resyncs and verifications keep to it too."
                        >
                            <TextInput
                                value=Bound::part(
                                    draft,
                                    |it| &it.rows_per_second,
                                    |it| &mut it.rows_per_second,
                                )
                                placeholder="No limit"
                            />
                        </Field>
                    </div>
                </div>
            </Card>
            <Card title="Changes and history">
                <div class="card-body stack">
                    <div class="field-row">
                        <Field label="Log partitions" name="partition_by" help=sizes_help>
                            <Select
                                value=Bound::part(
                                    draft,
                                    |it| &it.definition.partition_by,
                                    |it| &mut it.definition.partition_by,
                                )
                                options=sizes
                            />
                        </Field>
                        <Field
                            label="Days of history"
                            name="history_days"
                            help="Older changes are deleted for good."
                        >
                            <TextInput
                                value=Bound::part(
                                    draft,
                                    |it| &it.history_days,
                                    |it| &mut it.history_days,
                                )
                                placeholder="For ever"
                            />
                        </Field>
                    </div>
                    <Checkbox
                        checked=Bound::part(
                            draft,
                            |it| &it.definition.daily_snapshot,
                            |it| &mut it.definition.daily_snapshot,
                        )
                        label="Take a daily snapshot"
                        help="Creates a workflow that writes each midnight's state into a dt partition. It needs the first snapshot."
                        disabled=has_no_snapshot
                    />
                    <Checkbox
                        checked=Bound::part(
                            draft,
                            |it| &it.definition.unfit_as_null,
                            |it| &mut it.definition.unfit_as_null,
                        )
                        label="Store unfit values as NULL"
                        help="A value that its type can't hold, such as the date 0000-00-00, is then counted. Otherwise it stops its table."
                    />
                </div>
            </Card>
            <Card
                title="Alerts"
                description="In production, also when the stream or a table stops."
            >
                <div class="card-body field-row">
                    <Field label="Lag in seconds" name="alert_lag_seconds">
                        <TextInput value=Bound::part(
                            draft,
                            |it| &it.lag_seconds,
                            |it| &mut it.lag_seconds,
                        ) />
                    </Field>
                    <Field label="Retained log in GB" name="alert_retained_bytes">
                        <TextInput value=Bound::part(
                            draft,
                            |it| &it.retained_gigabytes,
                            |it| &mut it.retained_gigabytes,
                        ) />
                    </Field>
                </div>
            </Card>
        </div>
    }
    .into_any()
}
