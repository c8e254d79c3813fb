//! `NonSemantic.Shader.DebugInfo` and `OpenCL.DebugInfo.100`.
//!
//! The two sets number their instructions alike, and where one has a literal the other has a
//! constant, so one table gives the operands of both.

use spirula_ir::ExtInst;

use super::debug_positions::Sources;
use super::extended::{FIRST_EXT_OPERAND, is_number, version_of};
use super::prelude::*;

use spirula_spec::ShaderDebugInfoOp as Debug;

/// What an id operand must come from.
#[derive(Clone, Copy)]
enum Wanted {
    Anything,
    Text,
    Number,
    /// An integer constant that specialisation may change.
    Count,
    /// A size or an offset.
    Constant,
    /// An array's length.
    Length,
    Index,
    AnyType,
    /// A lexical scope.
    Lexical,
    /// One of these debug instructions.
    Of(&'static [Debug]),
    /// One of these core instructions.
    Core(&'static [Op]),
    /// What a global variable describes.
    Global,
    /// That, or `DebugInfoNone`.
    Maybe(&'static Wanted),
}

use Wanted::*;

const SOURCE: Wanted = Of(&[Debug::DebugSource]);
const BASIC: Wanted = Of(&[Debug::DebugTypeBasic]);
const COMPOSITE: Wanted = Of(&[Debug::DebugTypeComposite]);
const SIGNATURE: Wanted = Of(&[Debug::DebugTypeFunction]);
const DECLARATION: Wanted = Of(&[Debug::DebugFunctionDeclaration]);
const LOCAL: Wanted = Of(&[Debug::DebugLocalVariable]);
const EXPRESSION: Wanted = Of(&[Debug::DebugExpression]);
const INLINED: Wanted = Of(&[Debug::DebugInlinedAt]);
const MEMBER: Wanted = Of(&[
    Debug::DebugTypeMember,
    Debug::DebugFunction,
    Debug::DebugTypeInheritance,
]);
const PARAMETER: Wanted = Of(&[
    Debug::DebugTypeTemplateParameter,
    Debug::DebugTypeTemplateTemplateParameter,
]);
const VARIABLE: Wanted = Core(&[Op::Variable, Op::UntypedVariableKHR, Op::FunctionParameter]);
const FUNCTION: Wanted = Core(&[Op::Function]);

/// The operands of an instruction, literals included, and how many at the end repeat.
fn operands_of(op: Debug, opencl: bool) -> (&'static [Wanted], usize) {
    match op {
        Debug::DebugCompilationUnit => (&[Number, Number, SOURCE, Number], 0),
        Debug::DebugSource => (&[Text, Text], 0),
        Debug::DebugSourceContinued | Debug::DebugStoragePath => (&[Text], 0),
        Debug::DebugBuildIdentifier => (&[Text, Number], 0),
        Debug::DebugEntryPoint => (
            &[
                Of(&[Debug::DebugFunction]),
                Of(&[Debug::DebugCompilationUnit]),
                Text,
                Text,
            ],
            0,
        ),
        Debug::DebugTypeBasic => (&[Text, Constant, Number, Number, Number], 0),
        Debug::DebugTypePointer => (&[Maybe(&AnyType), Number, Number], 0),
        Debug::DebugTypeQualifier => (&[Maybe(&AnyType), Number], 0),
        Debug::DebugTypeArray => (&[AnyType, Length], 1),
        Debug::DebugTypeVector => (&[BASIC, Number], 0),
        Debug::DebugTypeMatrix => (&[Of(&[Debug::DebugTypeVector]), Number], 0),
        Debug::DebugTypeVectorIdEXT => (&[BASIC, Count], 0),
        Debug::DebugTypeCooperativeMatrixKHR => (&[BASIC, Count, Count, Count, Count], 0),
        Debug::DebugTypedef => (&[Text, AnyType, SOURCE, Number, Number, Lexical], 0),
        Debug::DebugTypeFunction => (&[Number, Maybe(&AnyType), Maybe(&AnyType)], 1),
        Debug::DebugTypeEnum => (
            &[
                Text,
                Maybe(&AnyType),
                SOURCE,
                Number,
                Number,
                Lexical,
                Constant,
                Number,
                Constant,
                Text,
            ],
            2,
        ),
        Debug::DebugTypeComposite => (
            &[
                Text,
                Number,
                SOURCE,
                Number,
                Number,
                Lexical,
                Text,
                Maybe(&Constant),
                Number,
                MEMBER,
            ],
            1,
        ),
        Debug::DebugTypeMember if opencl => (
            &[
                Text, AnyType, SOURCE, Number, Number, COMPOSITE, Constant, Constant, Number,
                Constant,
            ],
            0,
        ),
        Debug::DebugTypeMember => (
            &[
                Text, AnyType, SOURCE, Number, Number, Constant, Constant, Number, Constant,
            ],
            0,
        ),
        Debug::DebugTypeInheritance if opencl => {
            (&[COMPOSITE, COMPOSITE, Constant, Constant, Number], 0)
        }
        Debug::DebugTypeInheritance => (&[COMPOSITE, Constant, Constant, Number], 0),
        Debug::DebugTypeTemplate => (
            &[
                Of(&[Debug::DebugTypeComposite, Debug::DebugFunction]),
                PARAMETER,
            ],
            1,
        ),
        Debug::DebugTypeTemplateParameter => (
            &[
                Text,
                Maybe(&AnyType),
                Maybe(&Constant),
                SOURCE,
                Number,
                Number,
            ],
            0,
        ),
        Debug::DebugGlobalVariable => (
            &[
                Text,
                AnyType,
                SOURCE,
                Number,
                Number,
                Lexical,
                Text,
                Maybe(&Global),
                Number,
                Of(&[Debug::DebugTypeMember]),
            ],
            0,
        ),
        Debug::DebugLocalVariable => (
            &[
                Text, AnyType, SOURCE, Number, Number, Lexical, Number, Number,
            ],
            0,
        ),
        Debug::DebugFunctionDeclaration => (
            &[
                Text, SIGNATURE, SOURCE, Number, Number, Lexical, Text, Number,
            ],
            0,
        ),
        Debug::DebugFunction if opencl => (
            &[
                Text,
                SIGNATURE,
                SOURCE,
                Number,
                Number,
                Lexical,
                Text,
                Number,
                Number,
                Maybe(&FUNCTION),
                DECLARATION,
            ],
            0,
        ),
        Debug::DebugFunction => (
            &[
                Text,
                SIGNATURE,
                SOURCE,
                Number,
                Number,
                Lexical,
                Text,
                Number,
                Number,
                DECLARATION,
            ],
            0,
        ),
        Debug::DebugFunctionDefinition => (&[Of(&[Debug::DebugFunction]), FUNCTION], 0),
        Debug::DebugLexicalBlock => (&[SOURCE, Number, Number, Lexical, Text], 0),
        Debug::DebugScope => (&[Lexical, INLINED], 0),
        Debug::DebugInlinedAt => (&[Number, Lexical, INLINED], 0),
        Debug::DebugLine => (&[SOURCE, Number, Number, Number, Number], 0),
        Debug::DebugDeclare => (&[LOCAL, VARIABLE, EXPRESSION, Index], 1),
        Debug::DebugValue => (&[LOCAL, Anything, EXPRESSION, Index], 1),
        Debug::DebugExpression => (&[Of(&[Debug::DebugOperation])], 1),
        Debug::DebugOperation => (&[Number], 1),
        _ => (&[], 0),
    }
}

impl Wanted {
    fn fits(self, cx: &Cx<'_>, set: ExtSet, id: Id) -> bool {
        let op = cx.op_of(id);
        let ty = || cx.type_of(id);
        let extended = || cx.ext_inst(cx.def_inst(id)?);
        let debug = || {
            extended()
                .filter(|ext| ext.set == set)
                .map(|ext| Debug(ext.opcode))
        };
        let is = |wanted: &[Debug]| debug().is_some_and(|op| wanted.contains(&op));
        let variable = || is(&[Debug::DebugGlobalVariable, Debug::DebugLocalVariable]);
        match self {
            Anything => true,
            Text => op == Op::String,
            Number => is_number(cx, id),
            Count => op.is_constant() && ty().is(UINT32),
            Constant => op == Op::Constant,
            Length if variable() => extended()
                .and_then(|variable| variable.follow("Type"))
                .is_some_and(is_unsigned),
            Length if set == ExtSet::OpenClDebugInfo => {
                op == Op::Constant && ty().is(INT.bits(32 | 64)) && cx.constant_bits(id) != Some(0)
            }
            Length => op.is_constant() && ty().is(INT.bits(32 | 64)),
            Index => ty().is(INT) || variable(),
            AnyType => debug().is_some_and(|op| {
                (Debug::DebugTypeBasic.0..=Debug::DebugTypeTemplateTemplateParameter.0)
                    .contains(&op.0)
                    || (Debug::DebugTypeMatrix.0..=Debug::DebugTypeCooperativeMatrixKHR.0)
                        .contains(&op.0)
            }),
            Lexical => is(&[
                Debug::DebugCompilationUnit,
                Debug::DebugFunction,
                Debug::DebugLexicalBlock,
                Debug::DebugTypeComposite,
            ]),
            Of(wanted) => is(wanted),
            Core(wanted) => wanted.contains(&op),
            Global => op.is_constant() || cx.variable(id).is_some(),
            Maybe(wanted) => is(&[Debug::DebugInfoNone]) || wanted.fits(cx, set, id),
        }
    }

    fn describe(self) -> String {
        let name = |op: &Debug| {
            ExtSet::ShaderDebugInfo
                .instruction(op.0)
                .map_or("", |info| info.name)
        };
        match self {
            Anything | Global => "a variable or a constant".into(),
            Text => "an OpString".into(),
            Number => "an unsigned 32-bit OpConstant".into(),
            Count => "an unsigned 32-bit constant".into(),
            Constant => "an OpConstant".into(),
            Length => {
                "a 32-bit or 64-bit integer constant, or a debug variable of such an unsigned type"
                    .into()
            }
            Index => "an integer or a debug variable".into(),
            AnyType => "a debug type".into(),
            Lexical => "a lexical scope".into(),
            Of(wanted) => format!("a {}", either(wanted.iter().map(name))),
            Core(wanted) => format!("an {}", either(wanted)),
            Maybe(wanted) => format!("{} or DebugInfoNone", wanted.describe()),
        }
    }
}

/// Whether a debug type is an unsigned integer of 32 or 64 bits.
fn is_unsigned(ty: ExtInst<'_>) -> bool {
    const UNSIGNED: u32 = 6;
    ty.number("Encoding") == Some(UNSIGNED) && matches!(ty.number("Size"), Some(32 | 64))
}

pub(super) fn module(context: &Context<'_>) {
    let is_checked = |set: ExtSet| is!(set, ExtSet: ShaderDebugInfo | OpenClDebugInfo);
    let mut imports = context.views::<view::ExtInstImport<'_>>(Section::Imports);
    if !imports.any(|import| context.ext_set(import.result).is_some_and(is_checked)) {
        return;
    }
    let sources = Sources::new(context);
    super::each_instruction(context, |cx| {
        if let Some(ext) = cx.ext_inst(cx.inst).filter(|ext| is_checked(ext.set)) {
            cx.run(|cx| {
                operands(cx, ext)?;
                values(cx, ext)?;
                sources.check(cx, ext)
            });
        }
    });
}

fn operands(cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
    cx.result_type().must_be(VOID)?;
    let op = Debug(ext.opcode);
    let kinds = &cx.kinds(cx.id)[FIRST_EXT_OPERAND..];
    let (fixed, repeats) = operands_of(op, ext.set == ExtSet::OpenClDebugInfo);
    let wanted = fixed
        .iter()
        .chain(fixed[fixed.len() - repeats..].iter().cycle());
    for (index, (&word, wanted)) in ext.operands.iter().zip(wanted).enumerate() {
        let Some(id) = Id::new(word).filter(|_| kinds[index].is_id_use()) else {
            continue;
        };
        let returns_nothing =
            op == Debug::DebugTypeFunction && index == 1 && cx.op_of(id) == Op::TypeVoid;
        if !wanted.fits(cx, ext.set, id) && !returns_nothing {
            bail!(
                "debug-operand",
                "in {}, {} must be {}",
                cx.op_name(),
                cx.type_at(FIRST_EXT_OPERAND + index, id).subject(),
                wanted.describe()
            );
        }
    }
    Ok(())
}

/// What the table cannot say.
fn values(cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
    const UNION: u32 = 2;
    match Debug(ext.opcode) {
        Debug::DebugTypeVector | Debug::DebugTypeMatrix => {
            let count = ext
                .number("Component Count")
                .or(ext.number("Vector Count"))
                .unwrap_or(1);
            let most = if ext.set == ExtSet::OpenClDebugInfo && cx.has(Capability::Vector16) {
                16
            } else {
                4
            };
            ensure!(
                (1..=most).contains(&count),
                "debug-operand",
                "{} has 1 to {most} parts, not {count}",
                cx.op_name()
            );
        }
        Debug::DebugTypeEnum => {
            ensure!(
                ext.number("Size") != Some(0),
                "debug-operand",
                "an enumeration's size cannot be 0"
            )
        }
        Debug::DebugTypeInheritance => {
            let of_union = ["Child", "Parent"]
                .iter()
                .any(|name| ext.follow(name).and_then(|ty| ty.number("Tag")) == Some(UNION));
            ensure!(
                !of_union,
                "debug-operand",
                "a union has no part in inheritance"
            );
        }
        Debug::DebugTypeVectorIdEXT | Debug::DebugTypeCooperativeMatrixKHR => {
            let version = cx.ids().next().and_then(|set| version_of(cx, set));
            ensure!(
                version != Some(100),
                "extended-set",
                "{} needs version 101 of its set",
                cx.op_name()
            );
        }
        Debug::DebugFunctionDefinition => {
            let function = cx.function_of(cx.id);
            let own = function == ext.id("Definition").and_then(|id| cx.def(id));
            let first =
                cx.parent(cx.id) == function.and_then(|function| cx.blocks(function).next());
            ensure!(
                own && first,
                "debug-operand",
                "{} must be in the first block of the function that it names",
                cx.op_name()
            );
        }
        _ => {}
    }
    Ok(())
}
