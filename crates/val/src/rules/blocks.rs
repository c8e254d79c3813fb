//! Explicit layouts: the types in buffers must have one that keeps Vulkan's alignments, and other
//! types must have none.
//!
//! Sizes and alignments are worked out in declaration order, and a type is visited once for each
//! set of rules and each offset modulo 16, so nothing recurses and no array is walked to its end.

use super::prelude::*;
use crate::DescriptorLayout;

/// Which of Vulkan's alignments applies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Alignment {
    Scalar,
    Base,
    Extended,
}

/// A vector must not straddle a multiple of this many bytes, so offsets matter only modulo this.
const BOUNDARY: u64 = 16;

/// What a member's decorations say of the matrices in it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct MatrixLayout {
    stride: Option<u32>,
    row_major: bool,
}

/// A size is the least that specialisation allows, without padding at the end.
#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
}

/// An offset or a stride, as a decoration gives it.
#[derive(Clone, Copy)]
enum Stated {
    Missing,
    /// Specialisation or the device decides it.
    Unknown,
    Known(u64),
}

impl Stated {
    fn or_zero(self) -> u64 {
        match self {
            Self::Known(value) => value,
            Self::Missing | Self::Unknown => 0,
        }
    }
}

/// An array with all the levels of arrays in it.
#[derive(Clone, Copy)]
struct NestedArray {
    /// The type inside all the levels.
    innermost: TypeId,
    /// The offset of the last element of that type.
    last_offset: u64,
}

#[derive(Clone, Copy)]
struct Member {
    index: u32,
    ty: TypeId,
    matrices: MatrixLayout,
}

/// A type to check, and where it lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Visit {
    ty: TypeId,
    matrices: MatrixLayout,
    /// Its offset in the block, modulo [`BOUNDARY`].
    start: u64,
}

impl Visit {
    /// Where a part at `offset` from this type's start lies, modulo [`BOUNDARY`].
    fn start_of_part(self, offset: u64) -> u64 {
        (self.start + offset % BOUNDARY) % BOUNDARY
    }
}

/// The layouts of all types under one alignment.
struct Layouts<'c> {
    context: &'c Context<'c>,
    alignment: Alignment,
    structs: IdMap<Extent>,
    arrays: IdMap<NestedArray>,
    visited: FxHashSet<Visit>,
    /// The types that have had their error.
    failed: FxHashSet<TypeId>,
}

pub(super) fn module(context: &Context<'_>) {
    for inst in context.section(Section::Globals) {
        if context.op(inst) == Op::TypeStruct {
            context.check(inst, nesting);
        }
    }
    if !context.is_vulkan() {
        return;
    }
    let mut layouts = FxHashMap::default();
    // With these, instructions other than variables say what memory holds.
    let has_indirect_memory = context.addressing == AddressingModel::PhysicalStorageBuffer64
        || context.has(Capability::UntypedPointersKHR);
    for inst in context.all_insts() {
        let is_variable = is!(context.op(inst), Op: Variable | UntypedVariableKHR);
        if !is_variable && !has_indirect_memory {
            continue;
        }
        let Some((class, ty)) = type_in_memory(context, inst) else {
            continue;
        };
        match alignment(context, class, ty, is_variable) {
            Some(_) if context.options.skip_block_layout => {}
            Some(alignment) => layouts
                .entry(alignment)
                .or_insert_with(|| Layouts::new(context, alignment))
                .check(ty, class, inst),
            None if is_variable => _ = context.check(inst, |cx| implicit(cx, class, ty)),
            None => {}
        }
    }
}

/// Blocks are outermost.
fn nesting(cx: &Cx<'_>) -> Result<()> {
    let view::TypeStruct {
        result,
        mut member_types,
    } = cx.view();
    let is_block = |ty| cx.decorations.is_block(ty);
    if is_block(result)
        && let Some(member) = member_types.position(|ty| cx.holds(ty, "block", is_block))
    {
        bail!(
            "block-nesting",
            "a block cannot hold another, but member {member} of {result} does"
        );
    }
    Ok(())
}

