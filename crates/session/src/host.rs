//! Memory of the calling program, as the contents of a buffer or an image.

use std::any::type_name;

use bytemuck::Pod;
use spirula_binary::{Diagnostic, Result};
use spirula_data::Scalar;
use spirula_image::Image;

/// A slice of the caller's, with what is known of its element type.
pub struct HostSlice<'a> {
    pub(crate) element: HostType,
    pub(crate) count: usize,
    bytes: HostBytes<'a>,
}

enum HostBytes<'a> {
    Input(&'a [u8]),
    InputAndOutput(&'a mut [u8]),
}

impl<'a> HostSlice<'a> {
    /// Contents whose results are not wanted.
    pub fn input<T: Pod>(values: &'a [T]) -> Self {
        Self {
            element: HostType::of::<T>(),
            count: values.len(),
            bytes: HostBytes::Input(bytemuck::cast_slice(values)),
        }
    }

    /// One value, such as the push constants.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::input(std::slice::from_ref(value))
    }

    /// Contents that [`Bound::write_back`](crate::Bound::write_back) replaces with the results.
    pub fn in_place<T: Pod>(values: &'a mut [T]) -> Self {
        Self {
            element: HostType::of::<T>(),
            count: values.len(),
            bytes: HostBytes::InputAndOutput(bytemuck::cast_slice_mut(values)),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.bytes {
            HostBytes::Input(bytes) => bytes,
            HostBytes::InputAndOutput(bytes) => bytes,
        }
    }

    /// Where the results go, if they are wanted.
    pub(crate) fn output(&mut self) -> Option<&mut [u8]> {
        match &mut self.bytes {
            HostBytes::Input(_) => None,
            HostBytes::InputAndOutput(bytes) => Some(bytes),
        }
    }
}

/// The little that Rust tells of a type. It does not say where a struct's fields are.
#[derive(Clone, Copy)]
pub(crate) struct HostType {
    pub name: &'static str,
    pub size: usize,
    pub align: usize,
}

impl HostType {
    fn of<T>() -> Self {
        Self {
            name: type_name::<T>(),
            size: size_of::<T>(),
            align: align_of::<T>(),
        }
    }

    /// The number type that it is, or that it is an array of: `f32` for `[[f32; 4]; 4]`.
    pub fn scalar(self) -> Option<Scalar> {
        let innermost = self.name.trim_start_matches('[').split(';').next()?;
        Scalar::named(innermost)
    }

    /// Whether it is `u8`, which stands for raw bytes and fits everything.
    pub fn is_byte(self) -> bool {
        self.name == "u8"
    }

    /// Whether it is a primitive type, and no array or struct.
    pub fn is_primitive(self) -> bool {
        !self.name.contains([':', '['])
    }
}

/// An image whose texels are a slice of the caller's.
pub struct HostImage<'a> {
    /// Its format and size.
    pub image: Image,
    /// All of its bytes, with no padding.
    pub texels: HostSlice<'a>,
}

impl HostImage<'_> {
    /// Fails unless the image is valid, and has exactly its texels. `subject` says what it is for.
    pub(crate) fn check(&self, subject: &str) -> Result<()> {
        self.image.check()?;
        let needed = self.image.bytes();
        let given = self.texels.bytes().len() as u64;
        if given == needed {
            return Ok(());
        }
        let message = format!("the image for {subject} takes {needed} bytes, but is given {given}");
        Err(Diagnostic::usage("wrong-size", message))
    }
}
