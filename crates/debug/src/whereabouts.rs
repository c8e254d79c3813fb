//! Where an invocation is, and the id that a user knows it by: a global id, or in a draw, a vertex or a pixel.

use std::iter::successors;

use spirula_binary::Id;
use spirula_lanes::SiteId;
use spirula_raster::Who;
use spirula_spec::ExecutionModel;

use crate::names::{Invocation, Names, triple};

impl Names<'_> {
    pub fn who(self, who: Invocation) -> Option<Who> {
        self.launch.who(who.workgroup, who.local)
    }

    /// A global id; a vertex and its instance; or a pixel and its sample. A helper has none.
    pub fn id(self, who: Invocation) -> Option<[u64; 3]> {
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
    pub fn called(self, id @ [x, y, z]: [u64; 3]) -> String {
        match (self.program.model(), id) {
            (ExecutionModel::Vertex, [_, 0, 0]) => format!("vertex {x}"),
            (ExecutionModel::Vertex, [.., 0]) => format!("vertex {x} of instance {y}"),
            (ExecutionModel::Fragment, [.., 0]) => format!("pixel ({x}, {y})"),
            (ExecutionModel::Fragment, _) => format!("sample {z} of pixel ({x}, {y})"),
            _ => format!("invocation {}", triple(id)),
        }
    }

    /// What stands for an invocation in a list.
    pub fn label(self, who: Invocation) -> String {
        self.who(who)
            .map_or_else(|| triple(self.global_id(who)), |who| who.to_string())
    }

    /// The first pixel of a workgroup of fragments.
    pub fn block(self, workgroup: u64) -> Option<[u32; 2]> {
        match self.who(Invocation {
            workgroup,
            local: 0,
        })? {
            Who::Fragment { pixel, .. } | Who::Helper { pixel, .. } => Some(pixel),
            _ => None,
        }
    }

    pub fn all_invocations(self) -> impl Iterator<Item = Invocation> {
        let locals = 0..self.program.invocations();
        (0..self.launch.workgroups()).flat_map(move |workgroup| {
            locals
                .clone()
                .map(move |local| Invocation { workgroup, local })
        })
    }

    pub fn ending(self) -> &'static str {
        match self.program.model() {
            ExecutionModel::Vertex => "The vertices have been shaded.",
            ExecutionModel::Fragment => "The fragments have been shaded.",
            _ => "The dispatch has ended.",
        }
    }
}

impl Names<'_> {
    /// A site, and then each call that led to it.
    pub fn frames(self, site: SiteId) -> impl Iterator<Item = SiteId> {
        successors(Some(site), move |&site| self.program.site(site).caller)
    }

    /// A site's file and line. naga puts what has none at the very start of the file.
    pub fn line(self, site: SiteId) -> Option<(Id, u32)> {
        self.module
            .source_line(self.inst(site))
            .filter(|at| (at.line, at.column) != (1, 1))
            .map(|at| (at.file, at.line))
    }

    /// Where `before` was in the call that `site` is in, if it was in that call.
    pub fn in_same_call(self, before: Option<SiteId>, site: SiteId) -> Option<SiteId> {
        self.frames(before?)
            .find(|&frame| self.program.site(frame).caller == self.program.site(site).caller)
    }
}
