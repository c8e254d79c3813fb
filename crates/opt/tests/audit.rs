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

/// Also makes the module cache everything, so that the next edit has all of it to keep right.
fn audit(module: &mut Module) {
    audit_tree(module);
    audit_ids(module);
    module
        .functions()
        .for_each(|function| audit_graph(module, function));
    audit_interning(module);
}

fn audit_tree(module: &Module) {
    let mut in_tree = Vec::from_iter(module.insts());
    for &parent in &in_tree {
        let mut previous = None;
        for child in module.children(parent) {
            assert_eq!(
                (module.parent(child), module.previous(child)),
                (Some(parent), previous)
            );
            previous = Some(child);
        }
        assert!(
            module
                .terminator(parent)
                .is_none_or(|last| Some(last) == previous)
        );
    }
    in_tree.sort_unstable();
    assert_eq!(
        in_tree,
        Vec::from_iter(module.all_insts().filter(|&inst| !module.is_marker(inst)))
    );
}

fn audit_ids(module: &Module) {
    let mut defs = BTreeMap::new();
    let mut uses = BTreeMap::<Id, Vec<_>>::new();
    let mut annotations = BTreeMap::<Id, Vec<_>>::new();
    for inst in module.all_insts() {
        assert_eq!(
            (module.op(inst), module.result(inst)),
            (module.inst(inst).op(), module.inst(inst).result())
        );
        defs.extend(module.inst(inst).result().map(|id| (id, inst)));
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
        assert_eq!(
            module.op_of(id),
            def.map_or(Op::Nop, |def| module.op(def)),
            "the opcode of {id}"
        );
        assert_eq!(
            module.type_of(id),
            def.and_then(|def| module.inst(def).result_type()),
            "the type of {id}"
        );
        let mut cached = Vec::from_iter(module.uses(id).map(|used| (used.inst, used.word)));
        cached.sort_unstable();
        assert_eq!(
            cached,
            uses.remove(&id).unwrap_or_default(),
            "the uses of {id}"
        );
        let mut cached = module.annotations(id).to_vec();
        cached.sort_unstable();
        assert_eq!(
            cached,
            annotations.remove(&id).unwrap_or_default(),
            "the annotations of {id}"
        );
    }
}

fn audit_graph(module: &Module, function: InstId) {
    let cfg = module.cfg(function);
    let blocks = Vec::from_iter(module.blocks(function));
    assert_eq!(cfg.blocks(), blocks);
    let index = |label: Id| {
        blocks
            .iter()
            .position(|&block| module.def(label) == Some(block))
            .map(|it| it as u32)
    };
    let mut edges = Vec::new();
    for (&block, from) in blocks.iter().zip(0..) {
        for edge in module.targets(block).filter_map(index).map(|to| (from, to)) {
            edges.extend(Some(edge).filter(|edge| !edges.contains(edge)));
        }
        let named = |merge| {
            module
                .used_ids(merge)
                .map(|(_, label)| index(label))
                .collect::<Option<Vec<_>>>()
        };
        let cached = cfg
            .construct(from)
            .map(|it| [it.merge].into_iter().chain(it.continue_target).collect());
        assert_eq!(cached, module.merge_inst(block).and_then(named));
    }
    assert_eq!(Vec::from_iter(cfg.forward().edges()), edges);
    let dominators = Dominators::new(&Graph::new(blocks.len(), edges.into_iter()), 0);
    assert!(
        (0..blocks.len() as u32)
            .all(|block| cfg.dominators().parent(block) == dominators.parent(block))
    );
}

fn audit_interning(module: &mut Module) {
    for inst in Vec::from_iter(
        module
            .section(Section::Globals)
            .filter(|&inst| module.op(inst) == Op::Constant),
    ) {
        let ty = module.inst(inst).result_type();
        let words = module.inst(inst).arguments().to_vec();
        let id = module.intern(Op::Constant, ty, &words).unwrap();
        let found = module.def_inst(id).unwrap();
        assert_eq!(
            (found.op(), found.result_type(), found.arguments()),
            (Op::Constant, ty, &words[..])
        );
        assert!(module.decorations(id).next().is_none());
    }
}

