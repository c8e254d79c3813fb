//! Branches, the order of blocks, phis, and the rule that a definition dominates its uses.

use spirula_ir::{Cfg, Dominators};

use super::prelude::*;
use super::{constants, structure};

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::BranchConditional => conditional(cx, cx.view()),
        Op::Switch => switch(cx, cx.view()),
        Op::LoopMerge => loop_merge(cx, cx.view()),
        Op::Phi => {
            let result = cx.result_type();
            let is_handle = is!(result.op(), Op: TypeImage | TypeSampler | TypeSampledImage);
            if is_handle && !cx.options.before_hlsl_legalization && cx.has(Capability::Shader) {
                cx.needs(
                    &[Capability::BindlessTextureNV],
                    format_args!("OpPhi of {result}"),
                )?;
            }
            let operands = cx.inst.arguments().len();
            ensure!(
                operands.is_multiple_of(2),
                "phi",
                "OpPhi takes pairs of a value and a block"
            );
            cx.view::<view::Phi>()
                .incoming
                .try_for_each(|(value, _)| cx.type_of(value).must_equal(result).map(drop))
        }
        Op::LifetimeStart | Op::LifetimeStop => {
            let has_size = cx.inst.arguments()[1] != 0;
            if has_size {
                cx.needs(&[Capability::Addresses], "a lifetime with a size")
            } else {
                Ok(())
            }
        }
        _ => cx.no_rule(),
    }
}

/// Whether an entry point with maximal reconvergence reaches a function.
pub(super) fn reconverges(context: &Context<'_>, function: Option<u32>) -> bool {
    let is_maximal = |entry: &EntryPoint| {
        entry
            .modes
            .iter()
            .any(|&(mode, _)| mode == ExecutionMode::MaximallyReconvergesKHR)
    };
    function.is_some_and(|function| {
        context
            .calls
            .entry_in(function, "maximal reconvergence", &is_maximal)
            .is_some()
    })
}

fn conditional(cx: &Cx<'_>, branch: view::BranchConditional<'_>) -> Result<()> {
    let weights = branch.branch_weights.words().len();
    ensure!(
        matches!(weights, 0 | 2),
        "operand-count",
        "a branch has two weights or none, not {weights}"
    );
    if branch.true_label == branch.false_label {
        ensure!(
            !cx.since(V1_6),
            "branch",
            "from SPIR-V 1.6, the two labels of a branch must differ"
        );
        ensure!(
            !reconverges(cx, cx.function),
            "branch",
            "with maximal reconvergence, the two labels must differ"
        );
    }
    Ok(())
}

fn switch(cx: &Cx<'_>, switch: view::Switch<'_>) -> Result<()> {
    let selector = cx.type_of(switch.selector);
    // Each case is a literal as wide as the selector, and then a label.
    let words = selector.bits().div_ceil(32) as usize;
    cx.check_limit(
        switch.target.len() / (words + 1),
        cx.options.limits.switch_branches,
        "cases",
        "switch-branches",
    )?;
    switch
        .target
        .chunks_exact(words + 1)
        .try_for_each(|case| constants::literal(cx, selector, &case[..words]))
}

fn loop_merge(cx: &Cx<'_>, merge: view::LoopMerge<'_>) -> Result<()> {
    let own = cx
        .parent(cx.id)
        .and_then(|block| cx.module.inst(block).result());
    ensure!(
        Some(merge.merge_block) != own,
        "structure",
        "a loop's header cannot be its merge block"
    );
    ensure!(
        merge.merge_block != merge.continue_target,
        "structure",
        "a loop's merge block cannot be its continue target"
    );
    let control = merge.loop_control.value;
    let unrolls = control
        .intersects(LoopControl::Unroll | LoopControl::PeelCount | LoopControl::PartialCount);
    let agree = !(unrolls && control.contains(LoopControl::DontUnroll));
    ensure!(
        agree,
        "loop-control",
        "the loop controls {control} contradict each other"
    );
    let multiple = merge.loop_control.of(LoopControl::IterationMultiple);
    ensure!(
        multiple != Some(&[0]),
        "loop-control",
        "IterationMultiple must be above 0"
    );
    Ok(())
}

/// The rules about one whole function, whose ids are all sound. `crossing` is
/// [the module's](super::ids::Ids::crossing).
pub(super) fn function(context: &Context<'_>, index: u32, crossing: &[InstId]) {
    let function = context.calls.functions[index as usize];
    let cfg = Cfg::new(context, function);
    let blocks = cfg.blocks();
    if blocks.is_empty() {
        return;
    }
    let label = |block: u32| structure::label(context, &cfg, block);
    if let Some(branch) = cfg
        .backward()
        .successors(0)
        .first()
        .and_then(|&from| context.terminator(blocks[from as usize]))
    {
        context.check(branch, |_| {
            bail!(
                "branch",
                "{} is the function's first block, so no branch may go to it",
                label(0)
            )
        });
        return;
    }
    let first_own = crossing.partition_point(|&inst| inst < function);
    Dominance::new(context, &cfg, index).check(&crossing[first_own..]);
    if let Err(error) = structure::check(context, &cfg, index) {
        context.report(error);
    }
}

