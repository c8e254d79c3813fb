//! The Itanium mangling of OpenCL C's overloaded functions, as clang writes it for SPIR.
//!
//! A symbol is `_Z`, the name with its length, and the parameters' types. A compound type that
//! has appeared before is written as a substitution: `S_` for the first, `S0_` for the second. So
//! `_Z5fractDv4_fPU3AS4S_` is `fract(float4, generic float4 *)`.

use std::rc::Rc;

use spirula_spec::{Dim, Op};

use crate::tables::{Table, table};
use crate::types::{I8, PRIVATE, Ty, Type, Types, VOID};

/// A parameter's type in C.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CType {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Pointer(Rc<CType>),
    /// In an address space, and with `V` for volatile and `K` for const.
    Qualified(u32, &'static str, Rc<CType>),
    Atomic(Rc<CType>),
    /// An enumeration, a struct, or one of OpenCL's opaque types.
    Named(Rc<str>),
}

/// Whether a scalar is signed, unsigned or a float, and its width; `void` has 0 and `bool` 1.
pub(crate) type Scalar = (Class, u32);

const VOID_SCALAR: Scalar = (Signed, 0);

/// The kind of number that a scalar is. LLVM's integers have no sign, so only C's types say this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    Signed,
    Unsigned,
    Float,
}

use Class::*;

const CODES: Table<Scalar> = table! {
    "i" => (Signed, 32), "j" => (Unsigned, 32), "f" => (Float, 32), "l" => (Signed, 64), "m" => (Unsigned, 64),
    "c" => (Signed, 8), "h" => (Unsigned, 8), "s" => (Signed, 16), "t" => (Unsigned, 16), "d" => (Float, 64),
    "Dh" => (Float, 16), "b" => (Unsigned, 1), "v" => (Signed, 0), "a" => (Signed, 8), "x" => (Signed, 64),
    "y" => (Unsigned, 64), "DF16_" => (Float, 16),
};

const SCALARS: Table<Scalar> = table! {
    "int" => (Signed, 32), "uint" => (Unsigned, 32), "float" => (Float, 32), "long" => (Signed, 64),
    "ulong" => (Unsigned, 64), "char" => (Signed, 8), "uchar" => (Unsigned, 8), "short" => (Signed, 16),
    "ushort" => (Unsigned, 16), "double" => (Float, 64), "half" => (Float, 16), "bool" => (Unsigned, 1),
    "void" => (Signed, 0),
};

/// What follows `ocl_` in a mangled name.
const HANDLES: Table<Op> = table! {
    "sampler" => Op::TypeSampler, "event" => Op::TypeEvent, "clkevent" => Op::TypeDeviceEvent,
    "queue" => Op::TypeQueue, "reserveid" => Op::TypeReserveId, "pipe" => Op::TypePipe,
};

/// Each image's dimensions, and whether it has depths, layers and samples.
const IMAGES: Table<[u32; 4]> = table! {
    "image1d" => [0, 0, 0, 0], "image1d_array" => [0, 0, 1, 0], "image1d_buffer" => [Dim::Buffer.0, 0, 0, 0],
    "image2d" => [1, 0, 0, 0], "image2d_array" => [1, 0, 1, 0], "image2d_depth" => [1, 1, 0, 0],
    "image2d_array_depth" => [1, 1, 1, 0], "image2d_msaa" => [1, 0, 0, 1], "image2d_array_msaa" => [1, 0, 1, 1],
    "image2d_msaa_depth" => [1, 1, 0, 1], "image2d_array_msaa_depth" => [1, 1, 1, 1], "image3d" => [2, 0, 0, 0],
};

/// The mangled suffix of each access qualifier, and its keyword.
pub(crate) const ACCESS: [(&str, &str); 3] = [
    ("ro", "read_only"),
    ("wo", "write_only"),
    ("rw", "read_write"),
];

impl Class {
    pub fn signed_if(is_signed: bool) -> Self {
        if is_signed { Signed } else { Unsigned }
    }
}

