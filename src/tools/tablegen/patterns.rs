//! Turns the dag of a selection pattern into an expression, for a meaning or for the left side of a rule.

use super::operands::{class_of, predicate};
use super::records::{MOST_NESTING, Value};
use super::registers::value_type;
use crate::description::Ty;
use rustc_hash::FxHashMap;

/// What the records call something that has no counterpart, and why not.
pub(super) type Obstacle = (String, String);

#[derive(Clone)]
pub(super) enum Expr<'a> {
    /// Its name, the record that stands before that, and any type that is stated for it.
    Variable(&'a str, Value<'a>, Option<Ty>),
    Number(i64, Option<Ty>),
    /// A register, a type or a condition.
    Record(Value<'a>),
    Call(&'static str, Option<Ty>, Vec<Expr<'a>>),
}

/// SelectionDAG's operators that lowr has with the same arguments.
#[rustfmt::skip]
const OPERATORS: &[(&str, &str)] = &[
    ("ADD", "add"), ("SUB", "sub"), ("MUL", "mul"), ("UDIV", "udiv"), ("SDIV", "sdiv"), ("UREM", "urem"),
    ("SREM", "srem"), ("MULHU", "umulh"), ("MULHS", "smulh"), ("AND", "and"), ("OR", "or"), ("XOR", "xor"),
    ("SHL", "shl"), ("SRL", "lshr"), ("SRA", "ashr"), ("ROTL", "rotl"), ("ROTR", "rotr"), ("FSHL", "fshl"),
    ("FSHR", "fshr"), ("SMIN", "smin"), ("SMAX", "smax"), ("UMIN", "umin"), ("UMAX", "umax"), ("ABS", "abs"),
    ("UADDSAT", "uadd_sat"), ("SADDSAT", "sadd_sat"), ("USUBSAT", "usub_sat"), ("SSUBSAT", "ssub_sat"),
    ("CTPOP", "popcount"), ("CTLZ", "clz"), ("CTTZ", "ctz"), ("BSWAP", "bswap"), ("BITREVERSE", "bitreverse"),
    ("FADD", "fadd"), ("FSUB", "fsub"), ("FMUL", "fmul"), ("FDIV", "fdiv"), ("FMA", "fma"), ("FNEG", "fneg"),
    ("FABS", "fabs"), ("FSQRT", "fsqrt"), ("FFLOOR", "ffloor"), ("FCEIL", "fceil"), ("FTRUNC", "ftrunc"),
    ("FRINT", "frint"), ("FMINNUM", "fminnum"), ("FMAXNUM", "fmaxnum"), ("FCOPYSIGN", "fcopysign"),
    ("ZERO_EXTEND", "zext"), ("SIGN_EXTEND", "sext"), ("ANY_EXTEND", "anyext"), ("TRUNCATE", "trunc"),
    ("BITCAST", "bitcast"), ("FP_EXTEND", "fpext"), ("FP_ROUND", "fptrunc"), ("SINT_TO_FP", "sitofp"),
    ("UINT_TO_FP", "uitofp"), ("FP_TO_SINT", "fptosi"), ("FP_TO_UINT", "fptoui"),
    ("BR", "jump"), ("BRIND", "jump_indirect"), ("TRAP", "trap"), ("DEBUGTRAP", "debug_trap"),
];

/// Each condition without its `SET`, and what it asks of integers and of floats.
#[rustfmt::skip]
const CONDITIONS: &[(&str, &str, &str)] = &[
    ("EQ", "eq", ""), ("NE", "ne", ""), ("LT", "slt", ""), ("LE", "sle", ""), ("GT", "sgt", ""), ("GE", "sge", ""),
    ("ULT", "ult", "fult"), ("ULE", "ule", "fule"), ("UGT", "ugt", "fugt"), ("UGE", "uge", "fuge"),
    ("UEQ", "", "fueq"), ("UNE", "", "fune"), ("OEQ", "", "foeq"), ("ONE", "", "fone"), ("OLT", "", "folt"),
    ("OLE", "", "fole"), ("OGT", "", "fogt"), ("OGE", "", "foge"), ("O", "", "ford"), ("UO", "", "funo"),
];

/// What the fragments around a load or a store have said of it.
#[derive(Clone, Copy, Default)]
struct Access {
    extension: Option<&'static str>,
    ty: Option<Ty>,
}

