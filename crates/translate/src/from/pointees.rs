//! Recovers what each opaque pointer points to, by unification.
//!
//! Definitions speak first (variables, attributes, a kernel's metadata), then uses. The first answer stands, and the
//! translator casts wherever it is not the type that an instruction needs: so a poor guess costs a cast, never meaning.

use super::builtin::Callee;
use crate::builtin::{ACCESS, C, SAMPLER};
use crate::syntax::{Function, Inst, Module, Operand, Value};
use crate::types::*;

/// How many levels of pointers to pointers are followed. A cycle has no last one.
const MAX_LEVELS: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Pointee {
    Unknown,
    Data(Ty),
    /// A pointer in this address space, with this node.
    Pointer(u32, usize),
    /// The pointer is itself an image or its kin, as they were before target extension types.
    Handle(Ty),
}

/// A node for each global variable, and for each function's locals and then its result.
pub struct Pointees<'m> {
    module: &'m Module<'m>,
    parents: Vec<usize>,
    known: Vec<Pointee>,
    starts: Vec<usize>,
}

/// What a `getelementptr` reaches, from its operands after the pointer.
pub fn indexed(types: &Types, inst: &Inst<'_>) -> Option<Ty> {
    inst.operands.iter().skip(2).try_fold(inst.ty, |ty, index| {
        types.part(ty, index.bits().unwrap_or(0))
    })
}

impl<'m> Pointees<'m> {
    pub fn new(module: &'m Module<'m>, callees: &[Callee]) -> Self {
        let mut count = module.globals.len();
        let starts = Vec::from_iter(
            module
                .functions
                .iter()
                .map(|it| (count, count += it.locals.len() + 1).0),
        );
        let mut this = Self {
            module,
            parents: (0..count).collect(),
            known: vec![Pointee::Unknown; count],
            starts,
        };
        for (node, global) in module.globals.iter().enumerate() {
            this.holds(
                node,
                global.ty,
                global
                    .initialiser
                    .as_ref()
                    .and_then(|it| module.global_of(it)),
            );
        }
        for (index, function) in module.functions.iter().enumerate() {
            this.parameters(index, function, &callees[index]);
        }
        for pass in [Self::definition, Self::usage, Self::offset] {
            for (index, function) in module.functions.iter().enumerate() {
                function
                    .blocks
                    .iter()
                    .flat_map(|block| &block.insts)
                    .for_each(|inst| pass(&mut this, index, inst, callees));
            }
        }
        this.parents = (0..this.parents.len())
            .map(|node| this.root(node))
            .collect();
        this
    }

    pub fn local(&self, function: usize, local: usize) -> usize {
        self.starts[function] + local
    }

    pub fn result(&self, function: usize) -> usize {
        self.local(function, self.module.functions[function].locals.len())
    }

    /// `ty`, and if that is a pointer with what `node` points to.
    pub fn typed(&self, node: usize, ty: Ty) -> Ty {
        match (self.module.types.target(ty), self.known[self.parents[node]]) {
            (Some((space, _)), _) => self.resolve(node, space, 0),
            // In SPIR 1.2 a sampler is an integer.
            (None, Pointee::Handle(handle)) => handle,
            (None, _) => ty,
        }
    }

    /// The type of a variable that LLVM says holds a `ty`.
    pub fn held(&self, node: usize, ty: Ty) -> Ty {
        match (self.module.types.target(ty), self.known[self.parents[node]]) {
            (Some((space, _)), Pointee::Pointer(_, inner)) => self.resolve(inner, space, 1),
            _ => ty,
        }
    }

    fn resolve(&self, node: usize, space: u32, level: u32) -> Ty {
        let pointee = match self.known[self.parents[node]] {
            Pointee::Handle(ty) => return ty,
            Pointee::Data(ty) => ty,
            Pointee::Pointer(space, inner) if level < MAX_LEVELS => {
                self.resolve(inner, space, level + 1)
            }
            _ => I8,
        };
        self.module.types.pointer(space, pointee)
    }

