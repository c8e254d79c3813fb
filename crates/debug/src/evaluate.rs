//! Finds the [`Object`] that an expression or an id stands for in one invocation.
//!
//! A variable's object is its memory in the VM. Any other id's is a copy of the value that the
//! [`History`](crate::history::History) has recorded, laid out as if it were in memory, so that
//! members and elements are found in the same way for both.

use std::sync::Arc;

use spirula_binary::{Id, TypeId};
use spirula_check::Pointer;
use spirula_ir::{Constant, Layout, ScalarKind, Sequence, Shape, Type};
use spirula_lanes::{Backing, Region, Space, limits};
use spirula_runtime::{Allocation, Memory};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::expression::{Root, Selector};
use crate::value::Storage;
use crate::{Error, Expression, InvocationIndex, Object, Result, Session, Target};

impl Session<'_> {
    /// What an expression stands for in an invocation, which need not be the selected one.
    pub fn evaluate(
        &mut self,
        expression: &Expression,
        invocation: InvocationIndex,
    ) -> Result<Object> {
        let mut object = match &expression.root {
            Root::Name(name) => self.look_up(name, invocation)?,
            Root::Id(text) => self.object(self.find_id(text)?, invocation)?,
        };
        for selector in &expression.selectors {
            object = self.select_from(object.unwrapped(), selector)?;
        }
        for _ in 0..expression.dereferences {
            object = self.dereference(&object)?;
        }
        Ok(object)
    }

    /// A member or an element of an object, or of what it points to.
    fn select_from(&mut self, mut object: Object, selector: &Selector) -> Result<Object> {
        let is_pointer = matches!(object.layout.shape, Shape::Pointer(_));
        if is_pointer {
            object = self.dereference(&object)?.unwrapped();
        }
        let index = match selector {
            Selector::Member(name) => return member(&object, name),
            Selector::Index(index) => *index,
            Selector::IndexBy(index) => self.integer(index, object.invocation)?,
        };
        if is_pointer && self.target.is_kernel() {
            // A kernel's pointer is to the first of any number of objects.
            let distance = index.saturating_mul(object.layout.size.into());
            object.offset = object.offset.saturating_add(distance).min(u32::MAX.into());
            return Ok(object);
        }
        let Some(length) = self.length(&object) else {
            return Err(Error::NoElements(object.layout));
        };
        self.element(&object, index)
            .ok_or(Error::IndexOutOfBounds { index, length })
    }

    fn integer(&mut self, expression: &Expression, invocation: InvocationIndex) -> Result<u64> {
        let object = self.evaluate(expression, invocation)?;
        let bits = match object.layout.shape {
            Shape::Scalar(scalar) if scalar.kind != ScalarKind::Float => self.bits(&object),
            _ => None,
        };
        bits.ok_or_else(|| Error::NotAnInteger(expression.clone()))
    }

    fn dereference(&mut self, pointer: &Object) -> Result<Object> {
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.target.module.ty(pointer.layout.ty)
        else {
            return Err(Error::NotAPointer(pointer.layout.clone()));
        };
        let address = self.bits(pointer).ok_or(Error::UnreadablePointer)?;
        let Pointer {
            space,
            allocation,
            offset,
        } = self.target.decode_pointer(class, address);
        Ok(Object {
            storage: Storage::Memory { space, allocation },
            offset,
            layout: self.layout(pointee)?,
            invocation: pointer.invocation,
        })
    }

    fn layout(&mut self, ty: TypeId) -> Result<Arc<Layout>> {
        self.layouts.of(ty).map_err(Error::NoLayout)
    }

    /// What the name of a function's `id` stands for. Shaders pass variables to functions by
    /// pointers that the source does not show, so such a parameter stands for what it points to.
    pub(crate) fn local_object(&mut self, id: Id, invocation: InvocationIndex) -> Result<Object> {
        let target = self.target;
        let object = self.object(id, invocation)?;
        let is_hidden_pointer = match object.layout.shape {
            Shape::Pointer(StorageClass::PhysicalStorageBuffer) => false,
            Shape::Pointer(_) => !target.is_kernel() || target.module.is_by_value(id),
            _ => false,
        };
        if is_hidden_pointer && !target.is_variable(id) {
            self.dereference(&object)
        } else {
            Ok(object)
        }
    }

    /// A variable's contents, or any other id's value.
    pub(crate) fn object(&mut self, id: Id, invocation: InvocationIndex) -> Result<Object> {
        let module = self.target.module;
        let ty = module.type_of(id).ok_or(Error::NotAValue(id))?;
        let (storage, layout) = match module.ty(ty) {
            Type::Pointer {
                class,
                pointee: Some(pointee),
            } if self.target.is_variable(id) => self.variable_storage(id, class, pointee)?,
            _ => {
                let layout = self.layout(ty)?;
                let bytes = self.value_bytes(id, &layout, invocation)?;
                (Storage::Copy(bytes.into()), layout)
            }
        };
        Ok(Object {
            storage,
            offset: 0,
            layout,
            invocation,
        })
    }

    /// Where a variable of type `pointee` is, and how it is laid out there.
    fn variable_storage(
        &mut self,
        variable: Id,
        class: StorageClass,
        pointee: TypeId,
    ) -> Result<(Storage, Arc<Layout>)> {
        let target = self.target;
        if class == StorageClass::UniformConstant && !target.is_kernel() {
            return Err(Error::Opaque(variable));
        }
        let region = target.region_of(variable, class);
        let region = region.ok_or(Error::Unused(variable))?;
        let layout = match &target.program().regions()[region as usize] {
            Region {
                variable: Some(owner),
                layout: Some(layout),
                ..
            } if *owner == variable => layout.clone(),
            _ => self.layout(pointee)?,
        };
        let space = space_of(class);
        let elements = target.launch.elements(region);
        let declared_length = target.launch.array_length(region);
        let storage = if declared_length > 0 {
            Storage::Descriptors { space, elements }
        } else {
            let allocation = region;
            Storage::Memory { space, allocation }
        };
        Ok((storage, layout))
    }

    /// The value of a constant or a result, laid out by `layout`.
    fn value_bytes(&self, id: Id, layout: &Layout, invocation: InvocationIndex) -> Result<Vec<u8>> {
        if layout.leaves > limits::SCALARS_IN_VALUE {
            return Err(Error::TooLarge);
        }
        let mut scalars = Vec::new();
        if let Some(constant) = self.target.constants.get(id) {
            flatten(Some(constant), layout, &mut scalars);
        } else {
            let trace = self.traces.get(&invocation.workgroup);
            let result = trace.and_then(|trace| trace.history.result(id, invocation.local));
            scalars.extend(result.ok_or(Error::NoValueYet(id))?);
        }

        let mut bytes = vec![0; layout.size as usize];
        let memory = Memory::new(&mut bytes);
        let mut scalars = scalars.into_iter();
        layout.each_scalar(0, &mut |offset, width| {
            memory.store(offset.into(), width, scalars.next().unwrap_or(0));
        });
        Ok(bytes)
    }
}

