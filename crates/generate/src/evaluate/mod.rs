//! A plain interpreter of generated programs, which shares only the scalar operations and the
//! layouts with the engines.
//!
//! Each invocation runs alone until it reaches a barrier or a subgroup operation. Then those that
//! wait at the earliest point, counting calls and iterations, do it together. That is maximal
//! reconvergence, since the generator writes blocks in the order in which they can run.

mod control;
mod memory;
mod operations;
mod subgroup;

use spirula_binary::{Id, IdMap};
use spirula_ir::{Constant, Constants, InstId, Layouts, Module, SpecValues, reflect};
use spirula_spec::{BuiltIn, Class, Op, StorageClass};

use crate::Program;
use memory::Pointer;
use operations::vector;

#[derive(Clone, Default)]
struct Invocation {
    values: IdMap<Constant>,
    pointers: IdMap<Pointer>,
    /// The instruction that it runs next. There is none once it has ended.
    next: Option<InstId>,
    /// The calls and loops that it is in, from the outermost.
    frames: Vec<Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Frame {
    /// A call, or a loop's header.
    inst: InstId,
    /// How often the loop has gone back to its header.
    iteration: u32,
}

struct Interpreter<'m> {
    module: &'m Module,
    constants: &'m Constants,
    layouts: Layouts<'m>,
    /// The buffers, and then every variable.
    allocations: Vec<Vec<u8>>,
}

/// The buffers after a dispatch of the program.
pub(crate) fn dispatch(program: &Program, subgroup_size: u32) -> Vec<Vec<u8>> {
    let module = &Module::from_words(&program.words).expect("the module is well formed");
    let constants = &Constants::specialised(module, &SpecValues::new());
    let entry = reflect::entry_point(module, None).expect("there is one entry point");
    let workgroup_size = entry
        .workgroup_size(module, constants)
        .expect("it has a size");
    let mut interpreter = Interpreter {
        module,
        constants,
        layouts: Layouts::new(module, constants),
        allocations: program.buffers.clone(),
    };
    for workgroup_id in grid(program.groups) {
        let mut invocations =
            interpreter.start_workgroup(entry.function, workgroup_id, workgroup_size);
        interpreter.run_workgroup(&mut invocations, subgroup_size as usize);
        interpreter.allocations.truncate(program.buffers.len());
    }
    interpreter.allocations
}

/// Every point of a box, with x changing fastest.
fn grid([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * depth).map(move |index| {
        [
            index % width,
            index / width % height,
            index / width / height,
        ]
    })
}

fn id(word: u32) -> Id {
    Id::new(word).expect("an id is not zero")
}

impl Invocation {
    /// How far it has come, as a key that ascends with time. There is none once it has ended.
    fn progress(&self) -> Option<Vec<Frame>> {
        let mut frames = self.frames.clone();
        frames.push(Frame {
            inst: self.next?,
            iteration: 0,
        });
        Some(frames)
    }

    fn pointer(&self, word: u32) -> &Pointer {
        self.pointers.get(id(word)).expect("the pointer is defined")
    }
}

impl Interpreter<'_> {
    fn def(&self, id: Id) -> InstId {
        self.module.def(id).expect("the id is defined")
    }

    /// The value of the id in an operand's word.
    fn value(&self, invocation: &Invocation, word: u32) -> Constant {
        let id = id(word);
        let value = invocation.values.get(id).or_else(|| self.constants.get(id));
        value.expect("the value is defined").clone()
    }

    /// The invocations of one workgroup, at the start of `function` and with their variables.
    fn start_workgroup(
        &mut self,
        function: Id,
        workgroup_id: [u32; 3],
        size: [u32; 3],
    ) -> Vec<Invocation> {
        let mut template = Invocation {
            next: Some(self.start_of(function)),
            ..Invocation::default()
        };
        self.allocate_globals(
            &mut template,
            [StorageClass::StorageBuffer, StorageClass::Workgroup],
        );
        let mut invocations = Vec::new();
        for (local_id, local_index) in grid(size).zip(0..) {
            let mut invocation = template.clone();
            self.allocate_globals(
                &mut invocation,
                [StorageClass::Input, StorageClass::Private],
            );
            let global_id = [0, 1, 2].map(|axis| workgroup_id[axis] * size[axis] + local_id[axis]);
            self.store_built_ins(&invocation, |built_in| match built_in {
                BuiltIn::WorkgroupId => vector(workgroup_id.map(u64::from)),
                BuiltIn::GlobalInvocationId => vector(global_id.map(u64::from)),
                BuiltIn::LocalInvocationIndex => Constant::Bits(local_index),
                other => panic!("{other} is not interpreted"),
            });
            invocations.push(invocation);
        }
        invocations
    }

    fn run_workgroup(&mut self, invocations: &mut [Invocation], subgroup_size: usize) {
        loop {
            for invocation in invocations.iter_mut() {
                while let Some(inst) = invocation.next
                    && !self.is_collective(inst)
                {
                    self.step(invocation, inst);
                }
            }
            let Some(earliest) = invocations.iter().filter_map(Invocation::progress).min() else {
                return;
            };
            let inst = earliest[earliest.len() - 1].inst;
            let is_active: Vec<bool> = invocations
                .iter()
                .map(|invocation| invocation.progress().as_ref() == Some(&earliest))
                .collect();
            let is_barrier = self.module.op(inst) == Op::ControlBarrier;
            assert!(
                !is_barrier || !is_active.contains(&false),
                "a barrier is divergent"
            );
            for (subgroup, is_active) in invocations
                .chunks_mut(subgroup_size)
                .zip(is_active.chunks(subgroup_size))
            {
                let active: Vec<usize> = (0..subgroup.len())
                    .filter(|&lane| is_active[lane])
                    .collect();
                self.step_together(subgroup, &active, inst);
            }
        }
    }

    /// Whether invocations run an instruction together.
    fn is_collective(&self, inst: InstId) -> bool {
        matches!(
            self.module.op(inst).class(),
            Some(Class::Barrier | Class::NonUniform)
        )
    }

    /// Runs one instruction that an invocation runs alone.
    fn step(&mut self, invocation: &mut Invocation, at: InstId) {
        let inst = self.module.inst(at);
        invocation.next = self.module.next(at);
        match inst.op() {
            Op::SelectionMerge | Op::LoopMerge => {}
            Op::Branch | Op::BranchConditional | Op::Switch => self.branch(invocation, at),
            Op::FunctionCall => self.call(invocation, at),
            Op::Return | Op::ReturnValue => self.return_from_call(invocation, inst),
            op if matches!(op.class(), Some(Class::Memory | Class::Atomic)) => {
                self.access_memory(invocation, inst)
            }
            op => {
                let result = inst.result().unwrap_or_else(|| panic!("{op} ran"));
                let value = self.compute(invocation, inst);
                invocation.values.insert(result, value);
            }
        }
    }
}
