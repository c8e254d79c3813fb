//! An entry point that has been specialised and lowered, and waits for its data.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use spirula_binary::{Diagnostic, Fault, Result};
use spirula_device::{Options, Pipeline};
use spirula_ir::{Module, reflect};
use spirula_spec::ExecutionModel;

use crate::device::Stages;
use crate::slot::Slots;
use crate::spelling::with_hint;
use crate::{Bound, Errors, Hint, Inputs, KernelInputs, Spelling, bind};

/// How many of the sessions that [`Session::for_launch`] has made are kept for later launches.
const KEPT_LAUNCHES: usize = 16;

/// An entry point that is ready for its data. It can be bound and run any number of times, from
/// any thread.
pub struct Session {
    pub(crate) stages: Stages,
    pub(crate) spelling: &'static dyn Spelling,
    /// Made at the first [`bind`](Self::bind), since lowering alone has no use for them.
    slots: OnceLock<Arc<Slots>>,
    /// The same kernel, lowered for other sizes. The oldest is first.
    launches: Mutex<VecDeque<Arc<Self>>>,
}

impl Session {
    /// Prepares an entry point of a valid module. An error has no source lines yet.
    pub fn new(
        module: Arc<Module>,
        options: &Options,
        spelling: &'static dyn Spelling,
    ) -> Result<Self> {
        Ok(Self {
            stages: Stages::new(module, options)?,
            spelling,
            slots: OnceLock::new(),
            launches: Mutex::default(),
        })
    }

    /// Fails unless `options` picks out exactly one entry point of `module`.
    pub(crate) fn check_entry_point(
        module: &Module,
        options: &Options,
        spelling: &dyn Spelling,
    ) -> Result<()> {
        match reflect::entry_point(module, options.entry.as_deref()) {
            Ok(_) => Ok(()),
            Err(error) if error.fault == Fault::Usage => {
                Err(with_hint(error, spelling, Hint::ChooseEntryPoint))
            }
            Err(error) => Err(error),
        }
    }

    /// This kernel, lowered for the sizes in `kernel`.
    ///
    /// A kernel's code depends on its work-group size, its offset and its local memory. A door that
    /// knows them from the start puts [`KernelInputs::options`] in its options instead.
    pub fn for_launch(&self, kernel: &KernelInputs<'_>) -> Result<Arc<Self>> {
        let wanted = kernel.options()?;
        let launches = || self.launches.lock().unwrap_or_else(PoisonError::into_inner);
        let is_wanted = |session: &&Arc<Self>| session.options().kernel == wanted;
        if let Some(known) = launches().iter().find(is_wanted) {
            return Ok(known.clone());
        }

        let mut options = self.options().clone();
        options.kernel = wanted;
        let session = Arc::new(Self::new(self.module().clone(), &options, self.spelling)?);
        let mut launches = launches();
        if launches.len() == KEPT_LAUNCHES {
            launches.pop_front();
        }
        launches.push_back(session.clone());
        Ok(session)
    }

    /// Finds each input's slot, checks that it fits, and puts it in memory that the shader can use.
    ///
    /// Data that can be run but is probably a mistake is told to `warn`, even if binding then
    /// fails.
    pub fn bind<'a>(
        &self,
        inputs: Inputs<'a>,
        warn: &mut dyn FnMut(Diagnostic),
    ) -> Result<Bound<'a>, Errors> {
        bind::bind(self, inputs, warn)
    }

    /// The module that it runs.
    pub fn module(&self) -> &Arc<Module> {
        self.pipeline().module()
    }

    /// The entry point's stage.
    pub fn model(&self) -> ExecutionModel {
        self.pipeline().model()
    }

    /// What it was made with.
    pub fn options(&self) -> &Options {
        self.pipeline().options()
    }

    /// The invocations along each axis of a workgroup.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.pipeline().workgroup_size()
    }

    /// Whether it reaches buffers by their device addresses.
    pub fn uses_addresses(&self) -> bool {
        self.pipeline().uses_addresses()
    }

    /// The pipeline of the user's own shader.
    pub(crate) fn pipeline(&self) -> &Pipeline {
        self.stages.users()
    }

    pub(crate) fn slots(&self) -> &Arc<Slots> {
        self.slots
            .get_or_init(|| Arc::new(Slots::new(self.pipeline())))
    }
}
