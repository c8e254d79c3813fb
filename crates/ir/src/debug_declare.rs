//! The rule for `DebugDeclare`: its Variable operand must be a variable or a parameter.
//!
//! Inlining breaks the rule when it replaces a parameter by an argument, and LLVM breaks it when it
//! declares a cast of a variable. Whoever repairs such a declaration asks here what it names.

use spirula_binary::Id;
use spirula_spec::{Op, ShaderDebugInfoOp};

use crate::{InstId, Module, Type};

/// The longest chain of casts that is followed. An invalid module may have a cycle of them.
const MAX_CASTS: usize = 256;

/// What the Variable operand of a `DebugDeclare` is. Only [`Self::Storage`] keeps the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclareTarget {
    /// A variable or a parameter.
    Storage,
    /// The result of one or more casts of this variable or parameter.
    CastOf(Id),
    /// Any other pointer, such as an access chain.
    OtherPointer,
    /// A value that is no pointer, which only a `DebugValue` can describe.
    Value(Id),
    /// A debug instruction such as `DebugInfoNone`, which says that the storage is gone.
    Unavailable,
}

impl Module {
    /// What a `DebugDeclare` names as its storage. `None` for any other instruction, and for an
    /// operand that is not defined.
    pub fn debug_declare_target(&self, inst: InstId) -> Option<DeclareTarget> {
        let debug_inst = |inst| {
            self.ext_inst(self.inst(inst))
                .filter(|ext| ext.set.is_debug_info())
        };
        let declare =
            debug_inst(inst).filter(|ext| ext.opcode == ShaderDebugInfoOp::DebugDeclare.0)?;
        let operand = Id::new(*declare.operands.get(1)?)?;
        let def = self.def(operand)?;
        let is_pointer = self
            .type_of(operand)
            .is_some_and(|ty| matches!(self.ty(ty), Type::Pointer { .. }));
        Some(match self.storage_behind_casts(def) {
            Some(storage) if storage == operand => DeclareTarget::Storage,
            Some(storage) if is_pointer => DeclareTarget::CastOf(storage),
            _ if debug_inst(def).is_some() => DeclareTarget::Unavailable,
            _ if is_pointer => DeclareTarget::OtherPointer,
            _ => DeclareTarget::Value(operand),
        })
    }

    /// The variable or parameter that an instruction is, or is a cast of.
    fn storage_behind_casts(&self, mut inst: InstId) -> Option<Id> {
        for _ in 0..MAX_CASTS {
            match (self.op(inst), self.inst(inst).arguments()) {
                (Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter, _) => {
                    return self.result(inst);
                }
                (Op::Bitcast | Op::PtrCastToGeneric, &[operand]) => {
                    inst = self.def(Id::new(operand)?)?;
                }
                _ => return None,
            }
        }
        None
    }
}
