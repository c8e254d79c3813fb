//! Friendly names: what `OpName` or a built-in calls an id, or else a description of a type or a
//! constant.
//!
//! An id keeps the first name that it is offered, and a name that is taken gets a suffix.
//! Invariant: no two ids that a module defines print alike, so the text assembles to the same
//! module.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Binary, Decoder, Id, IdMap, Inst, Text};
use spirula_spec::{AccessQualifier, BuiltIn, Decoration, FPEncoding, Op, StorageClass};

use crate::number;

/// Built-ins that are named as in GLSL: `gl_` and their own name, with `ID` for `Id` and
/// `WorkGroup` for `Workgroup`.
const GLSL_BUILT_INS: &str = "Position PointSize ClipDistance CullDistance VertexId InstanceId PrimitiveId \
    InvocationId Layer ViewportIndex TessLevelOuter TessLevelInner TessCoord PatchVertices FragCoord PointCoord \
    FrontFacing SampleId SamplePosition SampleMask FragDepth HelperInvocation NumWorkgroups WorkgroupSize WorkgroupId \
    LocalInvocationId GlobalInvocationId LocalInvocationIndex VertexIndex InstanceIndex BaseInstance";

/// Built-ins that go by their own name.
const KERNEL_BUILT_INS: &str = "WorkDim GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId SubgroupSize \
    SubgroupMaxSize NumSubgroups NumEnqueuedSubgroups SubgroupId SubgroupLocalInvocationId";

/// The names of a module's ids. With none, every id prints as its number.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    text: String,
    /// Each name's bytes in `text`; empty for an id that has claimed its own number.
    spans: IdMap<Range<u32>>,
}

impl Names {
    pub fn friendly(binary: &Binary<'_>) -> Self {
        // The name of a type holds those of its parts, so a chain of types could double the length
        // at each link.
        let budget = (1 << 20) + 8 * binary.words().len();
        let mut namer = Namer {
            budget,
            ..Namer::default()
        };
        for inst in binary.instructions().flatten() {
            namer.visit(inst);
        }
        namer.names
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&str> {
        let span = self.spans.get(Id::new(id)?)?;
        if span.is_empty() {
            return None;
        }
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

/// Chooses the names, in one pass over a module.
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
            (Op::Name, [target, name @ ..]) => {
                if let Some(name) = Text::read(name) {
                    self.offer(*target, sanitize(name));
                }
            }
            (Op::Decorate, &[target, decoration, built_in])
                if Decoration(decoration) == Decoration::BuiltIn =>
            {
                if let Some(name) = built_in_name(BuiltIn(built_in)) {
                    self.offer(target, name);
                }
            }
            _ => {
                if let Some(result) = inst.result() {
                    self.name_result(inst, result);
                }
            }
        }
    }

    /// Names what `inst` defines, unless an earlier instruction has.
    #[inline]
    fn name_result(&mut self, inst: Inst<'_>, result: Id) {
        // The decoder needs to see only the number types in order to read a constant's literal.
        let is_number_type = matches!(inst.op(), Op::TypeInt | Op::TypeFloat);
        let is_well_formed = !is_number_type || self.decoder.decode(inst).is_ok();
        if self.names.spans.contains(result) {
            return;
        }
        let number = result.get();
        if is_well_formed
            && self.names.text.len() < self.budget
            && let Some(description) = self.describe(inst, result)
        {
            self.offer(number, description);
        } else if self.has_numerals && self.taken.contains_key(number.to_string().as_str()) {
            // Another id is called by this one's number, so this one needs a suffix.
            self.offer(number, number.to_string());
        } else {
            self.names.set(result, "");
        }
    }

