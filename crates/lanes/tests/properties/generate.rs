//! Random programs that end, built as the lowering builds them: with variables in private memory.
//!
//! The arithmetic leans toward what the analyses follow, such as small constants and masks, and
//! the branches toward conditions of every level of uniformity.

use fastrand::Rng;
use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;
use spirula_lanes::build::{Builder, Header, Temporary};
use spirula_lanes::operands::Address;
use spirula_lanes::{
    Access, Backing, Input, Label, Program, Space, StmtKind, SubgroupOp, Value, lane,
};
use spirula_spec::ExecutionModel;

const OPERATIONS: &[Operation] = &[
    Add, Add, Add, Sub, Mul, Mul, Shl, Shl, Shr, Shr, Sar, And, And, Or, Xor, UMin, UMax, SMin,
    SMax, UDiv, URem, SDiv, SRem, SMod,
];
const CONSTANTS: &[u32] = &[
    0,
    1,
    1,
    2,
    2,
    3,
    4,
    5,
    7,
    8,
    12,
    15,
    16,
    31,
    32,
    255,
    1 << 31,
    !7,
    !0,
];
const WORKGROUP_SIZES: &[[u32; 3]] = &[
    [1, 1, 1],
    [2, 2, 1],
    [8, 1, 1],
    [12, 1, 1],
    [16, 1, 1],
    [4, 4, 1],
    [8, 3, 1],
    [3, 2, 2],
];
const ARRAY_WORDS: u32 = 4;

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut builder = Builder::new(Header {
        model: *rng
            .choice(&[ExecutionModel::GLCompute, ExecutionModel::Kernel])
            .unwrap(),
        workgroup_size: *rng.choice(WORKGROUP_SIZES).unwrap(),
        subgroup_size: 4 << rng.u32(..3),
        checked: false,
        vulkan_memory_model: false,
    });
    let inputs = [
        Input::Local(0),
        Input::Local(0),
        Input::Local(1),
        Input::Local(2),
        Input::Subgroup,
        Input::Workgroup(0),
        Input::Workgroups(0),
    ];
    let mut generator = Generator {
        output: builder.new_region(Backing::Resource(0)),
        array: builder.new_region(Backing::Private(4 * ARRAY_WORDS)),
        variables: (0..3).map(|_| builder.temporary(Width::W32)).collect(),
        values: inputs
            .map(|input| builder.value(StmtKind::Input(input), Width::W32, &[]))
            .into(),
        exits: Vec::new(),
        builder,
        rng,
    };
    let one = generator.builder.word(1);
    generator.output(one);
    generator.statements(0);
    generator.statements(0);
    for variable in generator.variables.clone() {
        let value = generator.builder.read(variable);
        generator.output(value);
    }
    generator.builder.finish()
}

struct Generator {
    rng: Rng,
    builder: Builder,
    output: u32,
    array: u32,
    variables: Vec<Temporary>,
    /// The 32-bit values that may be used here.
    values: Vec<Value>,
    /// The ends of the branches and loops around this point.
    exits: Vec<Label>,
}

