//! Logical pointers: which instructions may make and take them, and what a variable pointer may
//! point to.
//!
//! The second part follows pointers through phis, calls and variables. Each fact is one search of
//! the graph of those flows, so the work is linear; a module with no variable pointers builds no
//! graph.

use super::memory::is_block_array;
use super::prelude::*;

/// Fails unless a pointer into `class` may be a variable pointer, as `what` needs.
pub(super) fn must_be_variable(
    cx: &Cx<'_>,
    class: StorageClass,
    what: impl std::fmt::Display,
) -> Result<()> {
    let capability = match class {
        StorageClass::StorageBuffer => Capability::VariablePointersStorageBuffer,
        StorageClass::Workgroup => Capability::VariablePointers,
        _ => bail!(
            "logical-pointer",
            "{what} a pointer into {class} is not allowed with logical addressing"
        ),
    };
    cx.needs(&[capability], format_args!("{what} a pointer into {class}"))
}

/// Fails if memory is accessed through a logical pointer that points nowhere.
#[inline]
pub(super) fn must_be_usable(cx: &Cx<'_>, pointer: Id) -> Result<()> {
    let is_void =
        is!(cx.op_of(pointer), Op: Undef | PoisonKHR) && cx.addressing == AddressingModel::Logical;
    ensure!(
        !is_void,
        "logical-pointer",
        "{pointer} is undefined, so it cannot be a logical pointer"
    );
    Ok(())
}

fn makes_variable_pointer(op: Op) -> bool {
    is!(op, Op: Select | Phi | FunctionCall | Load | ConstantNull | PtrAccessChain | UntypedPtrAccessChainKHR)
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    let logical = |ty: Typed<'_>| ty.class().filter(|&class| cx.is_logical(class));
    match cx.op {
        Op::Store => {
            let object = logical(cx.type_of(cx.view::<view::Store>().object));
            object.map_or(Ok(()), |class| must_be_variable(cx, class, "storing"))
        }
        op if makes_variable_pointer(op) || op == Op::Function => logical(cx.result_type())
            .map_or(Ok(()), |class| {
                must_be_variable(cx, class, format_args!("{op} of"))
            }),
        Op::CopyObject | Op::ConditionalCopyObjectINTEL => cx.no_rule(),
        op if AccessChain::has_element(op)
            || matches!(op.class(), Some(Class::Composite | Class::Conversion)) =>
        {
            match cx
                .ids()
                .find_map(|id| logical(cx.type_of(id)))
                .or_else(|| logical(cx.result_type()))
            {
                Some(class) => bail!(
                    "logical-pointer",
                    "{op} cannot work on a logical pointer, here into {class}"
                ),
                None => Ok(()),
            }
        }
        _ => cx.no_rule(),
    }
}

/// A pointer, or all the pointers that a variable holds or a function returns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// The pointer with this id.
    Value(Id),
    /// Any pointer that is stored in this variable, or returned by this function.
    Within(Id),
}

/// Where pointers go: an edge says that what is at one node may become what is at the other.
#[derive(Default)]
struct Flows(FxHashMap<Node, Vec<Node>>);

impl Flows {
    fn add(&mut self, from: Node, to: Node) {
        self.0.entry(from).or_default().push(to);
    }

    fn next(&self, from: Node) -> &[Node] {
        self.0.get(&from).map_or(&[], Vec::as_slice)
    }

    /// The nodes in `pending`, and all that they flow to.
    fn reached(&self, mut pending: Vec<Node>) -> FxHashSet<Node> {
        let mut seen: FxHashSet<Node> = pending.iter().copied().collect();
        while let Some(node) = pending.pop() {
            pending.extend(self.next(node).iter().filter(|&&next| seen.insert(next)));
        }
        seen
    }
}

pub(super) fn module(context: &Context<'_>) {
    if !context.has(Capability::VariablePointersStorageBuffer)
        || !context.is_logical(StorageClass::StorageBuffer)
    {
        return;
    }
    let mut flows = Flows::default();
    let mut variable = Vec::new();
    let mut in_matrix = Vec::new();
    let mut buffers = Vec::new();
    super::each_instruction(context, |cx| {
        let class = |id: Id| cx.type_of(id).class().filter(|&class| cx.is_logical(class));
        add_flows(cx, &mut flows, |id| class(id).is_some());
        let Some(id) = cx
            .inst
            .result()
            .filter(|&id| cx.op != Op::Function && class(id).is_some())
        else {
            return;
        };
        variable.extend(makes_variable_pointer(cx.op).then_some(Node::Value(id)));
        in_matrix.extend(enters_matrix(cx).then_some(Node::Value(id)));
        let is_buffer = is!(cx.op, Op: Variable | UntypedVariableKHR)
            && class(id) == Some(StorageClass::StorageBuffer);
        buffers.extend(is_buffer.then_some(id));
    });
    let origins = if context.has(Capability::VariablePointers) {
        Default::default()
    } else {
        origins(context, &flows, buffers)
    };
    let facts = Facts {
        variable: flows.reached(variable),
        in_matrix: flows.reached(in_matrix),
        origins,
    };
    let mut faulty = FxHashSet::default();
    super::each_instruction(context, |cx| {
        if cx.ids().any(|id| faulty.contains(&id)) || !cx.run(|cx| facts.check(cx)) {
            faulty.extend(cx.inst.result());
        }
    });
}

/// What the flows say of each pointer.
struct Facts {
    /// The variable pointers.
    variable: FxHashSet<Node>,
    /// The pointers that may lead into a matrix.
    in_matrix: FxHashSet<Node>,
    /// See [`origins`].
    origins: FxHashMap<Id, Option<Id>>,
}

