//! Reflecting, building, specialising, linking and optimising.

use spirula::opt::{Optimizer, Pass};
use spirula::reflection::{DescriptorKind, Scalar, Shape};
use spirula::spirv::{Capability, Dim, Op};
use spirula::{Result, Shader};

use crate::{assemble, code, scale, scaled};

#[test]
fn a_builder_adds_to_a_module() -> Result<()> {
    let builder = spirula::build::open(&scale(), spirula::target_env("vulkan1.1")?)?;
    builder.compute("second", [2, 1, 1], || Ok(()))?;
    let entries = spirula::reflect(&builder.finish()?, &[])?.entry_points;
    let names: Vec<&str> = entries.iter().map(|entry| &*entry.name).collect();
    assert_eq!(names, ["main", "second"]);
    Ok(())
}

#[test]
fn specialising_fixes_a_constant() {
    let words = spirula::specialize(&scale(), &[(0, 100)]).unwrap();
    assert_eq!(scaled(&words), [108, 116, 124, 132]);
    assert!(
        spirula::reflect(&words, &[])
            .unwrap()
            .spec_constants
            .is_empty()
    );
    assert_eq!(
        code(spirula::specialize(&scale(), &[(9, 1)])),
        "invalid-spec"
    );
}

#[test]
fn linking_resolves_imports_and_shows_those_that_it_cannot() {
    let module = |kind: &str| {
        assemble(&format!(
            "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
             OpDecorate %v LinkageAttributes \"v\" {kind}
             %f = OpTypeFloat 32 %p = OpTypePointer Private %f %v = OpVariable %p Private"
        ))
    };
    let import = module("Import");
    let export = module("Export");
    let linked = spirula::link(&[("a", &import), ("b", &export)], &Default::default()).unwrap();
    assert_eq!(
        spirula::disassemble(&linked, &Default::default())
            .unwrap()
            .matches("OpVariable")
            .count(),
        1
    );
    let error = spirula::link(&[("a", &import)], &Default::default()).unwrap_err();
    let place = &error.diagnostics()[0].locations[0];
    assert!(
        place.file.as_deref() == Some("a") && place.instruction.is_some(),
        "{error}"
    );
}

#[test]
fn a_pass_inserts_and_replaces_and_is_held_to_validity() {
    let run = |pass: Pass| {
        let mut optimizer = Optimizer::default();
        optimizer.passes.push(pass);
        spirula::optimize(&scale(), &optimizer)
    };
    let doubling = Pass::new("double", |module| {
        let store = module
            .instructions()
            .into_iter()
            .find(|inst| inst.op == Op::Store)
            .unwrap();
        let value = module.definition(store.id(1).unwrap()).unwrap();
        assert_eq!(module.users(value.result.unwrap())[0].op, Op::Store);
        let twice =
            module.insert_before(&store, Op::IAdd, value.result_type, &[store.operands[1]; 2])?;
        module.add(Op::Capability, &[Capability::Int64.0])?;
        module.replace(
            &store,
            Op::Store,
            &[store.operands[0], twice.result.unwrap().get()],
        )
    });
    assert_eq!(scaled(&run(doubling).unwrap()), [16, 32, 48, 64]);
    let removing = |times: usize| {
        Pass::new("remove", move |module| {
            let product = module
                .instructions()
                .into_iter()
                .find(|inst| inst.op == Op::IMul)
                .unwrap();
            (0..times).try_for_each(|_| module.remove(&product))
        })
    };
    assert!(
        run(removing(1))
            .unwrap_err()
            .to_string()
            .contains("valid before the passes ran")
    );
    assert_eq!(code(run(removing(2))), "pass");
}

#[test]
fn every_prefix_of_a_module_is_refused() {
    let words = scale();
    for cut in (0..words.len()).map(|length| &words[..length]) {
        assert!(
            !spirula::validate(cut, &Default::default())
                .unwrap_err()
                .to_string()
                .is_empty()
        );
        assert!(
            spirula::optimize(cut, &Optimizer::size()).is_err() && Shader::from_words(cut).is_err()
        );
    }
}

#[test]
fn reflection_gives_kinds_counts_and_layouts() -> Result<()> {
    let words = assemble(include_str!("shaders/scene.spvasm"));
    let all = spirula::reflect(&words, &[(7, 5)])?;
    let [scene, textures] = &all.descriptors[..] else {
        panic!("{all:?}")
    };
    assert_eq!(
        (scene.set, scene.binding, scene.kind),
        (1, Some(2), Some(DescriptorKind::UniformBuffer))
    );
    assert_eq!(
        (textures.kind, textures.count),
        (Some(DescriptorKind::CombinedImageSampler), Some(5))
    );
    assert_eq!(
        textures.image.map(|image| (image.dim, image.scalar)),
        Some((Dim::Cube, Some(Scalar::F32)))
    );
    assert_eq!(all.entry_points[0].uses, [all.outputs[0].id, scene.id]);
    assert_eq!(
        (
            all.outputs[0].slot.location,
            all.push_constants.len(),
            all.inputs.len()
        ),
        (Some(4), 1, 0)
    );
    assert_eq!(
        (all.spec_constants[0].scalar, all.spec_constants[0].default),
        (Scalar::I32, 2)
    );
    let layout = scene.layout.as_deref().unwrap();
    let Shape::Struct(members) = &layout.shape else {
        panic!("{layout:?}")
    };
    assert_eq!(
        (&*layout.name, layout.size, &*members[0].layout.name),
        ("Scene", 116, "mat2x3<f32>")
    );
    assert!(matches!(
        members[0].layout.shape,
        Shape::Matrix {
            columns: 2,
            rows: 3,
            stride: 16,
            row_major: true,
            ..
        }
    ));
    assert!(matches!(
        members[1].layout.shape,
        Shape::Array {
            count: Some(5),
            stride: 16,
            ..
        }
    ));
    assert_eq!(
        (members[1].name.as_deref(), members[1].offset),
        (Some("weights"), 48)
    );
    Ok(())
}
