//! Data graphs: their types, their entry points, the order inside a definition, and their debug
//! information.

use spirula_ir::ExtInst;

use super::prelude::*;

/// The definition that is being read.
struct OpenGraph {
    graph: InstId,
    /// The last instruction that had a meaning.
    previous: Op,
    /// For each input and output, by opcode and index: the elements that are taken, or `None` for
    /// the whole.
    ports: FxHashMap<(Op, u64), FxHashSet<Option<u64>>>,
}

pub(super) fn module(context: &Context<'_>) {
    if !context.has(Capability::GraphARM) {
        return;
    }
    let mut open = None::<OpenGraph>;
    let mut owners = FxHashMap::default();
    let mut constants = FxHashSet::default();
    let mut names = FxHashSet::default();
    super::each_instruction(context, |cx| {
        owners.extend(open.as_ref().map(|open| (cx.id, open.graph)));
        cx.run(|cx| order(cx, &mut open));
        cx.run(|cx| match cx.op {
            Op::TypeGraphARM => graph_type(cx, cx.view()),
            Op::GraphConstantARM => {
                let number = cx.view::<view::GraphConstantARM>().graph_constant_id;
                ensure!(
                    constants.insert(number),
                    "graph",
                    "two graph constants have the number {number}"
                );
                Ok(())
            }
            Op::GraphEntryPointARM => {
                let name = cx
                    .view::<view::GraphEntryPointARM<'_>>()
                    .name
                    .to_str()
                    .into_owned();
                ensure!(
                    names.insert(name.clone()),
                    "graph",
                    "two graph entry points are called {name:?}"
                );
                entry_point(cx, cx.view())
            }
            Op::GraphInputARM | Op::GraphSetOutputARM => {
                open.as_mut().map_or(Ok(()), |open| port(cx, open))
            }
            _ => cx
                .ext_inst(cx.inst)
                .filter(|ext| ext.set == ExtSet::GraphDebugInfo)
                .map_or(Ok(()), |ext| debug(cx, ext, &owners)),
        });
    });
    if let Some(open) = open {
        context.check(open.graph, |_| {
            bail!("graph-layout", "the module ends inside this graph")
        });
    }
    if names.is_empty() && !context.has(Capability::Linkage) {
        context.report(error!(
            "graph",
            "the module declares GraphARM, but has no OpGraphEntryPointARM"
        ));
    }
}

/// A definition is its inputs, then operations, then at least one output.
fn order(cx: &Cx<'_>, open: &mut Option<OpenGraph>) -> Result<()> {
    let op = cx.op;
    if cx.is_marker(cx.id)
        || cx
            .ext_inst(cx.inst)
            .is_some_and(|ext| ext.set.is_non_semantic())
    {
        return Ok(());
    }
    let previous = open
        .as_mut()
        .map(|open| std::mem::replace(&mut open.previous, op));
    match op {
        Op::GraphARM => {
            *open = Some(OpenGraph {
                graph: cx.id,
                previous: op,
                ports: FxHashMap::default(),
            })
        }
        Op::GraphEndARM => *open = None,
        _ => {}
    }
    let fault = match (previous, op) {
        (None, Op::GraphInputARM | Op::GraphSetOutputARM | Op::GraphEndARM) => {
            "must be inside a graph"
        }
        (None, Op::CompositeExtract) if cx.function.is_none() => {
            "must be inside a graph or a function"
        }
        (None, _) | (Some(Op::GraphARM | Op::GraphInputARM), Op::GraphInputARM) => return Ok(()),
        (_, Op::GraphSetOutputARM) | (Some(Op::GraphSetOutputARM), Op::GraphEndARM) => {
            return Ok(());
        }
        (_, Op::GraphInputARM) => "must come before a graph's other instructions",
        (_, Op::GraphEndARM) => "must follow an OpGraphSetOutputARM",
        (Some(Op::GraphSetOutputARM), _) => "cannot follow a graph's outputs",
        (_, Op::ExtInst | Op::CompositeExtract) => return Ok(()),
        _ => "cannot be inside a graph",
    };
    bail!("graph-layout", "{op} {fault}")
}

fn graph_type(cx: &Cx<'_>, ty: view::TypeGraphARM<'_>) -> Result<()> {
    let inputs = ty.num_inputs as usize;
    let all = ty.in_out_types.words().len();
    ensure!(
        all > inputs,
        "graph",
        "a graph needs types for its {inputs} inputs and for an output, but has {all}"
    );
    for port in ty.in_out_types.map(|id| cx.the_type(id.as_type())) {
        let each = if is!(port.op(), Op: TypeArray | TypeRuntimeArray) {
            port.element()
        } else {
            port
        };
        each.must_be(Pattern::Declared(Op::TypeTensorARM))?;
    }
    Ok(())
}

