//! Promotes private memory to SSA values, wherever every access to a region has a constant address.
//!
//! This is the construction of Cytron et al., with each scalar of a region as a *variable*.
//! Parameters go at the iterated dominance frontier of a variable's writes. They also go at the
//! exits of each loop that writes it, which keeps values inside their loops. A walk of the
//! dominator tree then renames: a load becomes a copy of the value last stored, and stores go.
//! Parameters that nothing reads are left for pruning.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::replace;

use smallvec::{SmallVec, smallvec};
use spirula_ir::scalar::Width;

use super::Variables;
use super::copier::COPY;
use super::private::{constant_offset, has_indirect_access};
use crate::analysis::{BasicBlocks, Outline};
use crate::operands::Store;
use crate::{Backing, Def, Program, Region, Stmt, StmtKind, Value};

/// Returns whether any region was promoted.
pub(super) fn run(program: &mut Program, variables: Variables) -> bool {
    let regions = promotable_regions(program, variables);
    if regions.iter().all(Option::is_none) {
        return false;
    }
    let promotion = Promotion::new(program, regions);
    let outline = Outline::new(program);
    let blocks = BasicBlocks::new(program, &outline);
    let initial_values = promotion.variables.iter().map(|variable| variable.initial);
    let renamer = RefCell::new(Renamer {
        parameters: place_parameters(&promotion.variables, &outline, &blocks),
        current: initial_values.collect(),
        undo_log: Vec::new(),
        promotion: &promotion,
        outline: &outline,
        blocks: &blocks,
    });
    blocks.dominators.tree().search(
        0,
        |block, _| renamer.borrow_mut().enter(program, block),
        |_| renamer.borrow_mut().leave(),
    );

    let mut touched = promotion.touched.iter();
    program.code.retain(|stmt| {
        let is_promoted = touched.next().is_some_and(Option::is_some);
        !is_promoted || stmt.kind == COPY
    });
    for (region, variables) in program.regions.iter_mut().zip(&promotion.by_region) {
        if variables.is_some() {
            region.backing = Backing::None;
        }
    }
    true
}

/// The width of each scalar of a region that is accessed, by its byte offset.
type Scalars = BTreeMap<u64, Width>;

/// For each region that can be promoted, its scalars.
fn promotable_regions(program: &Program, variables: Variables) -> Vec<Option<Scalars>> {
    let has_indirect_access = has_indirect_access(program);
    let candidate = |region: &Region| {
        let is_aliased = has_indirect_access && region.escapes;
        let is_kept = variables == Variables::KeepInMemory && region.variable.is_some();
        let is_private = matches!(region.backing, Backing::Private(_));
        (is_private && !is_aliased && !is_kept).then(Scalars::new)
    };
    let mut regions: Vec<_> = program.regions.iter().map(candidate).collect();
    for stmt in &program.code {
        if let Some(region) = program.fixed_region(stmt)
            && let Some(scalars) = &mut regions[region]
            && let Backing::Private(size) = program.regions[region].backing
            && !add_scalar(program, stmt, size, scalars)
        {
            regions[region] = None;
        }
    }
    regions
}

/// Adds the scalar that an access touches in a region of `size` bytes. Returns false if it is not
/// known, is out of bounds, or overlaps a different one.
fn add_scalar(program: &Program, stmt: &Stmt, size: u32, scalars: &mut Scalars) -> bool {
    let Some(offset) = constant_offset(program, stmt) else {
        return false;
    };
    let width = program.access_width(stmt);
    let end = offset + u64::from(width.bytes());
    let overlaps_another =
        scalars
            .range(..end)
            .next_back()
            .is_some_and(|(&other_offset, &other_width)| {
                let other_end = other_offset + u64::from(other_width.bytes());
                other_end > offset && (other_offset != offset || other_width != width)
            });
    if end > u64::from(size) || overlaps_another || matches!(stmt.kind, StmtKind::Atomic(..)) {
        return false;
    }
    scalars.insert(offset, width);
    true
}

/// One scalar of a region that is promoted.
struct Variable {
    width: Width,
    /// What it holds before it is written.
    initial: Value,
    /// The positions that write or clear it.
    writes: Vec<usize>,
    /// Whether some block reads it without having written it. If not, it needs no parameters.
    is_live_across_blocks: bool,
}

/// Indices in [`Promotion::variables`].
type VariableIndices = SmallVec<[usize; 2]>;

/// What is to be promoted.
struct Promotion {
    variables: Vec<Variable>,
    /// For each promoted region, the index of the variable at each byte offset.
    by_region: Vec<Option<BTreeMap<u64, usize>>>,
    /// For each statement that accesses or clears a promoted region, the variables that it touches.
    touched: Vec<Option<VariableIndices>>,
}

impl Promotion {
    fn new(program: &mut Program, regions: Vec<Option<Scalars>>) -> Self {
        let mut promotion = Self {
            variables: Vec::new(),
            by_region: Vec::with_capacity(regions.len()),
            touched: Vec::with_capacity(program.code.len()),
        };
        for (region, scalars) in regions.into_iter().enumerate() {
            let indices = scalars.map(|scalars| promotion.add_variables(program, region, scalars));
            promotion.by_region.push(indices);
        }
        let mut block_start = 0;
        for (position, stmt) in program.code.iter().enumerate() {
            if stmt.kind.is_control() {
                block_start = position;
            }
            let touched = promotion.touched_by(program, stmt);
            for &index in touched.iter().flatten() {
                let variable = &mut promotion.variables[index];
                if let StmtKind::Load(_) = stmt.kind {
                    let last_write = variable.writes.last();
                    variable.is_live_across_blocks |=
                        last_write.is_none_or(|&write| write < block_start);
                } else {
                    variable.writes.push(position);
                }
            }
            promotion.touched.push(touched);
        }
        promotion
    }

