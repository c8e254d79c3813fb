//! Explicit layouts: the types in buffers must have one that keeps Vulkan's alignments, and other types must have none.
//!
//! Sizes and alignments are worked out in declaration order, and a type is visited once for each set of rules and each
//! offset modulo 16, so nothing recurses and no array is walked to its end.

use super::prelude::*;
use crate::DescriptorLayout;

type D = Decoration;

/// Which of Vulkan's alignments applies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Alignment {
    Scalar,
    Base,
    Extended,
}

/// What a member says of the matrices in it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Matrices {
    stride: Option<u32>,
    row_major: bool,
}

/// A size is the least that specialisation allows, without padding at the end.
#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
}

/// A type to check, at an offset modulo 16.
type Visit = (TypeId, Matrices, u64);

/// The layouts of all types under one alignment.
struct Layouts<'c> {
    context: &'c Context<'c>,
    alignment: Alignment,
    structs: IdMap<Extent>,
    /// For an array: the type inside all its levels, and where the last one of those starts.
    arrays: IdMap<(TypeId, u64)>,
    seen: FxHashSet<Visit>,
    /// The types that have had their error.
    failed: FxHashSet<TypeId>,
}

pub(super) fn module(context: &Context<'_>) {
    context
        .section(Section::Globals)
        .filter(|&inst| context.op(inst) == Op::TypeStruct)
        .for_each(|inst| {
            context.check(inst, nesting);
        });
    if !context.is_vulkan() {
        return;
    }
    let mut layouts = FxHashMap::default();
    let physical = context.addressing == AddressingModel::PhysicalStorageBuffer64;
    let indirect = physical || context.has(Capability::UntypedPointersKHR);
    for inst in context.all_insts() {
        let is_variable = is!(context.op(inst), Op: Variable | UntypedVariableKHR);
        let Some((class, ty)) = (is_variable || indirect)
            .then(|| placed(context, inst))
            .flatten()
        else {
            continue;
        };
        match alignment(context, class, ty, is_variable) {
            Some(_) if context.options.skip_block_layout => {}
            Some(alignment) => layouts
                .entry(alignment)
                .or_insert_with(|| Layouts::new(context, alignment))
                .check(ty, class, inst),
            None if is_variable => drop(context.check(inst, |cx| implicit(cx, class, ty))),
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
    let is_block = |ty| cx.marks.is_block(ty);
    if let Some(member) = is_block(result)
        .then(|| member_types.position(|ty| cx.holds(ty, "block", is_block)))
        .flatten()
    {
        bail!(
            "block-nesting",
            "a block cannot hold another, but member {member} of {result} does"
        );
    }
    Ok(())
}

/// The type that an instruction takes some memory to hold, and that memory's storage class.
fn placed(context: &Context<'_>, id: InstId) -> Option<(StorageClass, TypeId)> {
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
            .declared(inst.result()?)
            .and_then(|it| Some((it.class, it.ty?))),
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
    use StorageClass as S;
    let options = context.options;
    let marked = |decoration| context.marks.has(context.innermost(ty).id(), decoration);
    let scalar = match class {
        S::Uniform | S::StorageBuffer | S::PushConstant | S::PhysicalStorageBuffer => {
            options.scalar_block_layout
        }
        S::UniformConstant if !is_variable && context.has(Capability::DescriptorHeapEXT) => {
            options.scalar_block_layout
        }
        S::Workgroup
            if context.has(Capability::WorkgroupMemoryExplicitLayoutKHR)
                && (!is_variable || marked(D::Block)) =>
        {
            options.workgroup_scalar_block_layout
        }
        _ => return None,
    };
    let extended =
        class == S::Uniform && !marked(D::BufferBlock) && !options.uniform_buffer_standard_layout;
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
        StorageClass::Function | StorageClass::Private => cx.since(5),
        _ => is!(class, StorageClass: Workgroup | UniformConstant),
    };
    let explicit = |ty: TypeId| {
        let own = [
            D::Block,
            D::BufferBlock,
            D::ArrayStride,
            D::ArrayStrideIdEXT,
        ];
        let of_members = [D::Offset, D::OffsetIdEXT, D::MatrixStride];
        is!(cx.type_op(ty), Op: TypeStruct | TypeArray | TypeRuntimeArray)
            && (own.iter().any(|&it| cx.marks.has(ty.id(), it))
                || of_members.iter().any(|&it| cx.marks.on_member(ty, it)))
    };
    ensure!(
        !(barred && cx.holds(ty, "explicit layout", explicit)),
        "layout-not-allowed" / "None-10684",
        "{class} storage has no explicit layout, but {ty} or a type in it has Block, an offset or a stride"
    );
    Ok(())
}

impl<'c> Layouts<'c> {
    fn new(context: &'c Context<'c>, alignment: Alignment) -> Self {
        let (structs, arrays, seen, failed) = Default::default();
        let mut layouts = Self {
            context,
            alignment,
            structs,
            arrays,
            seen,
            failed,
        };
        let declared = context
            .section(Section::Globals)
            .map(|inst| context.inst(inst));
        let aggregates =
            declared.filter(|inst| is!(inst.op(), Op: TypeStruct | TypeArray | TypeRuntimeArray));
        for ty in aggregates.filter_map(Inst::result).map(Id::as_type) {
            if let Some(element) = context.array_element(ty) {
                let (inner, start) = layouts
                    .arrays
                    .get(element.id())
                    .copied()
                    .unwrap_or((element, 0));
                let before_last = context.part_count(ty).unwrap_or(1).saturating_sub(1);
                let own = before_last.saturating_mul(layouts.stride(ty).flatten().unwrap_or(0));
                layouts
                    .arrays
                    .insert(ty.id(), (inner, start.saturating_add(own)));
                continue;
            }
            let mut whole = Extent { size: 0, align: 1 };
            for (member, part, matrices) in layouts.members(ty) {
                let Extent { size, align } = layouts.extent(part, matrices);
                whole.size = whole.size.max(
                    layouts
                        .offset(ty, member)
                        .flatten()
                        .unwrap_or(0)
                        .saturating_add(size),
                );
                whole.align = whole.align.max(align);
            }
            layouts.structs.insert(ty.id(), layouts.aggregate(whole));
        }
        layouts
    }

    /// A number that is stated by a literal or by an id; `Some(None)` if specialisation or the device decides it.
    fn stated(&self, ty: TypeId, member: Option<u32>, literal: D, by_id: D) -> Option<Option<u64>> {
        let context = self.context;
        let literal = context
            .marks
            .value(ty.id(), member, literal)
            .map(|value| Some(value.into()));
        literal.or_else(|| {
            let id = Id::new(context.marks.value(ty.id(), member, by_id)?)?;
            let sized = context
                .def_view::<view::ConstantSizeOfEXT>(id)
                .and_then(|it| self.descriptor(it.ty));
            Some(
                context
                    .constant_bits(id)
                    .or(sized.map(|it| it.0.size.into())),
            )
        })
    }

    fn stride(&self, array: TypeId) -> Option<Option<u64>> {
        self.stated(array, None, D::ArrayStride, D::ArrayStrideIdEXT)
    }

    fn offset(&self, ty: TypeId, member: u32) -> Option<Option<u64>> {
        self.stated(ty, Some(member), D::Offset, D::OffsetIdEXT)
    }

    fn members(&self, ty: TypeId) -> impl Iterator<Item = (u32, TypeId, Matrices)> + use<'c> {
        let context = self.context;
        let types = context
            .module
            .def_view::<view::TypeStruct<'_>>(ty.id())
            .into_iter()
            .flat_map(|it| it.member_types);
        (0..).zip(types).map(move |(member, part)| {
            let stride = context.marks.value(ty.id(), Some(member), D::MatrixStride);
            let row_major = context
                .marks
                .get(ty.id(), Some(member), D::RowMajor)
                .is_some();
            (member, part, Matrices { stride, row_major })
        })
    }

    /// What a descriptor takes, if that is known, and Vulkan's rule on its alignment.
    fn descriptor(&self, ty: TypeId) -> Option<(DescriptorLayout, &'static str)> {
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
                "RuntimeSpirv-samplerDescriptorAlignment-11476",
            ),
            Op::TypeImage | Op::TypeSampledImage => (
                handle.or(options.image_descriptor_layout),
                "RuntimeSpirv-imageDescriptorAlignment-11477",
            ),
            Op::TypeBufferEXT => (
                options.buffer_descriptor_layout,
                "RuntimeSpirv-bufferDescriptorAlignment-11478",
            ),
            Op::TypeAccelerationStructureKHR => (
                options.buffer_descriptor_layout,
                "RuntimeSpirv-bufferDescriptorAlignment-11479",
            ),
            Op::TypeTensorARM => (
                options.tensor_descriptor_layout,
                "RuntimeSpirv-tensorDescriptorAlignment-11480",
            ),
            _ => return None,
        };
        Some((layout?, vuid))
    }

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
        (Aspect::Width
            .number_in(self.context.module, ty)
            .unwrap_or(8)
            / 8)
        .max(1)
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
    fn lines(&self, matrix: TypeId, matrices: Matrices) -> (u64, Extent) {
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

    fn extent(&self, ty: TypeId, matrices: Matrices) -> Extent {
        let unknown = Extent { size: 0, align: 1 };
        match self.context.type_op(ty) {
            Op::TypeInt | Op::TypeFloat => self.vector(ty, 1),
            Op::TypeVector | Op::TypeVectorIdEXT => {
                self.vector(ty, self.context.part_count(ty).unwrap_or(1))
            }
            Op::TypePointer | Op::TypeUntypedPointerKHR => Extent { size: 8, align: 8 },
            Op::TypeMatrix => {
                let (lines, line) = self.lines(ty, matrices);
                Extent {
                    size: ((lines - 1) * u64::from(matrices.stride.unwrap_or(0)))
                        .saturating_add(line.size),
                    ..line
                }
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                self.arrays.get(ty.id()).map_or(unknown, |&(inner, start)| {
                    let last = self.aggregate(self.extent(inner, matrices));
                    Extent {
                        size: start.saturating_add(last.size),
                        ..last
                    }
                })
            }
            Op::TypeStruct => self.structs.get(ty.id()).copied().unwrap_or(unknown),
            _ => self.descriptor(ty).map_or(unknown, |(it, _)| Extent {
                size: it.size.into(),
                align: it.align.max(1).into(),
            }),
        }
    }

    /// Checks `root`, which the instruction `user` puts in `class`, and every type in it.
    fn check(&mut self, root: TypeId, class: StorageClass, user: InstId) {
        let context = self.context;
        let mut pending = vec![(root, Matrices::default(), 0)];
        while let Some(visit @ (ty, ..)) = pending.pop() {
            let Some(def) = context.def(ty.id()).filter(|_| self.seen.insert(visit)) else {
                continue;
            };
            let checked = match context.op(def) {
                Op::TypeStruct => self.structure(visit, &mut pending),
                Op::TypeArray | Op::TypeRuntimeArray => self.array(visit, &mut pending),
                _ => Ok(()),
            };
            if checked.is_err() && self.failed.insert(ty) {
                let (name, flag) = match (self.alignment, class) {
                    (Alignment::Scalar, _) => ("scalar", None),
                    (Alignment::Extended, _) => (
                        "extended (std140)",
                        Some("--uniform-buffer-standard-layout"),
                    ),
                    (_, StorageClass::Workgroup) => {
                        ("base (std430)", Some("--workgroup-scalar-block-layout"))
                    }
                    _ => ("base (std430)", Some("--scalar-block-layout")),
                };
                let looser = flag
                    .map(|flag| format!("; {flag} stands for a device with a looser one"))
                    .unwrap_or_default();
                let noted = checked.amend(|error| {
                    error.note(format!(
                        "{class} storage keeps the {name} alignment{looser}"
                    ))
                });
                context.check(def, |_| {
                    noted.related(context.inst(user), "put in memory here")
                });
            }
        }
    }

    fn array(&self, (ty, matrices, start): Visit, pending: &mut Vec<Visit>) -> Result<()> {
        let Some(element) = self.context.array_element(ty) else {
            return Ok(());
        };
        pending.push((element, matrices, start));
        if self
            .arrays
            .get(ty.id())
            .is_some_and(|&(inner, _)| self.context.marks.is_block(inner))
        {
            return Ok(());
        }
        let Some(stride) = self.stride(ty) else {
            bail!("layout-missing", "the array {ty} needs an ArrayStride")
        };
        let Some(stride) = stride else { return Ok(()) };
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
        let starts = (1..self.context.part_count(ty).unwrap_or(16).min(16))
            .map(|n| (start + n * (stride % 16)) % 16);
        pending.extend(
            starts
                .take_while(|&next| next != start)
                .map(|next| (element, matrices, next)),
        );
        Ok(())
    }

    fn structure(&self, (ty, _, start): Visit, pending: &mut Vec<Visit>) -> Result<()> {
        let context = self.context;
        let mut placed = Vec::new();
        for (member, part, matrices) in self.members(ty) {
            let Some(offset) = self.offset(ty, member) else {
                bail!("layout-missing", "member {member} of {ty} needs an Offset")
            };
            pending.extend(offset.map(|offset| (part, matrices, (start + offset % 16) % 16)));
            let inner = self.arrays.get(part.id()).map_or(part, |array| array.0);
            if context.type_op(inner) == Op::TypeMatrix {
                self.matrix(ty, member, inner, matrices)?;
            }
            placed.extend(offset.map(|offset| (offset, member, part, matrices)));
        }
        placed.sort_by_key(|member| member.0);
        let relaxed = context.options.relax_block_layout
            || context.options.env.api_version >= Version::new(1, 1);
        let padded = self.alignment != Alignment::Scalar;
        let mut previous: Option<(u32, u64, Op)> = None;
        for (offset, member, part, matrices) in placed {
            let Extent { size, align } = self.extent(part, matrices);
            let op = context.type_op(part);
            let whose = || {
                format!(
                    "member {member} of {ty} ({}) is at offset {offset}",
                    context.describe_type(part)
                )
            };
            let loose = relaxed && is!(op, Op: TypeVector | TypeVectorIdEXT);
            let needed = if loose { self.scalar_size(part) } else { align };
            if offset % needed != 0 {
                let error = error!("block-layout", "{}, not a multiple of {needed}", whose());
                return Err(self
                    .descriptor(part)
                    .into_iter()
                    .fold(error, |error, (_, vuid)| error.vuid(vuid)));
            }
            let within = (start + offset % 16) % 16;
            let straddles = loose && padded && within != 0 && within.saturating_add(size) > 16;
            ensure!(
                !straddles,
                "block-layout",
                "{}, and so straddles a 16-byte boundary",
                whose()
            );
            if let Some((before, end, op)) = previous {
                let after_all = op == Op::TypeRuntimeArray;
                ensure!(
                    !after_all,
                    "block-layout" / "OpTypeRuntimeArray-04680",
                    "{}, after a runtime array",
                    whose()
                );
                ensure!(
                    offset >= end,
                    "block-layout",
                    "{}, but member {before} takes the bytes up to {end}",
                    whose()
                );
            }
            let pads = padded && is!(op, Op: TypeStruct | TypeArray | TypeMatrix);
            let end = offset
                .saturating_add(size)
                .checked_next_multiple_of(if pads { align } else { 1 });
            previous = Some((member, end.unwrap_or(u64::MAX), op));
        }
        Ok(())
    }

    fn matrix(&self, ty: TypeId, member: u32, matrix: TypeId, matrices: Matrices) -> Result<()> {
        let whose = || format!("the matrix in member {member} of {ty}");
        let ordered = matrices.row_major
            || self
                .context
                .marks
                .get(ty.id(), Some(member), D::ColMajor)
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
        let Extent { size, align } = self.lines(matrix, matrices).1;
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
