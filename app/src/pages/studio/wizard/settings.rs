//! The fourth step: how to run.

use headrace_api::{source::SourceKind, sync::MAX_CONCURRENCY, words::count};
use leptos::prelude::*;

use super::{Step, form::JobForm};
use crate::ui::{Field, Fields, Select};

#[component]
pub fn SettingsStep(form: JobForm) -> impl IntoView {
    let value = form.bind(|job| Some(&mut job.concurrency));
    let fixed =
        (1..=MAX_CONCURRENCY).map(|readers| (Some(readers), count(readers.into(), "reader")));
    let options: Vec<_> =
        [(None, "One reader for each core".into())].into_iter().chain(fixed).collect();
    let help = match form.job.read_untracked().reader.kind() {
        SourceKind::Mysql => {
            "The most connections that read at once. Fewer are gentler on the source."
        }
        SourceKind::HttpFile => "A file is one download, whatever is set here.",
    };
    view! {
        <div class="wizard-split">
            <Fields problem=form.problem_signal(Step::Settings)>
                <Field label="Concurrency" name="concurrency" help>
                    <Select value options />
                </Field>
            </Fields>
        </div>
    }
}
