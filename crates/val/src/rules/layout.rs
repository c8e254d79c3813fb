//! The order of a module's sections, and where in a function each instruction may stand.
//!
//! The reader has already checked how functions and blocks nest. An instruction out of order moves
//! the current section back to its own, so that it gives one error however many instructions it has
//! overtaken.

use super::prelude::*;

/// What the instructions so far allow next.
pub(super) struct Layout {
    section: Section,
    /// The instruction that opened the section.
    opener: Option<InstId>,
    previous: Op,
    /// `OpVariable` or `OpPhi`, while the block has had nothing else.
    leading: Option<Op>,
    /// How many blocks the current function has had.
    blocks: u32,
    /// Whether any function has had a block.
    has_definition: bool,
    in_graph: bool,
    past_functions: bool,
    /// The opcodes that are known to stand anywhere in a block after its variables and phis.
    is_ordinary: PerOp<bool>,
}

impl Layout {
    pub fn new() -> Self {
        Self {
            section: Section::Capabilities,
            opener: None,
            previous: Op::Nop,
            leading: None,
            blocks: 0,
            has_definition: false,
            in_graph: false,
            past_functions: false,
            is_ordinary: PerOp::new(),
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let previous = std::mem::replace(&mut self.previous, cx.op);
        if *self.is_ordinary.of(cx.op)
            && cx.function.is_some()
            && !is!(previous, Op: LoopMerge | SelectionMerge)
        {
            self.leading = None;
            return Ok(());
        }
        self.check_after(cx, previous)
    }

    fn check_after(&mut self, cx: &Cx<'_>, previous: Op) -> Result<()> {
        if cx.op == Op::SourceContinued {
            ensure!(
                is!(previous, Op: Source | SourceContinued),
                "layout",
                "{} must follow OpSource",
                cx.op
            );
        }
        let merge_fits = match previous {
            Op::LoopMerge => is!(cx.op, Op: Branch | BranchConditional),
            Op::SelectionMerge => is!(cx.op, Op: BranchConditional | Switch),
            _ => true,
        };
        let placed = match cx.function {
            Some(_) if cx.op != Op::Function => self.in_function(cx),
            _ => self.at_top(cx),
        };
        let branches = if previous == Op::LoopMerge {
            "OpBranch"
        } else {
            "OpSwitch"
        };
        ensure!(
            merge_fits,
            "layout",
            "OpBranchConditional or {branches} must follow {previous}, not {}",
            cx.op
        );
        placed
    }

    /// An instruction outside any function.
    fn at_top(&mut self, cx: &Cx<'_>) -> Result<()> {
        let anywhere = self.section.max(Section::Globals);
        let section = match (cx.op, Section::of(cx.op)) {
            (_, Some(section)) => section,
            (Op::Function, _) => {
                self.blocks = 0;
                ensure!(
                    !self.past_functions,
                    "layout",
                    "functions must come before graphs"
                );
                Section::Functions
            }
            (Op::GraphEntryPointARM | Op::GraphARM | Op::GraphEndARM, _) => {
                self.in_graph = cx.op == Op::GraphARM;
                self.past_functions = true;
                Section::Functions
            }
            (Op::GraphInputARM | Op::GraphSetOutputARM | Op::ExtInst | Op::CompositeExtract, _)
                if self.in_graph =>
            {
                Section::Functions
            }
            (Op::Line | Op::NoLine, _) => anywhere,
            (
                Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL,
                _,
            ) => self.section.max(Section::Annotations),
            _ => match home(cx) {
                Home::Globals | Home::Either => Section::Globals,
                Home::Anywhere => anywhere,
                Home::Function => bail!("layout", "{} must be inside a function", cx.op_name()),
            },
        };
        if section == self.section {
            return Ok(());
        }
        let current = std::mem::replace(&mut self.section, section);
        let opener = self.opener.replace(cx.id);
        match opener.filter(|_| section < current) {
            Some(opener) => Err(error!(
                "layout",
                "{} must come before {}",
                cx.op_name(),
                cx.module.op(opener)
            )
            .related(cx.module.inst(opener), "this belongs to a later section")),
            None => Ok(()),
        }
    }

    fn in_function(&mut self, cx: &Cx<'_>) -> Result<()> {
        match cx.op {
            Op::Label => {
                self.leading = Some(if self.blocks == 0 {
                    Op::Variable
                } else {
                    Op::Phi
                });
                self.blocks += 1;
                self.has_definition = true;
            }
            Op::FunctionEnd => {
                let is_late = self.blocks == 0 && self.has_definition;
                ensure!(
                    !is_late,
                    "layout",
                    "a function with no body must come before those that have one"
                );
            }
            Op::Phi => {
                let first = self.leading == Some(Op::Phi);
                ensure!(
                    first,
                    "layout",
                    "OpPhi must be at the start of a block other than the function's first"
                );
            }
            Op::Variable | Op::UntypedVariableKHR => {
                let first = self.leading == Some(Op::Variable);
                ensure!(
                    first,
                    "layout",
                    "a variable must be at the start of its function's first block"
                );
            }
            Op::Line | Op::NoLine => {}
            _ => {
                ensure!(
                    home(cx) != Home::Globals,
                    "layout",
                    "{} cannot be inside a function",
                    cx.op_name()
                );
                let set = cx.ext_inst(cx.inst).map(|ext| ext.set);
                if !(cx.is_marker(cx.id)
                    || set.is_some_and(|set| set.is_debug_info() && !set.is_non_semantic()))
                {
                    self.leading = None;
                }
                *self.is_ordinary.of(cx.op) = !cx.op.is_ext_inst();
            }
        }
        Ok(())
    }
}

/// Where an instruction may stand, if it has no section of its own.
#[derive(PartialEq)]
enum Home {
    Globals,
    Function,
    /// Among the globals or in a function.
    Either,
    /// Between functions too.
    Anywhere,
}

#[inline]
fn home(cx: &Cx<'_>) -> Home {
    match cx.op {
        Op::Variable
        | Op::UntypedVariableKHR
        | Op::Undef
        | Op::PoisonKHR
        | Op::ConditionalCopyObjectINTEL => Home::Either,
        Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {
            Home::Anywhere
        }
        Op::ConstantPipeStorage => Home::Either,
        Op::AsmTargetINTEL | Op::AsmINTEL | Op::GraphConstantARM => Home::Globals,
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => match cx.ext_inst(cx.inst) {
            Some(ext) if ext.set.is_debug_info() => match ext.name() {
                "DebugScope" | "DebugNoScope" | "DebugDeclare" | "DebugValue" => Home::Function,
                "DebugLine" | "DebugNoLine" | "DebugFunctionDefinition" => Home::Function,
                _ => Home::Globals,
            },
            Some(ext) if ext.set.is_non_semantic() => Home::Anywhere,
            _ => Home::Function,
        },
        op if op.is_type() || op.is_constant() || Section::of(op).is_some() => Home::Globals,
        Op::TypeForwardPointer | Op::TypeStructContinuedINTEL => Home::Globals,
        Op::ConstantCompositeContinuedINTEL | Op::SpecConstantCompositeContinuedINTEL => {
            Home::Globals
        }
        _ => Home::Function,
    }
}

/// The header, and what a module must have just once. Says whether the other rules can be applied.
pub(super) fn header(context: &Context<'_>) -> bool {
    let version = context.version();
    let env = context.options.env;
    if version > env.spirv {
        context.report(error!(
            "version",
            "the module is SPIR-V {version}, but {env} takes at most {}", env.spirv
        ));
    }
    let bound = context.header().bound;
    let limit = context.options.limits.id_bound;
    if bound > limit {
        context.report(
            error!("limit", "the id bound {bound} is over the limit of {limit}")
                .help("see --max-id-bound"),
        );
    }
    let all = |op: Op| {
        context
            .section(Section::MemoryModel)
            .filter(move |&inst| context.op(inst) == op)
    };
    for inst in all(Op::MemoryModel)
        .skip(1)
        .chain(all(Op::SamplerImageAddressingModeNV).skip(1))
    {
        context.check(inst, |cx| {
            bail!("memory-model", "the module has more than one {}", cx.op)
        });
    }
    if context.has(Capability::BindlessTextureNV)
        && all(Op::SamplerImageAddressingModeNV).next().is_none()
    {
        context.report(error!(
            "memory-model",
            "BindlessTextureNV needs an OpSamplerImageAddressingModeNV"
        ));
    }
    if context.memory_model().is_none() {
        context.report(error!("memory-model", "the module has no OpMemoryModel"));
    }
    context.memory_model().is_some()
}

/// The instructions of the first sections.
pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Line => {
            let file = cx.view::<view::Line>().file;
            ensure!(
                cx.op_of(file) == Op::String,
                "id-kind",
                "in OpLine, {} must be an OpString",
                cx.describe_operand(file)
            );
        }
        Op::MemberName => {
            let view::MemberName { ty, member, .. } = cx.view();
            let count = cx
                .the_type(ty)
                .must_view::<view::TypeStruct>()?
                .member_types
                .words()
                .len();
            let is_open = cx.has(Capability::LongCompositesINTEL);
            ensure!(
                (member as usize) < count || is_open,
                "index",
                "{ty} has {count} members, so no member {member}"
            );
        }
        Op::SamplerImageAddressingModeNV => {
            let bits = cx.view::<view::SamplerImageAddressingModeNV>().bit_width;
            ensure!(
                matches!(bits, 32 | 64),
                "memory-model",
                "the width of a handle must be 32 or 64, but is {bits}"
            );
        }
        _ => return cx.no_rule(),
    }
    Ok(())
}

pub(super) fn module(context: &Context<'_>) {
    let is_library = context.has_any(&[Capability::Linkage, Capability::GraphARM]);
    if context.section(Section::EntryPoints).next().is_none() && !is_library {
        context.report(error!(
            "no-entry-point",
            "the module has no OpEntryPoint, and no Linkage capability"
        ));
    }
}
