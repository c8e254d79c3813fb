//! An entry point, made ready to run.

use std::sync::Arc;

use spirula_binary::Result;
use spirula_ir::reflect::{self, Resource, ResourceKind};
use spirula_ir::{Constants, Module, SpecValues};
use spirula_lanes::{Backing, Program, Space, State};
use spirula_lower::KernelOptions;
use spirula_runtime::VectorLevel;
use spirula_spec::ExecutionModel;
use spirula_vm::Code;

use crate::native::{CompileQueue, Native};
use crate::variant::Variants;
use crate::{Checks, Schedule};

/// What runs a shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// The vector interpreter, with the checker watching.
    #[default]
    Check,
    /// The vector interpreter.
    Vm,
    /// Native code, compiled through a libLLVM when the pipeline is made.
    Jit,
    /// The vector interpreter at first, and native code later. It is compiled in the background,
    /// once the pipeline has run for long enough to repay that.
    Fast,
}

/// How to make a [`Pipeline`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The entry point's name, which a module with several needs.
    pub entry: Option<String>,
    /// Its stage, where only that tells it from others.
    pub stage: Option<ExecutionModel>,
    /// Values for specialisation constants.
    pub spec: SpecValues,
    /// The invocations in a subgroup: a power of two from 4 to 128, and 32 by default.
    pub subgroup_size: u32,
    /// What runs it.
    pub engine: Engine,
    /// The widest vector instructions to use. The host's widest by default, and never more.
    pub vector_level: VectorLevel,
    /// What to look for.
    pub checks: Checks,
    /// The order in which workgroups and subgroups run.
    pub schedule: Schedule,
    /// The sizes that a kernel is launched with.
    pub kernel: KernelOptions,
    /// Where compiling is left to be done, if dispatches run on threads that the host program does
    /// not wait for.
    pub compile_queue: Option<&'static CompileQueue>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            entry: None,
            stage: None,
            spec: SpecValues::default(),
            subgroup_size: 32,
            engine: Engine::default(),
            vector_level: VectorLevel::host(),
            checks: Checks::default(),
            schedule: Schedule::default(),
            kernel: KernelOptions::default(),
            compile_queue: None,
        }
    }
}

/// A shader that has been specialised and lowered.
#[derive(Debug)]
pub struct Pipeline {
    module: Arc<Module>,
    pub(crate) options: Options,
    pub(crate) code: Code,
    pub(crate) native: Option<Native>,
    /// What it was lowered for, if it is a variant of another.
    pub(crate) state: Option<State>,
    pub(crate) variants: Variants,
}

impl Pipeline {
    /// Prepares an entry point of a valid module.
    pub fn new(module: Arc<Module>, options: &Options) -> Result<Self> {
        Self::with_state(module, options, None)
    }

    pub(crate) fn with_state(
        module: Arc<Module>,
        options: &Options,
        state: Option<State>,
    ) -> Result<Self> {
        let entry = match options.stage {
            Some(stage) => reflect::stage_entry_point(&module, options.entry.as_deref(), stage)?,
            None => reflect::entry_point(&module, options.entry.as_deref())?,
        };
        let constants = Constants::for_subgroups(&module, &options.spec, options.subgroup_size);
        let mut lowering = spirula_lower::Options::default();
        lowering.subgroup_size = options.subgroup_size;
        lowering.kernel.clone_from(&options.kernel);
        lowering.checked = options.engine == Engine::Check;
        lowering.max_steps = options.checks.max_steps;
        lowering.trace = options.checks.trace;
        lowering.state = state.clone().unwrap_or_default();
        let program = Arc::new(spirula_lower::lower(
            &module, &entry, &constants, &lowering,
        )?);
        crate::bind::check_array_count(program.resources())?;
        let has_images = program
            .resources()
            .iter()
            .any(|resource| matches!(resource.kind, ResourceKind::Opaque(_)));
        let level = options.vector_level;
        // A variant is made by a dispatch, and any other pipeline by a call of the host program's.
        let queue_for_now = options.compile_queue.filter(|_| state.is_some());
        let sweeps = options.checks.sweep_sizes || options.checks.sweep_schedules;
        let native = match options.engine {
            // Only the VM runs in a given order, and every run of a sweep has one.
            _ if options.schedule != Schedule::default() || (sweeps && !program.is_graphics()) => {
                None
            }
            // Only its variants will ever run.
            _ if state.is_none() && (has_images || program.is_graphics()) => None,
            Engine::Jit => Some(Native::now(program.clone(), level, queue_for_now)?),
            Engine::Fast => Some(Native::later(program.clone(), level, options.compile_queue)),
            Engine::Check | Engine::Vm => None,
        };
        let mut compiling = spirula_vm::Options::default();
        compiling.vector_level = options.vector_level;
        compiling.by_subgroup = options.schedule.subgroups.is_some();
        Ok(Self {
            code: Code::new(program, &compiling)?,
            native,
            module,
            options: options.clone(),
            state,
            variants: Variants::default(),
        })
    }

    /// The module that it was made from.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// Its stage.
    pub fn model(&self) -> ExecutionModel {
        self.program().model()
    }

    /// The lane program that it runs.
    pub fn program(&self) -> &Program {
        self.code.program()
    }

    /// The buffers, images, samplers and push constants that its code refers to.
    pub fn resources(&self) -> &[Resource] {
        self.program().resources()
    }

    /// Whether it may write through the entry of [`resources`](Self::resources) with this index.
    pub fn may_write(&self, resource: usize) -> bool {
        self.program()
            .regions()
            .iter()
            .any(|region| region.written && region.backing == Backing::Resource(resource))
    }

    /// Whether it reaches buffers by their device addresses, and so may read or write any.
    pub fn uses_addresses(&self) -> bool {
        self.program()
            .code()
            .iter()
            .filter_map(|stmt| stmt.kind.access())
            .any(|access| access.space == Space::Device)
    }

    /// Whether its next dispatch will run as native code.
    pub fn is_native(&self) -> bool {
        self.native
            .as_ref()
            .is_some_and(|native| native.code().is_some())
    }

    /// The workgroup's size along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.program().workgroup_size()
    }
}
