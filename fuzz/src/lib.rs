//! What the fuzz targets share: a mutator that keeps a module's instructions whole, so that most
//! inputs get past the reader, and the validator's options.

use fastrand::Rng;
use spirula_binary::{Binary, to_bytes};
use spirula_spec::{Category, Op, TargetEnv};
use spirula_val::Options;

/// Numbers at which sizes, widths and counts tend to go wrong.
const EDGES: [u32; 12] = [0, 1, 2, 3, 4, 8, 16, 32, 64, 1 << 16, 1 << 31, u32::MAX];

/// The options that a module's generator word stands for, so that an input is still an ordinary
/// module. The word's low byte picks the target environment, and the next bits are flags.
pub fn options(generator: u32) -> Options {
    let environment = TargetEnv::ALL[(generator & 0xff) as usize % TargetEnv::ALL.len()];
    let flag = |bit: u32| generator >> (8 + bit) & 1 != 0;
    let mut options = Options::new(environment);
    options.relax_logical_pointer = flag(0);
    options.relax_struct_store = flag(1);
    options.scalar_block_layout = flag(2);
    options.before_hlsl_legalization = flag(3);
    options
}

/// Changes the module in `data[..size]`, and gives its new size. One time in four, and whenever the
/// data is no module, libFuzzer changes its bytes instead.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    if rng.u8(..4) != 0
        && let Some(bytes) = edited(&data[..size], &mut rng)
        && bytes.len() <= max_size
    {
        data[..bytes.len()].copy_from_slice(&bytes);
        return bytes.len();
    }
    libfuzzer_sys::fuzzer_mutate(data, size, max_size)
}

/// An instruction that can be changed freely. Its word count is worked out when it is written.
#[derive(Clone)]
struct Instruction {
    op: Op,
    operands: Vec<u32>,
}

impl Instruction {
    /// One with operands of the kinds that the grammar asks for, and ids up to `last_id`.
    fn random(op: Op, last_id: u32, rng: &mut Rng) -> Option<Self> {
        let mut operands = Vec::new();
        let mut pending: Vec<_> = op.info()?.operands.iter().rev().collect();
        while let Some(operand) = pending.pop() {
            let kind = operand.kind.info();
            operands.push(match rng.choice(kind.enumerants) {
                Some(enumerant) => {
                    pending.extend(enumerant.parameters.iter().rev());
                    enumerant.value
                }
                None if kind.category == Category::Literal => rng.u32(..=4),
                None => rng.u32(..=last_id),
            });
        }
        Some(Self { op, operands })
    }

    /// The same with another result id, if it has a result.
    fn with_result(mut self, id: u32) -> Self {
        let position = usize::from(self.op.has_result_type());
        if self.op.has_result()
            && let Some(result) = self.operands.get_mut(position)
        {
            *result = id;
        }
        self
    }
}

/// A module with one random edit, unless the bytes are no module or the edit does not apply.
fn edited(bytes: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let binary = Binary::from_bytes(bytes).ok()?;
    let mut instructions = Vec::new();
    for inst in binary.instructions().flatten() {
        instructions.push(Instruction {
            op: inst.op(),
            operands: inst.words()[1..].to_vec(),
        });
    }
    let mut header = binary.header();
    let fresh_id = header.bound;
    header.bound = fresh_id.wrapping_add(1);
    edit(&mut instructions, fresh_id, rng)?;

    let mut words = header.words().to_vec();
    for Instruction { op, operands } in instructions {
        words.push((1 + operands.len() as u32) << 16 | u32::from(op.0));
        words.extend(operands);
    }
    Some(to_bytes(&words))
}

fn edit(instructions: &mut Vec<Instruction>, fresh_id: u32, rng: &mut Rng) -> Option<()> {
    let index = rng.choice(0..instructions.len())?;
    let other = rng.choice(0..instructions.len())?;
    let op = instructions[index].op;
    match rng.u8(..12) {
        0 => drop(instructions.remove(index)),
        1 => instructions.swap(index, other),
        2 => instructions.insert(index + 1, instructions[index].clone().with_result(fresh_id)),
        3 => {
            let any_op = rng.choice(Op::all().collect::<Vec<_>>())?;
            let new = Instruction::random(any_op, fresh_id, rng)?;
            instructions.insert(index, new.with_result(fresh_id));
        }
        4 => instructions[index] = Instruction::random(op, fresh_id, rng)?,
        5 => {
            let of_same_class = Op::all().filter(|candidate| candidate.class() == op.class());
            instructions[index].op = rng.choice(of_same_class.collect::<Vec<_>>())?;
        }
        6 => instructions[index].operands.push(rng.u32(..=fresh_id)),
        choice => {
            let position = rng.choice(0..instructions[index].operands.len())?;
            let old = instructions[index].operands[position];
            instructions[index].operands[position] = match choice {
                7 => rng.choice(EDGES)?,
                8 => old.wrapping_add_signed(rng.i32(-3..=3)),
                9 => *rng.choice(&instructions[other].operands)?,
                _ => rng.u32(..=fresh_id),
            };
        }
    }
    Some(())
}
