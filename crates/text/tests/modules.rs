//! Whole modules: instructions drawn from the grammar survive the trip through text, and so does
//! any damage to them.

use fastrand::Rng;
use spirula_binary::{Binary, HEADER_WORDS, Header, Id, Writer, encode, is_spec_constant_op};
use spirula_spec::{Category, ExtSet, Op, OperandInfo, OperandKind, Quantifier, Version};
use spirula_text::{
    AssembleOptions, DisassembleOptions, Printer, assemble, assemble_mapped, disassemble,
    disassemble_to,
};

const SETS: &[&str] = &[
    "GLSL.std.450",
    "OpenCL.std",
    "OpenCL.DebugInfo.100",
    "NonSemantic.Shader.DebugInfo.100",
];
const STRINGS: &[&str] = &[
    "",
    "x",
    "x_0",
    "12",
    "uint",
    "abcd",
    "\"\\",
    "a\r\nb; c",
    "%1 = OpNop",
    "größe 大",
];

/// The types that every module starts with, whose ids count from 1.
const TYPES: &[(Op, &[u32])] = &[
    (Op::TypeInt, &[64, 1]),
    (Op::TypeInt, &[32, 0]),
    (Op::TypeInt, &[8, 1]),
    (Op::TypeInt, &[128, 0]),
    (Op::TypeFloat, &[16]),
    (Op::TypeFloat, &[32]),
    (Op::TypeFloat, &[64]),
];
const SELECTOR: u32 = TYPES.len() as u32 + 1;
const FIRST_SET: u32 = SELECTOR + 1;

/// Makes well-formed modules that mean nothing.
struct Generator {
    rng: Rng,
    bound: u32,
    words: Vec<u32>,
}

impl Generator {
    fn module(seed: u64, ops: impl Iterator<Item = Op>) -> Vec<u32> {
        let mut generator = Self {
            rng: Rng::with_seed(seed),
            bound: FIRST_SET + SETS.len() as u32,
            words: Vec::new(),
        };
        let mut body = Vec::new();
        for (id, &(op, operands)) in (1u32..).zip(TYPES) {
            encode(&mut body, op, &(id, operands)).unwrap();
        }
        encode(&mut body, Op::Undef, &[1, SELECTOR]).unwrap();
        for (id, &name) in (FIRST_SET..).zip(SETS) {
            encode(&mut body, Op::ExtInstImport, &(id, name)).unwrap();
        }
        for op in ops.filter(|&op| !matches!(op, Op::ExtInstImport | Op::TypeFloat)) {
            generator.operands(op.info().unwrap().operands);
            encode(&mut body, op, &std::mem::take(&mut generator.words)).unwrap();
        }
        let header = Header::new(Version::LATEST, generator.bound);
        [&header.words()[..], &body].concat()
    }

    fn operands(&mut self, operands: &[OperandInfo]) {
        for operand in operands {
            let count = match operand.quantifier {
                Quantifier::One => 1,
                Quantifier::Optional => self.rng.usize(..2),
                Quantifier::Any => self.rng.usize(..3),
            };
            for _ in 0..count {
                self.operand(operand.kind);
            }
            if count == 0 || operand.kind == OperandKind::LiteralExtInstInteger {
                return;
            }
        }
    }

