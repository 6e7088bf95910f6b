use super::load;
use crate::description::lazy::Lazy;
use crate::description::{
    Argument, ClassId, Description, Encoding, ExprId, ExprKind, Features, Input, MaskId, Op, Opcode, PhysReg, Rule,
    Scope, Slot, Traits, Ty,
};
use crate::support::{Diagnostic, Result, Source};

const TOY: &str = include_str!("toy.target");

fn load_text(text: &str) -> Result<Description> {
    let read = |name: &str| match name {
        "toy" => Ok(Source::new(name, TOY.to_owned())),
        "itself" => Ok(Source::new(name, "include \"itself\"".to_owned())),
        _ => Err(Diagnostic::error(format!("cannot read {name}"))),
    };
    load(Source::new("test", text.to_owned()), &read)
}

/// The toy machine and then `more`, which starts on line 3.
fn extend(more: &str) -> Result<Description> {
    load_text(&format!("lowr-target 1\ninclude \"toy\"\n{more}"))
}

fn toy(more: &str) -> Description {
    extend(more).unwrap_or_else(|error| panic!("{error}"))
}

fn register(target: &Description, name: &str) -> PhysReg {
    target.registers.ids().find(|&register| *target[register].name == *name).unwrap()
}

fn class(target: &Description, name: &str) -> ClassId {
    target.classes.ids().find(|&class| *target[class].name == *name).unwrap()
}

fn show(target: &Description, rule: &Rule, expr: ExprId) -> String {
    let node = target.exprs.nodes[expr];
    let arguments: Vec<_> = target.exprs.arguments(expr).iter().map(|&part| show(target, rule, part)).collect();
    let narrow = if node.narrow == Ty::VOID { String::new() } else { format!(".{}", node.narrow) };
    match node.kind {
        ExprKind::Const(number) => number.to_string(),
        ExprKind::Var(slot) => format!("{}:{}", rule.variable(slot).name, node.ty),
        ExprKind::Op(op) => format!("{}{narrow}({})", op.name(), arguments.join(", ")),
        other => panic!("{other:?} in a pattern"),
    }
}

fn rules_after_toy(target: &Description) -> &[Lazy<Rule>] {
    target.rules.split_at(toy("").rules.len()).1
}

fn patterns(more: &str) -> Vec<String> {
    let target = toy(more);
    rules_after_toy(&target).iter().map(|rule| show(&target, rule, rule.pattern)).collect()
}

fn steps(target: &Description, rule: &Rule) -> String {
    let names: Vec<_> = rule.recipe.steps.iter().map(|step| &*target[step.opcode].name).collect();
    names.join(" ")
}

#[test]
fn registers_get_parts_units_and_lanes() {
    let target = toy("");
    let [r0, h0, l0, u0, r2, r3, l3] = ["r0", "h0", "l0", "u0", "r2", "r3", "l3"].map(|name| register(&target, name));
    assert_eq!(target[r0].subs.iter().map(|sub| sub.1).collect::<Vec<_>>(), [h0, l0, u0]);
    assert_eq!(target[u0].supers[..], [h0, r0]);
    assert!(target.overlap(r0, u0) && !target.overlap(l0, u0));
    assert_eq!(target[r0].units.iter().map(|unit| unit.1).collect::<Vec<_>>(), [0b001, 0b110]);
    assert_eq!(&*target[r2].syntax, "$r2");
    assert!(target.reserved.contains(r3) && target.reserved.contains(l3) && !target.reserved.contains(r2));
    assert!(target.units(r2).all(|unit| !target[MaskId(0)].clobbered_units.contains(unit)));
    assert!(target.units(r0).all(|unit| target[MaskId(0)].clobbered_units.contains(unit)));
    let [word, first] = ["word", "first"].map(|name| class(&target, name));
    assert!(target.is_subclass(first, word) && !target.is_subclass(word, first));
}

#[test]
fn tracked_lanes_give_uncovered_bits_a_unit() {
    let target = toy("target toy { track lanes }");
    let lanes: Vec<_> = target[register(&target, "r0")].units.iter().map(|unit| unit.1).collect();
    assert_eq!(lanes, [0b001, 0b010, 0b100]);
}

#[test]
fn features_follow_processors_and_implications() {
    let table = toy("").features;
    let resolve = |cpu, list| {
        let mut warnings = Vec::new();
        let features = table.resolve(cpu, &[list], &mut warnings).map_err(|error| error.message().to_owned())?;
        Ok::<_, String>((features.0 >> Features::BUILT_IN.len(), warnings.len()))
    };
    assert_eq!(resolve("", ""), Ok((0b00, 0)));
    assert_eq!(resolve("big2", ""), Ok((0b11, 0)));
    assert_eq!(resolve("big2", "-v4.1"), Ok((0b01, 0)));
    assert_eq!(resolve("big2", "-fast"), Ok((0b00, 0)));
    assert_eq!(resolve("", "+quiet-mode,+soft-float,-soft-float"), Ok((0b01, 0)));
    assert_eq!(resolve("huge", "+slow"), Ok((0b00, 2)));
    assert!(resolve("", "+soft-float").unwrap_err().contains("soft-float"));
}

