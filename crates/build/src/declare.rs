//! Variables, resources, entry points and source locations, each with the decorations and modes that it needs.

use spirula_ir::{Constants, Layout, Layouts, Sequence, Shape};
use spirula_spec::{BuiltIn, Decoration, ExecutionMode, ExecutionModel};

use crate::prelude::*;

impl Builder {
    /// A variable of the open function that holds a `ty`.
    pub fn local(&self, ty: TypeId) -> Result<Id> {
        self.global(StorageClass::Function, ty)
    }

    /// A variable in `class` that holds a `ty`.
    pub fn global(&self, class: StorageClass, ty: TypeId) -> Result<Id> {
        self.variable(self.plain().type_pointer(class, ty)?, class)
    }

    /// A built-in input.
    pub fn built_in(&self, built_in: BuiltIn, ty: TypeId) -> Result<Id> {
        self.decorated(StorageClass::Input, ty, [(Decoration::BuiltIn, built_in.0)])
    }

    /// An input at a location.
    pub fn input(&self, location: u32, ty: TypeId) -> Result<Id> {
        self.decorated(StorageClass::Input, ty, [(Decoration::Location, location)])
    }

    /// An output at a location.
    pub fn output(&self, location: u32, ty: TypeId) -> Result<Id> {
        self.decorated(StorageClass::Output, ty, [(Decoration::Location, location)])
    }

    /// An image, a sampler or another opaque object that the host binds.
    pub fn resource(&self, set: u32, binding: u32, ty: TypeId) -> Result<Id> {
        self.decorated(
            StorageClass::UniformConstant,
            ty,
            [
                (Decoration::DescriptorSet, set),
                (Decoration::Binding, binding),
            ],
        )
    }

    /// A storage buffer whose one member is a copy of `ty` that is laid out as std430.
    pub fn storage_buffer(&self, set: u32, binding: u32, ty: TypeId) -> Result<Id> {
        let slot = [
            (Decoration::DescriptorSet, set),
            (Decoration::Binding, binding),
        ];
        self.decorated(StorageClass::StorageBuffer, self.plain().block(ty)?, slot)
    }

    /// Push constants whose one member is a copy of `ty` that is laid out as std430.
    pub fn push_constants(&self, ty: TypeId) -> Result<Id> {
        self.global(StorageClass::PushConstant, self.plain().block(ty)?)
    }

    /// Defines an entry point with no parameters. A fragment shader gets `OriginUpperLeft`.
    pub fn define_entry_point(
        &self,
        model: ExecutionModel,
        name: &str,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Id> {
        let function = self.define_function(self.ty::<()>()?, &[], |_| body())?;
        self.entry_point(model, function, name, ())?;
        if model == ExecutionModel::Fragment {
            self.execution_mode(function, ExecutionMode::OriginUpperLeft)?;
        }
        Ok(function)
    }

    /// Defines a compute shader with workgroups of `size`.
    pub fn compute(
        &self,
        name: &str,
        size: [u32; 3],
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Id> {
        let function = self.define_entry_point(ExecutionModel::GLCompute, name, body)?;
        self.execution_mode(function, (ExecutionMode::LocalSize, size))
            .map(|()| function)
    }

    /// Gives the code that follows a place in a source file, until the next call or [`Builder::no_line`].
    pub fn locate(&self, file: &str, line: u32, column: u32) -> Result<()> {
        let known = {
            let module = self.module();
            let mut strings = module.views::<view::String<'_>>(Section::Sources);
            strings
                .find(|it| *it.string.to_bytes() == *file.as_bytes())
                .map(|it| it.result)
        };
        self.line(
            known.map_or_else(|| self.plain().string(file), Ok)?,
            line,
            column,
        )
    }

    fn decorated<const N: usize>(
        &self,
        class: StorageClass,
        ty: TypeId,
        marks: [(Decoration, u32); N],
    ) -> Result<Id> {
        let variable = self.global(class, ty)?;
        marks
            .into_iter()
            .try_for_each(|mark| self.decorate(variable, mark))
            .map(|()| variable)
    }

    fn block(&self, member: TypeId) -> Result<TypeId> {
        let whole = self.type_struct(&[member])?;
        let layout = {
            let module = &mut self.state().module;
            let layout = Layouts::new(module, &Constants::fixed(module)).of(whole);
            module
                .def(whole.id())
                .into_iter()
                .for_each(|inst| module.remove(inst));
            layout?
        };
        let block = self.explicit(&layout)?;
        self.decorate(block, Decoration::Block).map(|()| block)
    }

    /// A type like that of `layout` whose offsets and strides are stated.
    fn explicit(&self, layout: &Layout) -> Result<TypeId> {
        match &layout.shape {
            Shape::Sequence {
                kind: Sequence::Array,
                element,
                count,
                stride,
            } => {
                let element = self.explicit(element)?;
                let array = count.map_or_else(
                    || self.type_runtime_array(element),
                    |count| self.type_array(element, count),
                )?;
                self.decorate(array, (Decoration::ArrayStride, *stride))
                    .map(|()| array)
            }
            Shape::Struct { members, .. } => {
                let types = members
                    .iter()
                    .map(|member| self.explicit(&member.layout))
                    .collect::<Result<Vec<_>>>()?;
                let whole = self.type_struct(&types)?;
                for (index, member) in (0..).zip(members) {
                    self.member_decorate(whole, index, (Decoration::Offset, member.offset))?;
                    let mut shape = &member.layout.shape;
                    while let Shape::Sequence {
                        kind: Sequence::Array,
                        element,
                        ..
                    } = shape
                    {
                        shape = &element.shape;
                    }
                    if let Shape::Sequence {
                        kind: Sequence::Matrix,
                        stride,
                        ..
                    } = shape
                    {
                        self.member_decorate(whole, index, Decoration::ColMajor)?;
                        self.member_decorate(whole, index, (Decoration::MatrixStride, *stride))?;
                    }
                }
                Ok(whole)
            }
            _ => Ok(layout.ty),
        }
    }
}
