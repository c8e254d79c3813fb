//! Applies the algebraic rules: binds a pattern to an instruction, and builds what replaces it.
//!
//! A rule holds for each component, so it serves scalars and vectors of every width. The operands
//! of a commutative operation match in either order.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{Constant, InstId, Scalar, ScalarKind};
use spirula_spec::{Decoration, FPFastMathMode, Op};

use super::pattern::{Facts, MAX_NAMES, Rule, Term, number_bits};
use super::peephole::same_but_for_signedness;
use super::{Rewrite, Words, has_plain_meaning, is_commutative};
use crate::context::{Context, Numeric};

/// A pattern has at most two commutative operations, and so this many orders of operands.
const MAX_ORDERS: u32 = 4;

/// One attempt to match a pattern, and what it has bound so far.
#[derive(Default)]
struct Match {
    values: [Option<Id>; MAX_NAMES],
    constants: [Option<Id>; MAX_NAMES],
    /// Bit `n` says whether to swap the operands of the `n`th commutative operation that is met.
    order: u32,
    commutative_count: u32,
    /// Whether an inner operation lacks `RelaxedPrecision`.
    has_precise_operand: bool,
    /// The `FPFastMathMode` of the outermost operation.
    fast_math: Option<u32>,
}

/// The rewrite by the first of `rules` that applies to an instruction.
pub(super) fn apply_first(
    cx: &mut Context<'_>,
    inst: InstId,
    rules: &[Rule],
) -> Result<Option<Rewrite>> {
    if rules.is_empty() {
        return Ok(None);
    }
    let filter = QuickFilter::new(cx, inst);
    for rule in rules.iter().filter(|rule| filter.may_match(rule)) {
        // How many orders there are to try shows only as the commutative operations are met.
        let mut order_count = 1;
        for order in 0..MAX_ORDERS {
            if order >= order_count {
                break;
            }
            let mut attempt = Match {
                order,
                fast_math: fast_math_mode(cx, cx.id(inst)),
                ..Match::default()
            };
            if attempt.match_operands(cx, inst, rule.operands)
                && let Some(rewrite) = attempt.build(cx, inst, rule)?
            {
                return Ok(Some(rewrite));
            }
            order_count = order_count.max(1 << attempt.commutative_count);
        }
    }
    Ok(None)
}

/// What can be told of an instruction without binding anything. Most rules fail on this.
struct QuickFilter {
    op: Op,
    /// The opcodes that made its first operands.
    operand_ops: [Op; 3],
    has_constant: bool,
    has_repeated_operand: bool,
}

impl QuickFilter {
    fn new(cx: &Context<'_>, inst: InstId) -> Self {
        let arguments = cx.inst(inst).arguments();
        let operand_ops = std::array::from_fn(|index| {
            let operand = arguments.get(index).and_then(|&word| Id::new(word));
            operand.map_or(Op::Nop, |id| cx.op_of(id))
        });
        Self {
            op: cx.op(inst),
            operand_ops,
            has_constant: operand_ops.iter().any(|op| op.is_constant()),
            has_repeated_operand: matches!(arguments, [.., left, right] if left == right),
        }
    }

    fn may_match(&self, rule: &Rule) -> bool {
        let is_present = |term: &Term| match term {
            Term::Any(_) => true,
            Term::Apply(op, _) => self.operand_ops.contains(op),
            _ => self.has_constant,
        };
        let needs_repeat = matches!(rule.operands, [Term::Any(0), Term::Any(0)]);
        rule.op == self.op
            && rule.operands.iter().all(is_present)
            && (self.has_repeated_operand || !needs_repeat)
    }
}

fn fast_math_mode(cx: &Context<'_>, id: Id) -> Option<u32> {
    if cx.annotations(id).is_empty() {
        return None;
    }
    cx.decoration_value(id, Decoration::FPFastMathMode)
}

/// The bits of one component of a constant. A scalar stands for every component.
fn component_bits(cx: &Context<'_>, id: Id, index: u32) -> Option<u64> {
    let value = cx.constants.get(id)?;
    value.part(index).unwrap_or(value).bits()
}