fn entry_point(cx: &Cx<'_>, inst: view::GraphEntryPointARM<'_>) -> Result<()> {
    ensure!(
        cx.op_of(inst.graph) == Op::GraphARM,
        "graph",
        "{} must be an OpGraphARM",
        cx.describe_operand(inst.graph)
    );
    let ports = cx
        .type_of(inst.graph)
        .must_view::<view::TypeGraphARM<'_>>()?
        .in_out_types;
    let wanted = ports.words().len();
    let listed = inst.interface.words().len();
    ensure!(
        listed == wanted,
        "graph",
        "the graph has {wanted} inputs and outputs, but the interface lists {listed}"
    );
    for (id, port) in inst.interface.zip(ports) {
        let bound = cx
            .variable(id)
            .is_some_and(|variable| variable.class == StorageClass::UniformConstant);
        ensure!(
            bound,
            "graph",
            "{id} must be a variable in UniformConstant storage"
        );
        cx.type_of(id)
            .pointee()
            .must_equal(cx.the_type(port.as_type()))?;
    }
    Ok(())
}

/// One input or output, or one element of it.
fn port(cx: &Cx<'_>, open: &mut OpenGraph) -> Result<()> {
    let is_input = cx.op == Op::GraphInputARM;
    let (what, vuid) = if is_input {
        ("input", "OpGraphInputARM-09931")
    } else {
        ("output", "OpGraphSetOutputARM-09932")
    };
    // An output starts with its value.
    let indexes: Vec<Id> = cx.ids().skip(usize::from(!is_input)).collect();
    if cx.is_vulkan() {
        indexes
            .iter()
            .try_for_each(|&id| cx.must_be_constant(id))
            .vuid(vuid)?;
    }
    let graph = cx
        .inst(open.graph)
        .result_type()
        .and_then(|ty| cx.def_view::<view::TypeGraphARM<'_>>(ty.id()));
    let Some(graph) = graph else { return Ok(()) };
    let Some(index) = cx.constant_bits(indexes[0]) else {
        return Ok(());
    };
    let Some((inputs, outputs)) = graph
        .in_out_types
        .words()
        .split_at_checked(graph.num_inputs as usize)
    else {
        return Ok(());
    };
    let ports = if is_input { inputs } else { outputs };
    let Some(ty) = ports.get(index as usize).and_then(|&word| Id::new(word)) else {
        bail!("graph", "the graph's type has no {what} {index}")
    };
    let mut wanted = cx.the_type(ty.as_type());
    let element = indexes.get(1).map(|&id| cx.constant_bits(id));
    if let Some(element) = element {
        ensure!(
            is!(wanted.op(), Op: TypeArray | TypeRuntimeArray),
            "graph",
            "{what} {index} is not an array"
        );
        if let Some((element, count)) = element.zip(wanted.count()) {
            ensure!(
                element < count,
                "graph",
                "{what} {index} has {count} elements, and so no element {element}"
            );
        }
        wanted = wanted.element();
    }
    let given = if is_input {
        cx.result_type()
    } else {
        cx.first_operand_type()
    };
    given.must_equal(wanted)?;
    let is_element_specialised = element == Some(None);
    if !is_element_specialised {
        let taken = open.ports.entry((cx.op, index)).or_default();
        let element = element.flatten();
        let fresh = (element.is_some() || taken.is_empty())
            && !taken.contains(&None)
            && taken.insert(element);
        ensure!(
            fresh,
            "graph",
            "{what} {index} of this graph is named twice"
        );
    }
    Ok(())
}

/// `owners` has the graph of each instruction so far.
fn debug(cx: &Cx<'_>, ext: ExtInst<'_>, owners: &FxHashMap<InstId, InstId>) -> Result<()> {
    cx.result_type().must_be(VOID)?;
    let described = ext
        .follow("DebugGraph")
        .filter(|graph| graph.set == ext.set)
        .and_then(|graph| cx.def(graph.id("Graph")?));
    for NamedId { name, id, .. } in cx.named_ids().skip(2) {
        let (fits, wanted) = match name {
            "Graph" => (cx.op_of(id) == Op::GraphARM, "an OpGraphARM"),
            "DebugGraph" => (described.is_some(), "a DebugGraph"),
            "Name" => (cx.op_of(id) == Op::String, "an OpString"),
            "Instructions" => (
                cx.def(id).and_then(|def| owners.get(&def).copied()) == described,
                "in the graph described",
            ),
            "Index" => (
                super::extended::is_number(cx, id),
                "an unsigned 32-bit OpConstant",
            ),
            _ => (
                (cx.type_of(id).op() == Op::TypeTensorARM) != ext.id("Index").is_some(),
                "a tensor, or a composite of tensors with an index",
            ),
        };
        ensure!(
            fits,
            "debug-operand",
            "in {}, `{name}` ({id}) must be {wanted}",
            cx.op_name()
        );
    }
    Ok(())
}
