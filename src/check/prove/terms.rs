//! Hash-consed terms over bits: two terms that are built alike have the same number.
//!
//! A term that mentions undefined bits is *loose*. It stands for a set of values, and each mention picks its own.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(pub u32);

impl Term {
    /// Has no bits. It fills a cell that is wholly undefined, and stands for an argument that is left out.
    pub const NONE: Term = Term(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Undefined,
    /// Of at most 64 bits, which are held in place of the first two arguments.
    Constant,
    /// Equal to nothing but itself.
    Fresh,
    /// What a cell holds when the function is entered.
    Entry,
    Symbol,
    /// The address of a stack object that has no offset yet.
    Slot,
    /// The caller's stack pointer, from which the offsets of stack objects count.
    FrameTop,
    /// From here on, arguments are terms. `extra` is the lowest bit.
    Extract,
    Concat,
    /// A sorted sum of multiples, with any constant last.
    Add,
    /// A sum with too many parts to sort.
    LongAdd,
    Mul,
    And,
    Or,
    Xor,
    Compare,
    Select,
    /// Any other operator. `extra` has the sizes of its lanes.
    Apply,
    /// A `define` that has not been written out yet, since most flags are never read.
    Deferred,
    /// Some function of its arguments.
    Opaque,
    Load,
    /// Memory after a store, and after any other effect.
    Store,
    Event,
    /// What an event left in a register.
    Result,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Node {
    pub kind: Kind,
    /// The operator or the condition.
    pub op: u8,
    pub bits: u16,
    pub extra: u32,
    pub arguments: [Term; 3],
}

impl Node {
    #[inline]
    fn hash(&self) -> usize {
        let [a, b, c] = self.arguments.map(|term| u64::from(term.0));
        let head = self.kind as u64 | u64::from(self.op) << 8 | u64::from(self.bits) << 16 | c << 32;
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mix(mix(mix(0, head), self.extra.into()), a | b << 32) >> 32) as usize
    }
}

#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    is_loose: bool,
    /// How many levels of arithmetic a slice of it is pushed through.
    depth: u8,
}

/// Keeps the recursion of `extract` shallow, however long a chain of arithmetic is.
const MOST_DEPTH: u8 = 24;

#[derive(Default)]
pub(super) struct Terms {
    entries: Vec<Entry>,
    /// Open addressing, with `Term::NONE` in the free places.
    table: Vec<Term>,
    pub slices: FxHashMap<(Term, u16, u16), Term>,
    /// A loose term that the current instruction reads twice from one register, and so with one value.
    pub pinned: Term,
    /// The sides and widths of the comparisons that were folded, if a search for inputs wants them.
    pub compared: Option<Vec<(u64, u64, u32)>>,
}

impl Terms {
    /// Forgets all terms, and makes room for about `expected`.
    pub fn reset(&mut self, expected: usize) {
        self.entries.clear();
        self.entries.push(Entry { node: Node::default(), is_loose: true, depth: 0 });
        self.table.clear();
        self.table.resize((2 * expected).next_power_of_two().max(64), Term::NONE);
        (self.slices, self.pinned, self.compared) = Default::default();
    }

    #[inline]
    pub fn node(&self, term: Term) -> Node {
        self.entries[term.0 as usize].node
    }

    #[inline]
    pub fn bits(&self, term: Term) -> u32 {
        self.entries[term.0 as usize].node.bits.into()
    }

    #[inline]
    pub fn is_loose(&self, term: Term) -> bool {
        self.entries[term.0 as usize].is_loose
    }

    #[inline]
    pub fn can_narrow(&self, term: Term) -> bool {
        self.entries[term.0 as usize].depth > 0
    }

    /// Whether two mentions certainly have one value.
    #[inline]
    pub fn are_one(&self, a: Term, b: Term) -> bool {
        a == b && (!self.is_loose(a) || a == self.pinned)
    }

    pub fn fresh(&mut self, bits: u32, is_loose: bool) -> Term {
        let node = Node { kind: Kind::Fresh, bits: bits as u16, ..Node::default() };
        self.entries.push(Entry { node, is_loose, depth: 0 });
        Term(self.entries.len() as u32 - 1)
    }

