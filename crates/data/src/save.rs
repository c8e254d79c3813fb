//! The formats of data files, and writing a buffer or an image in one.

use std::io::{self, Write};
use std::path::Path;

use spirula_image::Image;
use spirula_ir::Layout;

use crate::layout::stored_as;
use crate::{Bytes, Scalar, bytes, file, npy, picture, show};

/// The format of a data file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// The buffer's bytes.
    Raw,
    /// A NumPy array.
    Npy,
    /// JSON, in the shape of the shader's types.
    Json,
    /// A picture, which only an image can be saved as.
    Png,
}

impl FileFormat {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Self {
        match file::extension(path).as_str() {
            "npy" => Self::Npy,
            "json" => Self::Json,
            "png" => Self::Png,
            _ => Self::Raw,
        }
    }

    /// Writes a buffer or an image in this format.
    pub fn write(self, out: &mut dyn Write, bytes: &dyn Bytes, view: View<'_>) -> io::Result<()> {
        match (self, view) {
            (Self::Raw, _) => bytes::write_all(out, bytes),
            (Self::Npy, _) => npy::write(out, bytes, view),
            (Self::Json, _) => show::write_json(out, bytes, view),
            (Self::Png, View::Image(image)) => picture::write_png(out, &image, bytes),
            (Self::Png, _) => Err(io::Error::other("only an image can be a PNG")),
        }
    }
}

/// How bytes are read for showing or saving them.
#[derive(Clone, Copy, Debug)]
pub enum View<'l> {
    /// As the shader declares them.
    Layout(&'l Layout),
    /// As a flat list.
    List(Scalar),
    /// As the first level of an image.
    Image(Image),
}

impl<'l> View<'l> {
    /// The view of a buffer of `size` bytes: by `layout` if it has one, or else as a list of
    /// `scalar` or of bytes.
    pub fn of(layout: Option<&'l Layout>, size: usize, scalar: Option<Scalar>) -> Self {
        let Some(layout) = layout else {
            return Self::List(scalar.unwrap_or(Scalar::U8));
        };
        match stored_as(layout) {
            // A pointer to one number often stands for an array of them.
            Some(number) if size > number.size() => Self::List(number),
            _ => Self::Layout(layout),
        }
    }
}
