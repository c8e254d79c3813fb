//! Applies the algebraic rules: binds a pattern to an instruction, and builds what replaces it.
//!
//! A rule holds for each component, so it serves scalars and vectors of every width. The operands of a commutative
//! operation match in either order.

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::scalar::{self, Width};
use spirula_ir::{Constant, InstId, Scalar, ScalarKind};
use spirula_spec::{Decoration, FPFastMathMode, Op};

use super::{Rewrite, Words};
use crate::context::Context;

/// A pattern has at most two commutative operations, and so this many orders of operands.
const ORDERS: u32 = 4;

#[derive(Clone, Copy)]
pub(super) enum Term {
    /// Any value, by its number in the rule.
    Any(usize),
    /// Any constant, likewise.
    Constant(usize),
    /// An integer or a float with this value in every component.
    Number(f64),
    Truth(bool),
    /// In a replacement, a constant with the type of the pattern's first.
    Computed(fn(Facts) -> u64),
    Apply(Op, &'static [Term]),
}

/// What a guard and a computed constant know of one component.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// The width of the result.
    pub width: Width,
    /// The bits of the pattern's constants.
    pub constants: [u64; 3],
    /// What the instruction's `FPFastMathMode` allows.
    pub liberties: FPFastMathMode,
}

pub(super) struct Rule {
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the tests name a rule that fails")
    )]
    pub name: &'static str,
    pub op: Op,
    pub operands: &'static [Term],
    pub guard: fn(Facts) -> bool,
    pub replacement: Term,
}

/// The bits of a whole number or a float in a type.
pub(super) fn number_bits(scalar: Scalar, number: f64) -> u64 {
    match scalar.kind {
        ScalarKind::Float => scalar.width.round(number),
        _ => scalar.width.truncate(number as i64 as u64),
    }
}

#[derive(Default)]
struct Binding {
    values: [Option<Id>; 3],
    constants: [Option<Id>; 3],
    /// A bit for each commutative operation that is still to be met, which says whether to swap its operands.
    swaps: u32,
    /// How many have been met.
    commutative: u32,
    /// Whether an inner operation lacks `RelaxedPrecision`.
    is_precise: bool,
    /// The `FPFastMathMode` of the outermost operation.
    mode: Option<u32>,
}

pub(super) fn apply_first(
    cx: &mut Context<'_>,
    inst: InstId,
    rules: &[Rule],
) -> Result<Option<Rewrite>> {
    if rules.is_empty() {
        return Ok(None);
    }
    let op = cx.op(inst);
    let mut operands = cx
        .inst(inst)
        .arguments()
        .iter()
        .map(|&word| Id::new(word).map_or(Op::Nop, |id| cx.op_of(id)));
    let made_by = [(); 3].map(|()| operands.next().unwrap_or(Op::Nop));
    let has_constant = made_by.iter().any(|op| op.is_constant());
    let has_twins = matches!(cx.inst(inst).arguments(), [.., a, b] if a == b);
    // Most rules fail on the opcodes of the operands, in whatever order.
    let may_match = |rule: &&Rule| {
        let is_there = |term: &Term| match term {
            Term::Any(_) => true,
            Term::Apply(op, _) => made_by.contains(op),
            _ => has_constant,
        };
        rule.op == op
            && rule.operands.iter().all(is_there)
            && (has_twins || !matches!(rule.operands, [Term::Any(0), Term::Any(0)]))
    };
    for rule in rules.iter().filter(may_match) {
        let mut swaps = 0;
        let mut orders = 1;
        while swaps < orders {
            let mut binding = Binding {
                swaps,
                mode: fast_math_mode(cx, cx.id(inst)),
                ..Binding::default()
            };
            if binding.operands(cx, inst, rule.operands)
                && let Some(rewrite) = binding.replace(cx, inst, rule)?
            {
                return Ok(Some(rewrite));
            }
            (swaps, orders) = (swaps + 1, orders.max(1 << binding.commutative).min(ORDERS));
        }
    }
    Ok(None)
}

fn fast_math_mode(cx: &Context<'_>, id: Id) -> Option<u32> {
    if cx.annotations(id).is_empty() {
        None
    } else {
        cx.decoration_value(id, Decoration::FPFastMathMode)
    }
}

fn component(cx: &Context<'_>, id: Id, index: u32) -> Option<u64> {
    let value = cx.constants.get(id)?;
    value.part(index).unwrap_or(value).bits()
}

impl Binding {
    fn operands(&mut self, cx: &Context<'_>, inst: InstId, terms: &[Term]) -> bool {
        let mut swap = 0;
        if terms.len() == 2
            && scalar::of_opcode(cx.op(inst)).is_some_and(|it| it.0.is_commutative())
        {
            (swap, self.swaps, self.commutative) = (
                self.swaps as usize & 1,
                self.swaps >> 1,
                self.commutative + 1,
            );
        }
        let words = cx.inst(inst).arguments();
        let operand = |index: usize| words.get(index ^ swap).and_then(|&word| Id::new(word));
        terms
            .iter()
            .enumerate()
            .all(|(index, term)| operand(index).is_some_and(|id| self.term(cx, id, term)))
    }

