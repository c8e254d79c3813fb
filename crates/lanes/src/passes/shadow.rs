//! Tracks undefined values in a checked program, by computing a *shadow* beside each value that may be one.
//!
//! A shadow is 0 where the value is defined, and otherwise the number of its [`Origin`](crate::Origin). Shadows are
//! ordinary values, so they run as vector code, and most fold away. Private and workgroup regions get a shadow region
//! with a word for each granule, which holds the shadow XOR the region's own number, so that zeros mean "unwritten".

use spirula_ir::scalar::{Operation, Width};

use super::rebuild::Copier;
use crate::lane;
use crate::{
    Access, AtomicOp, Backing, Def, Event, Program, Space, Span, Stmt, StmtKind, SubgroupOp, Value,
    Values,
};

struct Instrumenter {
    copier: Copier,
    tainted: Vec<bool>,
    shadows: Vec<Option<Value>>,
    /// The shadow of region `n` is region `n + regions`.
    regions: u32,
    /// The fewest bytes that any access to tracked memory has, or is aligned to.
    granule: u32,
}

fn tracked(kind: StmtKind) -> Option<Access> {
    kind.access()
        .filter(|access| matches!(access.space, Space::Private | Space::Workgroup))
}

pub(super) fn instrument(mut program: Program) -> Program {
    let alignments = program.code.iter().filter_map(|stmt| {
        Some(
            program
                .access_width(stmt.kind.access().and(Some(stmt))?)
                .bytes()
                | tracked(stmt.kind)?.offset,
        )
    });
    let granule = 1 << alignments.fold(4, |all, one| all | one).trailing_zeros();
    let regions = program.regions.len() as u32;
    program.shadows = Some(crate::program::ShadowLayout {
        first_region: regions,
        granule,
    });
    let mut copier = Copier::new(program);
    for region in 0..regions as usize {
        let grown = |size: u32| size.div_ceil(granule) * 4;
        let backing = match copier.b.program.regions[region].backing {
            Backing::Private(size) => Backing::Private(grown(size)),
            Backing::Workgroup(size) => Backing::Workgroup(grown(size)),
            _ => Backing::None,
        };
        let shadow = copier.b.new_region(backing) as usize;
        copier.b.program.regions[shadow].escapes = copier.b.program.regions[region].escapes;
    }
    let tainted = may_be_undefined(&copier);
    let mut this = Instrumenter {
        shadows: vec![None; tainted.len()],
        tainted,
        copier,
        regions,
        granule,
    };
    for value in this.copier.old.values() {
        if let (width, Def::Undefined(origin)) =
            (this.copier.old.width(value), this.copier.old.def(value))
        {
            let zero = this.copier.b.constant(width, 0);
            this.copier.set(&[value], &[zero]);
            this.shadows[value.index()] = Some(this.copier.b.word(origin));
        }
    }
    (0..this.copier.old.code.len()).for_each(|at| this.statement(at));
    this.copier.b.finish()
}

fn may_be_undefined(Copier { old, outline, .. }: &Copier) -> Vec<bool> {
    let mut tainted = Vec::from_iter(
        old.values
            .iter()
            .map(|data| matches!(data.def, Def::Undefined(_))),
    );
    outline.settle(|at, assume_worst| {
        let stmt = &old.code[at];
        let source = matches!(stmt.kind, StmtKind::Taint(_))
            || tracked(stmt.kind).is_some()
            || (assume_worst && stmt.kind == StmtKind::Loop);
        let carries = stmt.kind.access().is_none() && stmt.kind != StmtKind::Loop;
        let mut changed = false;
        for (n, result) in stmt.results.iter().enumerate() {
            let mut inputs = outline
                .incoming(old, at, n)
                .chain(stmt.args.iter().copied().filter(|_| carries));
            let now = source || inputs.any(|input| tainted[input.index()]);
            changed |= now && !std::mem::replace(&mut tainted[result.index()], true);
        }
        changed
    });
    tainted
}

impl Instrumenter {
    fn shadow(&mut self, value: Value) -> Value {
        self.shadows[value.index()].unwrap_or_else(|| self.copier.b.word(0))
    }

