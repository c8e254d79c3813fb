//! Functions and their control flow.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::{Dominators, Graph};
use spirula_spec::{
    Enumerant, FunctionControl, FunctionParameterAttribute as Parameter, LoopControl,
};

use super::prelude::*;
use crate::syntax::{Attributes, Block};

/// What is known of a function's blocks while they are written. Blocks go by their index.
struct Flow<'m> {
    blocks: &'m [Block<'m>],
    /// The block of each local that is a label.
    indices: Vec<u32>,
    labels: Vec<u32>,
    graph: Graph,
    dominators: Dominators,
    /// The phis that each block gives a value to, each with that value.
    outgoing: Vec<Vec<(&'m Inst<'m>, &'m Operand<'m>)>>,
    /// For each phi's local, its operands so far and where its first one goes in the code.
    incoming: FxHashMap<usize, (Vec<u32>, usize)>,
    /// For each loop's header, the block that ends with its hints, and those.
    loops: FxHashMap<u32, (u32, &'m Meta<'m>)>,
    merges: FxHashSet<u32>,
    /// Merge blocks that nothing reaches.
    spare: Vec<u32>,
}

impl<'m> Flow<'m> {
    fn new(translator: &Translator<'m>, function: &'m Function<'m>) -> Self {
        let blocks = &function.blocks[..];
        let mut indices = vec![u32::MAX; function.locals.len()];
        blocks
            .iter()
            .zip(0..)
            .for_each(|(block, index)| indices[block.label] = index);
        let block_of = |operand: &Operand<'_>| match operand.value {
            Value::Local(local) => Some(indices[local]).filter(|&index| index != u32::MAX),
            _ => None,
        };
        let ends = || {
            blocks
                .iter()
                .zip(0..)
                .filter_map(|(block, index)| Some((index, block.insts.last()?)))
        };
        let edges = ends().flat_map(|(from, end)| {
            end.operands
                .iter()
                .filter_map(block_of)
                .map(move |to| (from, to))
        });
        let graph = Graph::new(blocks.len(), edges);
        let dominators = Dominators::new(&graph, 0);
        let mut outgoing = vec![Vec::new(); blocks.len()];
        for phi in blocks
            .iter()
            .flat_map(|block| block.insts.iter().take_while(|inst| inst.opcode == "phi"))
        {
            let mut seen = FxHashSet::default();
            for [value, from] in phi.operands.as_chunks().0 {
                block_of(from)
                    .filter(|&it| seen.insert(it))
                    .inspect(|&from| outgoing[from as usize].push((phi, value)));
            }
        }
        let hinted = ends()
            .filter(|end| dominators.is_reachable(end.0))
            .filter_map(|(latch, end)| {
                let header = graph
                    .successors(latch)
                    .iter()
                    .find(|&&to| dominators.dominates(to, latch))?;
                Some((*header, (latch, end.attributes.meta("llvm.loop")?)))
            });
        let loops = hinted.collect();
        let labels = blocks.iter().map(|_| translator.id()).collect();
        let (incoming, merges, spare) = Default::default();
        Self {
            blocks,
            indices,
            labels,
            graph,
            dominators,
            outgoing,
            incoming,
            loops,
            merges,
            spare,
        }
    }

    /// The reachable blocks in their own order, but that none comes before one that dominates it.
    fn order(&self) -> Vec<u32> {
        let mut order = Vec::new();
        let mut is_placed = vec![false; self.blocks.len()];
        for first in
            (0..self.blocks.len() as u32).filter(|&block| self.dominators.is_reachable(block))
        {
            // A block whose dominator stands later is placed with that one.
            let is_ready = self
                .dominators
                .parent(first)
                .is_none_or(|parent| is_placed[parent as usize]);
            let mut ready = Vec::from_iter(is_ready.then_some(first));
            while let Some(block) = ready.pop() {
                order.push(block);
                is_placed[block as usize] = true;
                ready.extend(
                    self.dominators
                        .tree()
                        .successors(block)
                        .iter()
                        .rev()
                        .filter(|&&child| child < first),
                );
            }
        }
        order
    }

    fn label(&self, operand: &Operand<'_>) -> u32 {
        let Value::Local(local) = operand.value else {
            return 0;
        };
        self.labels
            .get(self.indices[local] as usize)
            .copied()
            .unwrap_or(0)
    }
}

