//! Objects, and the values that they hold.
//!
//! An [`Object`] is a typed place, and is cheap however large its type is. A client can walk from
//! it to its parts as a user unfolds a tree. A [`Value`] is what an object holds at one moment, cut
//! to a size that can be shown.

use std::ops::Range;
use std::sync::Arc;

use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Member, Scalar, Shape, Type};
use spirula_lanes::{Origin, Space};
use spirula_runtime::{Allocation, Memory};

use crate::{InvocationIndex, MemoryPart, Session};

/// The most parts of one composite that a [`Value`] holds.
const MAX_PARTS: u64 = 64;
/// The most parts that it holds in all, at any depth.
const MAX_TOTAL_PARTS: usize = 4096;

/// A variable or a value of one invocation, or a part of one. It is only good for the session that
/// made it.
#[derive(Clone, Debug)]
pub struct Object {
    pub(crate) storage: Storage,
    pub(crate) offset: u64,
    pub(crate) layout: Arc<Layout>,
    /// Whose private or workgroup memory it is in.
    pub(crate) invocation: InvocationIndex,
}

/// Where an object's bytes are.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Memory {
        space: Space,
        allocation: u32,
    },
    /// In each of the allocations of an array of descriptors. The layout is one element's.
    Descriptors {
        space: Space,
        elements: Range<u32>,
    },
    /// Here, since it is a result or a constant.
    Copy(Arc<[u8]>),
}

/// What an object holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number or a boolean.
    Scalar {
        /// Its type.
        ty: Scalar,
        /// Its bits.
        bits: u64,
    },
    /// A pointer.
    Pointer {
        /// Its bits.
        address: u64,
        /// What it points to, unless it is null or a device address.
        target: Option<MemoryPart>,
    },
    /// An array, a vector, a matrix or a struct.
    Composite(Composite),
    /// A scalar that was never written, or is made from one.
    Uninitialized,
    /// A scalar that is made from a result which the specification leaves undefined.
    Undefined,
    /// A scalar beyond the end of its allocation, or in a workgroup that is not running.
    Unavailable,
}

/// A value that has parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Composite {
    /// Whether the parts are elements or members.
    pub kind: CompositeKind,
    /// How many parts it has.
    pub len: u64,
    /// The first of them. [`Session::part`] reaches the rest.
    pub parts: Vec<Part>,
}

/// What a composite's parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompositeKind {
    /// Elements, components, columns or descriptors.
    Array,
    /// Members.
    Struct,
}

/// An element or a member.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// A member's name, if it has one.
    pub name: Option<String>,
    /// What it holds.
    pub value: Value,
}

impl Object {
    /// Its first byte's offset in its variable or its buffer.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its bytes, unless it ends in a runtime array, and so goes on to the end of its buffer.
    pub fn size(&self) -> Option<u64> {
        let is_sized = self.layout.runtime_array().is_none();
        is_sized.then_some(self.layout.size.into())
    }

    /// The part with an index, by its type alone.
    pub(crate) fn part(&self, index: u32) -> Option<Self> {
        if let Storage::Descriptors { .. } = self.storage {
            return None;
        }
        let (offset, layout) = self.layout.part(index)?;
        Some(Self {
            offset: self.offset + u64::from(offset),
            layout: layout.clone(),
            ..self.clone()
        })
    }

    /// The object inside the struct of one nameless member that compilers wrap a buffer's type in.
    pub(crate) fn unwrapped(self) -> Self {
        match &self.layout.shape {
            Shape::Struct { members, .. } if matches!(members[..], [Member { name: None, .. }]) => {
                self.part(0).unwrap_or(self)
            }
            _ => self,
        }
    }
}

