//! Lowers one instruction: reads its operands, hands it to the module for its family, and records
//! its result.
//!
//! The *current* instruction is that of the builder's site, so every statement and every error
//! knows where it came from.

use spirula_binary::view::View;
use spirula_binary::{Id, Inst, Result, TypeId};
use spirula_ir::{Constant, InstId};
use spirula_lanes::{Event, PrintArgument, PrintFormat, Site, StmtKind, Value};
use spirula_spec::{AmdShaderBallotOp, AmdTrinaryMinMaxOp, Class, ExtSet, GlslOp, Op, OpenClOp};

use crate::{Lowered, Lowering, Trace, cooperative};

impl<'m> Lowering<'m> {
    /// Makes `inst` the current instruction.
    pub(crate) fn enter(&mut self, inst: InstId) {
        let caller = self.call_stack.last().and_then(|frame| frame.call_site);
        self.builder.add_site(Site { inst, caller });
    }

    /// Makes the instruction that defines `id` the current one.
    pub(crate) fn enter_definition(&mut self, id: Id) -> Result<()> {
        let inst = self.module.def(id).ok_or_else(|| self.ill_formed())?;
        self.enter(inst);
        Ok(())
    }

    pub(crate) fn current_id(&self) -> InstId {
        self.builder.program().site(self.builder.site).inst
    }

    pub(crate) fn current(&self) -> Inst<'m> {
        self.module.inst(self.current_id())
    }

    /// The current instruction's operands, by name.
    pub(crate) fn view<V: View<'m>>(&self) -> Result<V> {
        self.current().view().ok_or_else(|| self.ill_formed())
    }

    /// A word of the current instruction, as an id.
    pub(crate) fn id(&self, word: u32) -> Result<Id> {
        Id::new(word).ok_or_else(|| self.ill_formed())
    }

    /// The id with this index among the operands after the current instruction's result.
    pub(crate) fn argument(&self, index: usize) -> Result<Id> {
        self.id(self.current().arguments().get(index).copied().unwrap_or(0))
    }

    pub(crate) fn result_type(&self) -> Result<TypeId> {
        self.current()
            .result_type()
            .ok_or_else(|| self.ill_formed())
    }

    /// Lowers the current instruction, which does not end a block.
    pub(crate) fn instruction(&mut self) -> Result<()> {
        let inst = self.current();
        let result = self.under_float_controls(|this| this.dispatch(inst))?;
        self.define(inst, result)
    }

    fn dispatch(&mut self, inst: Inst<'m>) -> Result<Lowered> {
        let op = inst.op();
        if self.float_controls.has_bfloats
            && let Some(leaves) = self.bfloat()?
        {
            return Ok(leaves.into());
        }
        if self.is_kernel()
            && let Some(result) = self.pointer_operation(op, inst.arguments())?
        {
            return Ok(result);
        }
        let leaves = match (op, op.class()) {
            (Op::FunctionCall, _) => return self.call(),
            (Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT, _) => {
                return self.value(self.argument(0)?);
            }
            (Op::ImageTexelPointer, _) | (_, Some(Class::Image)) => return self.image(),
            (Op::Undef, _) => self.constant(self.result_type()?, &Constant::Undefined),
            (Op::DemoteToHelperInvocation | Op::IsHelperInvocationEXT, _) => {
                self.helper_instruction(op)
            }
            _ if op.is_ext_inst() => self.extended(),
            _ if cooperative::INSTRUCTIONS.contains(&op) => self.cooperative(op),
            (_, Some(Class::Memory)) => return self.memory(),
            (_, Some(Class::Derivative)) => self.derivative(),
            (_, Some(Class::Atomic | Class::Barrier)) => self.synchronisation(),
            (_, Some(Class::NonUniform | Class::Group)) => self.group(),
            (_, Some(Class::Composite)) => self.composite(),
            (_, Some(Class::Arithmetic | Class::Bit))
            | (_, Some(Class::RelationalAndLogical | Class::Conversion)) => {
                self.arithmetic(op, inst.arguments())
            }
            _ => Err(self.unsupported(op)),
        };
        leaves.map(Lowered::from)
    }

    /// Gives an instruction's result its value, which must have the scalars that its type has.
    pub(crate) fn define(&mut self, inst: Inst<'m>, value: Lowered) -> Result<()> {
        if let Lowered::Leaves(leaves) = &value
            && let Some(ty) = inst.result_type()
        {
            let widths = self.widths(ty)?;
            self.builder.ill_formed |= !self.have_widths(leaves, &widths);
            self.charge(leaves.len())?;
        }
        if self.builder.ill_formed {
            return Err(self.ill_formed());
        }
        let Some(id) = inst.result() else {
            return Ok(());
        };
        self.values.insert(id, value);
        if self.options.traces(Trace::Values) {
            let always = self.builder.boolean(true);
            let operands = [&[always], &self.leaves(id)?[..]].concat();
            self.builder
                .effect(StmtKind::Event(Event::Result(id)), &operands);
        }
        Ok(())
    }

    /// An instruction of an extended set.
    fn extended(&mut self) -> Result<Vec<Value>> {
        let ext = self.module.ext_inst(self.current());
        let ext = ext.ok_or_else(|| self.ill_formed())?;
        match (ext.set, ext.operands) {
            (ExtSet::Glsl, words) => self.glsl(GlslOp(ext.opcode), ext.name(), words),
            (ExtSet::OpenCl, words) => self.opencl(OpenClOp(ext.opcode), ext.name(), words),
            (ExtSet::AmdShaderBallot, words) => {
                self.amd_ballot(AmdShaderBallotOp(ext.opcode), words)
            }
            (ExtSet::AmdTrinaryMinMax, words) => {
                self.amd_trinary(AmdTrinaryMinMaxOp(ext.opcode), words)
            }
            (ExtSet::DebugPrintf, [format, words @ ..]) => {
                self.debug_printf(*format, words)?;
                Ok(Vec::new())
            }
            (set, _) => Err(self.unsupported(format!("{} of {}", ext.name(), set.name()))),
        }
    }

    fn debug_printf(&mut self, format: u32, words: &[u32]) -> Result<()> {
        let text = self.module.string(self.id(format)?);
        let text = text.ok_or_else(|| self.ill_formed())?.into_owned();
        let mut operands = Vec::new();
        let mut arguments = Vec::new();
        for &word in words {
            let id = self.id(word)?;
            let leaves = self.leaves(id)?;
            self.charge(leaves.len())?;
            arguments.push(PrintArgument {
                scalar: self.scalar_of(id)?,
                components: leaves.len() as u32,
            });
            operands.extend_from_slice(&leaves);
        }
        let format = self.builder.add_format(PrintFormat {
            text,
            arguments,
            strings: None,
        });
        // A helper invocation prints nothing.
        let prints = self.is_real();
        self.only_if(prints, &[], |this| {
            this.builder.effect(StmtKind::Print(format), &operands);
            Vec::new()
        });
        Ok(())
    }
}
