//! A table with a value for each opcode, for what a pass learns once and then looks up.

use spirula_spec::Op;

pub(crate) struct PerOp<T>(Vec<T>);

impl<T: Clone + Default> PerOp<T> {
    pub fn new() -> Self {
        Self(vec![T::default(); Op::COUNT])
    }

    #[inline]
    pub fn of(&mut self, op: Op) -> &mut T {
        &mut self.0[op.index().expect("the decoder has checked the opcode")]
    }
}