/// The rules that rest on one function's dominator tree. The tree is not kept, to save memory.
struct Dominance<'a> {
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    function: u32,
    dominators: Dominators,
    /// The block of each instruction before the last block, counted from the function's first
    /// label.
    block_by_offset: Vec<u32>,
}

impl<'a> Dominance<'a> {
    fn new(context: &'a Context<'a>, cfg: &'a Cfg, function: u32) -> Self {
        // Instructions are numbered in the file's order, so each block's run up to the next label.
        let blocks = cfg.blocks();
        let mut block_by_offset = Vec::new();
        for (next_label, block) in blocks[1..].iter().zip(0..) {
            block_by_offset.resize(next_label.index() - blocks[0].index(), block);
        }
        Self {
            context,
            cfg,
            function,
            dominators: Dominators::new(cfg.forward(), 0),
            block_by_offset,
        }
    }

    /// A block comes after its dominator, and a definition dominates its uses. `crossing` starts
    /// with this function's instructions.
    fn check(&self, mut crossing: &[InstId]) {
        for (&label, block) in self.cfg.blocks().iter().zip(0..) {
            if let Some(dominator) = self.dominators.parent(block)
                && dominator > block
            {
                self.context.at(label).fail(error!(
                    "block-order",
                    "{} must come after {}, which dominates it",
                    self.label(block),
                    self.label(dominator)
                ));
            }
            let end = self.context.terminator(label).unwrap_or(label);
            while let Some((&inst, rest)) = crossing.split_first()
                && inst <= end
            {
                crossing = rest;
                if self.context.parent(inst) == Some(label) {
                    let cx = self.context.in_function(inst, Some(self.function));
                    cx.run(|cx| self.operands(cx, block));
                }
            }
        }
    }

    /// The operands of an instruction in `block`.
    fn operands(&self, cx: &Cx<'_>, block: u32) -> Result<()> {
        if cx.op == Op::Phi {
            return self.phi(cx, block);
        }
        // The first block dominates all, and has the variables.
        let blocks = self.cfg.blocks();
        let second_label = *blocks.get(1).unwrap_or(&blocks[0]);
        let other_blocks = second_label..blocks[block as usize];
        cx.ids()
            .filter(|&id| cx.def(id).is_some_and(|def| other_blocks.contains(&def)))
            .try_for_each(|id| self.must_dominate(id, block))
    }

    /// A phi has one value for each predecessor, which is defined on every path to that.
    fn phi(&self, cx: &Cx<'_>, block: u32) -> Result<()> {
        let predecessors = self.cfg.backward().successors(block);
        let mut seen = FxHashSet::default();
        for (value, parent) in cx.view::<view::Phi>().incoming {
            let from = self.cfg.index(parent);
            let Some(from) = from.filter(|from| predecessors.binary_search(from).is_ok()) else {
                bail!("phi", "{parent} does not branch to the block of this OpPhi");
            };
            ensure!(
                seen.insert(from),
                "phi",
                "OpPhi has two values for {parent}"
            );
            self.must_dominate(value, from)?;
        }
        match predecessors.iter().find(|from| !seen.contains(from)) {
            Some(&from) => bail!("phi", "OpPhi has no value for {}", self.label(from)),
            None => Ok(()),
        }
    }

    /// Fails unless the definition of `id` dominates the block `user`, or nothing reaches that.
    fn must_dominate(&self, id: Id, user: u32) -> Result<()> {
        if let Some(def) = self.context.def(id)
            && let Some(home) = self.block_of(def)
            && self.context.op(def) != Op::Label
            && self.dominators.is_reachable(user)
            && !self.dominators.dominates(home, user)
        {
            let error = error!(
                "dominance",
                "{id} is not defined on every path to {}",
                self.label(user)
            );
            return Err(error.related(self.context.inst(def), "its definition"));
        }
        Ok(())
    }

    /// The block that an instruction is in; `None` for a global or a parameter.
    fn block_of(&self, inst: InstId) -> Option<u32> {
        let blocks = self.cfg.blocks();
        self.context.parent(inst)?;
        let offset = inst.index().checked_sub(blocks[0].index())?;
        let last_block = blocks.len() as u32 - 1;
        Some(
            self.block_by_offset
                .get(offset)
                .copied()
                .unwrap_or(last_block),
        )
    }

    fn label(&self, block: u32) -> Id {
        structure::label(self.context, self.cfg, block)
    }
}
