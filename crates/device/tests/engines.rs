//! What the engines do besides computing: switching from the VM to native code, and stopping when told to.

mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use spirula_device::{Bindings, Buffer, Dispatch, Engine, Options, Pipeline, VectorLevel};
use spirula_ir::Module;

/// Each invocation applies `x * 5 + 1` to its word as many times as the push constant says, and for ever if that is 0.
/// With `waiting`, the loop also reads the word atomically, as one that waits for another workgroup does.
fn pipeline(engine: Engine, level: VectorLevel, waiting: bool) -> Pipeline {
    let limit = if waiting {
        "%seen = OpAtomicLoad %u32 %word %one %zero\n%limit = OpIAdd %u32 %count %seen"
    } else {
        "%limit = OpCopyObject %u32 %count"
    };
    let text = format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 64 1 1\nOpDecorate %place BuiltIn GlobalInvocationId\nOpDecorate %buffer Binding 0
        %void = OpTypeVoid\n%bool = OpTypeBool\n%entry = OpTypeFunction %void\n%u32 = OpTypeInt 32 0
        %zero = OpConstant %u32 0\n%one = OpConstant %u32 1\n%five = OpConstant %u32 5
        %triple = OpTypeVector %u32 3\n%input = OpTypePointer Input %triple\n%place = OpVariable %input Input
        %words = OpTypeRuntimeArray %u32\n%block = OpTypeStruct %words\n%whole = OpTypePointer StorageBuffer %block
        %part = OpTypePointer StorageBuffer %u32\n%buffer = OpVariable %whole StorageBuffer
        %pushed = OpTypePointer PushConstant %u32\n%push = OpVariable %pushed PushConstant
        %main = OpFunction %void None %entry\n%start = OpLabel\n%xyz = OpLoad %triple %place
        %i = OpCompositeExtract %u32 %xyz 0\n%word = OpAccessChain %part %buffer %zero %i
        %first = OpLoad %u32 %word\n%count = OpLoad %u32 %push\n%endless = OpIEqual %bool %count %zero\nOpBranch %top
        %top = OpLabel\n%x = OpPhi %u32 %first %start %y %top\n%n = OpPhi %u32 %zero %start %next %top
        %product = OpIMul %u32 %x %five\n%y = OpIAdd %u32 %product %one\n%next = OpIAdd %u32 %n %one\n{limit}
        %unfinished = OpULessThan %bool %next %limit\n%more = OpLogicalOr %bool %unfinished %endless
        OpLoopMerge %end %top None\nOpBranchConditional %more %top %end
        %end = OpLabel\nOpStore %word %y\nOpReturn\nOpFunctionEnd"
    );
    let module =
        Module::from_words(&spirula_text::assemble(text, &Default::default()).unwrap()).unwrap();
    let mut options = Options::default();
    (options.engine, options.vector_level) = (engine, level);
    Pipeline::new(Arc::new(module), &options).unwrap()
}

fn dispatch<'a>(buffers: &[Buffer], groups: u32, count: u32) -> Dispatch<'a> {
    let mut dispatch = Dispatch::new([groups, 1, 1]);
    (dispatch.bindings, dispatch.push_constants) = (
        Bindings::of_buffers(buffers).unwrap(),
        count.to_le_bytes().into(),
    );
    dispatch
}

fn has_jit() -> bool {
    support::unchecked_engines().any(|(engine, _)| engine == Engine::Jit)
}

#[test]
fn an_endless_loop_can_be_cancelled() {
    for ((engine, level), waiting) in
        support::unchecked_engines().flat_map(|it| [(it, false), (it, true)])
    {
        let pipeline = pipeline(engine, level, waiting);
        let cancel = AtomicBool::new(false);
        let mut dispatch = dispatch(&[Buffer::new(256).unwrap()], 1000, 0);
        dispatch.cancel = Some(&cancel);
        std::thread::scope(|scope| {
            let running = scope.spawn(|| pipeline.dispatch(&dispatch));
            std::thread::sleep(std::time::Duration::from_millis(20));
            assert!(!running.is_finished());
            cancel.store(true, Ordering::Relaxed);
            assert_eq!(running.join().unwrap().unwrap_err().code, "cancelled");
        });
    }
}

#[test]
fn fast_runs_each_workgroup_once_while_it_switches() {
    if !has_jit() {
        return;
    }
    let pipeline = pipeline(Engine::Fast, VectorLevel::host(), false);
    let groups = 4096;
    let count = 200;
    let buffers = [Buffer::new(u64::from(groups) * 256).unwrap()];
    let mut expected = 0u32;
    assert!(!pipeline.is_native());
    let mut native_turns = 0;
    while native_turns < 2 {
        assert_eq!(
            pipeline
                .dispatch(&dispatch(&buffers, groups, count))
                .unwrap(),
            Default::default()
        );
        expected = (0..count).fold(expected, |x, _| x.wrapping_mul(5).wrapping_add(1));
        assert!(
            buffers[0]
                .bytes()
                .as_chunks()
                .0
                .iter()
                .all(|word| *word == expected.to_le_bytes())
        );
        native_turns += u32::from(pipeline.is_native());
    }
}

#[test]
fn small_dispatches_add_up_to_a_compilation() {
    if has_jit() {
        let pipeline = pipeline(Engine::Fast, VectorLevel::host(), false);
        let buffers = [Buffer::new(256).unwrap()];
        while !pipeline.is_native() {
            assert_eq!(
                pipeline.dispatch(&dispatch(&buffers, 1, 10)).unwrap(),
                Default::default()
            );
        }
    }
}

#[test]
fn many_prints_do_not_overflow_the_stack() {
    let operands = " %one".repeat(15);
    let prints = String::from_iter(
        (0..150).map(|n| format!("%p{n} = OpExtInst %void %set DebugPrintf %text{operands}\n")),
    );
    let text = format!(
        "OpCapability Shader\n%set = OpExtInstImport \"NonSemantic.DebugPrintf\"\nOpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"\nOpExecutionMode %main LocalSize 1 1 1\n%text = OpString \"%u\"
        %void = OpTypeVoid\n%entry = OpTypeFunction %void\n%u32 = OpTypeInt 32 0\n%one = OpConstant %u32 1
        %main = OpFunction %void None %entry\n%start = OpLabel\n{prints}OpReturn\nOpFunctionEnd"
    );
    let module = Arc::new(
        Module::from_words(&spirula_text::assemble(text, &Default::default()).unwrap()).unwrap(),
    );
    for (engine, _) in
        support::unchecked_engines().filter(|&(_, level)| level == VectorLevel::host())
    {
        let mut options = Options::default();
        let printed = std::sync::Mutex::new(String::new());
        options.engine = engine;
        let pipeline = Pipeline::new(module.clone(), &options).unwrap();
        let print = |text: &str| *printed.lock().unwrap() += text;
        std::thread::scope(|scope| {
            let run = || {
                let mut dispatch = Dispatch::new([1; 3]);
                dispatch.print = Some(&print);
                pipeline.dispatch(&dispatch).unwrap()
            };
            std::thread::Builder::new()
                .stack_size(128 << 10)
                .spawn_scoped(scope, run)
                .unwrap();
        });
        assert_eq!(*printed.lock().unwrap(), "1".repeat(150));
    }
}
