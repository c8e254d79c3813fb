//! Functions, their parameters, calls and returns.

use spirula_ir::Decorated;

use super::composites::logically_match;
use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Function => function(cx, cx.view()),
        Op::FunctionCall => call(cx, cx.view()),
        Op::Return | Op::ReturnValue => returned(cx),
        Op::Kill
        | Op::TerminateInvocation
        | Op::DemoteToHelperInvocation
        | Op::IsHelperInvocationEXT => cx.only_in(&[ExecutionModel::Fragment], cx.op),
        Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {
            cx.only_in(&[ExecutionModel::Fragment], cx.op)?;
            let locks = list!(ExecutionMode: PixelInterlockOrderedEXT PixelInterlockUnorderedEXT SampleInterlockOrderedEXT
                SampleInterlockUnorderedEXT ShadingRateInterlockOrderedEXT ShadingRateInterlockUnorderedEXT);
            cx.never_from("needs an interlock execution mode", |entry| {
                !entry.modes.iter().any(|(mode, _)| locks.contains(mode))
            })
        }
        _ => cx.no_rule(),
    }
}

/// A return gives a value of its function's type, or none if that is void.
fn returned(cx: &Cx<'_>) -> Result<()> {
    let Some(index) = cx.function else {
        return Ok(());
    };
    let function = cx.module.inst(cx.calls.functions[index as usize]);
    let Some(ty) = function.result_type() else {
        return Ok(());
    };
    let expected = cx.the_type(ty);
    let found = match cx.ids().next().map(|value| cx.type_of(value)) {
        Some(found) if found == expected => return Ok(()),
        None if expected.is(VOID) => return Ok(()),
        Some(found) => found.to_string(),
        None => "nothing".to_owned(),
    };
    let error = error!(
        "return-type",
        "the function returns {expected}, but {} gives {found}", cx.op
    );
    Err(error.related(function, "the function"))
}

fn function(cx: &Cx<'_>, function: view::Function) -> Result<()> {
    let ty: view::TypeFunction<'_> = cx.the_type(function.function_type).must_view()?;
    cx.result_type().must_equal(cx.the_type(ty.return_type))?;
    let expected = ty.parameter_types.words().len();
    let found = cx.parameters(cx.id).count();
    // Parameters may be left out where nothing passes any.
    ensure!(
        found <= expected,
        "operand-count",
        "the function has {found} parameters, but its type has {expected}"
    );
    for (parameter, ty) in cx.parameters(cx.id).zip(ty.parameter_types) {
        cx.check(parameter, |cx| {
            cx.result_type().must_equal(cx.the_type(ty)).map(drop)
        });
    }
    Ok(())
}

fn call(cx: &Cx<'_>, call: view::FunctionCall<'_>) -> Result<()> {
    let Some(callee) = cx.def_view::<view::Function>(call.function) else {
        bail!(
            "id-kind",
            "in OpFunctionCall, {} must be a function",
            cx.describe_operand(call.function)
        );
    };
    let Some(ty) = cx.def_view::<view::TypeFunction<'_>>(callee.function_type.id()) else {
        return Ok(());
    };
    cx.result_type().must_equal(cx.the_type(ty.return_type))?;
    let expected = ty.parameter_types.words().len();
    let found = call.arguments.words().len();
    ensure!(
        expected == found,
        "operand-count",
        "{} takes {expected} arguments, but gets {found}",
        call.function
    );
    let declared = cx
        .def(call.function)
        .map_or(0, |function| cx.parameters(function).take(found).count());
    ensure!(
        declared >= found,
        "operand-count",
        "{} declares {declared} of its {found} parameters",
        call.function
    );
    for (index, (id, parameter)) in call.arguments.zip(ty.parameter_types).enumerate() {
        let argument = cx.type_of(id);
        let parameter = cx.the_type(parameter);
        ensure!(
            argument == parameter || legalisation_will_fit(cx, argument, parameter),
            "operand-type",
            "argument {index} of {} must be {parameter}, but {id} is {argument}",
            call.function
        );
        if let Some(class) = argument.class().filter(|&class| cx.is_logical(class)) {
            pointer_argument(cx, id, class)?;
        }
    }
    Ok(())
}

/// Whether an argument is a pointer that differs from its parameter only as an HLSL compiler's may,
/// in a module that is still to be legalised.
fn legalisation_will_fit(cx: &Cx<'_>, argument: Typed<'_>, parameter: Typed<'_>) -> bool {
    let decorations = |ty: Typed<'_>| ty.ty.into_iter().flat_map(|ty| cx.decorations(ty.id()));
    let argument_has = |wanted: Decorated<'_>| {
        decorations(argument)
            .any(|own| own.decoration == wanted.decoration && own.parameters == wanted.parameters)
    };
    cx.options.before_hlsl_legalization
        && decorations(parameter).all(argument_has)
        && logically_match(cx, argument.pointee(), parameter.pointee(), |_, _| true)
}

/// A logical pointer is passed only into some storage classes, and mostly as a whole variable.
fn pointer_argument(cx: &Cx<'_>, id: Id, class: StorageClass) -> Result<()> {
    let may_be_part = match class {
        _ if cx.addressing != AddressingModel::Logical => true,
        StorageClass::UniformConstant => true,
        StorageClass::Workgroup => cx.has(Capability::VariablePointers),
        StorageClass::StorageBuffer => {
            return cx.needs(
                &[Capability::VariablePointersStorageBuffer],
                "passing a pointer into StorageBuffer",
            );
        }
        _ if is!(class, StorageClass: Function | Private | AtomicCounter | TileImageEXT) => false,
        _ => bail!(
            "logical-pointer",
            "{id} points into {class}, and so cannot be passed to a function"
        ),
    };
    let is_whole = is!(cx.op_of(id), Op: Variable | UntypedVariableKHR | FunctionParameter);
    ensure!(
        is_whole || may_be_part,
        "logical-pointer",
        "the pointer argument {id} must be a variable or a parameter"
    );
    Ok(())
}

/// Vulkan forbids recursion. A depth-first search finds it: when the search leaves a function, a
/// callee that it has not yet left is one of that function's own callers.
pub(super) fn module(context: &Context<'_>) {
    if !context.is_vulkan() {
        return;
    }
    let calls = &context.calls;
    // One more node calls every entry point, so that one search covers them all.
    let root = calls.functions.len() as u32;
    let root_edges = calls
        .entry_points
        .iter()
        .filter_map(|entry| Some((root, calls.index(entry.function)?)));
    let graph = spirula_ir::Graph::new(root as usize + 1, calls.graph.edges().chain(root_edges));
    let mut has_left = vec![false; root as usize + 1];
    let leave = |caller: u32| {
        let mut callees = graph.successors(caller).iter();
        if let Some(&callee) = callees.find(|&&callee| !has_left[callee as usize]) {
            report_recursion(context, caller, callee);
        }
        has_left[caller as usize] = true;
    };
    graph.search(root, |_, _| {}, leave);
}

/// Puts the error on the first call of `callee` in `caller`.
fn report_recursion(context: &Context<'_>, caller: u32, callee: u32) {
    let functions = &context.calls.functions;
    let callee = context.inst(functions[callee as usize]).result();
    let calls_callee = |&inst: &InstId| {
        let call = context.inst(inst).view::<view::FunctionCall<'_>>();
        call.map(|call| call.function) == callee
    };
    if let Some(call) = context
        .subtree(functions[caller as usize])
        .find(calls_callee)
    {
        let error = error!(
            "recursion" / "None-04634",
            "this call is recursive, which Vulkan forbids"
        );
        context.at(call).fail(error);
    }
}
