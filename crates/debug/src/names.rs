//! What findings call things: variables and their parts, invocations, places, and the source language's barriers.

use std::fmt::Write;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Id, Location, TypeId, view};
use spirula_ir::{InstId, Layout, Member, Module, Section, Sequence, Shape};
use spirula_lanes::{Access, Backing, Program, SiteId, Space};
use spirula_raster::Who;
use spirula_runtime::{Launch, Step};
use spirula_spec::{OperandKind, SourceLanguage};

/// One invocation of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// Its workgroup's index.
    pub workgroup: u64,
    /// Its `LocalInvocationIndex`.
    pub local: u32,
}

impl Invocation {
    /// The lowest that takes part in a step.
    pub fn first_of(step: &Step<'_>) -> Self {
        Self {
            workgroup: step.workgroup().index,
            local: step.invocations().next().unwrap_or(0),
        }
    }
}

/// How a language spells a control barrier that orders workgroup memory, one that orders buffers, and one for images.
const BARRIERS: &[(SourceLanguage, [&str; 3])] = &[
    (SourceLanguage::GLSL, GLSL_BARRIERS),
    (SourceLanguage::ESSL, GLSL_BARRIERS),
    (SourceLanguage::HLSL, HLSL_BARRIERS),
    (SourceLanguage::Slang, HLSL_BARRIERS),
    (
        SourceLanguage::WGSL,
        [
            "`workgroupBarrier()`",
            "`storageBarrier()`",
            "`textureBarrier()`",
        ],
    ),
    (
        SourceLanguage::Rust,
        [
            "`workgroup_memory_barrier_with_group_sync()`",
            "`device_memory_barrier_with_group_sync()`",
            "`all_memory_barrier_with_group_sync()`",
        ],
    ),
];
const OPENCL_BARRIERS: [&str; 3] = [
    "`barrier(CLK_LOCAL_MEM_FENCE)`",
    "`barrier(CLK_GLOBAL_MEM_FENCE)`",
    "`barrier(CLK_IMAGE_MEM_FENCE)`",
];
const GLSL_BARRIERS: [&str; 3] = [
    "`barrier()`",
    "`memoryBarrierBuffer(); barrier();`",
    "`memoryBarrierImage(); barrier();`",
];
const HLSL_BARRIERS: [&str; 3] = [
    "`GroupMemoryBarrierWithGroupSync()`",
    "`DeviceMemoryBarrierWithGroupSync()`",
    "`DeviceMemoryBarrierWithGroupSync()`",
];
const SPIRV_BARRIERS: [&str; 3] = [
    "an `OpControlBarrier` with `AcquireRelease|WorkgroupMemory`",
    "an `OpControlBarrier` with `AcquireRelease|UniformMemory`",
    "an `OpControlBarrier` with `AcquireRelease|ImageMemory`",
];

/// How far into a variable a path goes.
#[derive(Clone, Copy)]
pub enum Depth {
    /// To the scalar.
    Scalar,
    /// To the part of this type.
    Part(TypeId),
    /// To the array with no fixed length.
    RuntimeArray,
}

