//! A CSV file of ours as Parquet. Each column gets the type that a reader of the CSV would infer,
//! so that both files give one table.

use anyhow::Result;
use csv::{Reader, StringRecord};
use parquet::{
    basic::{Compression, ConvertedType, Repetition, Type as Physical},
    data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type},
    file::{
        metadata::KeyValue,
        properties::WriterProperties,
        writer::{SerializedColumnWriter, SerializedFileWriter},
    },
    schema::types::Type,
};
use std::{fs::File, path::Path, sync::Arc};

/// The rows that are in memory at a time.
const GROUP: usize = 8192;

#[derive(Clone, Copy)]
enum Kind {
    Flag,
    Whole,
    Large,
    Real,
    Text,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Flag, Self::Whole, Self::Large, Self::Real, Self::Text];

    fn takes(self, cell: &str) -> bool {
        match self {
            Self::Flag => cell.parse::<bool>().is_ok(),
            Self::Whole => cell.parse::<i64>().is_ok(),
            Self::Large => cell.parse::<u64>().is_ok(),
            Self::Real => cell.parse::<f64>().is_ok(),
            Self::Text => true,
        }
    }

    fn field(self, name: &str) -> Result<Arc<Type>> {
        let (physical, converted) = match self {
            Self::Flag => (Physical::BOOLEAN, ConvertedType::NONE),
            Self::Whole => (Physical::INT64, ConvertedType::NONE),
            Self::Large => (Physical::INT64, ConvertedType::UINT_64),
            Self::Real => (Physical::DOUBLE, ConvertedType::NONE),
            Self::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
        };
        let field = Type::primitive_type_builder(name, physical).with_converted_type(converted);
        Ok(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?))
    }
}

/// The narrowest kind of each column. One that is all empty holds real numbers.
fn kinds(csv: &Path) -> Result<Vec<Kind>> {
    let (mut reader, mut row) = (Reader::from_path(csv)?, StringRecord::new());
    let mut fitting = vec![None; reader.headers()?.len()];
    while reader.read_record(&mut row)? {
        for (kinds, cell) in fitting.iter_mut().zip(&row).filter(|(_, cell)| !cell.is_empty()) {
            kinds.get_or_insert_with(|| Kind::ALL.to_vec()).retain(|kind| kind.takes(cell));
        }
    }
    Ok(fitting.iter().map(|kinds| kinds.as_ref().map_or(Kind::Real, |it| it[0])).collect())
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter,
    cells: &[&str],
    read: impl Fn(&str) -> Option<T::T>,
) -> Result<usize> {
    let levels = Vec::from_iter(cells.iter().map(|cell| i16::from(!cell.is_empty())));
    let values = Vec::from_iter(cells.iter().filter(|it| !it.is_empty()).filter_map(|it| read(it)));
    Ok(column.typed::<T>().write_batch(&values, Some(&levels), None)?)
}

pub fn convert(csv: &Path, to: &mut File, record: &serde_json::Value) -> Result<()> {
    let (kinds, mut reader) = (kinds(csv)?, Reader::from_path(csv)?);
    let fields = kinds.iter().zip(reader.headers()?).map(|(kind, name)| kind.field(name));
    let schema = Type::group_type_builder("rolecall").with_fields(fields.collect::<Result<_>>()?);
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(vec![KeyValue::new("rolecall".into(), record.to_string())]));
    let mut file =
        SerializedFileWriter::new(to, schema.build()?.into(), properties.build().into())?;
    loop {
        let rows: Vec<_> = reader.records().take(GROUP).collect::<Result<_, _>>()?;
        if rows.is_empty() {
            return Ok(file.close().map(drop)?);
        }
        let mut group = file.next_row_group()?;
        for (at, kind) in kinds.iter().enumerate() {
            let mut column = group.next_column()?.expect("the schema has one for each kind");
            let (to, cells) = (&mut column, &Vec::from_iter(rows.iter().map(|row| &row[at])));
            match kind {
                Kind::Flag => write::<BoolType>(to, cells, |it| it.parse().ok()),
                Kind::Whole => write::<Int64Type>(to, cells, |it| it.parse().ok()),
                Kind::Large => {
                    write::<Int64Type>(to, cells, |it| it.parse().ok().map(u64::cast_signed))
                }
                Kind::Real => write::<DoubleType>(to, cells, |it| it.parse().ok()),
                Kind::Text => write::<ByteArrayType>(to, cells, |it| Some(it.into())),
            }?;
            column.close()?;
        }
        group.close()?;
    }
}
