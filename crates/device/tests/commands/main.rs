//! Commands that need no shader, run by the executor.

mod passes;
mod transfers;

use spirula_binary::Result;
use spirula_device::command::{
    self, Command, Dependency, Event, ImageView, QueryCommand, QueryPool, ResultLayout, Stages,
};
use spirula_device::{Dispatch, HostMemory};
use spirula_image::{Format, Image};

fn run(commands: &[Command]) -> Result<()> {
    command::run(commands, &Dispatch::default()).map(drop)
}

fn shape(format: &str, extent: [u32; 3]) -> Image {
    Image::new(Format::from_name(format).unwrap(), extent)
}

fn image_of(shape: Image, bytes: &[u8]) -> ImageView {
    assert_eq!(shape.bytes(), bytes.len() as u64);
    ImageView {
        memory: HostMemory::from_bytes(bytes).unwrap(),
        view: shape.view(),
    }
}

#[test]
fn a_wait_that_nothing_can_end_is_an_error() {
    let event = Event::default();
    let set = || Command::SetEvent {
        event: event.clone(),
        dependency: Dependency::default(),
    };
    let reset = Command::ResetEvent {
        event: event.clone(),
        stages: Stages::ALL_COMMANDS,
    };
    let wait = || Command::WaitEvents {
        events: vec![event.clone()],
        dependency: Dependency::default(),
    };
    assert_eq!(run(&[set(), wait()]), Ok(()));
    let error = run(&[reset, wait(), set()]).unwrap_err();
    assert_eq!(
        error.message,
        "a command waits for something that no earlier command did"
    );
    assert!(!event.is_set(), "a command after the failure ran");
}

#[test]
fn only_available_results_are_copied() {
    let pool = QueryPool::new(2);
    let second = pool.range(1, 1).unwrap();
    let destination = HostMemory::from_bytes(bytemuck::cast_slice(&[7_u32; 6])).unwrap();
    let copy = |stride| {
        Command::Query(QueryCommand::CopyResults {
            queries: pool.range(0, 2).unwrap(),
            destination: destination.clone(),
            layout: ResultLayout {
                stride,
                with_availability: true,
                ..ResultLayout::default()
            },
            waits: false,
        })
    };
    let begin = Command::Query(QueryCommand::BeginOcclusion(second.clone()));
    let end = Command::Query(QueryCommand::EndOcclusion(second));
    run(&[begin, end, copy(12)]).unwrap();
    assert_eq!(
        destination.to_vec(),
        bytemuck::cast_slice(&[7_u32, 0, 7, 0, 1, 7])
    );

    let error = run(&[copy(20)]).unwrap_err();
    assert_eq!(error.message, "the queries' results do not fit");
    assert!(pool.range(1, 2).is_err());
}
