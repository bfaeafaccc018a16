//! Kinds of data source that only their connector knows. Their settings travel as a form's values,
//! and the connector reads those into its own types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Result, Secret,
    access::{
        Access::Member,
        Permission::{Manage, View},
    },
    params::{Params, expand_text},
    source::{Connection, Credentials, Tunnel},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum FormValue {
    Flag(bool),
    Number(u64),
    Text(String),
    List(Vec<String>),
}

/// By each field's name. A field that is left out has its default.
pub type FormValues = BTreeMap<String, FormValue>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    pub value: String,
    pub label: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Text,
    Number,
    Flag,
    List,
    Choice(Vec<Choice>),
    /// Its value goes among the credentials.
    Secret,
}

/// A field counts only while another has one of these values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Condition {
    pub field: String,
    pub values: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FormField {
    pub name: String,
    pub label: String,
    pub help: String,
    pub input: Input,
    pub default: Option<FormValue>,
    pub example: String,
    pub required: bool,
    pub multiline: bool,
    /// Folded away until it is asked for.
    pub advanced: bool,
    pub when: Option<Condition>,
}

impl FormField {
    pub fn value<'a>(&'a self, values: &'a FormValues) -> Option<&'a FormValue> {
        values.get(&self.name).or(self.default.as_ref())
    }

    /// Whether its condition holds for these values of its form.
    pub fn applies(&self, form: &[Self], values: &FormValues) -> bool {
        let Some(Condition { field, values: wanted }) = &self.when else { return true };
        let value = form.iter().find(|it| it.name == *field).and_then(|it| it.value(values));
        matches!(value, Some(FormValue::Text(value)) if wanted.contains(&value.trim().to_lowercase()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Connector {
    /// Such as `mongodb`.
    pub name: String,
    pub label: String,
    pub example_url: String,
    /// What it has in place of a table, such as `Collection`.
    pub table_label: String,
    /// Whether it can be reached through an SSH tunnel.
    pub tunnels: bool,
    pub connection: Vec<FormField>,
    pub reading: Vec<FormField>,
    /// Absent if no stream can follow it.
    pub following: Option<Vec<FormField>>,
    /// Absent if no stream can deliver to it.
    pub receiving: Option<Vec<FormField>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectorConnection {
    /// The connector's name.
    pub connector: String,
    #[schema(value_type = BTreeMap<String, FormValue>)]
    pub settings: FormValues,
    /// For people. The server sets it.
    pub address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tunnel: Option<Box<Tunnel>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectorReader {
    /// The connector's name.
    pub connector: String,
    /// The data source's name.
    pub source: String,
    /// Or what the connector has in its place, such as a collection, a topic or a path.
    pub table: String,
    /// By name. An empty list means all.
    pub columns: Vec<String>,
    #[schema(value_type = BTreeMap<String, FormValue>)]
    pub settings: FormValues,
    /// The values of the `${name}` that its table and settings hold. A run sets them, and the
    /// connector fills them in, since only it knows how to escape them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
}

impl ConnectorReader {
    pub(crate) fn expand(&mut self, params: &Params) -> Result<()> {
        let texts = self.settings.values().flat_map(|value| match value {
            FormValue::Text(text) => std::slice::from_ref(text),
            FormValue::List(texts) => texts,
            FormValue::Flag(_) | FormValue::Number(_) => &[],
        });
        let texts: Vec<_> = texts.chain([&self.table]).collect();
        texts.iter().try_for_each(|text| expand_text(text, params).map(drop))?;
        let is_used = |name: &str| texts.iter().any(|text| text.contains(name));
        self.params = params.clone().into_iter().filter(|(name, _)| is_used(name)).collect();
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SplitUrl {
    pub connection: Connection,
    /// Those that the URL holds.
    pub credentials: Credentials,
}

endpoints! {
    /// Lists the connectors, each with the forms of its settings.
    Get "/workspaces/{workspace}/connectors" for Member(View);
    ListConnectors { workspace: String } -> Vec<Connector>;

    /// Splits a data source's URL into a connection and its secrets. Nothing is contacted or saved.
    Post "/workspaces/{workspace}/source-url" for Member(Manage);
    ReadSourceUrl { workspace: String, url: Secret } -> SplitUrl;
}
