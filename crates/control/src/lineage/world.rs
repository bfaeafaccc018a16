//! The definitions that a workspace's code is planned against.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use headrace_api::{
    Env, Result, Uuid, capture::Facet, function::FunctionDefinition, job::TableRef,
    problem::OrInternal, table::TableDefinition,
};

use crate::{
    access::Scope,
    store::{Db, Row},
};

#[derive(Clone)]
pub(super) struct World {
    /// The environment whose code is planned.
    pub env: Env,
    pub schema: String,
    /// Those of both environments, by `schema.table`.
    pub tables: HashMap<String, Arc<Known>>,
    /// Each with its schema.
    pub functions: Vec<(String, FunctionDefinition)>,
    of_functions: u64,
}

pub(super) struct Known {
    pub table: TableRef,
    pub env: Env,
    /// The captured table whose name it is.
    pub capture: Option<(Uuid, Facet)>,
    /// Of its definition.
    fingerprint: u64,
}

pub(super) fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl World {
    pub async fn load(db: &mut Db, scope: &Scope, env: Env) -> Result<Self> {
        let known = |row: &Row| {
            let (env, text): (Env, String) = (row.get("env")?, row.get("definition")?);
            let definition = serde_json::from_str(&text).or_internal()?;
            let (id, schema) = (row.get("id")?, scope.schema(env));
            let table = TableRef { id, schema, definition, layout: 0 };
            let capture = row.get::<Option<_>>("capture_id")?.zip(row.get("facet")?);
            let (name, fingerprint) = (table.full_name(), fingerprint(&text));
            Ok((name, Arc::new(Known { table, env, capture, fingerprint })))
        };
        let tables = sql!(
            "SELECT id, env, definition, capture_id, facet FROM tables
             WHERE workspace_id = $1 AND dropped_at IS NULL",
            scope.id
        );
        let tables = tables.all(db, known).await?.into_iter().collect();
        let functions = sql!(
            "SELECT env, definition FROM sql_functions WHERE workspace_id = $1 ORDER BY env, name",
            scope.id
        );
        let function = |row: &Row| Ok((scope.schema(row.get("env")?), row.json("definition")?));
        let functions: Vec<(String, FunctionDefinition)> = functions.all(db, function).await?;
        let texts: Vec<_> = functions.iter().map(|(schema, it)| (schema, &it.ddl)).collect();
        let of_functions = fingerprint(&texts);
        Ok(Self { env, schema: scope.schema(env), tables, functions, of_functions })
    }

    /// Gives a table another definition, or adds it. Tells whether that changes anything.
    pub fn define(&mut self, schema: &str, mut definition: TableDefinition) -> Result<bool> {
        let name = format!("{schema}.{}", definition.name);
        let known = self.tables.get(&name);
        // Code knows no ids, so a table that is made anew has the same columns by their names.
        known.inspect(|known| definition.continue_from(&known.table.definition));
        let fingerprint = fingerprint(&serde_json::to_string(&definition).or_internal()?);
        if known.is_some_and(|known| known.fingerprint == fingerprint) {
            return Ok(false);
        }
        let id = known.map_or_else(Uuid::now_v7, |known| known.table.id);
        let table = TableRef { id, schema: schema.into(), definition, layout: 0 };
        let known = Known { table, env: self.env, capture: None, fingerprint };
        self.tables.insert(name, Arc::new(known));
        Ok(true)
    }

    /// Is the same wherever planning gets the same answers about these tables.
    pub fn fingerprint_of(&self, consulted: &[String]) -> u64 {
        let answers = consulted.iter().map(|name| self.tables.get(name).map(|it| it.fingerprint));
        fingerprint(&(self.of_functions, Vec::from_iter(answers)))
    }

    /// The `schema.table` of a bare name.
    pub fn qualified(&self, table: &str) -> String {
        format!("{}.{table}", self.schema)
    }
}
