//! Folds an instruction whose operands are constants, for `OpSpecConstantOp` and for the optimiser.
//!
//! The arithmetic itself is [`scalar`]'s. This applies it to each component, and takes composites
//! apart and puts them together.

use spirula_binary::{Id, TypeId};
use spirula_spec::Op;

use super::{Constant, Constants};
use crate::scalar::{self, Width, round_to_odd};
use crate::{MAX_TYPE_DEPTH, Module};

/// The most parts that a null or replicated composite is spelled out to.
const MAX_PARTS: u32 = 1 << 20;

impl Constants {
    /// Folds a core instruction with the result type `ty` and `arguments` after its result, if
    /// `value_of` knows its operands. Where the specification leaves the result undefined it is the
    /// one that [`scalar`] documents, and `undefined` is told.
    pub fn evaluate(
        &self,
        module: &Module,
        op: Op,
        ty: TypeId,
        arguments: &[u32],
        value_of: &dyn Fn(Id) -> Option<Constant>,
        undefined: &mut dyn FnMut(scalar::Undefined),
    ) -> Option<Constant> {
        let (component_type, component_count) = module.components(ty);
        let folder = Folder {
            constants: self,
            module,
            ty,
            component_type,
            component_count,
            arguments,
            value_of,
        };
        match op {
            Op::CopyObject => folder.value(0),
            Op::CompositeExtract => folder.extract(),
            Op::CompositeInsert => folder.insert(),
            Op::CompositeConstructReplicateEXT => folder.replicate(),
            Op::VectorShuffle => folder.shuffle(),
            Op::Select => folder.select(),
            Op::Bitcast => folder.bitcast(),
            Op::CooperativeMatrixLengthKHR => {
                let length =
                    self.components_per_invocation(module, folder.id(0)?, self.subgroup_size?)?;
                Some(Constant::Bits(length.into()))
            }
            Op::FConvert if folder.is_for_run() && module.is_bfloat16(folder.source_type()?) => {
                folder.widen_bfloat16()
            }
            Op::FConvert if folder.is_for_run() && module.is_bfloat16(component_type) => {
                folder.round_to_bfloat16()
            }
            _ => folder.arithmetic(op, undefined),
        }
    }
}

/// One instruction that is being folded.
struct Folder<'a> {
    constants: &'a Constants,
    module: &'a Module,
    /// The result type.
    ty: TypeId,
    /// For a vector result, its component type and count; for any other, `ty` and 1.
    component_type: TypeId,
    component_count: u32,
    arguments: &'a [u32],
    value_of: &'a dyn Fn(Id) -> Option<Constant>,
}

