//! One picture, drawn by a fragment shader into borrowed slices.

use bytemuck::Pod;
use spirula_session::HostSlice;
use spirula_spec::ExecutionModel;

use super::request::Request;
use super::{Image, Sampler};
use crate::{Result, Shader};

/// A run of a fragment [`Shader`] over a whole picture, which is being set up. Mistakes in it are
/// reported by [`run`](Self::run).
///
/// One triangle covers the picture. Each float input of the shader gets as much of (u, v, 0, 1) as
/// it holds, where (u, v) is (0, 0) at the upper left corner and (1, 1) at the lower right. Each
/// integer input is 0. There is no blending, depth or stencil.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// let shader = spirula::Shader::compile("ramp.wgsl", "
///     @group(0) @binding(0) var<uniform> gain: f32;
///
///     @fragment fn main(@location(0) uv: vec2f) -> @location(0) f32 {
///         return gain * uv.x;
///     }")?;
/// let mut pixels = [0.0f32; 4];
/// shader.draw([4, 1]).input("gain", &[8.0f32]).output("0", "R32_SFLOAT", &mut pixels).run()?;
/// assert_eq!(pixels, [1.0, 3.0, 5.0, 7.0]);
/// # }
/// # Ok::<(), spirula::Error>(())
/// ```
///
/// Buffers, images, samplers and push constants are given as to a [`Dispatch`](super::Dispatch).
#[must_use = "nothing happens until `run` is called"]
pub struct Draw<'a> {
    request: Request<'a>,
    size: [u32; 2],
}

impl<'a> Draw<'a> {
    pub(super) fn new(shader: &'a Shader, size: [u32; 2]) -> Self {
        let mut request = Request::new(shader);
        request.inputs.picture_size = Some(size);
        if shader.session.model() != ExecutionModel::Fragment {
            request.refuse_stage();
        }
        Self { request, size }
    }

    /// Draws one of the shader's outputs into `pixels`, row by row from the top. A pixel that the
    /// shader discards keeps its value. Outputs that are not given are drawn, and dropped.
    ///
    /// `slot` is the output's location or its name. `format` is Vulkan's name for the pixels'
    /// format, such as `R8G8B8A8_UNORM`.
    pub fn output<T: Pod>(mut self, slot: &str, format: &str, pixels: &'a mut [T]) -> Self {
        let [width, height] = self.size;
        let image = Image::new(format, width, height);
        self.request
            .image(slot, &image, HostSlice::in_place(pixels));
        self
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

    /// Gives the shader a buffer at [`address(number)`](super::address), whose results are in
    /// `data` afterwards.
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

    /// Draws the picture, and fails with every finding, warnings too. Even then the slices hold its
    /// results.
    pub fn run(self) -> Result<()> {
        let shader = self.request.shader;
        self.request.run(&shader.session)
    }
}