/// `(1, 2, 3)`.
pub fn triple<T: std::fmt::Display>([x, y, z]: [T; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// `1 byte`, `2 bytes`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One step from a composite to a part.
pub enum Turn<'l> {
    Element(Sequence, u64),
    Member(&'l [Member], usize),
}

/// Finds what holds the byte at `offset`, and how far into that it is.
pub fn locate<'l>(
    mut layout: &'l Layout,
    mut offset: u64,
    depth: Depth,
    visit: &mut dyn FnMut(Turn<'l>),
) -> (&'l Layout, u64) {
    loop {
        (layout, offset) = match (&layout.shape, depth) {
            (_, Depth::Part(ty)) if layout.ty == ty => return (layout, offset),
            (Shape::Sequence { count: None, .. }, Depth::RuntimeArray) => return (layout, offset),
            (
                Shape::Sequence {
                    kind,
                    element,
                    count,
                    stride,
                },
                _,
            ) => {
                // The columns of a row-major matrix are interleaved.
                let interleaved = element
                    .part(1)
                    .map(|(row, _)| u64::from(row))
                    .filter(|&row| row > (*stride).into());
                let within = interleaved
                    .filter(|_| *kind == Sequence::Matrix)
                    .map_or(offset, |row| offset % row);
                let index = (within / u64::from(*stride).max(1))
                    .min(count.map_or(u64::MAX, |it| u64::from(it) - 1));
                visit(Turn::Element(*kind, index));
                (element, offset - index * u64::from(*stride))
            }
            (Shape::Struct { members, .. }, _) => {
                let before = members
                    .iter()
                    .enumerate()
                    .filter(|(_, member)| u64::from(member.offset) <= offset);
                let Some((index, member)) = before.max_by_key(|(_, member)| member.offset) else {
                    return (layout, offset);
                };
                visit(Turn::Member(members, index));
                (&member.layout, offset - u64::from(member.offset))
            }
            _ => return (layout, offset),
        };
    }
}

/// Extends `path`, which names a variable, to what holds the byte at `offset`.
fn descend(mut path: String, layout: &Layout, offset: u64, depth: Depth) -> String {
    locate(layout, offset, depth, &mut |turn| match turn {
        Turn::Element(Sequence::Vector, index @ 0..4) => {
            path.extend(['.', b"xyzw"[index as usize].into()])
        }
        Turn::Element(_, index) => _ = write!(path, "[{index}]"),
        // Compilers wrap a buffer's type in a struct of their own.
        Turn::Member([Member { name: None, .. }], _) => {}
        Turn::Member(members, index) => {
            path += if path.is_empty() { "" } else { "." };
            path += &members[index]
                .name
                .clone()
                .unwrap_or_else(|| index.to_string());
        }
    });
    path
}

/// A dispatch, and the module that it runs.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub module: &'a Module,
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
}

impl<'a> Names<'a> {
    pub fn inst(self, site: SiteId) -> InstId {
        self.program.site(site).inst
    }

    /// Its `GlobalInvocationId`.
    pub fn global_id(self, who: Invocation) -> [u64; 3] {
        let workgroup = self.launch.workgroup_id(who.workgroup);
        let local = self.program.local_id(who.local);
        let size = self.program.workgroup_size();
        [0, 1, 2]
            .map(|axis| u64::from(workgroup[axis]) * u64::from(size[axis]) + u64::from(local[axis]))
    }

    /// `invocation (1, 0, 0)`, `vertex 3` or `pixel (1, 0)`.
    pub fn invocation(self, who: Invocation) -> String {
        let drawn = self.launch.who(who.workgroup, who.local);
        drawn.map_or_else(
            || format!("invocation {}", triple(self.global_id(who))),
            |it| it.to_string(),
        )
    }

    /// `workgroup (1, 0, 0)`.
    pub fn workgroup(self, index: u64) -> String {
        format!("workgroup {}", triple(self.launch.workgroup_id(index)))
    }

    /// Says where in its workgroup an invocation is, unless its global id says as much; or which primitive it is of.
    pub fn introduce(self, diagnostic: Diagnostic, who: Invocation) -> Diagnostic {
        match self.launch.who(who.workgroup, who.local) {
            Some(Who::Fragment { primitive, .. }) => {
                return diagnostic.note(format!("the fragment is of primitive {primitive}"));
            }
            None if who.workgroup > 0 => {}
            _ => return diagnostic,
        }
        let local = triple(self.program.local_id(who.local));
        let workgroup = self.workgroup(who.workgroup);
        diagnostic.note(format!(
            "{} has the local id {local} in {workgroup}",
            self.invocation(who)
        ))
    }

    /// Adds a place, and each call that led to it. `subject` is what the calls' labels say is inside them.
    pub fn at(
        self,
        mut diagnostic: Diagnostic,
        site: SiteId,
        label: String,
        subject: &str,
    ) -> Diagnostic {
        let mut label = Some(label);
        let mut callee = String::new();
        for site in std::iter::successors(Some(site), |&site| self.program.site(site).caller) {
            let inst = self.inst(site);
            let label = label
                .take()
                .unwrap_or_else(|| format!("{subject} is inside this call{callee}"));
            diagnostic = diagnostic.at(self.module.inst(inst).location().label(label));
            // The compiler may have inlined calls of its own.
            let frames = self.module.frames(inst);
            for pair in frames.windows(2) {
                let place = pair[1].line.and_then(|at| {
                    Some(format!(" at {}:{}", self.module.string(at.file)?, at.line))
                });
                let function = of_function(pair[0].function.as_deref());
                let place = place.unwrap_or_default();
                diagnostic = diagnostic.note(format!(
                    "{subject} is inside the inlined call{function}{place}"
                ));
            }
            callee = of_function(frames.last().and_then(|frame| frame.function.as_deref()));
        }
        diagnostic
    }

    /// An instruction's opcode and ids, without its memory operands.
    pub fn instruction(self, id: InstId) -> String {
        let inst = self.module.inst(id);
        let kinds = self.module.kinds(id);
        let mut text = inst
            .result()
            .map_or_else(String::new, |result| format!("{result} = "))
            + inst.op().name();
        let before_mask = inst
            .words()
            .iter()
            .zip(kinds)
            .skip(1)
            .take_while(|it| *it.1 != OperandKind::MemoryAccess);
        for (&word, kind) in before_mask {
            if kind.is_id_use() || *kind == OperandKind::IdResultType {
                _ = write!(text, " %{word}");
            }
        }
        text
    }

    /// The region of an allocation, and which element of a descriptor array it is.
    pub fn region(self, allocation: u32) -> Option<(u32, Option<u32>)> {
        let count = self.program.regions().len() as u32;
        if allocation < count {
            return self.program.regions()[allocation as usize]
                .variable
                .map(|_| (allocation, None));
        }
        (0..count).find_map(|region| {
            let (elements, _) = self.launch.descriptors(region);
            elements
                .contains(&allocation)
                .then(|| (region, Some(allocation - elements.start)))
        })
    }

    pub fn variable(self, region: u32) -> Option<Id> {
        self.program.regions().get(region as usize)?.variable
    }

    pub fn layout(self, region: u32) -> Option<&'a Arc<Layout>> {
        self.program.regions().get(region as usize)?.layout.as_ref()
    }

    /// A variable's name, which is empty for a block whose members stand alone; or else its id.
    fn root(self, region: u32) -> String {
        let Some(variable) = self.variable(region) else {
            return String::new();
        };
        let Some(layout) = self.layout(region) else {
            return String::new();
        };
        let has_names = matches!(&layout.shape, Shape::Struct { members, .. } if members.iter().all(|it| it.name.is_some()));
        match if self.program.kernel().is_some() {
            self.module.source_name(variable)
        } else {
            self.module.name(variable)
        } {
            Some(name) if !name.is_empty() => name.into_owned(),
            _ if has_names && self.launch.descriptors(region).1 == 0 => String::new(),
            _ => variable.to_string(),
        }
    }

    /// A whole variable, in backquotes.
    pub fn whole(self, region: u32) -> String {
        match (self.root(region), self.layout(region)) {
            (name, Some(layout)) if name.is_empty() => format!("`{layout}`"),
            (name, _) => format!("`{name}`"),
        }
    }

    /// The part of an allocation at an offset: `` `tile[3].x` ``.
    pub fn part(self, space: Space, allocation: u32, offset: u64, depth: Depth) -> String {
        if space == Space::Device {
            return format!(
                "the address {:#x}",
                (u64::from(allocation) << 32).wrapping_add(offset)
            );
        }
        let Some(((region, element), layout)) = self
            .region(allocation)
            .and_then(|it| Some((it, self.layout(it.0)?)))
        else {
            return "memory behind a pointer".into();
        };
        let root =
            self.root(region) + &element.map_or_else(String::new, |element| format!("[{element}]"));
        match descend(root, layout, offset, depth) {
            path if path.is_empty() => self.whole(region),
            path => format!("`{path}`"),
        }
    }

    /// What an allocation is: ``the buffer `In` at 0:1``.
    pub fn memory(self, space: Space, allocation: u32) -> String {
        let Some((region, element)) = self.region(allocation).filter(|_| space != Space::Device)
        else {
            return format!(
                "the buffer at the address {:#x}",
                u64::from(allocation) << 32
            );
        };
        let element = element.map_or_else(String::new, |element| format!("[{element}]"));
        let arguments = self.program.kernel().map(|kernel| &kernel.arguments);
        if let Some(argument) = arguments
            .into_iter()
            .flatten()
            .find(|it| Some(it.id) == self.variable(region))
        {
            return argument.to_string();
        }
        match self.program.regions()[region as usize].backing {
            Backing::Resource(_) if arguments.is_some() => {
                format!("the global variable {}", self.whole(region))
            }
            Backing::Resource(index) => match &self.program.resources()[index] {
                resource @ spirula_ir::reflect::Resource {
                    binding: Some(binding),
                    ..
                } => {
                    let kind = if resource.image.is_some() {
                        "image"
                    } else {
                        "buffer"
                    };
                    format!(
                        "the {kind} {} at {}:{binding}{element}",
                        self.whole(region),
                        resource.set
                    )
                }
                _ => "the push constants".into(),
            },
            Backing::Workgroup(_) => format!("the workgroup variable {}", self.whole(region)),
            _ => format!("the variable {}", self.whole(region)),
        }
    }

    /// Where a region's variable is declared.
    pub fn declaration(self, region: u32) -> Option<Location> {
        Some(self.module.def_inst(self.variable(region)?)?.location())
    }

    pub fn language(self) -> Option<SourceLanguage> {
        self.module
            .views::<view::Source>(Section::Sources)
            .next()
            .map(|source| source.source_language)
    }

    /// The control barrier that orders accesses like this one, in the module's source language.
    pub fn barrier(self, access: Access) -> &'static str {
        let row = BARRIERS
            .iter()
            .find(|row| Some(row.0) == self.language())
            .map_or(SPIRV_BARRIERS, |row| row.1);
        let row = if self.program.kernel().is_some() {
            OPENCL_BARRIERS
        } else {
            row
        };
        match (access.space, self.program.has_vulkan_memory_model()) {
            (Space::Workgroup, _) => row[0],
            (_, true) if row == GLSL_BARRIERS && access.is_texel => {
                "a `controlBarrier` with `gl_StorageSemanticsImage`"
            }
            (_, true) if row == GLSL_BARRIERS => {
                "a `controlBarrier` with `gl_StorageSemanticsBuffer`"
            }
            _ => row[1 + usize::from(access.is_texel)],
        }
    }
}

/// A function's name without the parameter types that glslang appends.
pub fn plain_name(name: &str) -> &str {
    name.split_once('(').map_or(name, |(name, _)| name)
}

fn of_function(name: Option<&str>) -> String {
    name.map_or_else(String::new, |name| format!(" of `{}`", plain_name(name)))
}
