//! WGSL's `discard`, which demotes an invocation to a helper, where naga would end it with
//! `OpKill`.
//!
//! naga has no statement that demotes. So each `discard` becomes a memory barrier, which WGSL never
//! gives it otherwise, and the barriers in its output are replaced. A shader in which no invocation
//! looks at another keeps `OpKill`, since nothing there can tell the two apart.
//!
//! The three steps are [`prepare`] before naga validates, [`mark`] after that, and [`demote`] on
//! its output.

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
    let callees = module.functions.iter_mut().map(|(_, function)| function);
    let entry_points = module.entry_points.iter_mut();
    callees.chain(entry_points.map(|entry| &mut entry.function))
}

/// Calls `visit` on every block inside this one, and then on this one.
fn walk(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Block(inner) => walk(inner, visit),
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
                walk(first, visit);
                walk(second, visit);
            }
            Statement::Switch { cases, .. } => {
                for case in cases {
                    walk(&mut case.body, visit);
                }
            }
            _ => {}
        }
    }
    visit(block);
}

fn discards(function: &mut Function) -> bool {
    let mut found = false;
    walk(&mut function.body, &mut |block| {
        found |= block
            .iter()
            .any(|statement| matches!(statement, Statement::Kill))
    });
    found
}

/// What a `break` in some block leaves.
#[derive(Clone, Copy, PartialEq)]
enum BreakTarget {
    /// The loop that is being asked about.
    ThisLoop,
    /// A `switch` or a loop inside it.
    Inner,
}

/// Whether a block in a loop may leave that loop, by `return` or by `break`.
fn may_leave(block: &Block, target: BreakTarget, expressions: &Arena<Expression>) -> bool {
    let inside = |block, target| may_leave(block, target, expressions);
    block.iter().any(|statement| match statement {
        Statement::Return { .. } => true,
        Statement::Break => target == BreakTarget::ThisLoop,
        Statement::Block(inner) => inside(inner, target),
        Statement::If {
            condition,
            accept,
            reject,
        } => match expressions[*condition] {
            // `while true` becomes `loop { if true {} else { break; } .. }`.
            Expression::Literal(Literal::Bool(true)) => inside(accept, target),
            Expression::Literal(Literal::Bool(false)) => inside(reject, target),
            _ => inside(accept, target) || inside(reject, target),
        },
        Statement::Switch { cases, .. } => cases
            .iter()
            .any(|case| inside(&case.body, BreakTarget::Inner)),
        Statement::Loop { body, .. } => inside(body, BreakTarget::Inner),
        _ => false,
    })
}

/// Readies a module, before it is validated, for invocations that go on after `discard`. Returns
/// whether any must.
pub(super) fn prepare(module: &mut Module) -> bool {
    let looks_at_neighbours = functions(module).any(|function| {
        let mut expressions = function.expressions.iter();
        expressions.any(|(_, expression)| needs_helpers(expression))
    });
    if !looks_at_neighbours || !functions(module).any(discards) {
        return false;
    }
    let ty = naga::Type {
        name: None,
        inner: naga::TypeInner::Scalar(naga::Scalar::BOOL),
    };
    let discarded = GlobalVariable {
        name: None,
        space: naga::AddressSpace::Private,
        binding: None,
        ty: module.types.insert(ty, Span::UNDEFINED),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    let discarded = module.global_variables.append(discarded, Span::UNDEFINED);
    for function in functions(module) {
        prepare_function(function, discarded);
    }
    true
}

/// A helper would never leave a loop that only `discard` ends. So `discard` sets the variable
/// `discarded`, and each turn of such a loop starts by ending the invocations that have set it.
fn prepare_function(function: &mut Function, discarded: Handle<GlobalVariable>) {
    // naga lets `discard` stand for a function's last `return`, which a helper still needs.
    let needs_return =
        discards(function) && !matches!(function.body.last(), Some(Statement::Return { .. }));
    let expressions = &mut function.expressions;
    walk(&mut function.body, &mut |block| {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            match &mut statement {
                Statement::Kill => {
                    let pointer = append(expressions, Expression::GlobalVariable(discarded));
                    let value = append(expressions, Expression::Literal(Literal::Bool(true)));
                    block.push(Statement::Store { pointer, value }, span);
                }
                Statement::Loop {
                    body,
                    break_if: None,
                    ..
                } if !may_leave(body, BreakTarget::ThisLoop, expressions) => {
                    body.splice(..0, kill_if_set(discarded, expressions));
                }
                _ => {}
            }
            block.push(statement, span);
        }
    });
    if needs_return {
        let result = function.result.as_ref();
        let value = result.map(|result| append(expressions, Expression::ZeroValue(result.ty)));
        function
            .body
            .push(Statement::Return { value }, Span::UNDEFINED);
    }
}

fn append(expressions: &mut Arena<Expression>, expression: Expression) -> Handle<Expression> {
    expressions.append(expression, Span::UNDEFINED)
}

/// `if discarded { kill }`. This `Kill` has no span, by which [`mark`] knows to leave it.
fn kill_if_set(discarded: Handle<GlobalVariable>, expressions: &mut Arena<Expression>) -> Block {
    let pointer = append(expressions, Expression::GlobalVariable(discarded));
    let condition = append(expressions, Expression::Load { pointer });
    Block::from_vec(vec![
        Statement::Emit(naga::Range::new_from_bounds(condition, condition)),
        Statement::If {
            condition,
            accept: Block::from_vec(vec![Statement::Kill]),
            reject: Block::new(),
        },
    ])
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
    // Before SPIR-V 1.6 demotion is an extension, which is declared after the capabilities.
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