    fn term(&mut self, cx: &Context<'_>, id: Id, term: &Term) -> bool {
        let all = |wanted: &dyn Fn(Scalar, u64) -> bool| {
            let shape = cx
                .constants
                .get(id)
                .and_then(|_| cx.numeric(cx.type_of(id)?));
            shape.is_some_and(|(scalar, count)| {
                (0..count).all(|n| component(cx, id, n).is_some_and(|bits| wanted(scalar, bits)))
            })
        };
        match *term {
            Term::Any(slot) => *self.values[slot].get_or_insert(id) == id,
            Term::Constant(slot) => {
                (matches!(cx.constants.get(id), Some(Constant::Bits(_))) || all(&|_, _| true))
                    && *self.constants[slot].get_or_insert(id) == id
            }
            Term::Number(number) => {
                all(&|it, bits| it.kind != ScalarKind::Bool && bits == number_bits(it, number))
            }
            Term::Truth(truth) => {
                all(&|it, bits| it.kind == ScalarKind::Bool && bits == u64::from(truth))
            }
            Term::Computed(_) => false,
            Term::Apply(op, terms) => {
                cx.def(id)
                    .filter(|_| cx.op_of(id) == op)
                    .is_some_and(|def| {
                        let is_bare = cx.annotations(id).is_empty();
                        self.is_precise |=
                            is_bare || !cx.has_decoration(id, Decoration::RelaxedPrecision);
                        // What the inner operation computes comes under the outer one's mode. A negation is exact in any.
                        self.operands(cx, def, terms)
                            && (op == Op::FNegate || fast_math_mode(cx, id) == self.mode)
                            && (is_bare
                                || (cx.has_plain_meaning(def)
                                    && !cx.has_decoration(id, Decoration::NoContraction)))
                    })
            }
        }
    }

    fn replace(&self, cx: &mut Context<'_>, inst: InstId, rule: &Rule) -> Result<Option<Rewrite>> {
        let Some((ty, result)) = cx.typed_result(inst) else {
            return Ok(None);
        };
        let Some((scalar, count)) = cx.numeric(ty) else {
            // Only a selection has rules that hold for any type.
            let chosen = match rule.replacement {
                Term::Any(slot) if rule.op == Op::Select && self.constants[0].is_none() => {
                    self.values[slot]
                }
                _ => None,
            };
            return Ok(chosen
                .filter(|&id| cx.type_of(id) == Some(ty))
                .map(Rewrite::Value));
        };
        let is_float = scalar.kind == ScalarKind::Float && rule.op != Op::Select;
        if is_float && (!cx.default_floats || cx.has_decoration(result, Decoration::NoContraction))
        {
            return Ok(None);
        }
        let liberties = FPFastMathMode(self.mode.unwrap_or(0));
        let facts = |n| {
            let constants = self
                .constants
                .map(|id| id.and_then(|id| component(cx, id, n)).unwrap_or(0));
            Facts {
                width: scalar.width,
                constants,
                liberties,
            }
        };
        let facts: smallvec::SmallVec<[Facts; 4]> = (0..count).map(facts).collect();
        if !facts.iter().all(|&facts| (rule.guard)(facts)) {
            return Ok(None);
        }
        let Term::Apply(op, terms) = rule.replacement else {
            let value = self.leaf(cx, &rule.replacement, ty, &facts)?;
            return Ok(value.and_then(|value| match cx.type_of(value)? {
                same if same == ty => Some(Rewrite::Value(value)),
                other => {
                    super::inst(Op::Bitcast, [value.get()]).filter(|_| cx.differ_in_sign(ty, other))
                }
            }));
        };
        // A relaxed operation may cut its operands short, which the inner one's operands were safe from.
        if self.is_precise && cx.has_decoration(result, Decoration::RelaxedPrecision) {
            return Ok(None);
        }
        let mut words = Words::new();
        let mut operand_type = ty;
        for term in terms {
            let Some(value) = self.leaf(cx, term, operand_type, &facts)? else {
                return Ok(None);
            };
            let own = cx
                .type_of(value)
                .filter(|&own| op == Op::Select || cx.components(own).1 == count);
            let Some(own) = own else { return Ok(None) };
            operand_type = own;
            words.push(value.get());
        }
        Ok(Some(Rewrite::Inst(op, words)))
    }

    /// The value of a term that is no operation. A number gets the type `ty`.
    fn leaf(
        &self,
        cx: &mut Context<'_>,
        term: &Term,
        ty: TypeId,
        facts: &[Facts],
    ) -> Result<Option<Id>> {
        let ty = match term {
            Term::Computed(_) => self.constants[0]
                .and_then(|id| cx.type_of(id))
                .unwrap_or(ty),
            _ => ty,
        };
        let bits = |scalar: Scalar, facts: Facts| match *term {
            Term::Number(number) => number_bits(scalar, number),
            Term::Computed(compute) => scalar.width.truncate(compute(facts)),
            _ => matches!(term, Term::Truth(true)).into(),
        };
        let value = match (*term, cx.numeric(ty)) {
            (Term::Any(slot), _) => return Ok(self.values[slot]),
            (Term::Constant(slot), _) => return Ok(self.constants[slot]),
            (Term::Apply(..), _) | (_, None) => return Ok(None),
            (_, Some((scalar, 1))) => Constant::Bits(bits(scalar, facts[0])),
            (_, Some((scalar, _))) => Constant::Composite(
                facts
                    .iter()
                    .map(|&it| Constant::Bits(bits(scalar, it)))
                    .collect(),
            ),
        };
        cx.constant(ty, &value).map(Some)
    }
}
