//! Appends statements to a program, and simplifies them on the way in.
//!
//! The lowering and every pass write through this builder, so each gets constant folding, value numbering, and the
//! removal of unreachable code and needless jumps. It keeps the program's invariants for them: in particular, a value
//! that is used after its loop has ended is passed through a private variable.

/// Builds an expression of operations: `lane!(b, FAdd(FMul(x, y), 1.0))`. An operand is a name, a literal, another
/// operation, or any Rust expression in braces. A number takes the width of the values beside it.
#[macro_export]
macro_rules! lane {
    ($b:expr, Select($($head:tt $(($($inner:tt)*))?),*)) => {{
        let operands = [$($crate::build::Operand::from(lane!($b, $head $(($($inner)*))?))),*];
        $b.select_operands(operands)
    }};
    ($b:expr, $operation:ident($($head:tt $(($($inner:tt)*))?),*)) => {{
        let operands = [$($crate::build::Operand::from(lane!($b, $head $(($($inner)*))?))),*];
        $b.apply_operands(spirula_ir::scalar::Operation::$operation, operands)
    }};
    ($b:expr, { $value:expr }) => { $value };
    ($b:expr, $value:expr) => { $value };
}

mod control;
mod fold;
mod rounding;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use spirula_ir::scalar::{Operation, Width};

pub use self::rounding::Widths;
use crate::{Access, Backing, Def, Kind, Program, Region, SiteId, Space, Stmt, Value, Values};

/// An operand of [`lane!`].
#[derive(Clone, Copy)]
pub enum Operand {
    Value(Value),
    Int(u64),
    Float(f64),
}

#[macro_export]
macro_rules! operands {
    ($($ty:ty: $variant:ident),*) => {$(
        impl From<$ty> for Operand {
            fn from(operand: $ty) -> Self {
                Self::$variant(operand as _)
            }
        }
    )*};
}
operands!(Value: Value, i32: Int, u32: Int, u64: Int, f64: Float);

/// What the builder remembers of a value.
#[derive(Clone, Copy)]
struct Facts {
    /// The statement that computes it, if that is pure.
    stmt: Option<u32>,
    /// The stretch of code that defines it.
    segment: u32,
    /// No lane's value is greater, as an unsigned number.
    max: u64,
}

pub struct Builder {
    pub program: Program,
    /// Where new statements come from.
    pub site: SiteId,
    /// Set when operands do not fit their operation, which only an invalid module can cause.
    pub ill_formed: bool,
    /// The floats whose sums, products and narrowings round toward zero for now.
    pub toward_zero: Widths,
    facts: Vec<Facts>,
    leaves: FxHashMap<(Width, Def), Value>,
    numbered: FxHashMap<(Kind, Width, Values), Value>,
    control: control::Control,
    /// The store that follows the definition of each value that outlives its loop.
    spills: FxHashMap<Value, Stmt>,
}

impl Builder {
    /// Continues `program`, which has no code and no values yet.
    pub fn new(program: Program) -> Self {
        let (facts, leaves, numbered, control, spills, toward_zero) = Default::default();
        Self {
            program,
            site: SiteId::default(),
            ill_formed: false,
            toward_zero,
            facts,
            leaves,
            numbered,
            control,
            spills,
        }
    }

    pub fn finish(mut self) -> Program {
        if !self.spills.is_empty() {
            for stmt in std::mem::take(&mut self.program.code) {
                let stores = Vec::from_iter(
                    stmt.results
                        .iter()
                        .filter_map(|result| self.spills.remove(result)),
                );
                self.program.code.extend([stmt].into_iter().chain(stores));
            }
        }
        self.program.bounds = self.facts.iter().map(|facts| facts.max).collect();
        self.program
    }

    pub fn width(&self, value: Value) -> Width {
        self.program.width(value)
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        self.program.constant(value)
    }

    /// A value that no statement defines.
    pub fn leaf(&mut self, width: Width, def: Def) -> Value {
        *self.leaves.entry((width, def)).or_insert_with(|| {
            let max = if let Def::Constant(bits) = def {
                bits
            } else {
                width.mask()
            };
            self.facts.push(Facts {
                stmt: None,
                segment: 0,
                max,
            });
            self.program.new_value(width, def)
        })
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.leaf(width, Def::Constant(width.truncate(bits)))
    }