/// The type that an instruction takes some memory to hold, and that memory's storage class.
fn type_in_memory(context: &Context<'_>, id: InstId) -> Option<(StorageClass, TypeId)> {
    let inst = context.inst(id);
    let operand = |index: usize| Id::new(*inst.arguments().get(index)?);
    let untyped =
        |pointer: Option<Id>, ty: Option<TypeId>| match context.ty(context.type_of(pointer?)?) {
            Type::Pointer {
                class,
                pointee: None,
            } => Some((class, ty?)),
            _ => None,
        };
    let direct = match inst.op() {
        Op::Variable | Op::UntypedVariableKHR => context
            .variable(inst.result()?)
            .and_then(|variable| Some((variable.class, variable.ty?))),
        Op::UntypedAccessChainKHR
        | Op::UntypedInBoundsAccessChainKHR
        | Op::UntypedPtrAccessChainKHR
        | Op::UntypedInBoundsPtrAccessChainKHR => {
            untyped(inst.result(), operand(0).map(Id::as_type))
        }
        Op::UntypedArrayLengthKHR => untyped(operand(1), operand(0).map(Id::as_type)),
        Op::Load => untyped(operand(0), inst.result_type()),
        Op::Store => untyped(operand(0), context.type_of(operand(1)?)),
        _ => None,
    };
    direct.or_else(|| {
        let view::TypePointer {
            storage_class: class,
            ty,
            ..
        } = context.def_view(inst.result_type()?.id())?;
        (class == StorageClass::PhysicalStorageBuffer || inst.op() == Op::BufferPointerEXT)
            .then_some((class, ty))
    })
}

/// The alignment that `ty` must keep in `class`, if it is laid out explicitly there.
fn alignment(
    context: &Context<'_>,
    class: StorageClass,
    ty: TypeId,
    is_variable: bool,
) -> Option<Alignment> {
    let options = context.options;
    let has = |decoration| {
        context
            .decorations
            .has(context.innermost(ty).id(), decoration)
    };
    let scalar = match class {
        StorageClass::Uniform
        | StorageClass::StorageBuffer
        | StorageClass::PushConstant
        | StorageClass::PhysicalStorageBuffer => options.scalar_block_layout,
        StorageClass::UniformConstant
            if !is_variable && context.has(Capability::DescriptorHeapEXT) =>
        {
            options.scalar_block_layout
        }
        StorageClass::Workgroup
            if context.has(Capability::WorkgroupMemoryExplicitLayoutKHR)
                && (!is_variable || has(Decoration::Block)) =>
        {
            options.workgroup_scalar_block_layout
        }
        _ => return None,
    };
    let extended = class == StorageClass::Uniform
        && !has(Decoration::BufferBlock)
        && !options.uniform_buffer_standard_layout;
    Some(if scalar {
        Alignment::Scalar
    } else if extended {
        Alignment::Extended
    } else {
        Alignment::Base
    })
}

/// A variable whose memory the implementation lays out.
fn implicit(cx: &Cx<'_>, class: StorageClass, ty: TypeId) -> Result<()> {
    let barred = match class {
        StorageClass::Function | StorageClass::Private => cx.since(V1_5),
        _ => is!(class, StorageClass: Workgroup | UniformConstant),
    };
    let explicit = |ty: TypeId| {
        let own = [
            Decoration::Block,
            Decoration::BufferBlock,
            Decoration::ArrayStride,
            Decoration::ArrayStrideIdEXT,
        ];
        let of_members = [
            Decoration::Offset,
            Decoration::OffsetIdEXT,
            Decoration::MatrixStride,
        ];
        is!(cx.type_op(ty), Op: TypeStruct | TypeArray | TypeRuntimeArray)
            && (own
                .iter()
                .any(|&decoration| cx.decorations.has(ty.id(), decoration))
                || of_members
                    .iter()
                    .any(|&decoration| cx.decorations.on_member(ty, decoration)))
    };
    ensure!(
        !(barred && cx.holds(ty, "explicit layout", explicit)),
        "layout-not-allowed" / "None-10684",
        "{class} storage has no explicit layout, but {ty} or a type in it has Block, an offset or a stride"
    );
    Ok(())
}

