//! A rule's pattern as a flat list of tests, in the order in which the matcher meets the pattern's nodes.

use super::mould::Casting;
use crate::description::{Description, ExprId, ExprKind, Kind, Op, RuleId, Slot, Ty};
use smallvec::SmallVec;

pub(super) struct Program {
    pub rule: RuleId,
    /// The slots that the rule's variables take.
    pub slots: usize,
    pub guard: Option<ExprId>,
    pub tests: Vec<Test>,
    /// The pattern's only operator, if its arguments are all different variables.
    pub flat: Option<Op>,
    pub casting: Option<Casting>,
    /// Those that may still be a value once the pattern has matched.
    pub variables: SmallVec<[(Slot, Kind); 4]>,
}

/// A test of one argument of an operator that has matched already. That operator's test comes before it.
pub(super) struct Test {
    pub argument: u8,
    /// The first test that is not of this argument or of what lies under it.
    pub end: u16,
    /// `Ty::VOID` takes any type.
    pub ty: Ty,
    pub want: Want,
}

impl Test {
    #[inline]
    pub fn admits_type(&self, ty: Ty) -> bool {
        self.ty == Ty::VOID || self.ty == ty
    }
}

#[derive(Clone, Copy)]
pub(super) enum Want {
    Constant(i64),
    Operator {
        op: Op,
        narrow: Ty,
    },
    Variable(Name, Kind),
    /// The parent's condition, in place of an argument.
    Cond(i64),
    AnyCond(Name),
    /// A node of the pattern that nothing matches.
    Nothing,
}

#[derive(Clone, Copy)]
pub(super) struct Name {
    pub slot: Slot,
    /// An earlier test has bound it.
    pub is_repeat: bool,
}

struct Flattener<'a> {
    target: &'a Description,
    program: Program,
    /// One bit for each slot.
    bound: u32,
}

impl Program {
    pub fn new(target: &Description, id: RuleId) -> Program {
        let rule = &target[id];
        let slots = rule.variables.last().map_or(0, |last| {
            usize::from(last.slot)
                + if let Kind::Composite(composite) = last.kind { target[composite].fields.len().max(1) } else { 1 }
        });
        let (tests, casting) = (Vec::with_capacity(4), Casting::new(target, &rule.recipe, slots));
        let variables = rule.variables.iter().map(|variable| (variable.slot, variable.kind));
        let variables = variables.filter(|(_, kind)| !matches!(kind, Kind::Immediate(_))).collect();
        let program = Program { rule: id, slots, guard: rule.recipe.guard, tests, flat: None, casting, variables };
        let mut flattener = Flattener { target, program, bound: 0 };
        flattener.add(rule.pattern, 0);
        let Flattener { mut program, .. } = flattener;
        if let [Test { want: Want::Operator { op, .. }, .. }, arguments @ ..] = &program.tests[..]
            && arguments.iter().all(|test| matches!(test.want, Want::Variable(name, _) if !name.is_repeat))
        {
            program.flat = Some(*op);
        }
        program
    }
}

impl Flattener<'_> {
    fn add(&mut self, pattern: ExprId, argument: u8) {
        let (target, at) = (self.target, self.program.tests.len());
        let expr = &target.exprs.nodes[pattern];
        let want = match expr.kind {
            ExprKind::Const(number) => Want::Constant(number),
            ExprKind::Var(slot) => Want::Variable(self.name(slot), target[self.program.rule].variable(slot).kind),
            _ => Want::Nothing,
        };
        self.program.tests.push(Test { argument, end: at as u16 + 1, ty: expr.ty, want });
        if let ExprKind::Op(op) = expr.kind {
            self.add_arguments(op, target.exprs.arguments(pattern));
            self.program.tests[at].end = self.program.tests.len() as u16;
            self.program.tests[at].want = Want::Operator { op, narrow: expr.narrow };
        }
    }

    fn add_arguments(&mut self, op: Op, mut patterns: &[ExprId]) {
        if let (Op::Compare, [cond, sides @ ..]) = (op, patterns) {
            let want = match self.target.exprs.nodes[*cond].kind {
                ExprKind::Var(slot) => Want::AnyCond(self.name(slot)),
                ExprKind::Const(cond) => Want::Cond(cond),
                _ => Want::Nothing,
            };
            let end = self.program.tests.len() as u16 + 1;
            self.program.tests.push(Test { argument: 0, end, ty: Ty::VOID, want });
            patterns = sides;
        }
        (0..3).zip(patterns).for_each(|(argument, &pattern)| self.add(pattern, argument));
    }

    fn name(&mut self, slot: Slot) -> Name {
        let is_repeat = self.bound >> slot & 1 != 0;
        self.bound |= 1 << slot;
        Name { slot, is_repeat }
    }
}
