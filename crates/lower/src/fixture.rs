//! What the lowering's own stages are built from: reads of the host's records, and branches.

use spirula_ir::scalar::Width;

use super::Lowering;
use spirula_lanes::{Access, Backing, Fixture, Space, StmtKind, Value, lane};

/// Reads a field of the record with an index in a fixture: `field!(self, Work, Span[index].corner, 1)` is the second word
/// of that span's corner. The word is the first if it is left out.
macro_rules! field {
    ($this:expr, $fixture:ident, $record:ident[$index:expr].$field:ident $(, $word:expr)?) => {{
        let (index, offset) = ($index, std::mem::offset_of!($record, $field) $(+ 4 * $word)?);
        $this.read_fixture(spirula_lanes::Fixture::$fixture, index, size_of::<$record>(), offset)
    }};
}

impl Lowering<'_> {
    /// The allocation of a fixture.
    pub(super) fn fixture(&mut self, fixture: Fixture) -> Value {
        let known = self.fixtures.get(&fixture).copied();
        let region = known.unwrap_or_else(|| self.builder.new_region(Backing::Fixture(fixture)));
        self.fixtures.insert(fixture, region);
        self.builder.word(region)
    }

    /// The word at `index * scale + offset` of a fixture that does not change.
    pub(super) fn read_fixture(
        &mut self,
        fixture: Fixture,
        index: Value,
        scale: usize,
        offset: usize,
    ) -> Value {
        let access = Access {
            scale: scale as u32,
            offset: offset as u32,
            ..Access::plain(Space::Constant)
        };
        let args = [self.fixture(fixture), index, self.builder.boolean(true)];
        self.builder
            .value(StmtKind::Load(access), Width::W32, &args)
    }

    /// What `body` gives, for the lanes where `condition` holds. The others skip it, and get `otherwise`.
    pub(super) fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        body: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        self.one_of([(condition, ())], otherwise, {
            let mut body = Some(body);
            move |this, ()| body.take().map_or_else(Vec::new, |body| body(this))
        })
    }

    /// What `body` gives for the first case whose condition holds, or `otherwise`.
    pub(super) fn one_of<T>(
        &mut self,
        cases: impl IntoIterator<Item = (Value, T)>,
        otherwise: &[Value],
        mut body: impl FnMut(&mut Self, T) -> Vec<Value>,
    ) -> Vec<Value> {
        let done = self.builder.new_label();
        let widths = Vec::from_iter(otherwise.iter().map(|&it| self.builder.width(it)));
        for (condition, case) in cases {
            if self.builder.as_constant(condition) == Some(0) || !self.builder.is_reachable() {
                continue;
            }
            let next = self.builder.new_label();
            let fails = lane!(self.builder, Not(condition));
            self.builder.jump_if(fails, next, &[]);
            let values = body(self, case);
            let fits = values
                .iter()
                .map(|&value| self.builder.width(value))
                .eq(widths.iter().copied());
            self.builder.ill_formed |= !fits;
            self.builder
                .jump(done, if fits { &values } else { otherwise });
            self.builder.place(next, &[]);
        }
        self.builder.jump(done, otherwise);
        self.builder.place(done, &widths).into_vec()
    }
}
