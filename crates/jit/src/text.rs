//! Writes LLVM IR as text, in the syntax that every version from 15 reads.
//!
//! Variables are stack slots, which LLVM turns into registers. Nothing here ever writes `undef` or `poison`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};
use std::rc::Rc;

/// How a function that the host calls, or one of the host's, is marked. The code is compiled as for
/// Linux, whose calling convention only Windows on x86-64 departs from in a way that matters here.
pub(crate) const HOST_CONVENTION: &str = if cfg!(all(windows, target_arch = "x86_64")) {
    "win64cc "
} else {
    ""
};

/// A scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

pub(crate) const BOOL: Element = Element::Int(1);
pub(crate) const WORD: Element = Element::Int(32);
pub(crate) const LONG: Element = Element::Int(64);

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer => usize::BITS,
        }
    }

    pub fn scalar(self) -> Type {
        Type {
            element: self,
            lanes: None,
        }
    }

    pub fn vector(self, lanes: usize) -> Type {
        Type {
            element: self,
            lanes: Some(lanes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Type {
    pub element: Element,
    pub lanes: Option<usize>,
}

impl Type {
    /// As many of another element.
    pub fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn bytes(self) -> usize {
        (self.element.bits() as usize * self.lanes.unwrap_or(1))
            .div_ceil(8)
            .next_power_of_two()
    }

    /// How it is spelt in an intrinsic's name.
    pub fn suffix(self) -> String {
        let lanes = self
            .lanes
            .map_or_else(String::new, |lanes| format!("v{lanes}"));
        match self.element {
            Element::Int(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Pointer => format!("{lanes}p0"),
        }
    }

    /// An integer in every lane.
    pub fn int(self, bits: u64) -> Val {
        let bits = bits & u64::MAX >> 64u32.saturating_sub(self.element.bits());
        match self.lanes {
            _ if bits == 0 => Val::new(self, "zeroinitializer"),
            Some(lanes) => Val::ints(self.element, std::iter::repeat_n(bits as i64, lanes)),
            None => Val::new(self, (bits as i64).to_string()),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), element) => write!(f, "<{lanes} x {}>", element.scalar()),
            (None, Element::Int(bits)) => write!(f, "i{bits}"),
            (None, Element::Float(16)) => f.write_str("half"),
            (None, Element::Float(32)) => f.write_str("float"),
            (None, Element::Float(_)) => f.write_str("double"),
            (None, Element::Pointer) => f.write_str("ptr"),
        }
    }
}

/// A value. It prints with its type.
#[derive(Clone, Debug)]
pub(crate) struct Val {
    pub ty: Type,
    name: Rc<str>,
}

impl Val {
    pub fn new(ty: Type, name: impl Into<Rc<str>>) -> Self {
        Self {
            ty,
            name: name.into(),
        }
    }

    pub fn ints(element: Element, values: impl IntoIterator<Item = i64>) -> Self {
        let mut text = String::new();
        let mut lanes = 0;
        for value in values {
            _ = write!(
                text,
                "{}{} {value}",
                if lanes == 0 { "<" } else { ", " },
                element.scalar()
            );
            lanes += 1;
        }
        Self::new(element.vector(lanes), text + ">")
    }

    pub fn lanes(&self) -> usize {
        self.ty.lanes.unwrap_or(1)
    }
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// The second operand of an instruction: a value, or a number of the first's type.
pub(crate) trait Operand {
    fn beside(self, text: &mut Text, ty: Type) -> Val;
}

impl Operand for &Val {
    fn beside(self, _: &mut Text, _: Type) -> Val {
        self.clone()
    }
}

impl Operand for u64 {
    fn beside(self, _: &mut Text, ty: Type) -> Val {
        ty.int(self)
    }
}

impl Operand for f64 {
    fn beside(self, text: &mut Text, ty: Type) -> Val {
        let bits = if ty.element.bits() == 64 {
            self.to_bits()
        } else {
            (self as f32).to_bits().into()
        };
        text.bitcast(&ty.of(Element::Int(ty.element.bits())).int(bits), ty)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block(u32);

/// Which way a branch goes nearly always.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Odds {
    Unknown,
    Likely,
}

/// A module, and the function that is being written.
#[derive(Default)]
pub(crate) struct Text {
    declarations: BTreeSet<String>,
    functions: String,
    /// The start of the function's first block, which has its variables.
    entry: String,
    body: String,
    buffers: BTreeMap<(Type, usize), Val>,
    names: u32,
}

impl Text {
    fn fresh(&mut self, ty: Type) -> Val {
        self.names += 1;
        Val::new(ty, format!("%v{}", self.names))
    }

    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        _ = writeln!(self.body, "  {line}");
    }

    pub fn instruction(&mut self, ty: Type, instruction: fmt::Arguments<'_>) -> Val {
        let result = self.fresh(ty);
        self.line(format_args!("{} = {instruction}", result.name));
        result
    }

    /// Ends the function that is being written. `header` is what goes between `define` and its body.
    pub fn define(&mut self, header: &str) {
        self.buffers.clear();
        let entry = std::mem::take(&mut self.entry);
        let body = std::mem::take(&mut self.body);
        _ = writeln!(self.functions, "define {header} #0 {{\n{entry}{body}}}");
    }

    pub fn finish(self) -> String {
        const TAIL: &str = r#"attributes #0 = { nounwind noredzone "min-legal-vector-width"="512" "prefer-vector-width"="512" "probe-stack"="inline-asm" }
!0 = !{}
!1 = !{!"branch_weights", i32 2000, i32 1}
"#;
        self.declarations
            .into_iter()
            .fold(self.functions, |module, line| module + &line + "\n")
            + TAIL
    }

    /// A scalar in every lane, if there are lanes; a vector as it is.
    pub fn splat(&mut self, value: &Val, lanes: Option<usize>) -> Val {
        let None = value.ty.lanes else {
            return value.clone();
        };
        let Some(lanes) = lanes else {
            return value.clone();
        };
        let one = self.insert(&value.ty.element.vector(1).int(0), value, 0);
        self.shuffle(&one, &one, std::iter::repeat_n(0, lanes))
    }

    fn pair(&mut self, a: &Val, b: impl Operand) -> (Val, Val) {
        let b = b.beside(self, a.ty);
        (self.splat(a, b.ty.lanes), self.splat(&b, a.ty.lanes))
    }

    /// `add`, `fmul` and their kin. Here and below, a scalar beside a vector goes with each lane.
    pub fn binary(&mut self, opcode: &str, a: &Val, b: impl Operand) -> Val {
        let (a, b) = self.pair(a, b);
        self.instruction(a.ty, format_args!("{opcode} {a}, {}", b.name))
    }

    pub fn not(&mut self, a: &Val) -> Val {
        self.binary("xor", a, u64::MAX)
    }

    /// Both conditions, where `None` is true.
    pub fn both(&mut self, a: Option<Val>, b: Option<Val>) -> Option<Val> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.binary("and", &a, &b)),
            (a, b) => a.or(b),
        }
    }

    pub fn compare(&mut self, predicate: &str, a: &Val, b: impl Operand) -> Val {
        let (a, b) = self.pair(a, b);
        let opcode = if let Element::Float(_) = a.ty.element {
            "fcmp"
        } else {
            "icmp"
        };
        self.instruction(
            a.ty.of(BOOL),
            format_args!("{opcode} {predicate} {a}, {}", b.name),
        )
    }

    pub fn select(&mut self, condition: &Val, yes: &Val, no: impl Operand) -> Val {
        let yes = self.splat(yes, condition.ty.lanes);
        let (yes, no) = self.pair(&yes, no);
        self.instruction(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, opcode: &str, value: &Val, to: Element) -> Val {
        let ty = value.ty.of(to);
        if ty == value.ty {
            value.clone()
        } else {
            self.instruction(ty, format_args!("{opcode} {value} to {ty}"))
        }
    }

    /// An integer at another width. `extension` is `zext` or `sext`.
    pub fn resize(&mut self, extension: &str, value: &Val, to: Element) -> Val {
        self.cast(
            if to.bits() < value.ty.element.bits() {
                "trunc"
            } else {
                extension
            },
            value,
            to,
        )
    }

    pub fn bitcast(&mut self, value: &Val, ty: Type) -> Val {
        if ty == value.ty {
            value.clone()
        } else {
            self.instruction(ty, format_args!("bitcast {value} to {ty}"))
        }
    }

    /// Calls a function that is defined in the module.
    pub fn call(&mut self, result: Option<Type>, callee: &str, args: &[&Val]) -> Option<Val> {
        self.call_by("", result, callee, args)
    }

    /// Calls an `extern "C"` function of this process.
    pub fn call_host(
        &mut self,
        result: Option<Type>,
        function: *const (),
        args: &[&Val],
    ) -> Option<Val> {
        let callee = format!("inttoptr (i64 {} to ptr)", function.expose_provenance());
        self.call_by(HOST_CONVENTION, result, &callee, args)
    }

    fn call_by(
        &mut self,
        convention: &str,
        result: Option<Type>,
        callee: &str,
        args: &[&Val],
    ) -> Option<Val> {
        let args: Vec<String> = args.iter().map(|arg| arg.to_string()).collect();
        let args = args.join(", ");
        let Some(ty) = result else {
            self.line(format_args!("call {convention}void {callee}({args})"));
            return None;
        };
        Some(self.instruction(ty, format_args!("call {convention}{ty} {callee}({args})")))
    }

    /// Calls an intrinsic by its full name, without the `llvm.`.
    pub fn intrinsic(&mut self, result: Option<Type>, name: &str, args: &[&Val]) -> Option<Val> {
        let types = Vec::from_iter(args.iter().map(|arg| arg.ty.to_string())).join(", ");
        self.declarations.insert(format!(
            "declare {} @llvm.{name}({types})",
            result.map_or("void".into(), |ty| ty.to_string())
        ));
        self.call(result, &format!("@llvm.{name}"), args)
    }

    /// Calls an intrinsic whose result has its first operand's type.
    pub fn function(&mut self, name: &str, args: &[&Val]) -> Val {
        let ty = args[0].ty;
        self.intrinsic(Some(ty), &format!("{name}.{}", ty.suffix()), args)
            .expect("it has a result")
    }

    /// Lanes of `a`, and after them of `b`.
    pub fn shuffle(&mut self, a: &Val, b: &Val, lanes: impl IntoIterator<Item = usize>) -> Val {
        let lanes = Val::ints(WORD, lanes.into_iter().map(|lane| lane as i64));
        self.instruction(
            lanes.ty.of(a.ty.element),
            format_args!("shufflevector {a}, {b}, {lanes}"),
        )
    }

    /// Some lanes of a vector; a scalar as it is.
    pub fn slice(&mut self, value: &Val, start: usize, len: usize) -> Val {
        if value.ty.lanes.is_none_or(|lanes| lanes == len) {
            value.clone()
        } else {
            self.shuffle(value, value, start..start + len)
        }
    }

    /// Joins vectors of one length. Their number is a power of two.
    pub fn concatenate(&mut self, parts: &[Val]) -> Val {
        let (first, second) = parts.split_at(parts.len() / 2);
        if first.is_empty() {
            return second[0].clone();
        }
        let first = self.concatenate(first);
        let second = self.concatenate(second);
        self.shuffle(&first, &second, 0..2 * first.lanes())
    }

    /// One lane of a vector, which it must have; a scalar as it is.
    pub fn extract(&mut self, vector: &Val, lane: impl Operand) -> Val {
        if vector.ty.lanes.is_none() {
            return vector.clone();
        }
        let lane = lane.beside(self, WORD.scalar());
        self.instruction(
            vector.ty.element.scalar(),
            format_args!("extractelement {vector}, {lane}"),
        )
    }

    pub fn insert(&mut self, vector: &Val, value: &Val, lane: usize) -> Val {
        self.instruction(
            vector.ty,
            format_args!("insertelement {vector}, {value}, i32 {lane}"),
        )
    }

    /// A mask as an integer with a bit for each lane.
    pub fn mask_bits(&mut self, mask: &Val) -> Val {
        self.bitcast(mask, Element::Int(mask.lanes() as u32).scalar())
    }

    pub fn any(&mut self, mask: &Val) -> Val {
        let bits = self.mask_bits(mask);
        self.compare("ne", &bits, 0)
    }

    pub fn all(&mut self, mask: &Val) -> Val {
        let missing = self.not(mask);
        let bits = self.mask_bits(&missing);
        self.compare("eq", &bits, 0)
    }

    /// A pointer plus a signed number of bytes.
    pub fn offset(&mut self, pointer: &Val, bytes: impl Operand) -> Val {
        let bytes = bytes.beside(self, LONG.scalar());
        let ty = Type {
            element: Element::Pointer,
            lanes: pointer.ty.lanes.or(bytes.ty.lanes),
        };
        self.instruction(ty, format_args!("getelementptr i8, {pointer}, {bytes}"))
    }

    pub fn load(&mut self, ty: Type, pointer: &Val) -> Val {
        self.instruction(ty, format_args!("load {ty}, {pointer}, align 1"))
    }

    /// A load from memory that does not change while the function runs.
    pub fn load_fixed(&mut self, ty: Type, pointer: &Val) -> Val {
        self.instruction(
            ty,
            format_args!(
                "load {ty}, {pointer}, align {}, !invariant.load !0",
                ty.element.bits() / 8
            ),
        )
    }

    pub fn store(&mut self, pointer: &Val, value: &Val) {
        self.line(format_args!("store {value}, {pointer}, align 1"));
    }

    /// Atomically replaces `old` with `new`, and gives whether it was there.
    pub fn compare_exchange(&mut self, pointer: &Val, old: &Val, new: &Val) -> Val {
        let pair = self.instruction(
            old.ty,
            format_args!(
                "cmpxchg {pointer}, {old}, {new} seq_cst seq_cst, align {}",
                old.ty.bytes()
            ),
        );
        self.instruction(
            BOOL.scalar(),
            format_args!("extractvalue {{ {}, i1 }} {}, 1", old.ty, pair.name),
        )
    }

    /// Writes the lanes in `mask`, and the others back as they were. The load is volatile so that LLVM does not make a
    /// masked store of it, which is slow on some processors and cannot be forwarded to the next load.
    pub fn blend_into(&mut self, pointer: &Val, mask: &Val, values: &Val) {
        let old = self.instruction(
            values.ty,
            format_args!("load volatile {}, {pointer}, align 1", values.ty),
        );
        let new = self.select(mask, values, &old);
        self.store(pointer, &new);
    }

    /// The address of a new variable, which starts as zero.
    pub fn variable(&mut self, ty: Type) -> Val {
        let pointer = self.scratch(ty);
        _ = writeln!(self.entry, "  store {}, {pointer}", ty.int(0));
        pointer
    }

    /// Stack memory for one statement to index into, which later ones use again. Those with another `number` are apart.
    pub fn buffer(&mut self, ty: Type, number: usize) -> Val {
        let buffer = self
            .buffers
            .remove(&(ty, number))
            .unwrap_or_else(|| self.variable(ty));
        self.buffers.entry((ty, number)).or_insert(buffer).clone()
    }

    /// The bytes of the function's buffers.
    pub fn buffer_bytes(&self) -> usize {
        self.buffers.keys().map(|(ty, _)| ty.bytes()).sum()
    }

    /// The address of a variable that is always written before it is read.
    pub fn scratch(&mut self, ty: Type) -> Val {
        let pointer = self.fresh(Element::Pointer.scalar());
        _ = writeln!(
            self.entry,
            "  {} = alloca {ty}, align {}",
            pointer.name,
            ty.bytes().min(64)
        );
        pointer
    }

    pub fn new_block(&mut self) -> Block {
        self.names += 1;
        Block(self.names)
    }

    /// Starts a block, after one that has ended.
    pub fn start(&mut self, block: Block) {
        _ = writeln!(self.body, "b{}:", block.0);
    }

    pub fn jump(&mut self, block: Block) {
        self.line(format_args!("br label %b{}", block.0));
    }

    /// Ends the block with a jump to another, and starts that one.
    pub fn enter(&mut self, block: Block) {
        self.jump(block);
        self.start(block);
    }

    pub fn branch(&mut self, condition: &Val, yes: Block, no: Block, odds: Odds) {
        let weights = if odds == Odds::Likely {
            ", !prof !1"
        } else {
            ""
        };
        self.line(format_args!(
            "br {condition}, label %b{}, label %b{}{weights}",
            yes.0, no.0
        ));
    }

    /// Goes on if the condition holds, and otherwise to a block.
    pub fn unless(&mut self, condition: &Val, otherwise: Block, odds: Odds) {
        let next = self.new_block();
        self.branch(condition, next, otherwise, odds);
        self.start(next);
    }

    pub fn switch(
        &mut self,
        value: &Val,
        default: Block,
        cases: impl IntoIterator<Item = (u32, Block)>,
    ) {
        let cases = String::from_iter(
            cases
                .into_iter()
                .map(|(case, block)| format!(" i32 {case}, label %b{}", block.0)),
        );
        self.line(format_args!(
            "switch {value}, label %b{} [{cases} ]",
            default.0
        ));
    }
}
