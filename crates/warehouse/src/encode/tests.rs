//! What is encoded here, the parquet crate has to read back the same.

use std::{io::Seek, sync::Arc};

use arrow::{
    array::*,
    compute::{cast, concat_batches, max, min, nullif},
    datatypes::{DataType, Int64Type, TimeUnit},
};
use parquet::{arrow::arrow_reader::ParquetRecordBatchReaderBuilder, file::statistics::Statistics};
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::FileEncoder;

/// Stretches of a few values, of near ones, of any width, and of the extremes.
fn numbers(random: &mut StdRng, rows: usize) -> Vec<i64> {
    let mut numbers = Vec::new();
    while numbers.len() < rows {
        let (kind, shift) = (random.random_range(0..4), random.random_range(0..64));
        for step in 0..random.random_range(1..=rows as i64) {
            numbers.push(match kind {
                0 => random.random_range(-3..3) << shift,
                1 => step * 7,
                2 => random.random::<i64>() >> shift,
                _ => [i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into()]
                    [random.random_range(0..4)],
            });
        }
    }
    numbers.truncate(rows);
    numbers
}

fn every_type(random: &mut StdRng, rows: usize) -> RecordBatch {
    let numbers = numbers(random, rows);
    let each = || numbers.iter().copied();
    let decimals = |precision: u8| {
        let bound = 10_i128.pow(precision.into());
        let digits = each().map(|number| i128::from(number).wrapping_pow(3) % bound);
        Arc::new(
            Decimal128Array::from_iter_values(digits)
                .with_precision_and_scale(precision, 1)
                .unwrap(),
        )
    };
    let text =
        |number: i64| format!("é{number:b}").chars().take(number as usize % 23).collect::<String>();
    let whole: ArrayRef = Arc::new(Int64Array::from_iter_values(each()));
    let time = |zone| cast(&whole, &DataType::Timestamp(TimeUnit::Microsecond, zone)).unwrap();
    let arrays: [ArrayRef; _] = [
        whole.clone(),
        Arc::new(Int8Array::from_iter_values(each().map(|number| number as i8))),
        Arc::new(Int16Array::from_iter_values(each().map(|number| number as i16))),
        Arc::new(Int32Array::from_iter_values(each().map(|number| number as i32))),
        Arc::new(Date32Array::from_iter_values(each().map(|number| number as i32))),
        Arc::new(Float32Array::from_iter_values(each().map(|bits| f32::from_bits(bits as u32)))),
        Arc::new(Float64Array::from_iter_values(each().map(|bits| f64::from_bits(bits as u64)))),
        Arc::new(BooleanArray::from_iter(each().map(|number| Some(number % 3 == 0)))),
        Arc::new(StringArray::from_iter_values(each().map(text))),
        Arc::new(BinaryArray::from_iter_values(each().map(|number| number.to_string()))),
        time(None),
        time(Some("UTC".into())),
        decimals(1),
        decimals(9),
        decimals(18),
        decimals(19),
        decimals(38),
    ];
    let share = [0.0, 0.01, 0.5, 1.0][random.random_range(0..4)];
    let nulls = BooleanArray::from_iter((0..rows).map(|_| Some(random.random_bool(share))));
    let optional = arrays.iter().map(|array| (nullif(array, &nulls).unwrap(), true));
    let columns = optional.chain(arrays.iter().map(|array| (array.clone(), false))).enumerate();
    let named = columns.map(|(index, (array, nullable))| (format!("c{index}"), array, nullable));
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

#[test]
fn any_values_read_back_bit_for_bit_and_lie_within_their_statistics() {
    for seed in 0..40 {
        let random = &mut StdRng::seed_from_u64(seed);
        let rows = random.random_range(
            1..=[3, 300, 5000, 300, 40_000][seed as usize % 5].min(200_000 / (seed as usize + 1)),
        );
        let all = every_type(random, rows);
        let mut file = tempfile::tempfile().unwrap();
        let mut encoder = FileEncoder::new(file.try_clone().unwrap(), all.schema_ref()).unwrap();
        let mut start = 0;
        while start < rows {
            let length = random.random_range(0..=rows - start);
            encoder.write(&all.slice(start, length)).unwrap();
            start += length;
            if random.random_bool(0.2) {
                encoder.end_group().unwrap();
            }
        }
        assert_eq!(encoder.finish().unwrap(), rows as u64);
        assert_eq!(file.stream_position().unwrap(), encoder.bytes_written() as u64);

        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
        let mut start = 0;
        for group in reader.metadata().row_groups() {
            let values =
                all.column(0).as_primitive::<Int64Type>().slice(start, group.num_rows() as usize);
            let stated = group.column(0).statistics().map(|statistics| match statistics {
                Statistics::Int64(it) => {
                    (it.min_opt().copied(), it.max_opt().copied(), it.null_count_opt())
                }
                other => panic!("{other}"),
            });
            let actual = (min(&values), max(&values), Some(values.null_count() as u64));
            assert_eq!(stated, actual.0.map(|_| actual), "seed {seed}");
            start += values.len();
        }
        let batches: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
        assert!(concat_batches(all.schema_ref(), &batches).unwrap() == all, "seed {seed}");
    }
}

#[test]
fn values_that_differ_in_one_byte_or_in_length_are_different_entries() {
    let variants = |length: usize| {
        let marked = move |at| (0..length).map(|index| u8::from(index == at)).collect::<Vec<_>>();
        (0..=length).map(marked)
    };
    let values: ArrayRef =
        Arc::new(BinaryArray::from_iter_values((0..20).flat_map(variants).collect::<Vec<_>>()));
    let (batch, file) =
        (RecordBatch::try_from_iter([("c", values)]).unwrap(), tempfile::tempfile().unwrap());
    let mut encoder = FileEncoder::new(file.try_clone().unwrap(), batch.schema_ref()).unwrap();
    encoder.write(&batch).and_then(|()| encoder.finish()).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    assert!(reader.metadata().row_group(0).column(0).dictionary_page_offset().is_some());
    assert_eq!(reader.build().unwrap().next().unwrap().unwrap(), batch);
}
