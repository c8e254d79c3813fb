//! Repairs the operands of single debug instructions.
//!
//! The OpenCL set has literal numbers where the non-semantic set has the ids of constants, so some
//! repairs depend on the set.

use rustc_hash::FxHashMap;
use spirula_binary::{Encode, Id, Result};
use spirula_ir::{ExtInst, InstId, MAX_TYPE_DEPTH, Module, Place, Section};
use spirula_spec::{Capability, Op, ShaderDebugInfoOp as Debug, StorageClass};

use super::debug::{FIRST_OPERAND, debug_inst, is_debug_op, set_operands};

/// What takes the place of a `DebugInfoNone` that the set does not allow.
#[derive(Clone, Copy)]
enum Filler {
    /// The operand is the last, and optional.
    Nothing,
    EmptyString,
    Zero,
    AnySource,
    Void,
}

/// The instruction, if only one is meant; the operand; and what it gets.
const FILLERS: [(Option<Debug>, &str, Filler); 10] = [
    (Some(Debug::DebugFunction), "Declaration", Filler::Nothing),
    (
        Some(Debug::DebugGlobalVariable),
        "Static Member Declaration",
        Filler::Nothing,
    ),
    (Some(Debug::DebugTypeBasic), "Flags", Filler::Zero),
    (Some(Debug::DebugTypeBasic), "Size", Filler::Zero),
    (Some(Debug::DebugTypedef), "Base Type", Filler::Void),
    (Some(Debug::DebugTypeMember), "Type", Filler::Void),
    (Some(Debug::DebugLocalVariable), "Type", Filler::Void),
    (Some(Debug::DebugGlobalVariable), "Type", Filler::Void),
    (None, "Linkage Name", Filler::EmptyString),
    (None, "Source", Filler::AnySource),
];

/// The operands that may name a template in place of what it is an instance of.
const SCOPES: [&str; 4] = ["Parent", "Child", "Scope", "Function"];

/// What the repairs need to know of the whole module.
pub struct OperandRepairs {
    /// The `DebugSource` of each file's name, and the first of all.
    sources: FxHashMap<Id, Id>,
    first_source: Option<Id>,
    /// Whether the numbers of arguments are literals in a set that has only ids.
    has_literal_arguments: bool,
}

impl OperandRepairs {
    /// Surveys `insts`, the module's debug instructions.
    pub fn new(module: &Module, insts: &[InstId]) -> Self {
        let mut repairs = Self {
            sources: FxHashMap::default(),
            first_source: None,
            has_literal_arguments: false,
        };
        for &inst in insts {
            let Some((ext, result)) = debug_inst(module, inst).zip(module.result(inst)) else {
                continue;
            };
            if ext.opcode == Debug::DebugSource.0
                && let Some(file) = ext.id("File")
            {
                repairs.sources.insert(file, result);
                repairs.first_source.get_or_insert(result);
            }
            repairs.has_literal_arguments |= ext.set.is_non_semantic()
                && ext
                    .id("Arg Number")
                    .is_some_and(|id| module.op_of(id) != Op::Constant);
        }
        repairs
    }