    pub fn leaf(&mut self, kind: Kind, bits: u32, extra: u32) -> Term {
        self.make(kind, bits, extra, [Term::NONE; 3])
    }

    pub fn undefined(&mut self, bits: u32) -> Term {
        self.leaf(Kind::Undefined, bits, 0)
    }

    #[inline]
    pub fn make(&mut self, kind: Kind, bits: u32, extra: u32, arguments: [Term; 3]) -> Term {
        self.intern(Node { kind, op: 0, bits: bits as u16, extra, arguments })
    }

    #[inline]
    pub fn intern(&mut self, node: Node) -> Term {
        let mask = self.table.len() - 1;
        let mut at = node.hash() & mask;
        loop {
            match self.table[at] {
                Term::NONE => return self.add_node(node, at),
                term if self.entries[term.0 as usize].node == node => return term,
                _ => at = (at + 1) & mask,
            }
        }
    }

    fn add_node(&mut self, node: Node, at: usize) -> Term {
        let (mut is_loose, mut depth) = (node.kind == Kind::Undefined, 0);
        // Memory holds whatever bits were really stored.
        if (Kind::Extract..=Kind::Load).contains(&node.kind) {
            for argument in node.arguments.into_iter().filter(|&argument| argument != Term::NONE) {
                let entry = &self.entries[argument.0 as usize];
                (is_loose, depth) = (is_loose | entry.is_loose, depth.max(entry.depth));
            }
        }
        depth = match node.kind {
            Kind::Concat => depth,
            Kind::Add | Kind::LongAdd | Kind::Mul | Kind::And | Kind::Or | Kind::Xor => (depth + 1) % MOST_DEPTH,
            _ => 0,
        };
        // A definition may hold undefined bits of its own.
        self.entries.push(Entry { node, is_loose: is_loose || node.kind == Kind::Deferred, depth });
        let term = Term(self.entries.len() as u32 - 1);
        self.table[at] = term;
        if 2 * self.entries.len() > self.table.len() {
            self.grow();
        }
        term
    }

    #[cold]
    fn grow(&mut self) {
        let mask = (4 * self.entries.len()).next_power_of_two() - 1;
        self.table.clear();
        self.table.resize(mask + 1, Term::NONE);
        for (number, entry) in self.entries.iter().enumerate().skip(1).filter(|(_, e)| e.node.kind != Kind::Fresh) {
            let mut at = entry.node.hash() & mask;
            while self.table[at] != Term::NONE {
                at = (at + 1) & mask;
            }
            self.table[at] = Term(number as u32);
        }
    }

    /// Whether every value that `after` can have is one that `before` can have. The converse need not hold.
    #[inline]
    pub fn refines(&mut self, before: Term, after: Term) -> bool {
        before == after || self.has_other_forms(before) && self.refines_within(before, after, &mut 200)
    }

    /// Constants that are too long for one term can be cut in several ways.
    #[inline]
    fn has_other_forms(&self, term: Term) -> bool {
        self.is_loose(term) || self.bits(term) > 64 && self.node(term).kind == Kind::Concat
    }

    fn refines_within(&mut self, before: Term, after: Term, budget: &mut u32) -> bool {
        if before == after {
            return true;
        }
        let (b, a) = (self.node(before), self.node(after));
        if !self.has_other_forms(before) || b.bits != a.bits || *budget == 0 {
            return false;
        }
        *budget -= 1;
        match b.kind {
            Kind::Undefined => true,
            Kind::Concat => {
                let [high, low, _] = b.arguments;
                let (split, rest) = (self.bits(low), self.bits(high));
                let (other_low, other_high) = (self.extract(after, 0, split), self.extract(after, split, rest));
                self.refines_within(low, other_low, budget) && self.refines_within(high, other_high, budget)
            }
            _ if b.kind < Kind::Extract || (b.kind, b.op, b.extra) != (a.kind, a.op, a.extra) => false,
            _ => {
                let [x, y, z] = a.arguments;
                let mut all = |others: [Term; 3], terms: &mut Terms| {
                    b.arguments.into_iter().zip(others).all(|(own, other)| terms.refines_within(own, other, budget))
                };
                all([x, y, z], self) || super::simplify::commutes(b) && all([y, x, z], self)
            }
        }
    }
}
