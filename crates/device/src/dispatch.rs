//! Binds buffers to a pipeline's resources, and runs it.

use std::sync::atomic::AtomicBool;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_vm::{Launch, Memory};

use crate::{Buffer, Pipeline, limits, sweep, work};

/// What one descriptor refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// The element of a descriptor array.
    pub element: u32,
    /// The buffer's index among those given to [`Pipeline::dispatch`].
    pub buffer: usize,
    /// The first byte that the shader sees.
    pub offset: u64,
    /// How many bytes it sees; all that are left, if `None`.
    pub size: Option<u64>,
}

impl Binding {
    /// A whole buffer, at a descriptor that is not in an array.
    pub fn new(set: u32, binding: u32, buffer: usize) -> Self {
        Self { set, binding, buffer, ..Self::default() }
    }
}

/// One run of a pipeline.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The workgroups along each axis.
    pub groups: [u32; 3],
    /// The id of the first workgroup.
    pub base: [u32; 3],
    /// The descriptors. The last for a slot counts, and those that the shader does not use are ignored.
    pub bindings: Vec<Binding>,
    /// The push constants.
    pub push_constants: Vec<u8>,
    /// The most threads to use; 0 for one on each core.
    pub threads: usize,
    /// Given each message of `debugPrintfEXT`.
    pub print: Option<&'a (dyn Fn(&str) + Sync)>,
    /// Told often, from any thread, how many more workgroups have ended.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
    /// Once this is set, the dispatch soon stops and fails, even in an endless loop.
    pub cancel: Option<&'a AtomicBool>,
}

impl Dispatch<'_> {
    /// This many workgroups, with nothing bound yet.
    pub fn new(groups: [u32; 3]) -> Self {
        Self { groups, ..Self::default() }
    }
}

impl Pipeline {
    /// Runs the shader to its end, and returns what the engine found wrong with it. It can reach each of `buffers` by
    /// [`Buffer::address`], bound or not.
    pub fn dispatch(&self, buffers: &mut [Buffer], dispatch: &Dispatch<'_>) -> Result<Vec<Diagnostic>> {
        if self.options.checks.sweep_sizes || self.options.checks.sweep_schedules {
            return sweep::run(self, buffers, dispatch);
        }
        self.launch(buffers, dispatch, |launch| {
            if self.keeps_order() {
                return self.run_in_order(launch, dispatch, &mut ());
            }
            work::run(&self.code, self.native.as_ref(), launch, dispatch);
            self.native.iter().filter_map(|native| native.warning()).collect()
        })
    }

    /// Binds the buffers, and leaves it to `run` to run the [code](Self::code).
    pub fn launch<R>(
        &self,
        buffers: &mut [Buffer],
        dispatch: &Dispatch<'_>,
        run: impl FnOnce(&Launch<'_>) -> R,
    ) -> Result<R> {
        let total = dispatch.groups.iter().try_fold(1u64, |total, &count| total.checked_mul(count.into()));
        if total.is_none_or(|total| total > limits::WORKGROUPS) {
            let [x, y, z] = dispatch.groups;
            return Err(Diagnostic::error("limit", format!("{x} x {y} x {z} workgroups are over the limit of 2^48")));
        }
        let mut push_constants = dispatch.push_constants.clone();
        let push_constants = Memory::new(&mut push_constants);
        let buffers = Vec::from_iter(buffers.iter_mut().map(Buffer::memory));
        let resources = self.resources().iter().map(|resource| match resource.kind {
            ResourceKind::PushConstants => Ok(vec![push_constants]),
            _ => descriptors(resource, &dispatch.bindings, &buffers),
        });
        let resources = resources.collect::<Result<Vec<_>>>()?;
        let mut launch = Launch::new(self.program(), dispatch.groups, &resources, &buffers);
        (launch.base, launch.print) = (dispatch.base, dispatch.print);
        launch.cancel = dispatch.cancel.unwrap_or(launch.cancel);
        let result = run(&launch);
        if launch.is_cancelled() {
            Err(Diagnostic::usage("cancelled", "the dispatch was cancelled"))
        } else {
            Ok(result)
        }
    }
}

/// The memory behind each of a resource's descriptors. An array's unbound elements are empty.
fn descriptors<'a>(resource: &Resource, bindings: &[Binding], buffers: &[Memory<'a>]) -> Result<Vec<Memory<'a>>> {
    let slot = format!("{}:{}", resource.set, resource.binding.unwrap_or(0));
    let wrong = |why: String| Diagnostic::error("invalid-binding", why);
    let count = match resource.count {
        Count::Single => 1,
        Count::Fixed(count) => count,
        Count::Runtime => u32::MAX,
    };
    let mut found = Vec::new();
    let matches = |it: &&Binding| (it.set, Some(it.binding)) == (resource.set, resource.binding) && it.element < count;
    for &Binding { element, buffer, offset, size, .. } in bindings.iter().filter(matches) {
        if element >= limits::DESCRIPTORS {
            let message = format!("element {element} of {slot} is over the limit of {}", limits::DESCRIPTORS);
            return Err(Diagnostic::error("limit", message));
        }
        let whole =
            buffers.get(buffer).ok_or_else(|| wrong(format!("there is no buffer {buffer} to bind to {slot}")))?;
        let end = size.map_or(whole.len() as u64, |size| offset.saturating_add(size));
        let outside = || wrong(format!("{slot} is bound to bytes {offset}..{end} of a buffer of {}", whole.len()));
        found.resize(found.len().max(element as usize + 1), Memory::default());
        found[element as usize] = whole.part(offset..end).ok_or_else(outside)?;
    }
    if found.is_empty() {
        let name = resource.name.as_ref().map_or_else(String::new, |name| format!("`{name}` at "));
        return Err(wrong(format!("nothing is bound to {name}{slot}")));
    }
    Ok(found)
}
