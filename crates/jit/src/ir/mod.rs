//! Writes LLVM IR as text, in the syntax that every version from 15 reads.
//!
//! There are no phis: a variable is a stack slot, which LLVM turns into registers. Nothing here
//! ever writes `undef` or `poison`, so that every result is defined.
//!
//! This file has the module, its blocks and its calls. [`compute`] and [`memory`] have the other
//! instructions.

mod compute;
mod memory;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

pub(crate) use memory::Temporary;
pub(crate) use value::{BOOL, Element, IrValue, LONG, Type, WORD};

/// How a function that the host calls, or one of the host's, is marked. The code is compiled as for
/// Linux, whose calling convention only Windows on x86-64 departs from in a way that matters here.
pub(crate) const HOST_CONVENTION: &str = if cfg!(all(windows, target_arch = "x86_64")) {
    "win64cc "
} else {
    ""
};

/// The attributes of every function, and the metadata that loads and branches refer to. Windows has
/// no red zone, and the inline probes let a large frame grow the stack with no library function.
const MODULE_TAIL: &str = concat!(
    "attributes #0 = { nounwind noredzone ",
    r#""min-legal-vector-width"="512" "prefer-vector-width"="512" "probe-stack"="inline-asm" }"#,
    "\n!0 = !{}\n",
    "!1 = !{!\"branch_weights\", i32 2000, i32 1}\n",
);

/// A basic block. It prints as its label.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block(u32);

impl Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

/// How often a branch's condition holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Odds {
    Unknown,
    /// Nearly always.
    Likely,
}

/// A module, and the function that is being written.
#[derive(Default)]
pub(crate) struct IrWriter {
    /// Whether the processor has registers for masks, which makes masked accesses cheap.
    has_mask_registers: bool,
    declarations: BTreeSet<String>,
    functions: String,
    /// The start of the function's first block, which allocates its variables.
    prologue: String,
    body: String,
    temporaries: BTreeMap<(Type, Temporary), IrValue>,
    /// The number in the last name of a value or a block.
    last_number: u32,
}

impl IrWriter {
    pub fn new(has_mask_registers: bool) -> Self {
        Self {
            has_mask_registers,
            ..Self::default()
        }
    }

    fn new_value(&mut self, ty: Type) -> IrValue {
        self.last_number += 1;
        IrValue::new(ty, format!("%v{}", self.last_number))
    }

    /// Writes an instruction that has no result.
    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        _ = writeln!(self.body, "  {line}");
    }

    /// Writes an instruction that has a result of type `ty`.
    pub fn instruction(&mut self, ty: Type, instruction: fmt::Arguments<'_>) -> IrValue {
        let result = self.new_value(ty);
        self.line(format_args!("{} = {instruction}", result.name));
        result
    }

    /// Ends the function that is being written. `header` goes between `define` and its body.
    pub fn end_function(&mut self, header: &str) {
        self.temporaries.clear();
        let prologue = std::mem::take(&mut self.prologue);
        let body = std::mem::take(&mut self.body);
        _ = writeln!(self.functions, "define {header} #0 {{\n{prologue}{body}}}");
    }

    /// The text of the module.
    pub fn finish(self) -> String {
        let mut module = self.functions;
        for declaration in &self.declarations {
            _ = writeln!(module, "{declaration}");
        }
        module + MODULE_TAIL
    }

    /// Calls a function of the module. It has a result if it is given a type for one.
    pub fn call(
        &mut self,
        result: Option<Type>,
        callee: &str,
        args: &[&IrValue],
    ) -> Option<IrValue> {
        self.call_by("", result, callee, args)
    }

    /// Calls an `extern "C"` function of this process.
    pub fn call_host(
        &mut self,
        result: Option<Type>,
        function: *const (),
        args: &[&IrValue],
    ) -> Option<IrValue> {
        let callee = format!("inttoptr (i64 {} to ptr)", function.expose_provenance());
        self.call_by(HOST_CONVENTION, result, &callee, args)
    }

    fn call_by(
        &mut self,
        convention: &str,
        result: Option<Type>,
        callee: &str,
        args: &[&IrValue],
    ) -> Option<IrValue> {
        let args = comma_separated(args);
        let Some(ty) = result else {
            self.line(format_args!("call {convention}void {callee}({args})"));
            return None;
        };
        Some(self.instruction(ty, format_args!("call {convention}{ty} {callee}({args})")))
    }

    /// Declares and calls an intrinsic by its full name, without the `llvm.`.
    fn call_intrinsic(
        &mut self,
        result: Option<Type>,
        name: &str,
        args: &[&IrValue],
    ) -> Option<IrValue> {
        let result_type = result.map_or("void".into(), |ty| ty.to_string());
        let types = comma_separated(args.iter().map(|arg| arg.ty));
        let declaration = format!("declare {result_type} @llvm.{name}({types})");
        self.declarations.insert(declaration);
        self.call(result, &format!("@llvm.{name}"), args)
    }

    /// Calls an intrinsic such as `umin` or `sqrt`, whose result has its first operand's type.
    pub fn intrinsic(&mut self, name: &str, args: &[&IrValue]) -> IrValue {
        let ty = args[0].ty;
        let name = format!("{name}.{}", ty.suffix());
        self.call_intrinsic(Some(ty), &name, args)
            .expect("it has a result")
    }

    /// Calls `abs`, `ctlz` or `cttz`, in the form that is defined for every operand.
    pub fn total_intrinsic(&mut self, name: &str, value: &IrValue) -> IrValue {
        let may_be_poison = BOOL.scalar().int(0);
        self.intrinsic(name, &[value, &may_be_poison])
    }

    pub fn new_block(&mut self) -> Block {
        self.last_number += 1;
        Block(self.last_number)
    }

    /// Starts a block, after one that has ended.
    pub fn start(&mut self, block: Block) {
        _ = writeln!(self.body, "b{}:", block.0);
    }

    pub fn jump(&mut self, block: Block) {
        self.line(format_args!("br {block}"));
    }

    /// Ends the current block with a jump to `block`, and starts that.
    pub fn fall_into(&mut self, block: Block) {
        self.jump(block);
        self.start(block);
    }

    pub fn branch(&mut self, condition: &IrValue, if_true: Block, if_false: Block, odds: Odds) {
        let weights = match odds {
            Odds::Likely => ", !prof !1",
            Odds::Unknown => "",
        };
        self.line(format_args!(
            "br {condition}, {if_true}, {if_false}{weights}"
        ));
    }

    /// Goes on in a new block if the condition holds, and otherwise to `otherwise`.
    pub fn continue_if(&mut self, condition: &IrValue, otherwise: Block, odds: Odds) {
        let next = self.new_block();
        self.branch(condition, next, otherwise, odds);
        self.start(next);
    }

    /// Goes to the block of the case that has a word's value, or else to `default`.
    pub fn switch(
        &mut self,
        value: &IrValue,
        default: Block,
        cases: impl IntoIterator<Item = (u32, Block)>,
    ) {
        let mut list = String::new();
        for (case, block) in cases {
            _ = write!(list, " i32 {case}, {block}");
        }
        self.line(format_args!("switch {value}, {default} [{list} ]"));
    }
}

pub(crate) fn comma_separated(items: impl IntoIterator<Item: Display>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}
