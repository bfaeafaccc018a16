//! Which column of production each column of development is compared with.

use headrace_api::{
    Problem, Result, Uuid,
    diff::{DiffColumn, DiffWork, LeftOut, Omission},
    table::{Change, Column},
};

use super::{Input, canonical::Value};

pub(super) struct Pair {
    pub column: DiffColumn,
    pub dev: Value,
    pub prod: Value,
}

pub(super) struct Pairing {
    pub schema: Vec<Change>,
    /// The key's come first.
    pub pairs: Vec<Pair>,
    pub left_out: Vec<LeftOut>,
}

impl Pairing {
    /// Columns are matched as a commit to production would match them, so a renamed one is found.
    pub fn new(dev: &Input, prod: &Input, work: &DiffWork) -> Result<Self> {
        let (mut after, mut before) = (dev.definition.clone(), prod.definition.clone());
        for column in before.all_columns_mut() {
            column.id.get_or_insert_with(Uuid::now_v7);
        }
        after.continue_from(&before);
        let schema = before.changes_to(&after);
        let mut pairing = Self { schema, pairs: Vec::new(), left_out: Vec::new() };
        let varies = |input: &Input, column: &Column| !input.fixed.contains(&column.name);
        for new in after.all_columns().filter(|new| varies(dev, new)) {
            match before.all_columns().find(|old| old.id == new.id) {
                None => pairing.leave_out(new, Omission::OnlyInDev),
                Some(old) => match pair(dev, new, prod, old) {
                    Some(pair) => pairing.pairs.push(pair),
                    None => pairing.leave_out(new, Omission::Withheld),
                },
            }
        }
        for old in before.all_columns().filter(|old| varies(prod, old)) {
            if !after.all_columns().any(|new| new.id == old.id) {
                pairing.leave_out(old, Omission::OnlyInProd);
            }
        }
        if pairing.pairs.is_empty() {
            let name = &after.name;
            return Err(Problem::invalid(format!(
                "`{name}` has no column that you can read in both environments."
            ))
            .fix("Compare the definitions instead, or ask for access to its columns."));
        }
        match pairing.key(dev, &work.key) {
            Ok(key) => pairing.lead_with(&key),
            Err(_) if work.key_is_optional => {}
            Err(problem) => return Err(problem.field("key")),
        }
        Ok(pairing)
    }

    fn leave_out(&mut self, column: &Column, why: Omission) {
        self.left_out.push(LeftOut { name: column.name.clone(), why });
    }

    fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|pair| pair.column.name == name)
    }

    /// A key tells rows apart within a partition, so across partitions their columns lead it.
    fn key(&self, dev: &Input, chosen: &[String]) -> Result<Vec<String>> {
        if let Some(name) = chosen.iter().find(|it| !self.has(it) && !dev.fixed.contains(it)) {
            let why = self.left_out.iter().find(|it| it.name == *name).map(|it| it.why);
            let cause = match why {
                Some(Omission::OnlyInDev) => "only development has it",
                Some(Omission::OnlyInProd) => "only production has it",
                Some(Omission::Withheld) => "it is masked or hidden for you",
                None => "the table has no such column in development",
            };
            return Err(Problem::invalid(format!("`{name}` can't be part of the key: {cause}."))
                .fix("Choose other columns, or compare whole rows.")
                .suggest(name, self.pairs.iter().map(|pair| pair.column.name.as_str())));
        }
        let levels = dev.definition.partition_columns.iter().map(|level| &level.name);
        let levels = levels.filter(|_| !chosen.is_empty());
        Ok(levels.chain(chosen).cloned().collect())
    }

    fn lead_with(&mut self, key: &[String]) {
        let place = |pair: &Pair| key.iter().position(|name| *name == pair.column.name);
        self.pairs.iter_mut().for_each(|pair| pair.column.is_key = place(pair).is_some());
        self.pairs.sort_by_key(|pair| place(pair).unwrap_or(usize::MAX));
    }
}

/// Masked values can't tell equal from unequal: even a hash has a key of its own in each environment.
fn pair(dev: &Input, new: &Column, prod: &Input, old: &Column) -> Option<Pair> {
    if dev.masked.contains(&new.name) || prod.masked.contains(&old.name) {
        return None;
    }
    let (name, column_type) = (new.name.clone(), new.column_type.clone());
    Some(Pair {
        dev: dev.columns.get(&new.name)?.clone(),
        prod: prod.columns.get(&old.name)?.clone(),
        column: DiffColumn { name, column_type, is_key: false, changed: 0 },
    })
}
