//! Type declarations. A type that fails here is broken: nothing that refers to it is checked.

use super::prelude::*;

pub(super) const SCALAR: Pattern<'_> = NUMBER.or(BOOL);

/// What the declarations so far have left to remember.
#[derive(Default)]
pub(super) struct Types<'m> {
    pub forward_pointers: IdMap<()>,
    /// Each type that may be declared only once, by its opcode and operands.
    declared: FxHashMap<(Op, &'m [u32]), InstId>,
    struct_depths: IdMap<u32>,
}

impl<'m> Types<'m> {
    /// The rules without which a type makes no sense.
    #[inline]
    pub fn check(&mut self, cx: &Cx<'m>) -> Result<()> {
        if cx.op.is_type() || cx.op == Op::TypeForwardPointer {
            self.declare(cx)
        } else {
            Ok(())
        }
    }

    fn declare(&mut self, cx: &Cx<'m>) -> Result<()> {
        match cx.op {
            Op::TypeForwardPointer => {
                self.forward_pointers
                    .insert(cx.view::<view::TypeForwardPointer>().pointer_type.id(), ());
                return Ok(());
            }
            Op::TypeStruct => self.structure(cx, cx.view())?,
            _ => shape(cx)?,
        }
        let may_repeat = is!(cx.op, Op: TypeArray | TypeRuntimeArray | TypeNodePayloadArrayAMDX | TypeStruct)
            || is!(cx.op, Op: TypePointer | TypeUntypedPointerKHR)
            || cx.has_extension("SPV_VALIDATOR_ignore_type_decl_unique");
        if !may_repeat
            && let Some(first) = self.declared.insert((cx.op, cx.inst.arguments()), cx.id)
        {
            let error = error!(
                "type-duplicate",
                "only arrays, structs and pointers may be declared twice"
            );
            return Err(error.related(cx.module.inst(first), "the same type"));
        }
        Ok(())
    }

    fn structure(&mut self, cx: &Cx<'_>, structure: view::TypeStruct<'_>) -> Result<()> {
        let count = structure.member_types.words().len();
        let mut depth = 1;
        for member in structure.member_types {
            cx.the_type(member).must_be(ANY)?;
            if let Some(member_depth) = self.struct_depths.get(member.id()) {
                depth = depth.max(member_depth + 1);
            }
        }
        self.struct_depths.insert(structure.result.id(), depth);
        let limits = cx.options.limits;
        cx.check_limit(
            depth as usize,
            limits.struct_depth,
            "levels of structs",
            "struct-depth",
        )?;
        cx.check_limit(count, limits.struct_members, "members", "struct-members")
    }
}

