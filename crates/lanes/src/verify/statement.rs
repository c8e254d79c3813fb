//! Checks one statement by itself: what it names exists, and its operands and results fit its kind.

use spirula_ir::scalar::{Operation, Width};

use super::{Stage, Violation, require};
use crate::operands::{self, Address, Select, Shuffle, Taint};
use crate::{
    Access, AtomicOp, Backing, Def, Event, Input, Program, Space, Span, Stmt, StmtKind, SubgroupOp,
    Value,
};

const BOOL: Width = Width::Bool;
const WORD: Width = Width::W32;

type Result = std::result::Result<(), Violation>;

pub(super) fn check(program: &Program, stmt: &Stmt, stage: Stage) -> Result {
    let exists = |value: &Value| value.index() < program.values.len();
    require(stmt.args.iter().all(exists), Violation::NoSuch("operand"))?;
    require(stmt.results.iter().all(exists), Violation::NoSuch("result"))?;
    let has_site = stmt.site.index() < program.sites.len() || !program.has_module();
    require(has_site, Violation::NoSuch("site"))?;

    let checker = Checker { program, stmt };
    checker.kind(stage)?;
    let is_undefined = |&arg: &Value| matches!(program.def(arg), Def::Undefined(_));
    let is_for_shadow_pass = matches!(stmt.kind, StmtKind::Taint(_) | StmtKind::Demand(_))
        || stmt.args.iter().any(is_undefined);
    let is_for_observer = matches!(stmt.kind, StmtKind::Event(_))
        || stmt.kind.access().is_some_and(|access| access.observed);
    if is_for_shadow_pass || is_for_observer {
        require(program.checked, Violation::OnlyWhenChecked)?;
    }
    if stage == Stage::Finished {
        let unshadowed = Violation::NotForEngines("what the shadow pass replaces");
        require(!is_for_shadow_pass, unshadowed)?;
        let selects_booleans = stmt.kind == StmtKind::Select && checker.result_width() == BOOL;
        require(
            !selects_booleans,
            Violation::NotForEngines("a select of booleans"),
        )?;
    }
    Ok(())
}

struct Checker<'p> {
    program: &'p Program,
    stmt: &'p Stmt,
}