impl CType {
    /// The type in C of `ty`, whose integers are of `class`.
    pub fn of(types: &Types, ty: Ty, class: Class) -> Self {
        match types.get(ty) {
            Type::Int(1) => Self::Scalar((Unsigned, 1)),
            Type::Int(bits) => Self::Scalar((Class::signed_if(class != Unsigned), bits)),
            Type::Float(bits) => Self::Scalar((Float, bits)),
            Type::Vector(part, count) => Self::Vector(Self::of(types, part, class).scalar(), count),
            Type::Pointer(space, pointee) if types.target(pointee).is_none() => {
                Self::of(types, pointee, class).pointer(space, "")
            }
            Type::Pointer(space, _) => Self::Scalar(VOID_SCALAR).pointer(space, ""),
            Type::Handle(op, texel, literals) => {
                Self::Named(handle_name(op, &types.text(texel), &literals).into())
            }
            Type::Named(name) => Self::Named(struct_tag(&name).into()),
            _ => Self::Scalar(VOID_SCALAR),
        }
    }

    pub fn pointer(self, space: u32, qualifiers: &'static str) -> Self {
        Self::Pointer(Self::Qualified(space, qualifiers, self.into()).into())
    }

    /// The number that it is, is made of or points to; `void` if there is none.
    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => *scalar,
            Self::Pointer(inner) | Self::Qualified(_, _, inner) | Self::Atomic(inner) => {
                inner.scalar()
            }
            Self::Named(_) => VOID_SCALAR,
        }
    }

    /// The type in LLVM of a number, a vector or a handle.
    pub fn ty(&self, types: &Types) -> Option<Ty> {
        Some(match self {
            Self::Scalar((_, 0)) | Self::Pointer(_) => return None,
            Self::Scalar((Float, bits)) => types.intern(Type::Float(*bits)),
            Self::Scalar((_, 1)) => I8,
            Self::Scalar((_, bits)) => types.int(*bits),
            Self::Vector(scalar, count) => types.vector(Self::Scalar(*scalar).ty(types)?, *count),
            Self::Qualified(_, _, inner) | Self::Atomic(inner) => inner.ty(types)?,
            Self::Named(name) => {
                let name = name.strip_prefix("ocl_")?;
                if let Some(op) = HANDLES.get(name) {
                    return (op != Op::TypePipe).then(|| types.handle(op));
                }
                let (name, access) = name.rsplit_once('_')?;
                let access = ACCESS.iter().position(|&(suffix, _)| suffix == access)? as u32;
                let [dim, depth, layers, samples] = IMAGES.get(name)?;
                types.intern(Type::Handle(
                    Op::TypeImage,
                    VOID,
                    [dim, depth, layers, samples, 0, 0, access].into(),
                ))
            }
        })
    }

    /// A number or a vector from its name, such as `uchar4`.
    pub fn named(name: &str) -> Option<Self> {
        let base = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let scalar = SCALARS.get(base)?;
        match name[base.len()..].parse() {
            Ok(count @ (2 | 3 | 4 | 8 | 16)) => Some(Self::Vector(scalar, count)),
            _ => (name == base).then_some(Self::Scalar(scalar)),
        }
    }

    /// Its name in OpenCL C, without qualifiers.
    pub fn name(&self) -> String {
        match self {
            Self::Scalar(scalar) => SCALARS.name(*scalar).unwrap_or("int").into(),
            Self::Vector(scalar, count) => format!("{}{count}", Self::Scalar(*scalar).name()),
            Self::Pointer(inner) => inner.name() + "*",
            Self::Qualified(_, _, inner) | Self::Atomic(inner) => inner.name(),
            Self::Named(name) => match name.strip_prefix("ocl_") {
                Some("clkevent") => "clk_event_t".into(),
                Some("reserveid") => "reserve_id_t".into(),
                Some(name) => format!(
                    "{}_t",
                    name.rsplit_once('_').map_or(name, |(image, _)| image)
                ),
                None => format!("struct {name}"),
            },
        }
    }

    /// Appends the mangled type. `seen` holds the types that a substitution can refer to.
    fn write<'c>(&'c self, seen: &mut Vec<&'c Self>, out: &mut String) {
        if let Some(index) = seen.iter().position(|&other| other == self) {
            let digit = index
                .checked_sub(1)
                .and_then(|index| char::from_digit(index as u32, 36));
            out.push('S');
            out.extend(digit.map(|digit| digit.to_ascii_uppercase()));
            out.push('_');
            return;
        }
        let code = |scalar: &Scalar| CODES.name(*scalar).unwrap_or("i");
        match self {
            // Scalars are never substituted.
            Self::Scalar(scalar) => return out.push_str(code(scalar)),
            Self::Vector(scalar, count) => *out += &format!("Dv{count}_{}", code(scalar)),
            Self::Named(name) => *out += &format!("{}{name}", name.len()),
            Self::Pointer(inner) => {
                out.push('P');
                inner.write(seen, out);
            }
            Self::Qualified(space, qualifiers, inner) => {
                if *space != PRIVATE {
                    *out += &format!("U3AS{space}");
                }
                out.push_str(qualifiers);
                inner.write(seen, out);
            }
            Self::Atomic(inner) => {
                out.push_str("U7_Atomic");
                inner.write(seen, out);
            }
        }
        seen.push(self);
    }
}