pub fn is_kernel(function: &Function<'_>) -> bool {
    function.leading.has("spir_kernel") && !function.blocks.is_empty()
}

impl<'m> Translator<'m> {
    pub fn functions(&self) -> Result<()> {
        let functions = &self.source.functions;
        let modes = self.stated_modes();
        let code = functions
            .iter()
            .flat_map(|it| &it.blocks)
            .flat_map(|block| &block.insts);
        let called =
            FxHashSet::from_iter(code.filter_map(|inst| self.source.function_named(inst.callee)));
        for (index, function) in functions
            .iter()
            .enumerate()
            .filter(|it| !self.callees[it.0].is_built_in())
        {
            self.function.set(index);
            let section = if function.blocks.is_empty() {
                Section::Declarations
            } else {
                Section::Definitions
            };
            let id = self.function_ids[index];
            let is_wrapped = is_kernel(function) && called.contains(&index);
            let parameters = self.at(Some(index), function.text, || {
                let parameters = self.header(section, id, index)?;
                if !is_kernel(function) {
                    self.linkage(
                        id,
                        function.name,
                        &function.leading,
                        !function.blocks.is_empty(),
                    );
                }
                Ok(parameters)
            })?;
            if !function.blocks.is_empty() {
                let locals = parameters
                    .into_iter()
                    .map(Some)
                    .chain(std::iter::repeat(None));
                self.locals
                    .replace(locals.take(function.locals.len()).collect());
                self.body(function)?;
            }
            self.push(section, Op::FunctionEnd, ());
            if is_kernel(function) {
                self.kernel(
                    index,
                    if is_wrapped { self.wrap(index)? } else { id },
                    &modes,
                );
            }
        }
        for alias in &self.source.aliases {
            let function = self.source.function_named(alias.name);
            let is_own = alias.attributes.has("internal") || alias.attributes.has("private");
            self.at(None, alias.text, || match function {
                _ if is_own && self.source.symbols.contains_key(alias.name) => Ok(()),
                Some(index) if !is_kernel(&functions[index]) => self
                    .wrap(index)
                    .map(|id| self.linkage(id, alias.name, &alias.attributes, true)),
                _ => Err(refusal("this `alias`")),
            })?;
        }
        Ok(())
    }

    /// A function that only calls another. SPIR-V has no aliases, and cannot call an entry point.
    fn wrap(&self, index: usize) -> Result<u32> {
        let id = self.id();
        let result = self.fresh(self.result_type(index));
        let parameters = self.header(Section::Definitions, id, index)?;
        self.push(Section::Definitions, Op::Label, self.id());
        self.push(
            Section::Definitions,
            Op::FunctionCall,
            (
                self.ty(result.ty),
                result,
                self.function_ids[index],
                parameters,
            ),
        );
        let value = Some(result).filter(|it| it.ty != VOID);
        self.push(
            Section::Definitions,
            if value.is_some() {
                Op::ReturnValue
            } else {
                Op::Return
            },
            value,
        );
        self.push(Section::Definitions, Op::FunctionEnd, ());
        Ok(id)
    }

    pub fn result_type(&self, function: usize) -> Ty {
        self.pointees.typed(
            self.pointees.result(function),
            self.source.functions[function].result,
        )
    }

    pub fn parameter_types(&self, function: usize) -> impl Iterator<Item = Ty> {
        let parameters = self.source.functions[function]
            .parameters
            .iter()
            .enumerate();
        parameters.map(move |(at, parameter)| {
            self.pointees
                .typed(self.pointees.local(function, at), parameter.0)
        })
    }

