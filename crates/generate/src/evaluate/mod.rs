//! A plain interpreter of generated programs, which shares only the scalar operations and the layouts with the engines.
//!
//! Each invocation runs alone until it reaches a barrier or a subgroup operation. Then those that wait at the earliest
//! place, counting calls and iterations, do it together. That is maximal reconvergence, since the generator writes
//! blocks in the order in which they can run.

mod operations;

use std::sync::Arc;

use spirula_binary::{Id, IdMap, view};
use spirula_ir::{
    Constant, Constants, InstId, Layout, Layouts, Module, Section, Shape, SpecValues, reflect,
};
use spirula_spec::{BuiltIn, Class, Decoration, Op, StorageClass};

use crate::Program;
use operations::{bits, vector};

#[derive(Clone)]
struct Pointer {
    allocation: usize,
    offset: usize,
    layout: Arc<Layout>,
}

#[derive(Clone, Default)]
struct Invocation {
    values: IdMap<Constant>,
    pointers: IdMap<Pointer>,
    /// None once it has ended.
    next: Option<InstId>,
    /// The calls and loop headers that it is in, from the outermost, each with how often it has gone round.
    nesting: Vec<(InstId, u32)>,
}

struct Machine<'m> {
    module: &'m Module,
    constants: &'m Constants,
    layouts: Layouts<'m>,
    /// The buffers, and then every variable.
    memory: Vec<Vec<u8>>,
}

pub(crate) fn dispatch(program: &Program, subgroup_size: u32) -> Vec<Vec<u8>> {
    let module = &Module::from_words(&program.words).expect("the module is well formed");
    let constants = &Constants::specialised(module, &SpecValues::new());
    let entry = reflect::entry_point(module, None).expect("there is one entry point");
    let size = entry
        .workgroup_size(module, constants)
        .expect("it has a size");
    let mut machine = Machine {
        module,
        constants,
        layouts: Layouts::new(module, constants),
        memory: program.buffers.clone(),
    };
    let grid = |[x, y, z]: [u32; 3]| (0..x * y * z).map(move |n| [n % x, n / x % y, n / x / y]);
    for group in grid(program.groups) {
        machine.memory.truncate(program.buffers.len());
        let mut template = Invocation {
            next: Some(machine.start_of(entry.function)),
            ..Invocation::default()
        };
        machine.declare(&mut template, |class| {
            matches!(class, StorageClass::StorageBuffer | StorageClass::Workgroup)
        });
        let mut invocations = Vec::from_iter(grid(size).zip(0..).map(|(local, index)| {
            let mut invocation = template.clone();
            machine.declare(&mut invocation, |class| {
                matches!(class, StorageClass::Input | StorageClass::Private)
            });
            machine.supply(&invocation, |built_in| match built_in {
                BuiltIn::WorkgroupId => vector(group.map(u64::from)),
                BuiltIn::GlobalInvocationId => {
                    vector([0, 1, 2].map(|n| u64::from(group[n] * size[n] + local[n])))
                }
                BuiltIn::LocalInvocationIndex => Constant::Bits(index),
                other => panic!("{other} is not interpreted"),
            });
            invocation
        }));
        machine.workgroup(&mut invocations, subgroup_size as usize);
    }
    machine.memory.truncate(program.buffers.len());
    machine.memory
}

fn id(word: u32) -> Id {
    Id::new(word).expect("an id is not zero")
}

impl Invocation {
    /// Where it stands, as a key that ascends with time.
    fn place(&self) -> Option<Vec<(InstId, u32)>> {
        Some(
            self.nesting
                .iter()
                .copied()
                .chain([(self.next?, 0)])
                .collect(),
        )
    }

    fn pointer(&self, word: u32) -> &Pointer {
        self.pointers.get(id(word)).expect("the pointer is defined")
    }
}

