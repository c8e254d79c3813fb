//! The repairs of the operands of single debug instructions.

use rustc_hash::FxHashMap;
use spirula_binary::{Encode, Id, Result};
use spirula_ir::{ExtInst, InstId, MAX_TYPE_DEPTH, Module, Place, Section};
use spirula_spec::{Capability, Op, ShaderDebugInfoOp as Debug, StorageClass};

use super::debug::{FIRST, described, is, set_operands};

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
pub struct Operands {
    /// The `DebugSource` of each file's name, and the first of all.
    sources: FxHashMap<Id, Id>,
    first_source: Option<Id>,
    /// Whether the numbers of arguments are literals in a set that has only ids.
    has_literal_arguments: bool,
}

impl Operands {
    pub fn new(module: &Module, all: &[InstId]) -> Self {
        let all = || {
            all.iter()
                .filter_map(|&inst| Some((described(module, inst)?, module.result(inst)?)))
        };
        let sources = || {
            all()
                .filter(|it| it.0.opcode == Debug::DebugSource.0)
                .filter_map(|it| Some((it.0.id("File")?, it.1)))
        };
        let is_literal = |ext: ExtInst<'_>| {
            ext.set.is_non_semantic()
                && ext
                    .id("Arg Number")
                    .is_some_and(|id| module.op_of(id) != Op::Constant)
        };
        Self {
            sources: sources().collect(),
            first_source: sources().next().map(|it| it.1),
            has_literal_arguments: all().any(|it| is_literal(it.0)),
        }
    }

    pub fn mend(&self, module: &mut Module, inst: InstId) -> Result<()> {
        let Some(ext) = described(module, inst) else {
            return Ok(());
        };
        let mut op = Debug(ext.opcode);
        let mut operands = ext.operands.to_vec();
        let has_ids = ext.set.is_non_semantic();
        let is_none = |module: &Module, word| is(module, word, Debug::DebugInfoNone);
        let is_unfilled = |&(at, _): &(usize, Filler)| is_none(module, operands[at]);
        let rows = FILLERS
            .iter()
            .filter(|row| row.0.is_none_or(|only| only == op));
        let unfilled = Vec::from_iter(
            rows.filter_map(|row| Some((ext.position(row.1)?, row.2)))
                .filter(is_unfilled),
        );
        for name in SCOPES {
            if let Some((at, target)) = ext
                .position(name)
                .zip(ext.follow(name).and_then(|it| it.id("Target")))
            {
                operands[at] = target.get();
            }
        }
        match op {
            Debug::DebugSource
                if ext
                    .string("Text")
                    .is_some_and(|it| it.starts_with("//__CSK_")) =>
            {
                operands.truncate(1)
            }
            Debug::DebugLine if has_ids && ext.number("Line Start") == Some(0) => {
                (op, operands) = (Debug::DebugNoLine, Vec::new())
            }
            Debug::DebugLine if has_ids => {
                ext.id("Source")
                    .and_then(|file| self.sources.get(&file))
                    .inspect(|id| operands[0] = id.get());
            }
            Debug::DebugLocalVariable if has_ids && self.has_literal_arguments => {
                if let Some(at) = ext.position("Arg Number") {
                    operands[at] = number(module, operands[at])?;
                }
            }
            Debug::DebugTypePointer
                if !has_ids && ext.number("Storage Class") == Some(StorageClass::Generic.0) =>
            {
                need(module, Capability::GenericPointer)?
            }
            // A method's declaration already has its class as its parent.
            Debug::DebugTypeComposite => {
                let members = operands.split_off(ext.position("Members").unwrap_or(operands.len()));
                let is_other = |word| {
                    [Debug::DebugFunctionDeclaration, Debug::DebugTypeTemplate]
                        .iter()
                        .any(|&op| is(module, word, op))
                };
                operands.extend(members.into_iter().filter(|&word| !is_other(word)));
            }
            Debug::DebugTypeVector => {
                let bases = std::iter::successors(Some(ext), |it| it.follow("Base Type"))
                    .take(MAX_TYPE_DEPTH);
                let mut bases = bases.filter_map(|it| it.id("Base Type"));
                bases
                    .find(|id| is(module, id.get(), Debug::DebugTypeBasic))
                    .inspect(|id| operands[0] = id.get());
                match (ext.number("Component Count"), has_ids) {
                    (Some(5..), true) => op = Debug::DebugTypeArray,
                    (Some(5..), false) => need(module, Capability::Vector16)?,
                    _ => {}
                }
            }
            // The counts are followed by as many lower bounds. The sets have no array of an unknown length.
            Debug::DebugTypeArray => {
                if operands.len() % 2 == 1
                    && operands.last().is_some_and(|&last| is_none(module, last))
                {
                    operands.truncate(operands.len() / 2 + 1);
                }
                for count in operands.iter_mut().skip(1) {
                    let constant = Id::new(*count)
                        .and_then(|id| module.def_inst(id))
                        .filter(|it| it.op() == Op::Constant);
                    if is_none(module, *count)
                        || constant.is_some_and(|it| it.arguments().iter().all(|&it| it == 0))
                    {
                        *count = number(module, 1)?;
                    }
                }
            }
            _ => {}
        }
        // Last operands go last, since they shorten the list.
        for (at, filler) in unfilled
            .into_iter()
            .rev()
            .filter(|_| op != Debug::DebugNoLine)
        {
            match filler {
                Filler::Nothing => operands.truncate(at),
                Filler::EmptyString => operands[at] = string(module, "")?,
                Filler::Zero => operands[at] = number(module, 0)?,
                Filler::AnySource => operands[at] = self.first_source.map_or(operands[at], Id::get),
                Filler::Void => {
                    let name = string(module, "void")?;
                    let zero = number(module, 0)?;
                    let rest = if has_ids {
                        vec![zero; 3]
                    } else {
                        vec![zero, 0]
                    };
                    operands[at] = declare(module, inst, Debug::DebugTypeBasic, (name, rest))?;
                }
            }
        }
        match module.inst(inst).words() {
            &[_, ty, result, set, old, ..] if old != op.0 => {
                module.replace(inst, Op::ExtInst, &(ty, result, set, op.0, operands))
            }
            words if words[FIRST..] != operands => set_operands(module, inst, &operands),
            _ => Ok(()),
        }
    }
}

fn need(module: &mut Module, capability: Capability) -> Result<()> {
    if module.capabilities().all(|it| it != capability) {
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