    /// Writes `OpFunction` and the parameters.
    fn header(&self, section: Section, id: u32, index: usize) -> Result<Vec<Val>> {
        let function = &self.source.functions[index];
        if function.is_variadic {
            return Err(refusal("a function with a variable number of arguments"));
        }
        let parameters = Vec::from_iter(self.parameter_types(index).map(|ty| self.fresh(ty)));
        let result = self.ty(self.result_type(index));
        let types = Vec::from_iter(parameters.iter().map(|it| self.ty(it.ty)));
        let signature = self.intern(Section::Globals, Op::TypeFunction, (), (result, &types));
        self.push(
            section,
            Op::Function,
            (result, id, control(&function.attributes), signature),
        );
        self.name(id, function.name);
        self.stated_decorations(id, function.attributes.meta("spirv.Decorations"));
        self.attributes(id, self.result_type(index), &function.leading);
        let list = |name| self.source.items(function.attributes.meta(name));
        let [mut names, mut qualifiers, mut stated] = [
            "kernel_arg_name",
            "kernel_arg_type_qual",
            "spirv.ParameterDecorations",
        ]
        .map(list);
        for (at, &parameter) in parameters.iter().enumerate() {
            self.push(section, Op::FunctionParameter, (types[at], parameter));
            self.variables.borrow_mut().insert(parameter.id);
            self.name(
                parameter.id,
                names
                    .next()
                    .map_or(&function.locals[at], |name| name.word()),
            );
            self.stated_decorations(parameter.id, stated.next());
            self.attributes(parameter.id, parameter.ty, &function.parameters[at].1);
            if qualifiers
                .next()
                .is_some_and(|it| it.word().contains("volatile"))
            {
                self.imply(parameter.id, Decoration::Volatile, ());
            }
        }
        Ok(parameters)
    }

    /// Decorates a parameter, or a function for its result.
    fn attributes(&self, id: u32, ty: Ty, attributes: &Attributes<'_>) {
        if matches!(self.types.get(ty), Type::Handle(..)) {
            return;
        }
        let is_parameter = self.variables.borrow().contains(&id);
        for &(name, argument) in &attributes.words {
            let attribute = if (name, argument) == ("captures", "none") {
                Some(Parameter::NoCapture)
            } else {
                PARAMETER_ATTRIBUTES.get(name)
            };
            match (attribute, name, argument.parse::<u32>()) {
                (Some(attribute), ..) => self.decorate(id, Decoration::FuncParamAttr, attribute),
                (_, "align", Ok(bytes)) => self.imply(id, Decoration::Alignment, bytes),
                (_, "dereferenceable", Ok(bytes)) if is_parameter && self.raise(1) => {
                    self.imply(id, Decoration::MaxByteOffset, bytes);
                }
                (_, "inalloca" | "preallocated" | "swifterror", _) => {
                    _ = self.refuse(format!("`{name}`"))
                }
                _ => {}
            }
        }
    }

