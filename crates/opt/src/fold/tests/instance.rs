//! A rule at one width: the types of its terms, the edge values to try, and what the terms then
//! evaluate to.

use std::fmt;
use std::ops::Range;

use spirula_ir::scalar::{self, Width};
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{FPFastMathMode, Op};

use crate::fold::pattern::{Facts, MAX_NAMES, Rule, Term, number_bits};
use crate::fold::rules::{CHEAPER, SIMPLER};

/// The bits of `x`, `y` and `z`, and then those of `A`, `B` and `C`.
pub type Assignment = [u64; 2 * MAX_NAMES];

pub const VALUE_NAMES: Range<usize> = 0..MAX_NAMES;
pub const CONSTANT_NAMES: Range<usize> = MAX_NAMES..2 * MAX_NAMES;
pub const ALL_NAMES: Range<usize> = 0..2 * MAX_NAMES;

pub struct Instance {
    pub rule: &'static Rule,
    pub width: Width,
    /// The kind of the result.
    pub kind: ScalarKind,
    /// The type of each name that the pattern uses, in the order of an [`Assignment`].
    pub name_types: [Option<Scalar>; 2 * MAX_NAMES],
    /// Whether its guard asks for fast math.
    pub needs_fast_math: bool,
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.rule.name, self.width)
    }
}

fn edge_values(Scalar { kind, width }: Scalar) -> Vec<u64> {
    match kind {
        ScalarKind::Bool => vec![0, 1],
        ScalarKind::Float => {
            let finite = [0.0, -0.0, 1.0, -1.0, 0.25, 3.0, -0.1];
            let special = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
            let least_denormal = 1;
            let greatest = width.round(f64::INFINITY) - 1;
            let numbers = finite.into_iter().chain(special);
            numbers
                .map(|number| width.round(number))
                .chain([least_denormal, greatest])
                .collect()
        }
        _ => {
            let bits = u64::from(width.bits());
            let sign = width.sign_bit();
            let small = [0, 1, 2, 3, 6, bits - 1, bits];
            let large = [sign - 1, sign, sign + 1, width.mask()];
            small.into_iter().chain(large).collect()
        }
    }
}

/// The kind of an operand, given that of the result.
pub fn operand_kind(op: Op, index: usize, result: ScalarKind) -> ScalarKind {
    match op {
        Op::Select if index == 0 => ScalarKind::Bool,
        Op::Select => result,
        _ if is_logical(op) => ScalarKind::Bool,
        _ if op.name().starts_with("OpF") || op == Op::VectorTimesScalar => ScalarKind::Float,
        _ => ScalarKind::Unsigned,
    }
}

fn is_logical(op: Op) -> bool {
    op.name().starts_with("OpLogical")
}

impl Instance {
    /// Each rule at each width that its types exist in. A rule of booleans alone is taken once.
    pub fn all() -> Vec<Self> {
        let mut instances = Vec::new();
        for rule in SIMPLER.iter().chain(CHEAPER) {
            for width in [Width::W8, Width::W16, Width::W32, Width::W64] {
                let instance = Self::new(rule, width);
                let uses = |kind| {
                    instance
                        .name_types
                        .iter()
                        .flatten()
                        .any(|scalar| scalar.kind == kind)
                };
                if width == Width::W32
                    || uses(ScalarKind::Unsigned)
                    || (uses(ScalarKind::Float) && width > Width::W8)
                {
                    instances.push(instance);
                }
            }
        }
        instances
    }

    fn new(rule: &'static Rule, width: Width) -> Self {
        let is_comparison = scalar::of_opcode(rule.op)
            .is_some_and(|(operation, _)| operation.result_width(Width::W32) == Some(Width::Bool));
        let becomes_logical = matches!(rule.replacement, Term::Apply(op, _) if is_logical(op));
        let kind = if is_comparison || becomes_logical {
            ScalarKind::Bool
        } else {
            operand_kind(rule.op, 1, ScalarKind::Unsigned)
        };
        let mut instance = Self {
            rule,
            width,
            kind,
            name_types: [None; 2 * MAX_NAMES],
            needs_fast_math: false,
        };
        instance.infer_types(&instance.pattern(), kind);
        instance.needs_fast_math = instance.admitted_assignments(CONSTANT_NAMES).is_empty();
        instance
    }

