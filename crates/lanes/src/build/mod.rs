//! Appends statements to a program, and simplifies them on the way in.
//!
//! The lowering and most passes write through the [`Builder`], so each gets constant folding, value
//! numbering, and the removal of unreachable code and needless jumps. The builder also keeps the
//! program's invariants for them. In particular, a value that is used after its loop has ended is
//! passed through a private variable, which promotion later turns into parameters.

mod control;
mod fold;
mod macros;
mod rounding;
mod tables;

use rustc_hash::FxHashMap;
pub use spirula_ir::scalar::Operation;
use spirula_ir::scalar::Width;
use spirula_spec::ExecutionModel;

pub use self::macros::Operand;
pub use self::rounding::{MagnitudeChange, Widths};
use crate::analysis::bounds;
use crate::operands::{Address, Select, Taint};
use crate::program::ValueData;
use crate::{Access, Backing, Def, Kernel, Program, SiteId, Space, Stmt, StmtKind, Value, Values};

/// What must be known of a program before its first statement is built.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// Its stage.
    pub model: ExecutionModel,
    /// The workgroup's size along each axis.
    pub workgroup_size: [u32; 3],
    /// The invocations in a full subgroup.
    pub subgroup_size: u32,
    /// Whether it is for an observer.
    pub checked: bool,
    /// Whether the module declares the Vulkan memory model.
    pub vulkan_memory_model: bool,
}

/// What the builder remembers of a value.
#[derive(Clone, Copy)]
struct ValueFacts {
    /// The position of the statement that computes it, if that is pure.
    position: Option<u32>,
    /// The basic block that defines it.
    block: u32,
}

/// The key of value numbering: two pure statements that agree in these have the same result.
#[derive(PartialEq, Eq, Hash)]
struct Expression {
    kind: StmtKind,
    width: Width,
    args: Values,
}

/// A private variable that holds one scalar. See [`Builder::temporary`].
#[derive(Clone, Copy, Debug)]
pub struct Temporary {
    width: Width,
    address: Address,
}

/// Builds a [`Program`], one statement after another.
pub struct Builder {
    /// Where new statements come from.
    pub site: SiteId,
    /// Set when operands do not fit their operation, which only an invalid module can cause.
    pub ill_formed: bool,
    /// The widths of the floats whose sums, products and narrowings round toward zero for now.
    pub toward_zero: Widths,
    program: Program,
    facts: Vec<ValueFacts>,
    /// The constants and the undefined values, each of which is made once.
    leaves: FxHashMap<ValueData, Value>,
    /// The latest value of each pure expression.
    expressions: FxHashMap<Expression, Value>,
    control: control::Control,
    /// For each value that is used after its loop, the store that is to follow its definition.
    spills: FxHashMap<Value, Stmt>,
}

impl Builder {
    /// Starts a program, whose only region is the null allocation.
    pub fn new(header: Header) -> Self {
        let mut builder = Self::resume(Program {
            model: Some(header.model),
            workgroup_size: header.workgroup_size,
            subgroup_size: header.subgroup_size,
            checked: header.checked,
            vulkan_memory_model: header.vulkan_memory_model,
            kernel: (header.model == ExecutionModel::Kernel).then(Kernel::default),
            ..Program::default()
        });
        builder.new_region(Backing::None);
        builder
    }

    /// Starts the code of `program`, which has its tables but no statements, values, bounds or
    /// labels.
    pub(crate) fn resume(program: Program) -> Self {
        Self {
            site: SiteId::default(),
            ill_formed: false,
            toward_zero: Widths::default(),
            program,
            facts: Vec::new(),
            leaves: FxHashMap::default(),
            expressions: FxHashMap::default(),
            control: control::Control::default(),
            spills: FxHashMap::default(),
        }
    }

    /// The program, whose loops must all have ended.
    pub fn finish(mut self) -> Program {
        if !self.spills.is_empty() {
            for stmt in std::mem::take(&mut self.program.code) {
                let results = stmt.results.clone();
                let stores = results.iter().filter_map(|value| self.spills.remove(value));
                self.program.code.push(stmt);
                self.program.code.extend(stores);
            }
        }

        self.program
    }

    /// The program so far.
    #[inline]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// A value's width.
    pub fn width(&self, value: Value) -> Width {
        self.program.width(value)
    }

