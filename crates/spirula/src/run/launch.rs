//! One run of an OpenCL kernel on borrowed slices.

use bytemuck::Pod;
use spirula_session::{ArgumentInput, HostSlice};
use spirula_spec::ExecutionModel;

use super::request::Request;
use super::{Image, Sampler};
use crate::{Result, Shader};

/// A run of an OpenCL kernel that is being set up. Mistakes in it are reported by
/// [`run`](Self::run).
///
/// Give the arguments in the order of the kernel's parameters, each with the method for its kind:
///
/// | Parameter | Method |
/// | --- | --- |
/// | A number, a vector or a struct | [`value`](Self::value) |
/// | A pointer to global or constant memory | [`buffer`](Self::buffer), [`input`](Self::input) |
/// | A pointer to local memory | [`local_memory`](Self::local_memory) |
/// | An image | [`image`](Self::image), [`input_image`](Self::input_image) |
/// | A sampler | [`sampler`](Self::sampler) |
///
/// ```
/// // kernel void scale(global float *values, float factor) {
/// //     values[get_global_id(0)] *= factor;
/// // }
/// let kernel = spirula::Shader::load("examples/shaders/kernel.spvasm")?;
/// let mut values = [1.0f32, 2.0, 3.0, 4.0];
/// kernel.launch(&[4]).buffer(&mut values).value(&0.5f32).run()?;
/// assert_eq!(values, [0.5, 1.0, 1.5, 2.0]);
/// # Ok::<(), spirula::Error>(())
/// ```
#[must_use = "nothing happens until `run` is called"]
pub struct Launch<'a> {
    request: Request<'a>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(shader: &'a Shader, global_size: &[u32]) -> Self {
        let mut request = Request::new(shader);
        request.inputs.kernel.global_size = Some(global_size.to_vec());
        if shader.session.model() != ExecutionModel::Kernel {
            request.refuse_stage();
        }
        Self { request }
    }

    /// Sets the work-items along each axis of a work-group. Each must divide the global size.
    ///
    /// By default they are what the kernel requires, or else the greatest divisors that make at
    /// most 256.
    pub fn local_size(mut self, size: &[u32]) -> Self {
        self.request.inputs.kernel.local_size = Some(size.to_vec());
        self
    }

    /// Sets the global id of the first work-item, in place of 0.
    pub fn global_offset(mut self, offset: &[u32]) -> Self {
        self.request.inputs.kernel.global_offset = Some(offset.to_vec());
        self
    }

    /// Adds a number, a vector or a struct.
    pub fn value<T: Pod>(self, value: &'a T) -> Self {
        self.argument(ArgumentInput::Value(HostSlice::value(value)))
    }

    /// Adds a pointer to memory that starts as `data`, and whose results are in `data` afterwards.
    pub fn buffer<T: Pod>(self, data: &'a mut [T]) -> Self {
        self.argument(ArgumentInput::Buffer(HostSlice::in_place(data)))
    }

    /// Adds a pointer to a copy of `data`.
    pub fn input<T: Pod>(self, data: &'a [T]) -> Self {
        self.argument(ArgumentInput::Buffer(HostSlice::input(data)))
    }

    /// Adds a pointer to this many bytes of local memory.
    pub fn local_memory(self, bytes: u32) -> Self {
        self.argument(ArgumentInput::Local(bytes))
    }

    /// Adds an image that starts as `texels`, and whose results are in `texels` afterwards.
    pub fn image<T: Pod>(self, image: Image, texels: &'a mut [T]) -> Self {
        self.image_argument(&image, HostSlice::in_place(texels))
    }

    /// Adds a copy of an image.
    pub fn input_image<T: Pod>(self, image: Image, texels: &'a [T]) -> Self {
        self.image_argument(&image, HostSlice::input(texels))
    }

    /// Adds a sampler. One for coordinates in texels must be
    /// [`unnormalized`](Sampler::unnormalized).
    pub fn sampler(self, sampler: Sampler) -> Self {
        self.argument(ArgumentInput::Sampler(sampler.inner))
    }

    /// Runs the kernel to its end, and fails with every finding, warnings too. Even then the slices
    /// hold its results.
    pub fn run(self) -> Result<()> {
        let shader = self.request.shader;
        let session = shader
            .session
            .for_launch(&self.request.inputs.kernel)
            .map_err(|error| shader.located(vec![error]))?;
        self.request.run(&session)
    }

    fn argument(mut self, argument: ArgumentInput<'a>) -> Self {
        self.request.inputs.kernel.arguments.push(argument);
        self
    }

    fn image_argument(mut self, image: &Image, texels: HostSlice<'a>) -> Self {
        match self.request.host_image(image, texels) {
            Some(image) => self.argument(ArgumentInput::Image(image)),
            None => self,
        }
    }
}
