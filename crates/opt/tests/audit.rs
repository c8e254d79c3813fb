//! What a module has cached is what its instructions say, after random edits and after each pass.
//!
//! `SPIRULA_SEEDS=0..10000` tries more programs.

use std::collections::BTreeMap;

use fastrand::Rng;
use spirula_binary::Id;
use spirula_generate::{Options, for_each_seed, generate};
use spirula_ir::{Dominators, Graph, InstId, Module, Place, Section, Use};
use spirula_opt::{Optimizer, Pass};
use spirula_spec::{Decoration, Op};

fn program(seed: u64) -> Module {
    Module::from_words(&generate(seed, &Options::mixed(seed)).words).unwrap()
}

/// Checks every analysis. That also makes the module cache them all, so that the next edit has all
/// of them to keep right.
fn audit(module: &mut Module) {
    audit_tree(module);
    audit_ids(module);
    for function in module.functions() {
        audit_graph(module, function);
    }
    audit_interning(module);
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items
}

fn audit_tree(module: &Module) {
    for parent in module.insts() {
        let mut previous = None;
        for child in module.children(parent) {
            assert_eq!(module.parent(child), Some(parent));
            assert_eq!(module.previous(child), previous);
            previous = Some(child);
        }
        if let Some(terminator) = module.terminator(parent) {
            assert_eq!(Some(terminator), previous);
        }
    }
    let all_but_markers: Vec<_> = module
        .all_insts()
        .filter(|&inst| !module.is_marker(inst))
        .collect();
    assert_eq!(sorted(module.insts()), all_but_markers);
}

fn audit_ids(module: &Module) {
    let mut defs = BTreeMap::new();
    let mut uses = BTreeMap::<Id, Vec<_>>::new();
    let mut annotations = BTreeMap::<Id, Vec<_>>::new();
    for inst in module.all_insts() {
        assert_eq!(module.op(inst), module.inst(inst).op());
        assert_eq!(module.result(inst), module.inst(inst).result());
        if let Some(id) = module.result(inst) {
            defs.insert(id, inst);
        }
        for (word, id) in module.used_ids(inst) {
            uses.entry(id).or_default().push((inst, word));
            if module.is_annotation_target(Use { inst, word }) {
                annotations.entry(id).or_default().push(inst);
            }
        }
    }
    for id in (1..module.header().bound).filter_map(Id::new) {
        let def = defs.get(&id).copied();
        assert_eq!(module.def(id), def, "the definition of {id}");
        let op = def.map_or(Op::Nop, |def| module.op(def));
        assert_eq!(module.op_of(id), op, "the opcode of {id}");
        let ty = def.and_then(|def| module.inst(def).result_type());
        assert_eq!(module.type_of(id), ty, "the type of {id}");

        let cached = sorted(module.uses(id).map(|used| (used.inst, used.word)));
        let actual = uses.remove(&id).unwrap_or_default();
        assert_eq!(cached, actual, "the uses of {id}");
        let cached = sorted(module.annotations(id).to_vec());
        let actual = annotations.remove(&id).unwrap_or_default();
        assert_eq!(cached, actual, "the annotations of {id}");
    }
}

fn audit_graph(module: &Module, function: InstId) {
    let cfg = module.cfg(function);
    let blocks: Vec<InstId> = module.blocks(function).collect();
    assert_eq!(cfg.blocks(), blocks);
    let index_of = |label: Id| {
        let def = module.def(label)?;
        let index = blocks.iter().position(|&block| block == def)?;
        Some(index as u32)
    };

    let mut edges = Vec::new();
    for (&block, from) in blocks.iter().zip(0..) {
        for to in module.targets(block).filter_map(index_of) {
            if !edges.contains(&(from, to)) {
                edges.push((from, to));
            }
        }
        let cached: Option<Vec<u32>> = cfg.construct(from).map(|construct| {
            let merge = std::iter::once(construct.merge);
            merge.chain(construct.continue_target).collect()
        });
        let declared = module.merge_inst(block).and_then(|merge| {
            let labels = module.used_ids(merge);
            labels.map(|(_, label)| index_of(label)).collect()
        });
        assert_eq!(cached, declared);
    }
    assert_eq!(cfg.forward().edges().collect::<Vec<_>>(), edges);

    let dominators = Dominators::new(&Graph::new(blocks.len(), edges.into_iter()), 0);
    for block in 0..blocks.len() as u32 {
        assert_eq!(cfg.dominators().parent(block), dominators.parent(block));
    }
}

