//! The first layer: every id is defined, before its use where it must be, and is the kind of thing that its use needs.

use super::prelude::*;

/// The ids that no later rule may rely on.
#[derive(Default)]
pub(super) struct Broken {
    ids: IdMap<()>,
    insts: rustc_hash::FxHashSet<InstId>,
}

impl Broken {
    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }

    /// Whether an instruction is broken or refers to what is.
    #[inline]
    pub fn touches(&self, cx: &Cx<'_>) -> bool {
        !self.is_empty() && (self.insts.contains(&cx.id) || cx.used_ids(cx.id).any(|(_, id)| self.ids.contains(id)))
    }
}

pub(super) fn check(context: &Context<'_>) -> Broken {
    let mut broken = Broken::default();
    super::each_instruction(context, |cx| {
        if broken.touches(cx) || !cx.run(operands) {
            broken.insts.insert(cx.id);
            cx.inst.result().map(|id| broken.ids.insert(id, ()));
        }
    });
    broken
}

fn operands(cx: &Cx<'_>) -> Result<()> {
    for (_, id) in cx.used_ids(cx.id) {
        let Some(def) = cx.def(id) else { bail!("id-undefined", "{id} is used but never defined") };
        let forward = def >= cx.id && cx.op.is_type() && cx.op(def) != Op::TypePointer;
        ensure!(!forward, "id-order", "{id} is used before its definition");
    }
    Ok(())
}
