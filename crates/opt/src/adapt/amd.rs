//! Replaces the instructions of `SPV_AMD_shader_trinary_minmax`, `SPV_AMD_gcn_shader` and
//! `SPV_AMD_shader_ballot` by those of GLSL.std.450 and of SPIR-V's core.

use spirula_binary::{Diagnostic, Encode, Id, Result, TypeId, view};
use spirula_ir::{Constant, InstId, Section};
use spirula_spec::{
    AmdGcnShaderOp, AmdShaderBallotOp, Capability, ExtSet, GlslOp, GroupOperation, Op, Scope,
    Version,
};

use crate::context::Context;

const AMD_SETS: [ExtSet; 3] = [
    ExtSet::AmdTrinaryMinMax,
    ExtSet::AmdGcnShader,
    ExtSet::AmdShaderBallot,
];

/// The instructions that order one kind of number.
struct OrderingOps {
    min: GlslOp,
    max: GlslOp,
    clamp: GlslOp,
}

/// Those for floats, unsigned and signed integers. The trinary set has its minima, its maxima and
/// then its medians in this order, numbered from 1.
const ORDERINGS: [OrderingOps; 3] = [
    OrderingOps {
        min: GlslOp::FMin,
        max: GlslOp::FMax,
        clamp: GlslOp::FClamp,
    },
    OrderingOps {
        min: GlslOp::UMin,
        max: GlslOp::UMax,
        clamp: GlslOp::UClamp,
    },
    OrderingOps {
        min: GlslOp::SMin,
        max: GlslOp::SMax,
        clamp: GlslOp::SClamp,
    },
];

/// The core opcode that takes the same operands as one of AMD's group operations.
fn core_group_operation(op: Op) -> Option<Op> {
    Some(match op {
        Op::GroupIAddNonUniformAMD => Op::GroupNonUniformIAdd,
        Op::GroupFAddNonUniformAMD => Op::GroupNonUniformFAdd,
        Op::GroupFMinNonUniformAMD => Op::GroupNonUniformFMin,
        Op::GroupUMinNonUniformAMD => Op::GroupNonUniformUMin,
        Op::GroupSMinNonUniformAMD => Op::GroupNonUniformSMin,
        Op::GroupFMaxNonUniformAMD => Op::GroupNonUniformFMax,
        Op::GroupUMaxNonUniformAMD => Op::GroupNonUniformUMax,
        Op::GroupSMaxNonUniformAMD => Op::GroupNonUniformSMax,
        _ => return None,
    })
}

pub(crate) fn replace_amd_extensions(cx: &mut Context<'_>) -> Result<()> {
    let code: Vec<InstId> = cx
        .functions()
        .flat_map(|function| cx.body(function))
        .collect();
    for inst in code {
        let Some((ty, result)) = cx.typed_result(inst) else {
            continue;
        };
        if let Some(ext) = cx.ext_inst(cx.inst(inst))
            && AMD_SETS.contains(&ext.set)
        {
            let set = ext.set;
            let opcode = ext.opcode;
            let operands: Vec<Id> = view::List::new(ext.operands).collect();
            let value = Expander { cx, inst, ty }.expand(set, opcode, &operands)?;
            cx.copy_decorations(result, value)?;
            cx.substitute(inst, value)?;
        } else if let Some(op) = core_group_operation(cx.op(inst)) {
            require_subgroups(cx, Capability::GroupNonUniformArithmetic)?;
            cx.change_opcode(inst, op)?;
        }
    }

    cx.remove_from(Section::Imports, |cx, import| {
        cx.ext_set(cx.id(import))
            .is_some_and(|set| AMD_SETS.contains(&set))
    });
    for set in AMD_SETS {
        cx.remove_extension(set.name());
    }
    // Vulkan allows this capability only with AMD's extension.
    let needs_groups = |inst| {
        cx.op(inst)
            .info()
            .is_some_and(|info| info.availability.capabilities.contains(&Capability::Groups))
    };
    if !cx.insts().any(needs_groups) {
        cx.remove_capabilities(&[Capability::Groups]);
        cx.reread_globals();
    }
    Ok(())
}

