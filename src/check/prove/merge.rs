//! Joins the states that reach one point into a state that covers them all.
//!
//! A cell that holds one term on every path keeps it. The others get new symbols, and cells that agree with one another
//! on every path get the same symbol: that is the invariant which ties the two functions together. Where the function
//! before has undefined bits, it may be taken to hold whatever the function after does.
//!
//! The guessing here is not trusted. `Merged::admits` is the check that a state is an instance of the joined one.

use super::terms::{Kind, Term, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const NONE: Term = Term::NONE;

#[derive(Clone, Copy)]
pub(super) struct Location {
    /// How many of its bits are live.
    pub bits: u32,
    pub is_after: bool,
}

/// A state that came round a loop in an earlier round, and the joined state that it started from.
pub(super) struct Lap {
    pub values: Vec<Term>,
    pub started: Vec<Term>,
}

/// Some bits of a cell that is not the same on every path.
#[derive(Clone, Copy)]
struct Part {
    location: usize,
    offset: u32,
    bits: u32,
    term: Term,
    /// Which of the new symbols the term is.
    symbol: Option<usize>,
}

#[derive(Default)]
pub(super) struct Merged {
    pub values: Vec<Term>,
    /// In the order of their cells.
    parts: Vec<Part>,
    symbols: usize,
    /// Undefined bits were matched with others, so even the states that it was made from need checking.
    pub is_guess: bool,
}

/// The parts that have the same terms on every path.
struct Group {
    /// Of its terms in `Merger::rows`.
    row: usize,
    before: usize,
    after: usize,
    /// The term that it has throughout.
    kept: Option<Term>,
    /// The group whose symbol it takes.
    leader: usize,
    /// Groups of the function after that take its symbol.
    followers: SmallVec<[usize; 1]>,
}

struct Merger<'a> {
    terms: &'a mut Terms,
    locations: &'a [Location],
    states: &'a [&'a [Term]],
    laps: &'a [Lap],
    rows: Vec<Term>,
    /// With the number of its group in place of its symbol.
    parts: Vec<Part>,
    groups: Vec<Group>,
}

/// Where registers have lanes, the halves of a cell are often unrelated, and one may stay while the other varies.
pub(super) fn merge(
    terms: &mut Terms,
    locations: &[Location],
    states: &[&[Term]],
    laps: &[Lap],
    has_lanes: bool,
) -> Merged {
    let mut values = states[0].to_vec();
    let mut differs = vec![false; values.len()];
    let comparisons = states[1..].iter().map(|&state| (states[0], state));
    for (a, b) in comparisons.chain(laps.iter().map(|lap| (&lap.started[..], &lap.values[..]))) {
        differs.iter_mut().zip(a.iter().zip(b)).for_each(|(differs, (a, b))| *differs |= a != b);
    }
    let varying: Vec<usize> = (0..values.len()).filter(|&at| differs[at]).collect();
    if varying.is_empty() {
        return Merged::of(values);
    }
    let mut merger = Merger { terms, locations, states, laps, rows: Vec::new(), parts: Vec::new(), groups: Vec::new() };
    merger.group(&varying, &[]);
    let is_alone = |group: &Group| group.kept.is_none() && (group.before == 0 || group.after == 0);
    let mut is_guess = false;
    if has_lanes || merger.groups.iter().any(is_alone) {
        // One function may hold in a narrow register what the other holds in part of a wide one.
        let is_cut = |cut: &u32| *cut == 32 || locations.iter().any(|location| location.bits == *cut);
        let widest = varying.iter().map(|&at| locations[at].bits).max().unwrap_or(0);
        let cuts: SmallVec<[u32; 4]> = [1, 8, 16, 32].into_iter().filter(|&cut| cut < widest).filter(is_cut).collect();
        if !cuts.is_empty() {
            merger.group(&varying, &cuts);
        }
        is_guess = merger.match_undefined(&differs);
    }
    let symbols = merger.name_groups();
    for parts in merger.parts.chunk_by(|a, b| a.location == b.location) {
        values[parts[0].location] =
            parts[1..].iter().fold(parts[0].term, |low, part| merger.terms.concat(part.term, low));
    }
    Merged { values, parts: merger.parts, symbols, is_guess }
}

