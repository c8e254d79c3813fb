//! Vertex and fragment shaders, with the fixed-function stages around them.
//!
//! Each becomes a program like a compute shader's. Its inputs and outputs are private variables: code before the entry
//! point fills the first from what the host supplies, and code after it takes the second where they go.

mod blend;
mod depth;
mod fragment;
mod inputs;
mod interface;
mod vertex;

use spirula_binary::{Result, view};
use spirula_image::Format;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::{Module, ScalarKind, Type};
use spirula_raster::{BLOCK_LANES, VERTEX_LANES};
use spirula_spec::{
    BuiltIn, Capability, Class, ExecutionMode, ExecutionModel, ExtSet, Op, StorageClass,
};

pub(super) use self::fragment::Fragment;
use self::interface::Slot;
use super::pointer::Pointer;
use super::{Lowering, Options};
use spirula_lanes::{Backing, Fixture, Parameters, Program, SiteId, StmtKind, Value};

/// The modes of these stages that are honoured. Depth is tested late if the shader writes it, so the hints are moot.
pub(super) const MODES: &[ExecutionMode] = &[
    ExecutionMode::OriginUpperLeft,
    ExecutionMode::EarlyFragmentTests,
    ExecutionMode::DepthReplacing,
    ExecutionMode::DepthGreater,
    ExecutionMode::DepthLess,
    ExecutionMode::DepthUnchanged,
    ExecutionMode::QuadDerivativesKHR,
    ExecutionMode::RequireFullQuadsKHR,
];

/// The built-ins that are as in a compute shader.
const COMMON: &[BuiltIn] = &[
    BuiltIn::SubgroupSize,
    BuiltIn::SubgroupLocalInvocationId,
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
    BuiltIn::DeviceIndex,
];

/// An output variable, or an input that is interpolated.
pub(super) struct Port {
    pointer: Pointer,
    slots: Vec<Slot>,
    site: SiteId,
}

/// A scalar of an output, once the shader has ended.
#[derive(Clone, Copy)]
struct Output {
    slot: Slot,
    value: Value,
    /// Where its variable is last written.
    site: SiteId,
}

/// The stage that is lowered.
pub(super) fn model(entry: &EntryPoint, options: &Options) -> ExecutionModel {
    if options.state.fragment.has_no_shader {
        ExecutionModel::Fragment
    } else {
        entry.model
    }
}

/// The workgroup of a vertex or a fragment program.
pub(super) fn workgroup_size(model: ExecutionModel) -> Option<[u32; 3]> {
    match model {
        ExecutionModel::Vertex => Some([VERTEX_LANES, 1, 1]),
        ExecutionModel::Fragment => Some([BLOCK_LANES, 1, 1]),
        _ => None,
    }
}

/// A quad will do for the subgroup of a fragment shader that cannot see which it is in.
pub(super) fn subgroup_size(module: &Module, model: ExecutionModel) -> Option<u32> {
    let sees = |it: Capability| {
        ["Group", "Subgroup", "Quad"]
            .iter()
            .any(|start| it.to_string().starts_with(start))
    };
    (model == ExecutionModel::Fragment && !module.capabilities().any(sees)).then_some(4)
}

/// Leaves out of a finished fragment program's varyings those that it does not read.
pub(super) fn drop_unread_varyings(program: &mut Program) {
    let is_vertex =
        |region: usize| program.regions()[region].backing == Backing::Fixture(Fixture::Vertices);
    let reads = program
        .code()
        .iter()
        .filter(|stmt| program.fixed_region(stmt).is_some_and(is_vertex));
    let words = rustc_hash::FxHashSet::from_iter(
        reads.filter_map(|stmt| Some(stmt.kind.access()?.offset / 4)),
    );
    for (varying, word) in program
        .interface_mut()
        .varyings
        .iter_mut()
        .zip(vertex::POSITION_WORDS..)
    {
        varying.take_if(|_| !words.contains(&word));
    }
}

/// What a shader's code may do.
#[derive(Clone, Copy, Default)]
struct Habits {
    /// Whether it looks at the other invocations of its quad.
    needs_quads: bool,
    discards: bool,
    /// Whether it writes to memory or prints.
    has_effects: bool,
}

