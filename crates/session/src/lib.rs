//! One entry point of a shader, from its source to its results.
//!
//! The program and the library are *doors* on this crate: each converts its own input to
//! [`Inputs`], and presents what comes back. So a slot, a data file and a finding mean the same at
//! every door. Nothing here prints, or knows the name of a flag: where a message says what to
//! write, it asks the door's [`Spelling`].
//!
//! | Step | Call | Gives |
//! | --- | --- | --- |
//! | Validate | [`Shader::new`] | A [`Shader`], which also gives diagnostics their source lines |
//! | Specialise and lower | [`Shader::session`] | A [`Session`] |
//! | Resolve slots, check that the data fits, fill memory | [`Session::bind`] | A [`Bound`] |
//! | Dispatch or draw | [`Session::run`], or `profile`, `observe` or `debug` | Findings |
//! | Read back | [`Bound::read`], [`Bound::write_back`], [`Bound::snapshot`] | Results |

mod bind;
mod bound;
mod compare;
mod device;
mod errors;
mod fit;
mod host;
mod inputs;
mod kernel;
mod session;
mod shader;
mod slot;
mod spelling;

pub use bound::{Bound, Reading, Selected};
pub use compare::{Difference, Snapshot};
pub use device::{Control, Profile, debug_target, enable_debugging};
pub use errors::Errors;
pub use host::{HostImage, HostSlice};
pub use inputs::{Contents, ImageContents, Inputs, Mode, SamplerSettings, Slotted};
pub use kernel::{ArgumentExample, ArgumentInput, KernelInputs};
pub use session::Session;
pub use shader::{Shader, locate, locator};
pub use spelling::{Hint, Setting, Spelling};
pub use spirula_device::{Engine, FindingKind, Options, Outcome, device_address};
