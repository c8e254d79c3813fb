//! Random expressions of an invocation's ids, as values and as instructions.

use std::fmt::Write;

use fastrand::Rng;

/// What an expression is made from.
#[derive(Clone, Copy)]
pub struct Ids {
    pub local_id: [u32; 3],
    pub local_index: u32,
    pub workgroup: u32,
    /// The iteration of the loop around the accesses.
    pub iteration: u32,
}

/// One of the ids, with its name in the shader.
#[derive(Clone, Copy)]
pub struct Leaf {
    name: &'static str,
    value: fn(Ids) -> u32,
}

const fn leaf(name: &'static str, value: fn(Ids) -> u32) -> Leaf {
    Leaf { name, value }
}

const X: Leaf = leaf("%x", |ids| ids.local_id[0]);
const LOCAL_INDEX: Leaf = leaf("%local_index", |ids| ids.local_index);
/// The two that give the most regular patterns are the likeliest.
const LEAVES: [Leaf; 10] = [
    X,
    X,
    X,
    leaf("%y", |ids| ids.local_id[1]),
    leaf("%z", |ids| ids.local_id[2]),
    LOCAL_INDEX,
    LOCAL_INDEX,
    LOCAL_INDEX,
    leaf("%workgroup", |ids| ids.workgroup),
    leaf("%iteration", |ids| ids.iteration),
];

/// What an operation's second operand may be.
#[derive(Clone, Copy)]
enum Second {
    SmallConstant,
    Constant,
    Anything,
}

#[derive(Clone, Copy)]
pub struct Operation {
    /// The instruction, up to its operands.
    instruction: &'static str,
    second: Second,
    apply: fn(u32, u32) -> u32,
}

const fn operation(
    instruction: &'static str,
    second: Second,
    apply: fn(u32, u32) -> u32,
) -> Operation {
    Operation {
        instruction,
        second,
        apply,
    }
}

const OPERATIONS: [Operation; 11] = [
    operation("OpIMul %u32", Second::SmallConstant, u32::wrapping_mul),
    operation("OpShiftRightLogical %u32", Second::SmallConstant, |a, b| {
        a >> b
    }),
    operation("OpBitwiseAnd %u32", Second::Constant, |a, b| a & b),
    operation("OpBitwiseOr %u32", Second::Constant, |a, b| a | b),
    operation("OpBitwiseXor %u32", Second::Constant, |a, b| a ^ b),
    operation("OpUMod %u32", Second::Constant, |a, b| a % b),
    operation("OpUDiv %u32", Second::Constant, |a, b| a / b),
    operation("OpExtInst %u32 %glsl UMin", Second::Constant, u32::min),
    operation("OpIAdd %u32", Second::Anything, u32::wrapping_add),
    operation("OpISub %u32", Second::Anything, u32::wrapping_sub),
    operation("OpIAdd %u32", Second::Anything, u32::wrapping_add),
];

pub enum Expression {
    Leaf(Leaf),
    Constant(u32),
    Apply(Operation, Box<[Expression; 2]>),
}

/// One of `choices`, at random.
pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Expression {
    pub fn new(rng: &mut Rng, depth: u32) -> Self {
        if depth == 0 || rng.u8(..5) == 0 {
            return Self::Leaf(pick(rng, &LEAVES));
        }
        let operation = pick(rng, &OPERATIONS);
        let second = match operation.second {
            Second::SmallConstant => Self::Constant(pick(rng, &[1, 2, 2, 3, 4, 16])),
            Second::Anything if rng.bool() => Self::new(rng, depth - 1),
            _ => Self::Constant(pick(rng, &[1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 100])),
        };
        let first = Self::new(rng, depth - 1);
        Self::Apply(operation, Box::new([first, second]))
    }

    pub fn value(&self, ids: Ids) -> u32 {
        match self {
            Self::Leaf(leaf) => (leaf.value)(ids),
            Self::Constant(value) => *value,
            Self::Apply(operation, operands) => {
                (operation.apply)(operands[0].value(ids), operands[1].value(ids))
            }
        }
    }

    /// Appends its instructions to `code`, and returns its id.
    pub fn write(&self, code: &mut String) -> String {
        match self {
            Self::Leaf(leaf) => leaf.name.into(),
            Self::Constant(value) => format!("%c{value}"),
            Self::Apply(operation, operands) => {
                let [a, b] = operands.each_ref().map(|operand| operand.write(code));
                let id = format!("%e{}", code.len());
                writeln!(code, "{id} = {} {a} {b}", operation.instruction).unwrap();
                id
            }
        }
    }
}
