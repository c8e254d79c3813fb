//! Tracks undefined values in a checked program, by computing a *shadow* beside each value that may
//! be one, much as MemorySanitizer does with origin tracking.
//!
//! A shadow is 0 where the value is defined, and otherwise the number of its
//! [`Origin`](crate::Origin). Shadows are ordinary values, so they run as vector code, and most
//! fold away. A [`StmtKind::Demand`] becomes an event for the lanes whose shadow is not 0.
//!
//! Each private and workgroup region gets a shadow region, with one word for each *granule* of its
//! bytes. The word holds the shadow XOR a key, which is the region's own allocation. So the zeros
//! that a shadow region starts with decode to "this variable was never written", and need no code
//! to set them. The key of a region whose first zeros count as written is 0.

use spirula_ir::scalar::{Operation, Width};

use super::copier::Copier;
use crate::analysis::Outline;
use crate::build::Builder;
use crate::operands::{Address, Select, Shuffle, Taint, Undefined};
use crate::program::ShadowLayout;
use crate::{
    Access, AtomicOp, Backing, Def, Event, Program, Space, Span, Stmt, StmtKind, SubgroupOp, Value,
    Values, lane,
};

/// The bytes of one shadow in memory.
const SHADOW_BYTES: u32 = 4;

pub(super) fn run(program: &mut Program) {
    let layout = ShadowLayout {
        first_region: program.regions.len() as u32,
        granule: granule(program),
    };
    program.shadows = Some(layout);
    let copier = Copier::new(program);
    let mut instrumenter = Instrumenter {
        may_be_undefined: may_be_undefined(&copier.old, &copier.outline),
        shadows: vec![None; copier.old.values.len()],
        copier,
        layout,
    };
    instrumenter.add_shadow_regions();
    instrumenter.replace_undefined_values();
    for position in 0..instrumenter.copier.old.code.len() {
        instrumenter.statement(position);
    }
    *program = instrumenter.copier.builder.finish();
}

/// A statement's access, if it is to memory that has shadows.
fn shadowed_access(kind: StmtKind) -> Option<Access> {
    kind.access()
        .filter(|access| matches!(access.space, Space::Private | Space::Workgroup))
}

/// The greatest of 1, 2 and 4 bytes that divides the size and the offset of every shadowed access.
fn granule(program: &Program) -> u32 {
    let mut bits = 4;
    for stmt in &program.code {
        if let Some(access) = shadowed_access(stmt.kind) {
            bits |= program.access_width(stmt).bytes() | access.offset;
        }
    }
    1 << bits.trailing_zeros()
}

/// For each value, whether it needs a shadow.
fn may_be_undefined(program: &Program, outline: &Outline) -> Vec<bool> {
    let is_undefined = |value| matches!(program.def(value), Def::Undefined(_));
    let mut tainted: Vec<bool> = program.values().map(is_undefined).collect();
    outline.fixed_point(|position, widen| {
        let stmt = &program.code[position];
        let is_source = matches!(stmt.kind, StmtKind::Taint(_))
            || shadowed_access(stmt.kind).is_some()
            || (widen && stmt.kind == StmtKind::Loop);
        // What is read from a buffer is defined. An undefined address has its own report.
        let operands = match stmt.kind.access() {
            Some(_) => &[],
            None => &stmt.args[..stmt.first_passed()],
        };
        let mut changed = false;
        for (index, result) in stmt.results.iter().enumerate() {
            let incoming = outline.incoming(program, position, index);
            let mut inputs = incoming.chain(operands.iter().copied());
            if !tainted[result.index()] && (is_source || inputs.any(|input| tainted[input.index()]))
            {
                tainted[result.index()] = true;
                changed = true;
            }
        }
        changed
    });
    tainted
}

struct Instrumenter {
    copier: Copier,
    layout: ShadowLayout,
    /// For each old value, whether it needs a shadow.
    may_be_undefined: Vec<bool>,
    /// For each old value, its shadow, unless that is always 0.
    shadows: Vec<Option<Value>>,
}

impl Instrumenter {
    fn add_shadow_regions(&mut self) {
        let builder = &mut self.copier.builder;
        let granule = self.layout.granule;
        // The limits on memory are checked after the passes, which may yet remove the region. A
        // size that saturates is far over them.
        let shadow_size = |size: u32| size.div_ceil(granule).saturating_mul(SHADOW_BYTES);
        for index in 0..self.layout.first_region as usize {
            let region = &builder.program().regions[index];
            let escapes = region.escapes;
            let backing = match region.backing {
                Backing::Private(size) => Backing::Private(shadow_size(size)),
                Backing::Workgroup(size) => Backing::Workgroup(shadow_size(size)),
                _ => Backing::None,
            };
            let shadow = builder.new_region(backing);
            builder.region_mut(shadow).escapes = escapes;
        }
    }

