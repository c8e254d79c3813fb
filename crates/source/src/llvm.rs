//! LLVM IR, which the translator turns into a module of kernels, and the repairs that llvm-spirv's
//! modules need. Without the feature `llvm`, IR is refused and modules are left as they are.

pub(crate) use self::translator::{is_bitcode, repair_words, translate, validated};

#[cfg(feature = "llvm")]
mod translator {
    use spirula_binary::Result;
    pub(crate) use spirula_translate::{is_bitcode, repair_words, validated};

    use crate::Options;

    pub(crate) fn translate(ir: &[u8], options: &Options) -> Result<Vec<u32>> {
        spirula_translate::from_llvm(ir, options.target_env.unwrap_or_default())
    }
}

#[cfg(not(feature = "llvm"))]
mod translator {
    use spirula_binary::{Binary, Diagnostic, Result};
    use spirula_ir::Module;

    use crate::Options;

    pub(crate) fn is_bitcode(_: &[u8]) -> bool {
        false
    }

    pub(crate) fn repair_words(_: &Binary<'_>) -> Option<Vec<u32>> {
        None
    }

    pub(crate) fn validated(
        module: Module,
        options: &spirula_val::Options,
    ) -> Result<Module, Vec<Diagnostic>> {
        let errors = spirula_val::validate(&module, options);
        if errors.is_empty() {
            Ok(module)
        } else {
            Err(errors)
        }
    }

    pub(crate) fn translate(_: &[u8], _: &Options) -> Result<Vec<u32>> {
        Err(Diagnostic::unsupported(
            "LLVM IR and OpenCL C need the feature `llvm`, which this build lacks",
        ))
    }
}
