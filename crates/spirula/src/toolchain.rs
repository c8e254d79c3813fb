//! The toolchain, as functions from words to words.

use spirula_binary::{Binary, Diagnostic};
use spirula_ir::reflect;
use spirula_ir::{Module, SpecValues};
pub use spirula_opt::LinkOptions;
use spirula_report::locate::Locator;
use spirula_spec::TargetEnv;
pub use spirula_text::{AssembleOptions, DisassembleOptions};
pub use spirula_val::{DescriptorLayout, Limits, Options as ValidateOptions};

use crate::opt::Optimizer;
use crate::reflection::{self, Reflection};
use crate::{Error, Result};

/// What reports call a module that has no file.
const UNNAMED: &str = "<module>";

/// Turns assembly, in the dialect of `spirv-as`, into a module. It does not validate.
///
/// ```
/// let assembly = "%t = OpTypeFloat 32\n%c = OpConstant %t 1.5";
/// let words = spirula::assemble(assembly, &Default::default())?;
/// let text = spirula::disassemble(&words, &Default::default())?;
/// assert!(text.ends_with("%float_1_5 = OpConstant %float 1.5\n"));
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn assemble(text: &str, options: &AssembleOptions) -> Result<Vec<u32>> {
    let without_byte_order_mark = text.trim_start_matches('\u{feff}');
    Ok(spirula_text::assemble(without_byte_order_mark, options)?)
}

/// Turns a module into assembly.
pub fn disassemble(words: &[u32], options: &DisassembleOptions) -> Result<String> {
    let binary = Binary::from_words(words)?;
    Ok(spirula_text::disassemble(&binary, options)?)
}

/// Checks a module against the rules of SPIR-V and of a client API, and fails with every error.
///
/// ```
/// use spirula::ValidateOptions;
///
/// let words = spirula::assemble("OpCapability Shader", &Default::default())?;
/// let vulkan = ValidateOptions::new(spirula::target_env("vulkan1.3")?);
/// let error = spirula::validate(&words, &vulkan).unwrap_err();
/// assert!(error.diagnostics().iter().any(|diagnostic| diagnostic.code == "memory-model"));
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn validate(words: &[u32], options: &ValidateOptions) -> Result<()> {
    valid(words, options).map(drop)
}

/// Validates a module, and runs the optimiser's passes on it. See [`opt`](crate::opt) for an
/// example.
pub fn optimize(words: &[u32], optimizer: &Optimizer) -> Result<Vec<u32>> {
    let mut module = valid(words, &optimizer.validation)?;
    optimizer
        .run(&mut module)
        .map_err(|error| located(words, vec![error]))?;
    let result = module.to_words();
    if optimizer.has_custom_pass() {
        validate(&result, &optimizer.validation).map_err(|Error(errors)| {
            let note = "the module was valid before the passes ran";
            Error(errors.into_iter().map(|error| error.note(note)).collect())
        })?;
    }
    Ok(result)
}

/// Makes every specialisation constant, and all that is computed from them, an ordinary constant.
///
/// Each of `values` is a `SpecId` and its bits, such as `(3, 0.5f32.to_bits().into())`; the other
/// constants keep their defaults. The module must be valid, though no client API's rules or layouts
/// are checked.
pub fn specialize(words: &[u32], values: &[(u32, u64)]) -> Result<Vec<u32>> {
    let mut module = valid(words, &lenient())?;
    let values = spec_values(&module, values)?;
    spirula_opt::specialise(&mut module, &values).map_err(|error| located(words, vec![error]))?;
    Ok(module.to_words())
}

/// Links modules into one. Each comes with the name that errors call it by.
pub fn link(modules: &[(&str, &[u32])], options: &LinkOptions) -> Result<Vec<u32>> {
    let mut binaries = Vec::new();
    for &(name, words) in modules {
        let binary =
            Binary::from_words(words).map_err(|error| error.note(format!("in `{name}`")))?;
        binaries.push((name, binary));
    }
    let inputs: Vec<_> = binaries
        .iter()
        .map(|(name, binary)| (*name, binary))
        .collect();
    match spirula_opt::link(&inputs, options) {
        Ok(module) => Ok(module.to_words()),
        Err(errors) => Err(located_in_inputs(&inputs, errors)),
    }
}

