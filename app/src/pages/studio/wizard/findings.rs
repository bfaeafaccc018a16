//! What is wrong with a job, as far as can be told without running it.

use headrace_api::{
    Problem, Result,
    params::{Params, expand_text},
    source::SourceKind,
    sync::{SyncJob, Writer},
    table::{Column, TableDefinition},
};

use super::pairs::{Input, Missing, Pair, Sides};

/// A remark on how a target column is filled.
#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    StaysNull,
    /// Some values of the source's type would fail the run.
    Lossy(String),
    /// The job can't run like this.
    Broken(String),
}

pub fn of_column(sides: &Sides, target: &Column, input: Option<&Input>) -> Option<Finding> {
    let Column { name, column_type, not_null, .. } = target;
    match input {
        None if *not_null => {
            Some(Finding::Broken(format!("`{name}` is NOT NULL, and nothing fills it.")))
        }
        None => Some(Finding::StaysNull),
        Some(Input::Missing(Missing::Column(column))) => {
            Some(Finding::Broken(format!("The source has no column `{column}`.")))
        }
        Some(Input::Missing(Missing::Field(index))) => {
            Some(Finding::Broken(format!("The file has no field {}.", u64::from(*index) + 1)))
        }
        // A file's fields are all text, so their type says nothing about their values.
        Some(Input::Column(index)) if sides.kind == SourceKind::Mysql && !sides.assumed => {
            let source = &sides.source[*index];
            let remark = format!("Not every {} fits in {column_type}.", source.source_type);
            (!source.column_type.fits_in(*column_type)).then_some(Finding::Lossy(remark))
        }
        Some(_) => None,
    }
}

pub fn input_of<'a>(pairs: &'a [Pair], target: &str) -> Option<&'a Input> {
    pairs.iter().find(|pair| pair.target == target).map(|pair| &pair.input)
}

pub fn of_columns(sides: &Sides, pairs: &[Pair]) -> Vec<Finding> {
    let finding = |target: &Column| of_column(sides, target, input_of(pairs, &target.name));
    sides.target.iter().filter_map(finding).collect()
}

pub fn check_mapping(sides: &Sides, job: &SyncJob) -> Result<()> {
    let pairs = sides.pairs_of(job);
    let gone = pairs.iter().find(|pair| !sides.has_target(&pair.target));
    let gone = gone.map(|pair| {
        Problem::invalid(format!("The target has no column `{}`.", pair.target))
            .fix("Map the columns again.")
    });
    let broken = of_columns(sides, &pairs).into_iter().find_map(|finding| match finding {
        Finding::Broken(cause) => {
            Some(Problem::invalid(cause).fix("Choose a source column or a constant."))
        }
        Finding::StaysNull | Finding::Lossy(_) => None,
    });
    gone.or(broken).map_or(Ok(()), |problem| Err(problem.field("writer.columns")))
}

/// The value that a partition column would be given.
pub fn partition_value(writer: &Writer, column: &Column, params: &Params) -> Result<String> {
    let part = writer.partition.iter().find(|part| part.column.to_lowercase() == column.name);
    column.partition_value(&expand_text(part.map_or("", |part| &part.value), params)?)
}

/// A problem with one partition column's value names the field `writer.partition.N`.
pub fn check_partition(writer: &Writer, table: &TableDefinition, params: &Params) -> Result<()> {
    for (index, column) in table.partition_columns.iter().enumerate() {
        partition_value(writer, column, params)
            .map_err(|problem| problem.field(format!("writer.partition.{index}")))?;
    }
    let mut parts = writer.partition.clone();
    for part in &mut parts {
        part.value = expand_text(&part.value, params).unwrap_or_default();
    }
    table.resolve_partition(&parts).map(drop).map_err(|problem| problem.field("writer.partition"))
}

#[cfg(test)]
mod tests {
    use headrace_api::{
        source::SourceColumn,
        table::{ColumnType, PartitionPart},
    };

    use super::*;

    #[test]
    fn only_a_database_column_is_judged_by_its_type() {
        let id = SourceColumn {
            name: "id".into(),
            source_type: "bigint".into(),
            column_type: ColumnType::BigInt,
            primary_key: true,
        };
        let judge = |kind, column_type| {
            let sides =
                Sides { kind, source: vec![id.clone()], target: Vec::new(), assumed: false };
            of_column(&sides, &Column::new("id", column_type), Some(&Input::Column(0)))
        };
        let lossy = Finding::Lossy("Not every bigint fits in INT.".into());
        assert_eq!(judge(SourceKind::Mysql, ColumnType::Int), Some(lossy));
        assert_eq!(judge(SourceKind::Mysql, ColumnType::String), None);
        assert_eq!(judge(SourceKind::HttpFile, ColumnType::Int), None);
    }

    #[test]
    fn a_mapping_fills_every_not_null_column_and_names_no_other() {
        let id = Column { not_null: true, ..Column::new("id", ColumnType::BigInt) };
        let mut job = SyncJob::default();
        let sides = Sides::assumed(&job.reader, vec![id, Column::new("note", ColumnType::String)]);
        for (written, expected) in [
            ("id", Ok(())),
            ("note", Err("`id` is NOT NULL, and nothing fills it.".into())),
            ("gone", Err("The target has no column `gone`.".into())),
        ] {
            job.writer.columns = vec![written.into()];
            assert_eq!(check_mapping(&sides, &job).map_err(|problem| problem.message), expected);
        }
    }

    #[test]
    fn a_partition_problem_names_the_value_at_fault() {
        let partition_columns =
            vec![Column::new("dt", ColumnType::String), Column::new("hh", ColumnType::TinyInt)];
        let table = TableDefinition { partition_columns, ..TableDefinition::default() };
        let part =
            |column: &str| PartitionPart { column: column.into(), value: "${bizdate}".into() };
        let writer = Writer { partition: vec![part("dt"), part("hh")], ..Writer::default() };
        let params = Params::from([("bizdate".into(), "20270101".into())]);
        let problem = check_partition(&writer, &table, &params).unwrap_err();
        assert_eq!(problem.field.as_deref(), Some("writer.partition.1"));
    }
}
