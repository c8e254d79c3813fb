//! Jobs in a process that has no helper, as most programs that use the library are.

use std::io::Write;

use spirula_llvm::convert::{Form, rewrite};

/// The oldest version that is known to have the option which keeps the parser from aborting.
const OLDEST: u32 = 19;

const BROKEN_WITH_DEBUG_INFO: &str = r#"
define i32 @f() {
  %a = add i32 %b, 1
  %b = add i32 %a, 1
  ret i32 %b
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
"#;

#[test]
fn a_broken_module_with_debug_information_is_an_error() {
    if !spirula_llvm::version().is_ok_and(|version| version >= OLDEST) {
        let why = format!("there is no libLLVM of version {OLDEST} or later");
        let is_required = std::env::var_os("SPIRULA_REQUIRE_TOOLS").is_some();
        assert!(!is_required || spirula_llvm::find().is_ok(), "{why}");
        // The test harness would hide what `eprintln!` writes.
        _ = writeln!(std::io::stderr(), "skipped: {why}");
        return;
    }
    for form in [Form::Text, Form::Bitcode] {
        let error = rewrite(BROKEN_WITH_DEBUG_INFO.into(), form).unwrap_err();
        assert_eq!(error.message, "Instruction does not dominate all uses!");
    }
}