#[test]
fn templates_paste_repeat_and_choose() {
    let target = toy("template op(NAME, MORE) { instruction X$NAME() { syntax \"${NAME} $$NAME $other\"; $MORE } }
        for (A, B) in (a, ()), (b, unless 1 in 2 3 { is cheap; is loads }) { for N in 1..2 { op(${A}$N, $B) } }
        when a in b { nonsense }");
    let traits = ["Xa1", "Xa2", "Xb2"].map(|name| target[target.opcodes[name]].traits);
    assert_eq!(traits, [Traits::empty(), Traits::empty(), Traits::CHEAP | Traits::LOADS]);
    assert_eq!(format!("{:?}", target[target.opcodes["Xb1"]].syntax), r#"[Text("b1 $b1 $other")]"#);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let saved = format!("\u{feff}{}", TOY.replace('\n', "\r\n").replace("    ", "\t"));
    let tables = |text: &str| {
        let target = load_text(text).unwrap();
        format!("{:?} {:?} {:?}", target.registers, target.exprs, target.rules_by_root)
    };
    assert_eq!(tables(&saved), tables(TOY));
}

#[test]
fn a_meaning_gives_traits_and_implicit_registers() {
    let target = toy("define taken() = ne(flags, 0)
        instruction B(to: block) { meaning branch(taken(), to) }
        instruction DIV(m: mem) { writes flags; meaning r0 = udiv(r1, load(m)) }");
    let [branch, divide] = ["B", "DIV"].map(|name| &target[target.opcodes[name]]);
    let [flags, r0, r1] = ["flags", "r0", "r1"].map(|name| register(&target, name));
    assert_eq!((branch.traits, &branch.reads[..]), (Traits::BRANCH | Traits::TERMINATOR, &[flags][..]));
    assert_eq!((divide.traits, &divide.writes[..]), (Traits::LOADS | Traits::TRAPS, &[flags, r0][..]));
    assert_eq!((&divide.reads[..], divide.address.map(|address| address.1)), (&[r1][..], Some(0)));
    assert!(rules_after_toy(&target).is_empty());
}

#[test]
fn formats_become_fields_and_forms_may_look_ahead() {
    let target = toy("");
    let add = &target[target.opcodes["ADD"]];
    let Encoding::Fields(fields) = &add.encoding else { panic!("{:?}", add.encoding) };
    let fields: Vec<_> = fields.iter().map(|field| (field.value, field.bits)).collect();
    let operand = Argument::Operand;
    assert_eq!(fields, [(Argument::Number(17), 8), (operand(0), 4), (operand(1), 4), (operand(2), 8)]);
    assert_eq!(add.folds[..], [(2, target.opcodes["ADDm"])]);
    assert_eq!(add.forms[0].recipe.steps[0].operands, [0, 2, 1].map(Input::Slot));
}

#[test]
fn meanings_give_rules() {
    let derived = |operands: &str, meaning: &str| {
        patterns(&format!("define andn(a, b) = ~a & b\ninstruction X({operands}) {{ meaning {meaning} }}"))
    };
    let (registers, immediate) = ("def d: word, a: word, b: word", "def d: word, a: word, n: simm8");
    assert_eq!(derived(registers, "d = andn(a, b)"), ["and(xor(a:i32, -1), b:i32)"]);
    assert_eq!(derived(immediate, "d = sext(n) * a"), ["mul(a:i32, n:i32)"]);
    assert_eq!(derived(immediate, "d = ashr(a, n & 31)"), ["ashr(a:i32, n:i32)"]);
    assert_eq!(derived(registers, "d = a << (b & 31)"), ["shl(a:i32, b:i32)", "shl(a:i32, and(b:i32, 31))"]);
    assert_eq!(derived(registers, "d = a << (b & 15)"), ["shl(a:i32, and(b:i32, 15))"]);
    assert_eq!(derived("def d: word, m: mem", "d = sext(load.i8(m))"), ["load_sext.i8(m:i32)"]);
    assert_eq!(derived("def d: vector, a: vector", "d = abs.v2i32(a)"), ["abs(a:v2i32)"]);
    for none in ["d = a + 1", "d = a + b + r0", "d = a + b + zext(sign(a))", "d = a + b, store(a, b)"] {
        assert_eq!(derived(registers, none), [""; 0], "{none}");
    }
    assert_eq!(derived("def d: word, m: mem", "d = m"), [""; 0]);
}

#[test]
fn patterns_are_normalised() {
    for (written, normal) in [
        ("sext.i32(trunc.i8(a: i32))", "sext_in.i8(a:i32)"),
        ("zext.i32(trunc.i8(a: i32))", "and(a:i32, 255)"),
        ("zext.i32(load.i16(a))", "load_zext.i16(a:i32)"),
        ("0xffffffff & a: i32", "and(a:i32, -1)"),
        ("select(compare(c, a: i32, 0), a, 1)", "select(compare(c:void, a:i32, 0), a:i32, 1)"),
        ("fadd(bitcast(a: i32), 1.0.f32)", "fadd(bitcast(a:i32), 1065353216)"),
    ] {
        assert_eq!(patterns(&format!("rule {written} => a")), [normal]);
    }
    assert!(toy("").rules_by_root.contains_key(&(Op::Store, Ty::I32)));
}

#[test]
fn rules_go_by_size_constants_and_then_written_first() {
    let target = toy("rule a: i32 + b => ADD(ADD(a, b), LI(0))\nrule a: i32 + n: simm8 => ADD(a, LI(n))");
    let order = target.rules_by_root[&(Op::Add, Ty::I32)].iter().map(|&rule| steps(&target, &target[rule]));
    assert_eq!(order.collect::<Vec<_>>(), ["ADDm", "LI ADD", "ADD LI ADD", "ADD"]);
}

#[test]
fn recipes_are_flattened_and_their_temporaries_have_classes() {
    let target =
        toy("rule zext.i32(a: i8) => r1 = LI(0); t = INSERT_SUBREG(IMPLICIT_DEF(), a, low) as first; ADD(t, r1)");
    let rule = &rules_after_toy(&target)[0];
    assert_eq!(steps(&target, rule), "LI IMPLICIT_DEF INSERT_SUBREG COPY ADD");
    let made_up = rule.recipe.steps.iter().find(|step| step.opcode == Opcode::IMPLICIT_DEF).unwrap();
    assert_eq!((made_up.class, &rule.recipe.results[..]), (class(&target, "first"), &[Input::Slot(4)][..]));
}

struct Number(i64);

impl Scope for Number {
    fn features(&self) -> Features {
        Features::default()
    }

    fn number(&self, _: Slot) -> Option<i64> {
        Some(self.0)
    }
}

#[test]
fn guards_evaluate_and_cover_computed_numbers() {
    let holds = |guard: &str, result: &str, n| {
        let target = toy(&format!("define even(x) = !(x & 1)\nrule n: simm8 as i32 {guard} => LI({result})"));
        let guard = rules_after_toy(&target)[0].recipe.guard.unwrap();
        target.evaluate(guard, &Number(n)).is_some_and(|truth| truth != 0)
    };
    assert!(holds("if even(n) && n >> 1 == -2", "n", -4) && !holds("if even(n) && n < 0", "n", -3));
    assert!(holds("if n == 7 || codes(n) == -5", "n", 7) && holds("if n == 7 || codes(n) == -5", "n", 1));
    assert!(holds("if zext(trunc.i8(n)) == 255 && 1 + 2 * 3 == 7", "n", -1) && !holds("if 1 / n", "n", 0));
    assert!(holds("", "codes(n)", 0) && !holds("", "codes(n)", 2));
    let target = toy("rule a: i32 * b if v4.1 && !pic => a");
    let recipe = &rules_after_toy(&target)[0].recipe;
    assert_eq!((recipe.guard, recipe.requires.on, recipe.requires.off), (None, Features(16), Features::PIC));
}

#[test]
fn faults_are_named_at_their_line() {
    for (text, expected) in [
        ("instuction X()", "did you mean `instruction`"),
        ("register r0 { bits 8 }", "already a register named `r0`"),
        ("register w { bits 8; half h0 }", "outside this register"),
        ("class c: i64 = r0", "cannot hold values of 64"),
        ("class c: i32 = r0..r4", "unknown register `r4`"),
        ("table t { 1 2, 1 3 }", "has this key already"),
        ("format F = 1:7", "has 7 bits"),
        ("instruction X(a: word, def d: word)", "stands before the sources"),
        ("instruction X(a: word, b: word tied a)", "a tie joins"),
        ("instruction X(a: word) { syntax \"x {b}\" }", "unknown operand `b`"),
        ("instruction X(a: word) { syntax \"x {codes(a)}\" }", "not a table of strings"),
        ("instruction X(def dst: word, a: word, b: word) { encoding R(256) }", "does not fit"),
        ("instruction X(a: word) { meaning a = 1 }", "only a `def` operand"),
        ("instruction X(def d: word, a: byte) { meaning d = a }", "type i32, where its context has i8"),
        ("instruction X(def d: word, m: mem) { meaning d = zext(load(m) + 1) }", "nothing says what type"),
        ("instruction X(def d: byte, a: word) { meaning d = zext(a) }", "cannot turn i32 into i8"),
        ("instruction X(a: word) { folds a into ADDm }", "same operands"),
        ("instruction X(a: word) { expands => MISSING(a) }", "unknown instruction `MISSING`"),
        ("rule a: i32 => a", "a rule matches an operator"),
        ("rule a: i32 * b => ADD(a)", "expected 2 operands here, found 1"),
        ("rule a: i32 * n: simm8 => ADD(a, n)", "a register of `word`"),
        ("rule a: i32 * b => LI(b)", "found a register"),
        ("rule a: i32 * b => LI(b + 1)", "computed only from constants"),
        ("rule a: i32 * b => LI(128)", "range of `simm8`"),
        ("rule a: i8 * b => a.half", "has `half`"),
        ("rule a: i32 * b => SB(a, 0, b)", "defines no operand"),
        ("rule a: i32 * b => t = IMPLICIT_DEF(); t", "which class"),
        ("action copy(to: word) => to = LI(0)", "`copy` has 2 operands"),
        ("for A in 1 { routines $B }", "a parameter `B`"),
        ("for W in 7 { class c$W: i32 = x$W }", "with W = 7"),
        ("template t() { t() }; t()", "nest over 64 deep"),
        ("template t(A) { t($A $A) }; t(x)", "expands to more than"),
        ("include \"missing\"", "cannot read missing"),
        ("routines \"open", "does not end on its line"),
        ("rule (a", "never closed"),
    ] {
        let error = extend(text).err().unwrap_or_else(|| panic!("accepted: {text}"));
        assert!(error.line() == Some(3) && error.to_string().contains(expected), "{text}\n{error}");
    }
}

#[test]
fn limits_refuse_what_would_not_end() {
    let doubling: String = (0..40).map(|n| format!("define f{}(a) = f{n}(a) + f{n}(a)\n", n + 1)).collect();
    for (text, expected) in [
        (format!("define f0(a) = a\n{doubling}"), "at most 2048 parts"),
        (format!("rule {}a{} => a", "(".repeat(50_000), ")".repeat(50_000)), "nested at most"),
        (format!("rule a: i32 * b => {} a", "t = LI(0); ".repeat(40)), "at most 32 operands"),
        ("include \"itself\"".to_owned(), "nest over"),
    ] {
        let error = extend(&text).unwrap_err();
        assert!(error.message().contains(expected) && error.line().is_some(), "{}", error.message());
    }
    assert!(load_text("").unwrap_err().message().contains("lowr-target 1"));
    assert!(load_text("lowr-target 2").unwrap_err().message().contains("version 1"));
}

#[test]
fn damaged_descriptions_load_or_cite_a_line() {
    let text = format!(
        "{TOY}template t(A, B) {{ when $A in x {{ rule $B if n != 0 && fast => t = LI(-n); ADD(t, a.low as word) }} }}
        t(x, select(slt(a: i32, 0), n: simm8, a))
        operand mem {{ rule f: frame => (f, codes(eq)) }}
        action spill(from: word, slot: frame) => SB(slot, 0, undef from)
        convention c {{ arguments i32 in r0 r1; preserves saved }}; frame {{ stack_pointer r3 }}\n"
    );
    load_text(&text).unwrap_or_else(|error| panic!("{error}"));
    let is_name = |c: char| c.is_alphanumeric() || c == '$';
    let letters: Vec<char> = text.chars().collect();
    let pieces: Vec<String> = letters.chunk_by(|&a, &b| is_name(a) && is_name(b)).map(String::from_iter).collect();
    let solid: Vec<usize> = (0..pieces.len()).filter(|&at| pieces[at] != " ").collect();
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (mut random, mut damaged) = (fastrand::Rng::with_seed(seed), pieces.clone());
        let [at, other] = [(); 2].map(|()| solid[random.usize(..solid.len())]);
        damaged[at] = match random.u8(..4) {
            0 => String::new(),
            1 => format!("{} {}", pieces[at], pieces[other]),
            2 => random.choice(["0", "-1", "65536", "0xffffffffffffffff", "()", "none", "é"]).unwrap().to_owned(),
            _ => pieces[other].clone(),
        };
        if let Err(error) = load_text(&damaged.concat()) {
            assert!(error.line().is_some(), "seed {seed}: {error}");
        }
    }
}
