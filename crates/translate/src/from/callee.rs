//! Recognises built-in functions by their names.
//!
//! A function that is only declared is a built-in if its demangled name is one of OpenCL C's, or
//! is `__spirv_` followed by the name of an instruction or of a built-in variable.

use spirula_spec::{BuiltIn, ExtSet, OpenClOp};

use super::globals::built_in_named;
use super::prelude::*;
use crate::builtin::{self, CType, Class, Item, ListedFunction, WORK_ITEMS};

/// What a function is to its callers.
pub struct Callee {
    /// Its name, demangled.
    pub name: String,
    /// The types in its mangled name.
    pub parameters: Vec<CType>,
    pub kind: CalleeKind,
}

/// What a call becomes.
pub enum CalleeKind {
    /// An `OpFunctionCall`.
    Ordinary,
    /// One of LLVM's own, whose name starts with `llvm.`.
    Intrinsic,
    /// A load of a built-in variable, as for `get_global_id`.
    WorkItem(BuiltIn, Item),
    /// The instruction that the table of functions lists.
    Listed(ListedFunction),
    /// An instruction of `OpenCL.std`, and the literal that the name gives it, as in `vload4`.
    Extended(OpenClOp, Option<u32>),
    /// A `convert_` function, and the type that it converts to.
    Conversion(CType),
    /// The instruction that follows `__spirv_` in the name.
    Instruction(Op),
    /// A function on images or samplers.
    Image,
    /// `ndrange_1D`, `ndrange_2D` or `ndrange_3D`.
    NdRange,
}

impl Callee {
    pub fn new(function: &Function<'_>) -> Self {
        let symbol = unquote(function.name);
        let (name, parameters) = builtin::demangle(&symbol);
        let mut callee = Self {
            name: name.into(),
            parameters,
            kind: CalleeKind::Ordinary,
        };
        let is_mangled = symbol != name;
        let may_be_built_in = is_mangled || name.starts_with("__") || name == "printf";
        if function.name.starts_with("llvm.") {
            callee.kind = CalleeKind::Intrinsic;
        } else if may_be_built_in && !function.is_defined() {
            let kind = if name.starts_with("__spirv_") {
                spirv_function(name)
            } else {
                opencl_function(name, callee.class())
            };
            callee.kind = kind.unwrap_or(CalleeKind::Ordinary);
        }
        callee
    }

    /// The class of the first parameter, which chooses among a built-in's instructions.
    pub fn class(&self) -> Class {
        let first = self.parameters.first().map(CType::scalar);
        first.map_or(Class::Signed, |(class, _)| class)
    }

    /// Whether its calls become instructions, so that it needs no declaration.
    pub fn is_built_in(&self) -> bool {
        !matches!(self.kind, CalleeKind::Ordinary)
    }
}

/// Recognises a name that starts with `__spirv_`. It may end in `_R` and its result's type.
fn spirv_function(name: &str) -> Option<CalleeKind> {
    if let Some(name) = name.strip_prefix("__spirv_ocl_") {
        let name = name.split("_R").next()?.trim_end_matches('_');
        let info = ExtSet::OpenCl.instruction_named(name)?;
        return Some(CalleeKind::Extended(OpenClOp(info.opcode), None));
    }
    if let Some(built_in) = built_in_named(name) {
        let listed = WORK_ITEMS.find(|(listed, _)| listed == built_in);
        let item = listed.map_or(Item::Int, |(_, (_, item))| item);
        return Some(CalleeKind::WorkItem(built_in, item));
    }
    let instruction = name.strip_prefix("__spirv_")?.split('_').next()?;
    Op::from_name(&format!("Op{instruction}")).map(CalleeKind::Instruction)
}

/// Recognises a function of OpenCL C whose first parameter is of `class`.
fn opencl_function(name: &str, class: Class) -> Option<CalleeKind> {
    if let Some(target) = name.strip_prefix("convert_") {
        CType::named(builtin::modifiers(target).base).map(CalleeKind::Conversion)
    } else if let Some((built_in, item)) = WORK_ITEMS.get(name) {
        Some(CalleeKind::WorkItem(built_in, item))
    } else if let Some(listed) = builtin::function(name) {
        Some(CalleeKind::Listed(listed))
    } else if let Some((op, literal)) = builtin::extended(name, class) {
        Some(CalleeKind::Extended(op, literal))
    } else if matches!(name, "ndrange_1D" | "ndrange_2D" | "ndrange_3D") {
        Some(CalleeKind::NdRange)
    } else {
        super::image::is_function(name).then_some(CalleeKind::Image)
    }
}