/// Declares a capability of subgroups, and the version that has them.
fn require_subgroups(cx: &mut Context<'_>, capability: Capability) -> Result<()> {
    if cx.version() < Version::new(1, 3) {
        cx.set_version(Version::new(1, 3));
    }
    cx.add_capability(capability)
}

/// Writes the code that stands for one extended instruction, in front of it.
struct Expander<'c, 'm> {
    cx: &'c mut Context<'m>,
    inst: InstId,
    /// The instruction's result type.
    ty: TypeId,
}

/// What is asked about the face of a cube map that a direction picks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CubeQuery {
    Index,
    Coordinates,
}

/// One axis of a cube map, with the coordinates of a direction in each of its two faces.
struct CubeAxis {
    /// The direction's component along the axis.
    component: Id,
    in_positive_face: [Id; 2],
    in_negative_face: [Id; 2],
}

impl Expander<'_, '_> {
    fn expand(&mut self, set: ExtSet, opcode: u32, operands: &[Id]) -> Result<Id> {
        match (set, operands) {
            (ExtSet::AmdTrinaryMinMax, &[x, y, z]) => self.trinary(opcode, x, y, z),
            (ExtSet::AmdGcnShader, _) => match (AmdGcnShaderOp(opcode), operands) {
                (AmdGcnShaderOp::TimeAMD, _) => self.read_clock(),
                (AmdGcnShaderOp::CubeFaceIndexAMD, &[direction]) => {
                    self.cube_face(direction, CubeQuery::Index)
                }
                (_, &[direction]) => self.cube_face(direction, CubeQuery::Coordinates),
                _ => Err(self.no_replacement()),
            },
            (ExtSet::AmdShaderBallot, _) => match (AmdShaderBallotOp(opcode), operands) {
                (AmdShaderBallotOp::SwizzleInvocationsAMD, &[data, offsets]) => {
                    self.swizzle_in_quad(data, offsets)
                }
                (AmdShaderBallotOp::SwizzleInvocationsMaskedAMD, &[data, masks]) => {
                    self.swizzle_by_masks(data, masks)
                }
                (AmdShaderBallotOp::WriteInvocationAMD, &[input, written, index]) => {
                    let own_index = self.invocation_index()?;
                    let is_chosen = self.emit_bool(Op::IEqual, (own_index, index))?;
                    self.select(self.ty, is_chosen, written, input)
                }
                (AmdShaderBallotOp::MbcntAMD, &[mask]) => self.masked_bit_count(mask),
                _ => Err(self.no_replacement()),
            },
            _ => Err(self.no_replacement()),
        }
    }

    fn no_replacement(&self) -> Diagnostic {
        Diagnostic::unsupported("this AMD instruction has no replacement")
            .at(self.cx.inst(self.inst).location())
    }

