//! How much of a check someone may see. Everyone in the workspace sees its verdicts.

use std::collections::{BTreeMap, HashMap, hash_map};

use headrace_api::{
    ProblemKind, Result, Uuid,
    access::Permission,
    job::Sight,
    mask::MaskMethod,
    quality::{Check, OffenderColumn, Offenders, RuleResult, Test, Verdict},
};

use super::record::{Found, Record, Sample};
use crate::{access::Permit, catalog::Entry, grants, masks, store::Db};

pub(super) async fn sight_if_any(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
) -> Result<Option<Sight>> {
    match grants::sight(db, permit, table).await {
        Err(problem) if problem.kind == ProblemKind::Forbidden => Ok(None),
        other => other.map(Some),
    }
}

/// A table as it is now.
struct Seen {
    table: Entry,
    masks: BTreeMap<String, MaskMethod>,
    /// Absent if the viewer may not read it.
    sight: Option<Sight>,
}

impl Seen {
    fn name_of(&self, column: Uuid) -> Option<&str> {
        self.table
            .definition
            .all_columns()
            .find(|it| it.id == Some(column))
            .map(|it| it.name.as_str())
    }

    /// Today's names of a check's columns. None if one has been dropped, with whatever guarded it.
    fn now_named(&self, record: &Record, columns: &[String]) -> Option<Vec<&str>> {
        columns.iter().map(|name| self.name_of(*record.facts.columns.get(name)?)).collect()
    }

    fn shows<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> bool {
        let shows = |sight: &Sight| {
            sight.row_filter.is_none() && !columns.into_iter().any(|name| sight.withholds(name))
        };
        self.sight.as_ref().is_some_and(shows)
    }
}

pub(super) struct Viewer<'a> {
    /// Absent for a log or an alert, which anyone may come to read.
    permit: Option<&'a Permit>,
    /// None for a table of which nothing can be shown.
    tables: HashMap<Uuid, Option<Seen>>,
}

impl<'a> Viewer<'a> {
    pub fn new(permit: &'a Permit) -> Self {
        Self { permit: Some(permit), tables: HashMap::new() }
    }

    pub fn anyone() -> Self {
        Self { permit: None, tables: HashMap::new() }
    }

    /// Looks up the tables that a check has to do with. Call it before the others.
    pub async fn meet(&mut self, db: &mut Db, record: &Record) -> Result<()> {
        let read = record.results.iter().flat_map(|found| found.tables_read.iter().copied());
        for id in Vec::from_iter(read.chain([record.table])) {
            let hash_map::Entry::Vacant(place) = self.tables.entry(id) else { continue };
            let mut seen = None;
            // A table that is yet to be created lacks the policies that it would take over.
            if let Some(table) = Entry::load(db, id).await?
                && (table.versions > 0 || !grants::traces::is_guarded(db, table.workspace).await?)
            {
                let masks = masks::of_table(db, &table, &table.definition).await?;
                let sight = match self.permit {
                    Some(permit) => sight_if_any(db, permit, &table).await?,
                    None => None,
                };
                seen = Some(Seen { table, masks, sight });
            }
            place.insert(seen);
        }
        Ok(())
    }

    fn is_admin(&self) -> bool {
        self.permit.is_some_and(|permit| permit.has(Permission::Manage))
    }

    fn seen(&self, table: Uuid) -> Option<&Seen> {
        self.tables.get(&table)?.as_ref()
    }

    /// Whether the viewer sees, in the clear and in every row, these columns of the checked table.
    fn reads_columns(&self, record: &Record, columns: &[String]) -> bool {
        let own = self.seen(record.table);
        self.is_admin()
            || own.is_some_and(|own| own.now_named(record, columns).is_some_and(|it| own.shows(it)))
    }

    /// The same for all that a rule has looked at.
    fn reads(&self, record: &Record, found: &Found) -> bool {
        let test = &found.result.rule.test;
        let reads_other = |other: &Seen| match test {
            Test::Reference { table, table_columns, .. }
                if *table == other.table.definition.name
                    && table_columns
                        .iter()
                        .all(|it| other.table.definition.all_columns().any(|c| c.name == *it)) =>
            {
                other.shows(table_columns.iter().map(String::as_str))
            }
            _ => other.sight.as_ref().is_some_and(Sight::is_clear),
        };
        let mut others = found.tables_read.iter().map(|&id| self.seen(id));
        self.is_admin()
            || (self.reads_columns(record, test.columns())
                && others.all(|it| it.is_some_and(reads_other)))
    }

