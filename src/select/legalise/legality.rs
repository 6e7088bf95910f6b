//! Finds out what the target can select, by trying its rules.

use crate::description::{ClassId, Cond, Description, Features, Op, Shape, Ty};
use crate::mir::{Access, MemoryOperand, Object};
use crate::select::Builder;
use crate::select::calls::Plans;
use crate::select::graph::{Detail, Operation, Placement, Value};
use crate::select::matching::{Bindings, Matcher, Shortlists, describe_operation, nearest_rules};
use crate::support::place_among;
use rustc_hash::FxHashMap;

/// All that decides whether an operation is selectable whatever its arguments are. The default is no operation's.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Signature(u64, u64);

const RECENT: usize = 256;

impl Signature {
    /// `source` is the type of the first argument, or of what it compares.
    #[inline]
    fn new(operation: &Operation, cond: Option<Cond>, source: Ty, alignment: u16) -> Signature {
        let kinds =
            u64::from(alignment) << 16 | (operation.op as u64 + 1) << 8 | cond.map_or(0, |cond| cond as u64 + 1);
        let types = u64::from(operation.narrow.code()) << 32 | u64::from(operation.ty.code());
        Signature(types, kinds << 32 | u64::from(source.code()))
    }

    /// In `Legality::recent`.
    #[inline]
    fn place(self) -> usize {
        place_among(RECENT, self.0.rotate_left(16) ^ self.1)
    }
}

struct Recent([Signature; RECENT]);

impl Default for Recent {
    fn default() -> Self {
        Recent([Signature::default(); RECENT])
    }
}

/// What holds for one set of features. It is kept from function to function.
#[derive(Default)]
pub(in crate::select) struct Legality {
    features: Option<Features>,
    pub types: Vec<(Ty, ClassId)>,
    /// The narrowest first.
    pub ints: Vec<Ty>,
    pub widest_int: Ty,
    pub shortlists: Shortlists,
    always_selectable: FxHashMap<Signature, bool>,
    /// Some of those that are, where they are quicker to find.
    recent: Recent,
    /// The classes of the integers of up to eight whole bytes, by their size.
    int_classes: [Option<ClassId>; 9],
    pub plans: Plans,
    bindings: Bindings,
}

impl Legality {
    pub fn prepare(&mut self, target: &Description, features: Features) {
        if self.features == Some(features) {
            return;
        }
        let mut types: Vec<Ty> = target.classes.iter().flat_map(|class| class.types.iter().copied()).collect();
        types.sort();
        types.dedup();
        let types: Vec<_> = types.into_iter().filter_map(|ty| Some((ty, target.class_for(ty, features)?))).collect();
        let ints: Vec<Ty> = types.iter().map(|&(ty, _)| ty).filter(|ty| ty.is_scalar_int()).collect();
        let widest_int = ints.last().copied().unwrap_or(target.pointer);
        let int_classes = std::array::from_fn(|bytes| search(&types, Ty::int(8 * bytes as u32)));
        let (features, shortlists) = (Some(features), Shortlists::new(target));
        *self = Legality { features, types, ints, widest_int, int_classes, shortlists, ..Legality::default() };
    }

    #[inline]
    pub fn features(&self) -> Features {
        self.features.unwrap_or_default()
    }

    #[inline]
    pub fn class(&self, ty: Ty) -> Option<ClassId> {
        self.int_classes.get(ty.code().rotate_right(3) as usize).copied().unwrap_or_else(|| search(&self.types, ty))
    }

    /// A conversion within one class that changes no bit needs no rule.
    pub fn is_free(&self, op: Op, to: Ty, from: Ty) -> bool {
        op == Op::Bitcast && self.class(to).is_some() && self.class(to) == self.class(from)
    }
}

fn search(types: &[(Ty, ClassId)], ty: Ty) -> Option<ClassId> {
    types.iter().find(|&&(legal, _)| legal == ty).map(|&(_, class)| class)
}

