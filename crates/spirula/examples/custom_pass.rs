//! A pass of one's own, which turns a multiplication by a power of two into a shift.

use spirula::Shader;
use spirula::diagnostic::Diagnostic;
use spirula::opt::{Editor, Optimizer, Pass};
use spirula::spirv::Op;

fn multiply_by_shifting(module: &mut Editor<'_>) -> Result<(), Diagnostic> {
    let mut products = module.instructions();
    products.retain(|instruction| instruction.op == Op::IMul);
    for product in &products {
        let factor = product
            .id(1)
            .and_then(|factor| module.constant_bits(factor));
        if let Some(factor) = factor.filter(|factor| factor.is_power_of_two()) {
            let uint = module.declare(Op::TypeInt, None, &[32, 0])?.as_type();
            let shift = module.declare(Op::Constant, Some(uint), &[factor.ilog2()])?;
            module.replace(
                product,
                Op::ShiftLeftLogical,
                &[product.operands[0], shift.get()],
            )?;
        }
    }
    Ok(())
}

fn main() -> spirula::Result<()> {
    let words = spirula::assemble(include_str!("shaders/scale.spvasm"), &Default::default())?;
    let mut optimizer = Optimizer::default();
    optimizer.passes = vec![
        Pass::new("shift", multiply_by_shifting),
        Pass::named("eliminate-dead-code-aggressive")?,
    ];
    let words = spirula::optimize(&words, &optimizer)?;

    let text = spirula::disassemble(&words, &Default::default())?;
    println!("{text}");
    assert!(text.contains("OpShiftLeftLogical") && !text.contains("OpIMul"));

    let mut numbers = [1u32, 2, 3, 4];
    Shader::from_words(&words)?
        .dispatch([1, 1, 1])
        .bind("numbers", &mut numbers)
        .run()?;
    assert_eq!(numbers, [8, 16, 24, 32]);
    Ok(())
}
