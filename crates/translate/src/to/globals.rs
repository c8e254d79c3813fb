//! Types, constants, global variables and the names of symbols.

use spirula_binary::MAX_BYTES;
use spirula_ir::{Constant, Type as Declared};
use spirula_spec::{LinkageType, StorageClass};

use super::prelude::*;
use super::survey::linkage;

/// The longest text of a type, which repeats wherever the type is used.
const LONGEST_TYPE: usize = 4096;

impl Translator<'_> {
    /// Names the functions and variables: first the kernels, then what is linked, and then the rest.
    pub fn name_symbols(&self) {
        let module = self.module;
        let variables = module
            .section(Section::Globals)
            .filter(|&inst| module.op(inst) == Op::Variable);
        let ids = variables
            .chain(module.functions())
            .filter_map(|inst| module.inst(inst).result());
        let mut symbols = Vec::from_iter(ids.filter(|id| !self.survey.wrappers.contains(id)).map(
            |id| {
                let kernel = self
                    .survey
                    .kernels
                    .get(id)
                    .map(|entry| (0, entry.name.to_str().into_owned()));
                let own = || {
                    module
                        .name(id)
                        .filter(|name| !name.starts_with("llvm."))
                        .map(|name| (2, name.into()))
                };
                (
                    kernel
                        .or_else(|| linkage(self.module, id).map(|it| (1, it.0)))
                        .or_else(own)
                        .unwrap_or((2, String::new())),
                    id,
                )
            },
        ));
        symbols.sort_by_key(|symbol| symbol.0.0);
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
        match linkage(self.module, id).map(|it| it.1) {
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
                let Some(it) = inst.view::<view::TypeForwardPointer>() else {
                    return Ok(());
                };
                let ty = self
                    .space(it.storage_class)
                    .map(|space| self.types.pointer(space, I8));
                self.type_of
                    .borrow_mut()
                    .insert(it.pointer_type.id(), self.at(id, ty));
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
        let space = SPACES.iter().position(|&it| it == class);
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
            body.inspect(|&body| self.types.define(named, body));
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
                    .any(|it| it.decoration == Decoration::Offset)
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

    /// The number or boolean with these bits, or a vector of it.
    pub fn number(&self, ty: Ty, bits: u64) -> Val {
        let text = match self.types.get(ty) {
            Type::Vector(_, _) if bits == 0 => "zeroinitializer".into(),
            Type::Vector(part, count) => format!(
                "<{}>",
                joined(vec![self.number(part, bits); count as usize])
            ),
            Type::Int(1) => (bits != 0).to_string(),
            Type::Int(width) => ((bits << (64 - width)) as i64 >> (64 - width)).to_string(),
            Type::Float(16) => format!("0xH{:04X}", bits as u16),
            Type::Float(width) => {
                let single = f32::from_bits(bits as u32);
                let wide = if width == 32 {
                    f64::from(single)
                } else {
                    f64::from_bits(bits)
                };
                let nan = bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29;
                match (wide * 256.0).fract() == 0.0 && wide.abs() < 1e9 {
                    true => format!("{wide:?}"),
                    false => format!(
                        "0x{:016X}",
                        if width == 32 && single.is_nan() {
                            nan
                        } else {
                            wide.to_bits()
                        }
                    ),
                }
            }
            Type::Pointer(..) => "null".into(),
            _ => "zeroinitializer".into(),
        };
        self.val(ty, text)
    }

    fn aggregate(&self, ty: Ty, mut parts: impl Iterator<Item = Result<Val>>) -> Result<String> {
        let mut text = String::new();
        parts.try_for_each(|part| {
            let part = format!("{}{}", if text.is_empty() { "" } else { ", " }, part?);
            self.constant_bytes
                .set(self.constant_bytes.get() + part.len());
            text += &part;
            (self.constant_bytes.get() <= MAX_BYTES)
                .then_some(())
                .ok_or_else(|| refusal(format!("over {MAX_BYTES} bytes of constants")))
        })?;
        Ok(match self.types.shape(ty) {
            Type::Vector(..) => format!("<{text}>"),
            Type::Struct(_, true) => format!("<{{ {text} }}>"),
            Type::Struct(..) => format!("{{ {text} }}"),
            _ => format!("[{text}]"),
        })
    }

    fn evaluated(&self, constant: &Constant, ty: Ty) -> Result<Val> {
        Ok(match constant {
            Constant::Undefined => self.val(ty, "undef"),
            Constant::Composite(parts) => {
                let part = |(part, at)| self.evaluated(part, self.types.part(ty, at).unwrap_or(I8));
                self.val(ty, self.aggregate(ty, parts.iter().zip(0..).map(part))?)
            }
            _ => self.number(ty, constant.bits().unwrap_or(0)),
        })
    }

    /// The text of a constant. One that can be specialised has its default.
    fn constant(&self, inst: Inst<'_>, id: Id, ty: Ty) -> Result<String> {
        let op = inst.op();
        let arguments = inst.arguments();
        if matches!(op, Op::ConstantComposite | Op::SpecConstantComposite) {
            let bytes = arguments.iter().map(|&part| Some(self.bits(part)? as u8));
            return match matches!(self.types.get(ty), Type::Array(I8, _))
                .then(|| bytes.collect::<Option<Vec<_>>>())
            {
                Some(Some(bytes)) => Ok(format!("c{}", quote(bytes))),
                _ => self.aggregate(ty, arguments.iter().map(|&part| self.value(part))),
            };
        } else if let Some(constant) = self.constants.get(id) {
            return Ok(self.evaluated(constant, ty)?.text.to_string());
        }
        let Op::SpecConstantOp = op else {
            return Err(refusal(op));
        };
        let [op, operands @ ..] = arguments else {
            return Err(refusal(op));
        };
        let (op, refused) = (Op(*op as u16), || {
            refusal(format!("OpSpecConstantOp {}", Op(*op as u16)))
        });
        let values = operands
            .iter()
            .map(|&word| self.value(word))
            .collect::<Result<Vec<_>>>()?;
        let text = match (op, &values[..]) {
            (_, [base, indices @ ..]) if op.name().ends_with("AccessChain") => {
                let (keyword, list) = self.access_chain(op, base, indices, &operands[1..]);
                format!("{keyword} ({list})")
            }
            (_, [value]) => match self.cast_keyword(op, value.ty, ty).ok_or_else(refused)? {
                "bitcast" if value.type_text == self.types.text(ty) => value.text.to_string(),
                keyword @ ("bitcast" | "trunc" | "ptrtoint" | "inttoptr" | "addrspacecast") => {
                    format!("{keyword} ({value} to {})", self.types.text(ty))
                }
                _ => return Err(refused()),
            },
            (Op::IAdd | Op::ISub | Op::BitwiseXor, _) => {
                format!(
                    "{} ({})",
                    BINARY.name(op).unwrap_or_default(),
                    joined(values)
                )
            }
            _ => return Err(refused()),
        };
        if text.len() > LONGEST_TYPE {
            Err(refusal("so deeply nested an OpSpecConstantOp"))
        } else {
            Ok(text)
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
            None if linkage(self.module, id).is_some_and(|it| it.1 == LinkageType::Import) => {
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
        let rest = String::from_iter(
            [align, decorations, self.describe_global(id)]
                .into_iter()
                .flatten(),
        );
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
            .filter(|it| it.is_power_of_two())
    }
}