/// The operands of each kind of type but a struct.
fn shape(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::TypeInt => {
            let view::TypeInt {
                width, signedness, ..
            } = cx.view();
            let is_arbitrary = width > 0 && cx.has(Capability::ArbitraryPrecisionIntegersALTERA);
            ensure!(
                matches!(width, 4 | 8 | 16 | 32 | 64) || is_arbitrary,
                "type",
                "no integer is {width} bits wide"
            );
            ensure!(
                signedness <= 1,
                "type",
                "the signedness must be 0 or 1, but is {signedness}"
            );
        }
        Op::TypeFloat => {
            let view::TypeFloat {
                width,
                floating_point_encoding: encoding,
                ..
            } = cx.view();
            let widths: &[u32] = match encoding {
                None => &[16, 32, 64],
                Some(FPEncoding::BFloat16KHR) => &[16],
                Some(FPEncoding::Float6E2M3EXT | FPEncoding::Float6E3M2EXT) => &[6],
                Some(FPEncoding::Float4E2M1EXT) => &[4],
                Some(_) => &[8],
            };
            let name = encoding.map_or("IEEE 754".into(), |encoding| encoding.to_string());
            ensure!(
                widths.contains(&width),
                "type",
                "a float of {name} has {} bits, not {width}",
                either(widths)
            );
        }
        Op::TypeVector => {
            let view::TypeVector {
                component_type,
                component_count: count,
                ..
            } = cx.view();
            let component = cx.the_type(component_type);
            if !(component.is(POINTER) && cx.has(Capability::MaskedGatherScatterINTEL)) {
                component.must_be(SCALAR)?;
            }
            let is_long = count > 0 && cx.has(Capability::LongVectorEXT);
            let fits = matches!(count, 2..=4 | 8 | 16)
                || is_long
                || count > 0 && cx.has(Capability::VectorAnyINTEL);
            ensure!(
                fits,
                "type" / "None-12295",
                "a vector cannot have {count} components"
            );
        }
        Op::TypeVectorIdEXT => {
            let view::TypeVectorIdEXT {
                component_type,
                component_count,
                ..
            } = cx.view();
            cx.the_type(component_type)
                .must_be(if cx.has(Capability::LongVectorEXT) {
                    SCALAR
                } else {
                    NUMBER
                })?;
            cx.type_of(component_count).must_be(INT32)?;
            length(cx, component_count)?;
        }
        Op::TypeMatrix => {
            let view::TypeMatrix {
                column_type,
                column_count: count,
                ..
            } = cx.view();
            cx.the_type(column_type)
                .must_be(FLOAT.vector())?
                .must_view::<view::TypeVector>()?;
            ensure!(
                matches!(count, 2..=4),
                "type",
                "a matrix must have 2, 3 or 4 columns, but has {count}"
            );
        }
        Op::TypeArray => {
            let array: view::TypeArray = cx.view();
            cx.the_type(array.element_type).must_be(ANY)?;
            length(cx, array.length)?;
        }
        Op::TypeRuntimeArray => {
            let array: view::TypeRuntimeArray = cx.view();
            cx.the_type(array.element_type).must_be(ANY)?;
        }
        Op::TypePointer => any_type(cx, cx.view::<view::TypePointer>().ty)?,
        Op::TypeFunction => {
            let view::TypeFunction {
                return_type,
                mut parameter_types,
                ..
            } = cx.view();
            any_type(cx, return_type)?;
            cx.check_limit(
                parameter_types.words().len(),
                cx.options.limits.function_args,
                "parameters",
                "function-args",
            )?;
            parameter_types.try_for_each(|ty| cx.the_type(ty).must_be(ANY).map(drop))?;
        }
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {
            let mut operands = cx.ids();
            if let Some(component) = operands.next() {
                cx.the_type(component.as_type()).must_be(NUMBER)?;
            }
            for id in operands {
                cx.type_of(id).must_be(INT)?;
                cx.must_be_constant(id)?;
            }
        }
        Op::TypeTensorLayoutNV => {
            let view::TypeTensorLayoutNV {
                dim, clamp_mode, ..
            } = cx.view();
            number_in(cx, dim, 1..=5)?;
            number_in(cx, clamp_mode, 0..=TensorClampMode::RepeatMirrored.0)?;
        }
        Op::TypeTensorViewNV => {
            let view::TypeTensorViewNV {
                dim,
                has_dimensions,
                p: permutation,
                ..
            } = cx.view();
            let count = permutation.words().len() as u32;
            let dimensions = number_in(cx, dim, 1..=5)?.unwrap_or(count.clamp(1, 5));
            cx.type_of(has_dimensions).must_be(BOOL)?;
            ensure!(
                count == dimensions,
                "type",
                "the view has {dimensions} dimensions, but permutes {count}"
            );
            let mut seen = 0u32;
            for id in permutation {
                let bit =
                    number_in(cx, id, 0..=dimensions - 1)?.map_or(0, |dimension| 1 << dimension);
                ensure!(seen & bit == 0, "type", "the permutation has {id} twice");
                seen |= bit;
            }
        }
        _ => {}
    }
    Ok(())
}

fn any_type(cx: &Cx<'_>, ty: TypeId) -> Result<()> {
    ensure!(
        cx.type_op(ty).is_type(),
        "id-kind",
        "in {}, {} must be a type",
        cx.op,
        cx.describe_operand(ty.id())
    );
    Ok(())
}

/// The value of a 32-bit integer constant, which must be in `range` if it is known.
fn number_in(cx: &Cx<'_>, id: Id, range: std::ops::RangeInclusive<u32>) -> Result<Option<u32>> {
    cx.type_of(id).must_be(INT32)?;
    match cx.constant_u32(id) {
        Some(value) if !range.contains(&value) => {
            bail!(
                "type",
                "{} must be from {} to {}, but is {value}",
                cx.describe_operand(id),
                range.start(),
                range.end()
            )
        }
        value => Ok(value),
    }
}

