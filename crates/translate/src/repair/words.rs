//! Repairs the debug instructions that do not fit their grammar, and so keep a module from being
//! read at all. This works on the words, before parsing.

use rustc_hash::FxHashSet;
use spirula_binary::{Binary, view};
use spirula_spec::{Capability, ExtSet, Op, ShaderDebugInfoOp as Debug, StorageClass};

use super::debug::FIRST_OPERAND;

/// A kernel's words with those instructions repaired, or `None` if it has none.
///
/// No word moves. In a module without such debug information, only the first few instructions are
/// read.
pub fn repair_words(binary: &Binary<'_>) -> Option<Vec<u32>> {
    let mut sets = FxHashSet::default();
    let mut is_kernel = false;
    let mut repaired = None;
    for inst in binary.instructions().map_while(Result::ok) {
        let mut write = |at: usize, words: &[u32]| {
            let all = repaired.get_or_insert_with(|| binary.words().to_vec());
            all[inst.at() as usize + at..][..words.len()].copy_from_slice(words);
        };
        match (inst.op(), &inst.words()[1..]) {
            (Op::Capability, &[capability]) => is_kernel |= capability == Capability::Kernel.0,
            (Op::ExtInstImport, _) => {
                let import = inst.view::<view::ExtInstImport<'_>>()?;
                if let Some(ExtSet::OpenClDebugInfo | ExtSet::DebugInfo) =
                    ExtSet::from_import(&import.name.to_str())
                {
                    sets.insert(import.result.get());
                }
            }
            (Op::MemoryModel, _) if !is_kernel || sets.is_empty() => break,
            (Op::Function, _) => break,
            (Op::ExtInst, &[ty, result, set, op, ref operands @ ..]) if sets.contains(&set) => {
                match (Debug(op), operands) {
                    // -1 stands for no storage class.
                    (Debug::DebugTypePointer, [_, u32::MAX, _]) => {
                        write(FIRST_OPERAND + 1, &[StorageClass::Function.0])
                    }
                    // This has an operand too many. Nothing reads imported entities, so it
                    // becomes `DebugInfoNone`, and `OpNoLine` pads its eight operands.
                    (Debug::DebugImportedEntity, [_, _, _, _, _, _, _, _]) => {
                        let opcode = first_word(Op::ExtInst, 5);
                        write(0, &[opcode, ty, result, set, Debug::DebugInfoNone.0]);
                        write(FIRST_OPERAND, &[first_word(Op::NoLine, 1); 8]);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    repaired
}

/// The word that starts an instruction of `length` words.
fn first_word(op: Op, length: u32) -> u32 {
    length << 16 | u32::from(op.0)
}
