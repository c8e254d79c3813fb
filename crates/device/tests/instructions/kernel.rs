//! Runs a few instructions on rows of operands, on every engine.
//!
//! A signature such as `v3f32 u8 -> bool` gives the types of the operands `%a` to `%h` and of the
//! results `%r` to `%u`. The instructions may name any such type, matrices such as `%m2x3f32`, and
//! constants such as `%u32_7`. A row holds the bits of each component in turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use spirula_device::{Engine, HostMemory, Pipeline, VectorLevel};
use spirula_ir::Module;

use crate::number::FLOATS;
use crate::support;

/// How many rows also run with some or all of their operands as constants.
const CONSTANT_ROWS: usize = 10;

pub type Row = Vec<u64>;

/// The instructions under test, and what the module around them needs.
#[derive(Clone, Default)]
pub struct Kernel {
    pub signature: String,
    pub body: String,
    /// Decorations, a blank line, and then types and variables. A variable's name starts with
    /// `%global`.
    pub declarations: String,
    pub local_size: usize,
    pub subgroup_size: u32,
    /// The bytes of a third buffer, at binding 2.
    pub scratch_bytes: u64,
    /// Whether the module has a kernel and OpenCL.std. Its integers must then be unsigned.
    pub is_opencl: bool,
    /// Whether a kernel's addresses have 64 bits, and not 32.
    pub has_wide_addresses: bool,
    /// More `OpCapability` and `OpExtension` lines.
    pub capabilities: String,
    /// More `OpExtInstImport` lines.
    pub imports: String,
    /// More `OpExecutionMode` lines.
    pub modes: String,
    /// The variables of the function that has the body.
    pub locals: String,
    /// Other functions.
    pub functions: String,
    /// The code of the one finding that the checker must make.
    pub finding: Option<&'static str>,
}

/// A scalar or a vector type in a signature.
#[derive(Clone, Copy)]
pub struct Type<'t> {
    /// Such as `v3f32`.
    pub name: &'t str,
    /// Such as `f32`.
    pub scalar: &'t str,
    pub components: usize,
}

impl<'t> Type<'t> {
    fn new(name: &'t str) -> Self {
        match name.strip_prefix('v') {
            Some(rest) => Self {
                name,
                scalar: &rest[1..],
                components: rest[..1].parse().unwrap(),
            },
            None => Self {
                name,
                scalar: name,
                components: 1,
            },
        }
    }
}

/// The scalar type of each component of each type.
pub fn scalars<'t>(types: &[Type<'t>]) -> Vec<&'t str> {
    let components = |ty: &Type<'t>| std::iter::repeat_n(ty.scalar, ty.components);
    types.iter().flat_map(components).collect()
}

impl Kernel {
    pub fn new(signature: impl Into<String>, body: impl Into<String>) -> Self {
        Self {
            signature: signature.into(),
            body: body.into(),
            local_size: 64,
            subgroup_size: 32,
            ..Self::default()
        }
    }

    /// One core instruction, or one of GLSL.std.450 if `name` does not start with `Op`, on all the
    /// operands in order. Two results are the members of its struct.
    pub fn instruction(name: &str, signature: impl Into<String>) -> Self {
        let empty = Self::new(signature, "");
        let operand_names = ('a'..).take(empty.operands().len());
        let operands: String = operand_names.map(|name| format!(" %{name}")).collect();
        let instruction = |ty: &str| {
            if name.starts_with("Op") {
                format!("{name} %{ty}{operands}")
            } else {
                format!("OpExtInst %{ty} %glsl {name}{operands}")
            }
        };
        let results: Vec<&str> = empty.results().iter().map(|ty| ty.name).collect();
        let mut kernel = empty.clone();
        if let [first, second] = results[..] {
            kernel.declarations = format!("\n\n%pair = OpTypeStruct %{first} %{second}");
            kernel.body = format!(
                "%both = {}
                %r = OpCompositeExtract %{first} %both 0
                %s = OpCompositeExtract %{second} %both 1",
                instruction("pair")
            );
        } else {
            kernel.body = format!("%r = {}", instruction(results[0]));
        }
        kernel
    }

    /// The same in a kernel, where a name that does not start with `Op` is one of OpenCL.std.
    pub fn opencl(name: &str, signature: impl Into<String>) -> Self {
        Self {
            is_opencl: true,
            ..Self::instruction(name, signature)
        }
    }