/// Whether `id` is a scalar or vector constant, and `test` holds for each of its components.
fn is_constant_with(cx: &Context<'_>, id: Id, test: impl Fn(Scalar, u64) -> bool) -> bool {
    if !cx.is_constant(id) {
        return false;
    }
    let Some(Numeric { scalar, count }) = cx.numeric_of(id) else {
        return false;
    };
    (0..count).all(|index| component_bits(cx, id, index).is_some_and(|bits| test(scalar, bits)))
}

/// Binds a name to `id`, and returns whether it was not bound to something else.
fn bind(name: &mut Option<Id>, id: Id) -> bool {
    *name.get_or_insert(id) == id
}

impl Match {
    fn match_operands(&mut self, cx: &Context<'_>, inst: InstId, terms: &[Term]) -> bool {
        let mut is_swapped = false;
        if terms.len() == 2 && is_commutative(cx.op(inst)) {
            is_swapped = (self.order >> self.commutative_count) & 1 == 1;
            self.commutative_count += 1;
        }
        let arguments = cx.inst(inst).arguments();
        terms.iter().enumerate().all(|(index, term)| {
            let position = if is_swapped { 1 - index } else { index };
            let operand = arguments.get(position).and_then(|&word| Id::new(word));
            operand.is_some_and(|id| self.match_term(cx, id, term))
        })
    }

    fn match_term(&mut self, cx: &Context<'_>, id: Id, term: &Term) -> bool {
        match *term {
            Term::Any(name) => bind(&mut self.values[name], id),
            Term::Constant(name) => {
                let has_bits = matches!(cx.constants.get(id), Some(Constant::Bits(_)))
                    || is_constant_with(cx, id, |_, _| true);
                has_bits && bind(&mut self.constants[name], id)
            }
            Term::Number(number) => is_constant_with(cx, id, |scalar, bits| {
                scalar.kind != ScalarKind::Bool && bits == number_bits(scalar, number)
            }),
            Term::Bool(value) => is_constant_with(cx, id, |scalar, bits| {
                scalar.kind == ScalarKind::Bool && bits == u64::from(value)
            }),
            Term::Computed(_) => false,
            Term::Apply(op, terms) => cx.op_of(id) == op && self.match_inner(cx, id, terms),
        }
    }

    /// Matches the operands of the operation that made `id`, if its decorations let it be looked
    /// into.
    fn match_inner(&mut self, cx: &Context<'_>, id: Id, terms: &[Term]) -> bool {
        let Some(def) = cx.def(id) else { return false };
        let is_undecorated = cx.annotations(id).is_empty();
        self.has_precise_operand |=
            is_undecorated || !cx.has_decoration(id, Decoration::RelaxedPrecision);
        // What the inner operation computes comes under the outer one's mode. A negation is exact
        // in any mode.
        self.match_operands(cx, def, terms)
            && (cx.op(def) == Op::FNegate || fast_math_mode(cx, id) == self.fast_math)
            && (is_undecorated
                || (has_plain_meaning(cx, def)
                    && !cx.has_decoration(id, Decoration::NoContraction)))
    }

    /// The replacement for an instruction that has matched, unless the guard or its types forbid
    /// it.
    fn build(&self, cx: &mut Context<'_>, inst: InstId, rule: &Rule) -> Result<Option<Rewrite>> {
        let Some((ty, result)) = cx.typed_result(inst) else {
            return Ok(None);
        };
        let Some(numeric) = cx.numeric(ty) else {
            return Ok(self.chosen_operand(cx, rule, ty).map(Rewrite::Value));
        };
        let computes_floats = numeric.scalar.kind == ScalarKind::Float && rule.op != Op::Select;
        if computes_floats
            && (!cx.default_floats || cx.has_decoration(result, Decoration::NoContraction))
        {
            return Ok(None);
        }
        let facts: SmallVec<[Facts; 4]> = (0..numeric.count)
            .map(|index| self.facts(cx, numeric.scalar, index))
            .collect();
        if !facts.iter().all(|&facts| (rule.guard)(facts)) {
            return Ok(None);
        }
        match rule.replacement {
            // A relaxed operation may cut its operands short, which the inner one's operands were
            // safe from.
            Term::Apply(..)
                if self.has_precise_operand
                    && cx.has_decoration(result, Decoration::RelaxedPrecision) =>
            {
                Ok(None)
            }
            Term::Apply(op, terms) => self.build_operation(cx, op, terms, ty, &facts),
            leaf => {
                let value = self.build_leaf(cx, leaf, ty, &facts)?;
                Ok(value.and_then(|value| with_type(cx, value, ty)))
            }
        }
    }

