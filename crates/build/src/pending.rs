//! How the generated methods turn their parameters into words.
//!
//! A method starts a [`PendingInst`], calls one of its encoders for each parameter, and emits it.
//! Every step returns a `Result`, so that the `method!` macro can chain them all alike.

use spirula_spec::Enumerant;

use crate::prelude::*;

/// An instruction whose operands are being gathered.
pub(crate) struct PendingInst {
    builder: Builder,
    op: Op,
    words: Vec<u32>,
}

/// What a generated method returns.
pub(crate) trait Returned: Sized {
    fn from_result(result: Option<Id>) -> Option<Self>;
}

impl Returned for () {
    fn from_result(_: Option<Id>) -> Option<Self> {
        Some(())
    }
}

impl Returned for Id {
    fn from_result(result: Option<Id>) -> Option<Self> {
        result
    }
}

impl Returned for TypeId {
    fn from_result(result: Option<Id>) -> Option<Self> {
        result.map(Id::as_type)
    }
}

impl Builder {
    pub(crate) fn core(&self, op: Op) -> Result<PendingInst> {
        Ok(PendingInst {
            builder: self.clone(),
            op,
            words: Vec::new(),
        })
    }

    pub(crate) fn extended(&self, set: ExtSet, opcode: u32) -> Result<PendingInst> {
        self.core(Op::ExtInst)?
            .literal((self.plain().ext_inst_import(set.name())?, opcode))
    }
}

impl PendingInst {
    pub fn result_type(mut self, ty: TypeId) -> Result<Self> {
        self.builder.given_type = Some(ty);
        Ok(self)
    }

    pub fn literal(mut self, value: impl Encode) -> Result<Self> {
        value.encode(&mut self.words);
        Ok(self)
    }

    pub fn id(self, operand: impl Operand) -> Result<Self> {
        let id = operand.into_id(&self.builder.plain())?;
        self.literal(id)
    }

    pub fn ids(self, operands: impl Operands) -> Result<Self> {
        let ids = operands.into_ids(&self.builder.plain())?;
        self.literal(ids)
    }

    pub fn with<K: Enumerant>(self, value: impl Into<With<K>>) -> Result<Self> {
        self.literal(value.into())
    }

    pub fn text(self, text: &str) -> Result<Self> {
        if text.contains('\0') {
            let op = self.op;
            return Err(misuse(format!(
                "a string in {op} cannot hold a zero byte, but is {text:?}"
            )));
        }
        self.literal(text)
    }

    pub fn maybe_text(self, text: Option<&str>) -> Result<Self> {
        match text {
            Some(text) => self.text(text),
            None => Ok(self),
        }
    }

    /// The cases of a switch, whose literals are as wide as its selector, the first operand.
    pub fn cases(mut self, cases: &[(u64, Id)]) -> Result<Self> {
        let is_wide = self.has_wide_selector();
        for &(value, label) in cases {
            let fits_one_word = u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
            if !is_wide && !fits_one_word {
                let message =
                    format!("the case {value} is too wide for the selector of its switch");
                return Err(misuse(message));
            }
            let high_word = is_wide.then_some((value >> 32) as u32);
            (value as u32, high_word, label).encode(&mut self.words);
        }
        Ok(self)
    }

    fn has_wide_selector(&self) -> bool {
        let module = self.builder.module();
        let ty = Id::new(self.words[0]).and_then(|selector| module.type_of(selector));
        ty.is_some_and(|ty| matches!(module.ty(ty), Type::Int { bits: 64, .. }))
    }

    pub fn emit<R: Returned>(self) -> Result<R> {
        let result = self.builder.instruction(self.op, self.words)?;
        R::from_result(result).ok_or_else(|| misuse(format!("{} has no result", self.op)))
    }
}
