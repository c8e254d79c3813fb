//! What kernels have that shaders do not: arguments, physical pointers, unstructured control flow and OpenCL.std.
//!
//! This file has what comes before a kernel's code: its arguments, its module's variables, and its built-ins.

mod address;
mod copy;
mod exact;
mod integer;
mod library;
mod precise;
mod special;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::reflect::{EntryPoint, Resource, ResourceKind, entry_points};
use spirula_ir::scalar::{self, Width};
use spirula_ir::{Constant, InstId, Layout, Module, Section};
use spirula_spec::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};

pub(super) use self::address::Addresses;
pub(super) use self::exact::{is_finite, remainder};
use super::image::Handle;
use super::pointer::Pointer;
use super::{Lowered, Lowering, limits};
use spirula_lanes::{Backing, Input, Kernel, Space, Value, lane};

/// What a kernel is launched with that is fixed when it is lowered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelOptions {
    /// The work-group's size. If the kernel requires one, this must be that or `None`.
    pub local_size: Option<[u32; 3]>,
    /// The size if there is neither. With none of the three, a work-group is one work-item.
    pub usual_size: Option<[u32; 3]>,
    /// The global id of the first work-item.
    pub global_offset: [u32; 3],
    /// What `get_work_dim` gives; 0 stands for 3.
    pub dimensions: u32,
    /// By its index, the bytes of each argument that points to local memory. One that is not here has none.
    pub local_bytes: BTreeMap<u32, u32>,
}

impl KernelOptions {
    /// The work-group's size, given what the kernel requires.
    pub(super) fn size(&self, name: &str, required: Option<[u32; 3]>) -> Result<[u32; 3]> {
        match (required, self.local_size) {
            (Some(required @ [x, y, z]), Some(given)) if given != required => {
                let message =
                    format!("the kernel `{name}` requires a work-group of {x} x {y} x {z}");
                Err(Diagnostic::usage("invalid-workgroup-size", message))
            }
            (required, given) => Ok(required.or(given).or(self.usual_size).unwrap_or([1; 3])),
        }
    }
}

/// The subgroup size that a kernel requires.
pub(super) fn required_subgroup_size(entry: &EntryPoint) -> Option<u32> {
    entry.mode(ExecutionMode::SubgroupSize)?.first().copied()
}

/// Refuses a kernel whose module has another that must run before or after it.
fn refuse_hooks(module: &Module, entry: &EntryPoint) -> Result<()> {
    for other in entry_points(module)
        .into_iter()
        .filter(|other| other.function != entry.function)
    {
        let mut hooks = [ExecutionMode::Initializer, ExecutionMode::Finalizer].into_iter();
        if let Some(mode) = hooks.find(|&mode| other.mode(mode).is_some()) {
            let error = Diagnostic::unsupported(format!(
                "the {mode} entry point `{}` cannot be run",
                other.name
            ));
            let error = error.note(
                "C++ for OpenCL makes one for the constructors or destructors of global variables",
            );
            return Err(error.at(module.inst(other.inst).location()));
        }
    }
    Ok(())
}

/// The variables and constants that a kernel uses, at any remove, in the order of their declaration.
fn used_globals(module: &Module, entry: &EntryPoint) -> Vec<InstId> {
    let code = entry
        .functions(module)
        .into_iter()
        .flat_map(|function| module.subtree(function));
    let code = code.filter(|&inst| {
        !module
            .ext_inst(module.inst(inst))
            .is_some_and(|ext| ext.set.is_debug_info())
    });
    let mut used =
        FxHashSet::from_iter(code.flat_map(|inst| module.used_ids(inst).map(|(_, id)| id)));
    let is_value =
        |&inst: &InstId| module.op(inst) == Op::Variable || module.op(inst).is_constant();
    let mut globals = Vec::from_iter(module.section(Section::Globals).filter(is_value));
    globals.reverse();
    globals.retain(|&inst| {
        let is_used = module
            .inst(inst)
            .result()
            .is_some_and(|id| used.contains(&id));
        used.extend(module.used_ids(inst).map(|(_, id)| id).filter(|_| is_used));
        is_used
    });
    globals.reverse();
    globals
}

