//! The text form of a lane program, for tests and for tuning. `Display` writes it, and `FromStr`
//! reads it.
//!
//! ```
//! let program: spirula_lanes::Program = "
//!     Program[GLCompute size=64x1x1]
//!     Region[1 Resource(0) written]    ; A comment.
//!     %id = Local[0]
//!     %count, %sum:64 = Loop 0, 0:64
//!       %done:bool = ULe %id, %count
//!       Jump[L0] %done, %sum
//!       %next = Add %count, 1
//!       %doubled:64 = Add %sum, %sum
//!     Repeat %next, %doubled
//!     %result:64 = Label[L0]
//!     Store[Buffer scale=8] 1, %id, true, %result
//! ".parse()?;
//! assert_eq!(program.code().len(), 9);
//! # Ok::<(), spirula_lanes::text::ParseError>(())
//! ```
//!
//! | Part | Form |
//! | --- | --- |
//! | Header | `Program[..]`, then `Region[..]` from 1 up, `Format[..]` and `Rolled[..]`, each on a line. |
//! | Statement | `RESULTS = Mnemonic[ATTRIBUTES] OPERANDS @SITE`. Only the mnemonic is always there. |
//! | Attribute | First those that a mnemonic always has; then `name=value` or `flag` for those that are not at their default. |
//! | Value | `%name`. Where it is defined, a width may follow: `:bool`, `:8`, `:16` or `:64`. The default is 32. |
//! | Constant | `true`, `false`, or a decimal or hexadecimal number or `undefined(ORIGIN)`, with a width as for a value. |
//! | Site | `@7`, which holds until the next one. |
//!
//! The text has all that passes and analyses look at. It leaves out what only points into the
//! module or at the host: sites' instructions, layouts, origins, format strings and the interface.
//! All memory that the host supplies is written as a `Resource`. Values and labels are numbered in
//! the order in which they appear, so equal programs give equal text.

mod attribute;
mod parse;
mod print;
mod syntax;
mod tokens;

pub use self::parse::ParseError;
pub use self::print::Listing;
pub(crate) use self::syntax::width_name;
