//! The buffers and images of a saved command, each cut to the part that the command can reach.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use rustc_hash::FxHashMap;
use spirula_device::{Descriptor, HostMemory};
use spirula_image::Image;

use super::identifier;

/// An index into [`SavedBuffers`].
pub type BufferIndex = usize;

/// One `BUFFER` or `IMAGE` of the script.
pub struct SavedBuffer {
    /// Its name in the script, and that of its file.
    pub name: String,
    /// All of the program's buffer or image.
    memory: HostMemory,
    /// The smallest range of `memory` that holds all that is used of it.
    used: Option<Range<u64>>,
    pub image: Option<Image>,
    /// The bits in each element, if it is no image.
    pub element_bits: u32,
    /// Whether the command may change it.
    pub is_writable: bool,
    /// The used bytes from before the command, if it is writable.
    before: Option<Vec<u8>>,
}

impl SavedBuffer {
    /// Notes that the command can reach these bytes.
    pub fn add_use(&mut self, bytes: Range<u64>) {
        let end = bytes.end.min(self.memory.len());
        let start = bytes.start.min(end);
        let used = self.used.get_or_insert(start..end);
        *used = used.start.min(start)..used.end.max(end);
    }

    /// Where a byte of the program's buffer is in the saved one.
    pub fn saved_offset(&self, offset: u64) -> u64 {
        offset.saturating_sub(self.used.as_ref().map_or(0, |used| used.start))
    }

    fn used_memory(&self) -> HostMemory {
        let used = self.used.clone().and_then(|used| self.memory.part(used));
        used.unwrap_or_default()
    }
}

/// Its declaration.
impl fmt::Display for SavedBuffer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        let size = self.used_memory().len();
        if let Some(Image {
            format,
            extent: [width, height, depth],
            layers,
            levels,
            samples,
        }) = self.image
        {
            write!(
                out,
                "IMAGE {name} FORMAT {format} WIDTH {width} HEIGHT {height} DEPTH {depth}"
            )?;
            write!(
                out,
                " ARRAY_LAYERS {layers} MIP_LEVELS {levels} SAMPLES {samples}"
            )?;
        } else {
            let bits = self.element_bits;
            let elements = size / u64::from(bits / 8);
            write!(out, "BUFFER {name} DATA_TYPE uint{bits} SIZE {elements}")?;
        }
        if size == 0 {
            write!(out, " FILL 0")
        } else {
            write!(out, " FILE BINARY {name}.bin")
        }
    }
}

#[derive(Default)]
pub struct SavedBuffers {
    all: Vec<SavedBuffer>,
    by_memory: FxHashMap<HostMemory, BufferIndex>,
}

impl SavedBuffers {
    pub fn all(&self) -> &[SavedBuffer] {
        &self.all
    }

    pub fn get_mut(&mut self, index: BufferIndex) -> &mut SavedBuffer {
        &mut self.all[index]
    }

    /// Adds a buffer, even if there is one with the same memory. None of it is used yet.
    pub fn push(&mut self, memory: &HostMemory, name: &str) -> BufferIndex {
        let index = self.all.len();
        self.all.push(SavedBuffer {
            name: format!("{}_{index}", identifier(name)),
            memory: memory.clone(),
            used: None,
            image: None,
            element_bits: 8,
            is_writable: false,
            before: None,
        });
        index
    }

    /// The buffer with this memory, which is added with `name` if there is none yet.
    pub fn find_or_push(&mut self, memory: &HostMemory, name: &str) -> BufferIndex {
        if let Some(&index) = self.by_memory.get(memory) {
            return index;
        }
        let index = self.push(memory, name);
        self.by_memory.insert(memory.clone(), index);
        index
    }

    /// A buffer that ends with `tail`, and where in it that starts. Attributes that share a vertex
    /// buffer each see it from another offset to its end, and so come to share a saved one.
    pub fn find_or_push_tail(&mut self, tail: &HostMemory, name: &str) -> (BufferIndex, u64) {
        let ends_with_tail = |buffer: &SavedBuffer| {
            let whole = &buffer.memory;
            buffer.image.is_none()
                && whole.id() == tail.id()
                && whole.range().end == tail.range().end
                && whole.len() >= tail.len()
        };
        let found = self.all.iter().position(ends_with_tail);
        let index = found.unwrap_or_else(|| self.push(tail, name));
        (index, self.all[index].memory.len() - tail.len())
    }

    /// Adds the buffers that have device addresses, in order. A shader may read or write any part
    /// of any of them, and an empty buffer keeps the place of each address that is free.
    pub fn add_addressable(&mut self, addressable: Vec<Descriptor>) {
        for descriptor in addressable {
            let index = self.push(&descriptor.buffer, &debug_name(&descriptor));
            self.by_memory.entry(descriptor.buffer).or_insert(index);
            self.all[index].add_use(0..u64::MAX);
            self.all[index].is_writable = true;
        }
    }

    pub fn copy_writable(&mut self) {
        for buffer in self.all.iter_mut().filter(|buffer| buffer.is_writable) {
            buffer.before = Some(buffer.used_memory().to_vec());
        }
    }

    pub fn write_files(&self, folder: &Path) -> io::Result<()> {
        for buffer in &self.all {
            let path = folder.join(format!("{}.bin", buffer.name));
            let memory = buffer.used_memory();
            match &buffer.before {
                _ if memory.is_empty() => {}
                Some(bytes) => fs::write(path, bytes)?,
                None => fs::write(path, memory.to_vec())?,
            }
        }
        Ok(())
    }
}

/// What the program calls the buffer or the image behind a descriptor.
pub fn debug_name(descriptor: &Descriptor) -> String {
    let name = descriptor.label.as_ref().and_then(|label| label.name());
    name.unwrap_or_else(|| "buffer".to_owned())
}
