//! Data goes where the shader's layout says, and what is saved reads back the same.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use spirula_binary::Result;
use spirula_data::{Data, FileFormat, View};
use spirula_ir::Layout;
use spirula_ir::reflect::Reflection;
use spirula_source::{Options, Shader};

/// The layout of a storage buffer with this WGSL type.
fn layout(ty: &str) -> Arc<Layout> {
    let text = format!(
        "enable f16; struct Item {{ id: u32, turn: mat2x3f, half: vec2h, counts: array<i32, 2> }}
        struct List {{ head: vec3i, items: array<Item> }}
        @group(0) @binding(0) var<storage> data: {ty};
        @compute @workgroup_size(1) fn main() {{ _ = &data; }}"
    );
    let module = Shader::load(text.as_bytes(), "a.wgsl".as_ref(), &Options::default())
        .unwrap()
        .validate()
        .unwrap();
    Reflection::new(&module, &Default::default()).resources[0]
        .layout
        .clone()
        .unwrap()
}

/// What some text fills a buffer with, where every address is 0x100.
fn bytes(text: &str, layout: Option<&Layout>) -> Result<Vec<u8>> {
    let data = Data::parse(text, layout, 0)?;
    let mut bytes = vec![0xee; data.size() as usize];
    data.fill(&mut bytes, &|_| Ok(0x100)).map(|()| bytes)
}

/// What a file with these contents fills a buffer with.
fn from_file(path: &Path, contents: &[u8], layout: &Layout) -> Result<Vec<u8>> {
    fs::write(path, contents).unwrap();
    bytes(&format!("@{}", path.display()), Some(layout))
}

#[test]
fn json_follows_the_layout() {
    let item = r#"{"counts": [-1, "0x10"], "id": 7, "turn": [[1, 2, 3], [4, 5, "-inf"]], "half": [1, -2]}"#;
    let words = "i32:1,2,3,0, 7,0,0,0, f32:1,2,3,0, 4,5,-inf,0, f16:1,-2, i32:-1,16,0";
    assert_eq!(
        bytes(&format!("[[1, 2, 3], [{item}]]"), Some(&layout("List"))),
        bytes(words, None)
    );
}

#[test]
fn lists_and_patterns() {
    assert_eq!(
        bytes("u8:1,u16:2,3,u64:&a+1", None).unwrap(),
        [1, 0, 2, 0, 3, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0]
    );
    assert_eq!(bytes("f16[2]:iota", None).unwrap(), [0, 0, 0, 0x3c]);
    assert_eq!(bytes("i8[3]:-2", None).unwrap(), [0xfe; 3]);
    let random = bytes("f32[1000]:random", None).unwrap();
    let floats: Vec<f32> = bytemuck::pod_collect_to_vec(&random);
    assert!(floats.iter().all(|float| (0.0..1.0).contains(float)));
    assert!((450.0..550.0).contains(&floats.iter().sum::<f32>()));
}

#[test]
fn saved_buffers_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for ty in [
        "List",
        "Item",
        "array<vec3f>",
        "array<f16>",
        "array<mat3x2f, 3>",
        "array<i32>",
        "f32",
    ] {
        let layout = layout(ty);
        // The last count makes an array that is saved in several pieces.
        let counts = (0..20).chain([5000]);
        for (count, name) in
            counts.flat_map(|count| ["a.json", "a.npy", "a.bin"].map(|name| (count, name)))
        {
            let size = layout
                .runtime_array()
                .map_or(layout.size, |(offset, stride)| offset + count * stride);
            let original: Vec<u8> = (0..size).map(|_| rng.u8(..)).collect();
            let path = folder.path().join(name);
            let mut saved = Vec::new();
            let mut again = Vec::new();
            FileFormat::of(&path)
                .write(&mut saved, &original, View::Layout(&layout))
                .unwrap();
            let read = from_file(&path, &saved, &layout).unwrap();
            FileFormat::of(&path)
                .write(&mut again, &read, View::Layout(&layout))
                .unwrap();
            // JSON does not keep padding or a NaN's payload.
            assert!(
                saved == again && (name == "a.json" || read == original),
                "{count} of {ty} as {name}"
            );
        }
    }
}

#[test]
fn numpy_headers() {
    let folder = tempfile::tempdir().unwrap();
    let layout = layout("array<vec3h>");
    let read = |descr: &str, fortran: &str, shape: &str, data: &[u8]| {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        let contents = [
            b"\x93NUMPY\x01\x00",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
            data,
        ]
        .concat();
        from_file(&folder.path().join("a.npy"), &contents, &layout)
            .map_err(|error| error.message.clone())
    };
    assert_eq!(
        read(">f2", "False", "2,", &[1, 2, 3, 4]),
        Ok(vec![2, 1, 4, 3])
    );
    assert_eq!(read("|u1", "True", "", &[9]), Ok(vec![9]));
    let wrong = [
        (read("<f2", "False", "1, 3", &[0; 6]), "has rows of 6 bytes"),
        (read("<f2", "True", "2, 4", &[0; 16]), "Fortran order"),
        (
            read("<f2", "False", "99999999999, 99999999999", &[0; 4]),
            "has 4 bytes of data",
        ),
        (read("<U1", "False", "1,", &[0; 4]), "holds `<U1`"),
    ];
    for (result, wanted) in wrong {
        assert!(
            result
                .clone()
                .is_err_and(|message| message.contains(wanted)),
            "{result:?}"
        );
    }
}