#[derive(Clone, Default)]
struct Scope<'a> {
    parameters: FxHashMap<&'a str, Expr<'a>>,
    access: Access,
    depth: u32,
}

pub(super) fn no_counterpart(record: Value) -> Obstacle {
    (record.spelling().to_owned(), "lowr has no such operator, or not in this form".into())
}

pub(super) fn translate<'a>(value: Value<'a>, name: &'a str) -> Result<Expr<'a>, Obstacle> {
    let expr = node(value, name, &Scope::default())?;
    expr.check_truths(false).map(|()| expr)
}

fn node<'a>(value: Value<'a>, name: &'a str, scope: &Scope<'a>) -> Result<Expr<'a>, Obstacle> {
    let Some(operator) = value.operator() else {
        return match (scope.parameters.get(name), value.number()) {
            (Some(given), _) => Ok(given.clone().typed(value_type(value))),
            (None, Some(number)) => Ok(Expr::Number(number, None)),
            (None, None) if name.is_empty() => Ok(Expr::Record(value)),
            (None, None) => Ok(Expr::Variable(name, value, value_type(value))),
        };
    };
    let outer = Scope { access: Access::default(), ..scope.clone() };
    let arguments = value.arguments().into_iter().map(|(argument, name)| node(argument, name, &outer));
    let mut arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    if operator.is("ValueType") && arguments.len() == 1 {
        let is_foreign = value_type(operator).is_none() && operator.name() != "iPTR";
        let foreign = (operator.in_mode().name().to_owned(), "lowr has no such type".to_owned());
        return if is_foreign { Err(foreign) } else { Ok(arguments.remove(0).typed(value_type(operator))) };
    }
    if operator.is("PatFrags") {
        return fragment(operator, arguments, scope);
    }
    let opcode = operator.field("Opcode").text().strip_prefix("ISD::").unwrap_or_default();
    operation(opcode, arguments, scope.access).ok_or_else(|| no_counterpart(operator))
}

/// The first of a fragment's alternatives that has a counterpart.
fn fragment<'a>(record: Value<'a>, arguments: Vec<Expr<'a>>, outer: &Scope<'a>) -> Result<Expr<'a>, Obstacle> {
    if let Some(why) = predicate(record) {
        return Err((record.name().to_owned(), why));
    }
    let extensions =
        [("IsZeroExtLoad", "zext"), ("IsSignExtLoad", "sext"), ("IsAnyExtLoad", "anyext"), ("IsTruncStore", "trunc")];
    let extension = extensions.iter().find(|(flag, _)| record.has(flag)).map(|&(_, extension)| extension);
    let is_indexed = record.field("IsUnindexed").number() == Some(0);
    if outer.depth > MOST_NESTING / 4 || record.has("IsAtomic") || is_indexed || record.field("ScalarMemoryVT").is_set()
    {
        return Err(no_counterpart(record));
    }
    let ty = value_type(record.field("MemoryVT"));
    let scope = Scope {
        parameters: record.field("Operands").arguments().into_iter().map(|(_, name)| name).zip(arguments).collect(),
        access: Access { extension: outer.access.extension.or(extension), ty: outer.access.ty.or(ty) },
        depth: outer.depth + 1,
    };
    let mut alternatives = record.field("Fragments").items().map(|dag| node(dag, "", &scope));
    let first = alternatives.next().unwrap_or_else(|| Err(no_counterpart(record)));
    first.or_else(|obstacle| alternatives.flatten().next().ok_or(obstacle))
}

