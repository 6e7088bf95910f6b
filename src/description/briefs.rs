//! What is asked most often of instructions and rules, in dense tables that need no decoding.

use super::{
    Description, ExprId, ExprKind, FormKind, ImmediateId, Input, Instruction, Kind, Op, Opcode, Recipe, Rule, Traits,
    Ty,
};
use serde::{Deserialize, Serialize};

/// What a pass needs to know of an instruction to pass it over.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub traits: Traits,
    /// A bit for each kind of form that it has.
    forms: u16,
    /// The number of its declared operands.
    pub operands: u8,
    pub has_tie: bool,
    pub address: Option<AddressPlaces>,
}

/// The operands that are the base and the offset of an instruction's address.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct AddressPlaces {
    pub base: u8,
    pub offset: u8,
    pub range: ImmediateId,
}

impl AddressPlaces {
    fn of(target: &Description, info: &Instruction) -> Option<AddressPlaces> {
        let (composite, first) = info.address?;
        let mode = target[composite].address.as_ref()?;
        let Kind::Immediate(range) = info.operands.get(usize::from(first + mode.offset))?.kind else { return None };
        Some(AddressPlaces { base: first + mode.base, offset: first + mode.offset, range })
    }
}

impl Brief {
    fn of(target: &Description, info: &Instruction) -> Brief {
        Brief {
            address: AddressPlaces::of(target, info),
            traits: info.traits,
            forms: info.forms.iter().fold(0, |kinds, form| kinds | 1 << form.kind as u16),
            operands: info.operands.len() as u8,
            has_tie: info.operands.iter().any(|operand| operand.is_def && operand.tied.is_some()),
        }
    }

    #[inline]
    pub fn has_form(self, kind: FormKind) -> bool {
        self.forms >> kind as u16 & 1 != 0
    }
}

/// What a pattern plainly asks of one of its operator's arguments.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sketch {
    op: Option<Op>,
    /// `Ty::VOID` takes any type.
    ty: Ty,
}

impl Sketch {
    fn of(target: &Description, rule: &Rule, pattern: ExprId) -> Sketch {
        let expr = &target.exprs.nodes[pattern];
        let op = match expr.kind {
            ExprKind::Op(op) => Some(op),
            ExprKind::Var(slot) => match rule.variable(slot).kind {
                Kind::Immediate(_) => Some(Op::Const),
                Kind::Symbol => Some(Op::Symbol),
                Kind::Frame => Some(Op::Frame),
                _ => None,
            },
            _ => Some(Op::Const),
        };
        Sketch { op, ty: expr.ty }
    }

    /// A constant may stand for the load that fetches it.
    #[inline]
    pub fn admits(self, op: Op, ty: Ty) -> bool {
        (self.ty == Ty::VOID || self.ty == ty)
            && self.op.is_none_or(|wanted| wanted == op || (wanted, op) == (Op::Load, Op::Const))
    }
}

impl Description {
    #[inline]
    pub fn brief(&self, opcode: Opcode) -> &Brief {
        &self.briefs[opcode]
    }

    /// Whether an instruction has any of these traits.
    #[inline]
    pub fn is(&self, opcode: Opcode, traits: Traits) -> bool {
        self.briefs[opcode].traits.intersects(traits)
    }

    /// The last step of loading.
    pub(super) fn write_briefs(&mut self) {
        self.briefs = self.instructions.iter().map(|info| Brief::of(self, info)).collect();
        self.sketches = self.rules.iter().map(|rule| self.sketch(rule)).collect();
        let forms = self.instructions.iter_mut().flat_map(|info| &mut info.forms).map(|form| &mut form.recipe);
        let actions = self.actions.iter_mut().flatten().map(|action| &mut action.recipe);
        forms.chain(actions).for_each(|recipe| recipe.is_plain = is_plain(recipe));
    }

    fn sketch(&self, rule: &Rule) -> [Sketch; 2] {
        let conditions = usize::from(self.exprs.nodes[rule.pattern].kind == ExprKind::Op(Op::Compare));
        let pattern = |at: usize| self.exprs.arguments(rule.pattern).get(conditions + at);
        [0, 1].map(|at| pattern(at).map_or(Sketch::default(), |&pattern| Sketch::of(self, rule, pattern)))
    }
}

fn is_plain(recipe: &Recipe) -> bool {
    let names_no_part = |input: &Input| !matches!(input, Input::Part(..) | Input::View(..) | Input::Undef(_));
    matches!(&recipe.steps[..], [only] if only.operands.iter().all(names_no_part))
}