impl Checker<'_> {
    fn kind(&self, stage: Stage) -> Result {
        let program = self.program;
        match self.stmt.kind {
            // Between passes a resize is also a copy, which even a boolean can have.
            StmtKind::Compute(Operation::UResize)
                if stage == Stage::Building && self.result_width() == BOOL =>
            {
                self.signature(&[BOOL], Some(BOOL))
            }
            StmtKind::Compute(operation) => {
                let from = self.operand_width(0);
                let to = self.result_width();
                self.signature(&[from; 3][..operation.arity()], Some(to))?;
                require_operation(operation, from, to)
            }
            StmtKind::Select => {
                let width = self.result_width();
                let operands = Select {
                    condition: BOOL,
                    if_true: width,
                    if_false: width,
                };
                self.signature(&operands.to_array(), Some(width))
            }
            StmtKind::Input(input) => {
                if let Input::Local(axis) | Input::Workgroup(axis) | Input::Workgroups(axis) = input
                {
                    require(axis < 3, Violation::NoSuch("axis"))?;
                }
                self.signature(&[], Some(WORD))
            }
            StmtKind::Descriptor(region) => {
                self.descriptor_array(region)?;
                self.signature(&[WORD], Some(WORD))
            }
            StmtKind::Descriptors(region) => {
                self.descriptor_array(region)?;
                self.signature(&[], Some(WORD))
            }
            StmtKind::Size => self.signature(&[WORD], Some(WORD)),
            StmtKind::Load(_) => self.access(0, Some(self.result_width())),
            StmtKind::Store(access) => {
                require(access.space != Space::Constant, Violation::WrongSpace)?;
                self.access(1, None)
            }
            StmtKind::Atomic(access, op, _) => self.atomic(access.space, op),
            StmtKind::Clear(region) => {
                let is_private = matches!(self.backing(region)?, Backing::Private(_));
                require(
                    is_private,
                    Violation::WrongRegion {
                        expected: "private",
                    },
                )?;
                self.signature(&[], None)
            }
            StmtKind::Subgroup(op) => self.subgroup(op),
            StmtKind::Barrier(_) => self.signature(&vec![WORD; self.stmt.args.len()], None),
            StmtKind::Print(index) => {
                let format = program.formats.get(index as usize);
                let format = format.ok_or(Violation::NoSuch("format"))?;
                self.operand_count(format.operand_count())?;
                self.result(None)
            }
            StmtKind::Jump(label) => {
                require(label.0 < program.label_count, Violation::NoSuch("label"))?;
                self.condition_and_any()
            }
            StmtKind::Label(label) => {
                require(label.0 < program.label_count, Violation::NoSuch("label"))?;
                self.operand_count(0)
            }
            // What is passed to parameters is checked with the control flow.
            StmtKind::Loop => Ok(()),
            StmtKind::Repeat => self.result(None),
            StmtKind::Event(event) => self.event(event),
            StmtKind::Taint(_) => {
                let value = self.result_width();
                self.signature(
                    &Taint {
                        value,
                        condition: BOOL,
                    }
                    .to_array(),
                    Some(value),
                )
            }
            StmtKind::Demand(_) => self.signature(&[self.operand_width(0)], None),
        }
    }

    /// An access with this many operands of data after its address.
    fn access(&self, data_count: usize, result: Option<Width>) -> Result {
        let address = Address {
            allocation: WORD,
            index: WORD,
            guard: BOOL,
        };
        let data = result.unwrap_or(self.operand_width(Access::DATA));
        let mut operands = [data; Access::COMPARATOR + 1];
        operands[..Access::DATA].copy_from_slice(&address.to_array());
        self.signature(&operands[..Access::DATA + data_count], result)
    }

    fn atomic(&self, space: Space, op: AtomicOp) -> Result {
        // The lowering makes an atomic on private memory a load and a store.
        let writes_constant = space == Space::Constant && op != AtomicOp::Load;
        require(
            space != Space::Private && !writes_constant,
            Violation::WrongSpace,
        )?;
        let result = Some(self.result_width());
        match op {
            AtomicOp::Load => self.access(0, result),
            AtomicOp::Store => self.access(1, None),
            AtomicOp::Exchange | AtomicOp::Apply(_) => self.access(1, result),
            AtomicOp::CompareExchange(_) => self.access(2, result),
        }?;
        let width = self.program.access_width(self.stmt);
        require(
            width != BOOL,
            Violation::OperationWidths {
                from: width,
                to: width,
            },
        )?;
        match op {
            AtomicOp::Apply(operation) => require_binary_operation(operation, width),
            _ => Ok(()),
        }
    }

    fn subgroup(&self, op: SubgroupOp) -> Result {
        let size = self.program.subgroup_size;
        let value = self.result_width();
        match op {
            SubgroupOp::Ballot(word) => {
                require(
                    u32::from(word) * 32 < size,
                    Violation::NoSuch("word of a ballot"),
                )?;
                self.signature(&[BOOL], Some(WORD))
            }
            SubgroupOp::First => self.signature(&[value], Some(value)),
            SubgroupOp::Shuffle => self.signature(
                &Shuffle {
                    value,
                    source_lane: WORD,
                }
                .to_array(),
                Some(value),
            ),
            SubgroupOp::Combine(operation, span) => {
                self.signature(&[value], Some(value))?;
                require_binary_operation(operation, value)?;
                match span {
                    Span::Cluster(lanes) => require(
                        lanes.is_power_of_two() && lanes <= size,
                        Violation::ClusterSize,
                    ),
                    Span::Inclusive => Ok(()),
                    Span::Exclusive(bits) => {
                        require(bits <= value.mask(), Violation::ConstantTooWide)
                    }
                }
            }
        }
    }

    /// The observer reads each operand at whatever width it has, so only their number matters.
    fn event(&self, event: Event) -> Result {
        self.condition_and_any()?;
        self.operand_count(match event {
            Event::Result(_) => return Ok(()),
            Event::Instruction | Event::MissingOutput(_) => 1,
            Event::Unreachable | Event::StepLimit => 1,
            Event::DescriptorOutOfBounds { region, .. } => {
                self.descriptor_array(region)?;
                operands::DescriptorOutOfBounds::COUNT
            }
            Event::IndexOutOfBounds { allocation, .. } => {
                self.backing(allocation)?;
                operands::IndexOutOfBounds::COUNT
            }
            Event::TexelOutOfBounds { axes, .. } => {
                require((1..=3).contains(&axes), Violation::NoSuch("axis"))?;
                operands::TexelOutOfBounds::COUNT
            }
            Event::UnboundImage => operands::UnboundImage::COUNT,
            Event::AttributeOutOfBounds { .. } => operands::AttributeOutOfBounds::COUNT,
            Event::DivergentDerivative => operands::DivergentDerivative::COUNT,
            Event::BadDivision => operands::BadDivision::COUNT,
            Event::Undefined(_) => operands::Undefined::COUNT,
        })
    }

    fn backing(&self, region: u32) -> std::result::Result<&Backing, Violation> {
        match self.program.regions.get(region as usize) {
            Some(region) => Ok(&region.backing),
            None => Err(Violation::NoSuch("region")),
        }
    }

    fn descriptor_array(&self, region: u32) -> Result {
        let is_resource = matches!(self.backing(region)?, Backing::Resource(_));
        require(
            is_resource,
            Violation::WrongRegion {
                expected: "a resource",
            },
        )
    }

    /// An operand's width. If it is missing, any width will do, since its absence is reported.
    fn operand_width(&self, position: usize) -> Width {
        let operand = self.stmt.args.get(position);
        operand.map_or(WORD, |&operand| self.program.width(operand))
    }

    /// The same for the first result.
    fn result_width(&self) -> Width {
        let result = self.stmt.results.first();
        result.map_or(WORD, |&result| self.program.width(result))
    }

    /// The statement has exactly operands and a result of these widths.
    fn signature(&self, operands: &[Width], result: Option<Width>) -> Result {
        self.operand_count(operands.len())?;
        self.result(result)?;
        for (operand, &expected) in operands.iter().enumerate() {
            let fits = self.operand_width(operand) == expected;
            require(fits, Violation::OperandWidth { operand, expected })?;
        }
        Ok(())
    }

    /// The statement has a boolean operand, any others after it, and no result.
    fn condition_and_any(&self) -> Result {
        self.operand_count(self.stmt.args.len().max(1))?;
        let violation = Violation::OperandWidth {
            operand: 0,
            expected: BOOL,
        };
        require(self.operand_width(0) == BOOL, violation)?;
        self.result(None)
    }

    fn operand_count(&self, expected: usize) -> Result {
        let found = self.stmt.args.len();
        require(
            found == expected,
            Violation::OperandCount { expected, found },
        )
    }

    fn result(&self, width: Option<Width>) -> Result {
        let expected = usize::from(width.is_some());
        let found = self.stmt.results.len();
        require(
            found == expected,
            Violation::ResultCount { expected, found },
        )?;
        match width {
            Some(expected) if self.result_width() != expected => {
                Err(Violation::ResultWidth { expected })
            }
            _ => Ok(()),
        }
    }
}

fn require_operation(operation: Operation, from: Width, to: Width) -> Result {
    let exists = operation.evaluate(from, to, [0; 3]).is_some();
    require(exists, Violation::OperationWidths { from, to })
}

/// The operation takes two values of this width to a third.
fn require_binary_operation(operation: Operation, width: Width) -> Result {
    require(
        operation.arity() == 2,
        Violation::NoSuch("binary operation"),
    )?;
    require_operation(operation, width, width)
}