    fn statement(&mut self, at: usize) {
        let stmt = self.copier.old.code[at].clone();
        let args = self.copier.args(&stmt);
        let shadows: Values = stmt.args.iter().map(|&arg| self.shadow(arg)).collect();
        let b = &mut self.copier.b;
        b.site = stmt.site;
        let shadow = match stmt.kind {
            StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat => {
                return self.control(at, &stmt, args, &shadows);
            }
            StmtKind::Demand(sink) => {
                let undefined = lane!(b, Ne({ shadows[0] }, 0));
                return b.effect(
                    StmtKind::Event(Event::Undefined(sink)),
                    &[undefined, shadows[0]],
                );
            }
            StmtKind::Taint(origin) => {
                // An operand that is itself undefined is the better explanation.
                let own = lane!(b, Select({ args[1] }, origin, 0));
                let inherited = shadows[0];
                self.shadows[stmt.results[0].index()] =
                    Some(lane!(b, Select(Eq(inherited, 0), own, inherited)));
                return self.copier.set(&stmt.results, &args);
            }
            StmtKind::Clear(region) => {
                b.effect(StmtKind::Clear(region + self.regions), &[]);
                None
            }
            kind if tracked(kind).is_some() => self.memory(&stmt, &args, &shadows),
            _ if stmt
                .results
                .first()
                .is_some_and(|result| self.tainted[result.index()]) =>
            {
                Some(self.carried(&stmt, &args, &shadows))
            }
            _ => None,
        };
        stmt.results
            .first()
            .into_iter()
            .for_each(|result| self.shadows[result.index()] = shadow);
        self.copier.copy(at);
    }

    fn worst(&mut self, shadows: &[Value]) -> Value {
        let none = self.copier.b.word(0);
        shadows.iter().fold(none, |worst, &shadow| {
            lane!(self.copier.b, UMax(worst, shadow))
        })
    }

    /// The shadow of a result that is computed from its operands.
    fn carried(&mut self, stmt: &Stmt, args: &[Value], shadows: &[Value]) -> Value {
        let worst = self.worst(shadows);
        let b = &mut self.copier.b;
        let across = |b: &mut crate::build::Builder, op, args: &[Value]| {
            b.value(StmtKind::Subgroup(op), Width::W32, args)
        };
        match stmt.kind {
            StmtKind::Select => lane!(
                b,
                UMax(
                    { shadows[0] },
                    Select({ args[0] }, { shadows[1] }, { shadows[2] })
                )
            ),
            // A defined zero decides an "and" or an integer product, and all ones an "or".
            StmtKind::Compute(operation @ (Operation::And | Operation::Mul | Operation::Or)) => {
                let [first, second] = [0, 1].map(|n| {
                    let decisive = match (b.width(args[n]), operation) {
                        (Width::Bool, Operation::Or) => args[n],
                        (Width::Bool, _) => lane!(b, Not({ args[n] })),
                        (width, Operation::Or) => lane!(b, Eq({ args[n] }, { width.mask() })),
                        _ => lane!(b, Eq({ args[n] }, 0)),
                    };
                    lane!(b, And(decisive, Eq({ shadows[n] }, 0)))
                });
                lane!(b, Select(Or(first, second), 0, worst))
            }
            StmtKind::Subgroup(SubgroupOp::First) => across(b, SubgroupOp::First, shadows),
            StmtKind::Subgroup(SubgroupOp::Shuffle) => {
                lane!(
                    b,
                    UMax(
                        { across(b, SubgroupOp::Shuffle, &[shadows[0], args[1]]) },
                        { shadows[1] }
                    )
                )
            }
            StmtKind::Subgroup(op) => {
                let span = match op {
                    SubgroupOp::Combine(_, Span::Exclusive(_)) => Span::Exclusive(0),
                    SubgroupOp::Combine(_, span) => span,
                    _ => Span::Cluster(b.program.subgroup_size),
                };
                across(b, SubgroupOp::Combine(Operation::UMax, span), shadows)
            }
            _ => worst,
        }
    }

