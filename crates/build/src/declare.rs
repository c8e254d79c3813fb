//! Variables, resources, entry points and source locations, each with the decorations and modes
//! that it needs.

use spirula_ir::{Constants, Layout, Layouts, Member, Sequence, Shape};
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
        let variable = self.global(StorageClass::Input, ty)?;
        self.decorate(variable, (Decoration::BuiltIn, built_in))?;
        Ok(variable)
    }

    /// An input at a location.
    pub fn input(&self, location: u32, ty: TypeId) -> Result<Id> {
        self.at_location(StorageClass::Input, location, ty)
    }

    /// An output at a location.
    pub fn output(&self, location: u32, ty: TypeId) -> Result<Id> {
        self.at_location(StorageClass::Output, location, ty)
    }

    /// An image, a sampler or another opaque object that the host binds.
    pub fn resource(&self, set: u32, binding: u32, ty: TypeId) -> Result<Id> {
        self.descriptor(StorageClass::UniformConstant, set, binding, ty)
    }

    /// A storage buffer whose one member is a copy of `ty` that is laid out as std430.
    pub fn storage_buffer(&self, set: u32, binding: u32, ty: TypeId) -> Result<Id> {
        let block = self.plain().block(ty)?;
        self.descriptor(StorageClass::StorageBuffer, set, binding, block)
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
        self.execution_mode(function, (ExecutionMode::LocalSize, size))?;
        Ok(function)
    }

    /// Gives the code that follows a place in a source file, until the next call or
    /// [`Builder::no_line`].
    pub fn locate(&self, file: &str, line: u32, column: u32) -> Result<()> {
        let file = match self.find_string(file) {
            Some(id) => id,
            None => self.plain().string(file)?,
        };
        self.line(file, line, column)
    }

    fn find_string(&self, text: &str) -> Option<Id> {
        let module = self.module();
        let mut strings = module.views::<view::String<'_>>(Section::Sources);
        let found = strings.find(|declared| declared.string.to_bytes() == text.as_bytes())?;
        Some(found.result)
    }

    fn at_location(&self, class: StorageClass, location: u32, ty: TypeId) -> Result<Id> {
        let variable = self.global(class, ty)?;
        self.decorate(variable, (Decoration::Location, location))?;
        Ok(variable)
    }

    fn descriptor(&self, class: StorageClass, set: u32, binding: u32, ty: TypeId) -> Result<Id> {
        let variable = self.global(class, ty)?;
        self.decorate(variable, (Decoration::DescriptorSet, set))?;
        self.decorate(variable, (Decoration::Binding, binding))?;
        Ok(variable)
    }

    /// A `Block` struct whose one member is a copy of `member` that is laid out as std430.
    fn block(&self, member: TypeId) -> Result<TypeId> {
        // An undecorated struct is declared just to be laid out.
        let draft = self.type_struct(&[member])?;
        let layout = {
            let module = &mut self.state().module;
            let layout = Layouts::new(module, &Constants::fixed(module)).of(draft);
            if let Some(inst) = module.def(draft.id()) {
                module.remove(inst);
            }
            layout?
        };
        let block = self.explicit_type(&layout)?;
        self.decorate(block, Decoration::Block)?;
        Ok(block)
    }

    /// A type like that of `layout` whose offsets and strides are stated.
    fn explicit_type(&self, layout: &Layout) -> Result<TypeId> {
        match &layout.shape {
            Shape::Sequence {
                kind: Sequence::Array,
                element,
                count,
                stride,
            } => {
                let element = self.explicit_type(element)?;
                let array = match *count {
                    Some(count) => self.type_array(element, count)?,
                    None => self.type_runtime_array(element)?,
                };
                self.decorate(array, (Decoration::ArrayStride, *stride))?;
                Ok(array)
            }
            Shape::Struct { members, .. } => self.explicit_struct(members),
            _ => Ok(layout.ty),
        }
    }

    fn explicit_struct(&self, members: &[Member]) -> Result<TypeId> {
        let types: Result<Vec<TypeId>> = members
            .iter()
            .map(|member| self.explicit_type(&member.layout))
            .collect();
        let whole = self.type_struct(&types?)?;
        for (index, member) in (0..).zip(members) {
            self.member_decorate(whole, index, (Decoration::Offset, member.offset))?;
            if let Some(stride) = column_stride(&member.layout) {
                self.member_decorate(whole, index, Decoration::ColMajor)?;
                self.member_decorate(whole, index, (Decoration::MatrixStride, stride))?;
            }
        }
        Ok(whole)
    }
}

/// The stride of the columns, if `layout` is a matrix or an array of them.
fn column_stride(layout: &Layout) -> Option<u32> {
    let Shape::Sequence {
        kind,
        element,
        stride,
        ..
    } = &layout.shape
    else {
        return None;
    };
    match kind {
        Sequence::Array => column_stride(element),
        Sequence::Matrix => Some(*stride),
        Sequence::Vector => None,
    }
}
