//! Vertex and fragment shaders, with the fixed-function stages around them.
//!
//! Each becomes a program like a compute shader's. Its inputs and outputs are private variables:
//! code before the entry point fills the inputs from what the host supplies, and code after it
//! takes the outputs where they go.

mod blend;
mod depth;
mod fragment;
mod helpers;
mod inputs;
mod interface;
mod usage;
mod vertex;

use rustc_hash::FxHashSet;
use spirula_binary::{Result, view};
use spirula_image::Format;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::{Module, ScalarKind};
use spirula_lanes::{Backing, DrawParameters, HostData, Program, Sink, SiteId, StmtKind, Value};
use spirula_raster::{BLOCK_LANES, VERTEX_LANES};
use spirula_spec::{BuiltIn, Capability, ExecutionMode, ExecutionModel, StorageClass};

pub(crate) use self::fragment::Fragment;
use self::interface::InterfaceScalar;
use crate::host_data::{Record, field};
use crate::pointer::Pointer;
use crate::{Lowering, Options};

/// The modes of these stages that are honoured. Depth is tested late if the shader writes it, so
/// the hints about the depth that it writes need no code.
pub(crate) const MODES: &[ExecutionMode] = &[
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
const COMMON_BUILT_INS: &[BuiltIn] = &[
    BuiltIn::SubgroupSize,
    BuiltIn::SubgroupLocalInvocationId,
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
    BuiltIn::DeviceIndex,
];

/// An input or an output variable.
#[derive(Clone)]
pub(crate) struct InterfaceVariable {
    pointer: Pointer,
    scalars: Vec<InterfaceScalar>,
    /// Where it is declared.
    site: SiteId,
}

/// A scalar of an output, once the shader has ended.
#[derive(Clone, Copy)]
struct Output {
    scalar: InterfaceScalar,
    value: Value,
    /// Where its variable is last written.
    site: SiteId,
}

impl Output {
    fn built_in(&self) -> Option<BuiltIn> {
        self.scalar.decorations.built_in
    }
}

/// The stage that is lowered. A draw with no fragment shader lowers its vertex shader's module
/// again, for the fixed operations alone.
pub(crate) fn model(entry: &EntryPoint, options: &Options) -> ExecutionModel {
    if options.state.fragment.has_no_shader {
        ExecutionModel::Fragment
    } else {
        entry.model
    }
}

/// The workgroup of a vertex or a fragment program.
pub(crate) fn workgroup_size(model: ExecutionModel) -> Option<[u32; 3]> {
    match model {
        ExecutionModel::Vertex => Some([VERTEX_LANES, 1, 1]),
        ExecutionModel::Fragment => Some([BLOCK_LANES, 1, 1]),
        _ => None,
    }
}

/// The subgroup size that a stage takes in place of the one that was asked for. A fragment shader
/// that has no way to see its subgroup gets a quad, which is all that derivatives need.
pub(crate) fn subgroup_size(module: &Module, model: ExecutionModel) -> Option<u32> {
    let sees_subgroups = |capability: Capability| {
        let name = capability.to_string();
        let families = ["Group", "Subgroup", "Quad"];
        families.iter().any(|family| name.starts_with(family))
    };
    (model == ExecutionModel::Fragment && !module.capabilities().any(sees_subgroups)).then_some(4)
}

/// Leaves out of a finished fragment program's varyings those that it does not read, so that the
/// vertex program need not compute them.
pub(crate) fn drop_unread_varyings(program: &mut Program) {
    let vertices = Backing::HostData(HostData::Vertices);
    let mut words_read = FxHashSet::default();
    for stmt in program.code() {
        if let Some(region) = program.fixed_region(stmt)
            && let Some(access) = stmt.kind.access()
            && program.regions()[region].backing == vertices
        {
            words_read.insert(access.offset / 4);
        }
    }
    let varyings = &mut program.interface_mut().varyings;
    for (varying, word) in varyings.iter_mut().zip(vertex::POSITION_WORDS..) {
        if !words_read.contains(&word) {
            *varying = None;
        }
    }
}

impl Lowering<'_> {
    /// Lowers an entry point, with the stages around it.
    pub(crate) fn graphics(&mut self, entry: &EntryPoint) -> Result<()> {
        match self.builder.program().model() {
            ExecutionModel::Vertex => self.vertex_stage(entry),
            _ => self.fragment_stage(entry),
        }
    }

    /// The [`DrawParameters`].
    fn draw_parameters(&mut self) -> Record {
        self.fixed_record(HostData::Parameters, 0)
    }

    /// Starts the life of an input or an output. An input is given its value.
    pub(crate) fn interface_variable(&mut self, declaration: &view::Variable) -> Result<Pointer> {
        let pointer = self.private_variable(declaration)?;
        let variable = InterfaceVariable {
            scalars: self.interface_scalars(declaration.result, &pointer.layout)?,
            pointer: pointer.clone(),
            site: self.builder.site,
        };
        if declaration.storage_class == StorageClass::Output {
            self.outputs.push(variable);
            return Ok(pointer);
        }
        let first = variable.scalars.first();
        let leaves = match first.and_then(|scalar| scalar.decorations.built_in) {
            Some(built_in) if COMMON_BUILT_INS.contains(&built_in) => {
                self.built_in(declaration.result, &pointer)?
            }
            _ => {
                let inputs = variable
                    .scalars
                    .iter()
                    .map(|&scalar| self.stage_input(scalar));
                inputs.collect::<Result<_>>()?
            }
        };
        for (scalar, &leaf) in variable.scalars.iter().zip(&leaves) {
            if self.builder.width(leaf) != scalar.ty.width {
                let name = match scalar.decorations.built_in {
                    Some(built_in) => format!("the built-in {built_in}"),
                    None => "an input".into(),
                };
                let message = format!("{name} cannot be a {}", pointer.layout);
                return Err(self.current().error("invalid-built-in", message));
            }
        }
        self.store(&pointer, &leaves, Default::default())?;
        if let Some(fragment) = &mut self.fragment {
            fragment.inputs.push(variable);
        }
        Ok(pointer)
    }

    fn stage_input(&mut self, scalar: InterfaceScalar) -> Result<Value> {
        if scalar.decorations.built_in == Some(BuiltIn::ViewIndex) {
            let parameters = self.draw_parameters();
            Ok(field!(self, parameters => DrawParameters.view_index))
        } else if self.fragment.is_some() {
            self.fragment_input(scalar, None)
        } else {
            self.vertex_input(scalar)
        }
    }

    /// Reads every output. Of the built-ins, only those that are `allowed` may be there.
    fn final_outputs(&mut self, allowed: &[BuiltIn]) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for variable in std::mem::take(&mut self.outputs) {
            self.builder.site = variable.site;
            let scalars = variable.scalars.iter();
            let mut built_ins = scalars.filter_map(|scalar| scalar.decorations.built_in);
            if let Some(built_in) = built_ins.find(|built_in| !allowed.contains(built_in)) {
                let what = format!("writing the built-in {built_in} in this stage");
                return Err(self.unsupported(what));
            }
            let site = self.last_store(&variable.pointer).unwrap_or(variable.site);
            let leaves = self.load(&variable.pointer, Default::default())?;
            for (scalar, value) in variable.scalars.into_iter().zip(leaves) {
                outputs.push(Output {
                    scalar,
                    value,
                    site,
                });
            }
        }
        self.builder.site = SiteId::default();
        Ok(outputs)
    }

    /// Where the last store to a variable so far came from.
    fn last_store(&self, variable: &Pointer) -> Option<SiteId> {
        let program = self.builder.program();
        let region = variable.region.map(|region| region as usize);
        let store = program.code().iter().rfind(|stmt| {
            matches!(stmt.kind, StmtKind::Store(_)) && program.fixed_region(stmt) == region
        });
        Some(store?.site)
    }

    /// Notes if a scalar is a float and the attribute or the attachment that `what` names has
    /// integers, or the reverse.
    fn note_misfit(&mut self, scalar: InterfaceScalar, format: Format, what: &str) {
        let own = match (scalar.ty.kind, format.texel().numeric().is_integer()) {
            (ScalarKind::Float, true) => "floats",
            (ScalarKind::Float, false) | (_, true) => return,
            (_, false) => "integers",
        };
        let location = scalar.decorations.location.unwrap_or(0);
        self.builder.interface_mut().misfit.get_or_insert_with(|| {
            format!("the shader has {own} at location {location}, but the {what} there is {format}")
        });
    }

    /// An output's value, which must be defined in the lanes where it is `needed`.
    fn consume(&mut self, output: Output, needed: Value) -> Value {
        let site = std::mem::replace(&mut self.builder.site, output.site);
        let zero = self.builder.constant(output.scalar.ty.width, 0);
        let used = self.builder.select(needed, output.value, zero);
        self.demand(used, Sink::Stage);
        self.builder.site = site;
        output.value
    }
}
