//! Holds the one-step reader to what the general one makes of the same text, valid or damaged.

use crate::ir::{Body, BodyReader, ConstantKind, InstructionId, Op, ValueKind, read_module};
use crate::support::{Diagnostic, Source};

const USUAL: &str = r#"%pair = type { i8, [3 x i32], ptr }
@t = global [3 x i16] [i16 1, i16 -2, i16 70000], align 2
@u = global { i8, i64 } { i8 3, i64 123456789012 }, align 8
declare signext i8 @g(ptr, i32 zeroext)
declare void @h()
attributes #1 = { cold }
define i32 @f(ptr %0, i32 %1, double %2) {
  %4 = alloca i64, align 8
  %5 = load i32, ptr %0, align 4, !tbaa !1
  %6 = load double, ptr @u, align 8, !invariant.load !1
  store double %2, ptr %4, align 8
  store i8 -1, ptr null, align 1
  %7 = sext i32 %5 to i64
  %8 = getelementptr inbounds nuw %pair, ptr %0, i64 %7, i32 1, i32 %1
  %9 = getelementptr [4 x i16], ptr %8, i32 -1, i64 3
  %10 = getelementptr inbounds i8, ptr @t, i32 4294967295
  %11 = tail call noundef signext i8 @g(ptr noundef nonnull %9, i32 noundef 7) #1
  call fastcc void @h()
  br label %12, !llvm.loop !1

12:
  %13 = phi i32 [ 0, %3 ], [ %14, %12 ]
  %14 = add nuw nsw i32 %13, 1
  %15 = or disjoint i32 %14, -256
  %16 = trunc nuw i32 %15 to i1
  %17 = zext nneg i8 %11 to i32
  %18 = ptrtoint ptr %10 to i64
  %19 = select i1 %16, i32 %17, i32 2
  %20 = lshr exact i64 %18, 3
  %21 = icmp samesign ult i32 %19, %1
  %22 = call ptr %0(i1 true, i64 %20)
  br i1 %21, label %12, label %23, !prof !2

23:
  ret i32 %19
}
!1 = !{}
!2 = !{!"branch_weights", i32 3, i32 5}
"#;

/// As long as the text and of the same meaning, but with nothing that is spelled as usual.
fn unusual(text: &str) -> String {
    text.replace("\n  ", "\n\t ").replace("br ", "br\t").replace("[i16 ", "[i16\t").replace("{ i", "{\ti")
}

/// Without the indices into pools, which may have unused entries.
fn describe(body: &Body, id: InstructionId) -> String {
    let instruction = body.instructions[id];
    let op = match instruction.op {
        Op::Gep { offset, .. } => {
            format!("{offset} {:?}", body.scaled_indices(id).map(|index| index.1).collect::<Vec<_>>())
        }
        Op::Call(site) => {
            let call = crate::ir::Call { parameters: Default::default(), ..body.calls[site] };
            format!("{call:?} {:?}", body.call_parameters(site))
        }
        other => format!("{other:?}"),
    };
    let operands = body.operands(id).iter().map(|operand| match operand.kind() {
        ValueKind::Constant(constant) => match body.constants[constant].kind {
            ConstantKind::Wide(words) => format!("{:?}", body.words(words)),
            _ => format!("{:?}", body.constants[constant]),
        },
        other => format!("{other:?}"),
    });
    let rest = (
        instruction.ty,
        instruction.flags,
        instruction.offset,
        body.successors(instruction.block),
        body.branch_weights(id),
    );
    format!("{op} {:?} {rest:?}", operands.collect::<Vec<_>>())
}

fn read(text: &str) -> Result<Vec<String>, (String, Option<usize>)> {
    let cite = |error: Diagnostic| (error.message().replace('\t', " "), error.line());
    let module = read_module(Source::new("test.ll", text.into()), |_| Ok("e-i64:64")).map_err(cite)?;
    let mut found: Vec<_> = module.globals.iter().map(|global| format!("{:?}", global.kind)).collect();
    for (id, _) in module.globals.entries().filter(|(_, global)| global.function().is_some() && global.is_definition())
    {
        let mut body = Body::default();
        BodyReader::default().read(&module, id, &mut body).map_err(cite)?;
        found.extend(body.instructions.ids().map(|id| describe(&body, id)));
    }
    Ok(found)
}

#[test]
fn both_spellings_mean_the_same() {
    assert_eq!(read(USUAL).unwrap(), read(&unusual(USUAL)).unwrap());
}

#[test]
fn both_spellings_mean_the_same_when_damaged() {
    let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let (mut text, at) = (USUAL.to_owned(), random.usize(..USUAL.len() - 1));
        let new = random.choice(["", "0", "1", "9", "-", "x", " ", ",", "%", "\n", "*", ":"]).unwrap();
        text.replace_range(at..at + random.usize(..2), new);
        let found = read(&text);
        assert_eq!(found, read(&unusual(&text)), "{text}");
        valid += usize::from(found.is_ok());
    }
    assert!(valid > 200, "only {valid} texts were valid");
}
