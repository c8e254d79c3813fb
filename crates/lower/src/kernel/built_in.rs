//! The built-in inputs of a kernel, which may have 64 bits where a shader's have 32.

use spirula_binary::{Result, view};
use spirula_ir::Layout;
use spirula_ir::scalar::Width;
use spirula_lanes::{Input, Value, lane};
use spirula_spec::{BuiltIn, Decoration};

use crate::Lowering;
use crate::access::Qualifiers;
use crate::pointer::Pointer;

impl Lowering<'_> {
    /// A private variable that holds the built-in.
    pub(super) fn kernel_built_in(
        &mut self,
        variable: &view::Variable,
        layout: &Layout,
    ) -> Result<Pointer> {
        let number = self
            .module
            .decoration_value(variable.result, Decoration::BuiltIn);
        let built_in = number.map(BuiltIn);
        let found = built_in.and_then(|built_in| Some((built_in, self.kernel_input(built_in)?)));
        let Some((built_in, leaves)) = found else {
            // The others are as in a compute shader.
            return self.global(variable, &mut None);
        };
        let widths = self.widths(layout.ty)?;
        let count = leaves.len();
        if widths.len() != count || widths[0] < Width::W32 {
            let message = format!(
                "the built-in {built_in} has {count} integers of 32 or 64 bits, and is no {layout}"
            );
            return Err(self.current().error("invalid-built-in", message));
        }
        let leaves = self.build_each([&leaves], |builder, [leaf]| builder.resize(leaf, widths[0]));
        let pointer = self.private_variable(variable)?;
        self.store(&pointer, &leaves, Qualifiers::default())?;
        Ok(pointer)
    }

    fn kernel_input(&mut self, built_in: BuiltIn) -> Option<Vec<Value>> {
        let launch = &self.options.kernel;
        let subgroup_size = self.options.subgroup_size;
        let workgroup_size = self.builder.program().workgroup_size();
        let invocations = self.builder.program().invocations();
        Some(match built_in {
            BuiltIn::GlobalInvocationId => {
                let ids = self.wide_global_id().into_iter().zip(launch.global_offset);
                ids.map(|(id, offset)| lane!(self.builder, Add(id, offset)))
                    .collect()
            }
            BuiltIn::GlobalLinearId => {
                let [x, y, z] = self.wide_global_id();
                let [width, height, _] = self.wide_global_size();
                vec![lane!(
                    self.builder,
                    Add(Mul(Add(Mul(z, height), y), width), x)
                )]
            }
            BuiltIn::GlobalSize => self.wide_global_size().into(),
            BuiltIn::GlobalOffset => launch
                .global_offset
                .map(|axis| self.builder.word(axis))
                .into(),
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => {
                workgroup_size.map(|axis| self.builder.word(axis)).into()
            }
            BuiltIn::LocalInvocationId => self.axes(Input::Local).into(),
            BuiltIn::WorkgroupId => self.axes(Input::Workgroup).into(),
            BuiltIn::NumWorkgroups => self.axes(Input::Workgroups).into(),
            BuiltIn::LocalInvocationIndex => vec![self.local_index()],
            BuiltIn::WorkDim if launch.dimensions == 0 => vec![self.builder.word(3)],
            BuiltIn::WorkDim => vec![self.builder.word(launch.dimensions)],
            BuiltIn::SubgroupMaxSize => vec![self.builder.word(subgroup_size)],
            BuiltIn::NumEnqueuedSubgroups => vec![self.builder.word(self.subgroup_count())],
            // To a kernel, a last subgroup that is not full has its own size.
            BuiltIn::SubgroupSize if !invocations.is_multiple_of(subgroup_size) => {
                let subgroup = self.input(Input::Subgroup);
                let left = lane!(self.builder, Sub(invocations, Mul(subgroup, subgroup_size)));
                vec![lane!(self.builder, UMin(left, subgroup_size))]
            }
            _ => return None,
        })
    }

    // The global size along each axis fits in 32 bits, so these two are computed there.
    fn wide_global_id(&mut self) -> [Value; 3] {
        self.global_id()
            .map(|id| self.builder.resize(id, Width::W64))
    }

    fn wide_global_size(&mut self) -> [Value; 3] {
        let workgroup_size = self.builder.program().workgroup_size();
        let workgroups = self.axes(Input::Workgroups);
        [0, 1, 2].map(|axis| {
            let size = lane!(
                self.builder,
                Mul({ workgroups[axis] }, { workgroup_size[axis] })
            );
            self.builder.resize(size, Width::W64)
        })
    }
}
