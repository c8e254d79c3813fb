//! Infers what each opaque pointer points to, since SPIR-V's pointers are typed and LLVM's are not.
//!
//! Each pointer is a node of a union-find forest, and pointers that flow into one another are
//! unified. Definitions are consulted first (variables, attributes, a kernel's metadata), then
//! uses. The first answer for a set stands, and the translator casts wherever that is not the type
//! that an instruction needs. So a poor guess costs a cast, but never changes the meaning.

use super::callee::Callee;
use crate::builtin::{ACCESS, CType, SAMPLER};
use crate::syntax::{Function, Inst, Meta, Module, Operand, Value};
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

/// The inferred types. There is a node for each global variable, and for each function's locals
/// and then its result.
pub struct Pointees<'m> {
    module: &'m Module<'m>,
    /// Each node's parent in the forest. Once inference is over, each parent is a root.
    parents: Vec<usize>,
    /// What the set of each root points to.
    known: Vec<Pointee>,
    /// The node of each function's first local.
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
        let mut starts = Vec::new();
        for function in &module.functions {
            starts.push(count);
            count += function.locals.len() + 1;
        }
        let mut pointees = Self {
            module,
            parents: (0..count).collect(),
            known: vec![Pointee::Unknown; count],
            starts,
        };
        for (node, global) in module.globals.iter().enumerate() {
            let initialiser = global.initialiser.as_ref();
            let target = initialiser.and_then(|operand| module.global_of(operand));
            pointees.holds(node, global.ty, target);
        }
        for (index, function) in module.functions.iter().enumerate() {
            pointees.parameters(index, function, &callees[index]);
        }
        for pass in [Self::definition, Self::usage, Self::offset] {
            for (index, function) in module.functions.iter().enumerate() {
                for inst in function.insts() {
                    pass(&mut pointees, index, inst, callees);
                }
            }
        }
        pointees.parents = (0..pointees.parents.len())
            .map(|node| pointees.root(node))
            .collect();
        pointees
    }

    pub fn local(&self, function: usize, local: usize) -> usize {
        self.starts[function] + local
    }

    pub fn result(&self, function: usize) -> usize {
        self.local(function, self.module.functions[function].locals.len())
    }

    /// The type of `node`, for which LLVM says `ty`. A pointer gets its inferred pointee.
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

    /// The node of an operand that is a pointer.
    fn node(&self, function: usize, operand: &Operand<'_>) -> Option<usize> {
        self.module.types.target(operand.ty)?;
        if let Value::Local(local) = operand.value {
            Some(self.local(function, local))
        } else {
            self.module.global_of(operand)
        }
    }

    /// Merges the sets of two pointers, unless they are known to point to different things.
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
                    self.parents[right] = left;
                    pair = Some((inner, second));
                }
                _ => {}
            }
        }
    }

    /// Gives the set of `node` a pointee if it has none, and returns the one that it then has.
    fn suggest(&mut self, node: usize, pointee: Pointee) -> Pointee {
        let root = self.root(node);
        if self.known[root] == Pointee::Unknown {
            self.known[root] = pointee;
        }
        self.known[root]
    }

    /// Records that `node` points to a `ty`. If that is a pointer, it is unified with `value`.
    fn holds(&mut self, node: usize, ty: Ty, value: Option<usize>) {
        let types = &self.module.types;
        if let Some((space, _)) = types.target(ty) {
            let fresh = self.parents.len();
            self.parents.push(fresh);
            self.known.push(Pointee::Unknown);
            if let Pointee::Pointer(_, inner) = self.suggest(node, Pointee::Pointer(space, fresh)) {
                self.unify(Some(inner), value);
            }
            return;
        }
        // A type with no translation is refused where it is used, not where a pointer to it is.
        if types.bits(ty) > 64 || !matches!(types.count(ty), 1..=4 | 8 | 16) {
            return;
        }
        let pointee = match types.get(ty) {
            Type::Array(element, 0) => element,
            _ => ty,
        };
        self.suggest(node, Pointee::Data(pointee));
    }

    /// Records that `node`, a pointer in LLVM, has this type in C.
    fn declared(&mut self, node: usize, c_type: &CType) {
        let types = &self.module.types;
        match (c_type, c_type.ty(types)) {
            (CType::Named(_), Some(handle)) => {
                self.suggest(node, Pointee::Handle(handle));
            }
            (CType::Pointer(target), _) => {
                if let Some(ty) = target.ty(types) {
                    self.holds(node, ty, None);
                }
            }
            _ => {}
        }
    }

    /// Learns from the parameters' attributes, a kernel's metadata, and the mangled name.
    fn parameters(&mut self, index: usize, function: &Function<'_>, callee: &Callee) {
        let module = self.module;
        let texts = |name| -> Vec<_> {
            module
                .items(function.attributes.meta(name))
                .map(Meta::text)
                .collect()
        };
        let type_names = texts("kernel_arg_type");
        let base_type_names = texts("kernel_arg_base_type");
        let access_qualifiers = texts("kernel_arg_access_qual");
        // The mangled name leaves out a first parameter through which a struct is returned.
        let first = function.parameters.first();
        let unmangled = usize::from(first.is_some_and(|first| first.attributes.has("sret")));
        for (at, parameter) in function.parameters.iter().enumerate() {
            let node = self.local(index, at);
            if let Some(ty) = parameter.attributes.pointee {
                self.holds(node, ty, None);
            }
            let access = access_qualifiers.get(at).map(|keyword| &**keyword);
            for name in [type_names.get(at), base_type_names.get(at)]
                .into_iter()
                .flatten()
            {
                self.kernel_argument(node, name, access);
            }
            if let Some(c_type) = at
                .checked_sub(unmangled)
                .and_then(|at| callee.parameters.get(at))
            {
                self.declared(node, c_type);
            }
        }
    }

    /// Learns from the name of a kernel argument's type, such as `image2d_t` or `float4*`.
    fn kernel_argument(&mut self, node: usize, type_name: &str, access: Option<&str>) {
        let types = &self.module.types;
        if let Some(handle) = type_name.strip_suffix("_t") {
            let name = match ACCESS.iter().find(|&&(_, keyword)| access == Some(keyword)) {
                Some((suffix, _)) => format!("ocl_{handle}_{suffix}"),
                None => format!("ocl_{handle}"),
            };
            self.declared(node, &CType::Named(name.into()));
        } else if let Some(target) = type_name.strip_suffix('*') {
            if let Some(number) = CType::named(target) {
                self.declared(node, &number.pointer(PRIVATE, ""));
            }
            let tag = format!("struct.{}", target.trim_start_matches("struct "));
            let named = types.intern(Type::Named(tag.into()));
            let has_members = types.part(named, 0).is_some();
            if has_members {
                self.holds(node, named, None);
            }
        }
    }

    /// Learns from an instruction whose result has an evident pointee.
    fn definition(&mut self, function: usize, inst: &Inst<'_>, callees: &[Callee]) {
        let Some(result) = inst.result.map(|local| self.local(function, local)) else {
            return;
        };
        let types = &self.module.types;
        match inst.opcode {
            "alloca" => self.holds(result, inst.ty, None),
            "getelementptr" if inst.ty != I8 => {
                if let Some(ty) = indexed(types, inst) {
                    self.holds(result, ty, None);
                }
            }
            "call" => {
                let Some(index) = self.module.function_named(inst.callee) else {
                    return;
                };
                let callee = &callees[index];
                let handle = match (&*callee.name, callee.parameters.first()) {
                    (SAMPLER, _) => Some(types.handle(spirula_spec::Op::TypeSampler)),
                    ("__spirv_SampledImage", Some(image)) => image
                        .ty(types)
                        .map(|image| super::image::sampled(types, image)),
                    _ => None,
                };
                if let Some(handle) = handle {
                    self.suggest(result, Pointee::Handle(handle));
                }
            }
            _ => {}
        }
    }

    /// Learns from how an instruction uses its pointers.
    fn usage(&mut self, function: usize, inst: &Inst<'_>, callees: &[Callee]) {
        let result = inst.result.map(|local| self.local(function, local));
        let operand = |at: usize| self.node(function, inst.operands.get(at)?);
        let first = operand(0);
        let second = operand(1);
        match (inst.opcode, first, second) {
            ("load", Some(address), _) => self.holds(address, inst.ty, result),
            ("store", value, Some(address)) => self.holds(address, inst.operands[0].ty, value),
            ("atomicrmw" | "cmpxchg", Some(address), value) => {
                self.holds(address, inst.operands[1].ty, value)
            }
            ("getelementptr", Some(base), _) if inst.ty != I8 => {
                self.holds(base, inst.ty, None);
                // With one index at most, the result points to the same type as the base.
                if inst.operands.len() <= 2 {
                    self.unify(first, result);
                }
            }
            ("phi" | "select" | "addrspacecast" | "bitcast" | "freeze", ..) => {
                for operand in &inst.operands {
                    self.unify(result, self.node(function, operand));
                }
            }
            ("ret", ..) => self.unify(Some(self.result(function)), first),
            ("call", ..) => self.call(function, inst, callees),
            _ => {}
        }
    }

    /// Unifies a call's arguments and result with those of its callee.
    ///
    /// One built-in may serve pointers of all types, so nothing is unified with it. It only passes
    /// on what its name says.
    fn call(&mut self, caller: usize, inst: &Inst<'_>, callees: &[Callee]) {
        let functions = &self.module.functions;
        let Some(callee) = self.module.function_named(inst.callee) else {
            return;
        };
        let is_built_in = callees[callee].is_built_in();
        let arguments = inst
            .operands
            .iter()
            .take(functions[callee].parameters.len());
        for (at, operand) in arguments.enumerate() {
            let parameter = self.local(callee, at);
            let argument = self.node(caller, operand);
            if !is_built_in {
                self.unify(Some(parameter), argument);
            } else if let Some(argument) = argument {
                self.suggest(argument, self.known[parameter]);
            } else if let Value::Local(local) = operand.value
                && local < functions[caller].parameters.len()
            {
                // The caller's own parameter is no pointer, but may be a sampler of SPIR 1.2.
                self.suggest(self.local(caller, local), self.known[parameter]);
            }
        }
        if !is_built_in {
            let result = inst.result.map(|local| self.local(caller, local));
            self.unify(Some(self.result(callee)), result);
        }
    }

    /// Learns from an offset in bytes. That says nothing of the type, so it is considered last: a
    /// pointer that has no other use takes the type of the pointers that are derived from it.
    fn offset(&mut self, function: usize, inst: &Inst<'_>, _: &[Callee]) {
        if let ("getelementptr", I8, [base, ..]) = (inst.opcode, inst.ty, &inst.operands[..]) {
            self.unify(
                self.node(function, base),
                inst.result.map(|local| self.local(function, local)),
            );
        }
    }
}
