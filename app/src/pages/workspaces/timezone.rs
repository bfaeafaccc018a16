//! Time zones, as the browser knows them.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::ui::{Field, TextInput};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Intl, js_name = supportedValuesOf)]
    fn supported_values_of(key: &str) -> Vec<String>;

    /// An `Intl.DateTimeFormat`, and also its options.
    type Format;

    #[wasm_bindgen(js_namespace = Intl, js_name = DateTimeFormat)]
    fn default_format() -> Format;

    #[wasm_bindgen(method, js_name = resolvedOptions)]
    fn options(this: &Format) -> Format;

    #[wasm_bindgen(method, getter, js_name = timeZone)]
    fn timezone(this: &Format) -> Option<String>;
}

pub(super) fn browser_timezone() -> Option<String> {
    default_format().options().timezone().filter(|zone| zone != "Etc/Unknown")
}

#[component]
pub fn TimezoneField(value: RwSignal<String>, #[prop(optional)] disabled: bool) -> impl IntoView {
    let zones = RwSignal::new(Vec::new());
    Effect::new(move || zones.set(supported_values_of("timeZone")));
    let option = |zone: String| view! { <option value=zone></option> };
    view! {
        <Field label="Time zone" name="timezone" help="`${bizdate}` is yesterday in this zone.">
            <TextInput value disabled attr:list="timezones" />
            <datalist id="timezones">
                {move || zones.get().into_iter().map(option).collect_view()}
            </datalist>
        </Field>
    }
}
