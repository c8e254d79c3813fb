//! Replaces the instructions of `SPV_AMD_shader_trinary_minmax`, `SPV_AMD_gcn_shader` and `SPV_AMD_shader_ballot`.

use spirula_binary::{Diagnostic, Encode, Id, Result, TypeId, view};
use spirula_ir::{Constant, InstId, Section};
use spirula_spec::{
    AmdGcnShaderOp, AmdShaderBallotOp, Capability, ExtSet, GlslOp, GroupOperation, Op, Scope,
    Version,
};

use crate::context::Context;

const SETS: [ExtSet; 3] = [
    ExtSet::AmdTrinaryMinMax,
    ExtSet::AmdGcnShader,
    ExtSet::AmdShaderBallot,
];

const GROUP_OPERATIONS: [(Op, Op); 8] = [
    (Op::GroupIAddNonUniformAMD, Op::GroupNonUniformIAdd),
    (Op::GroupFAddNonUniformAMD, Op::GroupNonUniformFAdd),
    (Op::GroupFMinNonUniformAMD, Op::GroupNonUniformFMin),
    (Op::GroupUMinNonUniformAMD, Op::GroupNonUniformUMin),
    (Op::GroupSMinNonUniformAMD, Op::GroupNonUniformSMin),
    (Op::GroupFMaxNonUniformAMD, Op::GroupNonUniformFMax),
    (Op::GroupUMaxNonUniformAMD, Op::GroupNonUniformUMax),
    (Op::GroupSMaxNonUniformAMD, Op::GroupNonUniformSMax),
];

/// The minimum, the maximum and the clamp of floats, unsigned and signed integers, which is the trinary set's order.
const ORDERINGS: [[GlslOp; 3]; 3] = [
    [GlslOp::FMin, GlslOp::FMax, GlslOp::FClamp],
    [GlslOp::UMin, GlslOp::UMax, GlslOp::UClamp],
    [GlslOp::SMin, GlslOp::SMax, GlslOp::SClamp],
];

pub(crate) fn replace_amd_extensions(cx: &mut Context<'_>) -> Result<()> {
    for inst in cx
        .functions()
        .flat_map(|function| cx.body(function))
        .collect::<Vec<_>>()
    {
        let Some((ty, _)) = cx.typed_result(inst) else {
            continue;
        };
        let ext = cx
            .ext_inst(cx.inst(inst))
            .filter(|ext| SETS.contains(&ext.set));
        let ext = ext.map(|ext| {
            (
                ext.set,
                ext.opcode,
                Vec::from_iter(view::List::<Id>::new(ext.operands)),
            )
        });
        let mut writer = Writer { cx, inst, ty };
        if let Some((set, opcode, operands)) = ext {
            let value = writer.extended(set, opcode, &operands)?;
            cx.copy_decorations(cx.id(inst), value, |_| true)?;
            cx.substitute(inst, value)?;
        } else if let Some(&(_, op)) = GROUP_OPERATIONS
            .iter()
            .find(|row| row.0 == writer.cx.op(inst))
        {
            writer.need(Capability::GroupNonUniformArithmetic)?;
            let operands = cx.inst(inst).words()[1..].to_vec();
            cx.replace(inst, op, &operands)?;
        }
    }
    let is_amd = |&import: &InstId| {
        cx.ext_set(cx.id(import))
            .is_some_and(|set| SETS.contains(&set))
    };
    cx.section(Section::Imports)
        .filter(is_amd)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|import| cx.remove(import));
    SETS.into_iter()
        .for_each(|set| cx.remove_extension(set.name()));
    // Vulkan allows this capability only with AMD's extension.
    let needs_groups = |inst| {
        cx.op(inst)
            .info()
            .is_some_and(|it| it.availability.capabilities.contains(&Capability::Groups))
    };
    let is_groups = |&inst: &InstId| cx.inst(inst).arguments() == [Capability::Groups.0];
    if !cx.insts().any(needs_groups) {
        cx.section(Section::Capabilities)
            .filter(is_groups)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| cx.remove(it));
        cx.reread_globals();
    }
    Ok(())
}

/// Writes what stands for `inst`, whose type is `ty`, before it.
struct Writer<'c, 'm> {
    cx: &'c mut Context<'m>,
    inst: InstId,
    ty: TypeId,
}

impl Writer<'_, '_> {
    fn emit(&mut self, op: Op, ty: TypeId, operands: &dyn Encode) -> Result<Id> {
        self.cx.emit(self.inst, op, ty, operands)
    }

    fn glsl(&mut self, op: GlslOp, ty: TypeId, operands: &[Id]) -> Result<Id> {
        let set = self.cx.glsl()?;
        self.emit(Op::ExtInst, ty, &(set, op.0, operands))
    }