    /// Makes each [`Def::Undefined`] a plain zero, with its origin for a shadow.
    fn replace_undefined_values(&mut self) {
        let copier = &mut self.copier;
        for value in copier.old.values() {
            if let Def::Undefined(origin) = copier.old.def(value) {
                let zero = copier.builder.constant(copier.old.width(value), 0);
                copier.bind(&[value], &[zero]);
                self.shadows[value.index()] = Some(copier.builder.word(origin));
            }
        }
    }

    fn shadow(&mut self, old: Value) -> Value {
        self.shadows[old.index()].unwrap_or_else(|| self.copier.builder.word(0))
    }

    /// Copies an old statement, after the code that computes its shadow.
    fn statement(&mut self, position: usize) {
        let stmt = self.copier.old.code[position].clone();
        let args = self.copier.args(&stmt);
        let shadows: Values = stmt.args.iter().map(|&arg| self.shadow(arg)).collect();
        let result = stmt.results.first().copied();
        let needs_shadow = result.is_some_and(|result| self.may_be_undefined[result.index()]);
        let builder = &mut self.copier.builder;
        builder.site = stmt.site;
        let shadow = match stmt.kind {
            kind if kind.is_control() => return self.control(position, &stmt, args, &shadows),
            StmtKind::Demand(sink) => {
                let origin = shadows[0];
                let condition = lane!(builder, Ne(origin, 0));
                let operands = Undefined { condition, origin }.values();
                return builder.effect(StmtKind::Event(Event::Undefined(sink)), &operands);
            }
            StmtKind::Taint(origin) => {
                let taint = Taint::read(|n| args[n]);
                let own = lane!(builder, Select({ taint.condition }, origin, 0));
                // An operand that is itself undefined is the better explanation.
                let inherited = Taint::read(|n| shadows[n]).value;
                let shadow = lane!(builder, Select(Eq(inherited, 0), own, inherited));
                self.shadows[stmt.results[0].index()] = Some(shadow);
                return self.copier.bind(&stmt.results, &[taint.value]);
            }
            StmtKind::Clear(region) => {
                builder.effect(StmtKind::Clear(self.layout.first_region + region), &[]);
                None
            }
            kind if shadowed_access(kind).is_some() => self.shadow_access(&stmt, &args, &shadows),
            kind if needs_shadow => Some(propagate(builder, kind, &args, &shadows)),
            _ => None,
        };
        if let Some(result) = result {
            self.shadows[result.index()] = shadow;
        }
        self.copier.copy(position);
    }

    /// Does to the shadow region what an access does to its region, and returns the shadow of what
    /// the access reads.
    fn shadow_access(&mut self, stmt: &Stmt, args: &[Value], shadows: &[Value]) -> Option<Value> {
        let access = shadowed_access(stmt.kind)?;
        let granule = self.layout.granule;
        let granule_count = self.copier.old.access_width(stmt).bytes() / granule;
        let Address {
            allocation,
            mut index,
            guard,
        } = Address::read(|n| args[n]);
        let data_shadow = any_origin(&mut self.copier.builder, &shadows[Access::DATA..]);
        let key = self.key(allocation);
        let builder = &mut self.copier.builder;

        // A pointer that has been a value has a byte index. Any other steps by whole granules.
        let mut granules_per_step = access.scale / granule;
        if !access.scale.is_multiple_of(granule) {
            index = lane!(builder, UDiv(Mul(index, { access.scale }), granule));
            granules_per_step = 1;
        }
        let address = Address {
            allocation: lane!(builder, Add(allocation, { self.layout.first_region })),
            index,
            guard,
        };
        let encoded = lane!(builder, Xor(data_shadow, key));

        let mut loaded_shadow = builder.word(0);
        for n in 0..granule_count {
            // What saturates was out of bounds, and stays so.
            let first_granule = (access.offset / granule).saturating_add(n);
            let word = Access {
                scale: granules_per_step.saturating_mul(SHADOW_BYTES),
                offset: first_granule.saturating_mul(SHADOW_BYTES),
                ..Access::plain(access.space)
            };
            let old = match stmt.kind {
                StmtKind::Store(_) | StmtKind::Atomic(_, AtomicOp::Store, _) => {
                    builder.store(word, address, encoded);
                    continue;
                }
                StmtKind::Atomic(_, AtomicOp::Exchange, semantics) => {
                    let exchange = StmtKind::Atomic(word, AtomicOp::Exchange, semantics);
                    builder.value(exchange, Width::W32, &address.storing(encoded).values())
                }
                // Combining with undefined data spoils the memory, and defined data repairs
                // nothing.
                StmtKind::Atomic(..) => {
                    let old = builder.load(word, address, Width::W32);
                    let guard = lane!(builder, And(guard, Ne(data_shadow, 0)));
                    builder.store(word, Address { guard, ..address }, encoded);
                    old
                }
                _ => builder.load(word, address, Width::W32),
            };
            loaded_shadow = lane!(builder, UMax(loaded_shadow, Xor(old, key)));
        }
        Some(lane!(builder, Select(guard, loaded_shadow, 0)))
    }