    fn emit(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Result<Id> {
        self.cx.emit(self.inst, op, ty, operands)
    }

    fn emit_glsl(&mut self, op: GlslOp, ty: TypeId, operands: &[Id]) -> Result<Id> {
        let import = self.cx.glsl_import()?;
        self.emit(Op::ExtInst, ty, (import, op.0, operands))
    }

    fn emit_uint(&mut self, op: Op, operands: impl Encode) -> Result<Id> {
        let ty = self.cx.unsigned_type(32)?;
        self.emit(op, ty, operands)
    }

    fn emit_bool(&mut self, op: Op, operands: impl Encode) -> Result<Id> {
        let ty = self.cx.bool_type()?;
        self.emit(op, ty, operands)
    }

    /// An `OpSelect` with a scalar condition, in the form that every version has.
    fn select(&mut self, ty: TypeId, mut condition: Id, if_true: Id, if_false: Id) -> Result<Id> {
        let count = self.cx.component_count(ty);
        if count > 1
            && let Some(boolean) = self.cx.type_of(condition)
        {
            let booleans = self.cx.vector_type(boolean, count)?;
            let components = vec![condition; count as usize];
            condition = self.emit(Op::CompositeConstruct, booleans, components)?;
        }
        self.emit(Op::Select, ty, (condition, if_true, if_false))
    }

    fn uint_vector_type(&mut self, count: u32) -> Result<TypeId> {
        let uint = self.cx.unsigned_type(32)?;
        self.cx.vector_type(uint, count)
    }

    fn subgroup_scope(&mut self) -> Result<Id> {
        self.cx.uint(Scope::Subgroup.0)
    }

    /// The constant with `value` in each component.
    fn float(&mut self, ty: TypeId, value: f32) -> Result<Id> {
        self.cx
            .constant(ty, &Constant::Bits(value.to_bits().into()))
    }

    /// The minimum, the maximum or the median of three values.
    fn trinary(&mut self, opcode: u32, x: Id, y: Id, z: Id) -> Result<Id> {
        let ty = self.ty;
        let ordering = &ORDERINGS[(opcode as usize + 2) % 3];
        let op = match opcode {
            1..=3 => ordering.min,
            4..=6 => ordering.max,
            _ => {
                let low = self.emit_glsl(ordering.min, ty, &[y, z])?;
                let high = self.emit_glsl(ordering.max, ty, &[y, z])?;
                return self.emit_glsl(ordering.clamp, ty, &[x, low, high]);
            }
        };
        let of_two = self.emit_glsl(op, ty, &[x, y])?;
        self.emit_glsl(op, ty, &[of_two, z])
    }

    fn read_clock(&mut self) -> Result<Id> {
        self.cx.add_capability(Capability::ShaderClockKHR)?;
        self.cx.add_extension("SPV_KHR_shader_clock")?;
        let scope = self.subgroup_scope()?;
        self.emit(Op::ReadClockKHR, self.ty, scope)
    }

    /// `data` from the invocation of the same group of four that `offsets` names for this one.
    fn swizzle_in_quad(&mut self, data: Id, offsets: Id) -> Result<Id> {
        let own_index = self.invocation_index()?;
        let three = self.cx.uint(3)?;
        let index_in_quad = self.emit_uint(Op::BitwiseAnd, (own_index, three))?;
        let quad_start = self.emit_uint(Op::ISub, (own_index, index_in_quad))?;
        let offset = self.emit_uint(Op::VectorExtractDynamic, (offsets, index_in_quad))?;
        let source = self.emit_uint(Op::IAdd, (quad_start, offset))?;
        self.shuffle(data, source)
    }

    /// `data` from the invocation `((own & masks.x) | masks.y) ^ masks.z` of the same group of 32.
    fn swizzle_by_masks(&mut self, data: Id, masks: Id) -> Result<Id> {
        let own_index = self.invocation_index()?;
        let group_bits = self.cx.uint(!31)?;
        let and_mask = self.emit_uint(Op::CompositeExtract, (masks, 0u32))?;
        let and_mask = self.emit_uint(Op::BitwiseOr, (and_mask, group_bits))?;
        let source = self.emit_uint(Op::BitwiseAnd, (own_index, and_mask))?;
        let or_mask = self.emit_uint(Op::CompositeExtract, (masks, 1u32))?;
        let source = self.emit_uint(Op::BitwiseOr, (source, or_mask))?;
        let xor_mask = self.emit_uint(Op::CompositeExtract, (masks, 2u32))?;
        let source = self.emit_uint(Op::BitwiseXor, (source, xor_mask))?;
        self.shuffle(data, source)
    }

    /// How many bits of a 64-bit mask are set for the invocations below this one.
    fn masked_bit_count(&mut self, mask: Id) -> Result<Id> {
        let pair_type = self.uint_vector_type(2)?;
        let ballot_type = self.uint_vector_type(4)?;
        let zero = self.cx.uint(0)?;
        let halves = self.emit(Op::Bitcast, pair_type, mask)?;
        let ballot = self.emit(Op::CompositeConstruct, ballot_type, (halves, zero, zero))?;
        self.count_bits_below(self.ty, ballot)
    }

    /// How many bits of a ballot are set for the invocations below this one.
    fn count_bits_below(&mut self, ty: TypeId, ballot: Id) -> Result<Id> {
        require_subgroups(self.cx, Capability::GroupNonUniformBallot)?;
        let scope = self.subgroup_scope()?;
        let operands = (scope, GroupOperation::ExclusiveScan, ballot);
        self.emit(Op::GroupNonUniformBallotBitCount, ty, operands)
    }

    /// The index of the invocation in its subgroup, found without a variable that each interface
    /// would have to list.
    fn invocation_index(&mut self) -> Result<Id> {
        let ballot_type = self.uint_vector_type(4)?;
        let everyone = self
            .cx
            .constant(ballot_type, &Constant::Bits(u32::MAX.into()))?;
        self.count_bits_below(self.cx.component_type(ballot_type), everyone)
    }

    /// The `value` that the invocation `source` has, or zero if that is inactive.
    fn shuffle(&mut self, value: Id, source: Id) -> Result<Id> {
        require_subgroups(self.cx, Capability::GroupNonUniformShuffle)?;
        let scope = self.subgroup_scope()?;
        let always = self.cx.boolean(true)?;
        let ballot_type = self.uint_vector_type(4)?;
        let active = self.emit(Op::GroupNonUniformBallot, ballot_type, (scope, always))?;
        let is_active =
            self.emit_bool(Op::GroupNonUniformBallotBitExtract, (scope, active, source))?;
        let shuffled = self.emit(Op::GroupNonUniformShuffle, self.ty, (scope, value, source))?;
        let zero = self.cx.constant(self.ty, &Constant::Null)?;
        self.select(self.ty, is_active, shuffled, zero)
    }

    /// The three axes, with the coordinates of Vulkan's table of cube map faces.
    fn cube_axes(&mut self, direction: Id, float_type: TypeId) -> Result<[CubeAxis; 3]> {
        let mut component_and_negation = |axis: u32| -> Result<(Id, Id)> {
            let component = self.emit(Op::CompositeExtract, float_type, (direction, axis))?;
            Ok((component, self.emit(Op::FNegate, float_type, component)?))
        };
        let (x, minus_x) = component_and_negation(0)?;
        let (y, minus_y) = component_and_negation(1)?;
        let (z, minus_z) = component_and_negation(2)?;
        let axis = |component, in_positive_face, in_negative_face| CubeAxis {
            component,
            in_positive_face,
            in_negative_face,
        };
        Ok([
            axis(x, [minus_z, minus_y], [z, minus_y]),
            axis(y, [x, z], [x, minus_z]),
            axis(z, [x, minus_y], [minus_x, minus_y]),
        ])
    }

    /// The face is on the axis with the largest component. A tie goes to z, and then to y.
    fn cube_face(&mut self, direction: Id, query: CubeQuery) -> Result<Id> {
        let ty = self.ty;
        let float_type = self.cx.component_type(ty);
        let zero = self.float(float_type, 0.0)?;
        let axes = self.cube_axes(direction, float_type)?;
        let mut answer = zero;
        let mut largest = zero;
        for (axis, number) in axes.into_iter().zip(0u8..) {
            let mut answer_for = |face: u8, coordinates: [Id; 2]| match query {
                CubeQuery::Index => self.float(ty, face.into()),
                CubeQuery::Coordinates => self.emit(Op::CompositeConstruct, ty, coordinates),
            };
            let if_positive = answer_for(2 * number, axis.in_positive_face)?;
            let if_negative = answer_for(2 * number + 1, axis.in_negative_face)?;
            let is_negative = self.emit_bool(Op::FOrdLessThan, (axis.component, zero))?;
            let own_answer = self.select(ty, is_negative, if_negative, if_positive)?;
            let magnitude = self.emit_glsl(GlslOp::FAbs, float_type, &[axis.component])?;
            if number == 0 {
                answer = own_answer;
                largest = magnitude;
            } else {
                let wins = self.emit_bool(Op::FOrdGreaterThanEqual, (magnitude, largest))?;
                answer = self.select(ty, wins, own_answer, answer)?;
                largest = self.select(float_type, wins, magnitude, largest)?;
            }
        }
        if query == CubeQuery::Index {
            return Ok(answer);
        }

        // The coordinates go from 0 to 1 across the face.
        let side = self.emit(Op::FAdd, float_type, (largest, largest))?;
        let half = self.float(ty, 0.5)?;
        let sides = self.emit(Op::CompositeConstruct, ty, (side, side))?;
        let centred = self.emit(Op::FDiv, ty, (answer, sides))?;
        self.emit(Op::FAdd, ty, (centred, half))
    }
}
