//! The data source to follow, and the stream's name.

use headrace_api::{connector::FormValues, source::Source};
use leptos::prelude::*;

use super::Form;
use crate::{
    pages::sync::SourceField,
    ui::{Bound, Field, SettingsForm, TextInput},
};

pub fn view(form: Form) -> AnyView {
    let Form { draft, is_new, sources, picker, .. } = form;
    let takes =
        Callback::new(move |it: Source| form.settings_of(&it, |it| &it.following).is_some());
    let choose = move |source: String| {
        let mut draft = draft.write();
        if draft.name.is_empty() || draft.name == draft.definition.source {
            draft.name.clone_from(&source);
        }
        (draft.definition.source, draft.definition.settings) = (source, FormValues::new());
    };
    let value = Bound::new(move || draft.read().definition.source.clone(), choose);
    let fields =
        Memo::new(move |_| form.settings_of(&form.source(&value.get())?, |it| &it.following));
    let values = Bound::part(draft, |it| &it.definition.settings, |it| &mut it.definition.settings);
    let settings = move |fields| view! { <SettingsForm fields values path="settings." /> };
    let fixed = (!is_new).then_some("A stream keeps its data source.");
    view! {
        <div class="stack stream-form">
            <SourceField sources takes value catalog=picker.catalog fixed />
            {move || fields.get().map(settings)}
            <Field
                label="Name"
                name="name"
                help="Letters, digits, `_` and `-`. It can't be changed later."
            >
                <TextInput
                    value=Bound::part(draft, |it| &it.name, |it| &mut it.name)
                    mono=true
                    disabled=!is_new
                />
            </Field>
        </div>
    }
    .into_any()
}
