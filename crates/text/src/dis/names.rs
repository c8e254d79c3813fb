//! Friendly names: what `OpName` or a built-in calls an id, or else a description of a type or a constant.
//!
//! An id keeps the first name that it is offered, and a name that is taken gets a suffix. Invariant: no two ids that a
//! module defines print alike, so the text assembles to the same module.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Binary, Decoder, Id, IdMap, Inst, Text};
use spirula_spec::{AccessQualifier, BuiltIn, Decoration, FPEncoding, Op, StorageClass};

use crate::number;

/// Built-ins that are named as in GLSL: `gl_` and their own name, with `ID` for `Id` and `WorkGroup` for `Workgroup`.
const GLSL_BUILT_INS: &str = "Position PointSize ClipDistance CullDistance VertexId InstanceId PrimitiveId \
    InvocationId Layer ViewportIndex TessLevelOuter TessLevelInner TessCoord PatchVertices FragCoord PointCoord \
    FrontFacing SampleId SamplePosition SampleMask FragDepth HelperInvocation NumWorkgroups WorkgroupSize WorkgroupId \
    LocalInvocationId GlobalInvocationId LocalInvocationIndex VertexIndex InstanceIndex BaseInstance";

/// Built-ins that go by their own name.
const KERNEL_BUILT_INS: &str = "WorkDim GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId SubgroupSize \
    SubgroupMaxSize NumSubgroups NumEnqueuedSubgroups SubgroupId SubgroupLocalInvocationId";

const ENCODINGS: &[(FPEncoding, &str)] = &[
    (FPEncoding::BFloat16KHR, "bfloat16"),
    (FPEncoding::Float8E4M3EXT, "fp8e4m3"),
    (FPEncoding::Float8E5M2EXT, "fp8e5m2"),
    (FPEncoding::Float6E2M3EXT, "fp6e2m3"),
    (FPEncoding::Float6E3M2EXT, "fp6e3m2"),
    (FPEncoding::Float4E2M1EXT, "fp4e2m1"),
    (FPEncoding::Float8UnsignedE8M0EXT, "fp8e8m0"),
    (FPEncoding::MXInt8EXT, "mxint8"),
];

/// The names of a module's ids. With none, every id prints as its number.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    text: String,
    /// Each name's bytes in `text`; empty for an id that has claimed its own number.
    spans: IdMap<Range<u32>>,
}

impl Names {
    pub fn friendly(binary: &Binary<'_>) -> Self {
        // The name of a type holds those of its parts, so a chain of types could double the length at each link.
        let budget = (1 << 20) + 8 * binary.words().len();
        let mut namer = Namer {
            budget,
            ..Namer::default()
        };
        binary
            .instructions()
            .flatten()
            .for_each(|inst| namer.visit(inst));
        namer.names
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&str> {
        let span = self
            .spans
            .get(Id::new(id)?)
            .filter(|span| !span.is_empty())?;
        self.text.get(span.start as usize..span.end as usize)
    }

    /// Appends the name of `id`, without a `%`.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, id: u32) {
        match self.get(id) {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => number::write_integer(out, id),
        }
    }

    pub fn to_string(&self, id: u32) -> String {
        self.get(id).map_or_else(|| id.to_string(), str::to_owned)
    }

    pub fn set(&mut self, id: Id, name: &str) {
        let start = self.text.len() as u32;
        self.text.push_str(name);
        self.spans.insert(id, start..self.text.len() as u32);
    }
}

#[derive(Default)]
struct Namer {
    names: Names,
    /// Each name in use, with the next suffix to try after it.
    taken: FxHashMap<Box<str>, u32>,
    /// Whether some name is a number, which an id with no name could then collide with.
    has_numerals: bool,
    /// How long all names may grow before types and constants go by their numbers.
    budget: usize,
    decoder: Decoder,
}

impl Namer {
    #[inline]
    fn visit(&mut self, inst: Inst<'_>) {
        match (inst.op(), &inst.words()[1..]) {
            (Op::Name, [target, name @ ..]) => self.offer(*target, Text::read(name).map(sanitize)),
            (Op::Decorate, &[target, decoration, which])
                if Decoration(decoration) == Decoration::BuiltIn =>
            {
                self.offer(target, built_in(BuiltIn(which)));
            }
            (op, _) => {
                let Some(result) = inst.result() else { return };
                // The decoder learns the number types, and needs no other instruction for a constant's literal.
                let is_sound =
                    !matches!(op, Op::TypeInt | Op::TypeFloat) || self.decoder.decode(inst).is_ok();
                if self.names.spans.contains(result) {
                    return;
                }
                match (is_sound && self.names.text.len() < self.budget)
                    .then(|| self.describe(inst, result))
                    .flatten()
                {
                    None if self.has_numerals
                        && self.taken.contains_key(result.get().to_string().as_str()) =>
                    {
                        self.offer(result.get(), Some(result.get().to_string()));
                    }
                    None => self.names.set(result, ""),
                    name => self.offer(result.get(), name),
                }
            }
        }
    }

