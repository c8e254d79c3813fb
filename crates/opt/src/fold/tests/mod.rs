//! Every algebraic rule at edge values: as terms against the scalar operations, and as shaders on
//! the VM.

mod instance;
mod shader;

use fastrand::Rng;
use spirula_generate::Program;
use spirula_ir::Module;
use spirula_spec::Op;

use super::matcher::apply_first;
use super::pattern::Rule;
use super::{candidates, rewrite_to_fixed_point};
use crate::context::Context;
use instance::{ALL_NAMES, CONSTANT_NAMES, Instance, VALUE_NAMES};
use shader::WORKGROUP_SIZE;

#[test]
fn rules_hold_for_the_scalar_operations() {
    for instance in Instance::all() {
        let mut compared = 0;
        for values in instance.admitted_assignments(ALL_NAMES) {
            let Some(before) = instance.evaluate(&instance.pattern(), instance.kind, &values)
            else {
                continue;
            };
            let after = instance.evaluate(&instance.rule.replacement, instance.kind, &values);
            assert!(
                after.is_some_and(|after| instance.agree(before, after)),
                "{instance}, {values:x?}"
            );
            compared += 1;
        }
        assert!(compared > 0, "{instance} never applies");
    }
}

#[test]
fn rules_apply_and_keep_results_on_the_vm() {
    /// How many copies of a pattern, each with other constants, one shader has at most.
    const MAX_PATTERNS: usize = 8;
    let mut rng = Rng::with_seed(1);
    let mut on_vm = spirula_device::Options::default();
    on_vm.engine = spirula_device::Engine::Vm;
    for instance in Instance::all() {
        let components = if instance.rule.op == Op::VectorTimesScalar {
            2
        } else {
            rng.usize(1..=2)
        };
        let name = format!("{instance} with {components} components");
        let mut admitted = instance.admitted_assignments(CONSTANT_NAMES);
        rng.shuffle(&mut admitted);
        let patterns = admitted.len().div_ceil(components).min(MAX_PATTERNS);
        let constants: Vec<_> = admitted
            .into_iter()
            .cycle()
            .take(patterns * components)
            .collect();
        let before = shader::build(&instance, components, &constants);

        let (after, applications) = apply_everywhere(&before, instance.rule);
        assert!(applications >= patterns, "{name} does not apply");
        assert!(
            spirula_val::validate(&after, &Default::default()).is_empty(),
            "{name} leaves an invalid module"
        );

        let program = edge_value_inputs(&instance, components, patterns);
        let results = |module| {
            let output = program.run(module, &on_vm).unwrap().pop().unwrap();
            let (numbers, _) = output.as_chunks();
            numbers
                .iter()
                .map(|&bytes| u64::from_le_bytes(bytes))
                .collect::<Vec<_>>()
        };
        for (before, after) in results(before).into_iter().zip(results(after)) {
            assert!(
                instance.agree(before, after),
                "{name} gives {after:#x} for {before:#x}"
            );
        }
    }
}

/// The module after one rule has been applied wherever it can be, and how often that was.
fn apply_everywhere(module: &Module, rule: &Rule) -> (Module, usize) {
    let mut module = module.clone();
    let function = module.functions().next().unwrap();
    let options = crate::Options::default();
    let mut cx = Context::new(&mut module, &options);
    let mut applications = 0;
    let pending = candidates(&cx, function);
    rewrite_to_fixed_point(&mut cx, function, pending, |cx, _, inst| {
        let rewrite = apply_first(cx, inst, std::slice::from_ref(rule))?;
        applications += usize::from(rewrite.is_some());
        Ok(rewrite)
    })
    .unwrap();
    (
        Module::from_words(&module.to_words()).unwrap(),
        applications,
    )
}

/// A dispatch with every combination of edge values in the buffers of `x`, `y` and `z`, and a last
/// buffer for the results.
fn edge_value_inputs(instance: &Instance, components: usize, patterns: usize) -> Program {
    let inputs = instance.assignments(VALUE_NAMES);
    let groups = inputs.len().div_ceil(WORKGROUP_SIZE * components);
    let length = groups * WORKGROUP_SIZE * components;
    let mut buffers = Vec::new();
    for name in VALUE_NAMES {
        let column = inputs
            .iter()
            .cycle()
            .take(length)
            .map(|values| values[name]);
        buffers.push(column.flat_map(u64::to_le_bytes).collect());
    }
    buffers.push(vec![0; length * patterns * size_of::<u64>()]);
    Program {
        words: Vec::new(),
        groups: [groups as u32, 1, 1],
        buffers,
    }
}
