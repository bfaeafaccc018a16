//! The workspace's wall clock.

use chrono::{NaiveDateTime, SubsecRound, TimeDelta};
use headrace_api::Timestamp;
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue, prelude::wasm_bindgen};

use super::use_workspace;

/// Zones change their offsets only at whole quarters of an hour.
const QUARTER_SECONDS: i64 = 900;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = Date)]
    type ZonedDate;

    /// Unlike the binding in `js_sys`, this survives a zone that the browser doesn't know.
    #[wasm_bindgen(method, catch, js_class = Date, js_name = toLocaleString)]
    fn text_in(this: &ZonedDate, locale: &str, options: &JsValue) -> Result<String, JsValue>;
}

#[derive(Clone, Copy)]
pub struct Zone {
    /// Set in the browser, which knows the zones' rules.
    name: RwSignal<Option<String>>,
    /// The quarter of an hour that was asked about last, and its offset.
    last: StoredValue<Option<(i64, TimeDelta)>>,
}

pub fn use_zone() -> Zone {
    let (workspace, name) = (use_workspace(), RwSignal::new(None));
    Effect::new(move || name.set(Some(workspace.get().timezone)));
    Zone { name, last: StoredValue::new(None) }
}

impl Zone {
    /// To the second. Absent on the server.
    pub fn wall_clock(self, at: Timestamp) -> Option<NaiveDateTime> {
        let (name, utc) = (self.name.get()?, at.naive_utc().trunc_subsecs(0));
        let quarter = at.timestamp().div_euclid(QUARTER_SECONDS);
        if let Some((_, offset)) = self.last.get_value().filter(|(last, _)| *last == quarter) {
            return Some(utc + offset);
        }
        let options = js_sys::JSON::parse(&serde_json::json!({ "timeZone": name }).to_string());
        let date: ZonedDate =
            js_sys::Date::new(&(at.timestamp_millis() as f64).into()).unchecked_into();
        // Swedish writes times as ISO does.
        let text = date.text_in("sv-SE", &options.ok()?).ok()?;
        let wall = NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S").ok()?;
        self.last.set_value(Some((quarter, wall - utc)));
        Some(wall)
    }

    /// "2027-01-31 08:00:00". The server gives UTC, and says so.
    pub fn text(self, at: Timestamp) -> String {
        self.wall_clock(at).map_or_else(|| at.trunc_subsecs(0).to_string(), |it| it.to_string())
    }
}