    /// A value's bits, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.program.constant(value)
    }

    /// A value that no statement defines: a constant, or an undefined value.
    pub(crate) fn leaf(&mut self, width: Width, def: Def) -> Value {
        let entry = self.leaves.entry(ValueData { width, def });
        *entry.or_insert_with(|| {
            let upper_bound = match def {
                Def::Constant(bits) => bits,
                Def::Undefined(_) | Def::Computed => width.mask(),
            };
            self.facts.push(ValueFacts {
                position: None,
                block: 0,
            });
            self.program.bounds.push(upper_bound);
            self.program.new_value(width, def)
        })
    }

    /// A zero that counts as never written, and has the [origin](Self::add_origin) with this
    /// number. Only a checked program may have one.
    pub fn undefined(&mut self, width: Width, origin: u32) -> Value {
        self.leaf(width, Def::Undefined(origin))
    }

    /// A constant with as many of these bits as fit.
    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.leaf(width, Def::Constant(width.truncate(bits)))
    }

    /// A 32-bit constant.
    pub fn word(&mut self, word: u32) -> Value {
        self.constant(Width::W32, word.into())
    }

    /// A boolean constant.
    pub fn boolean(&mut self, is_true: bool) -> Value {
        self.constant(Width::Bool, is_true.into())
    }

    /// The float of this width that is nearest to `number`.
    pub fn float(&mut self, width: Width, number: f64) -> Value {
        self.constant(width, width.round(number))
    }

    /// An operation that is not a conversion, so that the result's width follows from the operands.
    pub fn apply(&mut self, operation: Operation, args: &[Value]) -> Value {
        let from = self.width(args[0]);
        let to = operation.result_width(from).unwrap_or(from);
        self.compute(operation, to, args)
    }

    /// An unsigned integer at another width.
    pub fn resize(&mut self, value: Value, to: Width) -> Value {
        self.compute(Operation::UResize, to, &[value])
    }

    /// Any operation, with a result of width `to`.
    pub fn compute(&mut self, operation: Operation, to: Width, args: &[Value]) -> Value {
        let from = self.width(args[0]);
        if args.len() != operation.arity() || args.iter().any(|&arg| self.width(arg) != from) {
            return self.give_up(to);
        }
        // One evaluation, with zeros for what is not constant, both tests that the operation exists
        // at these widths and gives the result if everything is constant.
        let bits = std::array::from_fn(|n| {
            let constant = args.get(n).and_then(|&arg| self.as_constant(arg));
            constant.unwrap_or(0)
        });
        let Some(result) = operation.evaluate(from, to, bits) else {
            return self.give_up(to);
        };
        if let Some(rounded) = self.rounded_toward_zero(operation, to, args) {
            return rounded;
        }
        if args.iter().all(|&arg| self.as_constant(arg).is_some()) {
            return self.constant(to, result);
        }
        // In the canonical order a constant comes last, and an older value before a newer one.
        let mut args = Values::from(args);
        let rank = |value: Value| (self.as_constant(value).is_some(), value);
        if operation.is_commutative() && rank(args[0]) > rank(args[1]) {
            args.swap(0, 1);
        }
        self.fold(operation, to, &args)
            .unwrap_or_else(|| self.value(StmtKind::Compute(operation), to, &args))
    }

    /// A choice between two values of one width.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let width = self.width(if_true);
        if self.width(condition) != Width::Bool || self.width(if_false) != width {
            return self.give_up(width);
        }
        let operands = Select {
            condition,
            if_true,
            if_false,
        };
        self.fold_select(operands)
            .unwrap_or_else(|| self.value(StmtKind::Select, width, &operands.values()))
    }

    /// Notes that the program is [ill-formed](Self::ill_formed), and gives a zero to go on with.
    pub fn give_up(&mut self, width: Width) -> Value {
        self.ill_formed = true;
        self.constant(width, 0)
    }

    /// A statement with one result. Use [`Self::compute`] and [`Self::select`] for those kinds.
    pub fn value(&mut self, kind: StmtKind, width: Width, args: &[Value]) -> Value {
        if !self.is_reachable() || self.never_happens(kind, args) {
            return self.constant(width, 0);
        }
        if let StmtKind::Taint(_) = kind {
            let taint = Taint::read(|position| args[position]);
            if self.as_constant(taint.condition) == Some(0) {
                return taint.value;
            }
        }
        if kind.is_pure() {
            self.pure_value(kind, width, args)
        } else {
            self.define(kind, width, args)
        }
    }

    /// A statement with no result.
    pub fn effect(&mut self, kind: StmtKind, args: &[Value]) {
        if self.is_reachable() && !self.never_happens(kind, args) {
            self.push(kind, args, &[]);
        }
    }

    /// A load of a scalar of this width.
    pub fn load(&mut self, access: Access, address: Address, width: Width) -> Value {
        self.value(StmtKind::Load(access), width, &address.values())
    }

    /// A store of a scalar.
    pub fn store(&mut self, access: Access, address: Address, data: Value) {
        self.effect(StmtKind::Store(access), &address.storing(data).values());
    }

    /// Any statement but one of control. It has a result if it is given a `width`.
    pub fn statement(
        &mut self,
        kind: StmtKind,
        width: Option<Width>,
        args: &[Value],
    ) -> Option<Value> {
        let Some(width) = width else {
            self.effect(kind, args);
            return None;
        };
        Some(match kind {
            StmtKind::Compute(operation) => self.compute(operation, width, args),
            StmtKind::Select => {
                let operands = Select::read(|position| args[position]);
                self.select(operands.condition, operands.if_true, operands.if_false)
            }
            _ => self.value(kind, width, args),
        })
    }

    /// Whether constant operands show that the statement does nothing in any lane.
    fn never_happens(&self, kind: StmtKind, args: &[Value]) -> bool {
        match kind {
            StmtKind::Event(_) => self.as_constant(args[0]) == Some(0),
            StmtKind::Demand(_) => self.as_constant(args[0]).is_some(),
            _ => kind.access().is_some() && self.as_constant(args[Access::GUARD]) == Some(0),
        }
    }

    /// The result of a pure statement, which is only appended if no earlier one will do.
    fn pure_value(&mut self, kind: StmtKind, width: Width, args: &[Value]) -> Value {
        if let Some(bits) = self.table_entry(kind, width, args) {
            return self.constant(width, bits);
        }
        let expression = Expression {
            kind,
            width,
            args: args.into(),
        };
        if let Some(&earlier) = self.expressions.get(&expression)
            && self.is_available(earlier)
        {
            return earlier;
        }
        let value = self.define(kind, width, args);
        self.facts[value.index()].position = Some(self.program.code.len() as u32 - 1);
        self.program.bounds[value.index()] = bounds::of_result(&self.program, kind, width, args);
        self.expressions.insert(expression, value);
        value
    }

    fn define(&mut self, kind: StmtKind, width: Width, args: &[Value]) -> Value {
        let value = self.new_value(width);
        self.push(kind, args, &[value]);
        value
    }

    fn new_value(&mut self, width: Width) -> Value {
        self.facts.push(ValueFacts {
            position: None,
            block: self.control.current_block(),
        });
        self.program.bounds.push(width.mask());
        self.program.new_value(width, Def::Computed)
    }

    fn push(&mut self, kind: StmtKind, args: &[Value], results: &[Value]) {
        let args = args.iter().map(|&arg| self.reload_if_closed(arg)).collect();
        self.program.code.push(Stmt {
            kind,
            args,
            results: results.into(),
            site: self.site,
        });
    }

    /// A private variable for one scalar, which starts as zero. Promotion turns it into values, so
    /// it costs nothing, and it spares the caller from passing a value through labels and loops.
    pub fn temporary(&mut self, width: Width) -> Temporary {
        let region = self.new_region(Backing::Private(8));
        let address = Address {
            allocation: self.word(region),
            index: self.word(0),
            guard: self.boolean(true),
        };
        Temporary { width, address }
    }

    /// What a temporary holds.
    pub fn read(&mut self, temporary: Temporary) -> Value {
        self.load(
            Access::plain(Space::Private),
            temporary.address,
            temporary.width,
        )
    }

    /// Gives a temporary a value of its width.
    pub fn write(&mut self, temporary: Temporary, mut value: Value) {
        if self.width(value) != temporary.width {
            value = self.give_up(temporary.width);
        }
        self.store(Access::plain(Space::Private), temporary.address, value);
    }

    /// `value` itself, or a copy that has been through memory if its loop has ended. Lanes leave a
    /// loop in different iterations, and each must see the value from its own last one.
    fn reload_if_closed(&mut self, value: Value) -> Value {
        let block = self.facts[value.index()].block;
        if !self.control.is_in_closed_loop(block) {
            return value;
        }
        let width = self.width(value);
        if !self.spills.contains_key(&value) {
            let store = Stmt {
                kind: StmtKind::Store(Access::plain(Space::Private)),
                args: self.temporary(width).address.storing(value).values(),
                results: Values::new(),
                site: self.site,
            };
            self.spills.insert(value, store);
        }
        let address = self.spills[&value].address();
        self.read(Temporary { width, address })
    }

    /// Whether every lane that gets here has computed `value`, in this iteration of each loop.
    fn is_available(&self, value: Value) -> bool {
        self.control.is_available(self.facts[value.index()].block)
    }
}
