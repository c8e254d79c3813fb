//! Saves a dispatch as an AmberScript, in a folder with its module and the data that it started from.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use spirula_device::{Dispatch, HostMemory, Pipeline};
use spirula_image::{Choice, Image, Sampler, View};
use spirula_ir::reflect::{self, Resource, ResourceKind};
use spirula_ir::scalar::Width;
use spirula_spec::{Dim, Op};

use crate::handle::Object;
use crate::pipeline;

/// A descriptor, with the index of its buffer among those that are saved.
#[derive(Clone, Copy)]
struct Binding {
    set: u32,
    binding: u32,
    element: u32,
    buffer: usize,
    offset: u64,
    size: Option<u64>,
    view: Option<View>,
    sampler: Option<Sampler>,
}

/// The buffers that a dispatch can reach, starting with those that have addresses.
pub struct Gathered {
    buffers: Vec<HostMemory>,
    names: Vec<Option<String>>,
    bindings: Vec<Binding>,
    dispatch: Dispatch<'static>,
}

impl Gathered {
    pub fn new(pipeline: &Pipeline, dispatch: &Dispatch<'static>) -> Self {
        let mut owners = Vec::new();
        if pipeline.uses_addresses() {
            owners = dispatch.bindings.addressable();
        }
        let mut bindings = Vec::new();
        for bound in dispatch.bindings.descriptors(pipeline.resources()) {
            let descriptor = bound.descriptor;
            let known = owners
                .iter()
                .position(|owner| owner.buffer == descriptor.buffer);
            bindings.push(Binding {
                set: bound.set,
                binding: bound.binding,
                element: bound.element,
                buffer: known.unwrap_or(owners.len()),
                offset: descriptor.offset,
                size: descriptor.size,
                view: descriptor.view,
                sampler: Some(descriptor.sampler.unwrap_or_default()),
            });
            owners.extend(known.is_none().then_some(descriptor));
        }
        Self {
            names: owners
                .iter()
                .map(|owner| owner.label.as_ref()?.name())
                .collect(),
            buffers: owners.into_iter().map(|owner| owner.buffer).collect(),
            bindings,
            dispatch: dispatch.clone(),
        }
    }
}

/// What a dispatch can reach of each buffer before it runs: where that starts, and its bytes.
pub struct Replay(Vec<(u64, Vec<u8>)>);