impl Lowering<'_> {
    pub(super) fn is_kernel(&self) -> bool {
        self.builder.program().kernel().is_some()
    }

    fn kernel(&mut self) -> &mut Kernel {
        self.builder.kernel_mut()
    }

    pub(super) fn kernel_entry_point(&mut self, entry: &EntryPoint) -> Result<()> {
        refuse_hooks(self.module, entry)?;
        let arguments = Argument::all(self.module, entry, &mut self.layouts)?;
        self.plan_addresses(&arguments)?;
        let values = arguments
            .iter()
            .map(|argument| self.kernel_argument(argument))
            .collect::<Result<_>>()?;
        self.kernel().arguments = arguments;
        for inst in used_globals(self.module, entry) {
            self.enter(inst);
            let is_known = |id| self.constants.get(id).is_some() || self.values.get(id).is_some();
            let value = match self.current().view::<view::Variable>() {
                Some(variable) => self.module_variable(&variable)?.into(),
                None if self.current().result().is_some_and(is_known) => continue,
                None => self.address_constant()?,
            };
            self.define(self.current(), value)?;
        }
        self.list_spaces();
        self.enter(entry.inst);
        self.inline(self.module.kernel_body(entry.function), values, None)?;
        self.finish_addresses()
    }

    /// A region for something that the module declares, and a pointer to it.
    fn declare(&mut self, id: Id, space: Space, backing: Backing, layout: &Arc<Layout>) -> Pointer {
        let region = self.builder.new_region(backing);
        let it = self.builder.region_mut(region);
        (it.variable, it.layout, it.zeroed) =
            (Some(id), Some(layout.clone()), space != Space::Workgroup);
        self.pointer_to_region(space, region, id, layout.clone())
    }

    fn kernel_argument(&mut self, argument: &Argument) -> Result<Lowered> {
        self.enter(
            self.module
                .def(argument.id)
                .ok_or_else(|| self.ill_formed())?,
        );
        let (space, backing) = match argument.resource() {
            Some(resource) if argument.kind == ArgumentKind::Global => {
                (Space::Buffer, self.builder.add_resource(resource))
            }
            Some(resource) => (Space::Constant, self.builder.add_resource(resource)),
            None => {
                let bytes = self
                    .options
                    .kernel
                    .local_bytes
                    .get(&argument.index)
                    .copied()
                    .unwrap_or(0);
                if bytes > limits::WORKGROUP_BYTES {
                    let limit = limits::WORKGROUP_BYTES;
                    return Err(self.over_limit(format!(
                        "{bytes} bytes of local memory are over the limit of {limit}"
                    )));
                }
                (Space::Workgroup, Backing::Workgroup(bytes))
            }
        };
        let pointer = self.declare(argument.id, space, backing, &argument.layout);
        Ok(match argument.kind {
            ArgumentKind::Image(_) | ArgumentKind::Sampler => vec![self.opaque(
                [Handle {
                    allocation: pointer.allocation,
                    region: pointer.region,
                }; 2],
            )]
            .into(),
            ArgumentKind::Value if self.module.is_by_value(argument.id) => pointer.into(),
            ArgumentKind::Value => self.load(&pointer, Default::default())?.into(),
            _ => {
                // The host may put its address in another argument.
                self.give_address(&pointer);
                self.retyped(&pointer, argument.ty)?.into()
            }
        })
    }

    fn module_variable(&mut self, variable: &view::Variable) -> Result<Pointer> {
        let id = variable.result;
        let class = variable.storage_class;
        let layout = self.layouts.of(self
            .module
            .pointee(variable.result_type)
            .ok_or_else(|| self.ill_formed())?)?;
        let linkage = self
            .module
            .decoration(id, Decoration::LinkageAttributes)
            .and_then(<[u32]>::last);
        if class != StorageClass::Input && linkage == Some(&spirula_spec::LinkageType::Import.0) {
            let name = self
                .module
                .name(id)
                .map_or_else(|| id.to_string(), |name| format!("`{name}`"));
            return Err(self.current().error(
                "not-linked",
                format!("{name} is declared, but is not defined"),
            ));
        }
        Ok(match class {
            StorageClass::Input => self.kernel_built_in(variable, &layout)?,
            StorageClass::UniformConstant => {
                self.spend(layout.size as usize / 16)?;
                let mut bytes = self.first_bytes(variable, &layout)?;
                bytes.resize(layout.size as usize, 0);
                self.declare(id, Space::Constant, Backing::Table(bytes), &layout)
            }
            StorageClass::CrossWorkgroup => {
                let first = spirula_lanes::GlobalVariable {
                    resource: self.builder.program().resources().len(),
                    initial_bytes: self.first_bytes(variable, &layout)?,
                };
                self.kernel().variables.push(first);
                let name = self.module.name(id).map(String::from);
                let backing = self.builder.add_resource(Resource::of_kernel(
                    id,
                    name,
                    ResourceKind::StorageBuffer,
                    None,
                    &layout,
                ));
                self.declare(id, Space::Buffer, backing, &layout)
            }
            _ => {
                let is_stated = |&id: &Id| self.constants.get(id) != Some(&Constant::Undefined);
                let initializer = variable.initializer.filter(is_stated);
                self.global(
                    &view::Variable {
                        initializer,
                        ..*variable
                    },
                    &mut None,
                )?
            }
        })
    }

    /// What a variable starts with; nothing if that is all zeros.
    fn first_bytes(&mut self, variable: &view::Variable, layout: &Layout) -> Result<Vec<u8>> {
        let is_zero = |id: Id| {
            matches!(
                self.constants.get(id),
                Some(Constant::Null | Constant::Undefined)
            )
        };
        let Some(initializer) = variable.initializer.filter(|&id| !is_zero(id)) else {
            return Ok(Vec::new());
        };
        let leaves = self.leaves(initializer)?;
        let mut bytes = vec![0; layout.size as usize];
        let mut bits = leaves
            .iter()
            .map(|&leaf| self.builder.as_constant(leaf).unwrap_or(0).to_le_bytes());
        layout.each_scalar(0, &mut |offset, width| {
            let len = width.bytes() as usize;
            bytes[offset as usize..][..len]
                .copy_from_slice(&bits.next().unwrap_or_default()[..len]);
        });
        Ok(bytes)
    }

    /// A constant that depends on where a variable is.
    fn address_constant(&mut self) -> Result<Lowered> {
        let inst = self.current();
        let (op, words) = match (inst.op(), inst.view::<view::SpecConstantOp>()) {
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                return Ok(self.operands(inst.arguments())?.concat().into());
            }
            (_, Some(inner)) => (inner.opcode, inner.operands),
            (op, None) => return Err(self.unsupported(op)),
        };
        if let Some(result) = self.pointer_operation(op, words)? {
            return Ok(result);
        }
        if op != Op::Select && op != Op::Bitcast && scalar::of_opcode(op).is_none() {
            return Err(self.unsupported(format!("{op} of an address in a constant")));
        }
        Ok(self.arithmetic_of(op, words)?.into())
    }

    fn kernel_built_in(&mut self, variable: &view::Variable, layout: &Layout) -> Result<Pointer> {
        let built_in = self
            .module
            .decoration_value(variable.result, Decoration::BuiltIn)
            .map(BuiltIn);
        let program = &self.builder.program();
        let launch = &self.options.kernel;
        let size = program.workgroup_size();
        let subgroup_size = program.subgroup_size();
        let invocations = program.invocations();
        // The global size along each axis fits in 32 bits, so only the offset and the linear id need more.
        let group = self.axes(Input::Workgroup);
        let local = self.axes(Input::Local);
        let groups = self.axes(Input::Workgroups);
        let ids = [0, 1, 2].map(|n| {
            lane!(
                self.builder,
                Add(Mul({ group[n] }, { size[n] }), { local[n] })
            )
        });
        let sizes = [0, 1, 2].map(|n| lane!(self.builder, Mul({ groups[n] }, { size[n] })));
        let [ids, sizes] =
            [ids, sizes].map(|axes| axes.map(|axis| self.builder.resize(axis, Width::W64)));
        let leaves: Vec<Value> = match built_in {
            Some(BuiltIn::GlobalInvocationId) => (0..3)
                .map(|n| lane!(self.builder, Add({ ids[n] }, { launch.global_offset[n] })))
                .collect(),
            Some(BuiltIn::GlobalLinearId) => {
                let [x, y, z] = ids;
                let [width, height, _] = sizes;
                vec![lane!(
                    self.builder,
                    Add(Mul(Add(Mul(z, height), y), width), x)
                )]
            }
            Some(BuiltIn::GlobalSize) => sizes.into(),
            Some(BuiltIn::GlobalOffset) => launch
                .global_offset
                .map(|axis| self.builder.word(axis))
                .into(),
            Some(BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize) => {
                size.map(|axis| self.builder.word(axis)).into()
            }
            Some(BuiltIn::LocalInvocationId) => local.into(),
            Some(BuiltIn::WorkgroupId) => group.into(),
            Some(BuiltIn::NumWorkgroups) => groups.into(),
            Some(BuiltIn::LocalInvocationIndex) => vec![self.local_index()],
            Some(BuiltIn::WorkDim) => vec![self.builder.word(if launch.dimensions == 0 {
                3
            } else {
                launch.dimensions
            })],
            Some(BuiltIn::SubgroupMaxSize) => vec![self.builder.word(subgroup_size)],
            Some(BuiltIn::NumEnqueuedSubgroups) => {
                vec![self.builder.word(invocations.div_ceil(subgroup_size))]
            }
            Some(BuiltIn::SubgroupSize) if !invocations.is_multiple_of(subgroup_size) => {
                let first = lane!(
                    self.builder,
                    Mul({ self.input(Input::Subgroup) }, subgroup_size)
                );
                vec![lane!(
                    self.builder,
                    UMin(Sub(invocations, first), subgroup_size)
                )]
            }
            _ => return self.global(variable, &mut None),
        };
        let widths = self.widths(layout.ty)?;
        if widths.len() != leaves.len() || widths[0] < Width::W32 {
            let built_in = built_in.unwrap_or(BuiltIn::WorkDim);
            let count = leaves.len();
            let message = format!(
                "the built-in {built_in} has {count} integers of 32 or 64 bits, and is no {layout}"
            );
            return Err(self.current().error("invalid-built-in", message));
        }
        let leaves = Vec::from_iter(
            leaves
                .into_iter()
                .map(|leaf| self.builder.resize(leaf, widths[0])),
        );
        let pointer = self.private_variable(variable)?;
        self.store(&pointer, &leaves, Default::default())?;
        Ok(pointer)
    }

    /// What a parameter stands for: its argument, or a copy of what that points to if it is passed by value.
    pub(super) fn passed(&mut self, argument: Lowered) -> Result<Lowered> {
        let view::FunctionParameter {
            result_type,
            result,
        } = self.view()?;
        if !self.is_kernel() || !self.module.is_by_value(result) {
            return Ok(argument);
        }
        self.define(self.current(), argument)?;
        let variable = view::Variable {
            result_type,
            result,
            storage_class: StorageClass::Function,
            initializer: None,
        };
        let source = self.pointer(result)?;
        let copy = self.private_variable(&variable)?;
        self.copy_bytes(
            [&copy, &source],
            copy.layout.size,
            copy.layout.align,
            Default::default(),
        )?;
        Ok(copy.into())
    }
}
