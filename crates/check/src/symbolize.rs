//! Turns the engine's numbers into what a user knows: an allocation and an offset into
//! `tile[3].x`, a site into a call stack, and a lane into an invocation.
//!
//! This is slow, and runs only for the first case of each finding.

use std::sync::Arc;

use spirula_binary::{Id, TypeId, view};
use spirula_ir::{InstId, Layout, Member, Module, Section, Sequence, Shape};
use spirula_lanes::{Backing, ImageRecord, Program, SiteId, Space};
use spirula_runtime::{Launch, Step};
use spirula_spec::OperandKind;

use crate::finding::{
    AccessPath, CallStack, Dialect, InlinedCall, Instruction, Invocation, InvocationIndex,
    MemoryObject, MemoryPart, Occurrence, PathStep, SourcePosition, StackFrame, TexelPosition,
};

/// A byte of a dispatch's memory, as the lane program names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The kind of memory.
    pub space: Space,
    /// The allocation in that space.
    pub allocation: u32,
    /// The bytes from its start.
    pub offset: u64,
}

impl Pointer {
    /// What a shader sees of a pointer into [`Space::Device`].
    pub(crate) fn device_address(self) -> u64 {
        (u64::from(self.allocation) << 32).wrapping_add(self.offset)
    }
}

/// How far into a variable a path goes.
#[derive(Clone, Copy)]
pub(crate) enum Depth {
    /// To the scalar.
    Scalar,
    /// To the part of this type.
    Type(TypeId),
    /// To the array with no fixed length.
    RuntimeArray,
}

/// The variable that an allocation belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    /// The variable's region in the lane program.
    pub region: u32,
    /// Which element the allocation is, if the variable is an array of descriptors.
    pub element: Option<u32>,
}

/// Knows the names of things in one dispatch.
#[derive(Clone, Copy)]
pub struct Symbolizer<'a> {
    pub(crate) module: &'a Module,
    pub(crate) program: &'a Program,
    pub(crate) launch: &'a Launch<'a>,
}

impl<'a> Symbolizer<'a> {
    /// `launch` must be a dispatch of `program`, which was lowered from `module`.
    pub fn new(module: &'a Module, program: &'a Program, launch: &'a Launch<'a>) -> Self {
        Self {
            module,
            program,
            launch,
        }
    }

    /// The ids of an invocation.
    pub fn invocation(self, index: InvocationIndex) -> Invocation {
        // A debugger still has a selected invocation in a dispatch of no workgroups.
        let workgroup_id = match self.launch.workgroups() {
            0 => self.launch.base,
            _ => self.launch.workgroup_id(index.workgroup),
        };
        let local_id = self.program.local_id(index.local);
        let size = self.program.workgroup_size();
        let global_id = std::array::from_fn(|axis| {
            u64::from(workgroup_id[axis]) * u64::from(size[axis]) + u64::from(local_id[axis])
        });
        Invocation {
            index,
            global_id,
            local_id,
            workgroup_id,
            shades: self.launch.stage_invocation(index.workgroup, index.local),
        }
    }

    /// The part that a pointer to the type `pointee` points to.
    pub fn pointee(self, pointer: Pointer, pointee: TypeId) -> MemoryPart {
        self.part(pointer, Depth::Type(pointee))
    }

    pub(crate) fn inst(self, site: SiteId) -> InstId {
        self.program.site(site).inst
    }

    pub(crate) fn occurrence(self, site: SiteId, invocation: InvocationIndex) -> Occurrence {
        Occurrence {
            invocation: self.invocation(invocation),
            stack: self.call_stack(site),
        }
    }

    /// The lowest invocation of a step, at its instruction.
    pub(crate) fn first_occurrence(self, step: &Step<'_>) -> Occurrence {
        self.occurrence(step.stmt().site, InvocationIndex::first_of(step))
    }

    pub(crate) fn call_stack(self, site: SiteId) -> CallStack {
        let caller_of = |site: SiteId| self.program.site(site).caller;
        let callers = std::iter::successors(caller_of(site), |&call| caller_of(call));
        CallStack {
            innermost: self.stack_frame(site),
            callers: callers.map(|call| self.stack_frame(call)).collect(),
        }
    }