impl Merger<'_> {
    fn width(&self) -> usize {
        self.states.len() + self.laps.len()
    }

    fn row(&self, group: usize) -> &[Term] {
        &self.rows[self.groups[group].row..][..self.width()]
    }

    /// Appends a part's terms on all paths to the rows. Returns the term that it has throughout, if there is one.
    fn push_row(&mut self, location: usize, offset: u32, bits: u32) -> Option<Term> {
        let start = self.rows.len();
        for state in self.states.iter().copied().chain(self.laps.iter().map(|lap| &lap.values[..])) {
            self.rows.push(self.terms.part(state[location], offset, bits));
        }
        let (forward, round) = self.rows[start..].split_at(self.states.len());
        let is_unchanged = |(lap, &term): (&Lap, &Term)| self.terms.part(lap.started[location], offset, bits) == term;
        (forward.iter().all(|&term| term == forward[0]) && self.laps.iter().zip(round).all(is_unchanged))
            .then_some(forward[0])
    }

    fn group(&mut self, varying: &[usize], cuts: &[u32]) {
        (self.rows, self.parts, self.groups) = Default::default();
        let mut kept = Vec::new();
        for &location in varying {
            let (end, mut offset) = (self.locations[location].bits, 0);
            for cut in cuts.iter().copied().filter(|&cut| cut < end).chain([end]) {
                kept.push(self.push_row(location, offset, cut - offset));
                self.parts.push(Part { location, offset, bits: cut - offset, term: NONE, symbol: None });
                offset = cut;
            }
        }
        let (width, mut known) = (self.width(), FxHashMap::default());
        known.reserve(self.parts.len());
        for (at, (part, kept)) in self.parts.iter_mut().zip(kept).enumerate() {
            let (row, next) = (at * width, self.groups.len());
            let group = *known.entry((&self.rows[row..row + width], kept.is_some())).or_insert(next);
            if group == next {
                self.groups.push(Group { row, before: 0, after: 0, kept, leader: next, followers: SmallVec::new() });
            }
            let Group { before, after, .. } = &mut self.groups[group];
            *if self.locations[part.location].is_after { after } else { before } += 1;
            part.symbol = Some(group);
        }
    }

    /// Whether on every path the terms at `after` in the rows are among those of a group.
    fn covers(&mut self, group: usize, after: usize) -> bool {
        (0..self.width()).all(|at| self.terms.refines(self.rows[self.groups[group].row + at], self.rows[after + at]))
    }

    /// Finds partners for the groups in which the function before has undefined bits. Returns whether it found any.
    fn match_undefined(&mut self, differs: &[bool]) -> bool {
        let looseness = |group: usize| self.row(group).iter().filter(|&&term| self.terms.is_loose(term)).count();
        let varying = (0..self.groups.len()).filter(|&group| self.groups[group].kept.is_none());
        let (loose, mut spare): (Vec<_>, Vec<_>) = varying.partition(|&group| self.groups[group].before > 0);
        let mut loose: Vec<(usize, usize)> = loose.into_iter().map(|group| (looseness(group), group)).collect();
        loose.retain(|entry| entry.0 > 0);
        // The more a group says, the fewer fit it, so it chooses first.
        loose.sort_unstable_by_key(|&(looseness, group)| (self.groups[group].after > 0, looseness, group));
        for &(_, group) in &loose {
            spare.retain(|&other| {
                let fits = self.covers(group, self.groups[other].row);
                if fits {
                    self.groups[other].leader = group;
                    self.groups[group].followers.push(other);
                }
                !fits
            });
        }
        for &(_, group) in &loose {
            if self.groups[group].after == 0 && self.groups[group].followers.is_empty() {
                self.narrow(group, differs);
            }
        }
        !loose.is_empty()
    }

    /// Lets a group of the function before take the values of a register that holds something else as well.
    fn narrow(&mut self, group: usize, differs: &[bool]) {
        let bits = self.terms.bits(self.row(group)[0]);
        for other in 0..self.groups.len() {
            let own = (self.groups[other].after > 0).then_some(other);
            let rows: SmallVec<[usize; 2]> =
                own.into_iter().chain(self.groups[other].followers.iter().copied()).collect();
            let is_leader = self.groups[other].leader == other && !rows.is_empty();
            if is_leader && rows.into_iter().all(|member| self.covers(group, self.groups[member].row)) {
                return self.groups[group].leader = other;
            }
        }
        let offset = self.parts.iter().find(|part| part.symbol == Some(group)).map_or(0, |part| part.offset);
        for (location, &Location { bits: live, is_after }) in self.locations.iter().enumerate() {
            if is_after && !differs[location] && live >= offset + bits {
                let (row, kept) = (self.rows.len(), self.push_row(location, offset, bits));
                let fits = self.covers(group, row);
                self.rows.truncate(row);
                if fits {
                    return self.groups[group].kept = kept;
                }
            }
        }
        // The function after may compute the one defined value anew.
        let (forward, round) = self.row(group).split_at(self.states.len());
        let is_defined = |term: &&Term| self.terms.node(**term).kind != Kind::Undefined;
        let only =
            forward.iter().find(is_defined).or_else(|| round.iter().find(|&&term| self.terms.value(term).is_some()));
        self.groups[group].kept =
            only.copied().filter(|&only| self.row(group).iter().filter(is_defined).all(|&term| term == only));
    }

    /// Gives each part its term. Returns the number of groups, which bounds those of the symbols.
    fn name_groups(&mut self) -> usize {
        let mut names = vec![NONE; self.groups.len()];
        for (at, group) in self.groups.iter().enumerate().filter(|(at, group)| group.leader == *at) {
            let holders = group.after + group.followers.iter().map(|&other| self.groups[other].after).sum::<usize>();
            // With one register to say what the undefined bits are, the symbol is that register's value.
            let is_loose = holders > 1 && self.row(at).iter().any(|&term| self.terms.is_loose(term));
            let bits = self.terms.bits(self.rows[group.row]);
            names[at] = group.kept.unwrap_or_else(|| self.terms.fresh(bits, is_loose));
        }
        for part in &mut self.parts {
            let leader = self.groups[part.symbol.unwrap_or(0)].leader;
            (part.term, part.symbol) = (names[leader], self.groups[leader].kept.is_none().then_some(leader));
        }
        names.len()
    }
}

