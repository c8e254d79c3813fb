//! What a dispatch, a draw and a launch have in common: they collect inputs, and then run once.

use spirula_binary::Diagnostic;
use spirula_session::{
    Contents, Control, Engine, HostImage, HostSlice, ImageContents, Inputs, Mode, SamplerSettings,
    Session, Slotted,
};
use spirula_spec::ExecutionModel;

use super::observer::Adapter;
use super::{Image, Observer, Sampler};
use crate::{Error, Result, Shader};

/// How many buffers can be given by [`address`](super::address).
const ADDRESSES: usize = u8::MAX as usize + 1;

pub(super) struct Request<'a> {
    pub shader: &'a Shader,
    pub inputs: Inputs<'a>,
    pub observer: Option<&'a mut dyn Observer>,
    /// Mistakes that were plain at once. They wait for `run`, so that calls can be chained.
    errors: Vec<Diagnostic>,
}

impl<'a> Request<'a> {
    pub fn new(shader: &'a Shader) -> Self {
        Self {
            shader,
            inputs: Inputs::new(Mode::Exact),
            observer: None,
            errors: Vec::new(),
        }
    }

    /// Notes that the shader is of a stage that cannot be run in this way.
    pub fn refuse_stage(&mut self) {
        let message = match self.shader.session.model() {
            ExecutionModel::Fragment => "a Fragment shader is run with `draw`",
            ExecutionModel::Kernel => "a kernel is run with `launch`",
            ExecutionModel::Vertex => {
                "the library does not run a Vertex shader; `spirula run` does"
            }
            _ => "a compute shader is run with `dispatch`",
        };
        self.errors.push(Diagnostic::usage("wrong-stage", message));
    }

    pub fn buffer(&mut self, slot: &str, slice: HostSlice<'a>) {
        let buffer = Slotted::new(slot, Contents::Host(slice));
        self.inputs.buffers.push(buffer);
    }

    pub fn addressed(&mut self, number: u8, slice: HostSlice<'a>) {
        self.reserve_addresses();
        let earlier = self.inputs.numbered_buffers[usize::from(number)].replace(slice);
        if earlier.is_some() {
            let message = format!("address {number} is given twice");
            self.errors.push(Diagnostic::usage("invalid-slot", message));
        }
    }

    /// Every number keeps its place, so that the address of one that was not given leads to no
    /// other buffer.
    fn reserve_addresses(&mut self) {
        self.inputs.numbered_buffers.resize_with(ADDRESSES, || None);
    }

    pub fn push_constants(&mut self, slice: HostSlice<'a>) {
        self.inputs.push_constants = Some(Contents::Host(slice));
    }

    pub fn image(&mut self, slot: &str, image: &Image, texels: HostSlice<'a>) {
        if let Some(image) = self.host_image(image, texels) {
            let image = Slotted::new(slot, ImageContents::Host(image));
            self.inputs.images.push(image);
        }
    }

    /// Gives `None`, and notes why, if the image's format is unknown.
    pub fn host_image(&mut self, image: &Image, texels: HostSlice<'a>) -> Option<HostImage<'a>> {
        match image.resolve() {
            Ok(image) => Some(HostImage { image, texels }),
            Err(error) => {
                self.errors.push(error);
                None
            }
        }
    }

    pub fn sampler(&mut self, slot: &str, sampler: Sampler) {
        let sampler = Slotted::new(slot, SamplerSettings::Value(sampler.inner));
        self.inputs.samplers.push(sampler);
    }

    /// Runs `session`, which is the shader's own or one made from it for a launch.
    pub fn run(mut self, session: &Session) -> Result<()> {
        if self.observer.is_some() && session.options().engine != Engine::Check {
            let error = Diagnostic::usage("usage", "an observer needs `Engine::Check`");
            self.errors.push(error);
        }
        if !self.errors.is_empty() {
            return Err(Error(self.errors));
        }
        if session.uses_addresses() {
            self.reserve_addresses();
        }
        let mut warnings = Vec::new();
        let mut bound = session
            .bind(self.inputs, &mut |warning| warnings.push(warning))
            .map_err(|errors| Error(errors.into_vec()))?;
        if !warnings.is_empty() {
            return Err(Error(warnings));
        }

        // A kernel's `printf` ends its own lines, and `debugPrintfEXT` need not.
        let print = |text: &str| match session.model() {
            ExecutionModel::Kernel => print!("{text}"),
            _ => println!("{}", text.trim_end_matches('\n')),
        };
        let control = Control {
            print: Some(&print),
            ..Control::default()
        };
        let outcome = match self.observer {
            Some(observer) => {
                let mut adapter = Adapter::new(session.module(), observer);
                session.observe(&mut bound, &control, &mut adapter)
            }
            None => session.run(&mut bound, &control),
        };
        let outcome = outcome.map_err(|error| self.shader.located(vec![error]))?;
        bound.write_back();

        // A note about the engine, such as that it found no libLLVM, is not the shader's fault.
        if outcome.findings.is_empty() {
            return Ok(());
        }
        let findings = outcome.findings.iter().map(|finding| finding.diagnostic());
        Err(self.shader.located(findings.collect()))
    }
}