    fn word(&mut self, op: Op, operands: &dyn Encode) -> Result<Id> {
        let ty = self.cx.make_type(Op::TypeInt, [32, 0])?;
        self.emit(op, ty, operands)
    }

    fn test(&mut self, op: Op, operands: &dyn Encode) -> Result<Id> {
        let ty = self.cx.make_type(Op::TypeBool, ())?;
        self.emit(op, ty, operands)
    }

    fn words(&mut self, count: u32) -> Result<TypeId> {
        let word = self.cx.make_type(Op::TypeInt, [32, 0])?;
        self.cx.make_type(Op::TypeVector, (word, count))
    }

    /// Declares a capability of subgroups, and the version that has them.
    fn need(&mut self, capability: Capability) -> Result<()> {
        if self.cx.version() < Version::new(1, 3) {
            self.cx.set_version(Version::new(1, 3));
        }
        self.cx.add_capability(capability)
    }

    fn subgroup(&mut self) -> Result<Id> {
        self.cx.uint(Scope::Subgroup.0)
    }

    fn extended(&mut self, set: ExtSet, opcode: u32, operands: &[Id]) -> Result<Id> {
        use AmdShaderBallotOp as Ballot;
        let ty = self.ty;
        match (set, AmdGcnShaderOp(opcode), Ballot(opcode), operands) {
            (ExtSet::AmdTrinaryMinMax, .., &[x, y, z]) => {
                let [min, max, clamp] = ORDERINGS[(opcode as usize + 2) % 3];
                match [min, max].get((opcode as usize).wrapping_sub(1) / 3) {
                    Some(&op) => self
                        .glsl(op, ty, &[x, y])
                        .and_then(|inner| self.glsl(op, ty, &[inner, z])),
                    None => {
                        let low = self.glsl(min, ty, &[y, z])?;
                        let high = self.glsl(max, ty, &[y, z])?;
                        self.glsl(clamp, ty, &[x, low, high])
                    }
                }
            }
            (ExtSet::AmdGcnShader, AmdGcnShaderOp::TimeAMD, ..) => {
                self.cx.add_capability(Capability::ShaderClockKHR)?;
                self.cx.add_extension("SPV_KHR_shader_clock")?;
                self.subgroup()
                    .and_then(|scope| self.emit(Op::ReadClockKHR, ty, &scope))
            }
            (ExtSet::AmdGcnShader, op, _, &[direction]) => {
                self.cube_face(direction, op == AmdGcnShaderOp::CubeFaceIndexAMD)
            }
            (ExtSet::AmdShaderBallot, _, Ballot::SwizzleInvocationsAMD, &[data, offsets]) => {
                let lane = self.lane()?;
                let three = self.cx.uint(3)?;
                let place = self.word(Op::BitwiseAnd, &(lane, three))?;
                let first = self.word(Op::ISub, &(lane, place))?;
                let offset = self.word(Op::VectorExtractDynamic, &(offsets, place))?;
                self.word(Op::IAdd, &(first, offset))
                    .and_then(|source| self.shuffle(data, source))
            }
            (ExtSet::AmdShaderBallot, _, Ballot::SwizzleInvocationsMaskedAMD, &[data, masks]) => {
                let mut source = self.lane()?;
                let group = self.cx.uint(!31)?;
                for (op, index) in [Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor]
                    .into_iter()
                    .zip(0u32..)
                {
                    let mut mask = self.word(Op::CompositeExtract, &(masks, index))?;
                    if op == Op::BitwiseAnd {
                        mask = self.word(Op::BitwiseOr, &(mask, group))?;
                    }
                    source = self.word(op, &(source, mask))?;
                }
                self.shuffle(data, source)
            }
            (ExtSet::AmdShaderBallot, _, Ballot::WriteInvocationAMD, &[input, written, index]) => {
                let is_chosen = self
                    .lane()
                    .and_then(|lane| self.test(Op::IEqual, &(lane, index)))?;
                self.select(ty, is_chosen, written, input)
            }
            (ExtSet::AmdShaderBallot, _, Ballot::MbcntAMD, &[mask]) => {
                let two = self.words(2)?;
                let four = self.words(4)?;
                let zero = self.cx.uint(0)?;
                let halves = self.emit(Op::Bitcast, two, &mask)?;
                let ballot = self.emit(Op::CompositeConstruct, four, &(halves, zero, zero))?;
                self.count_below(ty, ballot)
            }
            _ => Err(
                Diagnostic::unsupported("this AMD instruction has no replacement")
                    .at(self.cx.inst(self.inst).location()),
            ),
        }
    }

