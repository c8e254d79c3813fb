//! Saves a dispatch as an AmberScript, in a folder with its module and the data that it started from.

use std::fmt::Write;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use spirula_device::Pipeline;
use spirula_ir::reflect::{self, ResourceKind};
use spirula_ir::scalar::Width;

use crate::bind::Gathered;
use crate::handle::Object;
use crate::pipeline;

/// What a dispatch can reach of each buffer before it runs: where that starts, and its bytes.
pub struct Replay(Vec<(u64, Vec<u8>)>);

impl Replay {
    /// With `uses_addresses`, that is all of every buffer.
    pub fn new(gathered: &Gathered, uses_addresses: bool) -> Self {
        let mut reach: Vec<Option<Range<u64>>> = vec![None; gathered.buffers.len()];
        for binding in &gathered.dispatch.bindings {
            let (start, end) =
                (binding.offset, binding.size.map_or(u64::MAX, |size| binding.offset.saturating_add(size)));
            let range = reach[binding.buffer].get_or_insert(start..end);
            *range = range.start.min(start)..range.end.max(end);
        }
        let copy = |(buffer, reach): (&spirula_device::Buffer, Option<Range<u64>>)| {
            let (bytes, range) = (buffer.bytes(), reach.filter(|_| !uses_addresses).unwrap_or(0..u64::MAX));
            let [start, end] = [range.start, range.end].map(|at| at.min(bytes.len() as u64) as usize);
            (start as u64, bytes[start..end].to_vec())
        };
        Self(gathered.buffers.iter().zip(reach).map(copy).collect())
    }

    /// Returns the script's path. It is written last, so a folder that has one is complete.
    pub fn save(
        &self,
        folder: &Path,
        object: &Object<pipeline::Pipeline>,
        pipeline: &Pipeline,
        gathered: &Gathered,
    ) -> io::Result<PathBuf> {
        if gathered.dispatch.base != [0; 3] {
            return Err(io::Error::other("AmberScript cannot start a dispatch at a base workgroup"));
        }
        if pipeline.resources().iter().any(|resource| resource.layout.is_none()) {
            return Err(io::Error::other("it uses images or samplers"));
        }
        let script = self.script(pipeline, gathered).map_err(io::Error::other)?;
        let folder =
            new_folder(folder, &object.name().map_or_else(|| format!("pipeline-{}", object.number), |it| word(&it)))?;
        std::fs::write(folder.join("shader.spv"), spirula_binary::to_bytes(object.stages[0].shader.binary.words()))?;
        for (index, (_, bytes)) in self.0.iter().enumerate().filter(|(_, part)| !part.1.is_empty()) {
            std::fs::write(folder.join(name(gathered, index) + ".bin"), bytes)?;
        }
        let (staged, path) = (folder.join(".partial"), folder.join("dispatch.amber"));
        std::fs::write(&staged, script)?;
        std::fs::rename(staged, &path).map(|()| path)
    }

    fn script(&self, pipeline: &Pipeline, gathered: &Gathered) -> Result<String, std::fmt::Error> {
        let (options, version, dispatch) = (pipeline.options(), pipeline.module().version(), &gathered.dispatch);
        let mut out = String::from("#!amber\n");
        writeln!(out, "SHADER compute shader SPIRV-BIN TARGET_ENV spv{version} FILE shader.spv\n")?;
        // A buffer's address follows from its place here, as it did from its place in the dispatch.
        for (index, (_, bytes)) in self.0.iter().enumerate() {
            let (name, size) = (name(gathered, index), bytes.len());
            let data = if size == 0 { "FILL 0".into() } else { format!("FILE BINARY {name}.bin") };
            writeln!(out, "BUFFER {name} DATA_TYPE uint8 SIZE {size} {data}")?;
        }
        let pushed = pipeline.resources().iter().find(|resource| resource.kind == ResourceKind::PushConstants);
        if let Some(layout) = pushed.and_then(|resource| resource.layout.as_ref()) {
            let words = dispatch.push_constants.as_chunks().0.iter().take(layout.size.div_ceil(4) as usize);
            let words = String::from_iter(words.map(|&word| format!("{:#x} ", u32::from_ne_bytes(word))));
            writeln!(out, "BUFFER push DATA_TYPE uint32 DATA {words}END")?;
        }
        write!(
            out,
            "\nPIPELINE compute pipeline\n  ATTACH shader ENTRY_POINT {}",
            quoted(options.entry.as_deref().unwrap_or("main"))
        )?;
        for constant in reflect::spec_constants(pipeline.module()) {
            if let Some(bits) = options.spec.get(&constant.spec_id) {
                let width = if constant.ty.width == Width::W64 { 64 } else { 32 };
                write!(out, " \\\n    SPECIALIZE {} AS uint{width} {bits}", constant.spec_id)?;
            }
        }
        writeln!(out, "\n  SUBGROUP shader\n    REQUIRED_SIZE {}\n  END", options.subgroup_size)?;
        if pushed.is_some() {
            writeln!(out, "  BIND BUFFER push AS push_constant")?;
        }
        for slot in dispatch.bindings.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding) && a.element < b.element)
        {
            let (set, binding) = (slot[0].set, slot[0].binding);
            // An element that was never written is an empty range.
            let mut elements = vec![slot[0]; slot[slot.len() - 1].element as usize + 1];
            elements.iter_mut().for_each(|it| it.size = Some(0));
            slot.iter().for_each(|it| elements[it.element as usize] = *it);
            let list =
                |item: &dyn Fn(&spirula_device::Binding) -> String| Vec::from_iter(elements.iter().map(item)).join(" ");
            let resource = pipeline.resources().iter().find(|it| (it.set, it.binding) == (set, Some(binding)));
            let kind =
                if resource.is_some_and(|it| it.kind == ResourceKind::UniformBuffer) { "uniform" } else { "storage" };
            writeln!(
                out,
                "  BIND {} {} AS {kind} DESCRIPTOR_SET {set} BINDING {binding} DESCRIPTOR_OFFSET {} DESCRIPTOR_RANGE {}",
                if elements.len() > 1 { "BUFFER_ARRAY" } else { "BUFFER" },
                list(&|it| name(gathered, it.buffer)),
                list(&|it| it.offset.saturating_sub(self.0[it.buffer].0).to_string()),
                list(&|it| it.size.map_or("-1".into(), |size| size.to_string())),
            )?;
        }
        let [x, y, z] = dispatch.groups;
        writeln!(out, "END\n\nRUN pipeline {x} {y} {z}")?;
        Ok(out)
    }
}

/// A debug name as one word that any file system takes.
fn word(name: &str) -> String {
    name.chars().take(48).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect()
}

fn quoted(name: &str) -> String {
    if word(name) == name { name.into() } else { format!("{name:?}") }
}

fn name(gathered: &Gathered, index: usize) -> String {
    format!("{}_{index}", word(gathered.names[index].as_deref().unwrap_or("buffer")))
}

/// Nothing that an earlier dispatch or another process saved is replaced.
fn new_folder(parent: &Path, name: &str) -> io::Result<PathBuf> {
    std::fs::create_dir_all(parent)?;
    let mut paths = (1u32..).map(|n| parent.join(format!("{name}-{n}")));
    let created = paths.find_map(|path| match std::fs::create_dir(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        other => Some(other.map(|()| path)),
    });
    created.unwrap_or_else(|| Err(io::ErrorKind::AlreadyExists.into()))
}