impl Machine<'_> {
    fn def(&self, id: Id) -> InstId {
        self.module.def(id).expect("the id is defined")
    }

    fn start_of(&self, function: Id) -> InstId {
        let entry = self.module.blocks(self.def(function)).next();
        entry
            .and_then(|block| self.module.children(block).next())
            .expect("the function has code")
    }

    fn value(&self, invocation: &Invocation, word: u32) -> Constant {
        invocation
            .values
            .get(id(word))
            .or_else(|| self.constants.get(id(word)))
            .expect("the value is defined")
            .clone()
    }

    fn declare(&mut self, invocation: &mut Invocation, wanted: impl Fn(StorageClass) -> bool) {
        for variable in self
            .module
            .views::<view::Variable>(Section::Globals)
            .filter(|it| wanted(it.storage_class))
        {
            self.allocate(invocation, variable);
        }
    }

    fn allocate(&mut self, invocation: &mut Invocation, variable: view::Variable) {
        let ty = self
            .module
            .pointee(variable.result_type)
            .expect("a variable is a pointer");
        let layout = self.layouts.of(ty).expect("the type has a layout");
        let allocation = self
            .module
            .decoration_value(variable.result, Decoration::Binding)
            .map_or_else(
                || {
                    // What was never written is not the engines' zero, so that a read of it shows as a difference.
                    self.memory.push(vec![0xa5; layout.size as usize]);
                    self.memory.len() - 1
                },
                |binding| binding as usize,
            );
        let pointer = Pointer {
            allocation,
            offset: 0,
            layout,
        };
        if let Some(initial) = variable.initializer {
            self.store(&pointer, &self.value(invocation, initial.get()));
        }
        invocation.pointers.insert(variable.result, pointer);
    }

    fn supply(&mut self, invocation: &Invocation, value: impl Fn(BuiltIn) -> Constant) {
        for variable in self.module.views::<view::Variable>(Section::Globals) {
            if let Some(built_in) = self
                .module
                .decoration_value(variable.result, Decoration::BuiltIn)
            {
                self.store(
                    invocation.pointer(variable.result.get()),
                    &value(BuiltIn(built_in)),
                );
            }
        }
    }

    fn load(&self, pointer: &Pointer) -> Constant {
        if let Shape::Scalar(_) = pointer.layout.shape {
            let bytes =
                &self.memory[pointer.allocation][pointer.offset..][..pointer.layout.size as usize];
            return Constant::Bits(
                bytes
                    .iter()
                    .rev()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            );
        }
        Constant::Composite(
            (0..)
                .map_while(|n| pointer.part(n))
                .map(|part| self.load(&part))
                .collect(),
        )
    }

    fn store(&mut self, pointer: &Pointer, value: &Constant) {
        if let Shape::Scalar(_) = pointer.layout.shape {
            let size = pointer.layout.size as usize;
            return self.memory[pointer.allocation][pointer.offset..][..size]
                .copy_from_slice(&bits(value).to_le_bytes()[..size]);
        }
        for (n, part) in (0..).map_while(|n| Some((n, pointer.part(n)?))) {
            self.store(&part, operations::part(value, n.into()));
        }
    }

    fn workgroup(&mut self, invocations: &mut [Invocation], subgroup_size: usize) {
        loop {
            for invocation in invocations.iter_mut() {
                while let Some(inst) = invocation.next.filter(|&inst| !self.is_shared(inst)) {
                    self.step(invocation, inst);
                }
            }
            let Some(place) = invocations.iter().filter_map(Invocation::place).min() else {
                return;
            };
            let at = place[place.len() - 1].0;
            let inst = self.module.inst(at);
            let is_here = |invocation: &Invocation| invocation.place().as_ref() == Some(&place);
            assert!(
                inst.op() != Op::ControlBarrier || invocations.iter().all(is_here),
                "a barrier is divergent"
            );
            for subgroup in invocations.chunks_mut(subgroup_size) {
                let active =
                    Vec::from_iter((0..subgroup.len()).filter(|&lane| is_here(&subgroup[lane])));
                for &lane in &active {
                    if let Some(result) = inst.result() {
                        let value = self.in_subgroup(inst, &active, lane, &|lane, word| {
                            self.value(&subgroup[lane], word)
                        });
                        subgroup[lane].values.insert(result, value);
                    }
                    subgroup[lane].next = self.module.next(at);
                }
            }
        }
    }

    fn is_shared(&self, inst: InstId) -> bool {
        matches!(
            self.module.op(inst).class(),
            Some(Class::Barrier | Class::NonUniform)
        )
    }

    fn step(&mut self, this: &mut Invocation, at: InstId) {
        let module = self.module;
        let inst = module.inst(at);
        this.next = module.next(at);
        let value = |word: u32| self.value(this, word);
        let result = match (inst.op(), inst.arguments()) {
            (Op::SelectionMerge | Op::LoopMerge, _) => return,
            (Op::Branch, &[label]) => return self.branch(this, at, id(label)),
            (Op::BranchConditional, &[condition, yes, no]) => {
                let label = id(if bits(&value(condition)) != 0 {
                    yes
                } else {
                    no
                });
                return self.branch(this, at, label);
            }
            (Op::Switch, &[selector, default, ..]) => {
                let width = operations::scalar_of(module, module.type_of(id(selector))).width;
                let case = module
                    .switch_cases(at)
                    .find(|case| width.truncate(case.0) == bits(&value(selector)));
                return self.branch(this, at, case.map_or(id(default), |case| case.1));
            }
            (Op::FunctionCall, &[function, ref arguments @ ..]) => {
                for (parameter, &argument) in
                    module.parameters(self.def(id(function))).zip(arguments)
                {
                    let parameter = module
                        .inst(parameter)
                        .result()
                        .expect("a parameter has a result");
                    match this.pointers.get(id(argument)) {
                        Some(pointer) => _ = this.pointers.insert(parameter, pointer.clone()),
                        None => _ = this.values.insert(parameter, self.value(this, argument)),
                    }
                }
                this.nesting.push((at, 0));
                return this.next = Some(self.start_of(id(function)));
            }
            (Op::Return | Op::ReturnValue, returned) => {
                let returned = returned.first().map(|&word| value(word));
                let call = std::iter::from_fn(|| this.nesting.pop())
                    .find(|outer| module.op(outer.0) == Op::FunctionCall);
                if let Some((result, returned)) = call
                    .and_then(|call| module.inst(call.0).result())
                    .zip(returned)
                {
                    this.values.insert(result, returned);
                }
                return this.next = call.and_then(|call| module.next(call.0));
            }
            (Op::Variable, _) => {
                return self.allocate(this, inst.view().expect("it is a variable"));
            }
            (Op::AccessChain | Op::InBoundsAccessChain, &[base, ref path @ ..]) => {
                let step =
                    |pointer: Pointer, &index: &u32| pointer.part(bits(&value(index)) as u32);
                let pointer = path
                    .iter()
                    .try_fold(this.pointer(base).clone(), step)
                    .expect("the indices are in bounds");
                this.pointers.insert(id(inst.words()[2]), pointer);
                return;
            }
            (Op::Store, &[pointer, object, ..]) => {
                return self.store(this.pointer(pointer), &value(object));
            }
            (Op::CopyMemory, &[target, source]) => {
                return self.store(this.pointer(target), &self.load(this.pointer(source)));
            }
            (Op::Load, &[pointer, ..]) => self.load(this.pointer(pointer)),
            (op, &[pointer, _, _, operand]) if op.class() == Some(Class::Atomic) => {
                let old = self.load(this.pointer(pointer));
                self.store(
                    this.pointer(pointer),
                    &self.combine(inst, old.clone(), value(operand)),
                );
                old
            }
            _ => self.compute(inst, &value),
        };
        this.values.insert(id(inst.words()[2]), result);
    }

    fn branch(&self, this: &mut Invocation, from: InstId, label: Id) {
        let module = self.module;
        let block = self.def(label);
        let loop_of = |block| {
            module
                .merge_inst(block)
                .and_then(|merge| module.inst(merge).view::<view::LoopMerge>())
        };
        this.nesting
            .pop_if(|outer| loop_of(outer.0).is_some_and(|inner| inner.merge_block == label));
        match this.nesting.last_mut() {
            Some((header, trips)) if *header == block => *trips += 1,
            _ => this.nesting.extend(loop_of(block).map(|_| (block, 0))),
        }
        let came_from = module
            .parent(from)
            .and_then(|block| module.inst(block).result());
        let phis = module
            .children(block)
            .map_while(|inst| module.inst(inst).view::<view::Phi>());
        let chosen = Vec::from_iter(phis.map(|phi| {
            let edge = module.def_inst(phi.result).and_then(|inst| {
                inst.arguments()
                    .chunks(2)
                    .find(|edge| Id::new(edge[1]) == came_from)
            });
            (
                phi.result,
                self.value(this, edge.expect("the phi has this edge")[0]),
            )
        }));
        this.next = module.children(block).nth(chosen.len());
        chosen
            .into_iter()
            .for_each(|(phi, value)| _ = this.values.insert(phi, value));
    }
}

impl Pointer {
    fn part(&self, index: u32) -> Option<Self> {
        let (offset, layout) = self.layout.part(index)?;
        Some(Self {
            offset: self.offset + offset as usize,
            layout: layout.clone(),
            ..*self
        })
    }
}
