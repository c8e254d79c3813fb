//! The built-in inputs of a compute shader, each worked out from the few [`Input`]s that an engine
//! supplies.

use spirula_binary::{Id, Result};
use spirula_ir::scalar::Width;
use spirula_ir::{ScalarKind, Shape};
use spirula_lanes::{Input, StmtKind, Value, lane};
use spirula_spec::{BuiltIn, Decoration};

use crate::Lowering;
use crate::pointer::Pointer;

impl Lowering<'_> {
    /// An input, or zero if the workgroup's size leaves it no other value.
    pub(crate) fn input(&mut self, input: Input) -> Value {
        let program = self.builder.program();
        let is_always_zero = match input {
            Input::Local(axis) => program.workgroup_size()[usize::from(axis)] == 1,
            Input::Subgroup => program.invocations() <= program.subgroup_size(),
            Input::Workgroup(_) | Input::Workgroups(_) => false,
        };
        if is_always_zero {
            return self.builder.word(0);
        }
        self.builder.value(StmtKind::Input(input), Width::W32, &[])
    }

    /// An input along x, y and z.
    pub(crate) fn axes(&mut self, input: fn(u8) -> Input) -> [Value; 3] {
        [0, 1, 2].map(|axis| self.input(input(axis)))
    }

    /// `LocalInvocationIndex`.
    pub(crate) fn local_index(&mut self) -> Value {
        let [x, y, z] = self.axes(Input::Local);
        let [width, height, _] = self.builder.program().workgroup_size();
        lane!(self.builder, Add(Mul(Add(Mul(z, height), y), width), x))
    }

    /// `GlobalInvocationId`, without a kernel's offset.
    pub(crate) fn global_id(&mut self) -> [Value; 3] {
        let size = self.builder.program().workgroup_size();
        let workgroup = self.axes(Input::Workgroup);
        let local = self.axes(Input::Local);
        [0, 1, 2].map(|axis| {
            let first = lane!(self.builder, Mul({ workgroup[axis] }, { size[axis] }));
            lane!(self.builder, Add(first, { local[axis] }))
        })
    }

    /// The invocation's number in its subgroup.
    pub(crate) fn subgroup_lane(&mut self) -> Value {
        let index = self.local_index();
        let last = self.options.subgroup_size - 1;
        lane!(self.builder, And(index, last))
    }

    /// How many subgroups a workgroup has.
    pub(crate) fn subgroup_count(&self) -> u32 {
        self.builder
            .program()
            .invocations()
            .div_ceil(self.options.subgroup_size)
    }

    /// The value of the input `variable`, which `pointer` points to.
    pub(crate) fn built_in(&mut self, variable: Id, pointer: &Pointer) -> Result<Vec<Value>> {
        let Some(number) = self.module.decoration_value(variable, Decoration::BuiltIn) else {
            return Err(self.invalid("is an input of a compute shader, but not a built-in"));
        };
        let built_in = BuiltIn(number);
        let leaves = self.built_in_words(built_in)?;

        let layout = &pointer.layout;
        let component = layout.part(0).map_or(layout, |(_, component)| component);
        if let Shape::Scalar(scalar) = component.shape
            && scalar.width == Width::W32
            && scalar.kind != ScalarKind::Float
            && layout.leaves as usize == leaves.len()
        {
            return Ok(leaves);
        }
        let wanted = match leaves.len() {
            1 => "u32".into(),
            count => format!("vec{count}<u32>"),
        };
        let message = format!("the built-in {built_in} is a {wanted}, not a {layout}");
        Err(self.current().error("invalid-built-in", message))
    }

    fn built_in_words(&mut self, built_in: BuiltIn) -> Result<Vec<Value>> {
        let workgroup_size = self.builder.program().workgroup_size();
        let lane = self.subgroup_lane();
        let next_lane = lane!(self.builder, Add(lane, 1));
        let zero = self.builder.word(0);
        let subgroup_size = self.builder.word(self.options.subgroup_size);
        Ok(match built_in {
            BuiltIn::NumWorkgroups => self.axes(Input::Workgroups).into(),
            BuiltIn::WorkgroupSize => workgroup_size.map(|axis| self.builder.word(axis)).into(),
            BuiltIn::WorkgroupId => self.axes(Input::Workgroup).into(),
            BuiltIn::LocalInvocationId => self.axes(Input::Local).into(),
            BuiltIn::GlobalInvocationId => self.global_id().into(),
            BuiltIn::LocalInvocationIndex => vec![self.local_index()],
            BuiltIn::SubgroupSize => vec![subgroup_size],
            BuiltIn::NumSubgroups => vec![self.builder.word(self.subgroup_count())],
            BuiltIn::SubgroupId => vec![self.input(Input::Subgroup)],
            BuiltIn::SubgroupLocalInvocationId => vec![lane],
            BuiltIn::SubgroupEqMask => self.lane_mask(lane, next_lane),
            BuiltIn::SubgroupGeMask => self.lane_mask(lane, subgroup_size),
            BuiltIn::SubgroupGtMask => self.lane_mask(next_lane, subgroup_size),
            BuiltIn::SubgroupLeMask => self.lane_mask(zero, next_lane),
            BuiltIn::SubgroupLtMask => self.lane_mask(zero, lane),
            BuiltIn::DeviceIndex => vec![zero],
            _ => {
                return Err(
                    self.unsupported(format!("the built-in {built_in} in a compute shader"))
                );
            }
        })
    }
}