    /// Does to the shadow region what an access does to its region, and returns the shadow of what it reads.
    fn memory(&mut self, stmt: &Stmt, args: &[Value], shadows: &[Value]) -> Option<Value> {
        let access = tracked(stmt.kind)?;
        let granule = self.granule;
        let allocation = args[Access::ALLOCATION];
        let guard = args[Access::GUARD];
        let granules = self.copier.old.access_width(stmt).bytes() / granule;
        let data = self.worst(&shadows[Access::DATA..]);
        let key = self.key(allocation);
        let b = &mut self.copier.b;
        // A pointer that has been a value has a byte index, and any other steps by whole granules.
        let (index, steps) = match access.scale % granule {
            0 => (args[Access::INDEX], access.scale / granule),
            _ => (
                lane!(
                    b,
                    UDiv(Mul({ args[Access::INDEX] }, { access.scale }), granule)
                ),
                1,
            ),
        };
        let region = lane!(b, Add(allocation, { self.regions }));
        let encoded = lane!(b, Xor(data, key));
        let mut read = b.word(0);
        for n in 0..granules {
            let scale = steps.saturating_mul(4);
            let offset = (access.offset / granule + n).saturating_mul(4);
            let place = Access {
                scale,
                offset,
                ..Access::plain(access.space)
            };
            let old = match stmt.kind {
                StmtKind::Store(_) | StmtKind::Atomic(_, AtomicOp::Store, _) => {
                    b.effect(StmtKind::Store(place), &[region, index, guard, encoded]);
                    continue;
                }
                StmtKind::Atomic(_, op @ AtomicOp::Exchange, order) => b.value(
                    StmtKind::Atomic(place, op, order),
                    Width::W32,
                    &[region, index, guard, encoded],
                ),
                StmtKind::Atomic(..) => {
                    let old = b.value(StmtKind::Load(place), Width::W32, &[region, index, guard]);
                    let spoils = lane!(b, And(guard, Ne(data, 0)));
                    b.effect(StmtKind::Store(place), &[region, index, spoils, encoded]);
                    old
                }
                _ => b.value(StmtKind::Load(place), Width::W32, &[region, index, guard]),
            };
            read = lane!(b, UMax(read, Xor(old, key)));
        }
        Some(lane!(b, Select(guard, read, 0)))
    }

    /// What an allocation's shadows are XORed with: its number, or 0 if its zeros count as written.
    fn key(&mut self, allocation: Value) -> Value {
        let b = &mut self.copier.b;
        let zeroed = |region: &crate::Region| region.zeroed;
        if let Some(known) = b.as_constant(allocation) {
            return if b.program.regions.get(known as usize).is_none_or(zeroed) {
                b.word(0)
            } else {
                allocation
            };
        }
        let regions = (0..self.regions).zip(&b.program.regions);
        let reachable = Vec::from_iter(
            regions
                .filter(|(_, region)| region.escapes && region.zeroed)
                .map(|(n, _)| n),
        );
        reachable.into_iter().fold(allocation, |key, region| {
            lane!(b, Select(Eq(allocation, region), 0, key))
        })
    }

    /// Gives a label or a loop one more parameter for each that may be undefined.
    fn control(&mut self, at: usize, stmt: &Stmt, mut args: Values, shadows: &[Value]) {
        let copier = &mut self.copier;
        let (receiver, skipped) = match (stmt.kind, copier.outline.loop_at(at)) {
            (StmtKind::Jump(label), _) => (copier.outline.label(label).at, 1),
            (StmtKind::Repeat, Some(index)) => (copier.outline.loops[index].start, 0),
            _ => (at, 0),
        };
        let old = copier.old.code[receiver].results.clone();
        let tainted = Vec::from_iter((0..old.len()).filter(|&n| self.tainted[old[n].index()]));
        args.extend(
            tainted
                .iter()
                .filter_map(|&n| shadows.get(n + skipped).copied()),
        );
        let parameters = match stmt.kind {
            StmtKind::Jump(label) => {
                let label = copier.label(label);
                return copier.b.jump_if(args[0], label, &args[1..]);
            }
            StmtKind::Label(label) => {
                let label = copier.label(label);
                let widths = [copier.widths(&old), vec![Width::W32; tainted.len()]].concat();
                copier.b.place(label, &widths)
            }
            StmtKind::Loop => copier.b.start_loop(&args),
            _ => return copier.b.repeat(&args),
        };
        copier.set(&old, &parameters);
        tainted
            .iter()
            .zip(&parameters[old.len()..])
            .for_each(|(&n, &shadow)| self.shadows[old[n].index()] = Some(shadow));
    }
}
