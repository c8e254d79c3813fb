//! Makes a random program in one pass, straight into a module.
//!
//! `resources` declares the globals. Each function is then filled with `statements`, which hold
//! `loops`, `memory` accesses and `cooperation` between invocations, and whose operands are
//! `expressions` made for a wanted type. Whatever is computed is mixed into the output, so that a
//! wrong result shows.
//!
//! Invariants: each of `values` and `places` dominates the block being filled, and a value is in
//! `uniform` only if it is the same for all the invocations of a workgroup that reach it together.
//!
//! Failing tests are named by their seeds. Any change to the order in which random numbers are
//! drawn, or ids are taken, gives every seed another program.

mod conversions;
mod cooperation;
mod emit;
mod expressions;
mod functions;
mod loops;
mod memory;
mod resources;
mod statements;
mod targets;
mod types;

use fastrand::Rng;
use rustc_hash::FxHashSet;
use spirula_binary::{Id, TypeId};
use spirula_ir::{InstId, Module};
use spirula_spec::{AddressingModel, Capability, MemoryModel, Op, Version};

use crate::{Options, Program};
use functions::Callee;
use memory::OwnPlace;
use resources::Resources;
use statements::ControlState;
use targets::Target;

/// Why an edit of the module cannot fail.
const WELL_FORMED: &str = "the generator follows the grammar";

/// The most functions that a program has besides `main`.
const MAX_CALLEES: u32 = 4;

struct Generator<'o> {
    rng: Rng,
    options: &'o Options,
    module: Module,
    glsl_import: Id,
    /// The file that instructions have lines in, if they do.
    source_file: Option<Id>,
    /// The types that this program computes with. Few of them make it likely that values meet
    /// again.
    types: Vec<TypeId>,
    resources: Option<Resources>,
    /// The functions that have been finished.
    callees: Vec<Callee>,

    /// The function being filled.
    function: Option<InstId>,
    /// The block being filled. There is none after a terminator.
    block: Option<InstId>,
    control: ControlState,
    /// Where control may leave to: the function's caller, and then each enclosing construct's
    /// exits.
    targets: Vec<Target>,
    /// The values in scope, the latest last.
    values: Vec<Id>,
    /// The memory in scope, the latest last.
    places: Vec<OwnPlace>,
    uniform: FxHashSet<Id>,
    /// Whether the expression being made must be uniform.
    needs_uniform: bool,
    statements_left: u32,
    /// How many statements one call of the function may run so far.
    cost: u32,
}

pub(crate) fn program(rng: Rng, options: &Options) -> Program {
    let mut generator = Generator::new(rng, options);
    generator.declare_features();
    generator.choose_types();
    let workgroup_size = generator.choose_workgroup_size();
    let groups = generator.pick(&[[1, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 1], [1, 1, 2]]);
    let buffers = generator.declare_resources(workgroup_size, groups);

    // The callees share half of the statements.
    let callee_count = generator
        .rng
        .u32(..=MAX_CALLEES.min(options.statements / 4));
    for _ in 0..callee_count {
        generator.add_callee(options.statements / 2 / callee_count);
    }
    let main_statements = if callee_count == 0 {
        options.statements
    } else {
        options.statements / 2
    };
    generator.add_main(workgroup_size, main_statements);
    Program {
        words: generator.module.to_words(),
        groups,
        buffers,
    }
}

impl<'o> Generator<'o> {
    fn new(mut rng: Rng, options: &'o Options) -> Self {
        let mut module = Module::new(Version::new(1, rng.u8(3..=6)));
        let glsl_import = module.new_id().expect(WELL_FORMED);
        Self {
            rng,
            options,
            module,
            glsl_import,
            source_file: None,
            types: Vec::new(),
            resources: None,
            callees: Vec::new(),
            function: None,
            block: None,
            control: ControlState::default(),
            targets: Vec::new(),
            values: Vec::new(),
            places: Vec::new(),
            uniform: FxHashSet::default(),
            needs_uniform: false,
            statements_left: 0,
            cost: 0,
        }
    }

    fn declare_features(&mut self) {
        let mut capabilities = vec![Capability::Shader];
        if self.options.all_widths {
            capabilities.extend([
                Capability::Int8,
                Capability::Int16,
                Capability::Int64,
                Capability::Float16,
                Capability::Float64,
                Capability::StorageBuffer8BitAccess,
                Capability::StorageBuffer16BitAccess,
            ]);
            self.declare(Op::Extension, "SPV_KHR_8bit_storage");
        }
        if self.options.subgroups {
            capabilities.extend([
                Capability::GroupNonUniformVote,
                Capability::GroupNonUniformBallot,
                Capability::GroupNonUniformArithmetic,
                Capability::GroupNonUniformShuffle,
            ]);
            self.declare(Op::Extension, "SPV_KHR_maximal_reconvergence");
        }
        for capability in capabilities {
            self.declare(Op::Capability, capability);
        }
        self.declare(Op::ExtInstImport, (self.glsl_import, "GLSL.std.450"));
        self.declare(
            Op::MemoryModel,
            (AddressingModel::Logical, MemoryModel::GLSL450),
        );
        if self.one_in(4) {
            let file = self.new_id();
            self.declare(Op::String, (file, "generated.comp"));
            self.source_file = Some(file);
        }
    }

    fn choose_workgroup_size(&mut self) -> [u32; 3] {
        let limit = self.options.invocations.max(1);
        let z = if self.one_in(4) {
            self.rng.u32(1..=limit.min(2))
        } else {
            1
        };
        let y = if self.one_in(2) {
            self.rng.u32(1..=(limit / z).isqrt())
        } else {
            1
        };
        let x_limit = limit / z / y;
        let mut x = self.rng.u32(x_limit.div_ceil(2)..=x_limit);
        if self.one_in(2) {
            x = 1 << x.ilog2();
        }
        [x, y, z]
    }

    /// Does `action`, and then takes the values and variables that it made out of scope again.
    fn scoped<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let value_count = self.values.len();
        let place_count = self.places.len();
        let control = self.control;
        let result = action(self);
        self.values.truncate(value_count);
        self.places.truncate(place_count);
        self.control = control;
        result
    }

    /// True with a chance of one in `count`.
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}
