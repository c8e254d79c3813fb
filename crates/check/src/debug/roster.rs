//! The ids that commands know invocations by: a global id, or in a draw, a vertex or a pixel.

use spirula_spec::ExecutionModel;
use spirula_vm::Who;

use super::commands::Answer;
use super::session::{Session, Standing};
use crate::names::{Invocation, Names, triple};

impl Names<'_> {
    fn who(self, who: Invocation) -> Option<Who> {
        self.launch.who(who.workgroup, who.local)
    }

    /// A global id; a vertex and its instance; or a pixel and its sample. A helper has none.
    pub(super) fn id(self, who: Invocation) -> Option<[u64; 3]> {
        match self.who(who) {
            None => Some(self.global_id(who)),
            Some(Who::Vertex { index, instance }) => Some([index, instance, 0].map(u64::from)),
            Some(Who::Fragment {
                pixel: [x, y],
                sample,
                ..
            }) => Some([x, y, sample.unwrap_or(0)].map(u64::from)),
            Some(Who::Helper { .. } | Who::Nobody) => None,
        }
    }

    /// What messages call the invocation with an id, whether or not there is one.
    pub(super) fn called(self, id @ [x, y, z]: [u64; 3]) -> String {
        match (self.program.model(), id) {
            (ExecutionModel::Vertex, [_, 0, 0]) => format!("vertex {x}"),
            (ExecutionModel::Vertex, [.., 0]) => format!("vertex {x} of instance {y}"),
            (ExecutionModel::Fragment, [.., 0]) => format!("pixel ({x}, {y})"),
            (ExecutionModel::Fragment, _) => format!("sample {z} of pixel ({x}, {y})"),
            _ => format!("invocation {}", triple(id)),
        }
    }

    /// What stands for an invocation in a list.
    pub(super) fn label(self, who: Invocation) -> String {
        self.who(who)
            .map_or_else(|| triple(self.global_id(who)), |who| who.to_string())
    }

    /// The first pixel of a workgroup of fragments.
    pub(super) fn block(self, workgroup: u64) -> Option<[u32; 2]> {
        match self.who(Invocation {
            workgroup,
            local: 0,
        })? {
            Who::Fragment { pixel, .. } | Who::Helper { pixel, .. } => Some(pixel),
            _ => None,
        }
    }

    pub(super) fn all_invocations(self) -> impl Iterator<Item = Invocation> {
        let locals = 0..self.program.invocations();
        (0..self.launch.workgroups()).flat_map(move |workgroup| {
            locals
                .clone()
                .map(move |local| Invocation { workgroup, local })
        })
    }

    pub(super) fn ending(self) -> &'static str {
        match self.program.model() {
            ExecutionModel::Vertex => "The vertices have been shaded.",
            ExecutionModel::Fragment => "The fragments have been shaded.",
            _ => "The dispatch has ended.",
        }
    }
}

impl Session<'_> {
    /// The first invocation of a draw that has an id and has not finished, or else the last that has it.
    pub fn find_shaded(&self, id: [u64; 3]) -> Answer<Invocation> {
        let all = Vec::from_iter(
            self.names
                .all_invocations()
                .filter(|&who| self.names.id(who) == Some(id)),
        );
        let found = all
            .iter()
            .find(|&&who| self.standing(who) != Standing::Finished)
            .or(all.last());
        found
            .copied()
            .ok_or_else(|| format!("this draw does not shade {}", self.names.called(id)))
    }
}
