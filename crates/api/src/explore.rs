//! Finding a table, and learning what is in it.

use std::{cmp::Reverse, collections::HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env,
    access::{
        Access::{ByEnv, Member},
        Activity::ReadGranted,
        Permission::View,
    },
    table::{Column, ColumnType, TableDefinition},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableHit {
    pub name: String,
    pub comment: String,
    /// Those whose name or comment has one of the words.
    pub columns: Vec<Column>,
}

/// The words that a search is for, in any case, width or language.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(words: &str) -> Self {
        Self(folded(words).split_whitespace().map(String::from).collect())
    }

    /// The tables that have every word, the best first. A name is listed once.
    pub fn among<'a>(
        &self,
        tables: impl IntoIterator<Item = &'a TableDefinition>,
    ) -> Vec<TableHit> {
        let mut hits: Vec<_> = tables.into_iter().filter_map(|table| self.hit(table)).collect();
        hits.sort_by_cached_key(|(score, hit)| (Reverse(*score), hit.name.clone()));
        let mut listed = HashSet::new();
        hits.into_iter().map(|(_, hit)| hit).filter(|hit| listed.insert(hit.name.clone())).collect()
    }

    fn hit(&self, table: &TableDefinition) -> Option<(u32, TableHit)> {
        let (name, comment) = (folded(&table.name), folded(&table.comment));
        let best = |word: &String| (10 * closeness(&name, word)).max(3 * closeness(&comment, word));
        let mut scores: Vec<_> = self.0.iter().map(best).collect();
        let mut columns = Vec::new();
        for column in table.all_columns().filter(|_| !self.0.is_empty()) {
            let (name, comment, mut is_hit) =
                (folded(&column.name), folded(&column.comment), false);
            for (word, score) in self.0.iter().zip(&mut scores) {
                let own = (2 * closeness(&name, word)).max(closeness(&comment, word));
                (*score, is_hit) = (own.max(*score), is_hit || own > 0);
            }
            columns.extend(is_hit.then(|| column.clone()));
        }
        let hit = || TableHit { name: table.name.clone(), comment: table.comment.clone(), columns };
        (!scores.contains(&0)).then(|| (scores.iter().sum(), hit()))
    }
}

/// Whether the word is all of the text (4), a word of it (2), a part of one (1) or not in it (0).
fn closeness(text: &str, word: &str) -> u32 {
    match text {
        _ if !text.contains(word) => 0,
        _ if text == word => 4,
        _ if text.split(|c: char| !c.is_alphanumeric()).any(|part| part == word) => 2,
        _ => 1,
    }
}

/// In lower case, and with the full-width letters of East Asian keyboards as ASCII.
fn folded(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from((u32::from(c) - u32::from('！')) as u8 + b'!'),
        _ => c,
    };
    text.chars().map(narrow).flat_map(char::to_lowercase).collect()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableProfile {
    pub version: u64,
    pub rows: u64,
    pub columns: Vec<ColumnProfile>,
}

/// Values are text, as in a result, and are cut after 200 characters. NaN and the infinities have
/// bars of their own, and no part in `min`, `max` and `mean`. A nested column has only `nulls`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnProfile {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    pub nulls: u64,
    pub distinct: Option<u64>,
    pub distinct_is_estimate: bool,
    pub min: Option<String>,
    pub max: Option<String>,
    pub mean: Option<String>,
    pub histogram: Vec<Bar>,
}

/// The rows that have one value, or a value from `from` up to but not including `to`. A column's
/// last range includes its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bar {
    pub from: String,
    pub to: Option<String>,
    pub rows: u64,
}

endpoints! {
    /// Finds the tables that have every word in their name, columns or comments, the best first.
    Get "/workspaces/{workspace}/table-search" for Member(View);
    SearchTables {
        workspace: String,
        /// Without any, every table is found.
        #[serde(default)]
        words: String,
    } -> Vec<TableHit>;

    /// Reads a table, and sums up each column.
    Post "/workspaces/{workspace}/envs/{env}/tables/{table}/profile" for ByEnv(ReadGranted);
    ProfileTable {
        workspace: String,
        env: Env,
        table: String,
        /// Only the partition with these values.
        partition: Option<Vec<String>>,
    } -> TableProfile;
}
