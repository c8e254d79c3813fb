//! The optimiser: passes that make a module smaller or faster, specialise it, or prepare it for a
//! driver.
//!
//! ```
//! use spirula_ir::Module;
//! use spirula_opt::{Optimizer, Pass};
//! use spirula_spec::Version;
//!
//! let mut module = Module::new(Version::LATEST);
//! let mut optimizer = Optimizer::performance();
//! optimizer.passes.push(Pass::named("strip-debug")?);
//! let retarget = |module: &mut Module| Ok(module.set_version(Version::new(1, 3)));
//! optimizer.passes.push(Pass::new("target-1.3", retarget));
//! assert!(optimizer.run(&mut module)?);
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```
//!
//! The passes expect a valid module. Every rewrite of arithmetic is exact, unless an instruction's
//! own `FPFastMathMode` allows more, so a module whose behaviour is defined gives the same bits
//! before and after.
//!
//! `catalogue` lists the passes and `manager` runs them. Each pass is a function of a `Context`,
//! and lives with its kind: `flow` (control flow and calls), `loops`, `memory` (variables, loads
//! and stores), `fold` (constants and algebra), `dead` (dead code), `module` (declarations) and
//! `adapt` (fitting a driver or an API). `link` is the linker.

mod adapt;
mod catalogue;
mod context;
mod dead;
mod debug;
mod effect;
mod flow;
mod fold;
mod inst_set;
mod link;
mod loops;
mod manager;
mod memory;
mod module;
mod recipes;
mod word;

pub use catalogue::{Argument, PassInfo};
pub use link::{LinkOptions, link};
pub use manager::{Optimizer, Options, Pass, Step};
pub use module::specialise;
