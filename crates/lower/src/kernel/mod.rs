//! What OpenCL kernels have that shaders do not: arguments, physical pointers and OpenCL.std.
//!
//! Kernels need no lane operations of their own. This file has what comes before a kernel's code:
//! its options, its arguments and its module's variables.

mod address;
mod built_in;
mod copy;
mod exact;
mod generic;
mod integer;
mod library;
mod pointer;
mod precise;
mod vector;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::reflect::{EntryPoint, Resource, ResourceKind, entry_points};
use spirula_ir::{Constant, InstId, Layout, Module, Section, scalar};
use spirula_lanes::{Backing, GlobalVariable, Space, limits};
use spirula_spec::{Decoration, ExecutionMode, LinkageType, Op, StorageClass};

pub(crate) use self::address::AddressTables;
use self::copy::CopyEnds;
pub(crate) use self::exact::{modulo, remainder};
use crate::access::Qualifiers;
use crate::pointer::Pointer;
use crate::{Lowered, Lowering};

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
    /// By its index, the bytes of each argument that points to local memory. One that is not here
    /// has none.
    pub local_bytes: BTreeMap<u32, u32>,
}

impl KernelOptions {
    /// The work-group's size, given what the kernel `name` requires.
    pub(crate) fn size(&self, name: &str, required: Option<[u32; 3]>) -> Result<[u32; 3]> {
        if let Some([x, y, z]) = required
            && self.local_size.is_some_and(|given| given != [x, y, z])
        {
            let message = format!("the kernel `{name}` requires a work-group of {x} x {y} x {z}");
            return Err(Diagnostic::usage("invalid-workgroup-size", message));
        }
        Ok(required
            .or(self.local_size)
            .or(self.usual_size)
            .unwrap_or([1; 3]))
    }
}

/// The subgroup size that a kernel requires.
pub(crate) fn required_subgroup_size(entry: &EntryPoint) -> Option<u32> {
    entry.mode(ExecutionMode::SubgroupSize)?.first().copied()
}

/// Refuses a kernel whose module has another that must run before or after it.
fn refuse_initializers(module: &Module, entry: &EntryPoint) -> Result<()> {
    for other in entry_points(module) {
        for mode in [ExecutionMode::Initializer, ExecutionMode::Finalizer] {
            if other.function != entry.function && other.mode(mode).is_some() {
                let message = format!("the {mode} entry point `{}` cannot be run", other.name);
                let note = "C++ for OpenCL makes one for the constructors or destructors of global variables";
                let location = module.inst(other.inst).location();
                return Err(Diagnostic::unsupported(message).note(note).at(location));
            }
        }
    }
    Ok(())
}

/// The variables and constants that a kernel uses, directly or through others, in the order of
/// their declaration.
fn used_globals(module: &Module, entry: &EntryPoint) -> Vec<InstId> {
    let ids_used_by = |inst| module.used_ids(inst).map(|(_, id)| id);
    let mut used = FxHashSet::default();
    for function in entry.functions(module) {
        for inst in module.subtree(function) {
            let ext = module.ext_inst(module.inst(inst));
            if !ext.is_some_and(|ext| ext.set.is_debug_info()) {
                used.extend(ids_used_by(inst));
            }
        }
    }
    // A global uses only earlier ones, so one pass from the last finds them all.
    let is_value =
        |&inst: &InstId| module.op(inst) == Op::Variable || module.op(inst).is_constant();
    let declared: Vec<InstId> = module.section(Section::Globals).filter(is_value).collect();
    let mut globals = Vec::new();
    for inst in declared.into_iter().rev() {
        if module
            .inst(inst)
            .result()
            .is_some_and(|id| used.contains(&id))
        {
            used.extend(ids_used_by(inst));
            globals.push(inst);
        }
    }
    globals.reverse();
    globals
}