    fn body(&self, function: &'m Function<'m>) -> Result<()> {
        let index = self.function.get();
        let mut flow = Flow::new(self, function);
        self.enter_debug_function(function);
        for block in flow.order() {
            let label = flow.labels[block as usize];
            let insts = &function.blocks[block as usize].insts;
            match block {
                0 => {
                    (
                        self.push(Section::Definitions, Op::Label, label),
                        self.block.set(label),
                    )
                        .0
                }
                _ => self.label(label),
            }
            self.name(
                label,
                &function.locals[function.blocks[block as usize].label],
            );
            // A loop's header must be one block that ends in a branch.
            let must_split = insts
                .iter()
                .any(|it| it.opcode == "switch" || it.callee.starts_with("llvm.mem"));
            for (at, inst) in insts.iter().enumerate() {
                self.at(Some(index), inst.text, || {
                    if must_split && inst.opcode != "phi" && self.loop_merge(&mut flow, block) {
                        let rest = self.id();
                        self.effect(Op::Branch, rest);
                        self.label(rest);
                    }
                    self.locate(inst);
                    let first_id = self.bound();
                    let next = insts.get(at + 1);
                    let value = match next {
                        None => return self.terminator(&mut flow, block, inst),
                        Some(next)
                            if inst.callee == "llvm.trap" && next.opcode == "unreachable" =>
                        {
                            return Ok(());
                        }
                        Some(_) if inst.opcode == "phi" => Some(self.phi(&mut flow, inst)),
                        Some(_) => self.instruction(inst)?,
                    };
                    let Some((local, value)) = inst.result.zip(value) else {
                        return Ok(());
                    };
                    self.locals.borrow_mut()[local] = Some(value);
                    if value.id >= first_id && value.constness >= Constness::Specialised {
                        self.name(value.id, &function.locals[local]);
                    }
                    self.stated_decorations(value.id, inst.attributes.meta("spirv.Decorations"));
                    Ok(())
                })
                .map_err(|error| self.with_source_line(error, inst))?;
            }
        }
        for &label in &flow.spare {
            self.label(label);
            self.effect(Op::Unreachable, ());
        }
        let mut code = self.sections[Section::Code as usize].take();
        for (operands, start) in flow.incoming.values().filter(|phi| phi.1 != 0) {
            code[*start..][..operands.len()].copy_from_slice(operands);
        }
        let mut definitions = self.sections[Section::Definitions as usize].borrow_mut();
        definitions.extend(
            self.sections[Section::Locals as usize]
                .take()
                .into_iter()
                .chain(code),
        );
        Ok(())
    }

    /// The type of an instruction's result, for which LLVM says `ty`.
    pub fn typed(&self, inst: &Inst<'_>, ty: Ty) -> Ty {
        inst.result.map_or(ty, |local| {
            self.pointees
                .typed(self.pointees.local(self.function.get(), local), ty)
        })
    }

    /// Writes a phi with room for its operands, which each block supplies at its own end.
    fn phi(&self, flow: &mut Flow<'m>, inst: &'m Inst<'m>) -> Val {
        let sources =
            inst.operands
                .iter()
                .skip(1)
                .step_by(2)
                .filter_map(|from| match from.value {
                    Value::Local(local) => Some(flow.indices[local])
                        .filter(|&block| flow.dominators.is_reachable(block)),
                    _ => None,
                });
        let room = vec![0; 2 * FxHashSet::from_iter(sources).len()];
        let value = self.op(Op::Phi, self.typed(inst, inst.ty), &room);
        let start = self.sections[Section::Code as usize]
            .borrow()
            .len()
            .saturating_sub(room.len());
        flow.incoming
            .entry(inst.result.unwrap_or_default())
            .or_default()
            .1 = start;
        value
    }

    fn terminator(&self, flow: &mut Flow<'m>, block: u32, inst: &'m Inst<'m>) -> Result<()> {
        let outgoing = std::mem::take(&mut flow.outgoing[block as usize]);
        let values = Vec::from_iter(
            outgoing
                .iter()
                .map(|(phi, value)| self.value_as(value, self.typed(phi, phi.ty))),
        );
        let mut words = Vec::new();
        let op = match (inst.opcode, &inst.operands[..]) {
            ("ret", []) => Op::Return,
            ("ret", [value]) => {
                (
                    Op::ReturnValue,
                    words.push(
                        self.value_as(value, self.result_type(self.function.get()))
                            .id,
                    ),
                )
                    .0
            }
            ("unreachable", _) => Op::Unreachable,
            ("br", [to]) => (Op::Branch, words.push(flow.label(to))).0,
            ("br", [_, yes, no]) if flow.label(yes) == flow.label(no) => {
                (Op::Branch, words.push(flow.label(yes))).0
            }
            ("br", [condition, yes, no]) => {
                let weights = self
                    .source
                    .items(inst.attributes.meta("prof"))
                    .filter_map(Meta::number);
                let weights = Some(Vec::from_iter(weights.map(|weight| weight as u32)));
                let weights = weights.filter(|it| {
                    it.len() == 2 && it[0].checked_add(it[1]).is_some_and(|sum| sum > 0)
                });
                (
                    self.value(condition),
                    flow.label(yes),
                    flow.label(no),
                    weights,
                )
                    .encode(&mut words);
                Op::BranchConditional
            }
            ("switch", [selector, default, cases @ ..]) => {
                let selector = self.value(selector);
                let selector = if selector.ty == BOOL {
                    self.resize(selector, I32, false)
                } else {
                    selector
                };
                (selector, flow.label(default)).encode(&mut words);
                for [value, to] in cases.as_chunks().0 {
                    (
                        self.literal(selector.ty, value.bits().unwrap_or(0)),
                        flow.label(to),
                    )
                        .encode(&mut words);
                }
                Op::Switch
            }
            (opcode, _) => return Err(refusal(format!("`{opcode}`"))),
        };
        self.loop_merge(flow, block);
        for ((phi, _), value) in outgoing.iter().zip(values) {
            flow.incoming
                .entry(phi.result.unwrap_or_default())
                .or_default()
                .0
                .extend([value.id, self.block.get()]);
        }
        self.effect(op, words);
        Ok(())
    }

