//! WGSL's `discard`, which demotes an invocation to a helper, where naga would end it with `OpKill`.
//!
//! naga has no statement that demotes. So each `discard` becomes a memory barrier, which WGSL never gives it otherwise,
//! and the barriers in its output are replaced. A shader in which no invocation looks at another keeps `OpKill`, since
//! nothing there can tell the two apart.

use naga::{
    Arena, Block, Expression, Function, GlobalVariable, Handle, Literal, Module, SampleLevel, Span,
    Statement,
};
use spirula_binary::{Binary, Result, Writer};
use spirula_spec::{Capability, Op, Version};

/// Whether an expression's value depends on other invocations.
fn needs_helpers(expression: &Expression) -> bool {
    matches!(
        expression,
        Expression::Derivative { .. }
            | Expression::ImageSample {
                level: SampleLevel::Auto | SampleLevel::Bias(_),
                ..
            }
            | Expression::SubgroupBallotResult
            | Expression::SubgroupOperationResult { .. }
    )
}

fn functions(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    module
        .functions
        .iter_mut()
        .map(|it| it.1)
        .chain(module.entry_points.iter_mut().map(|it| &mut it.function))
}

/// Shows `each` every block in this one, and then this one.
fn walk(block: &mut Block, each: &mut impl FnMut(&mut Block)) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Block(inner) => walk(inner, each),
            Statement::If {
                accept: first,
                reject: second,
                ..
            }
            | Statement::Loop {
                body: first,
                continuing: second,
                ..
            } => {
                [first, second]
                    .into_iter()
                    .for_each(|inner| walk(inner, each));
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().for_each(|case| walk(&mut case.body, each))
            }
            _ => {}
        }
    }
    each(block);
}

fn discards(function: &mut Function) -> bool {
    let mut found = false;
    walk(&mut function.body, &mut |block| {
        found |= block.iter().any(|it| matches!(it, Statement::Kill))
    });
    found
}

/// Whether a block may return; or break, if that `counts`.
fn leaves(block: &Block, counts: bool, expressions: &Arena<Expression>) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Return { .. } => true,
        Statement::Break => counts,
        Statement::Block(inner) => leaves(inner, counts, expressions),
        Statement::If {
            condition,
            accept,
            reject,
        } => [(accept, false), (reject, true)]
            .iter()
            .any(|&(inner, never)| {
                expressions[*condition] != Expression::Literal(Literal::Bool(never))
                    && leaves(inner, counts, expressions)
            }),
        Statement::Switch { cases, .. } => cases
            .iter()
            .any(|case| leaves(&case.body, false, expressions)),
        Statement::Loop { body, .. } => leaves(body, false, expressions),
        _ => false,
    })
}

/// Readies a module, before it is validated, for invocations that go on after `discard`. Returns whether any must.
pub(super) fn prepare(module: &mut Module) -> bool {
    let looks =
        functions(module).any(|function| function.expressions.iter().any(|it| needs_helpers(it.1)));
    if !looks || !functions(module).any(discards) {
        return false;
    }
    let ty = naga::Type {
        name: None,
        inner: naga::TypeInner::Scalar(naga::Scalar::BOOL),
    };
    let flag = GlobalVariable {
        name: None,
        space: naga::AddressSpace::Private,
        binding: None,
        ty: module.types.insert(ty, Span::UNDEFINED),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    let flag = module.global_variables.append(flag, Span::UNDEFINED);
    functions(module).for_each(|function| prepare_function(function, flag));
    true
}

/// A helper would never leave a loop that only `discard` ends. So `discard` sets `flag`, and each turn of such a loop
/// starts by ending the invocations that have it, with a `Kill` that has no span.
fn prepare_function(function: &mut Function, flag: Handle<GlobalVariable>) {
    let may_run_on =
        discards(function) && !matches!(function.body.last(), Some(Statement::Return { .. }));
    let Function {
        body,
        expressions,
        result,
        ..
    } = function;
    let add =
        |expressions: &mut Arena<_>, expression| expressions.append(expression, Span::UNDEFINED);
    walk(body, &mut |block| {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            match &mut statement {
                Statement::Kill => {
                    let pointer = add(expressions, Expression::GlobalVariable(flag));
                    let value = add(expressions, Expression::Literal(Literal::Bool(true)));
                    block.push(Statement::Store { pointer, value }, span);
                }
                Statement::Loop {
                    body,
                    break_if: None,
                    ..
                } if !leaves(body, true, expressions) => {
                    let pointer = add(expressions, Expression::GlobalVariable(flag));
                    let condition = add(expressions, Expression::Load { pointer });
                    let load = Statement::Emit(naga::Range::new_from_bounds(condition, condition));
                    let accept = Block::from_vec(vec![Statement::Kill]);
                    let reject = Block::new();
                    body.splice(
                        ..0,
                        Block::from_vec(vec![
                            load,
                            Statement::If {
                                condition,
                                accept,
                                reject,
                            },
                        ]),
                    );
                }
                _ => {}
            }
            block.push(statement, span);
        }
    });
    // naga lets `discard` stand for a function's last `return`.
    if may_run_on {
        let value = result
            .as_ref()
            .map(|result| add(expressions, Expression::ZeroValue(result.ty)));
        body.push(Statement::Return { value }, Span::UNDEFINED);
    }
}

/// Turns each `discard` of a prepared and validated module into a barrier.
pub(super) fn mark(module: &mut Module) {
    for function in functions(module) {
        walk(&mut function.body, &mut |block| {
            for (statement, span) in block.span_iter_mut() {
                if matches!(statement, Statement::Kill)
                    && span.is_some_and(|span| span.is_defined())
                {
                    *statement = Statement::MemoryBarrier(naga::Barrier::STORAGE);
                }
            }
        });
    }
}

/// Turns the barriers in the words of a marked module into demotions.
pub(super) fn demote(words: Vec<u32>) -> Result<Vec<u32>> {
    let binary = Binary::from_words(words)?;
    let mut writer = Writer::new(binary.header());
    let mut extension = (binary.header().version() < Version::new(1, 6))
        .then_some("SPV_EXT_demote_to_helper_invocation");
    writer.push(Op::Capability, &Capability::DemoteToHelperInvocation)?;
    for inst in binary.instructions() {
        let inst = inst?;
        if let Some(name) = extension.take_if(|_| inst.op() != Op::Capability) {
            writer.push(Op::Extension, &name)?;
        }
        match inst.op() {
            Op::MemoryBarrier => writer.push(Op::DemoteToHelperInvocation, &())?,
            op => writer.push(op, &&inst.words()[1..])?,
        }
    }
    Ok(writer.finish())
}
