//! Which 32-bit values step evenly with the invocation's place in its workgroup.
//!
//! Such a value is `stride · local id + base`, wrapping, where the base is the same across the workgroup. An access with
//! such an index is a broadcast or a contiguous run for each row of the workgroup, and needs no test to find that out.

use spirula_ir::scalar::{Operation, Width};

use super::{Level, Outline, Uniformity};
use crate::{Input, Kind, Program, Stmt, Value};

/// The step along local x, y and z.
pub type Stride = [u32; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Known {
    /// Nothing has reached it yet.
    NotYet,
    Even(Stride),
    Uneven,
}

/// The stride of each value.
#[derive(Clone, Debug)]
pub struct Strides(Vec<Known>);

impl Strides {
    /// Analyses `program`.
    pub fn new(program: &Program, outline: &Outline, uniformity: &Uniformity) -> Self {
        let shared = |value| uniformity.of(value) <= Level::Workgroup;
        let first = |value| if shared(value) { Known::Even([0; 3]) } else { Known::NotYet };
        let mut this = Self(program.values().map(first).collect());
        outline.settle(|at, assume_worst| {
            let stmt = &program.code[at];
            let mut changed = false;
            for (n, &result) in stmt.results.iter().enumerate().filter(|(_, result)| !shared(**result)) {
                let incoming = outline.incoming(program, at, n).map(|value| this.0[value.index()]);
                let known = match stmt.kind {
                    _ if program.width(result) != Width::W32 => Known::Uneven,
                    Kind::Label(label) if uniformity.at(label) > Level::Workgroup => Known::Uneven,
                    Kind::Loop if assume_worst => Known::Uneven,
                    Kind::Label(_) | Kind::Loop => incoming.fold(Known::NotYet, meet),
                    _ => this.computed(program, stmt).map_or(Known::Uneven, Known::Even),
                };
                let known = meet(known, this.0[result.index()]);
                changed |= std::mem::replace(&mut this.0[result.index()], known) != known;
            }
            changed
        });
        this
    }

    fn computed(&self, program: &Program, stmt: &Stmt) -> Option<Stride> {
        let each = |f: &dyn Fn(usize) -> u32| Some(std::array::from_fn(f));
        if let Kind::Input(Input::Local(axis)) = stmt.kind {
            return each(&|n| u32::from(n == usize::from(axis)));
        }
        let (Kind::Compute(operation), &[a, b]) = (stmt.kind, &stmt.args[..]) else { return None };
        let (x, y) = (self.of(a)?, self.of(b)?);
        match (operation, program.constant(b)) {
            (Operation::Add, _) => each(&|n| x[n].wrapping_add(y[n])),
            (Operation::Sub, _) => each(&|n| x[n].wrapping_sub(y[n])),
            (Operation::Mul, Some(factor)) => each(&|n| x[n].wrapping_mul(factor as u32)),
            (Operation::Shl, Some(count)) => each(&|n| x[n].wrapping_shl(count as u32)),
            _ => None,
        }
    }

    /// The stride of a value, if it has one.
    pub fn of(&self, value: Value) -> Option<Stride> {
        if let Known::Even(stride) = self.0[value.index()] { Some(stride) } else { None }
    }
}

fn meet(a: Known, b: Known) -> Known {
    match (a, b) {
        (Known::NotYet, other) | (other, Known::NotYet) => other,
        _ if a == b => a,
        _ => Known::Uneven,
    }
}
