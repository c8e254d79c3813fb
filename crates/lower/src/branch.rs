//! Branches in the lowering's own code, which give values as a conditional expression does.

use spirula_ir::scalar::Width;
use spirula_lanes::{Value, lane};

use crate::Lowering;

impl Lowering<'_> {
    /// What `body` gives, for the lanes where `condition` holds. The others skip it, and get
    /// `otherwise`.
    pub(crate) fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        mut body: impl FnMut(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        self.one_of([(condition, ())], otherwise, |lowering, ()| body(lowering))
    }

    /// What `body` gives for the first case whose condition holds, or else `otherwise`. No code is
    /// made for a case that cannot be reached.
    pub(crate) fn one_of<T>(
        &mut self,
        cases: impl IntoIterator<Item = (Value, T)>,
        otherwise: &[Value],
        mut body: impl FnMut(&mut Self, T) -> Vec<Value>,
    ) -> Vec<Value> {
        let done = self.builder.new_label();
        let widths = self.widths_of(otherwise);
        for (condition, case) in cases {
            if self.builder.as_constant(condition) == Some(0) || !self.builder.is_reachable() {
                continue;
            }
            let next_case = self.builder.new_label();
            let fails = lane!(self.builder, Not(condition));
            self.builder.jump_if(fails, next_case, &[]);
            let values = body(self, case);
            // Only an invalid module can make the cases disagree, such as in a result's type.
            if self.widths_of(&values) == widths {
                self.builder.jump(done, &values);
            } else {
                self.builder.ill_formed = true;
                self.builder.jump(done, otherwise);
            }
            self.builder.place(next_case, &[]);
        }
        self.builder.jump(done, otherwise);
        self.builder.place(done, &widths).into_vec()
    }

    fn widths_of(&self, values: &[Value]) -> Vec<Width> {
        let widths = values.iter().map(|&value| self.builder.width(value));
        widths.collect()
    }
}
