//! Loads and stores at random index expressions, on every engine, against a model that takes one
//! invocation at a time.
//!
//! The engines turn such indices into broadcasts, whole vectors, shuffles and gathers, by what they
//! can work out of them. These cases vary all that goes into that: the workgroup's shape, the
//! element, the mask, and where memory ends.

mod expression;
mod shader;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;

use fastrand::Rng;
use spirula_device::{HostMemory, Pipeline};
use spirula_generate::{difference, for_each_seed};

use crate::expression::{Expression, Ids, pick};

const WORKGROUP_SIZES: [[u32; 3]; 10] = [
    [64, 1, 1],
    [128, 1, 1],
    [16, 4, 1],
    [8, 8, 1],
    [4, 4, 4],
    [32, 2, 1],
    [100, 1, 1],
    [24, 3, 1],
    [5, 3, 2],
    [2, 1, 1],
];
const WORKGROUPS: u32 = 3;
/// The iterations of the loop around the accesses. The shader takes them from the number of
/// workgroups, so that the loop cannot be unrolled.
const ITERATIONS: u32 = WORKGROUPS;
/// The elements in a variable of workgroup or private memory.
const ELEMENTS: u32 = 160;

/// A storage class, as SPIR-V spells it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    StorageBuffer,
    Workgroup,
    Private,
}

/// An access to the element at `index`, by the invocations for which `test` is below any `limit`.
struct Site {
    index: Expression,
    test: Expression,
    limit: Option<u32>,
}

impl Site {
    fn new(rng: &mut Rng) -> Self {
        Self {
            index: Expression::new(rng, 3),
            test: Expression::new(rng, 2),
            limit: pick(rng, &[Some(3), Some(9), Some(40), None, None]),
        }
    }

    /// The index of an invocation that makes the access.
    fn index(&self, ids: Ids) -> Option<u32> {
        let takes_part = self.limit.is_none_or(|limit| self.test.value(ids) < limit);
        takes_part.then(|| self.index.value(ids))
    }
}

/// A shader that stores to an array's elements and loads from them, in a loop.
struct Case {
    workgroup_size: [u32; 3],
    class: Class,
    component_bytes: usize,
    /// How many components of an element are accessed, from the first.
    used_components: usize,
    /// How many it has.
    components: usize,
    store: Site,
    load: Site,
}

/// One component that one invocation accesses.
struct Access {
    invocation: usize,
    index: u32,
    component: usize,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        use Class::{Private, StorageBuffer, Workgroup};
        let workgroup_size = pick(rng, &WORKGROUP_SIZES);
        let used_components = pick(rng, &[1, 1, 1, 2, 3, 4]);
        Self {
            workgroup_size,
            class: pick(
                rng,
                &[StorageBuffer, StorageBuffer, Workgroup, Workgroup, Private],
            ),
            component_bytes: pick(rng, &[4, 4, 4, 4, 1, 2, 8]),
            used_components,
            components: used_components + pick(rng, &[0, 0, 0, 1, 4]),
            store: Site::new(rng),
            load: Site::new(rng),
        }
    }

    fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    fn element_bytes(&self) -> usize {
        self.components * self.component_bytes
    }

    fn bytes_of(&self, access: &Access) -> Range<usize> {
        let start =
            access.index as usize * self.element_bytes() + access.component * self.component_bytes;
        start..start + self.component_bytes
    }

    /// What a site accesses in one iteration of one workgroup.
    fn accesses(&self, site: &Site, workgroup: u32, iteration: u32) -> Vec<Access> {
        let [width, height, _] = self.workgroup_size;
        let mut accesses = Vec::new();
        for local_index in 0..self.invocations() {
            let row = local_index / width;
            let ids = Ids {
                local_id: [local_index % width, row % height, row / height],
                local_index,
                workgroup,
                iteration,
            };
            if let Some(index) = site.index(ids) {
                accesses.extend((0..self.used_components).map(|component| Access {
                    invocation: local_index as usize,
                    index,
                    component,
                }));
            }
        }
        accesses
    }

    /// Changes the buffers as the dispatch should.
    fn model(&self, [read, written, loaded]: &mut [Vec<u8>; 3]) {
        let invocations = self.invocations() as usize;
        for workgroup in 0..WORKGROUPS {
            // Workgroup memory is the first of these.
            let mut variables =
                vec![vec![0; ELEMENTS as usize * self.element_bytes()]; invocations];
            for iteration in 0..ITERATIONS {
                for access in self.accesses(&self.store, workgroup, iteration) {
                    let memory = match self.class {
                        Class::StorageBuffer => &mut *written,
                        Class::Workgroup => &mut variables[0],
                        Class::Private => &mut variables[access.invocation],
                    };
                    // What is stored depends only on where it goes, so that races do no harm.
                    let word = access
                        .index
                        .wrapping_mul(7)
                        .wrapping_add(access.component as u32 + 1);
                    if let Some(bytes) = memory.get_mut(self.bytes_of(&access)) {
                        bytes.copy_from_slice(
                            &u64::from(word).to_le_bytes()[..self.component_bytes],
                        );
                    }
                }
                for access in self.accesses(&self.load, workgroup, iteration) {
                    let memory = match self.class {
                        Class::StorageBuffer => &*read,
                        Class::Workgroup => &variables[0],
                        Class::Private => &variables[access.invocation],
                    };
                    let mut word = memory
                        .get(self.bytes_of(&access))
                        .unwrap_or_default()
                        .to_vec();
                    word.resize(4, 0);
                    let round = (workgroup * ITERATIONS + iteration) as usize;
                    let row = round * invocations + access.invocation;
                    let slot = row * self.used_components + access.component;
                    loaded[4 * slot..][..4].copy_from_slice(&word);
                }
            }
        }
    }
}

fn check(seed: u64) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let case = Case::new(&mut rng);
    let len = rng.usize(..300 * case.element_bytes());
    let slots = (WORKGROUPS * ITERATIONS * case.invocations()) as usize * case.used_components;
    let initial: [Vec<u8>; 3] =
        [len, len, 4 * slots].map(|len| (0..len).map(|_| rng.u8(..)).collect());
    let mut expected = initial.clone();
    case.model(&mut expected);

    let module = support::assemble(&case.assembly());
    for (engine, level) in support::unchecked_engines() {
        let buffers = initial
            .each_ref()
            .map(|bytes| HostMemory::from_bytes(bytes).unwrap());
        Pipeline::new(module.clone(), &support::options(engine, level))
            .and_then(|pipeline| pipeline.dispatch(&support::dispatch(WORKGROUPS, &buffers)))
            .map_err(|error| error.to_string())?;
        difference(&buffers.map(|buffer| buffer.to_vec()), &expected)
            .map_err(|why| format!("on {engine:?} at {level}, {why}"))?;
    }
    Ok(())
}

#[test]
fn engines_agree_with_the_model() {
    for_each_seed(150, check);
}
