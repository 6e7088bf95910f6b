//! `lowr` with one more pass, which replaces each shift by a variable amount with a loop of one-bit shifts.
//! Try `cargo run --example shift_loop -- -print-after=shift-loop FILE.ll`.

use lowr::{Diagnostic, Function, Inst, Pass, Position};

struct ShiftLoop;

impl Pass for ShiftLoop {
    fn name(&self) -> &'static str {
        "shift-loop"
    }

    fn run(&self, function: &mut Function<'_>) -> Result<(), Diagnostic> {
        for shift in function.instructions() {
            // The same shift by a constant: SLL for MIPS's SLLV, and SHL32ri for x86-64's SHL32rCL.
            let name = function.opcode(shift);
            let by_constant = match name.split(char::is_numeric).next() {
                Some("SLLV" | "SRLV" | "SRAV") => name.replace('V', ""),
                Some("SHL" | "SHR" | "SAR") if name.ends_with("CL") => name.replace("CL", "i"),
                _ => continue,
            };
            function.note(format_args!("replacing {}", function.show(shift)));
            replace(function, shift, &by_constant)?;
        }
        Ok(())
    }
}

fn replace(function: &mut Function, shift: Inst, by_constant: &str) -> Result<(), Diagnostic> {
    let is_x86 = function.target() == "x86-64";
    let (class, and, add) = if is_x86 { ("gr8", "AND8ri", "ADD8ri") } else { ("gpr32", "ANDi", "ADDiu") };
    let mut operands = function.operands(shift);
    let amount = if is_x86 { function.register("cl")?.into() } else { operands.remove(2) };
    let mask = if by_constant.contains("64") { 63 } else { 31 };

    let head = function.block_of(shift);
    let done = function.split_before(shift)?;
    let test = function.new_block_after(head);
    let body = function.new_block_after(test);

    // lowr places the PHIs for both variables.
    let count = function.new_variable(class)?.into();
    function.at_end(head).copy(count, amount)?;
    function.at_end(head).emit(and, &[count, count, mask.into()])?;
    // A shift of memory has no result, and is simply repeated.
    if let Some(result) = operands[0].register().filter(|_| operands[0].is_definition()) {
        let value = function.new_variable(function.class_of(result).unwrap_or(class))?;
        function.at_end(head).copy(value, operands[1])?;
        function.before(shift).copy(result, value)?;
        operands = vec![value.into(), value.into()];
    }
    function.at_end(head).jump(test)?;

    if is_x86 {
        function.at_end(test).emit("TEST8rr", &[count, count])?;
        function.at_end(test).emit("JCC_1", &[done.into(), 4.into()])?; // 4 is "equal"
    } else {
        let zero = function.register("zero")?;
        function.at_end(test).emit("BEQ", &[count, zero.into(), done.into()])?;
    }
    function.at_end(test).jump(body)?;

    operands.push(1.into());
    function.at_end(body).emit(by_constant, &operands)?;
    function.at_end(body).emit(add, &[count, count, (-1).into()])?;
    function.at_end(body).jump(test)?;
    function.remove(shift)
}

pub fn main() -> std::process::ExitCode {
    lowr::main(vec![(Position::After("finalize-isel"), Box::new(ShiftLoop))])
}