    /// A number of rows is no more of a secret than a table's size, unless a policy bears on it.
    fn counts(&self, record: &Record, columns: &[String]) -> bool {
        let counts = |own: &Seen| {
            own.now_named(record, columns).is_some_and(|names| {
                let is_masked = names.iter().any(|&name| own.masks.contains_key(name));
                !is_masked && (own.sight.is_none() || own.shows(names))
            })
        };
        self.is_admin() || self.seen(record.table).is_some_and(counts)
    }

    pub fn result(&self, record: &Record, found: &Found) -> RuleResult {
        let mut result = found.result.clone();
        let test = &result.rule.test;
        let is_count = !matches!(test, Test::Sql { .. } | Test::Change { column: Some(_), .. });
        let reads = self.reads(record, found);
        result.has_offenders &= reads && record.has_offenders;
        let is_shown = reads || (is_count && self.counts(record, test.columns()));
        if !is_shown {
            result.value = None;
            if matches!(result.verdict, Verdict::Passed | Verdict::Failed) {
                result.summary = "Its measure is only for those who may read the values.".into();
            }
        }
        result
    }

    pub fn check(&self, record: &Record) -> Result<Check> {
        let facts = &record.facts;
        let shows_labels = self.reads_columns(record, &facts.levels);
        Ok(Check {
            id: record.id,
            table: record.table_name.clone(),
            at: record.at,
            state: record.state.parse()?,
            batch: record.batch,
            writer: facts.writer.clone(),
            partitions: if shows_labels { facts.labels.clone() } else { Vec::new() },
            partition_count: facts.partition_count,
            rows: self.counts(record, &[]).then_some(facts.rows),
            results: record.results.iter().map(|found| self.result(record, found)).collect(),
        })
    }

    /// Which rows offend tells about the rule's columns, so those have to be clear. Of the others,
    /// a masked one is emptied, and a hidden or dropped one is left out.
    pub fn offenders(&self, record: &Record, found: &Found, sample: Sample) -> Offenders {
        if !self.reads(record, found) {
            let why = "The rule looks at values or rows that are masked or withheld from you.";
            return Offenders { withheld: Some(why.into()), ..Offenders::default() };
        }
        let own = self.seen(record.table).filter(|_| !self.is_admin());
        let is_query = matches!(found.result.rule.test, Test::Sql { .. });
        let column = |(name, id): (String, Option<Uuid>)| {
            let Some(own) = own.filter(|_| !is_query) else {
                return Some(OffenderColumn { name, masked: false });
            };
            let (name, sight) = (own.name_of(id?)?, own.sight.as_ref()?);
            let masked = sight.masks.contains_key(name);
            (!sight.hidden.contains(name)).then(|| OffenderColumn { name: name.into(), masked })
        };
        let columns = Vec::from_iter(sample.columns.into_iter().map(column));
        let row = |values: Vec<Option<String>>| {
            let cells = values.into_iter().zip(&columns);
            cells
                .filter_map(|(value, column)| {
                    column.as_ref().map(|it| value.filter(|_| !it.masked))
                })
                .collect()
        };
        let rows = sample.rows.into_iter().map(row).collect();
        Offenders { columns: columns.into_iter().flatten().collect(), rows, withheld: None }
    }
}

/// A sentence for each of the failed rules that `wanted` picks, fit for a log or an alert.
pub(super) async fn failures(
    db: &mut Db,
    record: &Record,
    wanted: fn(&RuleResult) -> bool,
) -> Result<Vec<String>> {
    let failed = Vec::from_iter(
        record.results.iter().filter(|it| it.result.verdict.is_failure() && wanted(&it.result)),
    );
    let mut anyone = Viewer::anyone();
    if !failed.is_empty() {
        anyone.meet(db, record).await?;
    }
    let said = |found| {
        let RuleResult { rule, summary, .. } = anyone.result(record, found);
        format!(
            "`{}` fails the {} rule `{}`: {summary}",
            record.table_name, rule.strength, rule.name
        )
    };
    Ok(failed.into_iter().map(said).collect())
}