/// The name of an opaque type: clang's where OpenCL C has the type, and otherwise llvm-spirv's.
fn handle_name(op: Op, texel: &str, literals: &[u32]) -> String {
    if let Some(name) = HANDLES.name(op) {
        return format!("ocl_{name}");
    }
    let image = literals.first_chunk().and_then(|&shape| IMAGES.name(shape));
    if let (Op::TypeImage, Some(name)) = (op, image) {
        let access = literals
            .get(6)
            .and_then(|&access| ACCESS.get(access as usize));
        let (suffix, _) = access.unwrap_or(&ACCESS[0]);
        return format!("ocl_{name}_{suffix}");
    }
    let name = op.name().replace("OpType", "__spirv_");
    if literals.is_empty() {
        return name;
    }
    let postfix: String = literals
        .iter()
        .map(|literal| format!("_{literal}"))
        .collect();
    format!("{name}__{texel}{postfix}")
}

/// An identifier for one of LLVM's named structs: `struct.Point.2` gives `Point`.
fn struct_tag(name: &str) -> String {
    let tag = name
        .rsplit('.')
        .find(|part| part.parse::<u32>().is_err())
        .unwrap_or_default()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if tag.starts_with(char::is_numeric) {
        format!("_{tag}")
    } else {
        tag
    }
}

/// The symbol of the overload of `name` that takes `parameters`.
pub(crate) fn mangle(name: &str, parameters: &[CType]) -> String {
    let mut out = format!("_Z{}{name}", name.len());
    let mut seen = Vec::new();
    for parameter in parameters {
        parameter.write(&mut seen, &mut out);
    }
    if parameters.is_empty() {
        out.push('v');
    }
    out
}

/// A function's name, and as many of its parameters as can be read. A symbol that is not mangled
/// is its own name.
pub(crate) fn demangle(symbol: &str) -> (&str, Vec<CType>) {
    let mut reader = Demangler {
        rest: symbol.strip_prefix("_Z").unwrap_or(""),
        seen: Vec::new(),
        arguments: Vec::new(),
    };
    let Some(name) = reader.name() else {
        return (symbol, Vec::new());
    };
    if reader.eat("I") {
        reader.seen.push(CType::Named(name.into()));
        reader.arguments = std::iter::from_fn(|| reader.ty(0)).collect();
        // A template's instance states its result as well.
        if !reader.eat("E") || reader.ty(0).is_none() {
            return (name, Vec::new());
        }
    }
    let parameters = std::iter::from_fn(|| reader.ty(0))
        .filter(|ty| *ty != CType::Scalar(VOID_SCALAR))
        .take(32)
        .collect();
    (name, parameters)
}