fn operation<'a>(opcode: &str, arguments: Vec<Expr<'a>>, access: Access) -> Option<Expr<'a>> {
    let call =
        |name, ty, arguments: &[&Expr<'a>]| Expr::Call(name, ty, arguments.iter().map(|&own| own.clone()).collect());
    let narrow = || access.ty.filter(|ty| !ty.is_float());
    Some(match (opcode, &arguments[..], access.extension) {
        ("LOAD", [address], None) => call("load", access.ty, &[address]),
        ("LOAD", [address], Some(extension)) => call(extension, None, &[&call("load", Some(narrow()?), &[address])]),
        ("STORE", [value, address], None) => call("store", None, &[address, value]),
        ("STORE", [value, address], Some(_)) => {
            call("store", None, &[address, &call("trunc", Some(narrow()?), &[value])])
        }
        ("SIGN_EXTEND_INREG", [value, Expr::Record(ty)], _) => {
            call("sext", value.ty(), &[&call("trunc", Some(value_type(*ty)?), &[value])])
        }
        ("SETCC", [left, right, Expr::Record(condition)], _) => {
            let &(_, of_integers, of_floats) =
                CONDITIONS.iter().find(|own| condition.name().strip_prefix("SET") == Some(own.0))?;
            let name = if left.ty().or(right.ty())?.is_float() { of_floats } else { of_integers };
            call(Some(name).filter(|name| !name.is_empty())?, None, &[left, right])
        }
        ("BRCOND", [condition, _], _) if condition.is_comparison() => Expr::Call("branch", None, arguments),
        ("SELECT", [condition, _, _], _) if condition.is_comparison() => Expr::Call("select", None, arguments),
        _ => Expr::Call(OPERATORS.iter().find(|(name, _)| *name == opcode)?.1, None, arguments),
    })
}

impl<'a> Expr<'a> {
    fn typed(mut self, stated: Option<Ty>) -> Self {
        let is_comparison = self.is_comparison();
        if let Expr::Variable(.., ty) | Expr::Number(_, ty) | Expr::Call(_, ty, _) = &mut self {
            *ty = stated.filter(|_| !is_comparison).or(*ty);
        }
        self
    }

    fn is_comparison(&self) -> bool {
        matches!(self, Expr::Call(name, ..) if CONDITIONS.iter().any(|own| own.1 == *name || own.2 == *name))
    }

    /// What is stated, or all that its class can hold.
    pub fn ty(&self) -> Option<Ty> {
        match self {
            Expr::Variable(_, record, None) => {
                let types: Vec<_> = class_of(*record)?.field("RegTypes").items().map(value_type).collect();
                types.first().copied().filter(|first| types.iter().all(|other| other == first))?
            }
            Expr::Variable(.., ty) | Expr::Number(_, ty) | Expr::Call(_, ty, _) => *ty,
            Expr::Record(_) => None,
        }
    }

    /// A comparison can only decide a branch or a select.
    fn check_truths(&self, may_compare: bool) -> Result<(), Obstacle> {
        let Expr::Call(name, _, arguments) = self else { return Ok(()) };
        if self.is_comparison() && !may_compare {
            return Err(("setcc".into(), "only C++ says whether true is 1 or -1".into()));
        }
        let decides = |at: usize| at == 0 && matches!(*name, "branch" | "select");
        arguments.iter().enumerate().try_for_each(|(at, argument)| argument.check_truths(decides(at)))
    }

    /// As the description language has it. `variable` spells each variable, from its name and its record.
    pub fn spell(
        &self,
        variable: &mut impl FnMut(&'a str, Value<'a>, &Expr<'a>) -> Result<String, Obstacle>,
    ) -> Result<String, Obstacle> {
        Ok(match self {
            Expr::Variable(name, record, _) => variable(name, *record, self)?,
            Expr::Number(number, Some(ty)) => format!("({number}) as {ty}"),
            Expr::Number(number, None) => number.to_string(),
            Expr::Record(record) if record.is("Register") => record.lower_name(),
            Expr::Record(record) => {
                return Err(predicate(*record).map_or(no_counterpart(*record), |why| (record.name().into(), why)));
            }
            Expr::Call(name, ty, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|own| own.spell(variable)).collect::<Result<_, _>>()?;
                format!("{name}{}({})", ty.map(|ty| format!(".{ty}")).unwrap_or_default(), arguments.join(", "))
            }
        })
    }
}

/// Whether a node of the dag, or of the fragments in it, has a property such as `SDNPMayLoad`.
pub(super) fn has_property(dag: Value, property: &str, room: u32) -> bool {
    let (record, Some(room)) = (dag.operator().unwrap_or(dag), room.checked_sub(1)) else { return false };
    let inner = dag.arguments().into_iter().map(|(argument, _)| argument).chain(record.field("Fragments").items());
    record.field("Properties").items().any(|own| own.name() == property)
        || record.is("Intrinsic") && !record.field("IntrProperties").items().any(|own| own.name() == "IntrNoMem")
        || inner.into_iter().any(|inner| has_property(inner, property, room))
}
