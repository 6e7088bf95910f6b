//! For a machine without predicates: replaces a branch around one or two copies by conditional moves.
//!
//! A copy leaves the rest of its register undefined, so the move may be of the whole register, and must be: a narrower
//! one could change those other bits even when its condition fails.

use crate::analysis::Analyses;
use crate::description::{Description, FormKind, Kind, PhysReg, Recipe, Traits};
use crate::mir::{At, Block, Changed, Env, Function, Inst, Operand, Probability, note};
use crate::passes::effects::{is, is_dead, reads};
use smallvec::SmallVec;

const MOST_COPIES: usize = 2;

type Moves = SmallVec<[[PhysReg; 2]; MOST_COPIES]>;

pub(super) fn convert_to_moves(function: &mut Function, env: &Env, analyses: &Analyses) -> Changed {
    let mut gone = Vec::new();
    for at in 1..function.layout.len() {
        let side = function.layout[at];
        if let Some(moves) = only_copies(function, env.target, side)
            && let &[head] = analyses.cfg(function).predecessors(side)
            && convert(function, env, head, side, &moves).is_some()
        {
            note!(env, "the copies of bb.{} become conditional moves in bb.{}", side.0, head.0);
            env.log.count("triangles converted");
            gone.push(at);
        }
    }
    let mut positions = 0..;
    function.layout.retain(|_| positions.next().is_none_or(|at| gone.binary_search(&at).is_err()));
    if gone.is_empty() { Changed::Nothing } else { Changed::ControlFlow }
}

/// The whole destination and source of each copy, if the block has nothing else and one way on.
fn only_copies(function: &Function, target: &Description, block: Block) -> Option<Moves> {
    let whole = |register: PhysReg| {
        let widest = target[register].supers.last().copied().unwrap_or(register);
        target.units(widest).eq(target.units(register)).then_some(widest)
    };
    let mut moves = Moves::new();
    for inst in function.insts(block).filter(|&inst| !is(function, target, inst, Traits::DEBUG | Traits::BRANCH)) {
        let (to, from) = function.as_copy(inst).filter(|(_, from)| from.reads() && moves.len() < MOST_COPIES)?;
        moves.push([whole(to.reg.phys()?)?, whole(from.reg.phys()?)?]);
    }
    let is_plain =
        !moves.is_empty() && function[block].address_taken.is_none() && function.successors(block).len() == 1;
    (is_plain && function.branches(target, block)?.conditional.is_empty()).then_some(moves)
}

fn convert(function: &mut Function, env: &Env, head: Block, side: Block, moves: &Moves) -> Option<()> {
    let (target, join) = (env.target, function.successors(side).next()?);
    let [a, b] = function[head].successors[..] else { return None };
    let [(branch, taken)] = function.branches(target, head)?.conditional[..] else { return None };
    // A branch that nearly always goes one way costs less than waiting for its condition.
    let is_doubtful = a.probability.min(b.probability) >= Probability::ratio(1, 4);
    let can_move = |&[to, _]: &[PhysReg; 2]| {
        !reads(function, target, branch, to.into())
            && is_dead(function, target, function.start_of(join), to) != Some(true)
    };
    ((a.to == join || b.to == join) && is_doubtful && moves.iter().all(can_move)).then_some(())?;

    // The moves are those of a branch to the side, so they are read from a twin that goes there.
    let twin = function.duplicate(branch, At::Before(branch));
    let twin = if taken == side || function.invert_branch(target, twin, side) {
        function.previous(branch)?
    } else {
        function.remove(twin);
        return None;
    };
    function.remove(twin);
    let recipes: Option<SmallVec<[_; MOST_COPIES]>> =
        moves.iter().map(|&pair| recipe_for(function, target, twin, pair)).collect();
    for (recipe, operands) in recipes? {
        function.cook(target, At::Before(branch), recipe, &operands, function[branch].origin);
    }
    while let Some(last) = function.first_terminator(target, head) {
        function.remove(last);
    }
    function.end_with_jump(target, head, join, function[branch].origin);
    Some(())
}

fn recipe_for<'t>(
    function: &Function,
    target: &'t Description,
    branch: Inst,
    pair: [PhysReg; 2],
) -> Option<(&'t Recipe, SmallVec<[Operand; 8]>)> {
    let info = &target[function[branch].opcode];
    let mut operands = SmallVec::<[Operand; 8]>::from_slice(&function.operands(branch)[..info.operands.len()]);
    operands.extend(pair.map(Operand::read));
    let holds_both = |recipe: &Recipe| {
        let result = recipe.steps.last().and_then(|step| target[step.opcode].operands.first());
        result.is_some_and(|result| matches!(result.kind, Kind::Register(class) if pair.iter().all(|&one| target[class].members.contains(one))))
    };
    let mut recipes = info.forms.iter().filter(|form| form.kind == FormKind::Moves).map(|form| &form.recipe);
    Some((recipes.find(|recipe| holds_both(recipe) && function.allows(target, recipe, &operands))?, operands))
}