impl Replay {
    /// With `uses_addresses`, that is all of every buffer.
    pub fn new(gathered: &Gathered, uses_addresses: bool) -> Self {
        let mut reach: Vec<Option<Range<u64>>> = vec![None; gathered.buffers.len()];
        for binding in &gathered.bindings {
            let start = binding.offset;
            let end = size(binding).map_or(u64::MAX, |size| binding.offset.saturating_add(size));
            let range = reach[binding.buffer].get_or_insert(start..end);
            *range = range.start.min(start)..range.end.max(end);
        }
        let copy = |(buffer, reach): (&spirula_device::Buffer, Option<Range<u64>>)| {
            let bytes = buffer.bytes();
            let range = reach.filter(|_| !uses_addresses).unwrap_or(0..u64::MAX);
            let [start, end] =
                [range.start, range.end].map(|at| at.min(bytes.len() as u64) as usize);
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
        if object.stages[0].variant.entry.contains(['"', '\n']) {
            return Err(io::Error::other(
                "AmberScript cannot spell the entry point's name",
            ));
        }
        let script = self.script(pipeline, gathered).map_err(io::Error::other)?;
        let folder = new_folder(
            folder,
            &object
                .name()
                .map_or_else(|| format!("pipeline-{}", object.number), |it| word(&it)),
        )?;
        std::fs::write(
            folder.join("shader.spv"),
            spirula_binary::to_bytes(object.stages[0].shader.binary.words()),
        )?;
        for (index, (_, bytes)) in self
            .0
            .iter()
            .enumerate()
            .filter(|(_, part)| !part.1.is_empty())
        {
            std::fs::write(folder.join(name(gathered, index) + ".bin"), bytes)?;
        }
        let staged = folder.join(".partial");
        let path = folder.join("dispatch.amber");
        std::fs::write(&staged, script)?;
        std::fs::rename(staged, &path).map(|()| path)
    }

    fn script(&self, pipeline: &Pipeline, gathered: &Gathered) -> Result<String, fmt::Error> {
        let options = pipeline.options();
        let version = pipeline.module().version();
        let dispatch = &gathered.dispatch;
        let mut out = String::from("#!amber\n");
        for robustness in &options.checks.policy.robustness {
            writeln!(out, "DEVICE_FEATURE {}", robustness.feature())?;
        }
        writeln!(
            out,
            "SHADER compute shader SPIRV-BIN TARGET_ENV spv{version} FILE shader.spv\n"
        )?;
        let descriptors = descriptors(pipeline.resources(), &gathered.bindings);
        let images = BTreeMap::from_iter(descriptors.iter().filter_map(|(kind, it)| {
            Some((
                it.buffer,
                it.view
                    .filter(|view| kind.is_image() && !is_null(view))?
                    .image,
            ))
        }));
        // A buffer's address follows from its place here, as it did from its place in the dispatch.
        for (index, (_, bytes)) in self.0.iter().enumerate() {
            let name = name(gathered, index);
            let size = bytes.len();
            let data = if size == 0 {
                "FILL 0".into()
            } else {
                format!("FILE BINARY {name}.bin")
            };
            match images.get(&index) {
                Some(Image {
                    format,
                    extent: [width, height, depth],
                    layers,
                    levels,
                    samples,
                }) => writeln!(
                    out,
                    "IMAGE {name} FORMAT {format} WIDTH {width} HEIGHT {height} DEPTH {depth} \
                     ARRAY_LAYERS {layers} MIP_LEVELS {levels} SAMPLES {samples} {data}"
                )?,
                None => writeln!(out, "BUFFER {name} DATA_TYPE uint8 SIZE {size} {data}")?,
            }
        }
        let pushed = pipeline
            .resources()
            .iter()
            .find(|resource| resource.kind == ResourceKind::PushConstants);
        if let Some(layout) = pushed.and_then(|resource| resource.layout.as_ref()) {
            let words = dispatch
                .push_constants
                .as_chunks()
                .0
                .iter()
                .take(layout.size.div_ceil(4) as usize);
            let words =
                String::from_iter(words.map(|&word| format!("{:#x} ", u32::from_ne_bytes(word))));
            writeln!(out, "BUFFER push DATA_TYPE uint32 DATA {words}END")?;
        }
        for (_, binding) in descriptors
            .iter()
            .filter(|it| matches!(it.0, Kind::Sampler | Kind::Combined))
        {
            writeln!(
                out,
                "SAMPLER {} {}",
                sampler_name(binding),
                settings(&binding.sampler.unwrap_or_default())
            )?;
        }

        let entry = options.entry.as_deref().unwrap_or_default();
        write!(
            out,
            "\nPIPELINE compute pipeline\n  ATTACH shader ENTRY_POINT \"{entry}\""
        )?;
        let constants = reflect::spec_constants(pipeline.module()).into_iter();
        for (id, width) in BTreeMap::from_iter(constants.map(|it| (it.spec_id, it.ty.width))) {
            if let Some(bits) = options.spec.get(&id) {
                write!(
                    out,
                    " \\\n    SPECIALIZE {id} AS uint{} {bits}",
                    if width == Width::W64 { 64 } else { 32 }
                )?;
            }
        }
        writeln!(
            out,
            "\n  SUBGROUP shader\n    REQUIRED_SIZE {}\n  END",
            options.subgroup_size
        )?;
        if pushed.is_some() {
            writeln!(out, "  BIND BUFFER push AS push_constant")?;
        }
        for (kind, binding) in &descriptors {
            writeln!(
                out,
                "  BIND {}",
                self.bind(*kind, binding, &name(gathered, binding.buffer))
            )?;
        }
        let [x, y, z] = dispatch.groups;
        let [a, b, c] = dispatch.base;
        let base = if dispatch.base == [0; 3] {
            String::new()
        } else {
            format!(" BASE {a} {b} {c}")
        };
        writeln!(out, "END\n\nRUN pipeline {x} {y} {z}{base}")?;
        Ok(out)
    }

    /// What follows a `BIND`.
    fn bind(&self, kind: Kind, it: &Binding, buffer: &str) -> String {
        let element = if it.element == 0 {
            String::new()
        } else {
            format!(" ELEMENT {}", it.element)
        };
        let slot = format!("DESCRIPTOR_SET {} BINDING {}{element}", it.set, it.binding);
        let role = match kind {
            Kind::Sampler => return format!("SAMPLER {} {slot}", sampler_name(it)),
            Kind::Combined => &format!("combined_image_sampler SAMPLER {}", sampler_name(it)),
            Kind::Image(role) | Kind::Buffer(role) => role,
        };
        let part = match it.view {
            Some(view) if kind.is_image() => seen(&view),
            texels => {
                let offset = it.offset.saturating_sub(self.0[it.buffer].0);
                let size = size(it).unwrap_or(0);
                let format = texels
                    .map_or_else(String::new, |view| format!(" FORMAT {}", view.image.format));
                format!("DESCRIPTOR_OFFSET {offset} DESCRIPTOR_RANGE {size}{format}")
            }
        };
        format!("BUFFER {buffer} AS {role} {slot} {part}")
    }
}

/// What a descriptor is bound as, with AmberScript's word for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Buffer(&'static str),
    Image(&'static str),
    Sampler,
    Combined,
}

impl Kind {
    fn new(resource: &Resource) -> Self {
        match (
            resource.kind,
            resource.image.map(|image| (image.dim, image.storage)),
        ) {
            (_, Some((Dim::Buffer, true))) => Self::Buffer("storage_texel_buffer"),
            (_, Some((Dim::Buffer, false))) => Self::Buffer("uniform_texel_buffer"),
            (ResourceKind::Opaque(Op::TypeSampledImage), _) => Self::Combined,
            (_, Some((_, true))) => Self::Image("storage_image"),
            (_, Some((_, false))) => Self::Image("sampled_image"),
            (ResourceKind::Opaque(_), None) => Self::Sampler,
            (ResourceKind::UniformBuffer, None) => Self::Buffer("uniform"),
            (_, None) => Self::Buffer("storage"),
        }
    }