impl<'c> Layouts<'c> {
    /// Measures every array and struct. Each comes after its parts, so one pass is enough.
    fn new(context: &'c Context<'c>, alignment: Alignment) -> Self {
        let mut layouts = Self {
            context,
            alignment,
            structs: IdMap::default(),
            arrays: IdMap::default(),
            visited: FxHashSet::default(),
            failed: FxHashSet::default(),
        };
        let aggregates = context
            .section(Section::Globals)
            .map(|inst| context.inst(inst))
            .filter(|inst| is!(inst.op(), Op: TypeStruct | TypeArray | TypeRuntimeArray));
        for ty in aggregates.filter_map(Inst::result).map(Id::as_type) {
            match context.array_element(ty) {
                Some(element) => layouts.measure_array(ty, element),
                None => layouts.measure_struct(ty),
            }
        }
        layouts
    }

    fn measure_array(&mut self, array: TypeId, element: TypeId) {
        let plain = NestedArray {
            innermost: element,
            last_offset: 0,
        };
        let mut nested = self.arrays.get(element.id()).copied().unwrap_or(plain);
        let last_index = self
            .context
            .part_count(array)
            .unwrap_or(1)
            .saturating_sub(1);
        let last_element = last_index.saturating_mul(self.stride(array).or_zero());
        nested.last_offset = nested.last_offset.saturating_add(last_element);
        self.arrays.insert(array.id(), nested);
    }

    fn measure_struct(&mut self, ty: TypeId) {
        let mut whole = Extent { size: 0, align: 1 };
        for member in self.members(ty) {
            let Extent { size, align } = self.extent(member.ty, member.matrices);
            let end = self.offset(ty, member.index).or_zero().saturating_add(size);
            whole.size = whole.size.max(end);
            whole.align = whole.align.max(align);
        }
        self.structs.insert(ty.id(), self.aggregate(whole));
    }

    /// A number that one decoration gives as a literal, or another as the id of a constant.
    fn stated(
        &self,
        ty: TypeId,
        member: Option<u32>,
        literal: Decoration,
        by_id: Decoration,
    ) -> Stated {
        let context = self.context;
        if let Some(value) = context.decorations.value(ty.id(), member, literal) {
            return Stated::Known(value.into());
        }
        let Some(id) = context
            .decorations
            .value(ty.id(), member, by_id)
            .and_then(Id::new)
        else {
            return Stated::Missing;
        };
        let descriptor_size = || {
            let size_of = context.def_view::<view::ConstantSizeOfEXT>(id)?;
            let (layout, _) = self.descriptor(size_of.ty)?;
            Some(layout.size.into())
        };
        let value = context.constant_bits(id).or_else(descriptor_size);
        value.map_or(Stated::Unknown, Stated::Known)
    }

    fn stride(&self, array: TypeId) -> Stated {
        self.stated(
            array,
            None,
            Decoration::ArrayStride,
            Decoration::ArrayStrideIdEXT,
        )
    }

    fn offset(&self, ty: TypeId, member: u32) -> Stated {
        self.stated(
            ty,
            Some(member),
            Decoration::Offset,
            Decoration::OffsetIdEXT,
        )
    }