impl Facts {
    fn check(&self, cx: &Cx<'_>) -> Result<()> {
        let is_variable = |id: &Id| self.variable.contains(&Node::Value(*id));
        let has_matrix =
            |ty: Typed<'_>| ty.holds("matrices", |ty| cx.type_op(ty) == Op::TypeMatrix);
        if let Some(id) = cx
            .inst
            .result()
            .filter(|id| is_variable(id) && cx.result_type().is(POINTER))
        {
            let pointee = cx.result_type().pointee();
            let chosen = cx
                .ids()
                .filter(|_| is!(cx.op, Op: Select | Phi))
                .filter_map(|id| cx.data_type(id));
            let is_array = chosen.chain(pointee.ty).any(|ty| is_block_array(cx, ty));
            ensure!(
                !is_array,
                "variable-pointer",
                "the variable pointer {id} points to an array of blocks"
            );
            let is_matrix = has_matrix(pointee) || self.in_matrix.contains(&Node::Value(id));
            ensure!(
                !is_matrix,
                "variable-pointer",
                "the variable pointer {id} points to a matrix or into one"
            );
            let is_mixed = is!(cx.op, Op: Select | Phi) && self.origins.get(&id) == Some(&None);
            ensure!(
                !is_mixed,
                "variable-pointer",
                "choosing between buffers needs the capability VariablePointers"
            );
        }
        let Some(id) = cx
            .ids()
            .find(|&id| cx.type_of(id).is(POINTER))
            .filter(is_variable)
        else {
            return Ok(());
        };
        let accessed = match cx.op {
            Op::ArrayLength | Op::UntypedArrayLengthKHR => {
                bail!(
                    "variable-pointer",
                    "{} cannot take the variable pointer {id}",
                    cx.op
                )
            }
            Op::Load => cx.result_type(),
            Op::Store => cx.type_of(cx.view::<view::Store>().object),
            _ => return Ok(()),
        };
        ensure!(
            !has_matrix(accessed),
            "variable-pointer",
            "the variable pointer {id} points to a matrix"
        );
        Ok(())
    }
}

/// Adds the edges along which one instruction moves logical pointers.
fn add_flows(cx: &Cx<'_>, flows: &mut Flows, is_pointer: impl Fn(Id) -> bool) {
    let result = cx.inst.result().filter(|&id| is_pointer(id));
    let mut pointers = cx
        .ids()
        .filter(|&id| cx.op_of(id) != Op::Function && is_pointer(id));
    match (cx.op, result) {
        (Op::Store, _) => {
            let view::Store {
                pointer, object, ..
            } = cx.view();
            if is_pointer(object) {
                flows.add(Node::Value(object), Node::Within(cx.root_pointer(pointer)));
            }
        }
        (Op::ReturnValue, _) => {
            let function = cx
                .function
                .and_then(|index| cx.module.inst(cx.calls.functions[index as usize]).result());
            if let Some((function, id)) = function.zip(pointers.next()) {
                flows.add(Node::Value(id), Node::Within(function));
            }
        }
        (Op::FunctionCall, _) => {
            let view::FunctionCall {
                function,
                arguments,
                result,
                ..
            } = cx.view();
            let parameters = cx
                .def(function)
                .into_iter()
                .flat_map(|function| cx.parameters(function));
            for (argument, parameter) in
                arguments.zip(parameters.filter_map(|inst| cx.module.inst(inst).result()))
            {
                flows.add(Node::Value(argument), Node::Value(parameter));
                flows.add(
                    Node::Within(cx.root_pointer(argument)),
                    Node::Within(parameter),
                );
                flows.add(
                    Node::Within(parameter),
                    Node::Within(cx.root_pointer(argument)),
                );
            }
            flows.add(Node::Within(function), Node::Value(result));
        }
        (Op::Load, Some(id)) => pointers
            .for_each(|from| flows.add(Node::Within(cx.root_pointer(from)), Node::Value(id))),
        (Op::Variable | Op::UntypedVariableKHR, Some(id)) => {
            pointers.for_each(|from| flows.add(Node::Value(from), Node::Within(id)))
        }
        (_, Some(id)) => pointers.for_each(|from| flows.add(Node::Value(from), Node::Value(id))),
        _ => {}
    }
}

/// Whether an instruction is an access chain that selects a column of a matrix.
fn enters_matrix(cx: &Cx<'_>) -> bool {
    let Some(chain) = AccessChain::of(cx.inst) else {
        return false;
    };
    let mut ty = chain.start(cx);
    for index in chain.indexes {
        ty = match ty.op() {
            Op::TypeMatrix => return true,
            Op::TypeStruct => ty.member(cx.constant_bits(index).unwrap_or(0) as u32),
            _ => ty.element(),
        };
    }
    false
}

/// The buffer that each pointer is known to come from inside its function; `None` if there are
/// several.
fn origins(context: &Context<'_>, flows: &Flows, buffers: Vec<Id>) -> FxHashMap<Id, Option<Id>> {
    let mut origins: FxHashMap<_, _> = buffers.iter().map(|&id| (id, Some(id))).collect();
    let mut pending = buffers;
    while let Some(from) = pending.pop() {
        for &next in flows.next(Node::Value(from)) {
            let Node::Value(to) = next else { continue };
            let origin = origins[&from];
            let known = origins.get(&to).copied();
            let merged = origin.filter(|_| known.is_none_or(|known| known == origin));
            if context.op_of(to) != Op::FunctionParameter
                && origins.insert(to, merged) != Some(merged)
            {
                pending.push(to);
            }
        }
    }
    origins
}