fn length(cx: &Cx<'_>, id: Id) -> Result<()> {
    cx.must_be_constant(id)?;
    cx.type_of(id).must_be(INT)?;
    let value = cx.constant_value(id).unwrap_or(1);
    ensure!(
        value >= 1,
        "type",
        "{} must be at least 1, but is {value}",
        cx.describe_operand(id)
    );
    Ok(())
}

/// What a sound type needs of the capabilities and the client API.
pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::TypeInt => {
            let view::TypeInt {
                width, signedness, ..
            } = cx.view();
            ensure!(
                signedness == 0 || !cx.has(Capability::Kernel),
                "type",
                "a kernel's integers have signedness 0"
            );
            let any = match width {
                _ if cx.has(Capability::ArbitraryPrecisionIntegersALTERA) => return Ok(()),
                4 => list!(Capability: Int4TypeINTEL),
                8 => list!(Capability: Int8 StorageBuffer8BitAccess StoragePushConstant8
                    WorkgroupMemoryExplicitLayout8BitAccessKHR),
                16 if !cx.has_extension("SPV_AMD_gpu_shader_int16") => {
                    list!(Capability: Int16 StorageBuffer16BitAccess
                    StoragePushConstant16 StorageInputOutput16 WorkgroupMemoryExplicitLayout16BitAccessKHR)
                }
                64 => list!(Capability: Int64),
                _ => return Ok(()),
            };
            cx.needs(any, format_args!("an integer of {width} bits"))
        }
        Op::TypeFloat => {
            let view::TypeFloat {
                width,
                floating_point_encoding: encoding,
                ..
            } = cx.view();
            let has_halves = [
                "SPV_AMD_gpu_shader_half_float",
                "SPV_AMD_gpu_shader_half_float_fetch",
            ];
            let any = match (width, encoding) {
                (16, None) if !has_halves.iter().any(|name| cx.has_extension(name)) => {
                    list!(Capability: Float16
                    Float16Buffer StorageBuffer16BitAccess StoragePushConstant16 StorageInputOutput16
                    WorkgroupMemoryExplicitLayout16BitAccessKHR)
                }
                (64, _) => list!(Capability: Float64),
                _ => return Ok(()),
            };
            cx.needs(any, format_args!("a float of {width} bits"))
        }
        Op::TypeVector => match cx.view::<view::TypeVector>().component_count {
            count @ (8 | 16) => cx.needs(
                list!(Capability: Vector16 LongVectorEXT VectorAnyINTEL),
                format_args!("a vector of {count}"),
            ),
            _ => Ok(()),
        },
        Op::TypeArray | Op::TypeRuntimeArray if cx.is_vulkan() => {
            let is_unsized = cx
                .ids()
                .next()
                .is_some_and(|element| cx.op_of(element) == Op::TypeRuntimeArray);
            ensure!(
                !is_unsized,
                "runtime-array" / "OpTypeRuntimeArray-04680",
                "an element cannot be a runtime array"
            );
            Ok(())
        }
        Op::TypeStruct if cx.is_vulkan() => vulkan_struct(cx, cx.view()),
        Op::TypePointer | Op::TypeUntypedPointerKHR => pointer(cx),
        Op::TypeForwardPointer => {
            let view::TypeForwardPointer {
                pointer_type,
                storage_class: class,
            } = cx.view();
            let pointer = cx
                .the_type(pointer_type)
                .must_be(Pattern::Pointer(&[class], &ANY))?;
            pointer
                .pointee()
                .must_be(Pattern::Declared(Op::TypeStruct))?;
            let fits = !cx.is_vulkan() || class == StorageClass::PhysicalStorageBuffer;
            ensure!(
                fits,
                "storage-class" / "OpTypeForwardPointer-04711",
                "a forward pointer cannot be into {class}"
            );
            Ok(())
        }
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => cooperative_matrix(cx),
        _ => cx.no_rule(),
    }
}

