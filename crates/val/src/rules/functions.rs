//! Functions, their parameters, calls and returns.

use spirula_ir::Decorated;

use super::composites::logically_match;
use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Function => function(cx, cx.view()),
        Op::FunctionCall => call(cx, cx.view()),
        Op::Return | Op::ReturnValue => {
            let function = cx
                .function
                .map(|function| cx.module.inst(cx.calls.functions[function as usize]));
            let Some((function, ty)) = function.and_then(|it| Some((it, it.result_type()?))) else {
                return Ok(());
            };
            let expected = cx.the_type(ty);
            let found = cx.ids().next().map(|value| cx.type_of(value));
            if found.map_or(expected.is(VOID), |found| found == expected) {
                return Ok(());
            }
            let found = found.map_or("nothing".into(), |found| found.to_string());
            Err(error!(
                "return-type",
                "the function returns {expected}, but {} gives {found}", cx.op
            )
            .related(function, "the function"))
        }
        Op::Kill
        | Op::TerminateInvocation
        | Op::DemoteToHelperInvocation
        | Op::IsHelperInvocationEXT => cx.only_in(&[ExecutionModel::Fragment], cx.op),
        Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {
            cx.only_in(&[ExecutionModel::Fragment], cx.op)?;
            let locks = list!(ExecutionMode: PixelInterlockOrderedEXT PixelInterlockUnorderedEXT SampleInterlockOrderedEXT
                SampleInterlockUnorderedEXT ShadingRateInterlockOrderedEXT ShadingRateInterlockUnorderedEXT);
            cx.never_from("needs an interlock execution mode", |entry| {
                !entry.modes.iter().any(|it| locks.contains(&it.0))
            })
        }
        _ => cx.no_rule(),
    }
}

fn function(cx: &Cx<'_>, it: view::Function) -> Result<()> {
    let ty: view::TypeFunction<'_> = cx.the_type(it.function_type).must_view()?;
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

fn call(cx: &Cx<'_>, it: view::FunctionCall<'_>) -> Result<()> {
    let Some(callee) = cx.def_view::<view::Function>(it.function) else {
        bail!(
            "id-kind",
            "in OpFunctionCall, {} must be a function",
            cx.label(it.function)
        );
    };
    let Some(ty) = cx.def_view::<view::TypeFunction<'_>>(callee.function_type.id()) else {
        return Ok(());
    };
    cx.result_type().must_equal(cx.the_type(ty.return_type))?;
    let expected = ty.parameter_types.words().len();
    let found = it.arguments.words().len();
    ensure!(
        expected == found,
        "operand-count",
        "{} takes {expected} arguments, but gets {found}",
        it.function
    );
    let declared = cx
        .def(it.function)
        .map_or(0, |function| cx.parameters(function).take(found).count());
    ensure!(
        declared >= found,
        "operand-count",
        "{} declares {declared} of its {found} parameters",
        it.function
    );
    for (index, (id, parameter)) in it.arguments.zip(ty.parameter_types).enumerate() {
        let argument = cx.type_of(id);
        let parameter = cx.the_type(parameter);
        let will_be_mended = || {
            let decorations =
                |ty: Typed<'_>| ty.ty.into_iter().flat_map(|ty| cx.decorations(ty.id()));
            let is_given = |it: Decorated<'_>| {
                decorations(argument)
                    .any(|own| (own.decoration, own.parameters) == (it.decoration, it.parameters))
            };
            decorations(parameter).all(is_given)
                && logically_match(cx, argument.pointee(), parameter.pointee(), |_, _| true)
        };
        ensure!(
            argument == parameter || cx.options.before_hlsl_legalization && will_be_mended(),
            "operand-type",
            "argument {index} of {} must be {parameter}, but {id} is {argument}",
            it.function
        );
        if let Some(class) = argument.class().filter(|&class| cx.is_logical(class)) {
            pointer_argument(cx, id, class)?;
        }
    }
    Ok(())
}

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

/// Vulkan forbids recursion. In a depth-first search a call closes a cycle just when it leads to a function still open.
pub(super) fn module(context: &Context<'_>) {
    let calls = &context.calls;
    if !context.is_vulkan() {
        return;
    }
    let root = calls.functions.len() as u32;
    let entries = calls
        .entry_points
        .iter()
        .filter_map(|entry| Some((root, calls.index(entry.function)?)));
    let graph = spirula_ir::Graph::new(root as usize + 1, calls.graph.edges().chain(entries));
    let mut is_done = vec![false; root as usize + 1];
    let leave = |caller: u32| {
        if let Some(&callee) = graph
            .successors(caller)
            .iter()
            .find(|&&callee| !is_done[callee as usize])
        {
            let callee = context.inst(calls.functions[callee as usize]).result();
            let is_call = |&inst: &InstId| {
                context
                    .inst(inst)
                    .view()
                    .map(|it: view::FunctionCall<'_>| it.function)
                    == callee
            };
            for call in context
                .subtree(calls.functions[caller as usize])
                .filter(is_call)
                .take(1)
            {
                context.check(call, |_| {
                    bail!(
                        "recursion" / "None-04634",
                        "this call is recursive, which Vulkan forbids"
                    )
                });
            }
        }
        is_done[caller as usize] = true;
    };
    graph.search(root, |_, _| {}, leave);
}
