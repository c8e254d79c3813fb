//! One run of a compute shader on borrowed slices.

use bytemuck::Pod;
use spirula_session::HostSlice;
use spirula_spec::ExecutionModel;

use super::request::Request;
use super::{Image, Observer, Sampler};
use crate::{Result, Shader};

/// A run of a compute [`Shader`] that is being set up. Mistakes in it are reported by
/// [`run`](Self::run).
///
/// A slot is a variable's name or `SET:BINDING`, with `[i]` after it for an element of a descriptor
/// array. Data is any [`Pod`] type that is as large as the shader's own, or `u8` for raw bytes.
/// Dispatches share a buffer by binding the same slice in turn.
#[must_use = "nothing happens until `run` is called"]
pub struct Dispatch<'a> {
    request: Request<'a>,
}

/// The device address of the buffer that [`Dispatch::addressed`] is given with this number.
///
/// It is the same in every dispatch, so buffers can hold each other's addresses. Add a byte offset
/// to point inside.
pub fn address(number: u8) -> u64 {
    spirula_session::device_address(number.into())
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(shader: &'a Shader, groups: [u32; 3]) -> Self {
        let mut request = Request::new(shader);
        request.inputs.groups = groups;
        if shader.session.model() != ExecutionModel::GLCompute {
            request.refuse_stage();
        }
        Self { request }
    }

    /// Binds a buffer that starts as `data`, and whose results are in `data` afterwards.
    pub fn bind<T: Pod>(mut self, slot: &str, data: &'a mut [T]) -> Self {
        self.request.buffer(slot, HostSlice::in_place(data));
        self
    }

    /// Binds a copy of `data`: a uniform buffer, or a storage buffer whose results are not wanted.
    pub fn input<T: Pod>(mut self, slot: &str, data: &'a [T]) -> Self {
        self.request.buffer(slot, HostSlice::input(data));
        self
    }

    /// Gives the shader a buffer at [`address(number)`](address), whose results are in `data`
    /// afterwards. A pointer may have any type, so `T` is taken on trust.
    pub fn addressed<T: Pod>(mut self, number: u8, data: &'a mut [T]) -> Self {
        self.request.addressed(number, HostSlice::in_place(data));
        self
    }

    /// Binds an image that starts as `texels`, and whose results are in `texels` afterwards.
    pub fn bind_image<T: Pod>(mut self, slot: &str, image: Image, texels: &'a mut [T]) -> Self {
        self.request
            .image(slot, &image, HostSlice::in_place(texels));
        self
    }

    /// Binds a copy of an image.
    pub fn input_image<T: Pod>(mut self, slot: &str, image: Image, texels: &'a [T]) -> Self {
        self.request.image(slot, &image, HostSlice::input(texels));
        self
    }

    /// Sets a sampler, which may be combined with the image at the same slot.
    pub fn sampler(mut self, slot: &str, sampler: Sampler) -> Self {
        self.request.sampler(slot, sampler);
        self
    }

    /// Sets the push constants.
    pub fn push<T: Pod>(mut self, value: &'a T) -> Self {
        self.request.push_constants(HostSlice::value(value));
        self
    }

    /// Lets `observer` watch. The dispatch then runs once, with no sweep.
    pub fn observe(mut self, observer: &'a mut dyn Observer) -> Self {
        self.request.observer = Some(observer);
        self
    }

    /// Runs the shader to its end, and fails with every finding, warnings too. Even then the slices
    /// hold its results.
    pub fn run(self) -> Result<()> {
        let shader = self.request.shader;
        self.request.run(&shader.session)
    }
}