    fn root(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn node(&self, function: usize, operand: &Operand<'_>) -> Option<usize> {
        self.module.types.target(operand.ty)?;
        if let Value::Local(local) = operand.value {
            Some(self.local(function, local))
        } else {
            self.module.global_of(operand)
        }
    }

    fn unify(&mut self, left: Option<usize>, right: Option<usize>) {
        let mut pair = left.zip(right);
        while let Some((left, right)) = pair.take() {
            let left = self.root(left);
            let right = self.root(right);
            match (self.known[left], self.known[right]) {
                _ if left == right => {}
                (Pointee::Unknown, _) => self.parents[left] = right,
                (_, Pointee::Unknown) => self.parents[right] = left,
                (Pointee::Pointer(one, inner), Pointee::Pointer(other, second)) if one == other => {
                    (self.parents[right], pair) = (left, Some((inner, second)));
                }
                _ => {}
            }
        }
    }

    fn suggest(&mut self, node: usize, pointee: Pointee) -> Pointee {
        let root = self.root(node);
        if self.known[root] == Pointee::Unknown {
            self.known[root] = pointee;
        }
        self.known[root]
    }

    /// `node` points to a `ty`, which if it is a pointer is like `value`.
    fn holds(&mut self, node: usize, ty: Ty, value: Option<usize>) {
        let Some((space, _)) = self.module.types.target(ty) else {
            // What has no translation is refused where it is used, not where a pointer to it is declared.
            if self.module.types.bits(ty) > 64
                || !matches!(self.module.types.count(ty), 1..=4 | 8 | 16)
            {
                return;
            }
            let is_empty = matches!(self.module.types.get(ty), Type::Array(_, 0));
            let ty = self
                .module
                .types
                .part(ty, 0)
                .filter(|_| is_empty)
                .unwrap_or(ty);
            self.suggest(node, Pointee::Data(ty));
            return;
        };
        let fresh = self.parents.len();
        self.parents.push(fresh);
        self.known.push(Pointee::Unknown);
        if let Pointee::Pointer(_, inner) = self.suggest(node, Pointee::Pointer(space, fresh)) {
            self.unify(Some(inner), value);
        }
    }

    /// `node` is a pointer in LLVM, and has this type in C.
    fn declared(&mut self, node: usize, c: &C) {
        let types = &self.module.types;
        match (c, c.ty(types)) {
            (C::Named(_), Some(handle)) => _ = self.suggest(node, Pointee::Handle(handle)),
            (C::Pointer(target), _) => target
                .ty(types)
                .into_iter()
                .for_each(|ty| self.holds(node, ty, None)),
            _ => {}
        }
    }

    fn parameters(&mut self, index: usize, function: &Function<'_>, callee: &Callee) {
        let module = self.module;
        let texts = |name| {
            Vec::from_iter(
                module
                    .items(function.attributes.meta(name))
                    .map(|it| it.text()),
            )
        };
        let [names, bases, access] = [
            "kernel_arg_type",
            "kernel_arg_base_type",
            "kernel_arg_access_qual",
        ]
        .map(texts);
        let skipped = usize::from(
            function
                .parameters
                .first()
                .is_some_and(|first| first.1.has("sret")),
        );
        for (at, (_, attributes)) in function.parameters.iter().enumerate() {
            let node = self.local(index, at);
            if let Some(ty) = attributes.pointee {
                self.holds(node, ty, None);
            }
            for name in [names.get(at), bases.get(at)].into_iter().flatten() {
                let suffix = ACCESS
                    .iter()
                    .find(|row| access.get(at).is_some_and(|it| it == row.1));
                let suffix = suffix.map_or(String::new(), |row| format!("_{}", row.0));
                let handle = name
                    .strip_suffix("_t")
                    .map(|name| C::Named(format!("ocl_{name}{suffix}").into()));
                let number = name
                    .strip_suffix('*')
                    .and_then(C::named)
                    .map(|it| it.pointer(PRIVATE, ""));
                handle
                    .or(number)
                    .into_iter()
                    .for_each(|c| self.declared(node, &c));
                let tag = name
                    .strip_suffix('*')
                    .map(|name| format!("struct.{}", name.trim_start_matches("struct ")));
                let named = tag.map(|tag| module.types.intern(Type::Named(tag.into())));
                named
                    .filter(|&ty| module.types.part(ty, 0).is_some())
                    .into_iter()
                    .for_each(|ty| self.holds(node, ty, None));
            }
            at.checked_sub(skipped)
                .and_then(|at| callee.parameters.get(at))
                .inspect(|c| self.declared(node, c));
        }
    }

    fn definition(&mut self, function: usize, inst: &Inst<'_>, callees: &[Callee]) {
        let Some(result) = inst.result.map(|local| self.local(function, local)) else {
            return;
        };
        let types = &self.module.types;
        match inst.opcode {
            "alloca" => self.holds(result, inst.ty, None),
            "getelementptr" if inst.ty != I8 => {
                indexed(types, inst)
                    .into_iter()
                    .for_each(|ty| self.holds(result, ty, None));
            }
            "call" => {
                let callee = self
                    .module
                    .function_named(inst.callee)
                    .map(|index| &callees[index]);
                let handle = match (
                    callee.map_or("", |callee| &callee.name),
                    callee.and_then(|it| it.parameters.first()),
                ) {
                    (SAMPLER, _) => Some(types.handle(spirula_spec::Op::TypeSampler)),
                    ("__spirv_SampledImage", Some(image)) => {
                        image.ty(types).map(|it| super::image::sampled(types, it))
                    }
                    _ => None,
                };
                handle.inspect(|&handle| _ = self.suggest(result, Pointee::Handle(handle)));
            }
            _ => {}
        }
    }

    fn usage(&mut self, function: usize, inst: &Inst<'_>, callees: &[Callee]) {
        let result = inst.result.map(|local| self.local(function, local));
        let operand = |this: &Self, at: usize| this.node(function, inst.operands.get(at)?);
        let first = operand(self, 0);
        let second = operand(self, 1);
        match (inst.opcode, first, second) {
            ("load", Some(address), _) => self.holds(address, inst.ty, result),
            ("store", value, Some(address)) => self.holds(address, inst.operands[0].ty, value),
            ("atomicrmw" | "cmpxchg", Some(address), value) => {
                self.holds(address, inst.operands[1].ty, value)
            }
            ("getelementptr", Some(base), _) if inst.ty != I8 => {
                self.holds(base, inst.ty, None);
                self.unify(first.filter(|_| inst.operands.len() <= 2), result);
            }
            ("phi" | "select" | "addrspacecast" | "bitcast" | "freeze", ..) => {
                (0..inst.operands.len()).for_each(|at| self.unify(result, operand(self, at)));
            }
            ("ret", ..) => self.unify(Some(self.result(function)), first),
            ("call", ..) => {
                let Some(index) = self.module.function_named(inst.callee) else {
                    return;
                };
                for at in 0..inst
                    .operands
                    .len()
                    .min(self.module.functions[index].parameters.len())
                {
                    let parameter = self.local(index, at);
                    let argument = operand(self, at);
                    // One intrinsic serves pointers of all types, so only what its name says is passed on.
                    match (callees[index].is_built_in(), argument) {
                        (true, Some(argument)) => _ = self.suggest(argument, self.known[parameter]),
                        (true, None) => {
                            if let Value::Local(local) = inst.operands[at].value
                                && local < self.module.functions[function].parameters.len()
                            {
                                self.suggest(self.local(function, local), self.known[parameter]);
                            }
                        }
                        _ => self.unify(Some(parameter), argument),
                    }
                }
                self.unify(
                    Some(self.result(index)).filter(|_| !callees[index].is_built_in()),
                    result,
                );
            }
            _ => {}
        }
    }

    /// An offset in bytes says nothing of the type, so a pointer that has no other use takes that of its offsets.
    fn offset(&mut self, function: usize, inst: &Inst<'_>, _: &[Callee]) {
        if let ("getelementptr", I8, [base, ..]) = (inst.opcode, inst.ty, &inst.operands[..]) {
            self.unify(
                self.node(function, base),
                inst.result.map(|local| self.local(function, local)),
            );
        }
    }
}