    fn members(&self, structure: TypeId) -> impl Iterator<Item = Member> + use<'c> {
        let decorations = &self.context.decorations;
        let id = structure.id();
        let declaration = self.context.module.def_view::<view::TypeStruct<'_>>(id);
        let types = declaration
            .into_iter()
            .flat_map(|structure| structure.member_types);
        (0..).zip(types).map(move |(index, ty)| {
            let matrices = MatrixLayout {
                stride: decorations.value(id, Some(index), Decoration::MatrixStride),
                row_major: decorations
                    .get(id, Some(index), Decoration::RowMajor)
                    .is_some(),
            };
            Member {
                index,
                ty,
                matrices,
            }
        })
    }

    /// What a descriptor takes, if that is known, and Vulkan's rule on its alignment.
    fn descriptor(&self, ty: TypeId) -> Option<(DescriptorLayout, Vuid)> {
        let options = self.context.options;
        let handles = self
            .context
            .views::<view::SamplerImageAddressingModeNV>(Section::MemoryModel)
            .next();
        let handle = handles.map(|mode| DescriptorLayout {
            size: mode.bit_width / 8,
            align: (mode.bit_width / 8).max(1),
        });
        let (layout, vuid) = match self.context.type_op(ty) {
            Op::TypeSampler => (
                handle.or(options.sampler_descriptor_layout),
                Vuid::Runtime("samplerDescriptorAlignment-11476"),
            ),
            Op::TypeImage | Op::TypeSampledImage => (
                handle.or(options.image_descriptor_layout),
                Vuid::Runtime("imageDescriptorAlignment-11477"),
            ),
            Op::TypeBufferEXT => (
                options.buffer_descriptor_layout,
                Vuid::Runtime("bufferDescriptorAlignment-11478"),
            ),
            Op::TypeAccelerationStructureKHR => (
                options.buffer_descriptor_layout,
                Vuid::Runtime("bufferDescriptorAlignment-11479"),
            ),
            Op::TypeTensorARM => (
                options.tensor_descriptor_layout,
                Vuid::Runtime("tensorDescriptorAlignment-11480"),
            ),
            _ => return None,
        };
        Some((layout?, vuid))
    }

    /// An array, a matrix or a struct with this extent. The extended alignment rounds its own up.
    fn aggregate(&self, extent: Extent) -> Extent {
        let least = if self.alignment == Alignment::Extended {
            16
        } else {
            1
        };
        Extent {
            align: extent.align.next_multiple_of(least),
            ..extent
        }
    }

    /// The bytes of each scalar in `ty`.
    fn scalar_size(&self, ty: TypeId) -> u64 {
        let bits = Aspect::Width
            .number_in(self.context.module, ty)
            .unwrap_or(8);
        (bits / 8).max(1)
    }

    /// A vector of `count` of the scalars in `ty`.
    fn vector(&self, ty: TypeId, count: u64) -> Extent {
        let scalar = self.scalar_size(ty);
        let aligned = if self.alignment == Alignment::Scalar {
            1
        } else {
            count.clamp(1, 4).next_power_of_two()
        };
        Extent {
            size: scalar.saturating_mul(count),
            align: scalar * aligned,
        }
    }

    /// A matrix as an array: how many vectors it is, and one of them.
    fn lines(&self, matrix: TypeId, matrices: MatrixLayout) -> (u64, Extent) {
        let size = |aspect: Aspect| {
            aspect
                .number_in(self.context.module, matrix)
                .unwrap_or(1)
                .max(1)
        };
        let columns = size(Aspect::Count);
        let rows = size(Aspect::Rows);
        let (lines, length) = if matrices.row_major {
            (rows, columns)
        } else {
            (columns, rows)
        };
        (lines, self.aggregate(self.vector(matrix, length)))
    }

    fn extent(&self, ty: TypeId, matrices: MatrixLayout) -> Extent {
        let unknown = Extent { size: 0, align: 1 };
        match self.context.type_op(ty) {
            Op::TypeInt | Op::TypeFloat => self.vector(ty, 1),
            Op::TypeVector | Op::TypeVectorIdEXT => {
                self.vector(ty, self.context.part_count(ty).unwrap_or(1))
            }
            Op::TypePointer | Op::TypeUntypedPointerKHR => Extent { size: 8, align: 8 },
            Op::TypeMatrix => {
                let (lines, line) = self.lines(ty, matrices);
                let last_offset = (lines - 1) * u64::from(matrices.stride.unwrap_or(0));
                Extent {
                    size: last_offset.saturating_add(line.size),
                    ..line
                }
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                self.arrays.get(ty.id()).map_or(unknown, |array| {
                    let last = self.aggregate(self.extent(array.innermost, matrices));
                    Extent {
                        size: array.last_offset.saturating_add(last.size),
                        ..last
                    }
                })
            }
            Op::TypeStruct => self.structs.get(ty.id()).copied().unwrap_or(unknown),
            _ => self.descriptor(ty).map_or(unknown, |(layout, _)| Extent {
                size: layout.size.into(),
                align: layout.align.max(1).into(),
            }),
        }
    }

    /// Checks `root`, which the instruction `user` puts in `class`, and every type in it.
    fn check(&mut self, root: TypeId, class: StorageClass, user: InstId) {
        let context = self.context;
        let mut pending = vec![Visit {
            ty: root,
            matrices: MatrixLayout::default(),
            start: 0,
        }];
        while let Some(visit) = pending.pop() {
            let Some(def) = context.def(visit.ty.id()) else {
                continue;
            };
            if !self.visited.insert(visit) {
                continue;
            }
            let checked = match context.op(def) {
                Op::TypeStruct => self.structure(visit, &mut pending),
                Op::TypeArray | Op::TypeRuntimeArray => self.array(visit, &mut pending),
                _ => Ok(()),
            };
            if let Err(error) = checked
                && self.failed.insert(visit.ty)
            {
                let error = error.note(self.describe_alignment(class));
                context
                    .at(def)
                    .fail(error.related(context.inst(user), "put in memory here"));
            }
        }
    }

    /// Says which alignment was applied, and which flag would loosen it.
    fn describe_alignment(&self, class: StorageClass) -> String {
        let (name, flag) = match (self.alignment, class) {
            (Alignment::Scalar, _) => return format!("{class} storage keeps the scalar alignment"),
            (Alignment::Extended, _) => ("extended (std140)", "--uniform-buffer-standard-layout"),
            (_, StorageClass::Workgroup) => ("base (std430)", "--workgroup-scalar-block-layout"),
            _ => ("base (std430)", "--scalar-block-layout"),
        };
        format!(
            "{class} storage keeps the {name} alignment; {flag} stands for a device with a looser one"
        )
    }

    /// Checks an array's stride, and adds its elements to `pending`.
    fn array(&self, visit: Visit, pending: &mut Vec<Visit>) -> Result<()> {
        let Visit {
            ty,
            matrices,
            start,
        } = visit;
        let Some(element) = self.context.array_element(ty) else {
            return Ok(());
        };
        pending.push(Visit {
            ty: element,
            ..visit
        });
        // An array of blocks is an array of descriptors, and has no layout of its own.
        if self
            .arrays
            .get(ty.id())
            .is_some_and(|array| self.context.decorations.is_block(array.innermost))
        {
            return Ok(());
        }
        let stride = match self.stride(ty) {
            Stated::Known(stride) => stride,
            Stated::Unknown => return Ok(()),
            Stated::Missing => bail!("layout-missing", "the array {ty} needs an ArrayStride"),
        };
        let size = self.extent(element, matrices).size.max(1);
        let align = self.extent(ty, matrices).align;
        ensure!(
            stride % align == 0,
            "block-layout",
            "the stride of {ty} is {stride}, not a multiple of {align}"
        );
        ensure!(
            stride >= size,
            "block-layout",
            "the stride of {ty} is {stride}, but each element takes {size} bytes"
        );
        // Further elements need a visit only until their offsets repeat, modulo the boundary.
        let count = self
            .context
            .part_count(ty)
            .unwrap_or(BOUNDARY)
            .min(BOUNDARY);
        let starts = (1..count)
            .map(|index| visit.start_of_part(index * (stride % BOUNDARY)))
            .take_while(|&next| next != start);
        pending.extend(starts.map(|start| Visit {
            ty: element,
            matrices,
            start,
        }));
        Ok(())
    }

    /// Checks a struct's members, and adds them to `pending`.
    fn structure(&self, visit: Visit, pending: &mut Vec<Visit>) -> Result<()> {
        let ty = visit.ty;
        let mut placed = Vec::new();
        for member in self.members(ty) {
            match self.offset(ty, member.index) {
                Stated::Known(offset) => {
                    let start = visit.start_of_part(offset);
                    pending.push(Visit {
                        ty: member.ty,
                        matrices: member.matrices,
                        start,
                    });
                    placed.push((offset, member));
                }
                Stated::Unknown => {}
                Stated::Missing => bail!(
                    "layout-missing",
                    "member {} of {ty} needs an Offset",
                    member.index
                ),
            }
            let nested = self.arrays.get(member.ty.id());
            let innermost = nested.map_or(member.ty, |array| array.innermost);
            if self.context.type_op(innermost) == Op::TypeMatrix {
                self.matrix(ty, member.index, innermost, member.matrices)?;
            }
        }
        placed.sort_by_key(|&(offset, _)| offset);
        self.offsets(visit, &placed)
    }

    /// Each member is aligned and starts after the one before it. `placed` ascends by offset.
    fn offsets(&self, visit: Visit, placed: &[(u64, Member)]) -> Result<()> {
        let context = self.context;
        let is_relaxed = context.options.relax_block_layout
            || context.options.env.api_version >= Version::new(1, 1);
        let is_padded = self.alignment != Alignment::Scalar;
        let mut previous: Option<Member> = None;
        let mut previous_end = 0;
        for &(offset, member) in placed {
            let Extent { size, align } = self.extent(member.ty, member.matrices);
            let op = context.type_op(member.ty);
            let place = || {
                let ty = context.describe_type(member.ty);
                format!(
                    "member {} of {} ({ty}) is at offset {offset}",
                    member.index, visit.ty
                )
            };

            // The relaxed layout aligns a vector as its scalars, but keeps it within a boundary.
            let is_relaxed_vector = is_relaxed && is!(op, Op: TypeVector | TypeVectorIdEXT);
            let needed = if is_relaxed_vector {
                self.scalar_size(member.ty)
            } else {
                align
            };
            if offset % needed != 0 {
                let error = error!("block-layout", "{}, not a multiple of {needed}", place());
                return Err(match self.descriptor(member.ty) {
                    Some((_, vuid)) => error.vuid(vuid),
                    None => error,
                });
            }
            let start = visit.start_of_part(offset);
            let straddles = start != 0 && start.saturating_add(size) > BOUNDARY;
            ensure!(
                !(is_relaxed_vector && is_padded && straddles),
                "block-layout",
                "{}, and so straddles a 16-byte boundary",
                place()
            );

            if let Some(previous) = previous {
                ensure!(
                    context.type_op(previous.ty) != Op::TypeRuntimeArray,
                    "block-layout" / "OpTypeRuntimeArray-04680",
                    "{}, after a runtime array",
                    place()
                );
                ensure!(
                    offset >= previous_end,
                    "block-layout",
                    "{}, but member {} takes the bytes up to {previous_end}",
                    place(),
                    previous.index
                );
            }
            previous = Some(member);
            previous_end = offset.saturating_add(size);
            if is_padded && is!(op, Op: TypeStruct | TypeArray | TypeMatrix) {
                previous_end = previous_end
                    .checked_next_multiple_of(align)
                    .unwrap_or(u64::MAX);
            }
        }
        Ok(())
    }

    fn matrix(
        &self,
        ty: TypeId,
        member: u32,
        matrix: TypeId,
        matrices: MatrixLayout,
    ) -> Result<()> {
        let whose = || format!("the matrix in member {member} of {ty}");
        let ordered = matrices.row_major
            || self
                .context
                .decorations
                .get(ty.id(), Some(member), Decoration::ColMajor)
                .is_some();
        let Some(stride) = matrices.stride.map(u64::from) else {
            bail!("layout-missing", "{} needs a MatrixStride", whose())
        };
        ensure!(
            ordered,
            "layout-missing",
            "{} needs RowMajor or ColMajor",
            whose()
        );
        let (_, Extent { size, align }) = self.lines(matrix, matrices);
        ensure!(
            stride % align == 0,
            "block-layout",
            "the stride of {} is {stride}, not a multiple of {align}",
            whose()
        );
        ensure!(
            stride >= size,
            "block-layout",
            "the stride of {} is {stride}, but each vector takes {size}",
            whose()
        );
        Ok(())
    }
}
