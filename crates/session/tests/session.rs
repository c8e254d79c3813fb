//! What no door shows by itself: text and the caller's slices mean the same, in every mode.

use spirula_binary::Diagnostic;
use spirula_session::{
    ArgumentExample, Bound, Contents, Control, Hint, HostSlice, Inputs, Mode, Options, Session,
    Setting, Shader, Slotted, Spelling,
};

/// A door that gives no advice.
struct Terse;

impl Spelling for Terse {
    fn setting(&self, _: Setting) -> &'static str {
        "setting"
    }

    fn argument(&self, example: &ArgumentExample) -> String {
        example.to_string()
    }

    fn hint(&self, _: Hint<'_>) -> Option<String> {
        None
    }
}

/// A shader that runs `statement` for each of 8 invocations.
fn session(statement: &str) -> Session {
    let text = format!(
        "struct Item {{ count: u32, weight: f32 }}
        struct Stock {{ items: array<Item> }}
        @group(0) @binding(0) var<storage, read_write> sums: array<u32>;
        @group(1) @binding(2) var<storage, read_write> stock: Stock;
        @compute @workgroup_size(8)
        fn main(@builtin(local_invocation_index) i: u32) {{ {statement}; }}"
    );
    let name = "shader.wgsl".as_ref();
    let source = spirula_source::Shader::load(text.as_bytes(), name, &Default::default());
    let shader = Shader::new(source.unwrap()).unwrap();
    shader.session(Options::default(), &Terse).unwrap()
}

fn bind<'a>(
    session: &Session,
    mode: Mode,
    buffers: impl IntoIterator<Item = (&'a str, Contents<'a>)>,
) -> Result<Bound<'a>, Diagnostic> {
    let mut inputs = Inputs::new(mode);
    for (slot, contents) in buffers {
        inputs.buffers.push(Slotted::new(slot, contents));
    }
    let bound = session.bind(inputs, &mut |warning| panic!("{warning:?}"));
    bound.map_err(|errors| errors.into_last(drop))
}

fn run(session: &Session, bound: &mut Bound<'_>) {
    let outcome = session.run(bound, &Control::default()).unwrap();
    assert!(outcome.is_empty(), "{outcome:?}");
}

fn read(bound: &Bound<'_>, slot: &str) -> Vec<u32> {
    let selected = bound.select(slot).unwrap();
    bytemuck::pod_collect_to_vec(&bound.read(&selected).bytes.to_vec())
}

#[test]
fn text_and_slices_give_the_same_results_under_any_name_of_a_slot() {
    let session = session("sums[i] += i");
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut numbers: Vec<u32> = (0..rng.usize(8..40)).map(|_| rng.u32(..1000)).collect();
        let mut expected = numbers.clone();
        for (sum, i) in expected.iter_mut().zip(0..8) {
            *sum += i;
        }
        let mut any_slot = || rng.choice(["sums", "0:0"]).unwrap();

        let json = format!("{numbers:?}");
        let text = Contents::Text(&json);
        let mut bound = bind(&session, Mode::Lenient, [(any_slot(), text)]).unwrap();
        run(&session, &mut bound);
        assert_eq!(read(&bound, any_slot()), expected);

        let slice = Contents::Host(HostSlice::in_place(&mut numbers));
        let mut bound = bind(&session, Mode::Exact, [(any_slot(), slice)]).unwrap();
        run(&session, &mut bound);
        bound.write_back();
        assert_eq!(numbers, expected);
    }
}

#[test]
fn restoring_gives_each_run_the_same_start() {
    let session = session("sums[i] += 5u");
    for text in ["u32[8]:0", "u32[8]:iota", "u32[8]:random"] {
        let mut bound = bind(&session, Mode::Lenient, [("sums", Contents::Text(text))]).unwrap();
        let start = bound.snapshot();
        run(&session, &mut bound);
        assert!(!bound.is_unchanged_from(&start));
        bound.restore(&session).unwrap();
        assert!(bound.is_unchanged_from(&start));
    }
}

#[test]
fn the_mode_decides_about_slots_that_are_missing_or_unknown() {
    let session = session("sums[i] = i");
    let code = |mode, slots: &[&'static str]| {
        let buffers = slots.iter().map(|&slot| (slot, Contents::Text("u32[8]:0")));
        let ran = bind(&session, mode, buffers)
            .and_then(|mut bound| session.run(&mut bound, &Control::default()));
        ran.map_or_else(|error| error.code.to_string(), |_| "ok".to_owned())
    };
    assert_eq!(code(Mode::Lenient, &[]), "missing-data");
    assert_eq!(code(Mode::Invent, &[]), "ok");
    assert_eq!(code(Mode::Exact, &[]), "invalid-binding");
    assert_eq!(code(Mode::Lenient, &["sums", "3:3"]), "ok");
    assert_eq!(code(Mode::Exact, &["sums", "3:3"]), "invalid-slot");
    for mode in [Mode::Lenient, Mode::Invent, Mode::Exact] {
        for wrong in ["0:0", "summs", "stock[0]", "stock[x]"] {
            assert_eq!(code(mode, &["sums", wrong]), "invalid-slot", "{wrong}");
        }
    }
}

#[test]
fn a_difference_has_its_path_in_the_shaders_type() {
    let before = session("stock.items[i].weight = 1.0");
    let after = session("stock.items[i].weight = select(1.0, 2.5, i == 3)");
    let mut bound = bind(&before, Mode::Invent, []).unwrap();
    run(&before, &mut bound);
    let expected = bound.snapshot();
    assert_eq!(bound.difference_from(&expected), None);

    bound.restore(&before).unwrap();
    run(&after, &mut bound);
    assert_eq!(
        bound.difference_from(&expected).unwrap().to_string(),
        "in `stock` at 1:2, `items[3].weight` was 1.0, and is now 2.5"
    );
}
