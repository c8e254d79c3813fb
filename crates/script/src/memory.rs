//! The commands that set a buffer's bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_device::Buffer;
use spirula_source::{Value, file};

use crate::command::Data;
use crate::element::{self, Element};
use crate::lexer::Lexer;

/// Sets `size` bytes of `buffer` from `offset`. Files are looked for in `folder`.
pub(crate) fn write(buffer: &mut Buffer, offset: u64, size: u64, data: &Data, folder: &Path) -> Result<()> {
    let bytes = part(buffer, offset, size)?;
    match data {
        Data::Keep => {}
        Data::Values(element, values) => store(bytes, element, values),
        Data::Series(element, first, step) => {
            let mut value = *first;
            for field in element.fields_from(0).take_while(|field| field.offset < size) {
                field.scalar.store(bytes, field.offset as usize, element::cast(field.scalar, value));
                value = match (value, *step) {
                    // Adding zero would lose the sign of -0.0.
                    (_, Value::Int(0)) => value,
                    (Value::Int(value), Value::Int(step)) => Value::Int(value + step),
                    (value, step) => Value::Float(value.to_f64() + step.to_f64()),
                };
            }
        }
        Data::BinaryFile(name) => {
            let path = folder.join(name);
            let unreadable = |error| file::unreadable(&path, &error);
            let mut source = File::open(&path).map_err(unreadable)?;
            let length = source.metadata().map_err(unreadable)?.len();
            if length < size {
                let message = format!("`{}` gives {length} bytes to a buffer of {size}", path.display());
                return Err(Diagnostic::error("invalid-data", message));
            }
            source.read_exact(bytes).map_err(unreadable)?;
        }
        Data::TextFile(element, name) => {
            let path = folder.join(name);
            let values = Lexer::new(&file::text(&file::read(&path)?)).data(element, None);
            let values = values.map_err(|error| file::name(error, &path))?;
            store(part(buffer, offset, element.bytes_for(values.len()))?, element, &values);
        }
    }
    Ok(())
}

fn store(bytes: &mut [u8], element: &Element, values: &[u64]) {
    element
        .fields_from(0)
        .zip(values)
        .for_each(|(field, &bits)| field.scalar.store(bytes, field.offset as usize, bits));
}

/// `size` bytes from `offset`, which the buffer grows to hold.
fn part(buffer: &mut Buffer, offset: u64, size: u64) -> Result<&mut [u8]> {
    let end = offset.saturating_add(size);
    if end > buffer.bytes().len() as u64 {
        let old = std::mem::replace(buffer, Buffer::new(end)?);
        buffer.bytes_mut()[..old.bytes().len()].copy_from_slice(old.bytes());
    }
    Ok(&mut buffer.bytes_mut()[offset as usize..end as usize])
}