    fn add_variables(
        &mut self,
        program: &mut Program,
        region: usize,
        scalars: Scalars,
    ) -> BTreeMap<u64, usize> {
        let initial = if program.checked && !program.regions[region].zeroed {
            Def::Undefined(region as u32)
        } else {
            Def::Constant(0)
        };
        let add = |(offset, width)| {
            self.variables.push(Variable {
                width,
                initial: program.new_value(width, initial),
                writes: Vec::new(),
                is_live_across_blocks: false,
            });
            (offset, self.variables.len() - 1)
        };
        scalars.into_iter().map(add).collect()
    }

    fn touched_by(&self, program: &Program, stmt: &Stmt) -> Option<VariableIndices> {
        if let StmtKind::Clear(region) = stmt.kind {
            let by_offset = self.by_region[region as usize].as_ref()?;
            return Some(by_offset.values().copied().collect());
        }
        let by_offset = self.by_region[program.fixed_region(stmt)?].as_ref()?;
        Some(smallvec![by_offset[&constant_offset(program, stmt)?]])
    }
}

/// For each block, the variables that need a parameter at its top.
fn place_parameters(
    variables: &[Variable],
    outline: &Outline,
    blocks: &BasicBlocks,
) -> Vec<Vec<usize>> {
    let frontiers = blocks.dominators.frontiers(&blocks.graph.reversed());
    let mut parameters = vec![Vec::new(); blocks.graph.node_count()];
    // The last variable for which each block and each loop was visited.
    let mut block_visits = vec![usize::MAX; parameters.len()];
    let mut loop_visits = vec![usize::MAX; outline.loops.len()];
    for (index, variable) in variables.iter().enumerate() {
        if !variable.is_live_across_blocks {
            continue;
        }
        let mut definitions = variable.writes.clone();
        while let Some(position) = definitions.pop() {
            let block = blocks.block_at(position);
            if replace(&mut block_visits[block as usize], index) == index {
                continue;
            }
            let exits = match outline.loop_at(position) {
                Some(inner) if replace(&mut loop_visits[inner], index) != index => {
                    &outline.loops[inner].exits[..]
                }
                _ => &[],
            };
            let exit_blocks = exits
                .iter()
                .map(|&exit| blocks.block_at(outline.label(exit).at));
            let frontier = frontiers.successors(block).iter().copied();
            for join in frontier.chain(exit_blocks) {
                if parameters[join as usize].last() != Some(&index) {
                    parameters[join as usize].push(index);
                    definitions.push(blocks.positions(join).start);
                }
            }
        }
    }
    parameters
}

/// An entry of the log by which the walk undoes a block's writes when it leaves the block.
enum Undo {
    BlockStart,
    Restore { variable: usize, value: Value },
}

/// The state of the walk of the dominator tree.
struct Renamer<'a> {
    promotion: &'a Promotion,
    outline: &'a Outline,
    blocks: &'a BasicBlocks,
    /// See [`place_parameters`].
    parameters: Vec<Vec<usize>>,
    /// What each variable holds at this point.
    current: Vec<Value>,
    undo_log: Vec<Undo>,
}

impl Renamer<'_> {
    fn enter(&mut self, program: &mut Program, block: u32) {
        self.undo_log.push(Undo::BlockStart);
        for position in self.blocks.positions(block) {
            if let Some(receiver) = self.outline.receiver(program, position) {
                let variables = &self.parameters[self.blocks.block_at(receiver) as usize];
                let values = variables.iter().map(|&variable| self.current[variable]);
                program.code[position].args.extend(values);
            }
            if program.code[position].kind.has_parameters() {
                for index in 0..self.parameters[block as usize].len() {
                    let variable = self.parameters[block as usize][index];
                    let width = self.promotion.variables[variable].width;
                    let parameter = program.new_value(width, Def::Computed);
                    program.code[position].results.push(parameter);
                    self.assign(variable, parameter);
                }
            }
            if let Some(touched) = &self.promotion.touched[position] {
                self.rename_access(&mut program.code[position], touched);
            }
        }
    }

    fn rename_access(&mut self, stmt: &mut Stmt, touched: &[usize]) {
        for &variable in touched {
            match stmt.kind {
                StmtKind::Clear(_) => {
                    self.assign(variable, self.promotion.variables[variable].initial);
                }
                StmtKind::Store(_) => self.assign(variable, Store::of(stmt).data),
                _ => {
                    stmt.kind = COPY;
                    stmt.args = smallvec![self.current[variable]];
                }
            }
        }
    }

    fn assign(&mut self, variable: usize, value: Value) {
        let value = replace(&mut self.current[variable], value);
        self.undo_log.push(Undo::Restore { variable, value });
    }

    fn leave(&mut self) {
        while let Some(Undo::Restore { variable, value }) = self.undo_log.pop() {
            self.current[variable] = value;
        }
    }
}