    /// Writes `OpLoopMerge` if `header` starts a loop that has hints, and says whether it does.
    fn loop_merge(&self, flow: &mut Flow<'m>, header: u32) -> bool {
        let Some((latch, hints)) = flow.loops.remove(&header) else {
            return false;
        };
        let mut control = LoopControl(0);
        let mut parameters = Vec::new();
        for (name, (bit, minor)) in LOOP_HINTS.iter() {
            let hints = self
                .source
                .items(Some(hints))
                .map(|hint| Vec::from_iter(self.source.items(Some(hint))));
            let hint =
                { hints }.find(|hint| hint.first().is_some_and(|first| first.text() == name));
            let Some(count) =
                hint.map(|hint| hint.get(1).and_then(|it| it.number()).unwrap_or(1) as u32)
            else {
                continue;
            };
            let bit = if (bit, count) == (LoopControl::PartialCount, 1) {
                LoopControl::DontUnroll
            } else {
                bit
            };
            let clashes = match bit {
                LoopControl::DontUnroll => LoopControl::Unroll | LoopControl::PeelCount,
                LoopControl::PartialCount | LoopControl::PeelCount => LoopControl::DontUnroll,
                _ => LoopControl(0),
            };
            if count != 0
                && !control.intersects(clashes)
                && (bit == LoopControl::DontUnroll || self.raise(minor))
            {
                control = control | bit;
                parameters.extend(
                    bit.info()
                        .filter(|info| !info.parameters.is_empty())
                        .map(|_| count),
                );
            }
        }
        if control == LoopControl(0) {
            return false;
        }
        let exits = [latch, header]
            .into_iter()
            .flat_map(|from| flow.graph.successors(from));
        let is_past = |block: u32| {
            flow.dominators.dominates(header, block) && !flow.dominators.dominates(block, latch)
        };
        let exit = exits
            .copied()
            .find(|&to| is_past(to) && !flow.merges.contains(&to));
        flow.merges.extend(exit);
        let merge = exit.map_or_else(|| self.id(), |block| flow.labels[block as usize]);
        flow.spare.extend(exit.is_none().then_some(merge));
        self.effect(
            Op::LoopMerge,
            (merge, flow.labels[latch as usize], control, parameters),
        );
        true
    }
}

fn control(attributes: &Attributes<'_>) -> FunctionControl {
    let named = attributes
        .names()
        .filter_map(|name| FUNCTION_CONTROLS.get(name));
    let mut control = named.fold(FunctionControl(0), |all, one| all | one);
    if control.contains(FunctionControl::DontInline) {
        control.0 &= !FunctionControl::Inline.0;
    }
    match attributes.get("memory") {
        Some("none") => control | FunctionControl::Const,
        Some(effects) if !effects.contains("write") => control | FunctionControl::Pure,
        _ => control,
    }
}
