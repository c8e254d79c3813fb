//! The metadata of functions, and above all what OpenCL's runtimes ask about a kernel.

use spirula_spec::{ExecutionMode, FunctionParameterAttribute as Parameter};

use super::metadata::string;
use super::prelude::*;
use crate::builtin::{ACCESS, CType, Class};

/// A kind of metadata, and its node.
type Attachment = (&'static str, String);

/// The decorations that become attributes.
const SPELLED: &[Decoration] = &[
    Decoration::MaxByteOffset,
    Decoration::MaxByteOffsetId,
    Decoration::Restrict,
];

/// What `clGetKernelArgInfo` tells of one argument, each as an operand of a node.
struct ArgumentInfo {
    address_space: String,
    access: String,
    type_name: String,
    qualifiers: String,
}

impl Translator<'_> {
    /// What is attached to a function, each after a space.
    pub fn function_metadata(&self, function: InstId, id: Id) -> Result<String> {
        let parameters: Vec<Id> = self
            .module
            .parameters(function)
            .filter_map(|inst| self.module.inst(inst).result())
            .collect();
        let lists: Vec<Option<String>> = parameters
            .iter()
            .map(|&parameter| self.decorations(parameter, SPELLED))
            .collect();
        let mut attached = Vec::new();
        if let Some(list) = self.decorations(id, SPELLED) {
            attached.push(("spirv.Decorations", list));
        }
        if lists.iter().any(Option::is_some) {
            let empty = || self.tuple([""; 0]);
            let lists: Vec<String> = lists
                .into_iter()
                .map(|list| list.unwrap_or_else(empty))
                .collect();
            attached.push(("spirv.ParameterDecorations", self.tuple(lists)));
        }
        if let Some(entry) = self.survey.kernels.get(id) {
            attached.extend(self.argument_metadata(&entry.name.to_str(), &parameters)?);
            for (mode, operands) in self.modes(entry.entry_point) {
                if let Some(name) = KERNEL_MODES.name(mode) {
                    attached.push((name, self.tuple(self.ints(operands))));
                } else if mode == ExecutionMode::VecTypeHint
                    && let [hint] = operands[..]
                {
                    attached.push(("vec_type_hint", self.type_hint(hint)?));
                }
            }
        }
        Ok(attached
            .iter()
            .map(|(kind, node)| format!(" !{kind} {node}"))
            .collect())
    }

    /// A hint has the scalar type in its low half, and the count of components in its high half.
    fn type_hint(&self, hint: u32) -> Result<String> {
        let &(is_float, bits) = HINTED_TYPES
            .get(hint as usize & 0xffff)
            .ok_or_else(|| refusal("this VecTypeHint"))?;
        let scalar = self.types.intern(if is_float {
            Type::Float(bits)
        } else {
            Type::Int(bits)
        });
        let hinted = self.val(self.types.vector(scalar, (hint >> 16).max(1)), "undef");
        let is_signed = format!("i32 {}", u32::from(!is_float));
        Ok(self.tuple([hinted.to_string(), is_signed]))
    }

    /// One node for each fact, which lists it for all of a kernel's arguments.
    fn argument_metadata(&self, kernel: &str, parameters: &[Id]) -> Result<Vec<Attachment>> {
        let infos = parameters
            .iter()
            .map(|&id| self.argument_info(id))
            .collect::<Result<Vec<_>>>()?;
        let inferred = |fact: fn(&ArgumentInfo) -> &String| -> Vec<String> {
            infos.iter().map(fact).cloned().collect()
        };
        // What the module's own strings say is better than what the types suggest.
        let stated = |kind: &str| {
            let list = self
                .survey
                .kernel_strings
                .get(&format!("{kind}.{kernel}"))?;
            let items: Vec<String> = split_types(list).map(string).collect();
            (items.len() == parameters.len()).then_some(items)
        };
        let [types, qualifiers] = KERNEL_STRINGS;
        let mut lists = vec![
            (
                "kernel_arg_addr_space",
                inferred(|info| &info.address_space),
            ),
            ("kernel_arg_access_qual", inferred(|info| &info.access)),
            (
                types,
                stated(types).unwrap_or_else(|| inferred(|info| &info.type_name)),
            ),
            ("kernel_arg_base_type", inferred(|info| &info.type_name)),
            (
                qualifiers,
                stated(qualifiers).unwrap_or_else(|| inferred(|info| &info.qualifiers)),
            ),
        ];
        let names = parameters
            .iter()
            .map(|&id| Some(string(&*self.module.name(id)?)));
        if let Some(names) = names.collect() {
            lists.push(("kernel_arg_name", names));
        }
        Ok(lists
            .into_iter()
            .map(|(kind, list)| (kind, self.tuple(list)))
            .collect())
    }

    fn argument_info(&self, id: Id) -> Result<ArgumentInfo> {
        let ty = self.ty(self.module.type_of(id))?;
        let has = |attribute: Parameter| {
            self.module.decorations(id).any(|stated| {
                stated.decoration == Decoration::FuncParamAttr && stated.parameters == [attribute.0]
            })
        };
        let is_decorated = |decoration| self.module.has_decoration(id, decoration);
        let (space, pointee) = self.types.target(ty).unwrap_or((PRIVATE, ty));
        let mut access = None;
        let mut is_pipe = false;
        if let Type::Handle(op, _, literals) = self.types.get(ty) {
            access = literals
                .last()
                .and_then(|&qualifier| ACCESS.get(qualifier as usize));
            is_pipe = op == Op::TypePipe;
        }
        let passed = if has(Parameter::ByVal) { pointee } else { ty };
        let c_type = CType::of(&self.types, passed, Class::signed_if(!has(Parameter::Zext)));
        let qualifiers = [
            (has(Parameter::NoAlias) || is_decorated(Decoration::Restrict)).then_some("restrict"),
            (space == CONSTANT).then_some("const"),
            is_decorated(Decoration::Volatile).then_some("volatile"),
            is_pipe.then_some("pipe"),
        ];
        let qualifiers: Vec<&str> = qualifiers.into_iter().flatten().collect();
        Ok(ArgumentInfo {
            address_space: format!("i32 {}", if access.is_some() { GLOBAL } else { space }),
            access: string(access.map_or("none", |access| access.1)),
            type_name: string(c_type.name()),
            qualifiers: string(qualifiers.join(" ")),
        })
    }
}

/// The names in a list that has a comma after each. A template's arguments have commas of their own.
fn split_types(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let pieces = list.split_inclusive(move |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == ',' && depth == 0
    });
    pieces.map(|piece| piece.trim_end_matches(','))
}
