//! Makes a program in one pass, straight into a module.
//!
//! Invariants: each of `values` and `roots` dominates the block being filled; and a value is in `uniform` only if it is
//! the same for all of a workgroup that reaches it together.

mod cooperation;
mod flow;
mod loops;
mod memory;
mod types;
mod values;

use fastrand::Rng;
use rustc_hash::FxHashSet;
use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::{InstId, Module, Place, Position, Section};
use spirula_spec::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl,
    MemoryModel, Op, StorageClass, Version,
};

use crate::{Options, Program};
use flow::{Context, Target};
use memory::{Resources, Root};

const WELL_FORMED: &str = "the generator follows the grammar";

/// A function that later ones may call.
#[derive(Clone)]
struct Callee {
    id: Id,
    result: Option<TypeId>,
    parameters: Vec<TypeId>,
    /// How many statements one call may run.
    cost: u32,
    /// What its callers must be able to do.
    needs: Context,
}

struct Maker<'o> {
    rng: Rng,
    options: &'o Options,
    module: Module,
    glsl: Id,
    /// The file that instructions have lines in, if they do.
    file: Option<Id>,
    /// The types that this program computes with. Few of them make it likely that values meet again.
    palette: Vec<TypeId>,
    resources: Option<Resources>,
    callees: Vec<Callee>,
    values: Vec<Id>,
    roots: Vec<Root>,
    uniform: FxHashSet<Id>,
    /// Whether the expression being made must be uniform.
    only_uniform: bool,
    function: Option<InstId>,
    /// The block being filled; none after a terminator.
    block: Option<InstId>,
    context: Context,
    /// Where control may leave to: the function's caller, and then each enclosing construct's exits.
    targets: Vec<Target>,
    statements_left: u32,
    cost: u32,
}

pub(crate) fn program(mut rng: Rng, options: &Options) -> Program {
    let mut module = Module::new(Version::new(1, rng.u8(3..=6)));
    let glsl = module.new_id().expect(WELL_FORMED);
    let mut maker = Maker {
        rng,
        options,
        module,
        glsl,
        file: None,
        palette: Vec::new(),
        resources: None,
        callees: Vec::new(),
        values: Vec::new(),
        roots: Vec::new(),
        uniform: FxHashSet::default(),
        only_uniform: false,
        function: None,
        block: None,
        context: Context::default(),
        targets: Vec::new(),
        statements_left: 0,
        cost: 0,
    };
    maker.preamble();
    maker.choose_palette();
    let (size, groups) = maker.shape();
    let buffers = maker.declare_resources(size, groups);
    let callees = maker.rng.u32(..=(options.statements / 4).min(4));
    for _ in 0..callees {
        maker.callee(options.statements / 2 / callees);
    }
    maker.main(size, options.statements / if callees == 0 { 1 } else { 2 });
    Program {
        words: maker.module.to_words(),
        groups,
        buffers,
    }
}