impl Folder<'_> {
    /// Whether the module is about to run. Only then are cooperative matrices and bfloat16 values
    /// folded.
    fn is_for_run(&self) -> bool {
        self.constants.subgroup_size.is_some()
    }

    fn is_vector(&self) -> bool {
        self.component_type != self.ty
    }

    fn id(&self, operand: usize) -> Option<Id> {
        Id::new(*self.arguments.get(operand)?)
    }

    fn value(&self, operand: usize) -> Option<Constant> {
        (self.value_of)(self.id(operand)?)
    }

    fn type_of(&self, operand: usize) -> Option<TypeId> {
        self.module.type_of(self.id(operand)?)
    }

    /// The type of each component of the first operand.
    fn source_type(&self) -> Option<TypeId> {
        let (component_type, _) = self.module.components(self.type_of(0)?);
        Some(component_type)
    }

    /// How many components the first operand has.
    fn source_count(&self) -> Option<u32> {
        let (_, count) = self.module.components(self.type_of(0)?);
        Some(count)
    }

    fn source_width(&self) -> Option<Width> {
        Some(self.module.scalar(self.source_type()?)?.width)
    }

    fn result_width(&self) -> Option<Width> {
        Some(self.module.scalar(self.component_type)?.width)
    }

    /// One component of an operand that has as many as the result.
    fn component<'v>(&self, value: &'v Constant, index: u32) -> Option<&'v Constant> {
        if self.is_vector() {
            value.part(index)
        } else {
            Some(value)
        }
    }

    /// The result, from a function that gives its component at each index.
    fn componentwise(
        &self,
        mut component: impl FnMut(u32) -> Option<Constant>,
    ) -> Option<Constant> {
        if self.is_vector() {
            Constant::composite((0..self.component_count.min(MAX_PARTS)).map(component))
        } else {
            component(0)
        }
    }

    /// The result, from a function of the bits of each component of the first operand.
    fn map_bits(&self, convert: impl Fn(u64) -> u64) -> Option<Constant> {
        let source = self.value(0)?;
        self.componentwise(|index| {
            let bits = self.component(&source, index)?.bits()?;
            Some(Constant::Bits(convert(bits)))
        })
    }

    fn extract(&self) -> Option<Constant> {
        let composite = self.value(0)?;
        let mut part = &composite;
        for &index in &self.arguments[1..] {
            part = part.part(index)?;
        }
        // A scalar part of a null composite becomes plain zero bits.
        Some(match part.bits() {
            Some(bits) if self.module.scalar(self.ty).is_some() => Constant::Bits(bits),
            _ => part.clone(),
        })
    }

    fn insert(&self) -> Option<Constant> {
        let path = self.arguments.get(2..)?;
        if path.len() > MAX_TYPE_DEPTH || self.type_of(1)? != self.ty {
            return None;
        }
        let part_type = path
            .iter()
            .try_fold(self.ty, |ty, &index| self.module.part_type(ty, index));
        if part_type != self.type_of(0) {
            return None;
        }
        self.with_part(self.ty, &self.value(1)?, path, self.value(0)?)
    }

    /// `whole`, which has the type `ty`, with `part` at `path`.
    fn with_part(
        &self,
        ty: TypeId,
        whole: &Constant,
        path: &[u32],
        part: Constant,
    ) -> Option<Constant> {
        let Some((&changed, deeper)) = path.split_first() else {
            return Some(part);
        };
        let count = self.constants.part_count(self.module, ty)?;
        if changed >= count || count > MAX_PARTS {
            return None;
        }
        let changed_type = self.module.part_type(ty, changed)?;
        let new = self.with_part(changed_type, whole.part(changed)?, deeper, part)?;
        Constant::composite((0..count).map(|index| {
            if index == changed {
                Some(new.clone())
            } else {
                whole.part(index).cloned()
            }
        }))
    }

    fn replicate(&self) -> Option<Constant> {
        let is_cooperative = self.module.type_op(self.ty) == Op::TypeCooperativeMatrixKHR;
        // A cooperative matrix's constant has one part, which stands for all.
        let count = if is_cooperative && self.is_for_run() {
            1
        } else {
            self.constants.part_count(self.module, self.ty)?
        };
        if count > MAX_PARTS {
            return None;
        }
        let parts = std::iter::repeat_n(self.value(0)?, count as usize);
        Some(Constant::Composite(parts.collect()))
    }

    fn shuffle(&self) -> Option<Constant> {
        let first = self.value(0)?;
        let second = self.value(1)?;
        let first_count = self.source_count()?;
        let selectors = &self.arguments[2..];
        self.componentwise(|index| match *selectors.get(index as usize)? {
            u32::MAX => Some(Constant::Undefined),
            selector if selector < first_count => first.part(selector).cloned(),
            selector => second.part(selector - first_count).cloned(),
        })
    }

    fn select(&self) -> Option<Constant> {
        let condition = self.value(0)?;
        let if_true = self.value(1)?;
        let if_false = self.value(2)?;
        let choose = |bits: u64| if bits != 0 { &if_true } else { &if_false };
        if let Constant::Bits(bits) = condition {
            return Some(choose(bits).clone());
        }
        self.componentwise(|index| {
            let chosen = choose(self.component(&condition, index)?.bits()?);
            self.component(chosen, index).cloned()
        })
    }

    /// The operand is read as a row of bytes, its first component lowest, and cut up anew.
    fn bitcast(&self) -> Option<Constant> {
        let source = self.value(0)?;
        let is_source_scalar = self.source_count()? == 1;
        let source_bytes = self.source_width()?.bytes();
        let result_bytes = self.result_width()?.bytes();
        let byte_at = |offset: u32| {
            let component = if is_source_scalar {
                &source
            } else {
                source.part(offset / source_bytes)?
            };
            Some(component.bits()? >> (offset % source_bytes * 8) & 0xff)
        };
        self.componentwise(|index| {
            let mut bits = 0;
            for byte in 0..result_bytes {
                bits |= byte_at(index * result_bytes + byte)? << (8 * byte);
            }
            Some(Constant::Bits(bits))
        })
    }

    /// A bfloat16 is the high half of a 32-bit float.
    fn widen_bfloat16(&self) -> Option<Constant> {
        let to = self.result_width()?;
        self.map_bits(|bits| to.round(Width::W32.to_f64(bits << 16)))
    }

    fn round_to_bfloat16(&self) -> Option<Constant> {
        let from = self.source_width()?;
        self.map_bits(|bits| nearest_bfloat16(from.to_f64(bits)))
    }

    /// Folds an instruction that applies one scalar operation to each component.
    fn arithmetic(&self, op: Op, undefined: &mut dyn FnMut(scalar::Undefined)) -> Option<Constant> {
        let (operation, operand_order) = scalar::of_opcode(op)?;
        let from = self.source_width()?;
        let to = self.result_width()?;
        let values: Vec<Constant> = operand_order
            .iter()
            .map(|&operand| self.value(operand))
            .collect::<Option<_>>()?;
        self.componentwise(|index| {
            let mut operands = [0; 3];
            for (bits, value) in operands.iter_mut().zip(&values) {
                *bits = self.component(value, index)?.bits()?;
            }
            if let Some(why) = operation.undefined(from, to, operands) {
                undefined(why);
            }
            operation.evaluate(from, to, operands).map(Constant::Bits)
        })
    }
}

/// The bits of the nearest bfloat16, ties to even.
fn nearest_bfloat16(value: f64) -> u64 {
    let bits = u64::from(round_to_odd(value).to_bits());
    if value.is_nan() {
        return bits >> 16;
    }
    let last_kept_bit = bits >> 16 & 1;
    (bits + 0x7fff + last_kept_bit) >> 16
}