fn vulkan_struct(cx: &Cx<'_>, structure: view::TypeStruct<'_>) -> Result<()> {
    let count = structure.member_types.words().len();
    let early = structure
        .member_types
        .take(count.saturating_sub(1))
        .position(|ty| cx.type_op(ty) == Op::TypeRuntimeArray);
    if let Some(member) = early {
        bail!(
            "runtime-array" / "OpTypeRuntimeArray-04680",
            "member {member} is a runtime array, but not the last"
        );
    }
    let has_heaps = cx.has(Capability::DescriptorHeapEXT);
    let is_barred = |ty| match cx.type_op(ty) {
        Op::TypeImage | Op::TypeSampler => !has_heaps && !cx.has(Capability::BindlessTextureNV),
        Op::TypeSampledImage => !cx.has(Capability::BindlessTextureNV),
        Op::TypeAccelerationStructureKHR | Op::TypeBufferEXT | Op::TypeTensorARM => !has_heaps,
        op => {
            is!(op, Op: TypeOpaque | TypeEvent | TypeRayQueryKHR | TypeHitObjectNV | TypeHitObjectEXT)
        }
    };
    let fits = cx.options.before_hlsl_legalization
        || !cx.holds(structure.result, "opaque members", is_barred);
    let vuid = if has_heaps {
        "DescriptorHeapEXT-11482"
    } else {
        "None-04667"
    };
    ensure!(
        fits,
        "type" / vuid,
        "in Vulkan, a struct cannot hold an opaque type"
    );
    Ok(())
}

fn pointer(cx: &Cx<'_>) -> Result<()> {
    let class = StorageClass(cx.inst.arguments()[0]);
    if !cx.is_vulkan() {
        return Ok(());
    }
    let is_foreign = is!(class, StorageClass: CrossWorkgroup | Generic | AtomicCounter | CodeSectionINTEL)
        || is!(class, StorageClass: DeviceOnlyALTERA | HostOnlyALTERA);
    ensure!(
        !is_foreign,
        "storage-class" / "None-04643",
        "Vulkan does not have the storage class {class}"
    );
    match class {
        _ if cx.op == Op::TypePointer => Ok(()),
        StorageClass::Workgroup => cx.needs(
            &[Capability::WorkgroupMemoryExplicitLayoutKHR],
            "an untyped pointer into Workgroup",
        ),
        StorageClass::Image | StorageClass::UniformConstant
            if cx.has(Capability::DescriptorHeapEXT) =>
        {
            Ok(())
        }
        _ if is!(class, StorageClass: StorageBuffer | Uniform | PushConstant | PhysicalStorageBuffer) => {
            Ok(())
        }
        StorageClass::UniformConstant => Ok(()),
        _ => bail!(
            "storage-class" / "OpTypeUntypedPointerKHR-11417",
            "an untyped pointer cannot be into {class}"
        ),
    }
}

fn cooperative_matrix(cx: &Cx<'_>) -> Result<()> {
    let mut operands = cx.ids();
    let Some(component) = operands.next() else {
        return Ok(());
    };
    let Some(scope) = operands.next() else {
        return Ok(());
    };
    match cx.ty(component.as_type()) {
        Type::Float {
            encoding: Some(FPEncoding::BFloat16KHR),
            ..
        } => {
            cx.needs(
                &[Capability::BFloat16CooperativeMatrixKHR],
                "a cooperative matrix of BFloat16KHR",
            )?;
        }
        Type::Float {
            encoding: Some(FPEncoding::Float8E4M3EXT | FPEncoding::Float8E5M2EXT),
            ..
        } => {
            cx.needs(
                &[Capability::Float8CooperativeMatrixEXT],
                "a cooperative matrix of 8-bit floats",
            )?;
        }
        _ => {}
    }
    let Some(scope) = cx.constant_u32(scope).map(Scope) else {
        return Ok(());
    };
    let fits = is!(scope, Scope: Workgroup | Subgroup)
        || !super::scopes::has_vulkan_rules(cx)
        || cx.op != Op::TypeCooperativeMatrixKHR;
    ensure!(
        fits,
        "scope" / "Scope-12243",
        "the scope must be Workgroup or Subgroup, but is {scope}"
    );
    // The size of such a matrix depends on that of the workgroup.
    let sizes = cx
        .section(Section::ExecutionModes)
        .filter(|_| scope == Scope::Workgroup);
    let sizes =
        sizes.filter(|&inst| cx.module.inst(inst).arguments()[1] == ExecutionMode::LocalSizeId.0);
    if let Some((_, id)) = sizes
        .flat_map(|inst| cx.used_ids(inst).skip(1))
        .find(|&(_, id)| cx.def(id) > Some(cx.id))
    {
        bail!(
            "id-order",
            "a matrix of Workgroup scope must come after {id}, which sizes the workgroup"
        );
    }
    Ok(())
}