    pub fn word(&mut self, word: u32) -> Value {
        self.constant(Width::W32, word.into())
    }

    pub fn truth(&mut self, truth: bool) -> Value {
        self.constant(Width::Bool, truth.into())
    }

    pub fn float(&mut self, width: Width, value: f64) -> Value {
        self.constant(width, width.round(value))
    }

    fn resolve(&mut self, operands: &[Operand]) -> Values {
        let first = operands.iter().find_map(|operand| {
            if let Operand::Value(value) = operand {
                Some(*value)
            } else {
                None
            }
        });
        let width = first.map_or(Width::W32, |value| self.width(value));
        let resolve = |&operand: &Operand| match operand {
            Operand::Value(value) => value,
            Operand::Int(bits) => self.constant(width, bits),
            Operand::Float(value) => self.float(width, value),
        };
        operands.iter().map(resolve).collect()
    }

    pub fn apply_operands<const N: usize>(
        &mut self,
        operation: Operation,
        operands: [Operand; N],
    ) -> Value {
        let args = self.resolve(&operands);
        self.apply(operation, &args)
    }

    pub fn select_operands(&mut self, [condition, yes, no]: [Operand; 3]) -> Value {
        let condition = self.resolve(&[condition])[0];
        let choices = self.resolve(&[yes, no]);
        self.select(condition, choices[0], choices[1])
    }

    /// An operation that is not a conversion.
    pub fn apply(&mut self, operation: Operation, args: &[Value]) -> Value {
        let from = self.width(args[0]);
        self.compute(
            operation,
            operation.result_width(from).unwrap_or(from),
            args,
        )
    }

    /// An unsigned integer at another width.
    pub fn resize(&mut self, value: Value, to: Width) -> Value {
        self.compute(Operation::UResize, to, &[value])
    }

    /// Any operation, to a result of width `to`.
    pub fn compute(&mut self, operation: Operation, to: Width, args: &[Value]) -> Value {
        let from = self.width(args[0]);
        let bits =
            std::array::from_fn(|n| args.get(n).and_then(|&arg| self.bits(arg)).unwrap_or(0));
        let fits =
            args.len() == operation.arity() && args.iter().all(|&arg| self.width(arg) == from);
        let Some(result) = operation.evaluate(from, to, bits).filter(|_| fits) else {
            return self.give_up(to);
        };
        if let Some(rounded) = self.rounded_toward_zero(operation, to, args) {
            return rounded;
        }
        if args.iter().all(|&arg| self.bits(arg).is_some()) {
            return self.constant(to, result);
        }
        let mut args = Values::from(args);
        let rank = |value: Value| (self.bits(value).is_some(), value);
        if operation.is_commutative() && rank(args[0]) > rank(args[1]) {
            args.swap(0, 1);
        }
        self.fold(operation, to, &args)
            .unwrap_or_else(|| self.value(Kind::Compute(operation), to, &args))
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let width = self.width(yes);
        if self.width(condition) != Width::Bool || self.width(no) != width {
            return self.give_up(width);
        }
        self.fold_select(condition, yes, no)
            .unwrap_or_else(|| self.value(Kind::Select, width, &[condition, yes, no]))
    }

    /// Notes that the operands made no sense, and gives something to go on with.
    pub fn give_up(&mut self, width: Width) -> Value {
        self.ill_formed = true;
        self.constant(width, 0)
    }

    /// A statement with one result.
    pub fn value(&mut self, kind: Kind, width: Width, args: &[Value]) -> Value {
        match kind {
            _ if !self.is_reachable() || self.never_happens(kind, args) => self.constant(width, 0),
            Kind::Taint(_) if self.bits(args[1]) == Some(0) => args[0],
            _ if kind.is_pure() => self.pure(kind, width, args),
            _ => self.define(kind, width, args),
        }
    }

    /// A statement with no result.
    pub fn effect(&mut self, kind: Kind, args: &[Value]) {
        if self.is_reachable() && !self.never_happens(kind, args) {
            self.push(kind, args, &[]);
        }
    }

    /// Any statement but one of control, with a result if it has a `width`.
    pub fn statement(&mut self, kind: Kind, width: Option<Width>, args: &[Value]) -> Option<Value> {
        match (kind, width) {
            (Kind::Compute(operation), Some(to)) => return Some(self.compute(operation, to, args)),
            (Kind::Select, _) => return Some(self.select(args[0], args[1], args[2])),
            (_, Some(width)) => return Some(self.value(kind, width, args)),
            (_, None) => self.effect(kind, args),
        }
        None
    }