    fn operand(&mut self, kind: OperandKind) {
        let rng = &mut self.rng;
        let words = &mut self.words;
        let info = kind.info();
        match (kind, info.category) {
            (OperandKind::IdResult, _) => {
                words.push(self.bound);
                self.bound += 1;
            }
            (OperandKind::IdResultType, _) => words.push(rng.u32(1..SELECTOR)),
            (_, Category::Id) => words.push(rng.u32(1..self.bound)),
            (OperandKind::LiteralString, _) => {
                spirula_binary::Encode::encode(rng.choice(STRINGS).unwrap(), words)
            }
            (OperandKind::LiteralContextDependentNumber, _) => {
                let result_type = words[0];
                let (_, type_operands) = TYPES[result_type as usize - 1];
                for _ in 0..type_operands[0].div_ceil(32) {
                    words.push(rng.u32(..) >> rng.u32(..32));
                }
            }
            (OperandKind::PairLiteralIntegerIdRef, _) => {
                words[0] = SELECTOR;
                words.extend([rng.u32(..), rng.u32(..), rng.u32(1..self.bound)]);
            }
            (OperandKind::LiteralExtInstInteger, _) => {
                let set = rng.usize(..SETS.len());
                let inst = rng
                    .choice(ExtSet::from_import(SETS[set]).unwrap().instructions())
                    .unwrap();
                words[2] = FIRST_SET + set as u32;
                words.push(inst.opcode);
                self.operands(inst.operands);
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let allowed: Vec<Op> = Op::all().filter(|&op| is_spec_constant_op(op)).collect();
                let op = rng.choice(allowed).unwrap();
                words.push(op.0.into());
                self.operands(&op.info().unwrap().operands[2..]);
            }
            (_, Category::Literal) => words.push(rng.u32(..)),
            (_, Category::Composite) => {
                for &half in info.bases {
                    self.operand(half);
                }
            }
            (_, Category::ValueEnum | Category::BitEnum) => {
                let draws = if info.category == Category::BitEnum {
                    3
                } else {
                    1
                };
                let word = (0..draws).fold(0, |word, _| {
                    word | rng.choice(info.enumerants).unwrap().value
                });
                words.push(word);
                for enumerant in kind.enumerants_in(word) {
                    self.operands(enumerant.unwrap().parameters);
                }
            }
        }
    }
}

/// A short module, rich in the instructions that the disassembler treats specially.
fn short_module(rng: &mut Rng) -> Vec<u32> {
    const SPECIAL: &[Op] = &[
        Op::Name,
        Op::Decorate,
        Op::Constant,
        Op::ExtInst,
        Op::SpecConstantOp,
        Op::TypeArray,
        Op::TypePointer,
        Op::Function,
        Op::FunctionEnd,
        Op::Label,
        Op::Label,
        Op::Branch,
        Op::BranchConditional,
        Op::Switch,
        Op::LoopMerge,
        Op::SelectionMerge,
    ];
    let all: Vec<Op> = Op::all().collect();
    let seed = rng.u64(..);
    let ops = (0..30).map(|index| {
        let pool = if index % 4 == 0 { &all } else { SPECIAL };
        *rng.choice(pool).unwrap()
    });
    Generator::module(seed, ops)
}

fn any_layout(rng: &mut Rng) -> DisassembleOptions {
    let mut options = DisassembleOptions::default();
    options.header = rng.bool();
    options.indent = rng.bool();
    options.offsets = rng.bool();
    options.comments = rng.bool();
    options.nested_indent = rng.bool();
    options.allow_unknown = rng.bool();
    options
}

fn keeping_ids() -> AssembleOptions {
    let mut options = AssembleOptions::default();
    options.preserve_numeric_ids = true;
    options
}

fn listing(words: &[u32], options: &DisassembleOptions) -> String {
    disassemble(&Binary::from_words(words).unwrap(), options).unwrap()
}

fn with_numbers(mut options: DisassembleOptions) -> DisassembleOptions {
    options.friendly_names = false;
    options
}

#[test]
fn instructions_from_the_grammar_survive() {
    let mut rng = Rng::with_seed(1);
    for round in 0..300 {
        let words = if round < 8 {
            Generator::module(round, Op::all())
        } else {
            short_module(&mut rng)
        };
        let raw = listing(&words, &with_numbers(any_layout(&mut rng)));
        assert_eq!(assemble(&raw, &keeping_ids()).as_ref(), Ok(&words), "{raw}");

        // Names change no more than numbering does, so no two ids can have got the same one.
        let friendly = listing(&words, &any_layout(&mut rng));
        let options = AssembleOptions::default();
        assert_eq!(
            assemble(&friendly, &options).unwrap(),
            assemble(&raw, &options).unwrap(),
            "{friendly}"
        );
    }
}

