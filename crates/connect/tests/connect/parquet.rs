//! Parquet's types arrive exactly, and its files follow their names.

use std::sync::{Arc, atomic::Ordering};

use arrow::{
    array::*,
    datatypes::{DataType, Float64Type, Int32Type, i256},
};
use headrace_api::sync::{Compression, Field, FileFormat, FileType};
use headrace_connect::Extent;
use parquet::{
    arrow::ArrowWriter,
    data_type::{ByteArrayType, FixedLenByteArrayType, Int96, Int96Type},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};

use crate::{compression::gzip, disk::*, support::*};

fn parquet() -> FileFormat {
    of_type(FileType::Parquet)
}

fn file_of(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let groups = WriterProperties::builder().set_max_row_group_row_count(Some(1000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(groups)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn array(values: impl Array + 'static) -> ArrayRef {
    Arc::new(values)
}

#[tokio::test]
async fn every_type_arrives_exactly() {
    let wide = "12345678901234567890123456789012345.123456789012345678901234567890";
    let digits = i256::from_string(&wide.replace('.', "")).unwrap();
    let decimal = |digits, precision, scale| {
        array(
            Decimal256Array::from(vec![digits]).with_precision_and_scale(precision, scale).unwrap(),
        )
    };
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(7);
    map.values().append_value("a\"b");
    map.append(true).unwrap();
    let floats = [Some([Some(1.5), None, Some(f64::NAN)])];
    let list = array(LargeListArray::from_iter_primitive::<Float64Type, _, _>(floats));
    let members = vec![("l", list), ("d", decimal(110.into(), 5, 2))];
    let half = arrow::compute::cast(&Float32Array::from(vec![1.5]), &DataType::Float16).unwrap();
    let cases = [
        (array(UInt8Array::from(vec![255])), "SMALLINT", "255"),
        (array(UInt16Array::from(vec![65535])), "INT", "65535"),
        (array(UInt32Array::from(vec![u32::MAX])), "BIGINT", "4294967295"),
        (array(UInt64Array::from(vec![u64::MAX])), "DECIMAL(20,0)", "18446744073709551615"),
        (half, "FLOAT", "1.5"),
        (array(BooleanArray::from(vec![true])), "BOOLEAN", "true"),
        (decimal(digits, 65, 30), "STRING", wide),
        (decimal((-110).into(), 20, 2), "DECIMAL(20,2)", "-1.10"),
        (array(LargeStringArray::from(vec!["東"])), "STRING", "東"),
        (array(DictionaryArray::<Int32Type>::from_iter(["m"])), "STRING", "m"),
        (array(BinaryArray::from_vec(vec![b"\xff\0"])), "BINARY", "ff00"),
        (array(FixedSizeBinaryArray::try_from_iter([b"ab"].iter()).unwrap()), "BINARY", "6162"),
        (array(Date32Array::from(vec![-1])), "DATE", "1969-12-31"),
        (array(Date32Array::from(vec![2_932_897])), "DATE", "outlier +10000-01-01"),
        (array(Date64Array::from(vec![86_400_000])), "DATE", "1970-01-02"),
        (array(Time64MicrosecondArray::from(vec![3_600_000_001])), "STRING", "01:00:00.000001"),
        (array(Time32MillisecondArray::from(vec![86_400_000])), "STRING", "24:00:00"),
        (array(TimestampSecondArray::from(vec![61])), "DATETIME", "1970-01-01T00:01:01"),
        (
            array(TimestampMillisecondArray::from(vec![1]).with_timezone("+08:00")),
            "TIMESTAMP",
            "1970-01-01T00:00:00.001Z",
        ),
        (
            array(TimestampNanosecondArray::from(vec![-1000])),
            "DATETIME",
            "1969-12-31T23:59:59.999999",
        ),
        (
            array(TimestampNanosecondArray::from(vec![-1])),
            "DATETIME",
            "outlier 1969-12-31 23:59:59.999999999",
        ),
        (array(TimestampNanosecondArray::from(vec![None])), "DATETIME", "NULL"),
        (array(NullArray::new(1)), "STRING", "NULL"),
        (array(map.finish()), "STRING", r#"{"7":"a\"b"}"#),
        (
            array(StructArray::try_from(members).unwrap()),
            "STRING",
            r#"{"l":[1.5,null,"NaN"],"d":1.10}"#,
        ),
    ];
    let disk = Disk::new();
    for (values, column_type, text) in cases {
        disk.put("a", file_of(vec![("v", values)]));
        let read = disk.read("a", parquet()).await.expect(text);
        assert_eq!(
            (read.columns[0].column_type.to_string(), read.rows()),
            (column_type.into(), rows(&[[text]]))
        );
    }
}

#[tokio::test]
async fn int96_uuid_and_enum_are_read_as_other_writers_mean_them() {
    let schema = "message m { required int96 at; required fixed_len_byte_array(16) id (UUID); \
                  required binary size (ENUM); }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    // Nanoseconds of the day, then the Julian day of 9999-12-31.
    let times = [1000, 1001].map(|nanos| Int96::from(vec![nanos, 0, 5_373_484]));
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let ids = vec![vec![0xab; 16].into(); 2];
    column.typed::<FixedLenByteArrayType>().write_batch(&ids, None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<ByteArrayType>().write_batch(&["s".into(), "m".into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();

    let read = read_file(writer.into_inner().unwrap(), parquet()).await.unwrap();

    let id = "abababab-abab-abab-abab-abababababab";
    let outlier = "outlier 9999-12-31 00:00:00.000001001+00:00";
    assert_eq!(read, rows(&[["9999-12-31T00:00:00.000001Z", id, "s"], [outlier, id, "m"]]));
}

#[tokio::test]
async fn readers_share_row_groups_and_files_follow_their_names() {
    let disk = Disk::new();
    let names = |rows| array(StringArray::from(vec!["n"; rows]));
    disk.put(
        "a",
        file_of(vec![("id", array(Int64Array::from_iter_values(0..9500))), ("Name", names(9500))]),
    );
    disk.put("b", file_of(vec![("name", names(1)), ("id", array(Int32Array::from(vec![9500])))]));
    let fields = [Field::Name("name".into()), Field::Constant("web".into()), Field::Index(0)];

    let scan = disk.scan("*", parquet(), &fields, &[]).await.unwrap();

    let Extent::Bytes { total, taken } = scan.extent.clone() else { panic!("no size") };
    assert_eq!(scan.available.iter().map(|it| &it.name).collect::<Vec<_>>(), ["id", "Name"]);
    let read = drain(scan).await.unwrap();
    let expected = (0..=9500).flat_map(|id| rows(&[["n", "web", &id.to_string()]])).collect();
    assert!(sorted(read.rows()) == sorted(expected));
    assert_eq!((read.splits, taken.load(Ordering::SeqCst)), (8, total));
    assert!(read.batches.iter().any(|batch| batch.origin.describe(0).ends_with("/a, row 9,001")));

    let constant = drain(disk.scan("a", parquet(), &fields[1..2], &[]).await.unwrap()).await;
    assert_eq!(constant.unwrap().rows().len(), 9500);
    let sample = disk.propose("a").await;
    assert_eq!(
        (sample.proposed.unwrap().file_type, rows_of(&sample.batches).len()),
        (FileType::Parquet, 20)
    );

    disk.put("c", file_of(vec![("id", names(1)), ("name", names(1))]));
    assert_refused(disk.read("*", parquet()).await, "paths", "`id` is STRING");
    disk.put("c", file_of(vec![("name", names(1))]));
    assert_refused(disk.read("*", parquet()).await, "columns", "no column `id`");
}

#[tokio::test]
async fn a_long_value_that_a_dictionary_repeats_comes_in_small_batches() {
    let (disk, long) = (Disk::new(), "a".repeat(100_000));
    disk.put("a", file_of(vec![("v", array(StringArray::from(vec![long.as_str(); 200])))]));

    let read = disk.read("a", parquet()).await.unwrap();

    assert_eq!(read.batches.iter().map(|batch| batch.rows).sum::<usize>(), 200);
    assert!(read.batches.iter().all(|batch| batch.rows < 50));
}

#[tokio::test]
async fn a_file_that_is_cut_or_of_another_type_is_refused() {
    let whole = file_of(vec![("id", array(Int32Array::from(vec![1])))]);
    let packed = FileFormat { compression: Compression::Gzip, ..parquet() };
    assert_eq!(read_file(gzip(&whole), packed).await.unwrap(), rows(&[["1"]]));
    assert_refused(read_file(&whole[..whole.len() - 4], parquet()).await, "paths", "cut short");
    assert_refused(read_file("id\n1\n", parquet()).await, "format.file_type", "not a Parquet");
    assert_refused(read_file(whole, FileFormat::default()).await, "format.file_type", "`parquet`");
}