    /// What an allocation's shadows are XORed with in memory.
    fn key(&mut self, allocation: Value) -> Value {
        let builder = &mut self.copier.builder;
        if let Some(index) = builder.as_constant(allocation) {
            let region = builder.program().regions.get(index as usize);
            let is_zeroed = region.is_none_or(|region| region.zeroed);
            return if is_zeroed {
                builder.word(0)
            } else {
                allocation
            };
        }
        let mut key = allocation;
        for index in 0..self.layout.first_region {
            let region = &builder.program().regions[index as usize];
            if region.escapes && region.zeroed {
                key = lane!(builder, Select(Eq(allocation, index), 0, key));
            }
        }
        key
    }

    /// Copies a statement of control. A label or a loop gets one more parameter, for the shadow,
    /// for each of its own that may be undefined.
    fn control(&mut self, position: usize, stmt: &Stmt, mut args: Values, shadows: &[Value]) {
        let copier = &mut self.copier;
        let receiver = copier.outline.receiver(&copier.old, position);
        let old = copier.old.code[receiver.unwrap_or(position)]
            .results
            .clone();
        let shadowed: Vec<usize> = (0..old.len())
            .filter(|&index| self.may_be_undefined[old[index].index()])
            .collect();
        if receiver.is_some() {
            let passed_shadows = &shadows[stmt.first_passed()..];
            args.extend(shadowed.iter().map(|&index| passed_shadows[index]));
        }
        let parameters = match stmt.kind {
            StmtKind::Jump(label) => return copier.jump(label, &args),
            StmtKind::Label(label) => {
                let label = copier.label(label);
                let mut widths = copier.widths(&old);
                widths.resize(old.len() + shadowed.len(), Width::W32);
                copier.builder.place(label, &widths)
            }
            StmtKind::Loop => copier.builder.start_loop(&args),
            _ => return copier.builder.repeat(&args),
        };
        copier.bind(&old, &parameters);
        for (&index, &shadow) in shadowed.iter().zip(&parameters[old.len()..]) {
            self.shadows[old[index].index()] = Some(shadow);
        }
    }
}

/// One of the origins among `shadows`, or 0 if all are 0.
fn any_origin(builder: &mut Builder, shadows: &[Value]) -> Value {
    let mut origin = builder.word(0);
    for &shadow in shadows {
        origin = lane!(builder, UMax(origin, shadow));
    }
    origin
}

/// The shadow of a result that is computed from its operands.
fn propagate(builder: &mut Builder, kind: StmtKind, args: &[Value], shadows: &[Value]) -> Value {
    let any = any_origin(builder, shadows);
    match kind {
        StmtKind::Select => {
            let condition = Select::read(|n| args[n]).condition;
            let shadows = Select::read(|n| shadows[n]);
            let chosen = builder.select(condition, shadows.if_true, shadows.if_false);
            lane!(builder, UMax({ shadows.condition }, chosen))
        }
        // `0 & x`, `0 * x` and `!0 | x` are defined whatever `x` is.
        StmtKind::Compute(operation @ (Operation::And | Operation::Mul | Operation::Or)) => {
            let [left_decides, right_decides] = [0, 1].map(|n| {
                let absorbs = is_absorbing(builder, operation, args[n]);
                lane!(builder, And(absorbs, Eq({ shadows[n] }, 0)))
            });
            lane!(builder, Select(Or(left_decides, right_decides), 0, any))
        }
        StmtKind::Subgroup(op) => propagate_across_lanes(builder, op, args, shadows),
        _ => any,
    }
}

/// Whether `operand` alone decides the result of an `And`, a `Mul` or an `Or`.
fn is_absorbing(builder: &mut Builder, operation: Operation, operand: Value) -> Value {
    match (builder.width(operand), operation) {
        (Width::Bool, Operation::Or) => operand,
        (Width::Bool, _) => lane!(builder, Not(operand)),
        (width, Operation::Or) => lane!(builder, Eq(operand, { width.mask() })),
        _ => lane!(builder, Eq(operand, 0)),
    }
}

/// The shadow of a subgroup operation's result, which comes from the lanes that the result does.
fn propagate_across_lanes(
    builder: &mut Builder,
    op: SubgroupOp,
    args: &[Value],
    shadows: &[Value],
) -> Value {
    let span = match op {
        SubgroupOp::First => return builder.value(StmtKind::Subgroup(op), Width::W32, shadows),
        SubgroupOp::Shuffle => {
            let shadows = Shuffle::read(|n| shadows[n]);
            let operands = Shuffle {
                value: shadows.value,
                source_lane: Shuffle::read(|n| args[n]).source_lane,
            };
            let moved = builder.value(StmtKind::Subgroup(op), Width::W32, &operands.values());
            return lane!(builder, UMax(moved, { shadows.source_lane }));
        }
        SubgroupOp::Combine(_, Span::Exclusive(_)) => Span::Exclusive(0),
        SubgroupOp::Combine(_, span) => span,
        SubgroupOp::Ballot(_) => Span::Cluster(builder.program().subgroup_size),
    };
    let any_in_span = SubgroupOp::Combine(Operation::UMax, span);
    builder.value(StmtKind::Subgroup(any_in_span), Width::W32, shadows)
}