    pub fn repair(&self, module: &mut Module, inst: InstId) -> Result<()> {
        let Some(ext) = debug_inst(module, inst) else {
            return Ok(());
        };
        let mut op = Debug(ext.opcode);
        let mut operands = ext.operands.to_vec();
        let is_non_semantic = ext.set.is_non_semantic();
        let mut gaps = gaps(module, ext);
        for name in SCOPES {
            let target = ext.follow(name).and_then(|template| template.id("Target"));
            if let Some((at, target)) = ext.position(name).zip(target) {
                operands[at] = target.get();
            }
        }
        match op {
            // A checksum stands where the source text should.
            Debug::DebugSource
                if ext
                    .string("Text")
                    .is_some_and(|text| text.starts_with("//__CSK_")) =>
            {
                operands.truncate(1);
            }
            Debug::DebugLine if is_non_semantic && ext.number("Line Start") == Some(0) => {
                op = Debug::DebugNoLine;
                operands.clear();
                gaps.clear();
            }
            // The file's name stands where its `DebugSource` should.
            Debug::DebugLine if is_non_semantic => {
                if let Some(source) = ext.id("Source").and_then(|file| self.sources.get(&file)) {
                    operands[0] = source.get();
                }
            }
            Debug::DebugLocalVariable if is_non_semantic && self.has_literal_arguments => {
                if let Some(at) = ext.position("Arg Number") {
                    operands[at] = number(module, operands[at])?;
                }
            }
            Debug::DebugTypePointer
                if !is_non_semantic
                    && ext.number("Storage Class") == Some(StorageClass::Generic.0) =>
            {
                need(module, Capability::GenericPointer)?;
            }
            // Methods are dropped from the members. Each already has its class as its parent.
            Debug::DebugTypeComposite => {
                let members = operands.split_off(ext.position("Members").unwrap_or(operands.len()));
                let is_method = |word| {
                    is_debug_op(module, word, Debug::DebugFunctionDeclaration)
                        || is_debug_op(module, word, Debug::DebugTypeTemplate)
                };
                operands.extend(members.into_iter().filter(|&word| !is_method(word)));
            }
            // The components must be of a basic type, not of a typedef of one.
            Debug::DebugTypeVector => {
                let basic = std::iter::successors(Some(ext), |ty| ty.follow("Base Type"))
                    .take(MAX_TYPE_DEPTH)
                    .filter_map(|ty| ty.id("Base Type"))
                    .find(|id| is_debug_op(module, id.get(), Debug::DebugTypeBasic));
                if let Some(basic) = basic {
                    operands[0] = basic.get();
                }
                match ext.number("Component Count") {
                    Some(5..) if is_non_semantic => op = Debug::DebugTypeArray,
                    Some(5..) => need(module, Capability::Vector16)?,
                    _ => {}
                }
            }
            Debug::DebugTypeArray => repair_counts(module, &mut operands)?,
            _ => {}
        }
        // Optional operands are first in `FILLERS` and go last here, since they shorten the list.
        for Gap { at, filler } in gaps.into_iter().rev() {
            match filler {
                Filler::Nothing => operands.truncate(at),
                Filler::EmptyString => operands[at] = string(module, "")?,
                Filler::Zero => operands[at] = number(module, 0)?,
                Filler::AnySource => operands[at] = self.first_source.map_or(operands[at], Id::get),
                Filler::Void => {
                    let name = string(module, "void")?;
                    let zero = number(module, 0)?;
                    // The size and the encoding, and in the non-semantic set the flags.
                    let rest = if is_non_semantic {
                        vec![zero; 3]
                    } else {
                        vec![zero, 0]
                    };
                    operands[at] = declare(module, inst, Debug::DebugTypeBasic, (name, rest))?;
                }
            }
        }
        match module.inst(inst).words() {
            &[_, ty, result, set, old_op, ..] if old_op != op.0 => {
                module.replace(inst, Op::ExtInst, &(ty, result, set, op.0, operands))
            }
            words if words[FIRST_OPERAND..] != operands => set_operands(module, inst, &operands),
            _ => Ok(()),
        }
    }
}

/// An operand that is `DebugInfoNone` where the set does not allow that.
struct Gap {
    at: usize,
    filler: Filler,
}

fn gaps(module: &Module, ext: ExtInst<'_>) -> Vec<Gap> {
    FILLERS
        .into_iter()
        .filter(|(only, ..)| only.is_none_or(|op| op.0 == ext.opcode))
        .filter_map(|(_, name, filler)| {
            Some(Gap {
                at: ext.position(name)?,
                filler,
            })
        })
        .filter(|gap| is_debug_op(module, ext.operands[gap.at], Debug::DebugInfoNone))
        .collect()
}

/// Drops the lower bounds that follow an array's counts, and makes each unknown count 1, since the
/// sets have no array of an unknown length.
fn repair_counts(module: &mut Module, operands: &mut Vec<u32>) -> Result<()> {
    let is_none = |module: &Module, word| is_debug_op(module, word, Debug::DebugInfoNone);
    if operands.len() % 2 == 1 && operands.last().is_some_and(|&last| is_none(module, last)) {
        operands.truncate(operands.len() / 2 + 1);
    }
    for count in operands.iter_mut().skip(1) {
        let is_zero = Id::new(*count)
            .and_then(|id| module.def_inst(id))
            .filter(|definition| definition.op() == Op::Constant)
            .is_some_and(|constant| constant.arguments().iter().all(|&word| word == 0));
        if is_zero || is_none(module, *count) {
            *count = number(module, 1)?;
        }
    }
    Ok(())
}

fn need(module: &mut Module, capability: Capability) -> Result<()> {
    if module.capabilities().all(|declared| declared != capability) {
        module.insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            &capability,
        )?;
    }
    Ok(())
}

fn number(module: &mut Module, value: u32) -> Result<u32> {
    let ty = module.intern(Op::TypeInt, None, (32, 0))?.as_type();
    Ok(module.intern(Op::Constant, Some(ty), value)?.get())
}

fn string(module: &mut Module, text: &str) -> Result<u32> {
    let id = module.new_id()?;
    module.insert(Place::Section(Section::Sources), Op::String, &(id, text))?;
    Ok(id.get())
}

/// Adds a declaration in the set of `like`.
fn declare(module: &mut Module, like: InstId, op: Debug, operands: impl Encode) -> Result<u32> {
    let id = module.new_id()?;
    let words = module.inst(like).words();
    let start = (words[1], id, words[3], op.0);
    module.insert(
        Place::Section(Section::Globals),
        Op::ExtInst,
        &(start, operands),
    )?;
    Ok(id.get())
}
