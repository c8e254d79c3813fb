//! Types, global variables and the names of symbols.

use spirula_ir::Type as Declared;
use spirula_spec::{LinkageType, StorageClass};

use super::prelude::*;
use super::survey::linkage;

/// The longest text of a type, which repeats wherever the type is used.
pub const LONGEST_TYPE: usize = 4096;

/// Where a symbol's name comes from. If two symbols want one name, the earlier kind keeps it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameOrigin {
    Kernel,
    Linkage,
    Debug,
}

impl Translator<'_> {
    /// The name that a function or a variable should have, which is empty if it has none.
    fn wanted_name(&self, id: Id) -> (NameOrigin, String) {
        if let Some(entry) = self.survey.kernels.get(id) {
            return (NameOrigin::Kernel, entry.name.to_str().into_owned());
        }
        if let Some(linkage) = linkage(self.module, id) {
            return (NameOrigin::Linkage, linkage.name);
        }
        let name = self
            .module
            .name(id)
            .filter(|name| !name.starts_with("llvm."));
        (NameOrigin::Debug, name.unwrap_or_default().into())
    }

    /// Names the functions and variables: first the kernels, then what is linked, and then the rest.
    pub fn name_symbols(&self) {
        let module = self.module;
        let variables = module
            .section(Section::Globals)
            .filter(|&inst| module.op(inst) == Op::Variable);
        let ids = variables
            .chain(module.functions())
            .filter_map(|inst| module.inst(inst).result());
        let mut symbols: Vec<_> = ids
            .filter(|id| !self.survey.wrappers.contains(id))
            .map(|id| (self.wanted_name(id), id))
            .collect();
        symbols.sort_by_key(|&((origin, _), _)| origin);
        for ((_, name), id) in symbols {
            let has_body = module
                .def(id)
                .is_some_and(|function| module.blocks(function).next().is_some());
            self.defined
                .borrow_mut()
                .extend(has_body.then(|| name.clone()));
            let name = self
                .global_names
                .borrow_mut()
                .fresh(Some(&*name).filter(|name| !name.is_empty()));
            self.define(
                Some(id),
                Ok(self.val(self.types.pointer(PRIVATE, I8), format!("@{name}"))),
            );
        }
    }

    /// The keyword for an id's linkage.
    pub fn linkage_keyword(&self, id: Id) -> &'static str {
        match linkage(self.module, id).map(|linkage| linkage.kind) {
            _ if self.survey.kernels.contains(id) => "",
            Some(LinkageType::Export | LinkageType::Import) => "",
            Some(LinkageType::LinkOnceODR) => "linkonce_odr ",
            Some(_) => "weak ",
            None => "internal ",
        }
    }

    /// A type or a constant that cannot be translated is refused only where it is used.
    pub fn global(&self, id: InstId) -> Result<()> {
        let inst = self.module.inst(id);
        match (inst.op(), inst.result()) {
            (Op::Variable, Some(result)) => self.variable(inst, result)?,
            (Op::TypeForwardPointer, _) => {
                let Some(forward) = inst.view::<view::TypeForwardPointer>() else {
                    return Ok(());
                };
                let ty = self
                    .space(forward.storage_class)
                    .map(|space| self.types.pointer(space, I8));
                self.type_of
                    .borrow_mut()
                    .insert(forward.pointer_type.id(), self.at(id, ty));
            }
            (Op::TypeFunction | Op::ConstantSampler, _) => {}
            (op, Some(result)) if op.is_type() => {
                let ty = self.at(id, self.declare_type(inst, result));
                self.type_of.borrow_mut().insert(result, ty);
            }
            (op, Some(result)) if op.is_constant() || op == Op::Undef => {
                let value = self
                    .ty(inst.result_type())
                    .and_then(|ty| Ok(self.val(ty, self.constant(inst, result, ty)?)));
                self.define(Some(result), self.at(id, value));
            }
            _ if self
                .module
                .ext_inst(inst)
                .is_some_and(|ext| ext.set.is_non_semantic() || ext.set.is_debug_info()) => {}
            (op, _) => return Err(refusal(op)),
        }
        Ok(())
    }

    fn space(&self, class: StorageClass) -> Result<u32> {
        // Built-in variables are read through calls, or else from a private copy.
        let class = if class == StorageClass::Input {
            StorageClass::Function
        } else {
            class
        };
        let space = SPACES.iter().position(|&known| known == class);
        space
            .map(|space| space as u32)
            .ok_or_else(|| refusal(format!("the storage class {class}")))
    }

    fn declare_type(&self, inst: Inst<'_>, id: Id) -> Result<Ty> {
        let named = |name: Option<&str>, body: Option<Ty>| {
            let name = self.type_names.borrow_mut().fresh(name);
            self.print(format_args!(
                "%{name} = type {}",
                body.map_or("opaque".into(), |body| self.types.text(body))
            ));
            let named = self.types.intern(Type::Named(name.into()));
            if let Some(body) = body {
                self.types.define(named, body);
            }
            Ok(named)
        };
        let ty = match (self.module.ty(id.as_type()), inst.arguments()) {
            (Declared::Void, _) => Type::Void,
            (Declared::Bool, _) => Type::Int(1),
            (
                Declared::Int {
                    bits: bits @ 2..=64,
                    ..
                },
                _,
            ) => Type::Int(bits),
            (
                Declared::Float {
                    bits: bits @ (16 | 32 | 64),
                    encoding: None,
                },
                _,
            ) => Type::Float(bits),
            (
                Declared::Vector {
                    component,
                    count: count @ 2..=16,
                },
                _,
            ) => Type::Vector(self.ty(component)?, count),
            (Declared::Array { element, length }, _)
                if !self.module.has_decoration(id, Decoration::ArrayStride) =>
            {
                let count = length.map_or(Some(0), |length| self.constants.bits(length));
                Type::Array(
                    self.ty(element)?,
                    count.ok_or_else(|| refusal("an array whose length is unknown"))?,
                )
            }
            (Declared::Pointer { class, pointee }, _) => {
                let pointee = pointee.map_or(Ok(I8), |pointee| self.ty(pointee))?;
                Type::Pointer(
                    self.space(class)?,
                    if pointee == VOID { I8 } else { pointee },
                )
            }
            (Declared::Struct(members), _) => {
                if self
                    .module
                    .decorations(id)
                    .any(|stated| stated.decoration == Decoration::Offset)
                {
                    return Err(refusal("a struct with Offset decorations"));
                }
                let members = members
                    .map(|member| self.ty(member))
                    .collect::<Result<_>>()?;
                let body = self.types.intern(Type::Struct(
                    members,
                    self.module.has_decoration(id, Decoration::CPacked),
                ));
                return named(self.module.name(id).as_deref(), Some(body));
            }
            (Declared::Opaque(Op::TypeOpaque), _) => {
                let name = spirula_binary::Text::read(inst.arguments()).map(|name| name.to_str());
                return named(name.as_deref().filter(|name| !name.is_empty()), None);
            }
            (Declared::Opaque(Op::TypeImage), [texel, literals @ ..]) => {
                // The access qualifier is optional in SPIR-V, and then read-only.
                let literals = literals.iter().copied().chain([0]).take(7).collect();
                Type::Handle(
                    Op::TypeImage,
                    self.ty(Id::new(*texel).map(Id::as_type))?,
                    literals,
                )
            }
            (Declared::Opaque(Op::TypeSampledImage), [image]) => {
                match self.types.get(self.ty(Id::new(*image).map(Id::as_type))?) {
                    Type::Handle(_, texel, literals) => {
                        Type::Handle(Op::TypeSampledImage, texel, literals)
                    }
                    other => other,
                }
            }
            (Declared::Opaque(op), literals) if is_handle(op) => {
                Type::Handle(op, VOID, literals.into())
            }
            _ => return Err(refusal(format!("this {}", inst.op()))),
        };
        let ty = self.types.intern(ty);
        if self.types.text(ty).len() > LONGEST_TYPE {
            Err(refusal("so deeply nested an array"))
        } else {
            Ok(ty)
        }
    }

    fn variable(&self, inst: Inst<'_>, id: Id) -> Result<()> {
        let pointer = self.ty(inst.result_type())?;
        let name = self.value(id.get())?.text;
        if self.built_in(id.get()).is_some() {
            self.values.borrow_mut().remove(id);
            return Ok(());
        }
        let Some((space @ (GLOBAL | CONSTANT | LOCAL), ty)) = self.types.target(pointer) else {
            return Err(refusal("an OpVariable of this storage class"));
        };
        let (linkage, first) = match inst.arguments().get(1) {
            Some(&first) => (self.linkage_keyword(id), self.value(first)?.text),
            None if linkage(self.module, id)
                .is_some_and(|linkage| linkage.kind == LinkageType::Import) =>
            {
                ("external ", "".into())
            }
            None => (
                self.linkage_keyword(id),
                if space == LOCAL {
                    "undef"
                } else {
                    "zeroinitializer"
                }
                .into(),
            ),
        };
        let is_constant = space == CONSTANT || self.module.has_decoration(id, Decoration::Constant);
        let kind = if is_constant { "constant" } else { "global" };
        let ty = self.types.text(ty);
        let align = self.alignment(id).map(|bytes| format!(", align {bytes}"));
        let decorations = self
            .decorations(id, &[Decoration::Constant])
            .map(|list| format!(", !spirv.Decorations {list}"));
        let rest: String = [align, decorations, self.describe_global(id)]
            .into_iter()
            .flatten()
            .collect();
        self.print(format_args!(
            "{name} = {linkage}addrspace({space}) {kind} {}{rest}",
            format!("{ty} {first}").trim_end()
        ));
        self.define(Some(id), Ok(self.val(pointer, name)));
        Ok(())
    }

    /// The number in a decoration, or in its twin that takes a constant.
    pub fn decoration_number(
        &self,
        id: Id,
        literal: Decoration,
        constant: Decoration,
    ) -> Option<u64> {
        let by_id = || self.bits(self.module.decoration_value(id, constant)?);
        self.module
            .decoration_value(id, literal)
            .map(u64::from)
            .or_else(by_id)
    }

    pub fn alignment(&self, id: Id) -> Option<u64> {
        self.decoration_number(id, Decoration::Alignment, Decoration::AlignmentId)
            .filter(|bytes| bytes.is_power_of_two())
    }
}
