//! A script's buffers and images: their contents, and the descriptors that refer to them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Picture, Value, file};
use spirula_device::command::{ImageView, Transfer};
use spirula_device::{Bindings, HostMemory};
use spirula_image::{Image, View};

use crate::element::{self, Element};
use crate::invalid_script;
use crate::lexer::Lexer;
use crate::program::{
    BufferDeclaration, BufferId, BufferRange, Data, Descriptor, DescriptorSlot, ImagePart, Write,
};

pub(crate) struct Buffer {
    pub name: String,
    pub memory: HostMemory,
    /// Invariant: it passes its check or has no width, and the memory has all of its bytes.
    pub image: Option<Image>,
}

pub(super) struct Buffers {
    /// By [`BufferId`].
    all: Vec<Buffer>,
    generation: u64,
}

impl Buffers {
    pub fn new(declarations: &[BufferDeclaration]) -> Result<Self> {
        let mut all = Vec::new();
        for BufferDeclaration { name, image } in declarations {
            let mut size = 0;
            if let Some(image) = image.filter(|image| image.extent[0] > 0) {
                image.check()?;
                size = image.bytes();
            }
            all.push(Buffer {
                name: name.clone(),
                memory: HostMemory::new(size)?,
                image: *image,
            });
        }
        Ok(Self { all, generation: 0 })
    }

    pub fn all(&self) -> &[Buffer] {
        &self.all
    }

    pub fn get(&self, id: BufferId) -> &Buffer {
        &self.all[id]
    }

    /// Goes up whenever a buffer gets other memory or another shape, which outdates descriptors.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Sets bytes of a buffer, as the host would through a mapping. Files are in `folder`.
    pub fn write(&mut self, write: &Write, folder: &Path) -> Result<()> {
        let &Write {
            buffer,
            offset,
            size,
            ..
        } = write;
        match &write.data {
            Data::Keep if offset.saturating_add(size) <= self.all[buffer].memory.len() => Ok(()),
            Data::Keep => self.edit(buffer, offset, size, |_| Ok(())),
            Data::Repeated(bits) => self.edit(buffer, offset, size, |bytes| {
                let (words, _) = bytes.as_chunks_mut();
                words.fill(bits.to_le_bytes());
                Ok(())
            }),
            Data::Values(element, values) => self.store(buffer, offset, size, element, values),
            Data::Series {
                element,
                first,
                step,
            } => self.edit(buffer, offset, size, |bytes| {
                store_series(bytes, element, *first, *step);
                Ok(())
            }),
            Data::BinaryFile(name) => self.edit(buffer, offset, size, |bytes| {
                read_binary(&folder.join(name), bytes)
            }),
            Data::TextFile(element, name) => {
                let values = read_numbers(&folder.join(name), element)?;
                let size = size.max(element.bytes_for(values.len()));
                self.store(buffer, offset, size, element, &values)
            }
            Data::Png(format, name) => {
                self.load_picture(buffer, &Picture::open(&folder.join(name), Some(*format))?)
            }
        }
    }

    /// Lets `change` set `size` bytes from `offset`, which the buffer grows to hold.
    fn edit(
        &mut self,
        id: BufferId,
        offset: u64,
        size: u64,
        change: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let end = offset.saturating_add(size);
        let memory = &mut self.all[id].memory;
        if let Some(part) = memory.part(offset..end) {
            return part.edit(change);
        }
        *memory = HostMemory::with_contents(end, |bytes| {
            memory.read(0, &mut bytes[..memory.len() as usize]);
            change(&mut bytes[offset as usize..])
        })?;
        self.generation += 1;
        Ok(())
    }

    fn store(
        &mut self,
        id: BufferId,
        offset: u64,
        size: u64,
        element: &Element,
        values: &[u64],
    ) -> Result<()> {
        self.edit(id, offset, size, |bytes| {
            for (field, &bits) in element.fields_from(0).zip(values) {
                field.scalar.store(bytes, field.offset as usize, bits);
            }
            Ok(())
        })
    }

    /// Gives an image the size of a picture, and the picture as its first level.
    fn load_picture(&mut self, id: BufferId, picture: &Picture) -> Result<()> {
        let declared = self.all[id].image.unwrap_or(picture.image);
        let image = Image {
            extent: picture.image.extent,
            ..declared
        };
        if declared.extent[0] != 0 && declared != image {
            let [width, height, _] = image.extent;
            return Err(invalid_script(format!(
                "the picture is {width} x {height}, but its pipeline has another size"
            )));
        }
        image.check()?;
        self.edit(id, 0, image.bytes(), |bytes| {
            bytes[..picture.bytes.len()].copy_from_slice(&picture.bytes);
            Ok(())
        })?;
        self.all[id].image = Some(image);
        self.generation += 1;
        Ok(())
    }

    /// Gives `to` the size and the shape of `from`, and returns the transfer that copies the bytes.
    pub fn copy(&mut self, from: BufferId, to: BufferId) -> Result<Transfer> {
        let source = self.all[from].memory.clone();
        let image = self.all[from].image;
        let target = &mut self.all[to];
        if target.memory.len() != source.len() || target.image != image {
            target.memory = HostMemory::new(source.len())?;
            target.image = image;
            self.generation += 1;
        }
        Ok(Transfer::CopyBuffer {
            source,
            destination: target.memory.clone(),
        })
    }

