//! What the program hands to a call, in forms that safe code can use.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;

use ash::vk::{self, TaggedStructure};
use spirula_device::command::ClearValue;

use crate::error::{Result, misuse};

/// A structure of the program's. Only this module makes one, so its pointers can be followed.
#[repr(transparent)]
pub struct Given<T>(T);

impl<T> Deref for Given<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: TaggedStructure> Given<T> {
    /// The structure of a type in the chain that starts at `link`.
    ///
    /// # Safety
    ///
    /// `link` is null, or points to a valid chain.
    unsafe fn find<U: TaggedStructure>(
        mut link: *mut vk::BaseOutStructure,
    ) -> *mut vk::BaseOutStructure {
        // SAFETY: every structure of a chain starts with a type and the next one's address.
        unsafe {
            while !link.is_null() && (*link).s_type != U::STRUCTURE_TYPE {
                link = (*link).p_next;
            }
        }
        link
    }

    /// The structure of a type in its chain.
    pub fn next<U: TaggedStructure>(&self) -> Option<&Given<U>> {
        // SAFETY: the chain is the program's, and the structure that is found says it is a `U`.
        unsafe {
            Self::find::<U>((&raw const self.0).cast_mut().cast())
                .cast::<Given<U>>()
                .as_ref()
        }
    }

    /// Sets the structure of a type in its chain, if there is one. That may be itself. The links of
    /// the chain stay as they are.
    pub fn fill<U: TaggedStructure>(&mut self, value: U) {
        // SAFETY: as above, and this is the chain of an output.
        unsafe {
            let link = Self::find::<U>((&raw mut self.0).cast());
            if !link.is_null() {
                let header = link.read();
                link.cast::<U>().write(value);
                link.write(header);
            }
        }
    }
}

/// A string of the program's.
#[repr(transparent)]
pub struct Text(pub(super) *const c_char);

impl Text {
    pub fn get(&self) -> Option<String> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: it is a C string.
        let text = unsafe { CStr::from_ptr(self.0) };
        Some(text.to_string_lossy().into_owned())
    }
}

/// The data of an update template.
pub struct Packed(pub(super) *const c_void);

macro_rules! packed {
    ($($name:ident: $ty:ident,)*) => {
        impl Packed {$(
            /// `offset` must be one that the template gives for a descriptor of this kind.
            pub fn $name(&self, offset: usize) -> vk::$ty {
                // SAFETY: the program has put one there, and any bits are one.
                unsafe { self.0.byte_add(offset).cast::<vk::$ty>().read_unaligned() }
            }
        )*}
    };
}

packed! { buffer: DescriptorBufferInfo, image: DescriptorImageInfo, texel_buffer: BufferView, }

/// A clear value of any kind, as its bits.
pub fn clear_value(value: &vk::ClearValue) -> ClearValue {
    // SAFETY: the value was copied from the program's memory, and any bits are words.
    ClearValue::Words(unsafe { value.color.uint32 })
}

/// A type that has the layout of `Raw`.
pub(super) trait Wraps<Raw> {}
impl<T> Wraps<T> for T {}
impl<T> Wraps<T> for Given<T> {}
impl Wraps<*const c_char> for Text {}

/// An array, which is empty if the pointer is null.
///
/// # Safety
///
/// The pointer and the count are the program's, as are those of the functions below.
pub(super) unsafe fn many<'a, Raw, T: Wraps<Raw>>(first: *const Raw, count: u32) -> &'a [T] {
    if first.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller says so.
    unsafe { std::slice::from_raw_parts(first.cast(), count as usize) }
}

/// An array of bytes, which is empty if the pointer is null.
pub(super) unsafe fn bytes<'a, Raw>(first: *const Raw, len: usize) -> &'a [u8] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: as for `many`.
    unsafe { std::slice::from_raw_parts(first.cast(), len) }
}

/// An input that must be there.
pub(super) unsafe fn one<'a, T>(pointer: *const T) -> Result<&'a Given<T>> {
    // SAFETY: as for `many`.
    unsafe { pointer.cast::<Given<T>>().as_ref() }.ok_or_else(|| misuse("a pointer is null"))
}

/// An output that has a chain.
pub(super) unsafe fn chain<'a, T>(pointer: *mut T) -> Result<&'a mut Given<T>> {
    // SAFETY: as for `many`.
    unsafe { pointer.cast::<Given<T>>().as_mut() }
        .ok_or_else(|| misuse("an output's pointer is null"))
}

/// Writes as many values as the program has made room for.
pub(super) unsafe fn put_all<T>(out: *mut T, values: impl IntoIterator<Item = T>) -> Result {
    if out.is_null() {
        return Err(misuse("an output's pointer is null"));
    }
    for (index, value) in values.into_iter().enumerate() {
        // SAFETY: as for `many`.
        unsafe { out.add(index).write(value) };
    }
    Ok(())
}

/// Writes one value.
pub(super) unsafe fn put<T>(out: *mut T, value: T) -> Result {
    // SAFETY: as for `many`.
    unsafe { put_all(out, [value]) }
}

/// Answers a query that is made twice: for the count, with no array, and then for as many items as
/// there is room for.
unsafe fn list_with<T: Copy>(
    count: *mut u32,
    out: *mut T,
    items: &[T],
    write: impl Fn(*mut T, T) -> Result,
) -> Result {
    // SAFETY: as for `many`.
    unsafe {
        if out.is_null() {
            return put(count, items.len() as u32);
        }
        let written = items.len().min(**one(count)? as usize);
        put(count, written as u32)?;
        for (index, &item) in items[..written].iter().enumerate() {
            write(out.add(index), item)?;
        }
        if written < items.len() {
            return Err(vk::Result::INCOMPLETE.into());
        }
        Ok(())
    }
}

/// Answers such a query for plain items.
pub(super) unsafe fn list<T: Copy>(count: *mut u32, out: *mut T, items: &[T]) -> Result {
    // SAFETY: as for `many`.
    unsafe { list_with(count, out, items, |out, item| put(out, item)) }
}

/// The same for structures that have chains.
pub(super) unsafe fn list_chains<T: Copy + TaggedStructure>(
    count: *mut u32,
    out: *mut T,
    items: &[T],
) -> Result {
    // SAFETY: as for `many`.
    unsafe {
        list_with(count, out, items, |out, item| {
            chain(out).map(|out| out.fill(item))
        })
    }
}