    /// Gives `id` this name, with a suffix if it is taken, unless `id` has a name already.
    fn offer(&mut self, id: u32, name: String) {
        let Some(id) = Id::new(id).filter(|&id| !self.names.spans.contains(id)) else {
            return;
        };
        let spelled_id = if name.starts_with('0') {
            None
        } else {
            name.parse().ok().and_then(Id::new)
        };
        self.has_numerals |= spelled_id.is_some();
        let spelled_span = spelled_id.and_then(|id| self.names.spans.get(id));
        let is_number_of_unnamed_id = spelled_span.is_some_and(Range::is_empty);

        let unique = match self.taken.get(name.as_str()) {
            Some(&next_suffix) => self.with_free_suffix(name, next_suffix),
            None if is_number_of_unnamed_id => self.with_free_suffix(name, 0),
            None => name,
        };
        self.names.set(id, &unique);
        self.taken.insert(unique.into(), 0);
    }

    /// `name` with the first suffix from `suffix` on that is not taken.
    fn with_free_suffix(&mut self, name: String, mut suffix: u32) -> String {
        loop {
            let candidate = format!("{name}_{suffix}");
            suffix += 1;
            if !self.taken.contains_key(candidate.as_str()) {
                self.taken.insert(name.into(), suffix);
                return candidate;
            }
        }
    }

    /// A name for a type or a constant that says what it is, such as `v4float` or `uint_1`.
    fn describe(&self, inst: Inst<'_>, result: Id) -> Option<String> {
        let name = |id: u32| self.names.to_string(id);
        Some(match (inst.op(), inst.arguments()) {
            (Op::TypeVoid, _) => "void".into(),
            (Op::TypeBool, _) => "bool".into(),
            (Op::ConstantTrue, _) => "true".into(),
            (Op::ConstantFalse, _) => "false".into(),
            (Op::TypeInt, &[bits, 0]) => match c_integer_name(bits) {
                Some(name) => format!("u{name}"),
                None => format!("u{bits}"),
            },
            (Op::TypeInt, &[bits, _]) => match c_integer_name(bits) {
                Some(name) => name.into(),
                None => format!("i{bits}"),
            },
            (Op::TypeFloat, [16]) => "half".into(),
            (Op::TypeFloat, [32]) => "float".into(),
            (Op::TypeFloat, [64]) => "double".into(),
            (Op::TypeFloat, [bits]) => format!("fp{bits}"),
            (Op::TypeFloat, &[_, encoding]) => float_encoding_name(FPEncoding(encoding))?.into(),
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
                let value = value.replace('-', "n").replace(['.', '+'], "_");
                format!("{}_{value}", name(inst.result_type()?.get()))
            }
            _ => return None,
        })
    }
}

fn c_integer_name(bits: u32) -> Option<&'static str> {
    match bits {
        8 => Some("char"),
        16 => Some("short"),
        32 => Some("int"),
        64 => Some("long"),
        _ => None,
    }
}

fn float_encoding_name(encoding: FPEncoding) -> Option<&'static str> {
    Some(match encoding {
        FPEncoding::BFloat16KHR => "bfloat16",
        FPEncoding::Float8E4M3EXT => "fp8e4m3",
        FPEncoding::Float8E5M2EXT => "fp8e5m2",
        FPEncoding::Float6E2M3EXT => "fp6e2m3",
        FPEncoding::Float6E3M2EXT => "fp6e3m2",
        FPEncoding::Float4E2M1EXT => "fp4e2m1",
        FPEncoding::Float8UnsignedE8M0EXT => "fp8e8m0",
        FPEncoding::MXInt8EXT => "mxint8",
        _ => return None,
    })
}

/// `text` as a valid name, with `_` for each byte that a name cannot hold.
fn sanitize(text: Text<'_>) -> String {
    let to_name_character = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte)
        } else {
            '_'
        }
    };
    let name: String = text.to_bytes().iter().map(to_name_character).collect();
    if name.is_empty() { "_".into() } else { name }
}

fn built_in_name(built_in: BuiltIn) -> Option<String> {
    let name = built_in.to_string();
    let is_among = |list: &str| list.split(' ').any(|item| item == name);
    if is_among(GLSL_BUILT_INS) {
        let glsl_spelling = name.replace("Id", "ID").replace("Workgroup", "WorkGroup");
        Some(format!("gl_{glsl_spelling}"))
    } else if (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in) {
        Some(name + "KHR")
    } else {
        is_among(KERNEL_BUILT_INS).then_some(name)
    }
}
