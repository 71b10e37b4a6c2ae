//! A Parquet file whose columns all hold text. The only user of `parquet`.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use slipway_shared::support::fault::{OrFault, Result};

/// Rows are held in memory until there are so many, or they have so many bytes.
const GROUP_ROWS: usize = 2000;
const GROUP_BYTES: usize = 8 << 20;
const DOING: &str = "write a Parquet file";

pub struct ParquetFile {
    writer: SerializedFileWriter<File>,
    columns: Vec<Vec<ByteArray>>,
    bytes: usize,
}

impl ParquetFile {
    pub fn create(path: &Path, columns: &[&str]) -> Result<Self> {
        let fields = columns.iter().map(|name| format!("required binary {name} (STRING);"));
        let schema =
            parse_message_type(&format!("message schema {{ {} }}", String::from_iter(fields)));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = SerializedFileWriter::new(
            File::create(path).or_transient(DOING)?,
            Arc::new(schema.or_permanent(DOING)?),
            Arc::new(properties),
        );
        Ok(Self {
            writer: writer.or_transient(DOING)?,
            columns: vec![Vec::new(); columns.len()],
            bytes: 0,
        })
    }

    pub fn add<'a>(&mut self, row: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for (column, text) in self.columns.iter_mut().zip(row) {
            self.bytes += text.len();
            column.push(text.into());
        }
        if self.bytes >= GROUP_BYTES || self.columns[0].len() >= GROUP_ROWS {
            self.write_group().or_transient(DOING)?;
        }
        Ok(())
    }

    pub fn close(mut self) -> Result<()> {
        if !self.columns[0].is_empty() {
            self.write_group().or_transient(DOING)?;
        }
        self.writer.into_inner().or_transient(DOING)?.sync_all().or_transient(DOING)
    }

    fn write_group(&mut self) -> parquet::errors::Result<()> {
        let mut group = self.writer.next_row_group()?;
        for values in self.columns.iter_mut().map(std::mem::take) {
            let Some(mut column) = group.next_column()? else { break };
            column.typed::<ByteArrayType>().write_batch(&values, None, None)?;
            column.close()?;
        }
        self.bytes = 0;
        group.close().map(drop)
    }
}
