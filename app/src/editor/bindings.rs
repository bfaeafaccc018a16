//! What `app/assets/editor.ts` exports.

use headrace_api::{
    Problem, Result, function::BuiltInFunction, problem::Position, table::TableDefinition,
};
use js_sys::Promise;
use leptos::prelude::document;
use serde::{Serialize, Serializer};
use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = import)]
    fn import_module(url: &str) -> Promise;

    pub type Module;

    #[wasm_bindgen(method)]
    pub fn mount(
        this: &Module,
        parent: &HtmlElement,
        options_json: &str,
        on_change: JsValue,
        on_select: JsValue,
        on_run: JsValue,
    ) -> Editor;

    #[derive(Clone)]
    pub type Editor;

    #[wasm_bindgen(method, js_name = setText)]
    pub fn set_text(this: &Editor, text: &str);

    #[wasm_bindgen(method)]
    pub fn insert(this: &Editor, text: &str);

    #[wasm_bindgen(method, js_name = toRun)]
    pub fn to_run(this: &Editor, statement_only: bool) -> String;

    #[wasm_bindgen(method, js_name = setVocabulary)]
    pub fn set_vocabulary(this: &Editor, json: &str);

    #[wasm_bindgen(method, js_name = setValues)]
    pub fn set_values(this: &Editor, json: &str);

    #[wasm_bindgen(method)]
    pub fn underline(this: &Editor, mistakes_json: &str, reveal: bool);

    #[wasm_bindgen(method)]
    pub fn destroy(this: &Editor);
}

/// Fetches the editor's code, which only the pages that show code need.
pub async fn load() -> Result<Module> {
    let failed = || {
        Problem::unavailable("The editor could not be loaded.")
            .fix("Check your connection, then reload the page.")
    };
    let meta = document().query_selector("meta[name=editor-script]").ok().flatten();
    let url = meta.and_then(|meta| meta.get_attribute("content")).ok_or_else(failed)?;
    import_module(&url).await.map(JsCast::unchecked_into).map_err(|_| failed())
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    Sql,
    Json,
    Shell,
    Python,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub text: String,
    pub language: Language,
    pub label: &'static str,
    pub placeholder: &'static str,
    pub read_only: bool,
    pub autofocus: bool,
    pub memory: Option<String>,
}

#[derive(Serialize)]
pub struct Mistake {
    line: u32,
    column: u32,
    message: String,
}

impl Mistake {
    pub fn of(problem: &Problem) -> Option<Self> {
        let Position { line, column } = problem.position?;
        let message = Problem { position: None, ..problem.clone() }.to_string().replace('`', "");
        Some(Self { line, column, message })
    }
}

/// The names that an editor completes.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Vocabulary {
    /// The name that qualifies these tables.
    pub schema: String,
    #[serde(serialize_with = "for_completion")]
    pub tables: Vec<TableDefinition>,
    pub functions: Vec<BuiltInFunction>,
}

fn for_completion<S: Serializer>(tables: &[TableDefinition], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(tables.iter().map(Table::from))
}

#[derive(Serialize)]
struct Table<'a> {
    name: &'a str,
    kind: &'static str,
    comment: &'a str,
    columns: Vec<Column<'a>>,
}

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    spelling: String,
    #[serde(rename = "type")]
    column_type: String,
    comment: &'a str,
}

impl<'a> From<&'a TableDefinition> for Table<'a> {
    fn from(table: &'a TableDefinition) -> Self {
        let columns = table.all_columns().map(|column| Column {
            name: &column.name,
            spelling: column.sql_name(),
            column_type: column.column_type.to_string(),
            comment: &column.comment,
        });
        let kind = if table.view.is_some() { "view" } else { "table" };
        Self { name: &table.name, kind, comment: &table.comment, columns: columns.collect() }
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain structs are JSON")
}