    pub(crate) fn stack_frame(self, site: SiteId) -> StackFrame {
        let inst = self.inst(site);
        let frames = self.module.frames(inst);
        let name_of = |frame: &spirula_ir::Frame<'_>| {
            let name = frame.function.as_deref()?;
            Some(demangle(name).to_owned())
        };
        let inlined_calls = frames.iter().zip(frames.iter().skip(1));
        let inlined_calls = inlined_calls.map(|(callee, caller)| InlinedCall {
            callee: name_of(callee),
            position: caller.line.and_then(|at| {
                Some(SourcePosition {
                    file: self.module.string(at.file)?.into_owned(),
                    line: at.line,
                })
            }),
        });
        StackFrame {
            inst,
            op: self.module.op(inst),
            word: self.module.inst(inst).at(),
            function: frames.last().and_then(name_of),
            inlined_calls: inlined_calls.collect(),
        }
    }

    pub(crate) fn instruction(self, id: InstId) -> Instruction {
        let inst = self.module.inst(id);
        let words = inst.words().iter().zip(self.module.kinds(id)).skip(1);
        let operands = words
            .take_while(|&(_, kind)| *kind != OperandKind::MemoryAccess)
            .filter(|&(_, kind)| kind.is_id_use() || *kind == OperandKind::IdResultType)
            .filter_map(|(&word, _)| Id::new(word));
        Instruction {
            op: inst.op(),
            result: inst.result(),
            operands: operands.collect(),
        }
    }

    pub(crate) fn dialect(self) -> Dialect {
        let mut sources = self.module.views::<view::Source>(Section::Sources);
        Dialect {
            language: sources.next().map(|source| source.source_language),
            is_kernel: self.is_kernel(),
            has_vulkan_memory_model: self.program.has_vulkan_memory_model(),
        }
    }

    pub(crate) fn is_kernel(self) -> bool {
        self.program.kernel().is_some()
    }

    /// The variable behind an allocation. What is reached by a device address has none.
    pub(crate) fn owner(self, space: Space, allocation: u32) -> Option<Owner> {
        if space == Space::Device {
            return None;
        }
        let regions = self.program.regions();
        if let Some(region) = regions.get(allocation as usize) {
            return region.variable.map(|_| Owner {
                region: allocation,
                element: None,
            });
        }
        let array = self.launch.array_of(allocation)?;
        Some(Owner {
            region: array.region,
            element: Some(allocation - array.elements.start),
        })
    }

    pub(crate) fn is_descriptor_array(self, region: u32) -> bool {
        self.launch.array(region).is_some()
    }

    pub(crate) fn variable(self, region: u32) -> Option<Id> {
        self.program.regions().get(region as usize)?.variable
    }

    pub(crate) fn layout(self, region: u32) -> Option<&'a Arc<Layout>> {
        self.program.regions().get(region as usize)?.layout.as_ref()
    }

    /// What a path into a variable starts with: its name, or else its id. It is empty for a block
    /// whose members stand alone, as in GLSL's `buffer Data { uint total; };`.
    fn root_name(self, region: u32) -> String {
        let Some(variable) = self.variable(region) else {
            return String::new();
        };
        let Some(layout) = self.layout(region) else {
            return String::new();
        };
        let name = if self.is_kernel() {
            self.module.source_name(variable)
        } else {
            self.module.name(variable)
        };
        let has_named_members = match &layout.shape {
            Shape::Struct { members, .. } => members.iter().all(|member| member.name.is_some()),
            _ => false,
        };
        match name {
            Some(name) if !name.is_empty() => name.into_owned(),
            _ if has_named_members && !self.is_descriptor_array(region) => String::new(),
            _ => variable.to_string(),
        }
    }

    /// The name of a whole variable. A block that has none goes by its type.
    pub(crate) fn variable_name(self, region: u32) -> String {
        let name = self.root_name(region);
        match self.layout(region) {
            Some(layout) if name.is_empty() => layout.to_string(),
            _ => name,
        }
    }

    /// The part of a variable that holds a byte.
    pub(crate) fn part(self, pointer: Pointer, depth: Depth) -> MemoryPart {
        if pointer.space == Space::Device {
            return MemoryPart::Address(pointer.device_address());
        }
        let Some(owner) = self.owner(pointer.space, pointer.allocation) else {
            return MemoryPart::Unknown;
        };
        let Some(layout) = self.layout(owner.region) else {
            return MemoryPart::Unknown;
        };
        let mut path = AccessPath {
            root: self.root_name(owner.region),
            steps: Vec::new(),
        };
        if let Some(element) = owner.element {
            path.steps.push(PathStep::Element(element.into()));
        }
        if let Some(image) = self.image(pointer.allocation) {
            return MemoryPart::Texel {
                image: path,
                position: texel_position(&image, pointer.offset),
            };
        }
        descend(layout, pointer.offset, depth, Some(&mut path.steps));
        if path.steps.is_empty() {
            path.root = self.variable_name(owner.region);
        }
        MemoryPart::Named(path)
    }

    /// What a whole allocation is.
    pub(crate) fn memory(self, space: Space, allocation: u32) -> MemoryObject {
        let Some(Owner { region, element }) = self.owner(space, allocation) else {
            return MemoryObject::AddressedBuffer(u64::from(allocation) << 32);
        };
        let arguments = self.program.kernel().map(|kernel| &kernel.arguments);
        let mut arguments = arguments.into_iter().flatten();
        if let Some(argument) = arguments.find(|other| Some(other.id) == self.variable(region)) {
            return MemoryObject::KernelArgument {
                index: argument.index,
                name: argument.name.clone(),
            };
        }
        let name = self.variable_name(region);
        match self.program.regions()[region as usize].backing {
            Backing::Resource(_) if self.is_kernel() => MemoryObject::KernelGlobal(name),
            Backing::Resource(index) => {
                let resource = &self.program.resources()[index];
                let Some(binding) = resource.binding else {
                    return MemoryObject::PushConstants;
                };
                MemoryObject::Descriptor {
                    name,
                    is_image: resource.image.is_some(),
                    set: resource.set,
                    binding,
                    element,
                }
            }
            Backing::Workgroup(_) => MemoryObject::WorkgroupVariable(name),
            _ => MemoryObject::PrivateVariable(name),
        }
    }

    /// The format and the extent of an allocation, if it is an image.
    pub(crate) fn image(self, allocation: u32) -> Option<ImageRecord> {
        let record = self.launch.image_record(allocation)?;
        record.texel().map(|_| record)
    }
}

