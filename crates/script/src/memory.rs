//! A script's buffers and images, and the commands that set their bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Picture, Value, file};
use spirula_device::Buffer;
use spirula_image::{Image, View};

use crate::command::{BufferId, Data, Declaration, Descriptor, Level, Seen};
use crate::element::{self, Element};
use crate::expect::Named;
use crate::lexer::Lexer;

/// Each list is by [`BufferId`].
pub(crate) struct Memory {
    pub names: Vec<String>,
    pub buffers: Vec<Buffer>,
    /// Invariant: each passes its check or has no width, and its buffer has all its bytes.
    pub images: Vec<Option<Image>>,
}

impl Memory {
    pub fn new(declared: &[Declaration]) -> Result<Self> {
        let (names, images): (_, Vec<_>) = declared
            .iter()
            .map(|it| (it.name.clone(), it.image))
            .unzip();
        let size = |image: &Image| {
            if image.extent[0] == 0 {
                Ok(0)
            } else {
                image.check().map(|()| image.bytes())
            }
        };
        let buffers = images
            .iter()
            .map(|image| Buffer::new(image.as_ref().map_or(Ok(0), size)?));
        Ok(Self {
            names,
            buffers: buffers.collect::<Result<_>>()?,
            images,
        })
    }

    pub fn named(&self, buffer: BufferId) -> Named<'_> {
        Named {
            name: &self.names[buffer],
            bytes: self.buffers[buffer].bytes(),
            image: self.images[buffer],
        }
    }

    /// Sets `size` bytes of `buffer` from `offset`. Files are looked for in `folder`.
    pub fn write(
        &mut self,
        buffer: BufferId,
        offset: u64,
        size: u64,
        data: &Data,
        folder: &Path,
    ) -> Result<()> {
        let (Data::Png(format, name), Some(declared)) = (data, self.images[buffer]) else {
            return write(&mut self.buffers[buffer], offset, size, data, folder);
        };
        let picture = Picture::open(&folder.join(name), Some(*format))?;
        let image = Image {
            extent: picture.image.extent,
            ..declared
        };
        let [width, height, _] = picture.image.extent;
        if declared.extent[0] != 0 && declared != image {
            let message =
                format!("the picture is {width} x {height}, but its pipeline has another size");
            return Err(Diagnostic::error("invalid-script", message));
        }
        image.check()?;
        part(&mut self.buffers[buffer], 0, image.bytes())?[..picture.bytes.len()]
            .copy_from_slice(&picture.bytes);
        self.images[buffer] = Some(image);
        Ok(())
    }

    pub fn copy(&mut self, from: BufferId, to: BufferId) -> Result<()> {
        (self.buffers[to], self.images[to]) = (
            Buffer::from_bytes(self.buffers[from].bytes())?,
            self.images[from],
        );
        Ok(())
    }

    /// An image's levels from one on.
    pub fn view(&self, Level { buffer, level }: Level) -> Result<View> {
        let image = self.images[buffer]
            .filter(|image| image.extent[0] > 0)
            .ok_or_else(|| {
                let error = Diagnostic::error(
                    "invalid-script",
                    format!("`{}` is no image with a size", self.names[buffer]),
                );
                error.help(
                    "declare it as an `IMAGE`, or give it a `FORMAT` and attach it to a pipeline",
                )
            })?;
        let view = View {
            base_level: level,
            levels: image.levels.saturating_sub(level),
            ..image.view()
        };
        view.check().map(|()| view)
    }

    fn seen(
        &self,
        level: Level,
        Seen {
            levels,
            base_layer,
            layers,
            format,
            aspect,
            swizzle,
            null,
        }: Seen,
    ) -> Result<View> {
        if let Some(format) = null {
            return Ok(Image::new(format, [0, 1, 1]).view());
        }
        let whole = self.view(level)?;
        let own = whole.image.format;
        let format = format.unwrap_or(whole.image.format);
        if format.bytes() != own.bytes() {
            let message = format!(
                "`{}` has {own}, which cannot be viewed as {format}",
                self.names[level.buffer]
            );
            return Err(Diagnostic::error("invalid-script", message));
        }
        let image = Image {
            format,
            ..whole.image
        };
        let aspect = aspect.unwrap_or(format.first_aspect());
        let levels = levels.unwrap_or(whole.levels);
        let layers = layers.unwrap_or(whole.layers.saturating_sub(base_layer));
        let view = View {
            image,
            aspect,
            swizzle,
            levels,
            base_layer,
            layers,
            ..whole
        };
        view.check().map(|()| view)
    }

    pub fn binding(&self, descriptor: Descriptor) -> Result<spirula_device::Descriptor> {
        let mut binding = spirula_device::Descriptor::default();
        match descriptor {
            Descriptor::Buffer(part) | Descriptor::Texels(part, _) => {
                (binding.buffer, binding.offset, binding.size) =
                    (self.buffers[part.buffer].clone(), part.offset, part.size);
                if let Descriptor::Texels(_, format) = descriptor {
                    let rest = (self.buffers[part.buffer].bytes().len() as u64)
                        .saturating_sub(part.offset);
                    let texels = part.size.unwrap_or(rest) as u32 / format.bytes();
                    binding.view = Some(Image::new(format, [texels, 1, 1]).view());
                }
            }
            Descriptor::Image(level, seen, sampler) => {
                (binding.buffer, binding.view, binding.sampler) = (
                    self.buffers[level.buffer].clone(),
                    Some(self.seen(level, seen)?),
                    sampler,
                );
            }
            Descriptor::Sampler(sampler) => binding.sampler = Some(sampler),
        }
        Ok(binding)
    }
}

fn write(buffer: &mut Buffer, offset: u64, size: u64, data: &Data, folder: &Path) -> Result<()> {
    let bytes = part(buffer, offset, size)?;
    match data {
        Data::Keep | Data::Png(..) => {}
        Data::Repeated(bits) => bytes.as_chunks_mut().0.fill(bits.to_le_bytes()),
        Data::Values(element, values) => store(bytes, element, values),
        Data::Series(element, first, step) => {
            let mut value = *first;
            for field in element
                .fields_from(0)
                .take_while(|field| field.offset < size)
            {
                field.scalar.store(
                    bytes,
                    field.offset as usize,
                    element::cast(field.scalar, value),
                );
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
                let message = format!(
                    "`{}` gives {length} bytes to a buffer of {size}",
                    path.display()
                );
                return Err(Diagnostic::error("invalid-data", message));
            }
            source.read_exact(bytes).map_err(unreadable)?;
        }
        Data::TextFile(element, name) => {
            let path = folder.join(name);
            let text = file::text(&file::read(&path)?).into_owned();
            let mut words = Lexer::new(&text);
            let values = words
                .data(element, None)
                .and_then(|values| match words.warning() {
                    Some(cut) => Err(Diagnostic::error(
                        "invalid-data",
                        "this does not fit its type",
                    )
                    .at(cut.locations[0].clone())),
                    None => Ok(values),
                });
            let values = values.map_err(|error| file::name(error, &path))?;
            store(
                part(buffer, offset, element.bytes_for(values.len()))?,
                element,
                &values,
            );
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