    fn never_happens(&self, kind: Kind, args: &[Value]) -> bool {
        match kind {
            Kind::Event(_) => self.bits(args[0]) == Some(0),
            Kind::Demand(_) => self.bits(args[0]).is_some(),
            _ => kind.access().is_some() && self.bits(args[Access::GUARD]) == Some(0),
        }
    }

    fn pure(&mut self, kind: Kind, width: Width, args: &[Value]) -> Value {
        if let Some(bits) = self.table_entry(kind, width, args) {
            return self.constant(width, bits);
        }
        let key = (kind, width, Values::from(args));
        if let Some(&known) = self
            .numbered
            .get(&key)
            .filter(|&&known| self.is_available(known))
        {
            return known;
        }
        let value = self.define(kind, width, args);
        let max = self
            .upper_bound(kind, args)
            .map_or(width.mask(), |max| max.min(width.mask()));
        self.facts[value.index()] = Facts {
            stmt: Some(self.program.code.len() as u32 - 1),
            max,
            ..self.facts[value.index()]
        };
        self.numbered.insert(key, value);
        value
    }

    fn define(&mut self, kind: Kind, width: Width, args: &[Value]) -> Value {
        let value = self.new_value(width);
        self.push(kind, args, &[value]);
        value
    }

    fn new_value(&mut self, width: Width) -> Value {
        self.facts.push(Facts {
            stmt: None,
            segment: self.control.segment(),
            max: width.mask(),
        });
        self.program.new_value(width, Def::Computed)
    }

    fn push(&mut self, kind: Kind, args: &[Value], results: &[Value]) {
        let args = args.iter().map(|&arg| self.reload_if_closed(arg)).collect();
        self.program.code.push(Stmt {
            kind,
            args,
            results: results.into(),
            site: self.site,
        });
    }

    /// A region that the module does not declare.
    pub fn new_region(&mut self, backing: Backing) -> u32 {
        let region = Region {
            backing,
            variable: None,
            layout: None,
            written: false,
            zeroed: true,
            escapes: false,
        };
        self.program.regions.push(region);
        self.program.regions.len() as u32 - 1
    }

    /// A private variable for one scalar, which promotion will turn into values.
    pub fn temporary(&mut self, width: Width) -> Temporary {
        let region = self.new_region(Backing::Private(8));
        Temporary {
            width,
            operands: [self.word(region), self.word(0), self.truth(true)],
        }
    }

    pub fn read(&mut self, temporary: Temporary) -> Value {
        self.value(
            Kind::Load(Access::plain(Space::Private)),
            temporary.width,
            &temporary.operands,
        )
    }

    pub fn write(&mut self, temporary: Temporary, value: Value) {
        let [allocation, index, guard] = temporary.operands;
        let value = if self.width(value) == temporary.width {
            value
        } else {
            self.give_up(temporary.width)
        };
        self.effect(
            Kind::Store(Access::plain(Space::Private)),
            &[allocation, index, guard, value],
        );
    }

    fn reload_if_closed(&mut self, value: Value) -> Value {
        if !self
            .control
            .is_in_closed_loop(self.facts[value.index()].segment)
        {
            return value;
        }
        let width = self.width(value);
        if !self.spills.contains_key(&value) {
            let [allocation, index, guard] = self.temporary(width).operands;
            let kind = Kind::Store(Access::plain(Space::Private));
            let args = smallvec![allocation, index, guard, value];
            self.spills.insert(
                value,
                Stmt {
                    kind,
                    args,
                    results: Values::new(),
                    site: self.site,
                },
            );
        }
        let operands = std::array::from_fn(|n| self.spills[&value].args[n]);
        self.read(Temporary { width, operands })
    }

    /// Whether every lane that gets here has computed `value`, in this iteration of each loop around it.
    fn is_available(&self, value: Value) -> bool {
        self.control.is_available(self.facts[value.index()].segment)
    }
}

/// See [`Builder::temporary`].
#[derive(Clone, Copy, Debug)]
pub struct Temporary {
    width: Width,
    operands: [Value; 3],
}