/// One edit, which need not leave the module valid.
fn edit(module: &mut Module, rng: &mut Rng) -> Option<()> {
    let all = Vec::from_iter(module.insts());
    let mut pick = |test: &dyn Fn(InstId) -> bool| {
        rng.choice(Vec::from_iter(all.iter().copied().filter(|&it| test(it))))
    };
    let in_block = |inst| {
        module
            .parent(inst)
            .is_some_and(|parent| module.op(parent) == Op::Label)
    };
    let is_label = |inst| module.op(inst) == Op::Label;
    let any = pick(&|_| true)?;
    let code = pick(&in_block)?;
    let other = pick(&in_block)?;
    let block = pick(&is_label)?;
    let neighbour = pick(&is_label)?;
    let branch = pick(&|inst| module.op(inst).is_branch())?;
    let constant = pick(&|inst| module.op(inst) == Op::Constant)?;
    let value = pick(&|inst| module.inst(inst).result_type().is_some())?;
    let value = module.inst(value).result()?;
    let label = module.inst(block).result()?;
    let place = rng.choice([
        Place::Before(other),
        Place::After(other),
        Place::Start(block),
        Place::End(block),
    ])?;
    match rng.u32(..12) {
        0 => module.remove(any),
        1 => module.move_to(code, place),
        2 => module.move_to(block, Place::After(neighbour)),
        3 => module.replace_uses(module.inst(any).result()?, value),
        4 => module.replace_uses(module.inst(neighbour).result()?, label),
        5 => module.set_use(
            Use {
                inst: any,
                word: rng.choice(Vec::from_iter(module.used_ids(any)))?.0,
            },
            value,
        ),
        6 => module.set_use(
            Use {
                inst: branch,
                word: module.used_ids(branch).last()?.0,
            },
            label,
        ),
        7 => module.replace(code, Op::Branch, &label).ok()?,
        8 => module
            .replace(
                constant,
                Op::ConstantNull,
                &(
                    module.inst(constant).result_type(),
                    module.inst(constant).result(),
                ),
            )
            .ok()?,
        9 => {
            _ = module.insert(
                Place::Section(Section::Annotations),
                Op::Decorate,
                &(value, Decoration::RelaxedPrecision),
            )
        }
        10 => {
            _ = module
                .new_id()
                .and_then(|id| module.insert(Place::Before(block), Op::Label, &id))
        }
        _ => {
            let old = module.inst(code).result();
            let new = module.new_id().ok()?;
            module
                .insert_copy(place, code, |id| if Some(id) == old { new } else { id })
                .ok()?;
        }
    }
    Some(())
}

#[test]
fn analyses_follow_random_edits() {
    for_each_seed(6, |seed| {
        let mut module = program(seed);
        let mut rng = Rng::with_seed(seed);
        let mut made = 0;
        for _ in 0..60 {
            audit(&mut module);
            made += usize::from(edit(&mut module, &mut rng).is_some());
        }
        if made > 0 {
            Ok(())
        } else {
            Err("no edit was made".into())
        }
    });
}

#[test]
fn analyses_follow_each_pass() {
    let passes = Vec::from_iter(
        Pass::all()
            .iter()
            .filter_map(|info| Pass::named(info.name()).ok()),
    );
    for_each_seed(3, |seed| {
        let mut shuffled = passes.clone();
        Rng::with_seed(seed).shuffle(&mut shuffled);
        for passes in [Optimizer::performance().passes, shuffled] {
            let mut module = program(seed);
            audit(&mut module);
            for pass in passes {
                if pass
                    .run(&mut module, &Default::default())
                    .map_err(|error| error.to_string())?
                {
                    audit(&mut module);
                }
            }
        }
        Ok(())
    });
}
