//! The faults that the text form cannot express. The others are in `tests/cases/verify`.

use spirula_ir::Module;

use super::{Stage, Violation, verify};
use crate::{Backing, Def, Label, Program, Site, SiteId, StmtKind, Value};

const VALID: &str = "
    Program[GLCompute size=8x1x1]
    %id = Local[0]
    %index = Add %id, 1
    Jump[L0] true
    Label[L0]
";

fn violation_after(damage: impl FnOnce(&mut Program)) -> Violation {
    let mut program: Program = VALID.parse().unwrap();
    verify(&program, Stage::Finished).unwrap();
    damage(&mut program);
    verify(&program, Stage::Finished).unwrap_err().violation
}

/// A site at the one instruction of a small module.
fn site(caller: Option<SiteId>) -> Site {
    let words = spirula_text::assemble("OpCapability Shader", &Default::default()).unwrap();
    let module = Module::from_bytes(&spirula_binary::to_bytes(&words)).unwrap();
    let inst = module.inst_at(spirula_binary::HEADER_WORDS as u32).unwrap();
    Site { inst, caller }
}

#[test]
fn what_a_statement_names_must_exist() {
    let missing_operand = violation_after(|program| program.code[1].args[0] = Value(99));
    assert_eq!(missing_operand, Violation::NoSuch("operand"));
    let missing_result = violation_after(|program| program.code[1].results[0] = Value(99));
    assert_eq!(missing_result, Violation::NoSuch("result"));
    for kind in [StmtKind::Jump(Label(1)), StmtKind::Label(Label(1))] {
        let missing_label = violation_after(|program| program.code[2].kind = kind);
        assert_eq!(missing_label, Violation::NoSuch("label"));
    }
    let missing_site = violation_after(|program| {
        program.sites.push(site(None));
        program.code[0].site = SiteId(1);
    });
    assert_eq!(missing_site, Violation::NoSuch("site"));
}

#[test]
fn the_tables_must_be_whole() {
    let no_null = violation_after(|program| program.regions[0].backing = Backing::Private(4));
    assert_eq!(no_null, Violation::NullRegion);
    let own_caller = violation_after(|program| program.sites.push(site(Some(SiteId(0)))));
    assert_eq!(own_caller, Violation::SiteOrder);
    let missing_resource = violation_after(|program| {
        program.sites.push(site(None));
        program
            .regions
            .push(crate::Region::new(Backing::Resource(0)));
    });
    assert_eq!(missing_resource, Violation::NoSuch("resource"));
}

#[test]
fn a_constant_fits_its_width_and_is_no_result() {
    let too_wide = violation_after(|program| {
        let one = program.code[1].args[1];
        program.values[one.index()].def = Def::Constant(1 << 32);
    });
    assert_eq!(too_wide, Violation::ConstantTooWide);
    let defined = violation_after(|program| program.code[1].results[0] = program.code[1].args[1]);
    assert_eq!(defined, Violation::Redefinition);
}

#[test]
fn a_bound_may_not_be_tighter_than_the_operation_allows() {
    let tight_result = violation_after(|program| {
        let index = program.code[1].results[0];
        program.bounds[index.index()] = 7;
    });
    assert_eq!(
        tight_result,
        Violation::UnsoundBound {
            claimed: 7,
            derived: 8
        }
    );
    let tight_constant = violation_after(|program| {
        let one = program.code[1].args[1];
        program.bounds[one.index()] = 0;
    });
    assert_eq!(
        tight_constant,
        Violation::UnsoundBound {
            claimed: 0,
            derived: 1
        }
    );
}
