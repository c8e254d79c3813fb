//! Variables and buffers as bytes, and the instructions that access them.

use std::ops::Range;
use std::sync::Arc;

use spirula_binary::{Inst, view};
use spirula_ir::{Constant, Layout, Section, Shape};
use spirula_spec::{BuiltIn, Class, Decoration, Op, StorageClass};

use super::operations::{bits, part};
use super::{Interpreter, Invocation};

/// What a variable holds before it is written. It is not the engines' zero, so that a read of it
/// shows as a difference.
const UNWRITTEN_BYTE: u8 = 0xa5;

#[derive(Clone)]
pub(super) struct Pointer {
    allocation: usize,
    offset: usize,
    layout: Arc<Layout>,
}

impl Pointer {
    fn part(&self, index: u32) -> Option<Self> {
        let (offset, layout) = self.layout.part(index)?;
        Some(Self {
            allocation: self.allocation,
            offset: self.offset + offset as usize,
            layout: layout.clone(),
        })
    }

    fn parts(&self) -> impl Iterator<Item = Self> {
        (0..).map_while(|index| self.part(index))
    }

    /// The bytes of its allocation that it points to, if they are one scalar.
    fn scalar_bytes(&self) -> Option<Range<usize>> {
        let is_scalar = matches!(self.layout.shape, Shape::Scalar(_));
        is_scalar.then(|| self.offset..self.offset + self.layout.size as usize)
    }
}

impl Interpreter<'_> {
    /// Gives an invocation the global variables of these storage classes.
    pub(super) fn allocate_globals(
        &mut self,
        invocation: &mut Invocation,
        classes: [StorageClass; 2],
    ) {
        for variable in self.module.views::<view::Variable>(Section::Globals) {
            if classes.contains(&variable.storage_class) {
                self.allocate(invocation, variable);
            }
        }
    }

    /// Gives a variable its buffer if it has a binding, and else new memory.
    fn allocate(&mut self, invocation: &mut Invocation, variable: view::Variable) {
        let ty = self
            .module
            .pointee(variable.result_type)
            .expect("a variable is a pointer");
        let layout = self.layouts.of(ty).expect("the type has a layout");
        let allocation = match self
            .module
            .decoration_value(variable.result, Decoration::Binding)
        {
            Some(binding) => binding as usize,
            None => {
                self.allocations
                    .push(vec![UNWRITTEN_BYTE; layout.size as usize]);
                self.allocations.len() - 1
            }
        };
        let pointer = Pointer {
            allocation,
            offset: 0,
            layout,
        };
        if let Some(initialiser) = variable.initializer {
            self.store(&pointer, &self.value(invocation, initialiser.get()));
        }
        invocation.pointers.insert(variable.result, pointer);
    }

    pub(super) fn store_built_ins(
        &mut self,
        invocation: &Invocation,
        value_of: impl Fn(BuiltIn) -> Constant,
    ) {
        let module = self.module;
        for variable in module.views::<view::Variable>(Section::Globals) {
            if let Some(built_in) = module.decoration_value(variable.result, Decoration::BuiltIn) {
                let pointer = invocation.pointer(variable.result.get());
                self.store(pointer, &value_of(BuiltIn(built_in)));
            }
        }
    }

    fn load(&self, pointer: &Pointer) -> Constant {
        let Some(range) = pointer.scalar_bytes() else {
            return Constant::Composite(pointer.parts().map(|part| self.load(&part)).collect());
        };
        let mut bytes = [0; 8];
        bytes[..range.len()].copy_from_slice(&self.allocations[pointer.allocation][range]);
        Constant::Bits(u64::from_le_bytes(bytes))
    }

    fn store(&mut self, pointer: &Pointer, value: &Constant) {
        if let Some(range) = pointer.scalar_bytes() {
            let bytes = &bits(value).to_le_bytes()[..range.len()];
            self.allocations[pointer.allocation][range].copy_from_slice(bytes);
        } else {
            for (part_pointer, index) in pointer.parts().zip(0..) {
                self.store(&part_pointer, part(value, index));
            }
        }
    }

    /// Runs a memory instruction or an atomic.
    pub(super) fn access_memory(&mut self, invocation: &mut Invocation, inst: Inst<'_>) {
        let result = || inst.result().expect("the opcode has a result");
        match (inst.op(), inst.arguments()) {
            (Op::Variable, _) => self.allocate(invocation, inst.view().expect("it is a variable")),
            (Op::AccessChain | Op::InBoundsAccessChain, &[base, ref indexes @ ..]) => {
                let mut pointer = invocation.pointer(base).clone();
                for &index in indexes {
                    let index = bits(&self.value(invocation, index)) as u32;
                    pointer = pointer.part(index).expect("the index is in bounds");
                }
                invocation.pointers.insert(result(), pointer);
            }
            (Op::Load, &[pointer, ..]) => {
                let value = self.load(invocation.pointer(pointer));
                invocation.values.insert(result(), value);
            }
            (Op::Store, &[pointer, object, ..]) => {
                let value = self.value(invocation, object);
                self.store(invocation.pointer(pointer), &value);
            }
            (Op::CopyMemory, &[target, source]) => {
                let value = self.load(invocation.pointer(source));
                self.store(invocation.pointer(target), &value);
            }
            (op, &[pointer, _scope, _semantics, operand]) if op.class() == Some(Class::Atomic) => {
                let old = self.load(invocation.pointer(pointer));
                let new = self.combine(inst, old.clone(), self.value(invocation, operand));
                self.store(invocation.pointer(pointer), &new);
                invocation.values.insert(result(), old);
            }
            (op, _) => panic!("{op} is not interpreted"),
        }
    }
}
