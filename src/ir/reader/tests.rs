//! What the reader makes of valid IR. Its errors are tested in `tests/files/ir-reader/`.

use crate::ir::{Body, BodyReader, ConstantKind, GlobalKind, InstructionId, Module, Op, Piece, read_module};
use crate::support::{Result, Source};

fn module(text: &str) -> Module {
    read_module(Source::new("test.ll", text.into()), |_| Ok("e-i64:64")).unwrap()
}

fn body(module: &Module) -> Result<Body> {
    let mut body = Body::default();
    BodyReader::default().read(module, module.lookup(b"f").unwrap(), &mut body).map(|()| body)
}

/// The pieces of `@g = global INITIALIZER`.
fn flattened(layout: &str, initializer: &str) -> String {
    let module = module(&format!("target datalayout = \"{layout}\"\n@g = global {initializer}"));
    let GlobalKind::Variable(variable) = &module.globals.first().unwrap().kind else { unreachable!() };
    let initializer = variable.initializer.as_ref().unwrap();
    let describe = |piece: &Piece| match *piece {
        Piece::Bytes(run) => initializer.bytes[run.range()].iter().map(|byte| format!("{byte:02x}")).collect(),
        Piece::Zeros(count) => format!("zeros({count})"),
        Piece::Relocation(relocation) => format!("symbol{:+}:{}", relocation.addend, relocation.size),
    };
    initializer.pieces.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn initializers_follow_the_layout() {
    let mixed = "{ i8, i24, ptr } { i8 1, i24 -2, ptr getelementptr (i16, ptr @g, i8 -3) }";
    assert_eq!(flattened("e", mixed), "01000000feffff00 symbol-6:8");
    assert_eq!(flattened("E-p:32:32", mixed), "01000000fffffe00 symbol-6:4");
    assert_eq!(flattened("e", "<4 x i2> <i2 1, i2 0, i2 0, i2 2>"), "81");
    assert_eq!(flattened("E", "<4 x i2> <i2 1, i2 0, i2 0, i2 2>"), "42");
    assert_eq!(flattened("e", "{ i8, [99 x i8], i8 } { i8 1, [99 x i8] undef, i8 2 }"), "01 zeros(99) 02");
    assert_eq!(flattened("e", "[2 x i32] [i32 0, i32 0]"), "zeros(8)");
}

#[test]
fn literals_keep_their_bits() {
    assert_eq!(flattened("E", "i128 -18446744073709551617"), "fffffffffffffffeffffffffffffffff");
    assert_eq!(flattened("E", "float 0x7FF4000000000000"), "7fa00000");
    assert_eq!(flattened("E", "half -1.5"), "be00");
    assert_eq!(flattened("E", "fp128 0xL00000000000000013FFF000000000000"), "3fff0000000000000000000000000001");
    assert_eq!(flattened("e", "x86_fp80 0xK3FFF8000000000000001"), "0100000000000080ff3f000000000000");
}

#[test]
fn addresses_become_an_offset_and_scaled_indices() {
    let module = module(
        "define ptr @f(ptr %p, i32 %i) {
           %q = getelementptr { i8, [5 x i64] }, ptr %p, i32 -1, i32 1, i32 %i
           ret ptr %q }",
    );
    let (body, gep) = (body(&module).unwrap(), InstructionId(0));
    assert!(matches!(body.instructions[gep].op, Op::Gep { offset: -40, .. }));
    assert_eq!(body.scaled_indices(gep).map(|(_, scale)| scale).collect::<Vec<_>>(), [8]);
}

#[test]
fn hoisting_keeps_operands_and_weights_with_their_instructions() {
    let module = module(
        r#"define i32 @f(i1 %c) {
             %x = select i1 %c, i32 ptrtoint (ptr @f to i32), i32 1, !prof !0
             call void @llvm.dbg.value(metadata i32 %x, metadata !7, metadata !DIExpression(DW_OP_deref))
             ret i32 %x }
           !0 = !{!"branch_weights", !"expected", i32 -1, i32 5}"#,
    );
    let (body, [cast, select, ret]) = (body(&module).unwrap(), [0, 1, 2].map(InstructionId));
    assert!(matches!(body.constant(body.operands(cast)[0]), Some(ConstantKind::Address(_))));
    assert_eq!((body.operands(select)[1], body.operands(ret)[0]), (cast.into(), select.into()));
    assert_eq!(body.branch_weights(select), Some(&[u32::MAX, 5][..]));
    assert_eq!(body.instructions.iter().map(|instruction| instruction.uses).collect::<Vec<_>>(), [1, 1, 0]);
}

/// A definition dominates a use exactly if the use cannot be reached without passing it.
#[test]
fn dominance_agrees_with_its_definition_on_random_graphs() {
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..14);
        let mut target = |from: usize| if random.bool() { (from + 1).min(count - 1) } else { random.usize(1..count) };
        let successors: Vec<_> = (0..count).map(|from| [target(from), target(from)]).collect();
        let (definition, user) = (random.usize(..count), random.usize(..count));
        let block = |(at, [a, b]): (usize, &[usize; 2])| {
            let defines = if at == definition { "%x = freeze i8 0" } else { "" };
            let uses = if at == user { "%y = freeze i8 %x" } else { "" };
            format!("b{at}: {defines} {uses} br i1 undef, label %b{a}, label %b{b}\n")
        };
        let text = format!("define void @f() {{\n{}}}", successors.iter().enumerate().map(block).collect::<String>());
        let (mut reached, mut stack) = (vec![false; count], vec![0]);
        while let Some(at) = stack.pop() {
            if at != definition && !std::mem::replace(&mut reached[at], true) {
                stack.extend(successors[at]);
            }
        }
        assert_eq!(body(&module(&text)).is_err(), reached[user], "{text}");
    }
}

#[test]
fn long_chains_need_no_stack() {
    let link = |at: usize| format!("b{at}: br i1 %c, label %b{}, label %b1\n", at + 1);
    let blocks: String = (0..100_000).map(link).collect();
    let module = module(&format!("define void @f(i1 %c) {{\n{blocks}b100000: ret void }}"));
    assert_eq!(body(&module).unwrap().order.len(), 100_001);
}