impl Builder<'_> {
    #[inline]
    pub fn is_legal(&self, ty: Ty) -> bool {
        self.legality.class(ty).is_some()
    }

    /// Whether some rule covers `operation`, counting on no folding but that of floating arguments.
    #[inline(always)]
    pub(in crate::select) fn is_selectable(&mut self, operation: Operation) -> bool {
        let first = &self[operation.args[0]];
        let (cond, source) = (first.cond(), if first.op == Op::Compare { self[first.args[0]].ty } else { first.ty });
        let signature = Signature::new(&operation, cond, source, self.graph.useful_alignment(&operation));
        self.legality.recent.0[signature.place()] == signature || self.find_out(signature, operation)
    }

    #[inline(never)]
    fn find_out(&mut self, signature: Signature, operation: Operation) -> bool {
        if self.is_always_selectable(signature, operation) {
            self.legality.recent.0[signature.place()] = signature;
            return true;
        }
        self.has_legal_types(&operation) && self.try_rules(operation)
    }

    /// Whether the target has `op` for all arguments of type `ty`.
    pub(in crate::select) fn has(&mut self, op: Op, ty: Ty) -> bool {
        let count = if let Shape::Same(count) = op.shape() { count.into() } else { 1 };
        self.has_for(op, ty, &[ty; 3][..count])
    }

    /// The same for an operation whose arguments have other types.
    pub(in crate::select) fn has_for(&mut self, op: Op, ty: Ty, arguments: &[Ty]) -> bool {
        let mark = self.graph.nodes.len();
        let arguments: smallvec::SmallVec<[Value; 3]> = arguments.iter().map(|&ty| self.opaque(ty)).collect();
        let is_selectable = self.is_selectable(Operation::new(op, ty, &arguments));
        self.graph.nodes.truncate(mark);
        is_selectable
    }

    #[inline]
    fn is_always_selectable(&mut self, signature: Signature, example: Operation) -> bool {
        match self.legality.always_selectable.get(&signature) {
            Some(&answer) => answer,
            None => {
                let answer = self.has_legal_types(&example) && self.try_rules_on_unknowns(example);
                self.legality.always_selectable.insert(signature, answer);
                answer
            }
        }
    }

    pub(in crate::select) fn has_legal_types(&self, operation: &Operation) -> bool {
        let is_legal = |ty: Ty| ty == Ty::VOID || self.is_legal(ty);
        let is_usable = |(at, &argument): (usize, &Value)| match self[argument].op {
            Op::Compare => at == 0 && matches!(operation.op, Op::Branch | Op::Select | Op::ZExt | Op::SExt),
            _ => is_legal(self[argument].ty),
        };
        is_legal(operation.ty) && operation.arguments().iter().enumerate().all(is_usable)
    }

    #[cold]
    fn try_rules_on_unknowns(&mut self, mut operation: Operation) -> bool {
        if operation.op == Op::Const {
            return false;
        }
        let (nodes, accesses) = (self.graph.nodes.len(), self.graph.memory.len());
        operation.args = operation.args.map(|argument| {
            let node = self[argument].operation;
            match node.op {
                Op::Compare => {
                    let sides = [0, 1].map(|side| self.opaque(self[node.args[side]].ty));
                    self.graph.float(Operation::new(Op::Compare, node.ty, &sides).with(node.detail))
                }
                _ if argument == Value::NONE || node.op == Op::Block => argument,
                _ => self.opaque(node.ty),
            }
        });
        if let Detail::Memory(_) = operation.detail {
            let alignment = self.graph.useful_alignment(&operation).into();
            operation.detail = self.describe(MemoryOperand::new(Access::empty(), Object::Unknown, 0, alignment));
        }
        let answer = self.try_rules(operation);
        self.graph.nodes.truncate(nodes);
        self.graph.memory.truncate(accesses);
        answer
    }

    /// A stand-in for a value of which no rule can know anything.
    pub(in crate::select) fn opaque(&mut self, ty: Ty) -> Value {
        let value = self.graph.float(Operation::new(Op::Phi, ty, &[]));
        self.graph[value].placement = Placement::Pure;
        value
    }

    pub(in crate::select) fn try_rules(&mut self, operation: Operation) -> bool {
        if self.legality.is_free(operation.op, operation.ty, self[operation.args[0]].ty) {
            return true;
        }
        let node = self.graph.float(operation);
        let mut bindings = std::mem::take(&mut self.legality.bindings);
        let is_covered =
            Matcher::plain(self.env, self.graph, self.legality, &mut bindings).best_rule(node, None).is_some();
        bindings.clear();
        self.legality.bindings = bindings;
        self.graph.nodes.truncate(node.0 as usize);
        is_covered
    }

    #[cold]
    pub(in crate::select) fn cannot_select(&mut self, operation: Operation) -> Value {
        let message =
            format!("{} cannot select or expand `{}`", self.target.name, describe_operation(self.graph, &operation));
        let error = nearest_rules(
            self.target,
            self.function.options.features,
            &operation,
            self.env.error_at(self.origin, message),
        );
        self.fail(operation.ty, error)
    }
}
