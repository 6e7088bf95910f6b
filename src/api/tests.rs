use super::{Function, Pass, run_pass, verify};
use crate::mir::{self, Env, FunctionOptions, Log};
use crate::mir_text::{MirFile, print_function};
use crate::support::{Diagnostic, Source};
use crate::targets::Target;

type Outcome = Result<(), Diagnostic>;

struct Closure<F>(F);

impl<F: Fn(&mut Function) -> Outcome + Send + Sync> Pass for Closure<F> {
    fn name(&self) -> &'static str {
        "test"
    }

    fn run(&self, function: &mut Function<'_>) -> Outcome {
        self.0(function)
    }
}

const DIAMOND: &str = "name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $edi
    %0:gr32 = COPY $edi
    TEST32rr %0, %0, implicit-def $eflags
    JCC_1 %bb.2, 4, implicit $eflags
  bb.1:
    %1:gr32 = MOV32ri 6
  bb.2:
    %2:gr32 = PHI %0, %bb.0, %1, %bb.1
    $eax = COPY %2
    RET 0, $eax
";

/// Runs a pass on `DIAMOND`. Gives the function as text if it verifies, and the first error if not.
fn run(pass: impl Fn(&mut Function) -> Outcome + Send + Sync) -> Result<String, String> {
    let target = &*Target::built_in("x86_64").unwrap().description;
    let file = MirFile::open(Source::new("diamond.mir", DIAMOND.into()), |_| Ok(target.layout.clone())).unwrap();
    let env = Env { target, module: &file.module, log: Log::default() };
    let mut function = mir::Function::default();
    file.functions[0].as_ref().unwrap().read(&env, FunctionOptions::default(), &mut function).unwrap();
    run_pass(&Closure(pass), &mut function, &env).map_err(|error| error.to_string())?;
    if let Some(finding) = crate::check::verify(&function, &env).first() {
        return Err(finding.to_string());
    }
    let mut text = String::new();
    print_function(&function, &env, &mut text);
    Ok(text)
}

fn find<'f>(function: &Function<'f>, opcode: &str) -> super::Inst<'f> {
    function.instructions().into_iter().find(|&inst| function.opcode(inst) == opcode).unwrap()
}

#[track_caller]
fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

#[test]
fn the_description_marks_definitions_and_adds_implicit_operands() {
    let text = run(|function| {
        let constant = find(function, "MOV32ri");
        let six = function.operands(constant)[0];
        function.after(constant).compute("ADD32ri", &[six, 1.into()]).map(drop)
    });
    assert_has(&text.unwrap(), "%3:gr32 = ADD32ri %1, 1, implicit-def dead $eflags");
}

#[test]
fn the_end_of_a_block_is_before_its_terminators() {
    let text = run(|function| {
        let entry = function.blocks()[0];
        function.at_end(entry).compute("MOV32ri", &[9.into()]).map(drop)
    });
    assert_has(&text.unwrap(), "MOV32ri 9\n    JCC_1");
}

#[test]
fn a_split_hands_over_successors_fall_through_and_phi_inputs() {
    let text = run(|function| function.split_before(find(function, "TEST32rr")).map(drop)).unwrap();
    assert_has(&text, "PHI %0, %bb.3, %1, %bb.1");
    assert_has(&text, "JMP_1 %bb.1");
}

#[test]
fn removing_a_branch_removes_its_edge_and_phi_input() {
    assert_has(&run(|function| function.remove(find(function, "JCC_1"))).unwrap(), "= PHI %1, %bb.1\n");
}

#[test]
fn a_new_edge_needs_a_phi_input() {
    let text = run(|function| {
        let (&[_, middle, join], phi) = (&function.blocks()[..], find(function, "PHI")) else { unreachable!() };
        let detour = function.new_block_after(middle);
        function.at_end(middle).jump(detour)?;
        let seven = function.at_end(detour).compute("MOV32ri", &[7.into()])?;
        function.at_end(detour).jump(join)?;
        assert_eq!(Vec::from_iter(verify(function).iter().map(Diagnostic::code)), [Some("phi-inputs")]);
        function.set_phi_input(phi, detour, seven)
    });
    assert_has(&text.unwrap(), "PHI %0, %bb.0, %3, %bb.3");
}

#[test]
fn a_variable_gets_a_phi_only_where_different_values_meet() {
    let phis = |assigned_in: &'static [usize]| {
        let text = run(move |function| {
            let (blocks, variable) = (function.blocks(), function.new_variable("gr32")?);
            for &at in assigned_in {
                function.at_end(blocks[at]).emit("MOV32ri", &[variable.into(), (at as i64).into()])?;
            }
            function.at_end(blocks[2]).compute("NOT32r", &[variable.into()]).map(drop)
        });
        text.map(|text| text.matches("= PHI").count() - 1)
    };
    assert_eq!((phis(&[0]), phis(&[0, 1]), phis(&[0, 1, 2])), (Ok(0), Ok(1), Ok(0)));
    assert_has(&phis(&[1]).unwrap_err(), "can read the variable %3 before it is assigned");
}

#[test]
fn a_finding_in_a_changed_function_cites_its_printed_line() {
    let error = run(|function| {
        let constant = find(function, "MOV32ri");
        let six = function.operands(constant)[0];
        function.after(constant).emit("MOV32ri", &[six, 7.into()]).map(drop)
    });
    let error = error.unwrap_err();
    assert_has(&error, "error[multiple-definitions]");
    assert_has(&error, "%1:gr32 = MOV32ri 7");
}

#[test]
fn misuse_gives_a_diagnostic() {
    fn emit_at_end(function: &mut Function, opcode: &str, count: usize) -> Outcome {
        let (entry, register) = (function.blocks()[0], function.new_register("gr32")?);
        function.at_end(entry).emit(opcode, &vec![register.into(); count]).map(drop)
    }
    let refuses = |expected, pass: fn(&mut Function) -> Outcome| assert_has(&run(pass).unwrap_err(), expected);
    refuses("did you mean `MOV32rr`", |function| emit_at_end(function, "MOV32rrr", 2));
    refuses("asked for at src/api/tests.rs", |function| emit_at_end(function, "MOV32rrr", 2));
    refuses("takes 3 operands", |function| emit_at_end(function, "ADD32rr", 2));
    refuses("must be in gr64", |function| emit_at_end(function, "MOV64rr", 2));
    refuses("would overwrite $eflags", |function| emit_at_end(function, "ADD32rr", 3));
    refuses("places PHIs itself", |function| emit_at_end(function, "PHI", 1));
    refuses("cannot make calls", |function| emit_at_end(function, "CALL64r", 1));
    refuses("no register class `gpr32`", |function| function.new_register("gpr32").map(drop));
    refuses("cannot be split", |function| function.split_before(find(function, "PHI")).map(drop));
    refuses("before a PHI", |function| function.before(find(function, "PHI")).emit("NOOP", &[]).map(drop));
    refuses("cannot follow", |function| function.after(find(function, "RET")).emit("NOOP", &[]).map(drop));
    refuses("cannot stand before", |function| function.before(find(function, "TEST32rr")).emit("RET64", &[]).map(drop));
    refuses("already ends with", |function| function.before(find(function, "RET")).emit("RET64", &[]).map(drop));
    refuses("without an end", |function| function.remove(find(function, "RET")));
    refuses("has been removed", |function| {
        let constant = find(function, "MOV32ri");
        function.remove(constant)?;
        function.before(constant).emit("NOOP", &[]).map(drop)
    });
}