    /// How many bits of a ballot are set for the invocations below this one.
    fn count_below(&mut self, ty: TypeId, ballot: Id) -> Result<Id> {
        self.need(Capability::GroupNonUniformBallot)?;
        let scope = self.subgroup()?;
        self.emit(
            Op::GroupNonUniformBallotBitCount,
            ty,
            &(scope, GroupOperation::ExclusiveScan, ballot),
        )
    }

    /// The index of the invocation in its subgroup, found without a variable that each interface would have to list.
    fn lane(&mut self) -> Result<Id> {
        let four = self.words(4)?;
        let everyone = self.cx.constant(four, &Constant::Bits(u32::MAX.into()))?;
        self.count_below(self.cx.components(four).0, everyone)
    }

    /// The value that an invocation has, or zero if it is inactive.
    fn shuffle(&mut self, value: Id, source: Id) -> Result<Id> {
        self.need(Capability::GroupNonUniformShuffle)?;
        let scope = self.subgroup()?;
        let yes = self.cx.boolean(true)?;
        let four = self.words(4)?;
        let active = self.emit(Op::GroupNonUniformBallot, four, &(scope, yes))?;
        let is_active = self.test(
            Op::GroupNonUniformBallotBitExtract,
            &(scope, active, source),
        )?;
        let theirs = self.emit(Op::GroupNonUniformShuffle, self.ty, &(scope, value, source))?;
        let zero = self.cx.constant(self.ty, &Constant::Null)?;
        self.select(self.ty, is_active, theirs, zero)
    }

    fn select(&mut self, ty: TypeId, mut condition: Id, yes: Id, no: Id) -> Result<Id> {
        if let Some(boolean) = self.cx.type_of(condition)
            && let count @ 2.. = self.cx.components(ty).1
        {
            let booleans = self.cx.make_type(Op::TypeVector, (boolean, count))?;
            condition = self.emit(
                Op::CompositeConstruct,
                booleans,
                &vec![condition; count as usize],
            )?;
        }
        self.emit(Op::Select, ty, &(condition, yes, no))
    }

    /// The face of a cube map that a direction picks, or the coordinates in it. A tie goes to z, and then to y.
    fn cube_face(&mut self, direction: Id, wants_index: bool) -> Result<Id> {
        let ty = self.ty;
        let float = self.cx.components(self.ty).0;
        let number = |cx: &mut Context<'_>, ty, value: f32| {
            cx.constant(ty, &Constant::Bits(value.to_bits().into()))
        };
        let zero = number(self.cx, float, 0.0)?;
        let mut axes = Vec::new();
        for axis in 0..3u32 {
            let plus = self.emit(Op::CompositeExtract, float, &(direction, axis))?;
            axes.push((plus, self.emit(Op::FNegate, float, &plus)?));
        }
        let (x, minus_x) = axes[0];
        let (y, minus_y) = axes[1];
        let (z, minus_z) = axes[2];
        // For each axis, the coordinates in its positive face and in its negative one.
        let faces = [
            (x, [[minus_z, minus_y], [z, minus_y]]),
            (y, [[x, z], [x, minus_z]]),
            (z, [[x, minus_y], [minus_x, minus_y]]),
        ];
        let mut major = zero;
        let mut chosen = None;
        for ((along, [positive, negative]), axis) in faces.into_iter().zip(0u8..) {
            let mut face = |coordinates: [Id; 2], index: u8| match wants_index {
                true => number(self.cx, ty, index.into()),
                false => self.emit(Op::CompositeConstruct, ty, &coordinates),
            };
            let positive = face(positive, 2 * axis)?;
            let negative = face(negative, 2 * axis + 1)?;
            let is_negative = self.test(Op::FOrdLessThan, &(along, zero))?;
            let mut value = self.select(ty, is_negative, negative, positive)?;
            let mut size = self.glsl(GlslOp::FAbs, float, &[along])?;
            if let Some(earlier) = chosen {
                let wins = self.test(Op::FOrdGreaterThanEqual, &(size, major))?;
                (value, size) = (
                    self.select(ty, wins, value, earlier)?,
                    self.select(float, wins, size, major)?,
                );
            }
            (major, chosen) = (size, Some(value));
        }
        let chosen = chosen.expect("there are three axes");
        if wants_index {
            return Ok(chosen);
        }
        let across = self.emit(Op::FAdd, float, &(major, major))?;
        let half = number(self.cx, ty, 0.5)?;
        let across = self.emit(Op::CompositeConstruct, ty, &(across, across))?;
        self.emit(Op::FDiv, ty, &(chosen, across))
            .and_then(|centred| self.emit(Op::FAdd, ty, &(centred, half)))
    }
}