#[test]
fn the_printer_and_the_source_map_agree_with_the_listing() {
    let mut options = DisassembleOptions::default();
    options.header = false;
    options.indent = false;
    let listing = listing(&Generator::module(0, Op::all()), &options);
    let (words, map) = assemble_mapped(&listing, &AssembleOptions::default()).unwrap();
    let binary = Binary::from_words(words).unwrap();
    let mut printer = Printer::new(&binary);
    for (id, name) in map.names(listing.as_bytes()) {
        printer.rename(id, name);
    }
    assert_eq!(printer.id(Id::new(1).unwrap()), "%long");
    let mut line = 1;
    let mut printed = String::new();
    for inst in binary.instructions().flatten() {
        let last_word = inst.at() + inst.words().len() as u32 - 1;
        assert_eq!(
            map.locate(listing.as_bytes(), last_word).unwrap().line,
            Some(line)
        );
        let text = printer.instruction(inst) + "\n";
        line += text.lines().count() as u32;
        printed += &text;
    }
    assert_eq!(printed, listing);
}

#[test]
fn a_damaged_binary_is_shown_in_full() {
    let mut rng = Rng::with_seed(2);
    let mut broken = 0;
    let mut restored = 0;
    for _ in 0..1500 {
        let mut words = short_module(&mut rng);
        let at = rng.usize(HEADER_WORDS..words.len());
        match rng.u8(..4) {
            0 => words.truncate(at),
            1 => words[at] = [0, 1, u32::MAX][rng.usize(..3)],
            _ => words[at] ^= 1 << rng.u32(..32),
        }
        let binary = Binary::from_words(&words).unwrap();
        let mut options = any_layout(&mut rng);
        options.color = true;
        options.reorder_blocks = true;
        let verdict = disassemble_to(&binary, &options, &mut std::io::sink()).unwrap();

        let mut text = Vec::new();
        options.color = false;
        options.reorder_blocks = false;
        options.friendly_names = false;
        let plain_verdict = disassemble_to(&binary, &options, &mut text).unwrap();
        assert_eq!(plain_verdict.is_ok(), verdict.is_ok());
        broken += usize::from(verdict.is_err());
        // The assembler refuses a few things that are well formed, such as a type declared twice,
        // and a string's padding is always zeros.
        let again = assemble(&text, &keeping_ids());
        restored +=
            usize::from(again.is_ok_and(|again| again[HEADER_WORDS..] == words[HEADER_WORDS..]));
    }
    assert!(
        broken > 500 && restored > 1350,
        "{broken} were broken, and {restored} came back"
    );
}

#[test]
fn damaged_text_gets_an_error_with_a_place() {
    const SCRAPS: &[&[u8]] = &[
        b"\"",
        b"\\",
        b"!",
        b"%",
        b" = ",
        b";",
        b"\n",
        b" ",
        b"|",
        b"-",
        b"0x",
        b"(",
        b"\0",
        b"\xff",
        b" OpUnknown(",
    ];
    let mut rng = Rng::with_seed(3);
    let mut errors = 0;
    for _ in 0..60 {
        let words = short_module(&mut rng);
        let mut layout = DisassembleOptions::default();
        layout.friendly_names = rng.bool();
        let original = listing(&words, &layout).into_bytes();
        for _ in 0..20 {
            let mut text = original.clone();
            let start = rng.usize(..text.len());
            let end = if rng.u8(..8) == 0 {
                text.len()
            } else {
                text.len().min(start + rng.usize(..12))
            };
            text.splice(start..end, rng.choice(SCRAPS).unwrap().iter().copied());
            let mut options = AssembleOptions::default();
            options.preserve_numeric_ids = rng.bool();
            if let Err(error) = assemble(&text, &options) {
                assert!(
                    error.locations[0].source_line.is_some() && !error.message.contains('\n'),
                    "{error:?}"
                );
                errors += 1;
            }
        }
    }
    assert!(errors > 500, "only {errors} of the texts were refused");
}

#[test]
fn names_that_would_double_at_each_type_stay_bounded() {
    let mut writer = Writer::new(Header::new(Version::LATEST, 201));
    writer.push(Op::TypeBool, &1u32).unwrap();
    for id in 1..200u32 {
        writer.push(Op::TypeArray, &[id + 1, id, id]).unwrap();
    }
    let text = listing(&writer.finish(), &DisassembleOptions::default());
    assert!(text.len() < 8 << 20 && text.ends_with("%200 = OpTypeArray %199 %199\n"));
}