/// The linker's `errors`, with the instruction and the source line of each place.
fn located_in_inputs(inputs: &[(&str, &Binary<'_>)], mut errors: Vec<Diagnostic>) -> Error {
    let mut locators: Vec<_> = inputs
        .iter()
        .map(|&(name, binary)| Locator::new(name, binary))
        .collect();
    for location in errors.iter_mut().flat_map(|error| &mut error.locations) {
        let file = location.file.as_deref();
        let candidates: Vec<usize> = (0..)
            .zip(inputs)
            .filter_map(|(index, &(name, _))| (file == Some(name)).then_some(index))
            .collect();
        // A name that two inputs share does not say which of them the word is in.
        if let [input] = candidates[..] {
            locators[input].fill(location);
        }
    }
    Error(errors)
}

/// Describes what a module offers and needs. Array lengths and workgroup sizes follow `values`,
/// which are as in [`specialize`].
///
/// ```
/// # let words = spirula::assemble(include_str!("../examples/shaders/scale.spvasm"), &Default::default())?;
/// let reflection = spirula::reflect(&words, &[])?;
/// assert_eq!(reflection.entry_points[0].workgroup_size, Some([4, 1, 1]));
/// let buffer = &reflection.descriptors[0];
/// assert_eq!((buffer.name.as_deref(), buffer.set, buffer.binding), (Some("numbers"), 0, Some(0)));
/// assert_eq!(buffer.kind, Some(spirula::reflection::DescriptorKind::StorageBuffer));
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn reflect(words: &[u32], values: &[(u32, u64)]) -> Result<Reflection> {
    let module = read(words)?;
    let values = spec_values(&module, values)?;
    Ok(reflection::describe(reflect::Reflection::new(
        &module, &values,
    )))
}

/// The rules that the passes rely on, and no more.
pub(crate) fn lenient() -> ValidateOptions {
    let mut options = ValidateOptions::new(TargetEnv::default());
    options.skip_block_layout = true;
    options
}

fn read(words: &[u32]) -> Result<Module> {
    Module::from_words(words).map_err(|error| located(words, vec![error]))
}

fn valid(words: &[u32], options: &ValidateOptions) -> Result<Module> {
    let module = read(words)?;
    let errors = spirula_val::validate(&module, options);
    if errors.is_empty() {
        Ok(module)
    } else {
        Err(located(words, errors))
    }
}

/// As [`spec_map`], if the module has a constant for each value.
fn spec_values(module: &Module, values: &[(u32, u64)]) -> Result<SpecValues> {
    let declared = reflect::spec_constants(module);
    for &(id, _) in values {
        if !declared.iter().any(|constant| constant.spec_id == id) {
            return Err(invalid_spec(format!("no constant has the `SpecId` {id}")));
        }
    }
    spec_map(values)
}

/// The values by their `SpecId`s, of which none may come twice.
pub(crate) fn spec_map(values: &[(u32, u64)]) -> Result<SpecValues> {
    let mut map = SpecValues::new();
    for &(id, bits) in values {
        if map.insert(id, bits).is_some() {
            return Err(invalid_spec(format!("the `SpecId` {id} is given twice")));
        }
    }
    Ok(map)
}

fn invalid_spec(message: String) -> Error {
    Diagnostic::usage("invalid-spec", message).into()
}

/// `errors` with the instructions and source lines that `words` has for them.
fn located(words: &[u32], errors: Vec<Diagnostic>) -> Error {
    let Ok(binary) = Binary::from_words(words) else {
        return Error(errors);
    };
    let mut locator = Locator::new(UNNAMED, &binary);
    let errors = errors.into_iter().map(|error| locator.complete(error));
    Error(errors.collect())
}