    pub fn image_view(&self, ImagePart { buffer, options }: ImagePart) -> Result<ImageView> {
        let Buffer {
            name,
            memory,
            image,
        } = self.get(buffer);
        if let Some(format) = options.null {
            return Ok(ImageView {
                memory: memory.clone(),
                view: Image::new(format, [0, 1, 1]).view(),
            });
        }
        let Some(image) = image.filter(|image| image.extent[0] > 0) else {
            let error = invalid_script(format!("`{name}` is no image with a size"));
            return Err(error.help(
                "declare it as an `IMAGE`, or give it a `FORMAT` and attach it to a pipeline",
            ));
        };
        let format = options.format.unwrap_or(image.format);
        if format.bytes() != image.format.bytes() {
            return Err(invalid_script(format!(
                "`{name}` has {}, which cannot be viewed as {format}",
                image.format
            )));
        }
        let view = View {
            image: Image { format, ..image },
            aspect: options.aspect.unwrap_or(format.first_aspect()),
            swizzle: options.swizzle,
            base_level: options.base_level,
            levels: options
                .levels
                .unwrap_or(image.levels.saturating_sub(options.base_level)),
            base_layer: options.base_layer,
            layers: options
                .layers
                .unwrap_or(image.layers.saturating_sub(options.base_layer)),
        };
        view.check()?;
        Ok(ImageView {
            memory: memory.clone(),
            view,
        })
    }

    /// The descriptors as the device takes them. Every buffer also gets a device address, by its
    /// place among the declarations.
    pub fn bindings(&self, descriptors: &BTreeMap<DescriptorSlot, Descriptor>) -> Result<Bindings> {
        let mut bindings = Bindings::default();
        for (slot, &descriptor) in descriptors {
            bindings.bind(
                slot.set,
                slot.binding,
                slot.element,
                self.descriptor(descriptor)?,
            )?;
        }
        let memories: Vec<_> = self
            .all
            .iter()
            .map(|buffer| buffer.memory.clone())
            .collect();
        bindings.set_addressable(&memories);
        Ok(bindings)
    }

    fn descriptor(&self, descriptor: Descriptor) -> Result<spirula_device::Descriptor> {
        let of_range = |range: BufferRange| spirula_device::Descriptor {
            offset: range.offset,
            size: range.size,
            ..spirula_device::Descriptor::buffer(self.get(range.buffer).memory.clone())
        };
        Ok(match descriptor {
            Descriptor::Buffer(range) => of_range(range),
            Descriptor::Texels(range, format) => {
                let rest = self
                    .get(range.buffer)
                    .memory
                    .len()
                    .saturating_sub(range.offset);
                let texels = range.size.unwrap_or(rest) as u32 / format.bytes();
                spirula_device::Descriptor {
                    view: Some(Image::new(format, [texels, 1, 1]).view()),
                    ..of_range(range)
                }
            }
            Descriptor::Image(part, sampler) => {
                let ImageView { memory, view } = self.image_view(part)?;
                spirula_device::Descriptor {
                    sampler,
                    ..spirula_device::Descriptor::image(memory, view)
                }
            }
            Descriptor::Sampler(sampler) => spirula_device::Descriptor::sampler(sampler),
        })
    }
}

fn store_series(bytes: &mut [u8], element: &Element, first: Value, step: Value) {
    let size = bytes.len() as u64;
    let mut value = first;
    for field in element
        .fields_from(0)
        .take_while(|field| field.offset < size)
    {
        let bits = element::cast(field.scalar, value);
        field.scalar.store(bytes, field.offset as usize, bits);
        value = match (value, step) {
            // Adding zero would lose the sign of -0.0.
            (_, Value::Int(0)) => value,
            (Value::Int(value), Value::Int(step)) => Value::Int(value + step),
            (value, step) => Value::Float(value.to_f64() + step.to_f64()),
        };
    }
}

/// Fills `bytes` from the start of a file.
fn read_binary(path: &Path, bytes: &mut [u8]) -> Result<()> {
    let unreadable = |error| file::unreadable(path, &error);
    let mut source = File::open(path).map_err(unreadable)?;
    let length = source.metadata().map_err(unreadable)?.len();
    if length < bytes.len() as u64 {
        let message = format!(
            "`{}` gives {length} bytes to a buffer of {}",
            path.display(),
            bytes.len()
        );
        return Err(Diagnostic::error("invalid-data", message));
    }
    source.read_exact(bytes).map_err(unreadable)
}

/// The bits of every number in a text file. Unlike in a script, each must fit its type.
fn read_numbers(path: &Path, element: &Element) -> Result<Vec<u64>> {
    let bytes = file::read(path)?;
    let text = file::text(&bytes);
    let mut words = Lexer::new(&text);
    let values = words
        .data(element, None)
        .map_err(|error| file::name(error, path))?;
    if let Some(location) = words.first_truncated() {
        let error = Diagnostic::error("invalid-data", "this does not fit its type").at(location);
        return Err(file::name(error, path));
    }
    Ok(values)
}