impl Maker<'_> {
    fn preamble(&mut self) {
        use Capability as C;
        let widths = [C::Int8, C::Int16, C::Int64, C::Float16, C::Float64];
        let storage = [C::StorageBuffer8BitAccess, C::StorageBuffer16BitAccess];
        let subgroups = [
            C::GroupNonUniformVote,
            C::GroupNonUniformBallot,
            C::GroupNonUniformArithmetic,
            C::GroupNonUniformShuffle,
        ];
        let needs: [(bool, &[C], Option<&str>); 4] = [
            (true, &[C::Shader], None),
            (self.options.all_widths, &widths, None),
            (
                self.options.all_widths,
                &storage,
                Some("SPV_KHR_8bit_storage"),
            ),
            (
                self.options.subgroups,
                &subgroups,
                Some("SPV_KHR_maximal_reconvergence"),
            ),
        ];
        for (_, capabilities, extension) in needs.into_iter().filter(|need| need.0) {
            capabilities
                .iter()
                .for_each(|&capability| self.declare(Op::Capability, capability));
            extension
                .into_iter()
                .for_each(|extension| self.declare(Op::Extension, extension));
        }
        self.declare(Op::ExtInstImport, (self.glsl, "GLSL.std.450"));
        self.declare(
            Op::MemoryModel,
            (AddressingModel::Logical, MemoryModel::GLSL450),
        );
        if self.one_in(4) {
            let file = self.new_id();
            self.declare(Op::String, (file, "generated.comp"));
            self.file = Some(file);
        }
    }

    /// The size of a workgroup, and how many there are.
    fn shape(&mut self) -> ([u32; 3], [u32; 3]) {
        let most = self.options.invocations.max(1);
        let z = if self.one_in(4) {
            self.rng.u32(1..=most.min(2))
        } else {
            1
        };
        let y = if self.one_in(2) {
            self.rng.u32(1..=(most / z).isqrt())
        } else {
            1
        };
        let x = self.rng.u32((most / z / y).div_ceil(2)..=most / z / y);
        let x = if self.one_in(2) { 1 << x.ilog2() } else { x };
        (
            [x, y, z],
            self.pick(&[[1, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 1], [1, 1, 2]]),
        )
    }

    fn callee(&mut self, statements: u32) {
        let result = (!self.one_in(3)).then(|| self.any_type());
        let parameters = Vec::from_iter((0..self.rng.u8(..4)).map(|_| {
            let ty = self.any_type();
            if self.one_in(3) {
                self.pointer(StorageClass::Function, ty)
            } else {
                ty
            }
        }));
        let converged = !self.options.divergent || self.options.barriers && self.one_in(2);
        let needs = Context {
            converged,
            tangled: self.options.subgroups && self.one_in(2),
            ..Context::default()
        };
        let control = self.pick(&[
            FunctionControl::None,
            FunctionControl::Inline,
            FunctionControl::DontInline,
        ]);
        let id = self.function(control, result, &parameters, needs, |this| {
            this.statements_left = statements;
            this.statements(u32::MAX);
        });
        self.callees.push(Callee {
            id,
            result,
            parameters,
            cost: self.cost,
            needs,
        });
    }

    fn main(&mut self, size: [u32; 3], statements: u32) {
        let converged = self.options.barriers || !self.options.divergent;
        let context = Context {
            converged,
            tangled: true,
            ..Context::default()
        };
        let main = self.function(FunctionControl::None, None, &[], context, |this| {
            this.start_invocation();
            (0..this.callees.len()).for_each(|callee| this.call(callee));
            this.statements_left = statements / 2;
            this.statements(u32::MAX);
            // With no barrier to come, some invocations may return before others.
            this.context.converged = !this.options.divergent;
            this.targets[0].converged = this.context.converged;
            this.statements_left = statements.div_ceil(2);
            this.statements(u32::MAX);
        });
        let is_listed =
            |class| class == StorageClass::Input || self.module.version() >= Version::new(1, 4);
        let variables = self
            .module
            .views::<spirula_binary::view::Variable>(Section::Globals);
        let interface = Vec::from_iter(
            variables
                .filter(|it| is_listed(it.storage_class))
                .map(|it| it.result),
        );
        self.declare(
            Op::EntryPoint,
            (ExecutionModel::GLCompute, main, "main", interface),
        );
        self.declare(Op::ExecutionMode, (main, ExecutionMode::LocalSize, size));
        if self.options.subgroups {
            self.declare(
                Op::ExecutionMode,
                (main, ExecutionMode::MaximallyReconvergesKHR),
            );
        }
    }

    fn function(
        &mut self,
        control: FunctionControl,
        result: Option<TypeId>,
        parameters: &[TypeId],
        context: Context,
        body: impl FnOnce(&mut Self),
    ) -> Id {
        let returned = result.unwrap_or_else(|| self.ty(Op::TypeVoid, ()));
        let ty = self.ty(Op::TypeFunction, (returned, parameters));
        let id = self.new_id();
        let function = self.insert(
            Place::Section(Section::Functions),
            Op::Function,
            (returned, id, control, ty),
        );
        (self.function, self.context, self.cost) = (Some(function), context, 0);
        self.targets = vec![Target::caller(result, context)];
        self.scoped(|this| {
            for &ty in parameters {
                let id = this.new_id();
                this.insert(Place::End(function), Op::FunctionParameter, (ty, id));
                match this.module.pointee(ty) {
                    Some(ty) => this.roots.push(Root::whole(id, StorageClass::Function, ty)),
                    None => this.values.push(id),
                }
            }
            let entry = this.new_id();
            this.begin(entry);
            this.enter_function();
            body(this);
            if this.block.is_some() {
                this.observe_memory();
                this.leave(0);
            }
        });
        self.insert(Place::End(function), Op::FunctionEnd, ());
        id
    }

    /// Does `action`, and then forgets the values and variables that it brought into view.
    fn scoped<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let values = self.values.len();
        let roots = self.roots.len();
        let context = self.context;
        let result = action(self);
        self.values.truncate(values);
        self.roots.truncate(roots);
        self.context = context;
        result
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn new_id(&mut self) -> Id {
        self.module.new_id().expect(WELL_FORMED)
    }

    fn insert(&mut self, place: Place, op: Op, operands: impl Encode) -> InstId {
        self.module.insert(place, op, &operands).expect(WELL_FORMED)
    }

    /// Adds an instruction outside the functions.
    fn declare(&mut self, op: Op, operands: impl Encode) {
        self.insert(
            Place::Section(Section::of(op).unwrap_or(Section::Globals)),
            op,
            operands,
        );
    }

    fn decorate(&mut self, id: Id, decoration: Decoration, parameters: impl Encode) {
        self.declare(Op::Decorate, (id, decoration, parameters));
    }

    /// Starts to fill a block.
    fn begin(&mut self, label: Id) {
        self.block = self
            .function
            .map(|function| self.insert(Place::End(function), Op::Label, label));
    }

    /// The label of the block being filled.
    fn label(&self) -> Id {
        self.block
            .and_then(|block| self.module.inst(block).result())
            .expect("a block is open")
    }

    /// Adds an instruction to the block being filled.
    fn push(&mut self, op: Op, operands: impl Encode) -> InstId {
        let inst = self.insert(
            Place::End(self.block.expect("a block is open")),
            op,
            operands,
        );
        if let Some(file) = self.file {
            let line = self.insert(
                Place::Marker,
                Op::Line,
                (file, self.statements_left + 1, 0u32),
            );
            self.module.set_position(
                inst,
                Position {
                    line: Some(line),
                    scope: None,
                },
            );
        }
        self.block = self.block.filter(|_| !op.is_terminator());
        inst
    }

    /// Adds an instruction with a result, which later ones may use unless it is a pointer.
    fn emit(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Id {
        use spirula_spec::Class::{
            Arithmetic, Bit, Composite, Conversion, Extension, RelationalAndLogical,
        };
        let id = self.new_id();
        let inst = self.push(op, (ty, id, operands));
        let is_pure = matches!(
            op.class(),
            Some(Arithmetic | Bit | Composite | Conversion | Extension | RelationalAndLogical)
        );
        let is_fixed =
            |used: Id| self.uniform.contains(&used) || used == self.glsl || used == ty.id();
        if is_pure && self.module.used_ids(inst).all(|(_, used)| is_fixed(used)) {
            self.uniform.insert(id);
        }
        if self.module.pointee(ty).is_none() {
            self.values.push(id);
        }
        id
    }

    fn type_of(&self, id: Id) -> TypeId {
        self.module.type_of(id).expect("it is a value")
    }
}