    fn offer(&mut self, id: u32, name: Option<String>) {
        let Some(id) = Id::new(id).filter(|&id| !self.names.spans.contains(id)) else {
            return;
        };
        let Some(mut name) = name else {
            return;
        };
        let numeral = name
            .parse()
            .ok()
            .and_then(Id::new)
            .filter(|_| !name.starts_with('0'));
        self.has_numerals |= numeral.is_some();
        let claimed = numeral
            .and_then(|id| self.names.spans.get(id))
            .is_some_and(Range::is_empty);
        if let Some(first) = self
            .taken
            .get(name.as_str())
            .copied()
            .or(claimed.then_some(0))
        {
            let mut candidates = (first..).map(|suffix| (suffix, format!("{name}_{suffix}")));
            let (suffix, free) = candidates
                .find(|it| !self.taken.contains_key(it.1.as_str()))
                .expect("there is no end");
            self.taken
                .insert(std::mem::replace(&mut name, free).into(), suffix + 1);
        }
        self.names.set(id, &name);
        self.taken.insert(name.into(), 0);
    }

    fn describe(&self, inst: Inst<'_>, result: Id) -> Option<String> {
        let name = |id: u32| self.names.to_string(id);
        Some(match (inst.op(), inst.arguments()) {
            (Op::TypeVoid, _) => "void".into(),
            (Op::TypeBool, _) => "bool".into(),
            (Op::ConstantTrue, _) => "true".into(),
            (Op::ConstantFalse, _) => "false".into(),
            (Op::TypeInt, &[bits, signed]) => {
                let c_name = [(8, "char"), (16, "short"), (32, "int"), (64, "long")]
                    .iter()
                    .find(|row| row.0 == bits);
                match (c_name, signed) {
                    (Some((_, name)), 0) => format!("u{name}"),
                    (Some((_, name)), _) => (*name).into(),
                    (None, 0) => format!("u{bits}"),
                    (None, _) => format!("i{bits}"),
                }
            }
            (Op::TypeFloat, [16]) => "half".into(),
            (Op::TypeFloat, [32]) => "float".into(),
            (Op::TypeFloat, [64]) => "double".into(),
            (Op::TypeFloat, [bits]) => format!("fp{bits}"),
            (Op::TypeFloat, [_, encoding]) => {
                ENCODINGS.iter().find(|row| row.0.0 == *encoding)?.1.into()
            }
            (Op::TypeVector, &[component, count]) => format!("v{count}{}", name(component)),
            (Op::TypeMatrix, &[column, count]) => format!("mat{count}{}", name(column)),
            (Op::TypeArray, &[element, length]) => {
                format!("_arr_{}_{}", name(element), name(length))
            }
            (Op::TypeRuntimeArray, &[element]) => format!("_runtimearr_{}", name(element)),
            (Op::TypeNodePayloadArrayAMDX, &[element]) => format!("_payloadarr_{}", name(element)),
            (Op::TypePointer, &[class, pointee]) => {
                format!("_ptr_{}_{}", StorageClass(class), name(pointee))
            }
            (Op::TypeUntypedPointerKHR, &[class]) => format!("_ptr_{}", StorageClass(class)),
            (Op::TypeStruct, _) => format!("_struct_{}", result.get()),
            (Op::TypeOpaque, words) => format!("Opaque_{}", sanitize(Text::read(words)?)),
            (Op::TypePipe, &[access]) => format!("Pipe{}", AccessQualifier(access)),
            (Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId, _)
            | (Op::TypeQueue | Op::TypePipeStorage | Op::TypeNamedBarrier, _) => {
                inst.op().name()["OpType".len()..].into()
            }
            (Op::Constant, words) => {
                let ty = self.decoder.number(inst)?;
                let value = number::format_number(number::from_words(words, ty)?, ty);
                format!(
                    "{}_{}",
                    name(inst.result_type()?.get()),
                    value.replace('-', "n").replace(['.', '+'], "_")
                )
            }
            _ => return None,
        })
    }
}

fn sanitize(text: Text<'_>) -> String {
    let fit = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte)
        } else {
            '_'
        }
    };
    let name: String = text.to_bytes().iter().map(fit).collect();
    if name.is_empty() { "_".into() } else { name }
}

fn built_in(which: BuiltIn) -> Option<String> {
    let name = which.to_string();
    let among = |list: &str| list.split(' ').any(|item| item == name);
    if among(GLSL_BUILT_INS) {
        Some(format!(
            "gl_{}",
            name.replace("Id", "ID").replace("Workgroup", "WorkGroup")
        ))
    } else if (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&which) {
        Some(name + "KHR")
    } else {
        among(KERNEL_BUILT_INS).then_some(name)
    }
}
