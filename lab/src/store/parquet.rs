//! A CSV file of ours as Parquet, with the types that its columns were declared to have.

use super::{Column, cell_text};
use anyhow::{Context, Result};
use csv::Reader;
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

fn field(name: &str, column: Column) -> Result<Arc<Type>> {
    let (physical, converted) = match column {
        Column::Flag => (Physical::BOOLEAN, ConvertedType::NONE),
        Column::Whole => (Physical::INT64, ConvertedType::NONE),
        Column::Unsigned => (Physical::INT64, ConvertedType::UINT_64),
        Column::Real => (Physical::DOUBLE, ConvertedType::NONE),
        Column::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
    };
    let field = Type::primitive_type_builder(name, physical).with_converted_type(converted);
    Ok(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?))
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter,
    cells: &[&str],
    read: impl Fn(&str) -> Option<T::T>,
) -> Result<usize> {
    let levels = Vec::from_iter(cells.iter().map(|cell| i16::from(!cell.is_empty())));
    let read =
        |cell: &&str| read(cell).with_context(|| format!("`{cell}` does not fit its column"));
    let values = cells.iter().filter(|it| !it.is_empty()).map(read).collect::<Result<Vec<_>>>()?;
    Ok(column.typed::<T>().write_batch(&values, Some(&levels), None)?)
}

pub fn convert(
    csv: &Path,
    kinds: &[Column],
    to: &mut File,
    record: &serde_json::Value,
) -> Result<()> {
    // Readers limit the metadata, and a model's data may be large.
    let fields =
        record.as_object().into_iter().flatten().filter(|it| it.0 != "files" && it.0 != "runs");
    let record =
        serde_json::Value::from_iter(fields.map(|(key, value)| (key.clone(), value.clone())));
    let mut reader = Reader::from_path(csv)?;
    let fields = reader.headers()?.iter().zip(kinds).map(|(name, it)| field(cell_text(name), *it));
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
                Column::Flag => write::<BoolType>(to, cells, |it| it.parse().ok()),
                Column::Whole => write::<Int64Type>(to, cells, |it| it.parse().ok()),
                Column::Unsigned => {
                    write::<Int64Type>(to, cells, |it| it.parse().ok().map(u64::cast_signed))
                }
                Column::Real => write::<DoubleType>(to, cells, |it| it.parse().ok()),
                Column::Text => write::<ByteArrayType>(to, cells, |it| Some(cell_text(it).into())),
            }?;
            column.close()?;
        }
        group.close()?;
    }
}

#[cfg(test)]
mod tests {
    use crate::store::{Column, Table, text_cell};
    use parquet::{file::reader::SerializedFileReader, record::Field};

    #[test]
    fn a_column_has_its_declared_type_and_text_is_as_it_was_given() {
        let folder = tempfile::tempdir().unwrap();
        let (path, texts) = (folder.path().join("t.csv"), ["007", "1e3", "=1", "'=1", " '-", "'a"]);
        let columns = [("-text", Column::Text), ("real", Column::Real), ("whole", Column::Whole)];
        let mut table = Table::create(&path, columns).unwrap();
        texts.iter().for_each(|it| table.row([text_cell(it), "2".into(), "2".into()]).unwrap());
        table.finish(&().into()).unwrap();
        let file = std::fs::File::open(path.with_extension("parquet")).unwrap();
        let rows = SerializedFileReader::new(file).unwrap().into_iter();
        let expected = texts.map(|text| {
            let fields = [Field::Str(text.into()), Field::Double(2.0), Field::Long(2)];
            Vec::from_iter(columns.iter().map(|it| it.0.to_string()).zip(fields))
        });
        assert_eq!(Vec::from_iter(rows.map(|row| row.unwrap().into_columns())), expected);
    }
}
