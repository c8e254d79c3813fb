//! Watching a dispatch, one invocation at a time. The VM's own hooks take many at once, and are not
//! a promise.

use spirula_ir::Module;
use spirula_lanes::{Backing, Barrier, Space, StmtKind};
use spirula_runtime::{Flow, Launch, Step, Workgroup};

/// Watches a [`Dispatch`](super::Dispatch). Workgroups go by their `WorkgroupId`, and start in
/// ascending order.
///
/// ```
/// use spirula::run::{Access, AccessKind, Memory, Observer};
///
/// struct Stores {
///     count: usize,
/// }
///
/// impl Observer for Stores {
///     fn access(&mut self, access: &Access<'_>) {
///         if access.kind == AccessKind::Store && access.memory == Memory::Buffer {
///             self.count += 1;
///         }
///     }
/// }
///
/// let shader = spirula::Shader::load("examples/shaders/scale.spvasm")?;
/// let mut stores = Stores { count: 0 };
/// shader.dispatch([2, 1, 1]).bind("numbers", &mut [1u32; 8]).observe(&mut stores).run()?;
/// assert_eq!(stores.count, 8);
/// # Ok::<(), spirula::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Observer {
    /// A workgroup is about to start.
    fn workgroup_start(&mut self, workgroup: [u32; 3]) {}

    /// All of its invocations have ended.
    fn workgroup_end(&mut self, workgroup: [u32; 3]) {}

    /// All of a workgroup has reached one control barrier, and goes on from it.
    fn barrier(&mut self, workgroup: [u32; 3]) {}

    /// An invocation touches one scalar in a buffer or in workgroup memory.
    fn access(&mut self, access: &Access<'_>) {}
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessKind {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It is an atomic operation.
    Atomic,
}

/// Where an [`Access`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// A storage buffer, a uniform buffer or the push constants.
    Buffer,
    /// The workgroup's own.
    Workgroup,
}

/// One invocation's access to one scalar.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access<'a> {
    /// What it does.
    pub kind: AccessKind,
    /// Where it goes.
    pub memory: Memory,
    /// The variable's name, if the module has one.
    pub variable: Option<&'a str>,
    /// The first byte, from the start of the variable.
    pub offset: u64,
    /// How many bytes.
    pub size: u32,
    /// The invocation's `WorkgroupId`.
    pub workgroup: [u32; 3],
    /// Its `LocalInvocationIndex`.
    pub invocation: u32,
    /// The source line, if the module has lines.
    pub line: Option<u32>,
}

/// Tells an [`Observer`] what the VM tells it.
pub(super) struct Adapter<'a> {
    module: &'a Module,
    observer: &'a mut dyn Observer,
    /// For each of the program's regions of memory, its variable, unless the observer is not told
    /// of accesses to it.
    variables: Vec<Option<Variable>>,
}

/// A buffer, or a variable in workgroup memory.
struct Variable {
    name: Option<String>,
}

impl<'a> Adapter<'a> {
    pub fn new(module: &'a Module, observer: &'a mut dyn Observer) -> Self {
        Self {
            module,
            observer,
            variables: Vec::new(),
        }
    }
}

impl spirula_runtime::Observer for Adapter<'_> {
    fn dispatch_start(&mut self, launch: &Launch<'_>) {
        let program = launch.program();
        let variables = program.regions().iter().map(|region| {
            let name = match region.backing {
                Backing::Workgroup(_) => region
                    .variable
                    .and_then(|id| self.module.name(id))
                    .map(String::from),
                Backing::Resource(resource) => program.resources()[resource].name.clone(),
                _ => return None,
            };
            Some(Variable { name })
        });
        self.variables = variables.collect();
    }

    fn workgroup_start(&mut self, workgroup: Workgroup) {
        self.observer.workgroup_start(workgroup.id);
    }

    fn workgroup_end(&mut self, workgroup: Workgroup) {
        self.observer.workgroup_end(workgroup.id);
    }

    fn barrier_passed(&mut self, workgroup: Workgroup, _: Barrier) {
        self.observer.barrier(workgroup.id);
    }

    fn access(&mut self, step: &Step<'_>, access: spirula_lanes::Access) -> Flow {
        let program = step.program();
        let stmt = step.stmt();
        let workgroup = step.workgroup().id;
        let kind = match stmt.kind {
            StmtKind::Load(_) => AccessKind::Load,
            StmtKind::Store(_) => AccessKind::Store,
            _ => AccessKind::Atomic,
        };
        let memory = if access.space == Space::Workgroup {
            Memory::Workgroup
        } else {
            Memory::Buffer
        };
        let line = self
            .module
            .source_line(program.site(stmt.site).inst)
            .map(|place| place.line);
        let size = program.access_width(stmt).bytes();
        for invocation in step.invocations() {
            let spirula_runtime::Target {
                allocation, offset, ..
            } = step.target(access, invocation);
            let array = step.launch().array_of(allocation);
            let region = array.map_or(allocation, |array| array.region);
            let variable = match self.variables.get(region as usize) {
                _ if access.space == Space::Device => None,
                Some(Some(variable)) => variable.name.as_deref(),
                _ => continue,
            };
            self.observer.access(&Access {
                kind,
                memory,
                variable,
                offset,
                size,
                workgroup,
                invocation,
                line,
            });
        }
        Flow::Continue(())
    }
}