/// The texel at a byte of an image, within the first level of its view.
fn texel_position(image: &ImageRecord, offset: u64) -> Option<TexelPosition> {
    let [width, height, depth] = image.extent.map(u64::from);
    let samples = u64::from(image.samples);
    let texels_before = offset / u64::from(image.texel()?.bytes);
    let index = texels_before.checked_sub(image.starts[0].into())?;
    let row = index.checked_div(width)?;
    let plane = row / height;
    let dimensions = if depth.max(image.layers.into()) > 1 {
        3
    } else if height > 1 {
        2
    } else {
        1
    };
    Some(TexelPosition {
        coordinates: [index % width, row % height, plane / samples][..dimensions].to_vec(),
        sample: (samples > 1).then(|| plane % samples),
    })
}

/// Finds the part of a type that holds the byte at `offset`, and returns it with the offset of the
/// byte in that part. The way there is added to `steps`.
pub(crate) fn descend<'l>(
    mut layout: &'l Layout,
    mut offset: u64,
    depth: Depth,
    mut steps: Option<&mut Vec<PathStep>>,
) -> (&'l Layout, u64) {
    loop {
        let is_deep_enough = match depth {
            Depth::Scalar => false,
            Depth::Type(ty) => layout.ty == ty,
            Depth::RuntimeArray => matches!(layout.shape, Shape::Sequence { count: None, .. }),
        };
        let Some(part) = part_at(layout, offset).filter(|_| !is_deep_enough) else {
            return (layout, offset);
        };
        if let Some(steps) = &mut steps {
            steps.extend(path_step(layout, part.index));
        }
        layout = part.layout;
        offset -= part.offset;
    }
}

/// An element or a member of a composite.
struct Part<'l> {
    index: u64,
    offset: u64,
    layout: &'l Layout,
}

/// The element or the member that holds a byte. Padding belongs to the part before it.
fn part_at(layout: &Layout, offset: u64) -> Option<Part<'_>> {
    match &layout.shape {
        Shape::Sequence {
            kind,
            element,
            count,
            stride,
        } => {
            let stride = u64::from(*stride);
            // The columns of a row-major matrix are interleaved, so only the place in a row counts.
            let row_stride = element.part(1).map(|(second, _)| u64::from(second));
            let within = match row_stride {
                Some(row) if *kind == Sequence::Matrix && row > stride => offset % row,
                _ => offset,
            };
            let last = count.map_or(u64::MAX, |count| u64::from(count) - 1);
            let index = last.min(within / stride.max(1));
            Some(Part {
                index,
                offset: index * stride,
                layout: element,
            })
        }
        Shape::Struct { members, .. } => {
            let parts = members.iter().zip(0..).map(|(member, index)| Part {
                index,
                offset: member.offset.into(),
                layout: &member.layout,
            });
            parts
                .filter(|part| part.offset <= offset)
                .max_by_key(|part| part.offset)
        }
        Shape::Scalar(_) | Shape::Pointer(_) => None,
    }
}

/// How the source spells the step to a part of `layout`.
fn path_step(layout: &Layout, index: u64) -> Option<PathStep> {
    match &layout.shape {
        Shape::Struct { members, .. } => match members[..] {
            // Compilers wrap a buffer's type in a struct of their own, which the source lacks.
            [Member { name: None, .. }] => None,
            _ => Some(PathStep::Member {
                index: index as usize,
                name: members[index as usize].name.clone(),
            }),
        },
        Shape::Sequence {
            kind: Sequence::Vector,
            ..
        } => Some(PathStep::Component(index)),
        _ => Some(PathStep::Element(index)),
    }
}

/// A function's name without the parameter types that glslang appends: `scale` for `scale(f1;`.
pub fn demangle(name: &str) -> &str {
    name.split_once('(').map_or(name, |(name, _)| name)
}
