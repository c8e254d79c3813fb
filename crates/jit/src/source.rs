//! From a lane program to LLVM IR, and from that to native code.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::Program;
use spirula_llvm::{Caller, Output, Target};
use spirula_runtime::VectorLevel;

use crate::emit::{self, Frames};
use crate::facts::Facts;
use crate::gangs::Gangs;
use crate::load::Executable;

/// The lane program's own passes have done most of what a longer pipeline would, and compile time
/// counts.
const PASSES: &str =
    "function(sroa,early-cse<memssa>,instsimplify,simplifycfg,loop-mssa(licm),adce)";

/// The most statements that are compiled.
const MAX_STATEMENTS: usize = 250_000;
/// The most bytes of a gang's values at one time, all of which may go on the stack.
const MAX_LIVE_BYTES: usize = 256 << 10;
/// The most bytes of a workgroup's frames.
const MAX_FRAME_BYTES: usize = 1 << 30;

/// What the caller of compiled code must know of it.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub gangs: Gangs,
    pub frames: Frames,
    /// The bytes of workgroup memory.
    pub shared_bytes: usize,
    /// Whether a loop may wait for another gang, so that a call gives each gang only one turn.
    pub may_wait: bool,
}

/// A program as LLVM IR.
pub struct Source {
    program: Arc<Program>,
    level: VectorLevel,
    ir: String,
    layout: Layout,
}

/// A program as native code. It holds nothing of LLVM's.
pub struct Code {
    pub(crate) program: Arc<Program>,
    pub(crate) layout: Layout,
    pub(crate) executable: Executable,
}

fn refusal(what: &str) -> Diagnostic {
    Diagnostic::unsupported(format!("the JIT does not compile {what}")).help("use the VM")
}

impl Source {
    /// Translates a program that is not checked, for vectors no wider than `level`.
    pub fn new(program: Arc<Program>, level: VectorLevel) -> Result<Self> {
        if program.is_checked() {
            return Err(refusal("a checked program"));
        }
        if program.code().len() > MAX_STATEMENTS {
            return Err(refusal(&format!("more than {MAX_STATEMENTS} operations")));
        }
        let level = level.min(VectorLevel::host());
        let facts = Facts::new(&program, level);
        let bytes = |value| program.width(value).bytes() as usize * facts.gangs.lanes;
        if facts.liveness.pressure(&program, bytes) > MAX_LIVE_BYTES {
            let what = format!("more than {MAX_LIVE_BYTES} bytes of values at one time");
            return Err(refusal(&what));
        }
        let (ir, frames) = emit::module(&facts);
        if frames.stack_bytes > MAX_LIVE_BYTES || frames.bytes * frames.count > MAX_FRAME_BYTES {
            return Err(refusal(
                "a shader that keeps this much across its barriers, or prints this much at once",
            ));
        }
        let layout = Layout {
            gangs: facts.gangs,
            frames,
            shared_bytes: facts.placement.workgroup_bytes as usize,
            may_wait: facts.may_wait(),
        };
        Ok(Self {
            program,
            level,
            ir,
            layout,
        })
    }

    /// The module's text.
    pub fn ir(&self) -> &str {
        &self.ir
    }

    /// What it compiles to, for tuning.
    pub fn assembly(&self) -> Result<String> {
        let ir = self.ir.clone();
        let text = spirula_llvm::compile(ir, self.target(), Output::Assembly, Caller::Waiting)
            .map_err(spirula_llvm::Error::into_diagnostic)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Has LLVM compile it, and loads the result.
    pub fn compile(self, caller: Caller<'_>) -> Result<Code, spirula_llvm::Error> {
        let target = self.target();
        let object = spirula_llvm::compile(self.ir, target, Output::Object, caller)?;
        let executable = Executable::load(&object, emit::ENTRY).map_err(|why| {
            let message = format!("the shader's native code could not be loaded: {why}");
            spirula_llvm::Error::Failed(Diagnostic::unsupported(message))
        })?;
        Ok(Code {
            program: self.program,
            layout: self.layout,
            executable,
        })
    }

    fn target(&self) -> Target {
        let processor = match self.level {
            level if level == VectorLevel::host() => None,
            VectorLevel::Avx2 => Some("x86-64-v3".into()),
            _ => Some("x86-64".into()),
        };
        Target {
            processor,
            passes: PASSES.into(),
        }
    }
}

impl Code {
    /// How many workgroups run side by side. A share of work is best a multiple of it.
    pub fn workgroups_per_gang(&self) -> u32 {
        self.layout.gangs.packed as u32
    }
}