fn audit_interning(module: &mut Module) {
    let constants: Vec<InstId> = module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst) == Op::Constant)
        .collect();
    for inst in constants {
        let ty = module.inst(inst).result_type();
        let literal = module.inst(inst).arguments().to_vec();
        let id = module.intern(Op::Constant, ty, &literal).unwrap();
        let found = module.def_inst(id).unwrap();
        assert_eq!(found.op(), Op::Constant);
        assert_eq!(found.result_type(), ty);
        assert_eq!(found.arguments(), literal);
        assert!(module.decorations(id).next().is_none());
    }
}

/// A random instruction among those for which `test` holds.
fn pick(module: &Module, rng: &mut Rng, test: impl Fn(InstId) -> bool) -> Option<InstId> {
    let candidates: Vec<InstId> = module.insts().filter(|&inst| test(inst)).collect();
    rng.choice(candidates)
}

/// Makes one edit, which need not leave the module valid. `None` says that none was made.
fn edit(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let is_block = |inst| module.op(inst) == Op::Label;
    let is_code = |inst| module.parent(inst).is_some_and(is_block);
    let any = pick(module, rng, |_| true)?;
    let code = pick(module, rng, is_code)?;
    let other_code = pick(module, rng, is_code)?;
    let block = pick(module, rng, is_block)?;
    let other_block = pick(module, rng, is_block)?;
    let branch = pick(module, rng, |inst| module.op(inst).is_branch())?;
    let constant = pick(module, rng, |inst| module.op(inst) == Op::Constant)?;
    let typed = pick(module, rng, |inst| {
        module.inst(inst).result_type().is_some()
    })?;
    let value = module.result(typed)?;
    let label = module.result(block)?;
    let place = rng.choice([
        Place::Before(other_code),
        Place::After(other_code),
        Place::Start(block),
        Place::End(block),
    ])?;
    match rng.u32(..12) {
        0 => module.remove(any),
        1 => module.move_to(code, place),
        2 => module.move_to(block, Place::After(other_block)),
        3 => module.replace_uses(module.result(any)?, value),
        4 => module.replace_uses(module.result(other_block)?, label),
        5 => {
            let (word, _) = rng.choice(module.used_ids(any).collect::<Vec<_>>())?;
            module.set_use(Use { inst: any, word }, value);
        }
        6 => {
            let (word, _) = module.used_ids(branch).last()?;
            module.set_use(Use { inst: branch, word }, label);
        }
        7 => module.replace(code, Op::Branch, &label).ok()?,
        8 => {
            let operands = (module.inst(constant).result_type(), module.result(constant));
            module.replace(constant, Op::ConstantNull, &operands).ok()?;
        }
        9 => {
            let annotations = Place::Section(Section::Annotations);
            let operands = (value, Decoration::RelaxedPrecision);
            module.insert(annotations, Op::Decorate, &operands).ok()?;
        }
        10 => {
            let label = module.new_id().ok()?;
            module
                .insert(Place::Before(block), Op::Label, &label)
                .ok()?;
        }
        _ => {
            let old = module.result(code);
            let new = module.new_id().ok()?;
            let rename = |id| if Some(id) == old { new } else { id };
            module.insert_copy(place, code, rename).ok()?;
        }
    }
    Some(())
}

#[test]
fn analyses_follow_random_edits() {
    for_each_seed(6, |seed| {
        let mut module = program(seed);
        let mut rng = Rng::with_seed(seed);
        let mut edit_count = 0;
        for _ in 0..60 {
            audit(&mut module);
            edit_count += usize::from(edit(&mut module, &mut rng).is_some());
        }
        assert!(edit_count > 0, "no edit was made");
        Ok(())
    });
}

#[test]
fn analyses_follow_each_pass() {
    // Those that need an argument are left out.
    let all_passes: Vec<Pass> = Pass::all()
        .iter()
        .filter_map(|info| Pass::named(info.name()).ok())
        .collect();
    for_each_seed(3, |seed| {
        let mut shuffled = all_passes.clone();
        Rng::with_seed(seed).shuffle(&mut shuffled);
        for passes in [Optimizer::performance().passes, shuffled] {
            let mut module = program(seed);
            audit(&mut module);
            for pass in passes {
                let changed = pass
                    .run(&mut module, &Default::default())
                    .map_err(|error| error.to_string())?;
                if changed {
                    audit(&mut module);
                }
            }
        }
        Ok(())
    });
}
