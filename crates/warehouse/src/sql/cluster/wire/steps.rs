//! The steps of a plan that are not DataFusion's: ours and Ballista's.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::execution_plans::{
    ShuffleReaderExec, SortShuffleWriterExec, UnresolvedShuffleExec,
};
use datafusion::{
    error::Result,
    execution::TaskContext,
    physical_expr::{Partitioning, PhysicalExpr, expressions::lit},
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::{Codec, Packed, damaged, read_head, scans::SentReading, write_head};
use crate::sql::{
    cluster::{
        Plan,
        files::FilesExec,
        settled::{Role, SettledExec},
    },
    errors::carry,
    plan::forms::PaddedExec,
    row_filter::{FilterText, RowFilter},
    scan::Sieve,
};

#[derive(Serialize, Deserialize)]
enum Head {
    Padded,
    Settled(Role),
    /// The plan inside follows.
    Parcel,
    Files(Box<SentReading>),
    Sieve {
        filter: Box<FilterText>,
        read: Vec<usize>,
        tested: Vec<usize>,
        given: Vec<usize>,
    },
    /// Its own form follows. That knows functions only by name, so a shuffle's keys are here.
    Ballista {
        keys: Option<Vec<Packed>>,
    },
}

impl Codec {
    pub(super) fn write_step(
        &self,
        step: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let mut rest = Vec::new();
        let head = if step.is::<PaddedExec>() {
            Head::Padded
        } else if let Some(SettledExec { input, role: Role::Parcel, .. }) = step.downcast_ref() {
            rest = self.write(input.clone())?;
            Head::Parcel
        } else if let Some(settled) = step.downcast_ref::<SettledExec>() {
            Head::Settled(settled.role)
        } else if let Some(files) = step.downcast_ref::<FilesExec>() {
            Head::Files(Box::new(SentReading::of(&files.reading)?))
        } else if let Some(sieve) = Sieve::of(step.as_ref()) {
            let Sieve { filter, read, tested, given } = sieve.clone();
            Head::Sieve { filter: Box::new(filter.text.clone()), read, tested, given }
        } else if let (Partitioning::Hash(keys, _), _) = shuffle(&step) {
            let keys = keys.iter().map(Packed::of_expr).collect::<Result<_>>()?;
            self.ballista.try_encode(with_keys(&step, vec![lit(0)])?, &mut rest, converter)?;
            Head::Ballista { keys: Some(keys) }
        } else {
            self.ballista.try_encode(step, &mut rest, converter)?;
            Head::Ballista { keys: None }
        };
        write_head(&head, bytes)?;
        bytes.append(&mut rest);
        Ok(())
    }

    pub(super) fn read_step(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let input = || inputs.first().cloned().ok_or_else(|| damaged("a step has no input"));
        let (head, rest) = read_head::<Head>(bytes)?;
        match head {
            Head::Padded => Ok(PaddedExec::above(input()?)),
            Head::Settled(role) => Ok(role.above(input()?)),
            Head::Parcel => self.read(rest),
            Head::Files(reading) => FilesExec::above(Arc::new(reading.reading()?), input()?),
            Head::Sieve { filter, read, tested, given } => {
                let filter = RowFilter::compile(*filter).map_err(carry)?;
                Sieve { filter, read, tested, given }.above(input()?)
            }
            Head::Ballista { keys } => {
                let step = self.ballista.try_decode(rest, inputs, context, converter)?;
                let Some(keys) = keys else { return Ok(step) };
                let (_, schema) = shuffle(&step);
                with_keys(&step, keys.iter().map(|key| key.expr(&schema)).collect::<Result<_>>()?)
            }
        }
    }
}

/// How one of Ballista's steps parts its rows, and their columns. A plain writer parts none.
fn shuffle(step: &Plan) -> (Partitioning, SchemaRef) {
    if let Some(writer) = step.downcast_ref::<SortShuffleWriterExec>() {
        (writer.shuffle_output_partitioning().clone(), step.children()[0].schema())
    } else if step.is::<ShuffleReaderExec>() || step.is::<UnresolvedShuffleExec>() {
        (step.properties().partitioning.clone(), step.schema())
    } else {
        (Partitioning::UnknownPartitioning(1), step.schema())
    }
}

fn with_keys(step: &Plan, keys: Vec<Arc<dyn PhysicalExpr>>) -> Result<Plan> {
    let (parts, schema) = shuffle(step);
    let parts = Partitioning::Hash(keys, parts.partition_count());
    if let Some(writer) = step.downcast_ref::<SortShuffleWriterExec>() {
        let (job, stage) = (writer.job_id().clone(), writer.stage_id());
        let (input, config) = (step.children()[0].clone(), writer.config().clone());
        // The executor fills in its folder.
        let writer =
            SortShuffleWriterExec::try_new(job, stage, input, String::new(), parts, config);
        Ok(Arc::new(writer?))
    } else if let Some(reader) = step.downcast_ref::<ShuffleReaderExec>() {
        let places = reader.partition.clone();
        Ok(Arc::new(ShuffleReaderExec::try_new(reader.stage_id, places, schema, parts)?))
    } else if let Some(reader) = step.downcast_ref::<UnresolvedShuffleExec>() {
        Ok(Arc::new(UnresolvedShuffleExec::new(reader.stage_id, schema, parts)))
    } else {
        Err(damaged("a step has no keys"))
    }
}