impl Generator {
    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(2..7) {
            let variable = *self.rng.choice(&self.variables).unwrap();
            let value = self.expression();
            self.values.push(value);
            match self.rng.u8(..10) {
                0 | 1 if depth < 3 => self.branch(depth),
                2 if depth < 2 => self.counted_loop(depth),
                3 if depth > 0 => {
                    let exit = *self.rng.choice(&self.exits).unwrap();
                    let condition = self.condition();
                    self.builder.jump_if(condition, exit, &[]);
                }
                4 => {
                    let (access, address) = self.array_element();
                    self.builder.store(access, address, value);
                }
                5..8 => self.builder.write(variable, value),
                _ => self.output(value),
            }
        }
    }

    fn branch(&mut self, depth: u32) {
        let otherwise = self.builder.new_label();
        let end = self.builder.new_label();
        let condition = self.condition();
        let values_before = self.values.len();
        self.exits.push(end);
        self.builder.jump_if(condition, otherwise, &[]);
        for next in [otherwise, end] {
            if self.rng.u8(..4) > 0 {
                self.statements(depth + 1);
            }
            self.values.truncate(values_before);
            self.builder.jump(end, &[]);
            self.builder.place(next, &[]);
        }
        self.exits.pop();
    }

    fn counted_loop(&mut self, depth: u32) {
        let end = self.builder.new_label();
        let limit = lane!(self.builder, And({ self.operand() }, 3));
        let first = [self.builder.word(0), self.operand()];
        let parameters = self.builder.start_loop(&first);
        let count = parameters[0];
        // These stay usable after the loop, to which the builder must then carry them.
        self.values.extend(parameters.iter().copied());
        let values_before = self.values.len();
        self.exits.push(end);
        self.statements(depth + 1);
        let is_done = lane!(self.builder, ULe(limit, count));
        self.builder.jump_if(is_done, end, &[]);
        let next = [
            lane!(self.builder, Add(count, 1)),
            lane!(self.builder, Add({ parameters[1] }, { self.operand() })),
        ];
        self.builder.repeat(&next);
        self.builder.place(end, &[]);
        self.exits.pop();
        self.values.truncate(values_before);
    }

    fn operand(&mut self) -> Value {
        match self.rng.u8(..8) {
            0 => self.constant(),
            1 | 2 => self
                .builder
                .read(*self.rng.choice(&self.variables).unwrap()),
            3 | 4 => self.values[self.values.len() - 1],
            _ => *self.rng.choice(&self.values).unwrap(),
        }
    }

    fn constant(&mut self) -> Value {
        self.builder.word(*self.rng.choice(CONSTANTS).unwrap())
    }

    fn condition(&mut self) -> Value {
        let comparison = self.rng.choice([Eq, Ne, ULt, ULe, SLt]).unwrap();
        let left = self.operand();
        let right = self.builder.word(self.rng.u32(..6));
        self.builder.apply(comparison, &[left, right])
    }

    fn expression(&mut self) -> Value {
        let mut value = self.operand();
        for _ in 0..self.rng.u32(1..4) {
            let other = if self.rng.u8(..3) > 0 {
                self.constant()
            } else {
                self.operand()
            };
            let operation = *self.rng.choice(OPERATIONS).unwrap();
            value = match self.rng.u8(..24) {
                0 => lane!(self.builder, Select({ self.condition() }, value, other)),
                1 => {
                    self.builder
                        .value(StmtKind::Subgroup(SubgroupOp::First), Width::W32, &[value])
                }
                2 => {
                    let (access, address) = self.array_element();
                    self.builder.load(access, address, Width::W32)
                }
                3 | 4 => {
                    let width = self.rng.choice([Width::W8, Width::W64]).unwrap();
                    let resize = self.rng.choice([UResize, SResize]).unwrap();
                    let args =
                        [value, other].map(|arg| self.builder.compute(resize, width, &[arg]));
                    let result = self.builder.apply(operation, &args);
                    self.builder.compute(resize, Width::W32, &[result])
                }
                _ => self.builder.apply(operation, &[value, other]),
            };
        }
        value
    }

    /// An element whose index counts bytes, as a kernel's does.
    fn array_element(&mut self) -> (Access, Address) {
        let element = lane!(self.builder, URem({ self.operand() }, ARRAY_WORDS));
        let address = Address {
            allocation: self.builder.word(self.array),
            index: lane!(self.builder, Mul(element, 4)),
            guard: self.builder.boolean(true),
        };
        (Access::plain(Space::Private), address)
    }

    fn output(&mut self, value: Value) {
        let address = Address {
            allocation: self.builder.word(self.output),
            index: self.builder.word(0),
            guard: self.builder.boolean(true),
        };
        self.builder
            .store(Access::plain(Space::Buffer), address, value);
    }
}
