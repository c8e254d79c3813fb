//! Makes functions of the C interface from the rows of a table.
//!
//! A row is `PFN_vkName(arguments) => body;`, and `|` joins several calls that share one. The types
//! of its arguments and its result are inferred from `ash`'s type of that name. The body is an
//! `unsafe` expression that returns a [`Result`].

use ash::vk;

use crate::error::Result;

/// What a call returns to C.
pub(super) trait Reply {
    type Success;

    fn new(result: Result<Self::Success, vk::Result>) -> Self;
}

impl Reply for vk::Result {
    type Success = ();

    fn new(result: Result<(), Self>) -> Self {
        result.err().unwrap_or(Self::SUCCESS)
    }
}

impl Reply for () {
    type Success = ();

    fn new(_: Result<(), vk::Result>) {}
}

/// An address, which is null after a failure.
impl Reply for u64 {
    type Success = Self;

    fn new(result: Result<Self, vk::Result>) -> Self {
        result.unwrap_or(0)
    }
}

/// Defines `find`, which gives the function of a row by its name.
macro_rules! calls {
    ($($($call:ident)|+ ($($argument:ident),*) => $body:expr;)*) => {
        #[allow(
            non_camel_case_types,
            unused_variables,
            unused_unsafe,
            clippy::too_many_arguments,
            clippy::type_complexity,
            reason = "a row names each of its call's arguments, and has a type parameter for each"
        )]
        pub fn find(name: &str) -> Option<*const ()> {
            $($crate::ffi::table::calls!(@row name [$($call)+] ($($argument),*) $body);)*
            None
        }
    };
    (@row $name:ident [$($call:ident)+] $arguments:tt $body:expr) => {$(
        if $name == &stringify!($call)["PFN_".len()..] {
            return Some($crate::ffi::table::calls!(@function $call $arguments $body));
        }
    )+};
    // The body becomes a closure `F` that captures nothing, so its type is all that `entry` needs.
    // Each argument's name also serves as the name of its type.
    (@function $call:ident ($($argument:ident),*) $body:expr) => {{
        use $crate::error::{Result, contain};
        use $crate::ffi::table::Reply;

        extern "system" fn entry<$($argument,)* R, F>($($argument: $argument),*) -> R
        where
            R: Reply,
            F: Fn($($argument),*) -> Result<R::Success>,
        {
            const { assert!(size_of::<F>() == 0) };
            // SAFETY: `address_of_entry` was given an `F`, and it has no bytes.
            let body: F = unsafe { std::mem::zeroed() };
            let result = contain(|| body($($argument),*));
            R::new(result.map_err(|error| error.report(&stringify!($call)["PFN_".len()..])))
        }

        // Its first parameter only brings in the call's signature.
        fn address_of_entry<$($argument,)* R, F>(
            _: Option<unsafe extern "system" fn($($argument),*) -> R>,
            _: F,
        ) -> *const ()
        where
            R: Reply,
            F: Fn($($argument),*) -> Result<R::Success>,
        {
            entry::<$($argument,)* R, F> as *const ()
        }

        // SAFETY: the arguments are the program's, and each row pairs pointers with counts as the
        // registry does.
        address_of_entry(None::<ash::vk::$call>, |$($argument),*| unsafe { $body })
    }};
}

/// The same for `vkCmd` calls. In a row's body the first argument is not the command buffer but its
/// [`Recorder`](crate::record::Recorder), and an error makes the command buffer invalid.
macro_rules! recorded_calls {
    ($($($call:ident)|+ ($recorder:ident $(, $argument:ident)*) => $body:expr;)*) => {
        $crate::ffi::table::calls! {$(
            $($call)|+ ($recorder $(, $argument)*) =>
                $crate::record::record($recorder, |$recorder| $body);
        )*}
    };
}

pub(super) use {calls, recorded_calls};