struct Demangler<'s> {
    /// The part of the symbol that is still to be read.
    rest: &'s str,
    /// The types that a substitution (`S_`) can refer to.
    seen: Vec<CType>,
    /// The arguments of a template, which `T_` refers to.
    arguments: Vec<CType>,
}

impl<'s> Demangler<'s> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .inspect(|rest| self.rest = rest)
            .is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let (digits, rest) = self
            .rest
            .split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        digits.parse().ok().inspect(|_| self.rest = rest)
    }

    fn name(&mut self) -> Option<&'s str> {
        let length = self.number()?;
        let (name, rest) = self.rest.split_at_checked(length as usize)?;
        self.rest = rest;
        Some(name)
    }

    /// The index in `S_`, `S0_` or `T1_`, after the letter.
    fn index(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_once('_')?;
        self.rest = rest;
        if digits.is_empty() {
            Some(0)
        } else {
            usize::from_str_radix(digits, 36).ok()?.checked_add(1)
        }
    }

    fn scalar(&mut self) -> Option<Scalar> {
        CODES
            .iter()
            .find_map(|(code, scalar)| self.eat(code).then_some(scalar))
    }

    fn qualifiers(&mut self) -> Option<&'static str> {
        ["VK", "V", "K"].into_iter().find(|code| self.eat(code))
    }

    /// What follows the `P` of a pointer: its address space, its qualifiers and its target.
    fn pointee(&mut self, depth: usize) -> Option<CType> {
        // Old versions of clang put the qualifiers before the address space.
        let early = self.qualifiers();
        let space = if self.eat("U") {
            self.name()?.trim_start_matches("AS").parse().unwrap_or(0)
        } else {
            PRIVATE
        };
        // `restrict` makes no difference to an overload.
        self.eat("r");
        let qualifiers = self.qualifiers().or(early).unwrap_or("");
        let target = self.ty(depth)?;
        if matches!(target, CType::Qualified(..)) {
            // A substitution brings its own qualifiers.
            return Some(target);
        }
        let qualified = CType::Qualified(space, qualifiers, target.into());
        self.seen.push(qualified.clone());
        Some(qualified)
    }

    fn ty(&mut self, depth: usize) -> Option<CType> {
        const MOST: usize = 32;
        if depth > MOST || self.seen.len() > MOST {
            return None;
        }
        let ty = if self.eat("S") {
            return self.index().and_then(|index| self.seen.get(index).cloned());
        } else if self.eat("T") {
            self.index()
                .and_then(|index| self.arguments.get(index).cloned())?
        } else if self.eat("Dv") {
            let count = self.number()?;
            let _ = self.eat("_");
            CType::Vector(self.scalar()?, count)
        } else if self.eat("U7_Atomic") {
            CType::Atomic(self.ty(depth + 1)?.into())
        } else if self.eat("P") || self.eat("R") {
            CType::Pointer(self.pointee(depth + 1)?.into())
        } else if self.eat("N") {
            // A nested name, each of whose parts can be substituted later.
            while let Some(name) = self.name() {
                self.seen.push(CType::Named(name.into()));
            }
            self.eat("E").then(|| self.seen.pop())??
        } else if let Some(name) = self.name() {
            CType::Named(name.into())
        } else {
            return self.scalar().map(CType::Scalar);
        };
        self.seen.push(ty.clone());
        Some(ty)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn clangs_names_are_read_and_written_back() {
        for symbol in [
            "_Z12get_work_dimv",
            "_Z5fractDv4_fPU3AS4S_",
            "_Z6remquoDv2_dS_PDv2_i",
            "_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_fS1_S1_",
            "_Z21async_work_group_copyPU3AS3Dv2_hPU3AS1KS_m9ocl_event",
            "_Z39atomic_compare_exchange_strong_explicitPU3AS1VU7_AtomiciPii12memory_orderS4_12memory_scope",
        ] {
            let (name, parameters) = super::demangle(symbol);
            assert_eq!(super::mangle(name, &parameters), symbol);
        }
    }
}
