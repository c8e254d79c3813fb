//! What an id stands for in lane code, and what its type says about that.
//!
//! Results are recorded as their instructions are lowered. A constant is turned into leaves when it
//! is first used.

use std::rc::Rc;
use std::sync::Arc;

use spirula_binary::{Id, Inst, Result, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, Layout, Scalar, Shape, Type};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, limits};

use crate::Lowering;
use crate::pointer::Pointer;

/// The scalars of a value, in the order of their indices. A pointer among them is its address.
pub(crate) type Leaves = Rc<[Value]>;

/// What an id stands for.
#[derive(Clone)]
pub(crate) enum Lowered {
    Leaves(Leaves),
    Pointer(Rc<Pointer>),
}

impl From<Vec<Value>> for Lowered {
    fn from(leaves: Vec<Value>) -> Self {
        Self::Leaves(leaves.into())
    }
}

impl From<Pointer> for Lowered {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(Rc::new(pointer))
    }
}

impl Lowering<'_> {
    pub(crate) fn type_of(&self, id: Id) -> Result<TypeId> {
        let ty = self.module.type_of(id);
        ty.ok_or_else(|| self.invalid(&format!("uses {id}, which is not a value")))
    }

    /// The type that a pointer type points to.
    pub(crate) fn pointee(&self, ty: TypeId) -> Result<TypeId> {
        self.module.pointee(ty).ok_or_else(|| self.ill_formed())
    }

    /// The layout of a type that is held in values, and so may not have too many scalars.
    pub(crate) fn value_layout(&mut self, ty: TypeId) -> Result<Arc<Layout>> {
        let layout = self.layouts.of(ty)?;
        let count = layout.leaves;
        let limit = limits::SCALARS_IN_VALUE;
        if count > limit {
            let message = format!("a value of {count} scalars is over the limit of {limit}");
            return Err(self.over_limit(message));
        }
        Ok(layout)
    }

    /// The width of each leaf of a type.
    pub(crate) fn widths(&mut self, ty: TypeId) -> Result<Vec<Width>> {
        let mut widths = Vec::new();
        if !matches!(self.module.ty(ty), Type::Void) {
            let layout = self.value_layout(ty)?;
            layout.each_scalar(0, &mut |_, width| widths.push(width));
        }
        Ok(widths)
    }

    /// Whether there is one leaf for each width, and of that width.
    pub(crate) fn have_widths(&self, leaves: &[Value], widths: &[Width]) -> bool {
        let actual = leaves.iter().map(|&leaf| self.builder.width(leaf));
        actual.eq(widths.iter().copied())
    }

    /// The type of the first scalar of a value.
    pub(crate) fn scalar_of(&mut self, id: Id) -> Result<Scalar> {
        let mut layout = self.layouts.of(self.type_of(id)?)?;
        loop {
            if let Shape::Scalar(scalar) = layout.shape {
                return Ok(scalar);
            }
            let (_, first) = layout.part(0).ok_or_else(|| self.ill_formed())?;
            layout = first.clone();
        }
    }

    /// The width of the first leaf of the current instruction's result, and how many it has.
    pub(crate) fn result_shape(&mut self) -> Result<(Width, usize)> {
        let widths = self.widths(self.result_type()?)?;
        let first = widths.first().ok_or_else(|| self.ill_formed())?;
        Ok((*first, widths.len()))
    }

    /// The width of the first leaf of the current instruction's result.
    pub(crate) fn result_width(&mut self) -> Result<Width> {
        self.result_shape().map(|(width, _)| width)
    }

    pub(crate) fn value(&mut self, id: Id) -> Result<Lowered> {
        if let Some(known) = self.values.get(id) {
            return Ok(known.clone());
        }
        let ty = self.type_of(id)?;
        let constants = self.constants;
        let Some(constant) = constants.get(id) else {
            // A type that is not supported is the better explanation.
            self.layouts.of(ty)?;
            return Err(match self.module.def_inst(id).map(Inst::op) {
                Some(op) if op.is_constant() => {
                    self.unsupported(format!("the {op} that defines {id}"))
                }
                _ => self.invalid(&format!("uses {id} where it is not defined")),
            });
        };
        let value = Lowered::from(self.constant(ty, constant)?);
        self.values.insert(id, value.clone());
        Ok(value)
    }

    /// An id's scalars. Asking this of a pointer turns it into an address.
    pub(crate) fn leaves(&mut self, id: Id) -> Result<Leaves> {
        Ok(match self.value(id)? {
            Lowered::Leaves(leaves) => leaves,
            Lowered::Pointer(pointer) if self.is_kernel() => self.physical_address(&pointer).into(),
            Lowered::Pointer(pointer) => Rc::new([self.address(&pointer)]),
        })
    }

    /// The leaves of each id in `words`. Each has at least one.
    pub(crate) fn operands(&mut self, words: &[u32]) -> Result<Vec<Leaves>> {
        let operands = words.iter().map(|&word| self.leaves(self.id(word)?));
        let operands: Vec<Leaves> = operands.collect::<Result<_>>()?;
        if operands.iter().any(|leaves| leaves.is_empty()) {
            return Err(self.ill_formed());
        }
        Ok(operands)
    }

    /// The one leaf of an id that must be a scalar.
    pub(crate) fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.leaves(id)?[..] {
            [leaf] => Ok(leaf),
            _ => Err(self.ill_formed()),
        }
    }

    /// An operand that must be a constant, such as a scope.
    pub(crate) fn number(&self, id: Id) -> Result<u32> {
        let number = self
            .constants
            .bits(id)
            .and_then(|bits| bits.try_into().ok());
        number.ok_or_else(|| self.invalid(&format!("needs a constant where it has {id}")))
    }

    /// The leaves of a constant of some type.
    pub(crate) fn constant(&mut self, ty: TypeId, constant: &Constant) -> Result<Vec<Value>> {
        let layout = self.value_layout(ty)?;
        self.charge(layout.leaves as usize)?;
        let mut leaves = Vec::new();
        self.push_constant_leaves(&layout, constant, &mut leaves)
            .ok_or_else(|| self.ill_formed())?;
        Ok(leaves)
    }

    /// Returns `None` if the constant does not fit the layout.
    fn push_constant_leaves(
        &mut self,
        layout: &Layout,
        constant: &Constant,
        leaves: &mut Vec<Value>,
    ) -> Option<()> {
        match (&layout.shape, constant) {
            _ if layout.leaves == 0 => {}
            (Shape::Scalar(_) | Shape::Pointer(_), Constant::Undefined) => {
                layout.each_scalar(0, &mut |_, width| leaves.push(self.undefined(width)));
            }
            (Shape::Scalar(_) | Shape::Pointer(_), _) => {
                let bits = constant.bits()?;
                layout.each_scalar(0, &mut |_, width| {
                    leaves.push(self.builder.constant(width, bits))
                });
            }
            _ => {
                // A cooperative matrix gives one value for all its components.
                let is_splat = self.is_cooperative(layout.ty);
                let mut index = 0;
                while let Some((_, part_layout)) = layout.part(index) {
                    let mut part = constant.part(if is_splat { 0 } else { index })?;
                    // A kernel's compiler pads with undefined parts, and computes with them and
                    // stores them, which is no fault of the kernel's.
                    if self.is_kernel() && *part == Constant::Undefined {
                        part = &Constant::Null;
                    }
                    self.push_constant_leaves(part_layout, part, leaves)?;
                    index += 1;
                }
            }
        }
        Some(())
    }

    /// Applies `each` to one component of every operand at a time. An operand that is a scalar goes
    /// with every component of the others.
    pub(crate) fn map<const N: usize>(
        &mut self,
        operands: [&[Value]; N],
        mut each: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Vec<Value> {
        let count = operands
            .iter()
            .map(|leaves| leaves.len())
            .max()
            .unwrap_or(0);
        (0..count)
            .map(|n| each(self, operands.map(|leaves| leaves[n % leaves.len()])))
            .collect()
    }

    /// [`Self::map`], for code that needs only the builder.
    pub(crate) fn build_each<const N: usize>(
        &mut self,
        operands: [&[Value]; N],
        mut each: impl FnMut(&mut Builder, [Value; N]) -> Value,
    ) -> Vec<Value> {
        self.map(operands, |this, components| {
            each(&mut this.builder, components)
        })
    }
}
