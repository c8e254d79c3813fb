//! Chooses the functions to inline, from the call graph and from the size that each will have.

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Result, view};
use spirula_ir::{Graph, InstId};
use spirula_spec::{Decoration, FunctionControl, FunctionParameterAttribute, Op};

use crate::context::{Context, MAX_INSTRUCTIONS};

/// The most instructions in a function that counts as small.
const SMALL: usize = 12;

/// The node of the call graph that stands for everything outside the module. Function `n` is node
/// `n + 1`.
const OUTSIDE: u32 = 0;

/// Which calls to replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Inlining {
    All,
    /// All but those of large functions that are exported, and so would be there twice.
    Speed,
    /// Those of functions that are small or called once, and those that pass or return handles.
    Size,
    /// Those that pass or return handles, such as images.
    Opaque,
}

pub(super) struct Plan {
    /// The functions in use that must stay, callees first.
    pub kept: Vec<InstId>,
    /// The functions to inline, sorted. An exported one may be kept too.
    pub inlined: Vec<InstId>,
}

/// What is known of one node of the call graph.
#[derive(Clone, Default)]
struct Node {
    /// Whether something other than a call refers to it, such as an entry point or an export.
    is_root: bool,
    /// How many edges lead to it from nodes that are in use. The one from [`OUTSIDE`] counts too.
    references: usize,
    is_recursive: bool,
    /// How many instructions it has, in the end with those of the callees that are inlined into it.
    size: usize,
    is_inlined: bool,
}

impl Plan {
    pub fn new(cx: &Context<'_>, inlining: Inlining) -> Result<Self> {
        let functions = cx.defined_functions();
        let (graph, mut nodes) = call_graph(cx, &functions);
        let callers_first = graph.reverse_post_order(OUTSIDE);
        let mut is_visited = vec![false; nodes.len()];
        for &caller in &callers_first {
            is_visited[caller as usize] = true;
            for &callee in graph.successors(caller) {
                nodes[callee as usize].references += 1;
                // In reverse post-order only the edge that closes a cycle leads back.
                nodes[callee as usize].is_recursive |= is_visited[callee as usize];
            }
        }

        let mut kept = Vec::new();
        let mut inlined = Vec::new();
        let mut total_size = 0usize;
        for &index in callers_first[1..].iter().rev() {
            let function = functions[index as usize - 1];
            let inlined_size = graph
                .successors(index)
                .iter()
                .map(|&callee| &nodes[callee as usize])
                .filter(|callee| callee.is_inlined)
                .fold(0usize, |sum, callee| sum.saturating_add(callee.size));
            let node = &mut nodes[index as usize];
            node.size = node.size.saturating_add(inlined_size);
            node.is_inlined = should_inline(cx, inlining, function, node);
            if node.is_inlined {
                inlined.push(function);
            }
            if node.is_root || !node.is_inlined {
                kept.push(function);
                total_size = total_size.saturating_add(node.size);
            }
        }
        if total_size > MAX_INSTRUCTIONS {
            let message = format!(
                "inlining would make the module larger than the limit of \
                 {MAX_INSTRUCTIONS} instructions"
            );
            return Err(Diagnostic::error("limit", message)
                .help("-Os inlines only what is small or called once"));
        }
        inlined.sort();
        Ok(Self { kept, inlined })
    }
}

/// The graph with an edge for each call, and one from [`OUTSIDE`] to each root.
fn call_graph(cx: &Context<'_>, functions: &[InstId]) -> (Graph, Vec<Node>) {
    let indexes: FxHashMap<InstId, u32> = functions.iter().copied().zip(1..).collect();
    let mut nodes = vec![Node::default()];
    let mut edges = Vec::new();
    for (&function, index) in functions.iter().zip(1..) {
        let id = cx.id(function);
        let is_root = cx
            .semantic_users(id)
            .any(|used| cx.op(used.inst) != Op::FunctionCall)
            || cx.has_decoration(id, Decoration::LinkageAttributes);
        if is_root {
            edges.push((OUTSIDE, index));
        }
        let mut size = 0;
        for inst in cx.body(function) {
            size += usize::from(!cx.is_debug(inst));
            if let Some(&callee) = cx.callee(inst).and_then(|callee| indexes.get(&callee)) {
                edges.push((index, callee));
            }
        }
        nodes.push(Node {
            is_root,
            size,
            ..Node::default()
        });
    }
    (Graph::new(nodes.len(), edges.into_iter()), nodes)
}

fn should_inline(cx: &Context<'_>, inlining: Inlining, function: InstId, node: &Node) -> bool {
    let is_small = node.size <= SMALL;
    let is_wanted = match inlining {
        Inlining::All => true,
        Inlining::Speed => !node.is_root || is_small,
        Inlining::Size => node.references == 1 || is_small || passes_handles(cx, function),
        Inlining::Opaque => passes_handles(cx, function),
    };
    let is_called = node.references > usize::from(node.is_root);
    is_wanted && is_called && !node.is_recursive && may_inline(cx, function)
}

fn may_inline(cx: &Context<'_>, function: InstId) -> bool {
    // The call makes a copy of what such a parameter points to, which inlining would lose.
    let is_by_value = |parameter| {
        cx.decorations(cx.id(parameter)).any(|stated| {
            stated.decoration == Decoration::FuncParamAttr
                && stated.parameters == [FunctionParameterAttribute::ByVal.0]
        })
    };
    let Some(declaration) = cx.view::<view::Function>(function) else {
        return false;
    };
    !declaration
        .function_control
        .contains(FunctionControl::DontInline)
        && !cx.parameters(function).any(is_by_value)
}

/// Whether a parameter or the result is a handle such as an image, holds one, or points to one.
fn passes_handles(cx: &Context<'_>, function: InstId) -> bool {
    let holds_handle = |ty| {
        let is_number = cx.scalar(cx.component_type(ty)).is_some();
        !cx.is_void(ty) && !is_number && !cx.is_plain_data(ty)
    };
    cx.parameters(function)
        .chain([function])
        .filter_map(|inst| cx.inst(inst).result_type())
        .any(|ty| holds_handle(cx.pointee(ty).unwrap_or(ty)))
}