impl Lowering<'_> {
    pub(crate) fn is_kernel(&self) -> bool {
        self.builder.program().kernel().is_some()
    }

    pub(crate) fn kernel_entry_point(&mut self, entry: &EntryPoint) -> Result<()> {
        refuse_initializers(self.module, entry)?;
        let arguments = Argument::all(self.module, entry, &mut self.layouts)?;
        self.plan_addresses(&arguments);
        let values = arguments
            .iter()
            .map(|argument| self.kernel_argument(argument));
        let values = values.collect::<Result<_>>()?;
        self.builder.kernel_mut().arguments = arguments;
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
        self.fill_space_table();
        self.enter(entry.inst);
        self.inline(self.module.kernel_body(entry.function), values, None)?;
        self.finish_addresses()
    }

    /// A region for something that the module declares, and a pointer to it.
    fn declare(&mut self, id: Id, space: Space, backing: Backing, layout: &Arc<Layout>) -> Pointer {
        let region = self.variable_region(id, backing, layout);
        self.builder.region_mut(region).zeroed = space != Space::Workgroup;
        self.pointer_to_region(space, region, id, layout.clone())
    }

    fn kernel_argument(&mut self, argument: &Argument) -> Result<Lowered> {
        self.enter_definition(argument.id)?;
        let backing = match argument.resource() {
            Some(resource) => self.builder.add_resource(resource),
            None => Backing::Workgroup(self.local_memory_size(argument)?),
        };
        let space = match (&backing, &argument.kind) {
            (Backing::Workgroup(_), _) => Space::Workgroup,
            (_, ArgumentKind::Global) => Space::Buffer,
            _ => Space::Constant,
        };
        let pointer = self.declare(argument.id, space, backing, &argument.layout);
        Ok(match argument.kind {
            ArgumentKind::Image(_) | ArgumentKind::Sampler => {
                vec![self.load_opaque(&pointer)].into()
            }
            ArgumentKind::Value if self.module.is_by_value(argument.id) => pointer.into(),
            ArgumentKind::Value => self.load(&pointer, Qualifiers::default())?.into(),
            _ => {
                // The host may put its address in another argument.
                self.assign_address(&pointer);
                self.cast_pointer(&pointer, argument.ty)?.into()
            }
        })
    }

    /// The bytes that the launch gives to an argument that points to local memory.
    fn local_memory_size(&self, argument: &Argument) -> Result<u32> {
        let sizes = &self.options.kernel.local_bytes;
        let bytes = sizes.get(&argument.index).copied().unwrap_or(0);
        let limit = limits::WORKGROUP_BYTES;
        if bytes > limit {
            let message = format!("{bytes} bytes of local memory are over the limit of {limit}");
            return Err(self.over_limit(message));
        }
        Ok(bytes)
    }

    fn module_variable(&mut self, variable: &view::Variable) -> Result<Pointer> {
        let id = variable.result;
        let layout = self.layouts.of(self.pointee(variable.result_type)?)?;
        let linkage = self.module.decoration(id, Decoration::LinkageAttributes);
        let is_imported = linkage.and_then(<[u32]>::last) == Some(&LinkageType::Import.0);
        match variable.storage_class {
            StorageClass::Input => self.kernel_built_in(variable, &layout),
            _ if is_imported => {
                let message = format!("{} is declared, but is not defined", self.quoted_name(id));
                Err(self.current().error("not-linked", message))
            }
            StorageClass::UniformConstant => {
                self.charge(layout.size as usize / 16)?;
                let mut bytes = self.initial_bytes(variable, &layout)?;
                bytes.resize(layout.size as usize, 0);
                Ok(self.declare(id, Space::Constant, Backing::Table(bytes), &layout))
            }
            StorageClass::CrossWorkgroup => {
                let global = GlobalVariable {
                    resource: self.builder.program().resources().len(),
                    initial_bytes: self.initial_bytes(variable, &layout)?,
                };
                self.builder.kernel_mut().variables.push(global);
                let name = self.module.name(id).map(String::from);
                let resource =
                    Resource::of_kernel(id, name, ResourceKind::StorageBuffer, None, &layout);
                let backing = self.builder.add_resource(resource);
                Ok(self.declare(id, Space::Buffer, backing, &layout))
            }
            _ => {
                // Compilers give local memory an undefined initializer, which must not zero it.
                let is_defined = |&id: &Id| self.constants.get(id) != Some(&Constant::Undefined);
                let initializer = variable.initializer.filter(is_defined);
                self.global(
                    &view::Variable {
                        initializer,
                        ..*variable
                    },
                    &mut None,
                )
            }
        }
    }

    /// The bytes that a variable starts with, or none if they are all zero.
    fn initial_bytes(&mut self, variable: &view::Variable, layout: &Layout) -> Result<Vec<u8>> {
        let is_zero = |id| {
            matches!(
                self.constants.get(id),
                Some(Constant::Null | Constant::Undefined)
            )
        };
        let Some(initializer) = variable.initializer.filter(|&id| !is_zero(id)) else {
            return Ok(Vec::new());
        };
        let leaves = self.leaves(initializer)?;
        let mut leaves = leaves.iter();
        let mut bytes = vec![0; layout.size as usize];
        layout.each_scalar(0, &mut |offset, width| {
            let bits = leaves
                .next()
                .and_then(|&leaf| self.builder.as_constant(leaf));
            let len = width.bytes() as usize;
            bytes[offset as usize..][..len]
                .copy_from_slice(&bits.unwrap_or(0).to_le_bytes()[..len]);
        });
        Ok(bytes)
    }

    /// The current instruction, which is a constant that depends on where a variable is, and so
    /// could not be worked out with the other constants.
    fn address_constant(&mut self) -> Result<Lowered> {
        let inst = self.current();
        if let Op::ConstantComposite | Op::SpecConstantComposite = inst.op() {
            return Ok(self.construct()?.into());
        }
        let Some(inner) = inst.view::<view::SpecConstantOp>() else {
            return Err(self.unsupported(inst.op()));
        };
        let op = inner.opcode;
        if let Some(result) = self.pointer_operation(op, inner.operands)? {
            return Ok(result);
        }
        if op != Op::Select && op != Op::Bitcast && scalar::of_opcode(op).is_none() {
            return Err(self.unsupported(format!("{op} of an address in a constant")));
        }
        Ok(self.arithmetic(op, inner.operands)?.into())
    }

    /// What the current instruction, a parameter, stands for: its argument, or a copy of what that
    /// points to if it is passed by value.
    pub(crate) fn parameter_value(&mut self, argument: Lowered) -> Result<Lowered> {
        let view::FunctionParameter {
            result_type,
            result,
        } = self.view()?;
        if !self.is_kernel() || !self.module.is_by_value(result) {
            return Ok(argument);
        }
        self.define(self.current(), argument)?;
        let source = self.pointer(result)?;
        let variable = view::Variable {
            result_type,
            result,
            storage_class: StorageClass::Function,
            initializer: None,
        };
        let copy = self.private_variable(&variable)?;
        let ends = CopyEnds::plain(copy.clone(), Pointer::clone(&source));
        self.copy_bytes(&ends, copy.layout.size, copy.layout.align)?;
        Ok(copy.into())
    }
}