/// Appends the scalars of a constant, in order. What it has no value for is zero.
fn flatten(constant: Option<&Constant>, layout: &Layout, scalars: &mut Vec<u64>) {
    if let Shape::Scalar(_) | Shape::Pointer(_) = layout.shape {
        let bits = constant.and_then(Constant::bits).unwrap_or(0);
        scalars.extend(std::iter::repeat_n(bits, layout.leaves as usize));
        return;
    }
    for index in 0.. {
        let Some((_, part)) = layout.part(index) else {
            break;
        };
        flatten(constant.and_then(|whole| whole.part(index)), part, scalars);
    }
}

/// A struct's member by its name or its number, or a vector's component by its letter.
fn member(object: &Object, name: &str) -> Result<Object> {
    let index = match &object.layout.shape {
        Shape::Struct { members, .. } => members
            .iter()
            .position(|member| member.name.as_deref() == Some(name))
            .or(name.parse().ok()),
        Shape::Sequence {
            kind: Sequence::Vector,
            ..
        } if name.len() == 1 => "xyzw".find(name).or("rgba".find(name)),
        _ => None,
    };
    let part = index.and_then(|index| object.part(index.try_into().ok()?));
    part.ok_or_else(|| Error::NoSuchMember {
        layout: object.layout.clone(),
        name: name.to_owned(),
    })
}

/// Where the lane program keeps a shader's variables of a storage class.
fn space_of(class: StorageClass) -> Space {
    match class {
        StorageClass::Function
        | StorageClass::Private
        | StorageClass::Input
        | StorageClass::Output => Space::Private,
        StorageClass::Workgroup => Space::Workgroup,
        StorageClass::PhysicalStorageBuffer => Space::Device,
        _ => Space::Buffer,
    }
}

impl Target<'_> {
    fn is_variable(self, id: Id) -> bool {
        let definition = self.module.def_inst(id);
        definition.is_some_and(|inst| inst.op() == Op::Variable)
    }

    /// The region of the lane program that holds a variable.
    fn region_of(self, variable: Id, class: StorageClass) -> Option<u32> {
        let module = self.module;
        let is_block = |variable: Id| {
            let pointee = module.type_of(variable).and_then(|ty| module.pointee(ty));
            pointee.is_some_and(|ty| module.has_decoration(ty.id(), Decoration::Block))
        };
        let regions = || self.program().regions().iter();
        let mut found = regions().position(|region| region.variable == Some(variable));
        if found.is_none() && class == StorageClass::Workgroup && is_block(variable) {
            // Workgroup blocks all alias one region, which goes by the largest of them.
            found = regions().position(|region| {
                matches!(region.backing, Backing::Workgroup(_))
                    && region.variable.is_some_and(is_block)
            });
        }
        found.map(|region| region as u32)
    }

    /// The byte that the bits of a pointer into a storage class stand for.
    pub(crate) fn decode_pointer(self, class: StorageClass, address: u64) -> Pointer {
        let Some(kernel) = self.program().kernel() else {
            return Pointer {
                space: space_of(class),
                allocation: (address >> 32) as u32,
                offset: address & 0xffff_ffff,
            };
        };
        // A kernel's pointer may be generic, so only its allocation tells its space.
        let (allocation, offset) = kernel.locate(address);
        let space = match self.launch.regions().get(allocation as usize) {
            Some(Allocation::Private { .. }) => Space::Private,
            Some(Allocation::Workgroup { .. }) => Space::Workgroup,
            _ => Space::Buffer,
        };
        Pointer {
            space,
            allocation,
            offset: (offset as u32).into(),
        }
    }
}