    pub fn pattern(&self) -> Term {
        Term::Apply(self.rule.op, self.rule.operands)
    }

    pub fn scalar(&self, kind: ScalarKind) -> Scalar {
        let width = if kind == ScalarKind::Bool {
            Width::Bool
        } else {
            self.width
        };
        Scalar { kind, width }
    }

    fn infer_types(&mut self, term: &Term, kind: ScalarKind) {
        match *term {
            Term::Any(name) => self.name_types[name] = Some(self.scalar(kind)),
            Term::Constant(name) => {
                self.name_types[CONSTANT_NAMES.start + name] = Some(self.scalar(kind))
            }
            Term::Apply(op, operands) => {
                for (index, operand) in operands.iter().enumerate() {
                    self.infer_types(operand, operand_kind(op, index, kind));
                }
            }
            _ => {}
        }
    }

    /// Every way to give edge values to some of the names. The others are 0.
    pub fn assignments(&self, names: Range<usize>) -> Vec<Assignment> {
        let mut assignments = vec![Assignment::default()];
        for name in names {
            let Some(scalar) = self.name_types[name] else {
                continue;
            };
            let edges = edge_values(scalar);
            for mut assignment in std::mem::take(&mut assignments) {
                for &bits in &edges {
                    assignment[name] = bits;
                    assignments.push(assignment);
                }
            }
        }
        assignments
    }

    /// Those of [`Self::assignments`] for which the rule's guard holds.
    pub fn admitted_assignments(&self, names: Range<usize>) -> Vec<Assignment> {
        let mut assignments = self.assignments(names);
        assignments.retain(|values| (self.rule.guard)(self.facts(values)));
        assignments
    }

    fn facts(&self, values: &Assignment) -> Facts {
        let fast_math = if self.needs_fast_math {
            FPFastMathMode::NotNaN | FPFastMathMode::NotInf | FPFastMathMode::NSZ
        } else {
            FPFastMathMode(0)
        };
        Facts {
            width: self.scalar(self.kind).width,
            constants: values[CONSTANT_NAMES].try_into().unwrap(),
            fast_math,
        }
    }

    /// The bits of a term, or `None` where SPIR-V leaves them undefined.
    pub fn evaluate(&self, term: &Term, kind: ScalarKind, values: &Assignment) -> Option<u64> {
        let scalar = self.scalar(kind);
        match *term {
            Term::Any(name) => Some(values[name]),
            Term::Constant(name) => Some(values[CONSTANT_NAMES.start + name]),
            Term::Number(number) => Some(number_bits(scalar, number)),
            Term::Bool(value) => Some(value.into()),
            Term::Computed(compute) => Some(scalar.width.truncate(compute(self.facts(values)))),
            Term::Apply(op, operands) => self.evaluate_operation(op, operands, kind, values),
        }
    }

    fn evaluate_operation(
        &self,
        op: Op,
        operands: &[Term],
        kind: ScalarKind,
        values: &Assignment,
    ) -> Option<u64> {
        let operand =
            |index: usize| self.evaluate(&operands[index], operand_kind(op, index, kind), values);
        let scalar_op = match op {
            Op::Select => {
                return if operand(0)? != 0 {
                    operand(1)
                } else {
                    operand(2)
                };
            }
            Op::VectorTimesScalar => Op::FMul,
            _ => op,
        };
        let (operation, operand_order) = scalar::of_opcode(scalar_op).unwrap();
        let mut bits = [0; 3];
        for (bits, &index) in bits.iter_mut().zip(operand_order) {
            *bits = operand(index)?;
        }
        let from = self.scalar(operand_kind(op, 0, kind)).width;
        let to = self.scalar(kind).width;
        let result = operation
            .evaluate(from, to, bits)
            .expect("the operation exists at this width");
        operation
            .undefined(from, to, bits)
            .is_none()
            .then_some(result)
    }

    /// Whether two results are the same but for a NaN's payload, and for what fast math lets
    /// differ.
    pub fn agree(&self, before: u64, after: u64) -> bool {
        if before == after || self.kind != ScalarKind::Float {
            return before == after;
        }
        let before = self.width.to_f64(before);
        let after = self.width.to_f64(after);
        if self.needs_fast_math {
            before == after || !before.is_finite()
        } else {
            before.is_nan() && after.is_nan()
        }
    }
}