    pub fn operands(&self) -> Vec<Type<'_>> {
        let (operands, _) = self.signature.split_once("->").unwrap();
        operands.split_whitespace().map(Type::new).collect()
    }

    pub fn results(&self) -> Vec<Type<'_>> {
        let (_, results) = self.signature.split_once("->").unwrap();
        results.split_whitespace().map(Type::new).collect()
    }

    /// What a failure calls it.
    fn title(&self) -> String {
        format!("{}\n{}", self.signature, self.body)
    }

    /// Demands the results of `reference`, on each of `rows` for which it has any.
    pub fn equals(&self, mut rows: Vec<Row>, reference: impl Fn(&[u64]) -> Option<Row>) {
        rows.retain(|row| reference(row).is_some());
        self.satisfies(rows, |row, found| {
            let wanted = reference(row)?;
            (wanted != found).then(|| format!("{wanted:x?}"))
        });
    }

    /// Runs `rows` as values that differ between invocations, and some again as uniform values and
    /// as constants. `complain` is given a row and its results, and says what it wanted instead if
    /// those are wrong.
    pub fn satisfies(
        &self,
        mut rows: Vec<Row>,
        complain: impl Fn(&[u64], &[u64]) -> Option<String>,
    ) {
        let title = self.title();
        assert!(rows.len() >= CONSTANT_ROWS, "{title}: too few rows");
        Rng::with_seed(1).shuffle(&mut rows);
        let count = rows.len().next_multiple_of(self.local_size);
        let rows: Vec<Row> = rows.into_iter().cycle().take(count).collect();
        let mut results = self.execute(&rows, CONSTANT_ROWS).into_iter();
        let forms = [
            ("varying", count),
            ("uniform", count / self.local_size),
            ("constant", CONSTANT_ROWS),
        ];
        for (form, count) in forms {
            for row in &rows[..count] {
                let found = results.next().unwrap();
                if let Some(wanted) = complain(row, &found) {
                    panic!("{title}\nof the {form} {row:x?} gave {found:x?}, not {wanted}");
                }
            }
        }
    }

    /// Gives one row to each invocation, and demands the results in `wanted`.
    pub fn gives(&self, rows: &[Row], wanted: &[Row]) {
        assert_eq!(rows.len() % self.local_size, 0);
        assert_eq!(rows.len(), wanted.len());
        let title = self.title();
        let size = self.subgroup_size;
        for (index, (found, wanted)) in self.execute(rows, 0).iter().zip(wanted).enumerate() {
            assert_eq!(
                found, wanted,
                "{title}\nin invocation {index}, with subgroups of {size}"
            );
        }
    }

    /// The results of all calls of the body, on which the engines must agree.
    fn execute(&self, rows: &[Row], constant_rows: usize) -> Vec<Row> {
        let title = self.title();
        let text = self.assembly(rows, constant_rows);
        let module = support::assemble(&text);
        assert_eq!(
            spirula_val::validate(&module, &Default::default()),
            [],
            "{title}"
        );

        let calls = rows.len() + rows.len() / self.local_size + constant_rows;
        let checked = self.run(&module, Engine::Check, VectorLevel::host(), rows, calls);
        // Compiling takes long, so each module takes the JIT at only one of the levels.
        let levels: Vec<VectorLevel> = VectorLevel::available().collect();
        let jit_level = levels[text.len() % levels.len()];
        for (engine, level) in support::unchecked_engines() {
            if engine != Engine::Jit || level == jit_level {
                let results = self.run(&module, engine, level, rows, calls);
                assert!(
                    results == checked,
                    "{engine:?} at {level} differs on {title}"
                );
            }
        }
        checked
    }

    fn run(
        &self,
        module: &Arc<Module>,
        engine: Engine,
        level: VectorLevel,
        rows: &[Row],
        calls: usize,
    ) -> Vec<Row> {
        let title = self.title();
        let mut options = support::options(engine, level);
        options.subgroup_size = self.subgroup_size;
        let pipeline = Pipeline::new(module.clone(), &options);
        let pipeline = pipeline.unwrap_or_else(|error| panic!("{error}\n{title}"));

        let result_scalars = scalars(&self.results());
        let input = HostMemory::from_bytes(bytemuck::cast_slice(&rows.concat())).unwrap();
        let output = HostMemory::new((calls * result_scalars.len() * 8) as u64).unwrap();
        let scratch = HostMemory::new(self.scratch_bytes).unwrap();
        let workgroups = (rows.len() / self.local_size) as u32;
        let dispatch = support::dispatch(workgroups, &[input, output.clone(), scratch]);
        let outcome = pipeline.dispatch(&dispatch).unwrap();

        let findings = outcome.findings.iter();
        let codes: BTreeSet<&str> = findings.map(|finding| finding.kind().code()).collect();
        let wanted = self.finding.filter(|_| engine == Engine::Check);
        assert!(codes.into_iter().eq(wanted), "{outcome:?}\n{title}");

        let mut words: Vec<u64> = bytemuck::pod_collect_to_vec(&output.to_vec());
        // A NaN's sign and payload may be anything, so all are made the same.
        for (bits, scalar) in words.iter_mut().zip(result_scalars.iter().cycle()) {
            if let Some(float) = FLOATS
                .iter()
                .find(|float| *scalar == format!("f{}", float.bits))
            {
                *bits = float.encode(float.decode(*bits));
            }
        }
        words
            .chunks(result_scalars.len())
            .map(<[u64]>::to_vec)
            .collect()
    }
}
