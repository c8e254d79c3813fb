//! The eight access chains, typed and untyped, as one.

use spirula_binary::{Id, Inst, TypeId, view};
use spirula_spec::Op;

use crate::instruction::Cx;
use crate::typed::Typed;

/// The operands of any of the eight access chains.
pub(crate) struct AccessChain<'m> {
    /// Stated only by the untyped chains.
    pub base_type: Option<TypeId>,
    pub base: Id,
    /// The index that the `Ptr` chains apply to the base pointer itself.
    pub element: Option<Id>,
    pub indexes: view::List<'m, Id>,
}

impl<'m> AccessChain<'m> {
    #[inline]
    pub fn is(op: Op) -> bool {
        is!(op, Op: AccessChain | InBoundsAccessChain | UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR)
            || Self::has_element(op)
    }

    #[inline]
    pub fn has_element(op: Op) -> bool {
        is!(op, Op: PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR)
    }

    pub fn of(inst: Inst<'m>) -> Option<Self> {
        if !Self::is(inst.op()) {
            return None;
        }
        let mut ids = view::List::<Id>::new(inst.arguments());
        let is_typed = is!(inst.op(), Op: AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain);
        let base_type = if is_typed {
            None
        } else {
            Some(ids.next()?.as_type())
        };
        let base = ids.next()?;
        let element = if Self::has_element(inst.op()) {
            ids.next()
        } else {
            None
        };
        Some(Self {
            base_type,
            base,
            element,
            indexes: ids,
        })
    }

    /// The type that the indexes start from.
    pub fn start<'a>(&self, cx: &'a Cx<'a>) -> Typed<'a> {
        self.base_type
            .map_or_else(|| cx.type_of(self.base).pointee(), |ty| cx.the_type(ty))
    }
}