    fn is_image(self) -> bool {
        matches!(self, Self::Image(_) | Self::Combined)
    }
}

/// Each descriptor once, though several of a shader's variables may refer to it: even an image and a sampler.
fn descriptors(resources: &[Resource], bindings: &[Binding]) -> Vec<(Kind, Binding)> {
    let mut kinds = BTreeMap::new();
    for (slot, kind) in resources
        .iter()
        .filter_map(|it| Some(((it.set, it.binding?), Kind::new(it))))
    {
        let known = kinds.entry(slot).or_insert(kind);
        if *known != kind && (known.is_image() || kind.is_image()) {
            *known = Kind::Combined;
        }
    }
    let mut all = Vec::from_iter(
        bindings
            .iter()
            .filter_map(|&it| Some((*kinds.get(&(it.set, it.binding))?, it))),
    );
    all.sort_by_key(|(_, it)| (it.set, it.binding, it.element, it.view.is_none()));
    all.dedup_by_key(|(_, it)| (it.set, it.binding, it.element));
    all
}

/// The bytes that a descriptor refers to, unless that is all that are left.
fn size(binding: &Binding) -> Option<u64> {
    binding.view.map(|view| view.image.bytes()).or(binding.size)
}

fn is_null(view: &View) -> bool {
    view.image.extent[0] == 0
}

fn seen(
    view @ &View {
        image,
        aspect,
        swizzle,
        base_level,
        levels,
        base_layer,
        layers,
    }: &View,
) -> String {
    if is_null(view) {
        return format!("NULL {}", image.format);
    }
    format!(
        "BASE_MIP_LEVEL {base_level} MIP_LEVELS {levels} BASE_LAYER {base_layer} ARRAY_LAYERS {layers} \
         FORMAT {} ASPECT {} SWIZZLE {}",
        image.format,
        choice(aspect),
        swizzle.map(choice).join(" ")
    )
}

fn choice(it: impl Choice) -> String {
    it.name().replace('-', "_")
}

fn sampler_name(
    Binding {
        set,
        binding,
        element,
        ..
    }: &Binding,
) -> String {
    format!("sampler_{set}_{binding}_{element}")
}

fn settings(
    Sampler {
        modes,
        lod_bias,
        min_lod,
        max_lod,
        border,
    }: &Sampler,
) -> String {
    let [magnified, minified, between] =
        [modes.mag_filter, modes.min_filter, modes.mip_filter].map(choice);
    let [u, v, w] = modes.address.map(choice);
    let compare = choice(modes.compare);
    let border = match border {
        [.., 0.0] => "transparent_black",
        [0.0, ..] => "opaque_black",
        _ => "opaque_white",
    };
    let coordinates = if modes.unnormalized {
        "UNNORMALIZED"
    } else {
        "NORMALIZED"
    };
    format!(
        "MAG_FILTER {magnified} MIN_FILTER {minified} MIPMAP_MODE {between} \\\n  \
         ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} ADDRESS_MODE_W {w} BORDER_COLOR float_{border} \\\n  \
         MIN_LOD {min_lod:?} MAX_LOD {max_lod:?} LOD_BIAS {lod_bias:?} COMPARE_OP {compare} {coordinates}_COORDS"
    )
}

/// A debug name as one word that any file system takes.
fn word(name: &str) -> String {
    name.chars()
        .take(48)
        .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })
        .collect()
}

fn name(gathered: &Gathered, index: usize) -> String {
    format!(
        "{}_{index}",
        word(gathered.names[index].as_deref().unwrap_or("buffer"))
    )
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
