define i32 @f(i32 %a, i32 %b) {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %call, label %done
call:
  %got = call i32 @g(i32 %b)
  br label %done
done:
  %value = phi i32 [ %a, %entry ], [ %got, %call ]
  %result = sub i32 %value, %b
  ret i32 %result
}

declare i32 @g(i32)
