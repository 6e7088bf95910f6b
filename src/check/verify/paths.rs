//! Explains a missing value: finds the paths on which a register has none, and the edge that is to blame.
//!
//! This runs only for a register that a quicker rule already suspects.

use super::{Code, Finding, Label, Place, Site, Verifier};
use crate::mir::{Block, RegOperand};
use rustc_hash::FxHashMap;

/// Why a register has no value at some point.
#[derive(Clone, Copy, Default)]
pub(super) struct Gap {
    /// The mask that destroyed the value. If none did, there never was one.
    pub clobber: Option<Site>,
    /// The last edge on which the path joined one that has a value.
    pub edge: Option<(Block, Block)>,
}

/// The gap at the start of each block that has one. `sources` are the blocks that end with a gap of their own making;
/// it spreads to each successor that `enters` accepts, and on through those that `keeps` accepts.
pub(super) fn spread(
    v: &Verifier,
    sources: Vec<(Block, Gap)>,
    enters: impl Fn(Block) -> bool,
    keeps: impl Fn(Block) -> bool,
) -> FxHashMap<Block, Gap> {
    let mut queue: Vec<_> = sources.iter().map(|&(block, _)| block).collect();
    let mut at_end: FxHashMap<_, _> = sources.into_iter().collect();
    let mut at_start = FxHashMap::default();
    let mut edges = Vec::new();
    let mut done = 0;
    while let Some(&from) = queue.get(done) {
        done += 1;
        for to in v.function.successors(from).filter(|&to| enters(to)) {
            if at_start.insert(to, Gap::default()).is_none() {
                edges.push((from, to));
                if keeps(to) && at_end.insert(to, Gap::default()).is_none() {
                    queue.push(to);
                }
            }
        }
    }
    for (from, to) in edges {
        let has_value = |other: &Block| v.cfg().is_reachable(*other) && !at_end.contains_key(other);
        let mut gap = at_end[&from];
        if v.cfg().predecessors(to).iter().any(has_value) {
            gap.edge = Some((from, to));
        }
        at_start.insert(to, gap);
        if keeps(to) {
            at_end.insert(to, gap);
        }
    }
    at_start
}

impl Gap {
    /// Points at the edge and the call that are to blame.
    pub fn explain(self, v: &Verifier, name: &str, mut finding: Finding) -> Finding {
        if let Some((from, to)) = self.edge {
            finding = finding.related(v.edge(from, to), format!("{name} has no value on the way to {}", Label(to)));
        }
        self.clobber
            .into_iter()
            .fold(finding, |finding, mask| finding.related(mask, format!("does not preserve {name}")))
    }

    pub fn help(self, name: &str) -> String {
        match (self.clobber, self.edge) {
            (Some(_), _) => "keep the value in a register that the call preserves, or on the stack".into(),
            (_, Some((from, _))) => format!("if any value will do, add `{name} = IMPLICIT_DEF` to {}", Label(from)),
            _ => format!("define {name} before this or, if any value will do, mark the operand `undef`"),
        }
    }
}

/// Points at the first few of a register's definitions.
pub(super) fn show_definitions(v: &Verifier, finding: Finding, definitions: impl Iterator<Item = Site>) -> Finding {
    let shown: Vec<_> = definitions.take(3).collect();
    let what = if shown.len() == 1 { "its only definition," } else { "defined" };
    let show = |finding: Finding, &site: &Site| {
        finding.related(site, format!("{what} in {}", Label(v.function.block_of(site.inst))))
    };
    shown.iter().fold(finding, show)
}

/// `flagged` is `killed` or `dead`, and `fact` is what happens at `place` all the same.
pub(super) fn report_false_flag(v: &Verifier, flagged: Site, place: Place, fact: &str) {
    if v.function.operands(flagged.inst)[flagged.index].as_reg().is_some_and(RegOperand::is_def) {
        Finding::new(Code::DeadButRead, place, format!("{fact}, but its definition is marked dead"))
            .related(flagged, "claimed never to be read")
            .report(v, "remove `dead`; lowr works out unused results itself");
    } else {
        Finding::new(Code::UseAfterKill, place, format!("{fact} after it was killed"))
            .related(flagged, "claimed to be its last use")
            .report(v, "remove `killed`; lowr works out last uses itself");
    }
}
