//! What comes before an entry point's code: its execution modes, its variables and its built-ins.

use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::reflect::{Count, EntryPoint, Resource, ResourceKind};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, Constants, Module, ScalarKind, Shape, Type};
use spirula_spec::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, StorageClass};

use super::pointer::Pointer;
use super::{Lowering, Options, Trace, graphics, limits};
use spirula_lanes::{Backing, Input, Program, Space, StmtKind, Value, lane};

/// The modes that are followed, most of them by doing what spirula does anyway.
const HONOURED_MODES: &[ExecutionMode] = &[
    ExecutionMode::LocalSize,
    ExecutionMode::LocalSizeId,
    ExecutionMode::LocalSizeHint,
    ExecutionMode::LocalSizeHintId,
    ExecutionMode::VecTypeHint,
    ExecutionMode::ContractionOff,
    ExecutionMode::SubgroupSize,
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::RoundingModeRTZ,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::FPFastMathDefault,
    ExecutionMode::SubgroupUniformControlFlowKHR,
    ExecutionMode::MaximallyReconvergesKHR,
];

/// The workgroup's size, if the entry point is one that can be lowered.
pub(super) fn workgroup_size(
    module: &Module,
    entry: &EntryPoint,
    constants: &Constants,
    model: ExecutionModel,
    options: &Options,
) -> Result<[u32; 3]> {
    let inst = module.inst(entry.inst);
    let refuse = |what: String| {
        Err(Diagnostic::unsupported(format!("{what} is not supported")).at(inst.location()))
    };
    let is_kernel = entry.model == ExecutionModel::Kernel;
    if is_kernel != module.pointer_width().is_some() {
        return refuse(format!(
            "the {} execution model with this addressing and memory model",
            entry.model
        ));
    }
    let fixed = graphics::workgroup_size(model);
    if entry.model != ExecutionModel::GLCompute && !is_kernel && fixed.is_none() {
        return refuse(format!("the {} execution model", entry.model));
    }
    if let Some((mode, _)) = entry
        .modes
        .iter()
        .find(|(mode, _)| !HONOURED_MODES.contains(mode) && !graphics::MODES.contains(mode))
    {
        return refuse(format!("the execution mode {mode}"));
    }
    let size = fixed.or(entry.workgroup_size(module, constants));
    let size = if is_kernel {
        options.kernel.size(&entry.name, size)?
    } else {
        size.unwrap_or([1; 3])
    };
    let [x, y, z] = size;
    let limit = limits::INVOCATIONS;
    match size
        .iter()
        .fold(1u32, |total, &axis| total.saturating_mul(axis))
    {
        0 => Err(inst.error(
            "invalid-workgroup-size",
            format!("a workgroup of {x} x {y} x {z} has no invocations"),
        )),
        1..=limits::INVOCATIONS => Ok(size),
        _ => Err(inst.error(
            "limit",
            format!("a workgroup of {x} x {y} x {z} is over the limit of {limit} invocations"),
        )),
    }
}

/// Refuses a finished program whose variables are too large.
pub(super) fn check_memory(program: &Program) -> Result<()> {
    let mut private = 0;
    let mut workgroup = 0;
    for region in program
        .regions()
        .iter()
        .filter(|region| region.variable.is_some())
    {
        match region.backing {
            Backing::Private(bytes) => private += u64::from(bytes),
            Backing::Workgroup(bytes) => workgroup += u64::from(bytes),
            _ => {}
        }
    }
    let all_private = private * u64::from(program.invocations());
    let uses = [
        (
            "workgroup memory",
            workgroup,
            limits::WORKGROUP_BYTES.into(),
        ),
        ("private memory", private, limits::PRIVATE_BYTES.into()),
        (
            "private memory in a workgroup",
            all_private,
            limits::PRIVATE_BYTES_IN_WORKGROUP,
        ),
    ];
    match uses.into_iter().find(|(_, used, limit)| used > limit) {
        Some((what, used, limit)) => Err(Diagnostic::error(
            "limit",
            format!("{used} bytes of {what} are over the limit of {limit}"),
        )),
        None => Ok(()),
    }
}

