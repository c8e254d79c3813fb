//! Runs the statements that the generator makes, as plainly as the lane program's description
//! allows. All lanes of all workgroups go in lockstep, and no analysis is used.

use std::collections::HashMap;
use std::mem::take;

use spirula_lanes::{Backing, Input, Label, Program, Space, Stmt, StmtKind, SubgroupOp, Value};

pub const WORKGROUPS: u32 = 4;

/// One invocation.
pub struct Lane {
    pub workgroup: u32,
    /// Its `LocalInvocationIndex`.
    pub local: u32,
    /// The number of the step at which it last jumped.
    pub jumped_at: usize,
    pub values: Vec<u64>,
    /// The private word at each allocation and byte offset.
    memory: HashMap<(u64, u64), u64>,
    /// A hash of all that it has stored to buffers, in order.
    output: u64,
    /// What it passes to the label that it waits at, or to its loop.
    passed: Vec<u64>,
}

/// A statement that has just run.
pub struct Step<'a> {
    pub position: usize,
    pub active: Vec<&'a Lane>,
}

/// Runs a dispatch, tells `observe` of each step, and returns each lane's output.
pub fn evaluate(program: &Program, mut observe: impl FnMut(&Step<'_>)) -> Vec<u64> {
    let constants: Vec<u64> = program
        .values()
        .map(|value| program.constant(value).unwrap_or(0))
        .collect();
    let new_lane = |number| Lane {
        workgroup: number / program.invocations(),
        local: number % program.invocations(),
        jumped_at: 0,
        values: constants.clone(),
        memory: HashMap::new(),
        output: 0,
        passed: Vec::new(),
    };
    let mut lanes: Vec<Lane> = (0..WORKGROUPS * program.invocations())
        .map(new_lane)
        .collect();
    let mut active: Vec<usize> = (0..lanes.len()).collect();
    let mut waiting: HashMap<Label, Vec<usize>> = HashMap::new();
    let mut loop_tops = Vec::new();
    let mut position = 0;
    for step in 0.. {
        let Some(stmt) = program.code().get(position) else {
            break;
        };
        match stmt.kind {
            StmtKind::Jump(label) => active.retain(|&number| {
                let lane = &mut lanes[number];
                let jumps = lane.get(stmt.condition()) != 0;
                if jumps {
                    lane.pass(stmt);
                    lane.jumped_at = step;
                    waiting.entry(label).or_default().push(number);
                }
                !jumps
            }),
            StmtKind::Label(label) => {
                assert!(active.is_empty(), "lanes fell into a label");
                active = waiting.remove(&label).unwrap_or_default();
                active.sort_unstable();
            }
            StmtKind::Loop | StmtKind::Repeat => {
                active.iter().for_each(|&number| lanes[number].pass(stmt));
                match stmt.kind {
                    StmtKind::Loop => loop_tops.push(position),
                    _ if active.is_empty() => _ = loop_tops.pop(),
                    _ => position = *loop_tops.last().unwrap(),
                }
            }
            StmtKind::Subgroup(SubgroupOp::First) => {
                let subgroup_of =
                    |lane: &Lane| (lane.workgroup, lane.local / program.subgroup_size());
                let mut firsts = HashMap::new();
                for &number in &active {
                    let lane = &mut lanes[number];
                    let first = *firsts
                        .entry(subgroup_of(lane))
                        .or_insert(lane.get(stmt.args[0]));
                    lane.values[stmt.results[0].index()] = first;
                }
            }
            _ => active
                .iter()
                .for_each(|&number| lanes[number].run(program, stmt)),
        }
        let arrived_at = &program.code()[position];
        if arrived_at.kind.has_parameters() {
            active
                .iter()
                .for_each(|&number| lanes[number].receive(arrived_at));
        }
        let active = active.iter().map(|&number| &lanes[number]).collect();
        observe(&Step { position, active });
        position += 1;
    }
    lanes.iter().map(|lane| lane.output).collect()
}

impl Lane {
    pub fn get(&self, value: Value) -> u64 {
        self.values[value.index()]
    }

    fn pass(&mut self, stmt: &Stmt) {
        self.passed = stmt.passed().iter().map(|&value| self.get(value)).collect();
    }

    fn receive(&mut self, stmt: &Stmt) {
        for (parameter, bits) in stmt.results.iter().zip(take(&mut self.passed)) {
            self.values[parameter.index()] = bits;
        }
    }

    fn run(&mut self, program: &Program, stmt: &Stmt) {
        let args: [u64; 4] =
            std::array::from_fn(|n| stmt.args.get(n).map_or(0, |&arg| self.get(arg)));
        let result = match (stmt.kind, args) {
            (StmtKind::Compute(operation), [x, y, z, _]) => {
                let from = program.width(stmt.args[0]);
                let to = program.width(stmt.results[0]);
                operation.evaluate(from, to, [x, y, z]).unwrap()
            }
            (StmtKind::Select, [0, _, if_false, _]) => if_false,
            (StmtKind::Select, [_, if_true, ..]) => if_true,
            (StmtKind::Input(input), _) => self.input(program, input).into(),
            (StmtKind::Store(access), [.., data]) if access.space == Space::Buffer => {
                self.output = (self.output ^ data)
                    .wrapping_mul(0x100_0000_01b3)
                    .wrapping_add(1);
                return;
            }
            (StmtKind::Store(access), [allocation, index, _, data]) => {
                self.memory
                    .insert((allocation, access.first_byte(index as u32)), data);
                return;
            }
            (StmtKind::Load(access), [allocation, index, ..]) => {
                let offset = access.first_byte(index as u32);
                match &program.regions()[allocation as usize].backing {
                    Backing::Table(bytes) => {
                        u32::from_le_bytes(*bytes[offset as usize..].first_chunk().unwrap()).into()
                    }
                    _ => self.memory.get(&(allocation, offset)).copied().unwrap_or(0),
                }
            }
            (kind, _) => panic!("the generator makes no `{kind}`"),
        };
        self.values[stmt.results[0].index()] = result;
    }

    fn input(&self, program: &Program, input: Input) -> u32 {
        match input {
            Input::Local(axis) => program.local_id(self.local)[usize::from(axis)],
            Input::Subgroup => self.local / program.subgroup_size(),
            Input::Workgroup(axis) => [self.workgroup, 0, 0][usize::from(axis)],
            Input::Workgroups(axis) => [WORKGROUPS, 1, 1][usize::from(axis)],
        }
    }
}
