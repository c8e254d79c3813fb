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
            .any(|it| it.0 == ExecutionMode::MaximallyReconvergesKHR)
    };
    function.is_some_and(|function| {
        context
            .calls
            .entry_in(function, "maximal reconvergence", &is_maximal)
            .is_some()
    })
}

fn conditional(cx: &Cx<'_>, it: view::BranchConditional<'_>) -> Result<()> {
    let weights = it.branch_weights.words().len();
    ensure!(
        matches!(weights, 0 | 2),
        "operand-count",
        "a branch has two weights or none, not {weights}"
    );
    if it.true_label == it.false_label {
        ensure!(
            !cx.since(6),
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

fn switch(cx: &Cx<'_>, it: view::Switch<'_>) -> Result<()> {
    let selector = cx.type_of(it.selector);
    let words = selector.bits().div_ceil(32) as usize;
    cx.within(
        it.target.len() / (words + 1),
        cx.options.limits.switch_branches,
        "cases",
        "switch-branches",
    )?;
    it.target
        .chunks_exact(words + 1)
        .try_for_each(|case| constants::literal(cx, selector, &case[..words]))
}

fn loop_merge(cx: &Cx<'_>, it: view::LoopMerge<'_>) -> Result<()> {
    let own = cx
        .parent(cx.id)
        .and_then(|block| cx.module.inst(block).result());
    ensure!(
        Some(it.merge_block) != own,
        "structure",
        "a loop's header cannot be its merge block"
    );
    ensure!(
        it.merge_block != it.continue_target,
        "structure",
        "a loop's merge block cannot be its continue target"
    );
    let control = it.loop_control.value;
    let unrolls = control
        .intersects(LoopControl::Unroll | LoopControl::PeelCount | LoopControl::PartialCount);
    let agree = !(unrolls && control.contains(LoopControl::DontUnroll));
    ensure!(
        agree,
        "loop-control",
        "the loop controls {control} contradict each other"
    );
    let multiple = it.loop_control.of(LoopControl::IterationMultiple);
    ensure!(
        multiple != Some(&[0]),
        "loop-control",
        "IterationMultiple must be above 0"
    );
    Ok(())
}

/// The rules about one whole function, whose ids are all sound. `crossing` is [the module's](super::ids::Ids::crossing).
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
    dominance(
        context,
        &cfg,
        index,
        &crossing[crossing.partition_point(|&inst| inst < function)..],
    );
    if let Err(error) = structure::check(context, &cfg, index) {
        context.report(error);
    }
}

/// A block comes after its dominator, and a definition dominates its uses. The tree is not kept, to save memory.
fn dominance(context: &Context<'_>, cfg: &Cfg, index: u32, mut crossing: &[InstId]) {
    let blocks = cfg.blocks();
    let dominators = Dominators::new(cfg.forward(), 0);
    let entry = blocks[0];
    let second = *blocks.get(1).unwrap_or(&blocks[0]);
    let label = |block: u32| structure::label(context, cfg, block);
    // Instructions are numbered in the file's order, so each block's are a run that starts at its label.
    let mut block_of = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        block_of.resize(
            block.index() - entry.index(),
            index.saturating_sub(1) as u32,
        );
    }
    let block_of = |def: InstId| {
        let offset = context
            .parent(def)
            .and(def.index().checked_sub(entry.index()))?;
        Some(
            block_of
                .get(offset)
                .map_or(blocks.len() as u32 - 1, |&block| block),
        )
    };
    for (&block, here) in blocks.iter().zip(0..) {
        if let Some(above) = dominators.parent(here).filter(|&above| above > here) {
            context.check(block, |_| {
                bail!(
                    "block-order",
                    "{} must come after {}, which dominates it",
                    label(here),
                    label(above)
                )
            });
        }
        let dominates = |cx: &Cx<'_>, id: Id, user: u32| {
            let Some((def, home)) = cx.def(id).and_then(|def| Some((def, block_of(def)?))) else {
                return Ok(());
            };
            if cx.module.op(def) == Op::Label
                || dominators.dominates(home, user)
                || !dominators.is_reachable(user)
            {
                return Ok(());
            }
            Err(error!(
                "dominance",
                "{id} is not defined on every path to {}",
                label(user)
            )
            .related(cx.module.inst(def), "its definition"))
        };
        let end = context.terminator(block).unwrap_or(block);
        while let Some((&inst, rest)) = crossing.split_first().filter(|(inst, _)| **inst <= end) {
            crossing = rest;
            context
                .in_function(inst, Some(index))
                .run(|cx| match cx.op {
                    _ if cx.parent(inst) != Some(block) => Ok(()),
                    Op::Phi => phi(cx, cfg, here, &dominates),
                    _ => {
                        // The first block dominates all, and has the variables.
                        let is_elsewhere =
                            |id: &Id| cx.def(*id).is_some_and(|def| second <= def && def < block);
                        cx.ids()
                            .filter(is_elsewhere)
                            .try_for_each(|id| dominates(cx, id, here))
                    }
                });
        }
    }
}

fn phi(
    cx: &Cx<'_>,
    cfg: &Cfg,
    block: u32,
    dominates: &dyn Fn(&Cx<'_>, Id, u32) -> Result<()>,
) -> Result<()> {
    let predecessors = cfg.backward().successors(block);
    let mut seen = FxHashSet::default();
    for (value, parent) in cx.view::<view::Phi>().incoming {
        let Some(from) = cfg
            .index(parent)
            .filter(|from| predecessors.binary_search(from).is_ok())
        else {
            bail!("phi", "{parent} does not branch to the block of this OpPhi");
        };
        ensure!(
            seen.insert(from),
            "phi",
            "OpPhi has two values for {parent}"
        );
        dominates(cx, value, from)?;
    }
    match predecessors.iter().find(|from| !seen.contains(from)) {
        Some(&from) => bail!(
            "phi",
            "OpPhi has no value for {}",
            structure::label(cx, cfg, from)
        ),
        None => Ok(()),
    }
}