impl Lowering<'_> {
    pub(super) fn entry_point(&mut self, entry: &EntryPoint) -> Result<()> {
        if self.is_kernel() {
            return self.kernel_entry_point(entry);
        }
        let mut blocks = None;
        for variable in entry.variables(self.module) {
            self.enter(
                self.module
                    .def(variable.result)
                    .ok_or_else(|| self.ill_formed())?,
            );
            let pointer = self.global(&variable, &mut blocks)?;
            self.values.insert(variable.result, pointer.into());
        }
        self.enter(entry.inst);
        self.inline(entry.function, Vec::new(), None).map(drop)
    }

    /// `blocks` is the region that all workgroup variables with an explicit layout share.
    pub(super) fn global(
        &mut self,
        variable: &view::Variable,
        blocks: &mut Option<u32>,
    ) -> Result<Pointer> {
        let ty = self
            .module
            .pointee(variable.result_type)
            .ok_or_else(|| self.ill_formed())?;
        if let Some(resource) =
            Resource::new(self.module, self.constants, &mut self.layouts, variable)?
        {
            if matches!(self.module.ty(ty), Type::Array { element, .. } if ![ty, element].contains(&resource.ty))
            {
                let error = self.unsupported("an array of arrays of descriptors");
                return Err(
                    error.help("`spirula opt --legalize-multidim-array` makes it one array")
                );
            }
            return self.resource(resource);
        }
        let layout = self.layouts.of(ty)?;
        match variable.storage_class {
            StorageClass::Private => self.private_variable(variable),
            StorageClass::Input | StorageClass::Output if self.builder.program().is_graphics() => {
                self.interface_variable(variable)
            }
            StorageClass::Input => {
                let pointer = self.private_variable(variable)?;
                let leaves = self.built_in(variable.result, &pointer)?;
                self.store(&pointer, &leaves, Default::default())?;
                Ok(pointer)
            }
            StorageClass::Workgroup if !self.builder.program().is_graphics() => {
                let is_block = self.module.has_decoration(ty.id(), Decoration::Block);
                let region = blocks
                    .filter(|_| is_block)
                    .unwrap_or_else(|| self.builder.new_region(Backing::Workgroup(0)));
                *blocks = blocks.or(is_block.then_some(region));
                let it = self.builder.region_mut(region);
                it.zeroed = variable.initializer.is_some() || (it.variable.is_some() && it.zeroed);
                if it
                    .layout
                    .as_ref()
                    .is_none_or(|other| other.size < layout.size)
                {
                    (it.variable, it.layout) = (Some(variable.result), Some(layout.clone()));
                    it.backing = Backing::Workgroup(layout.size);
                }
                let mut pointer =
                    self.pointer_to_region(Space::Workgroup, region, variable.result, layout);
                pointer.is_whole = !is_block;
                Ok(pointer)
            }
            class => Err(self.unsupported(format!("the storage class {class}"))),
        }
    }

    fn resource(&mut self, resource: Resource) -> Result<Pointer> {
        let space = match resource.kind {
            ResourceKind::StorageBuffer => Space::Buffer,
            _ => Space::Constant,
        };
        if resource.binding.is_none() && resource.kind != ResourceKind::PushConstants {
            let name = resource
                .name
                .as_ref()
                .map_or_else(|| resource.variable.to_string(), |name| format!("`{name}`"));
            let kind = if resource.layout.is_some() {
                "buffer"
            } else {
                resource.kind_name()
            };
            return Err(self.current().error(
                "no-binding",
                format!("the {kind} {name} has no Binding decoration"),
            ));
        }
        let layout = self.layouts.of(resource.ty)?;
        let backing = self.builder.add_resource(resource.clone());
        let region = self.builder.new_region(backing);
        let it = self.builder.region_mut(region);
        (it.variable, it.layout) = (Some(resource.variable), Some(layout.clone()));
        let mut pointer = self.pointer_to_region(space, region, resource.variable, layout);
        (pointer.is_whole, pointer.is_descriptor_array) = (false, resource.count != Count::Single);

        Ok(pointer)
    }

    /// Starts the life of a variable of the invocation or of a function.
    pub(super) fn private_variable(&mut self, variable: &view::Variable) -> Result<Pointer> {
        let ty = self
            .module
            .pointee(variable.result_type)
            .ok_or_else(|| self.ill_formed())?;
        let layout = self.layouts.of(ty)?;
        let initializer = variable.initializer.map(|id| (id, self.constants.get(id)));
        let region = *self.variables.get_or_insert_with(variable.result, || {
            let region = self.builder.new_region(Backing::Private(layout.size));
            let it = self.builder.region_mut(region);
            (it.variable, it.layout) = (Some(variable.result), Some(layout.clone()));
            it.zeroed = matches!(initializer, Some((_, Some(Constant::Null))));
            // A debugger may read it, even if the shader never does.
            it.escapes = self.options.checked && self.options.trace == Trace::Values;
            region
        });
        self.builder.effect(StmtKind::Clear(region), &[]);
        let pointer = self.pointer_to_region(Space::Private, region, variable.result, layout);
        if let Some((id, None | Some(Constant::Bits(_) | Constant::Composite(_)))) = initializer {
            let leaves = self.leaves(id)?;
            self.store(&pointer, &leaves, Default::default())?;
        }
        Ok(pointer)
    }

    pub(super) fn input(&mut self, input: Input) -> Value {
        let program = &self.builder.program();
        match input {
            Input::Local(axis) if program.workgroup_size()[usize::from(axis)] == 1 => {
                self.builder.word(0)
            }
            Input::Subgroup if program.invocations() <= program.subgroup_size() => {
                self.builder.word(0)
            }
            _ => self.builder.value(StmtKind::Input(input), Width::W32, &[]),
        }
    }

    pub(super) fn local_index(&mut self) -> Value {
        let [x, y, z] = self.axes(Input::Local);
        let [width, height, _] = self.builder.program().workgroup_size();
        lane!(self.builder, Add(Mul(Add(Mul(z, height), y), width), x))
    }

    pub(super) fn axes(&mut self, input: fn(u8) -> Input) -> [Value; 3] {
        [0, 1, 2].map(|axis| self.input(input(axis)))
    }

    /// The invocation's number in its subgroup.
    pub(super) fn subgroup_lane(&mut self) -> Value {
        let index = self.local_index();
        let last = self.options.subgroup_size - 1;
        lane!(self.builder, And(index, last))
    }

    pub(super) fn built_in(&mut self, variable: Id, pointer: &Pointer) -> Result<Vec<Value>> {
        let Some(built_in) = self
            .module
            .decoration_value(variable, Decoration::BuiltIn)
            .map(BuiltIn)
        else {
            return Err(self.invalid("is an input of a compute shader, but not a built-in"));
        };
        let size = self.builder.program().workgroup_size();
        let subgroup_size = self.options.subgroup_size;
        let lane = self.subgroup_lane();
        let next = lane!(self.builder, Add(lane, 1));
        let none = self.builder.word(0);
        let all = self.builder.word(subgroup_size);
        let leaves = match built_in {
            BuiltIn::NumWorkgroups => self.axes(Input::Workgroups).into(),
            BuiltIn::WorkgroupSize => size.map(|axis| self.builder.word(axis)).into(),
            BuiltIn::WorkgroupId => self.axes(Input::Workgroup).into(),
            BuiltIn::LocalInvocationId => self.axes(Input::Local).into(),
            BuiltIn::GlobalInvocationId => {
                let group = self.axes(Input::Workgroup);
                let local = self.axes(Input::Local);
                (0..3)
                    .map(|n| {
                        lane!(
                            self.builder,
                            Add(Mul({ group[n] }, { size[n] }), { local[n] })
                        )
                    })
                    .collect()
            }
            BuiltIn::LocalInvocationIndex => vec![self.local_index()],
            BuiltIn::SubgroupSize => vec![all],
            BuiltIn::NumSubgroups => vec![
                self.builder
                    .word(self.builder.program().invocations().div_ceil(subgroup_size)),
            ],
            BuiltIn::SubgroupId => vec![self.input(Input::Subgroup)],
            BuiltIn::SubgroupLocalInvocationId => vec![lane],
            BuiltIn::SubgroupEqMask => self.lane_mask(lane, next),
            BuiltIn::SubgroupGeMask => self.lane_mask(lane, all),
            BuiltIn::SubgroupGtMask => self.lane_mask(next, all),
            BuiltIn::SubgroupLeMask => self.lane_mask(none, next),
            BuiltIn::SubgroupLtMask => self.lane_mask(none, lane),
            BuiltIn::DeviceIndex => vec![none],
            _ => {
                return Err(
                    self.unsupported(format!("the built-in {built_in} in a compute shader"))
                );
            }
        };
        let is_word = |layout: &spirula_ir::Layout| matches!(layout.shape, Shape::Scalar(it) if it.width == Width::W32 && it.kind != ScalarKind::Float);
        let layout = &pointer.layout;
        if layout.leaves as usize == leaves.len()
            && is_word(layout.part(0).map_or(layout, |(_, part)| part))
        {
            return Ok(leaves);
        }
        let wanted = if leaves.len() == 1 {
            "u32".into()
        } else {
            format!("vec{}<u32>", leaves.len())
        };
        Err(self.current().error(
            "invalid-built-in",
            format!("the built-in {built_in} is a {wanted}, not a {layout}"),
        ))
    }
}
