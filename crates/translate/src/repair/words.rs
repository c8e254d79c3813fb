//! The repairs of debug instructions that do not fit their grammar, and so keep a module from being read at all.

use rustc_hash::FxHashSet;
use spirula_binary::{Binary, view};
use spirula_spec::{Capability, ExtSet, Op, ShaderDebugInfoOp as Debug, StorageClass};

use super::debug::FIRST;

/// A kernel's words with those instructions mended, if it has any. No word moves, and of a module without such debug
/// information only the first few instructions are looked at.
pub fn mend_words(binary: &Binary<'_>) -> Option<Vec<u32>> {
    let mut sets = FxHashSet::default();
    let mut is_kernel = false;
    let mut mended = None;
    for inst in binary.instructions().map_while(Result::ok) {
        let mut write = |at: usize, words: &[u32]| {
            let all = mended.get_or_insert_with(|| binary.words().to_vec());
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
                        write(FIRST + 1, &[StorageClass::Function.0])
                    }
                    // An operand too many. Nothing reads imports, so this becomes nothing, and padding.
                    (Debug::DebugImportedEntity, [_, _, _, _, _, _, _, _]) => {
                        write(
                            0,
                            &[
                                5 << 16 | u32::from(Op::ExtInst.0),
                                ty,
                                result,
                                set,
                                Debug::DebugInfoNone.0,
                            ],
                        );
                        write(FIRST, &[1 << 16 | u32::from(Op::NoLine.0); 8]);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    mended
}