impl Merged {
    /// The join of one state.
    pub fn of(values: Vec<Term>) -> Merged {
        Merged { values, ..Merged::default() }
    }

    /// Whether the symbols can be given values that make the joined state this one, or one that claims less.
    pub fn admits(&self, terms: &mut Terms, locations: &[Location], state: &[Term]) -> bool {
        let holds = |terms: &mut Terms, location: usize, claimed: Term, found: Term| {
            claimed == found || !locations[location].is_after && terms.refines(found, claimed)
        };
        let mut varying = self.parts.iter().map(|part| part.location).peekable();
        for (at, (&claimed, &found)) in self.values.iter().zip(state).enumerate().filter(|(_, (a, b))| a != b) {
            while varying.next_if(|&location| location < at).is_some() {}
            if varying.peek() != Some(&at) {
                let [claimed, found] = [claimed, found].map(|term| terms.part(term, 0, locations[at].bits));
                if !holds(terms, at, claimed, found) {
                    return false;
                }
            }
        }
        // A plain symbol is the value in the function after, and a loose one the set in the function before.
        let mut meanings = vec![NONE; self.symbols];
        for is_choosing in [true, false] {
            for part in &self.parts {
                let (is_after, is_loose) = (locations[part.location].is_after, terms.is_loose(part.term));
                if is_choosing != (part.symbol.is_some() && is_after != is_loose) {
                    continue;
                }
                let found = terms.part(state[part.location], part.offset, part.bits);
                let fits = match part.symbol.map(|symbol| &mut meanings[symbol]) {
                    None => holds(terms, part.location, part.term, found),
                    Some(meaning @ &mut NONE) => {
                        *meaning = found;
                        true
                    }
                    // The set must lie within what each cell of the function before allows.
                    Some(meaning) if is_loose && !is_after && terms.refines(*meaning, found) => {
                        *meaning = found;
                        true
                    }
                    Some(meaning) if !is_after => terms.refines(found, *meaning),
                    Some(meaning) if is_loose => terms.refines(*meaning, found),
                    Some(meaning) => *meaning == found && !terms.is_loose(found),
                };
                if !fits {
                    return false;
                }
            }
        }
        true
    }
}
