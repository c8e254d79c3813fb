//! Instructions that become calls: of OpenCL C's built-in function where one fits, and otherwise of `__spirv_` and the
//! instruction's name.

use spirula_ir::ExtInst;
use spirula_spec::{
    BuiltIn, Class as OpClass, ExtSet, FPRoundingMode, OpenClOp as Cl, ShaderDebugInfoOp as Debug,
};

use super::names::identifier;
use super::prelude::*;
use crate::builtin::{self as table, CType, Class, Item, ROUNDINGS, WORK_ITEMS, mangle};

/// An argument of a built-in function.
#[derive(Clone)]
pub struct Argument {
    pub value: Val,
    /// Its type in C, which goes into the function's mangled name.
    pub c_type: CType,
}

/// The arguments' values, and their types in C.
fn split(arguments: &[Argument]) -> (Vec<Val>, Vec<CType>) {
    arguments
        .iter()
        .map(|argument| (argument.value.clone(), argument.c_type.clone()))
        .unzip()
}

impl Translator<'_> {
    /// Calls a symbol, and declares it unless the module does.
    fn call_symbol(
        &self,
        symbol: &str,
        convention: &str,
        ty: Ty,
        arguments: &[Val],
        flags: &str,
    ) -> Val {
        let name = identifier(symbol.into());
        let result = self.types.text(ty);
        let is_variadic = symbol == "printf";
        let parameters = || {
            if is_variadic {
                format!("{}, ...", arguments[0].type_text)
            } else {
                joined(arguments.iter().map(|argument| &argument.type_text))
            }
        };
        let is_known = self.global_names.borrow().taken.contains(symbol)
            || self.declarations.borrow().contains_key(symbol);
        if !is_known {
            // An intrinsic has no convention, and LLVM knows its attributes.
            let attributes = if convention.is_empty() {
                ""
            } else {
                self.built_in_attributes(symbol, arguments)
            };
            let line = format!(
                "declare {convention}{result} @{name}({}){attributes}",
                parameters()
            );
            self.declarations.borrow_mut().insert(symbol.into(), line);
        }
        let signature = if is_variadic {
            format!(" ({})", parameters())
        } else {
            String::new()
        };
        let arguments = joined(arguments);
        self.emit(
            ty,
            format_args!("call{flags} {convention}{result}{signature} @{name}({arguments})"),
        )
    }

    /// A function that only computes with numbers may be moved or dropped; any other may not.
    fn built_in_attributes(&self, symbol: &str, arguments: &[Val]) -> &'static str {
        let (name, ..) = table::demangle(symbol);
        let computes = table::extended(name, Class::Signed).is_some()
            || name.starts_with("convert_")
            || WORK_ITEMS.get(name).is_some();
        let takes_numbers = arguments
            .iter()
            .all(|argument| self.types.bits(argument.ty) != 0);
        if computes && takes_numbers {
            " nounwind readnone willreturn"
        } else {
            " convergent nounwind"
        }
    }

    pub fn intrinsic(&self, name: &str, ty: Ty, arguments: &[Val]) -> Val {
        self.call_symbol(&format!("llvm.{name}"), "", ty, arguments, "")
    }

    /// Calls a built-in function. `flags` are those of fast math.
    pub fn call(&self, name: &str, ty: Ty, arguments: &[Argument], flags: &str) -> Result<Val> {
        let (values, parameters) = split(arguments);
        let is_plain = name == "printf" || name.starts_with("__") && !name.starts_with("__spirv_");
        let symbol = if is_plain {
            name.into()
        } else {
            mangle(name, &parameters)
        };
        if self.defined.borrow().contains(&symbol) {
            return Err(refusal(format!(
                "a use of the built-in function `{name}` in a module that defines `{symbol}`"
            )));
        }
        Ok(self.call_symbol(
            &symbol,
            "spir_func ",
            ty,
            &values,
            if self.types.is_float(ty) { flags } else { "" },
        ))
    }

    pub fn argument(&self, value: Val, class: Class) -> Argument {
        let c_type = CType::of(&self.types, value.ty, class);
        Argument { value, c_type }
    }

    /// A pointer whose pointee has qualifiers in C, as they are mangled: `K` is const, and `V` volatile.
    pub fn qualified(
        &self,
        pointer: Val,
        qualifiers: &'static str,
        wrap: impl FnOnce(Ty) -> CType,
    ) -> Argument {
        let (space, pointee) = self.types.target(pointer.ty).unwrap_or((PRIVATE, I8));
        Argument {
            value: pointer,
            c_type: wrap(pointee).pointer(space, qualifiers),
        }
    }

    /// The built-in that the variable in `word` is.
    pub fn built_in(&self, word: u32) -> Option<BuiltIn> {
        let id = Id::new(word).filter(|&id| self.module.op_of(id) == Op::Variable)?;
        self.module
            .decoration_value(id, Decoration::BuiltIn)
            .map(BuiltIn)
    }

    /// A built-in variable's value, or with `at` one component.
    pub fn read_built_in(&self, built_in: BuiltIn, ty: Ty, at: Option<u32>) -> Result<Val> {
        let Some((name, (_, item))) = WORK_ITEMS.find(|(known, _)| known == built_in) else {
            return Err(refusal(format!("the built-in {built_in}")));
        };
        let call = |given, arguments: &[Argument]| self.call(name, given, arguments, "");
        let dimension = |at: u32| {
            let size = call(
                self.size,
                &[self.argument(self.number(I32, at.into()), Class::Unsigned)],
            )?;
            Ok(self.resize(&size, self.types.scalar(ty)))
        };
        Ok(match (item, at) {
            (Item::PerDimension(_), Some(at)) => dimension(at)?,
            (Item::PerDimension(_), None) => self.construct(
                ty,
                &(0..self.types.count(ty))
                    .map(dimension)
                    .collect::<Result<Vec<_>>>()?,
            ),
            (Item::Mask, Some(at)) => self.extract(&call(self.types.vector(I32, 4), &[])?, at),
            (Item::Mask, None) => call(self.types.vector(I32, 4), &[])?,
            _ => self.resize(
                &call(if item == Item::Size { self.size } else { I32 }, &[])?,
                ty,
            ),
        })
    }

    /// The built-in variable that an instruction loads.
    fn loaded_built_in(&self, inst: Inst<'_>) -> Option<BuiltIn> {
        self.built_in(*inst.arguments().first().filter(|_| inst.op() == Op::Load)?)
    }

    /// Whether an instruction loads a built-in vector only for others to take components from.
    pub fn is_read_in_parts(&self, inst: Inst<'_>) -> bool {
        let is_part = |used: spirula_ir::Use| {
            matches!(self.module.op(used.inst), Op::CompositeExtract | Op::Name)
        };
        self.loaded_built_in(inst)
            .and(inst.result())
            .is_some_and(|id| self.module.uses(id).all(is_part))
    }

    /// The value of an instruction that reads a built-in variable, or a component of one.
    pub fn built_in_read(&self, inst: Inst<'_>, ty: Ty) -> Result<Option<Val>> {
        let read = match (inst.op(), inst.arguments()) {
            (Op::CompositeExtract, &[whole, at]) => {
                let whole = Id::new(whole).filter(|&id| !self.values.borrow().contains(id));
                whole
                    .and_then(|id| self.loaded_built_in(self.module.def_inst(id)?))
                    .map(|built_in| (built_in, Some(at)))
            }
            _ => self.loaded_built_in(inst).map(|built_in| (built_in, None)),
        };
        read.map(|(built_in, at)| self.read_built_in(built_in, ty, at))
            .transpose()
    }

    /// `_sat` and the rounding mode, as far as a result has them.
    fn modifiers(&self, result: Option<Id>) -> (&'static str, &'static str) {
        let is_saturated = result.is_some_and(|id| {
            self.module
                .has_decoration(id, Decoration::SaturatedConversion)
        });
        let rounding =
            result.and_then(|id| self.module.decoration_value(id, Decoration::FPRoundingMode));
        (
            if is_saturated { "_sat" } else { "" },
            rounding
                .and_then(|mode| ROUNDINGS.name(FPRoundingMode(mode)))
                .unwrap_or(""),
        )
    }

    /// A conversion that saturates or has a rounding mode.
    pub fn conversion(
        &self,
        op: Op,
        ty: Ty,
        result: Option<Id>,
        value: &Val,
    ) -> Result<Option<Val>> {
        let (from, to) = match op {
            Op::ConvertFToU | Op::SatConvertSToU => (Class::Signed, Class::Unsigned),
            Op::ConvertUToF | Op::SatConvertUToS => (Class::Unsigned, Class::Signed),
            Op::UConvert => (Class::Unsigned, Class::Unsigned),
            Op::ConvertFToS | Op::ConvertSToF | Op::SConvert | Op::FConvert => {
                (Class::Signed, Class::Signed)
            }
            _ => return Ok(None),
        };
        let (saturation, rounding) = self.modifiers(result);
        let saturation = if op.name().contains("Sat") {
            "_sat"
        } else {
            saturation
        };
        if (saturation, rounding) == ("", "") {
            return Ok(None);
        }
        let name = format!(
            "convert_{}{saturation}{rounding}",
            CType::of(&self.types, ty, to).name()
        );
        self.call(&name, ty, &[self.argument(value.clone(), from)], "")
            .map(Some)
    }

    pub fn extended(&self, id: InstId, ext: ExtInst<'_>) -> Result<Option<Val>> {
        if ext.set.is_debug_info()
            && matches!(Debug(ext.opcode), Debug::DebugDeclare | Debug::DebugValue)
        {
            self.describe_variable(id, ext);
        }
        // What a non-semantic set says may go unheard, but its `printf` is there to be seen.
        if ext.set.is_debug_info() || ext.set.is_non_semantic() && ext.name() != "DebugPrintf" {
            return Ok(None);
        }
        let inst = self.module.inst(id);
        let op = Cl(ext.opcode);
        let refused = || refusal(format!("`{}` of {}", ext.name(), ext.set.name()));
        let ty = self.ty(inst.result_type())?;
        let kinds = &self.module.kinds(id)[5..];
        let (ids, literals) = ext
            .operands
            .split_at(kinds.iter().take_while(|kind| kind.is_id_use()).count());
        let values = self.values_of(ids)?;
        let first = values
            .first()
            .filter(|_| ext.set == ExtSet::OpenCl)
            .ok_or_else(refused)?;
        let count = self.types.count(if ty == VOID { first.ty } else { ty });
        let rounding = literals
            .first()
            .filter(|_| ty == VOID)
            .map(|&mode| FPRoundingMode(mode));
        let (name, class) = table::spelling(op, count, rounding).ok_or_else(refused)?;
        let is_read = name.starts_with("vload") || op == Cl::prefetch;
        let argument = |(at, value): (usize, &Val)| {
            let is_offset =
                is_read && self.types.bits(value.ty) != 0 || name.starts_with("vstore") && at == 1;
            let is_mask = op == Cl::nan
                || at + 1 == values.len() && (name.starts_with("shuffle") || name == "upsample");
            match self.types.target(value.ty) {
                Some(_) if is_read => {
                    self.qualified(value.clone(), "K", |ty| CType::of(&self.types, ty, class))
                }
                _ if is_offset => self.argument(self.resize(value, self.size), Class::Unsigned),
                _ => self.argument(value.clone(), if is_mask { Class::Unsigned } else { class }),
            }
        };
        let arguments: Vec<Argument> = values.iter().enumerate().map(argument).collect();
        self.call(&name, ty, &arguments, &self.fast_math(inst.result()))
            .map(Some)
    }

    /// An instruction that LLVM lacks.
    pub fn built_in_call(&self, id: InstId) -> Result<Val> {
        let inst = self.module.inst(id);
        if let Some(value) = self.table_call(inst)? {
            return Ok(value);
        }
        match self.image_call(inst)? {
            Some(value) => Ok(value),
            None => self.spelled_out(id),
        }
    }

    /// An instruction as a call of `__spirv_` and its name, in which each literal is an `int`.
    pub fn spelled_out(&self, id: InstId) -> Result<Val> {
        let inst = self.module.inst(id);
        let op = inst.op();
        let ty = self.ty(inst.result_type())?;
        let words = inst.arguments();
        let kinds = &self.module.kinds(id)[inst.words().len() - words.len()..];
        let is_plain =
            |kind: &spirula_spec::OperandKind| *kind != spirula_spec::OperandKind::LiteralString;
        if op.class() == Some(OpClass::Memory) || op.is_ext_inst() || !kinds.iter().all(is_plain) {
            return Err(refusal(op));
        }
        let operand = |(&word, kind): (&u32, &spirula_spec::OperandKind)| {
            Ok(self.argument(
                if kind.is_id_use() {
                    self.value(word)?
                } else {
                    self.number(I32, word.into())
                },
                Class::Signed,
            ))
        };
        let mut arguments = words
            .iter()
            .zip(kinds)
            .map(operand)
            .collect::<Result<Vec<_>>>()?;
        let mut name = op.name().replacen("Op", "__spirv_", 1);
        if let Op::BuildNDRange = op
            && let [first, ..] = &arguments[..]
        {
            return self.range(ty, self.types.get(first.value.ty), &mut arguments);
        }
        if op.class() == Some(OpClass::Image) && self.types.bits(ty) != 0 {
            name += &format!("_R{}", CType::of(&self.types, ty, Class::Signed).name());
        }
        self.call(&name, ty, &arguments, "")
    }

    /// `ndrange_1D` and its kin, which take the offset first and arrays by their address, and return through a pointer.
    fn range(&self, ty: Ty, size: Type, sizes: &mut [Argument]) -> Result<Val> {
        let dimensions = if let Type::Array(_, count) = size {
            count
        } else {
            1
        };
        sizes.rotate_right(1);
        for argument in sizes.iter_mut() {
            *argument = self.argument(argument.value.clone(), Class::Unsigned);
            if let Type::Array(part, _) = size {
                let held = self.temporary(argument.value.ty);
                self.emit(VOID, format_args!("store {}, {held}", argument.value));
                *argument =
                    self.qualified(held, "K", |_| CType::of(&self.types, part, Class::Unsigned));
            }
        }
        let held = self.temporary(ty);
        let text = self.types.text(ty);
        let (mut values, parameters) = split(sizes);
        values.insert(
            0,
            Val {
                type_text: format!("ptr sret({text})").into(),
                ..held.clone()
            },
        );
        self.call_symbol(
            &mangle(&format!("ndrange_{dimensions}D"), &parameters),
            "spir_func ",
            VOID,
            &values,
            "",
        );
        Ok(self.emit(ty, format_args!("load {text}, {held}")))
    }
}