impl Lowering<'_> {
    pub(super) fn graphics(&mut self, entry: &EntryPoint) -> Result<()> {
        match self.builder.program().model() {
            ExecutionModel::Vertex => self.vertex_stage(entry),
            _ => self.fragment_stage(entry),
        }
    }

    fn habits(&self, entry: &EntryPoint) -> Habits {
        let module = self.module;
        let mut habits = Habits::default();
        let is_private = |word: &u32| {
            let ty = spirula_binary::Id::new(*word)
                .and_then(|id| module.type_of(id))
                .map(|ty| module.ty(ty));
            !matches!(ty, Some(Type::Pointer { class, .. }) if matches!(class, StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::PhysicalStorageBuffer))
        };
        for inst in entry
            .functions(module)
            .into_iter()
            .flat_map(|it| module.subtree(it))
            .map(|it| module.inst(it))
        {
            let op = inst.op();
            let arguments = inst.arguments();
            let ext = module.ext_inst(inst);
            habits.needs_quads |= matches!(
                op.class(),
                Some(Class::Derivative | Class::NonUniform | Class::Group)
            ) || op.name().ends_with("ImplicitLod")
                || op == Op::ImageQueryLod;
            habits.discards |= matches!(
                op,
                Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation
            );
            habits.has_effects |= match (op, ext) {
                (Op::Store | Op::CopyMemory | Op::CopyMemorySized, _) => {
                    !arguments.first().is_none_or(is_private)
                }
                (_, Some(ext)) if ext.set == ExtSet::Glsl => !ext.operands.iter().all(is_private),
                (_, Some(ext)) => ext.set == ExtSet::DebugPrintf,
                _ => op == Op::ImageWrite || op.class() == Some(Class::Atomic),
            };
        }
        habits
    }

    /// Starts an input or an output.
    pub(super) fn port(&mut self, variable: &view::Variable) -> Result<Pointer> {
        let pointer = self.private_variable(variable)?;
        let port = Port {
            slots: self.slots(variable.result, &pointer.layout)?,
            pointer: pointer.clone(),
            site: self.builder.site,
        };
        if variable.storage_class == StorageClass::Output {
            self.outputs.push(port);
            return Ok(pointer);
        }
        let leaves = match port
            .slots
            .first()
            .and_then(|slot| slot.decorations.built_in)
        {
            Some(built_in) if COMMON.contains(&built_in) => {
                self.built_in(variable.result, &pointer)?
            }
            _ => port
                .slots
                .iter()
                .map(|&slot| self.stage_input(slot))
                .collect::<Result<_>>()?,
        };
        if let Some(slot) = port
            .slots
            .iter()
            .zip(&leaves)
            .find(|(slot, leaf)| self.builder.width(**leaf) != slot.ty.width)
        {
            let name = slot
                .0
                .decorations
                .built_in
                .map_or_else(|| "an input".into(), |it| format!("the built-in {it}"));
            return Err(self.current().error(
                "invalid-built-in",
                format!("{name} cannot be a {}", pointer.layout),
            ));
        }
        self.store(&pointer, &leaves, Default::default())?;
        self.fragment.iter_mut().for_each(|fragment| {
            fragment.inputs.push(Port {
                pointer: pointer.clone(),
                slots: port.slots.clone(),
                site: port.site,
            })
        });
        Ok(pointer)
    }

    fn stage_input(&mut self, slot: Slot) -> Result<Value> {
        let first = self.builder.word(0);
        match slot.decorations.built_in {
            Some(BuiltIn::ViewIndex) => Ok(field!(self, Parameters, Parameters[first].view_index)),
            _ if self.fragment.is_some() => self.fragment_input(slot, None),
            _ => self.vertex_input(slot),
        }
    }

    /// Reads every output. Of the built-ins, only those that are `allowed` may be there.
    fn final_outputs(&mut self, allowed: &[BuiltIn]) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for Port {
            pointer,
            slots,
            site,
        } in std::mem::take(&mut self.outputs)
        {
            self.builder.site = site;
            if let Some(built_in) = slots
                .iter()
                .filter_map(|slot| slot.decorations.built_in)
                .find(|it| !allowed.contains(it))
            {
                return Err(
                    self.unsupported(format!("writing the built-in {built_in} in this stage"))
                );
            }
            let program = &self.builder.program();
            let region = pointer.region.map(|region| region as usize);
            let mut stores = program
                .code()
                .iter()
                .rev()
                .filter(|stmt| matches!(stmt.kind, StmtKind::Store(_)));
            let site = stores
                .find(|stmt| program.fixed_region(stmt) == region)
                .map_or(site, |stmt| stmt.site);
            let leaves = self.load(&pointer, Default::default())?;
            outputs.extend(slots.into_iter().zip(leaves).map(|(slot, value)| Output {
                slot,
                value,
                site,
            }));
        }
        self.builder.site = SiteId::default();
        Ok(outputs)
    }

    /// Notes if a slot has floats and the attribute or the attachment that `what` names has integers, or the reverse.
    fn match_format(&mut self, slot: Slot, format: Format, what: &str) {
        let is_integer = format.texel().numeric().is_integer();
        let location = slot.decorations.location.unwrap_or(0);
        if is_integer == (slot.ty.kind == ScalarKind::Float) {
            let own = if is_integer { "floats" } else { "integers" };
            let why = || {
                format!(
                    "the shader has {own} at location {location}, but the {what} there is {format}"
                )
            };
            self.builder.interface_mut().misfit.get_or_insert_with(why);
        }
    }

    /// An output's value, which must be defined in the lanes where it is `needed`.
    fn consume(&mut self, output: Output, needed: Value) -> Value {
        let site = std::mem::replace(&mut self.builder.site, output.site);
        let zero = self.builder.constant(output.slot.ty.width, 0);
        let used = self.builder.select(needed, output.value, zero);
        self.demand(used, spirula_lanes::Sink::Stage);
        self.builder.site = site;
        output.value
    }
}