    /// The operand that a rule of `OpSelect` picks. Only such rules hold for types that are not
    /// numeric.
    fn chosen_operand(&self, cx: &Context<'_>, rule: &Rule, ty: TypeId) -> Option<Id> {
        match rule.replacement {
            Term::Any(name) if rule.op == Op::Select && self.constants[0].is_none() => {
                self.values[name].filter(|&id| cx.type_of(id) == Some(ty))
            }
            _ => None,
        }
    }

    fn facts(&self, cx: &Context<'_>, scalar: Scalar, component: u32) -> Facts {
        let bits = |constant: Option<Id>| component_bits(cx, constant?, component);
        Facts {
            width: scalar.width,
            constants: self.constants.map(|constant| bits(constant).unwrap_or(0)),
            fast_math: FPFastMathMode(self.fast_math.unwrap_or(0)),
        }
    }

    /// `facts` has an entry for each component of the result, whose type is `ty`.
    fn build_operation(
        &self,
        cx: &mut Context<'_>,
        op: Op,
        terms: &[Term],
        ty: TypeId,
        facts: &[Facts],
    ) -> Result<Option<Rewrite>> {
        let mut words = Words::new();
        // A number gets the type of the operand before it.
        let mut operand_type = ty;
        for &term in terms {
            let Some(operand) = self.build_leaf(cx, term, operand_type, facts)? else {
                return Ok(None);
            };
            let Some(own_type) = cx.type_of(operand) else {
                return Ok(None);
            };
            // A pattern may have bound a scalar that stands for every component.
            if op != Op::Select && cx.component_count(own_type) as usize != facts.len() {
                return Ok(None);
            }
            operand_type = own_type;
            words.push(operand.get());
        }
        Ok(Some(Rewrite::Inst(op, words)))
    }

    /// The value of a term that is no operation. A number gets the type `ty`.
    fn build_leaf(
        &self,
        cx: &mut Context<'_>,
        term: Term,
        ty: TypeId,
        facts: &[Facts],
    ) -> Result<Option<Id>> {
        match term {
            Term::Any(name) => Ok(self.values[name]),
            Term::Constant(name) => Ok(self.constants[name]),
            Term::Number(number) => {
                constant_from(cx, ty, facts, |scalar, _| number_bits(scalar, number))
            }
            Term::Bool(value) => constant_from(cx, ty, facts, |_, _| value.into()),
            Term::Computed(compute) => {
                let ty = self.constants[0]
                    .and_then(|id| cx.type_of(id))
                    .unwrap_or(ty);
                constant_from(cx, ty, facts, |scalar, facts| {
                    scalar.width.truncate(compute(facts))
                })
            }
            Term::Apply(..) => Ok(None),
        }
    }
}

/// The constant of type `ty` whose components `bits` computes from their facts.
fn constant_from(
    cx: &mut Context<'_>,
    ty: TypeId,
    facts: &[Facts],
    bits: impl Fn(Scalar, Facts) -> u64,
) -> Result<Option<Id>> {
    let Some(Numeric { scalar, count }) = cx.numeric(ty) else {
        return Ok(None);
    };
    let component = |&facts: &Facts| Constant::Bits(bits(scalar, facts));
    let value = if count == 1 {
        component(&facts[0])
    } else {
        Constant::Composite(facts.iter().map(component).collect())
    };
    cx.constant(ty, &value).map(Some)
}

/// `value` as one of type `ty`. An integer operation may have a result of the other signedness than
/// its operands.
fn with_type(cx: &Context<'_>, value: Id, ty: TypeId) -> Option<Rewrite> {
    let own_type = cx.type_of(value)?;
    if own_type == ty {
        return Some(Rewrite::Value(value));
    }
    same_but_for_signedness(cx, ty, own_type).then(|| Rewrite::inst(Op::Bitcast, [value.get()]))
}
