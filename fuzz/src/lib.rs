//! What the fuzz targets share: a mutator that keeps a module's instructions whole, so that most inputs get past the
//! reader, and the validator's options.

use spirula_binary::{Binary, HEADER_WORDS, to_bytes};
use spirula_spec::{Category, Op, TargetEnv};
use spirula_val::Options;

/// The options that a module's generator word stands for, so that an input is still an ordinary module.
pub fn options(generator: u32) -> Options {
    let mut options =
        Options::new(TargetEnv::ALL[(generator & 0xff) as usize % TargetEnv::ALL.len()]);
    let flags = [
        &mut options.relax_logical_pointer,
        &mut options.relax_struct_store,
        &mut options.scalar_block_layout,
        &mut options.before_hlsl_legalization,
    ];
    for (bit, flag) in flags.into_iter().enumerate() {
        *flag = generator >> (8 + bit) & 1 != 0;
    }
    options
}

/// Changes the module in `data[..size]`, and gives its new size. One time in four libFuzzer changes its bytes instead.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let edited = (rng.u8(..4) != 0)
        .then(|| edit(&data[..size], &mut rng))
        .flatten();
    match edited.filter(|bytes| bytes.len() <= max_size) {
        Some(bytes) => {
            data[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn edit(bytes: &[u8], rng: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let binary = Binary::from_bytes(bytes).ok()?;
    let mut header = binary.header();
    let mut insts = Vec::from_iter(
        binary
            .instructions()
            .flatten()
            .map(|inst| inst.words().to_vec()),
    );
    let at = rng.choice(0..insts.len())?;
    let other = rng.choice(0..insts.len())?;
    let op = Op(insts[at][0] as u16);
    let word = rng.choice(1..insts[at].len());
    let fresh = header.bound;
    header.bound = fresh.wrapping_add(1);
    match rng.u8(..12) {
        0 => drop(insts.remove(at)),
        1 => insts.swap(at, other),
        2 => insts.insert(at + 1, with_result(insts[at].clone(), fresh)),
        3 => insts.insert(
            at,
            with_result(
                invent(rng.choice(Vec::from_iter(Op::all()))?, fresh, rng)?,
                fresh,
            ),
        ),
        4 => insts[at] = invent(op, fresh, rng)?,
        5 => {
            insts[at][0] = rng
                .choice(Vec::from_iter(
                    Op::all().filter(|it| it.class() == op.class()),
                ))?
                .0
                .into()
        }
        6 => insts[at].push(rng.u32(..=fresh)),
        7 => {
            insts[at][word?] =
                rng.choice([0, 1, 2, 3, 4, 8, 16, 32, 64, 1 << 16, 1 << 31, u32::MAX])?
        }
        8 => insts[at][word?] = insts[at][word?].wrapping_add_signed(rng.i32(-3..=3)),
        9 => insts[at][word?] = *rng.choice(&insts[other][1..])?,
        _ => insts[at][word?] = rng.u32(..=fresh),
    }
    let mut words = Vec::with_capacity(HEADER_WORDS + bytes.len() / 4);
    words.extend(header.words());
    for inst in insts {
        words.push((inst.len() as u32) << 16 | inst[0] & 0xffff);
        words.extend(&inst[1..]);
    }
    Some(to_bytes(&words))
}

fn with_result(mut words: Vec<u32>, id: u32) -> Vec<u32> {
    let op = Op(words[0] as u16);
    if let Some(result) = words
        .get_mut(1 + usize::from(op.has_result_type()))
        .filter(|_| op.has_result())
    {
        *result = id;
    }
    words
}

/// An instruction with operands of the kinds that the grammar asks for.
fn invent(op: Op, bound: u32, rng: &mut fastrand::Rng) -> Option<Vec<u32>> {
    let mut words = vec![op.0.into()];
    let mut pending = Vec::from_iter(op.info()?.operands.iter().rev());
    while let Some(kind) = pending.pop().map(|operand| operand.kind.info()) {
        let item = rng.choice(kind.enumerants);
        pending.extend(
            item.into_iter()
                .flat_map(|item| item.parameters.iter().rev()),
        );
        let limit = if kind.category == Category::Literal {
            4
        } else {
            bound
        };
        words.push(item.map_or_else(|| rng.u32(..=limit), |item| item.value));
    }
    Some(words)
}