impl Session<'_> {
    /// What an object holds now.
    pub fn value(&self, object: &Object) -> Value {
        let mut parts_left = MAX_TOTAL_PARTS;
        self.value_within(object, &mut parts_left)
    }

    /// The element or the member of an object that has this index in its [`Composite`].
    pub fn part(&self, object: &Object, index: u64) -> Option<Object> {
        let object = object.clone().unwrapped();
        match self.length(&object) {
            Some(_) => self.element(&object, index),
            None => object.part(index.try_into().ok()?),
        }
    }

    /// Up to `count` bytes from an object's start, as far as its variable or its buffer goes. A
    /// byte is absent if its workgroup is not running.
    pub fn bytes(&self, object: &Object, count: u64) -> Vec<Option<u8>> {
        let end = object.offset.saturating_add(count);
        (object.offset..end.min(self.storage_size(&object.storage)))
            .map(|offset| self.read(&object.storage, offset, Width::W8, object.invocation))
            .map(|bits| bits.map(|bits| bits as u8))
            .collect()
    }

    fn value_within(&self, object: &Object, parts_left: &mut usize) -> Value {
        let inner = object.clone().unwrapped();
        let mut members: &[Member] = &[];
        let (kind, len) = match (self.length(&inner), &inner.layout.shape) {
            (Some(length), _) => (CompositeKind::Array, length),
            (None, Shape::Struct { members: all, .. }) => {
                members = all;
                (CompositeKind::Struct, all.len() as u64)
            }
            _ => return self.leaf_value(&inner),
        };
        let mut parts = Vec::new();
        for index in 0..len.min(MAX_PARTS) {
            if *parts_left == 0 {
                break;
            }
            *parts_left -= 1;
            let value = match self.part(object, index) {
                Some(part) => self.value_within(&part, parts_left),
                None => Value::Unavailable,
            };
            let member = members.get(index as usize);
            let name = member.and_then(|member| member.name.clone());
            parts.push(Part { name, value });
        }
        Value::Composite(Composite { kind, len, parts })
    }

    /// The value of a scalar or a pointer.
    fn leaf_value(&self, object: &Object) -> Value {
        match self.undefined_origin(object) {
            Some(Origin::Result(..)) => return Value::Undefined,
            Some(_) => return Value::Uninitialized,
            None => {}
        }
        match (self.bits(object), &object.layout.shape) {
            (None, _) => Value::Unavailable,
            (Some(bits), &Shape::Scalar(ty)) => Value::Scalar { ty, bits },
            (Some(address), _) => Value::Pointer {
                address,
                target: self.pointee(&object.layout, address),
            },
        }
    }

    fn pointee(&self, pointer_type: &Layout, address: u64) -> Option<MemoryPart> {
        let Type::Pointer { class, pointee } = self.target.module.ty(pointer_type.ty) else {
            return None;
        };
        let pointer = self.target.decode_pointer(class, address);
        if pointer.allocation == 0 || pointer.space == Space::Device {
            return None;
        }
        Some(self.target.symbols().pointee(pointer, pointee?))
    }

    /// Why a scalar in private or workgroup memory has no defined value, by the shadow word that
    /// the checked program keeps for it.
    fn undefined_origin(&self, object: &Object) -> Option<Origin> {
        let Storage::Memory {
            space: space @ (Space::Private | Space::Workgroup),
            allocation,
        } = object.storage
        else {
            return None;
        };
        let program = self.target.program();
        let shadow = program.shadow(allocation, object.offset)?;
        let storage = Storage::Memory {
            space,
            allocation: shadow.allocation,
        };
        let word = self.read(&storage, shadow.offset, Width::W32, object.invocation)? as u32;
        (word != shadow.when_defined).then(|| program.origin(word ^ shadow.when_defined))
    }

    /// The bits of a scalar or a pointer.
    pub(crate) fn bits(&self, object: &Object) -> Option<u64> {
        let width = match object.layout.shape {
            Shape::Scalar(scalar) => scalar.width,
            _ if object.layout.size == 4 => Width::W32,
            _ => Width::W64,
        };
        self.read(&object.storage, object.offset, width, object.invocation)
    }

    /// How many elements an object has, if it is an array, a vector or a matrix. A runtime array
    /// has as many as fit in its buffer.
    pub(crate) fn length(&self, object: &Object) -> Option<u64> {
        if let Storage::Descriptors { elements, .. } = &object.storage {
            return Some(elements.len() as u64);
        }
        let Shape::Sequence {
            element,
            count,
            stride,
            ..
        } = &object.layout.shape
        else {
            return None;
        };
        if let Some(count) = *count {
            return Some(count.into());
        }
        let first_end = object.offset + u64::from(element.size);
        let room = self.storage_size(&object.storage).checked_sub(first_end);
        Some(room.map_or(0, |room| 1 + room / u64::from(*stride).max(1)))
    }

    /// An element of an object that has a [length](Self::length).
    pub(crate) fn element(&self, object: &Object, index: u64) -> Option<Object> {
        if index >= self.length(object)? {
            return None;
        }
        let Storage::Descriptors { space, elements } = &object.storage else {
            return object.part(index as u32);
        };
        let storage = Storage::Memory {
            space: *space,
            allocation: elements.start + index as u32,
        };
        Some(Object {
            storage,
            ..object.clone()
        })
    }

    fn storage_size(&self, storage: &Storage) -> u64 {
        match storage {
            &Storage::Memory { space, allocation } => {
                let memory = self.target.launch.allocation(space, allocation);
                memory.size().into()
            }
            Storage::Descriptors { .. } => 0,
            Storage::Copy(bytes) => bytes.len() as u64,
        }
    }

    /// What an invocation would read from some storage now.
    fn read(
        &self,
        storage: &Storage,
        offset: u64,
        width: Width,
        invocation: InvocationIndex,
    ) -> Option<u64> {
        match storage {
            &Storage::Memory { space, allocation } => {
                if let Allocation::Host(memory) = self.target.launch.allocation(space, allocation) {
                    return memory.load(offset, width);
                }
                // The scheduler still holds the workgroups of a dispatch that has been abandoned.
                self.traces.get(&invocation.workgroup)?;
                let group = self.scheduler.group(invocation.workgroup)?;
                group.read(space, allocation, offset, width, invocation.local)
            }
            Storage::Descriptors { .. } => None,
            Storage::Copy(bytes) => Memory::read_only(bytes).load(offset, width),
        }
    }
}
