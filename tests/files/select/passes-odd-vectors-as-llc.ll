; Vectors that fill no whole register cross between lowr's code and llc's. Each side is this file, with its own names.
; RUN: sed 's/OWN/a/g; s/OTHER/b/g' %s > a.ll && sed 's/OWN/b/g; s/OTHER/a/g' %s > b.ll
; RUN: lowr -verify-machineinstrs -filetype=obj -relocation-model=pic a.ll && clang-22 -w a.o b.ll && ./a.out && echo agreed
; CHECK: agreed
target triple = "x86_64-linux-gnu"

@bytes = internal constant [40 x i8] c"0123456789abcdefghijklmnopqrstuvwxyzABCD", align 32
declare void @abort()
declare i32 @memcmp(ptr, ptr, i64)
declare void @OTHER_all()

define weak i32 @main() {
  call void @OWN_all()
  call void @OTHER_all()
  ret i32 0
}

; Checks the copy, and wipes it for the next.
define internal void @require_bytes(ptr %copy, i64 %size) {
  %order = call i32 @memcmp(ptr %copy, ptr @bytes, i64 %size)
  store i256 0, ptr %copy
  %holds = icmp eq i32 %order, 0
  br i1 %holds, label %good, label %bad
good:
  ret void
bad:
  call void @abort()
  unreachable
}

declare <3 x i8> @OTHER_v3i8(<3 x i8>, <3 x i8>)
define <3 x i8> @OWN_v3i8(<3 x i8> %a, <3 x i8> %b) { ret <3 x i8> %b }

declare <3 x i16> @OTHER_v3i16(<3 x i16>, <3 x i16>)
define <3 x i16> @OWN_v3i16(<3 x i16> %a, <3 x i16> %b) { ret <3 x i16> %b }

declare <3 x float> @OTHER_v3float(<3 x float>, <3 x float>)
define <3 x float> @OWN_v3float(<3 x float> %a, <3 x float> %b) { ret <3 x float> %b }

declare <5 x i32> @OTHER_v5i32(<5 x i32>, <5 x i32>)
define <5 x i32> @OWN_v5i32(<5 x i32> %a, <5 x i32> %b) { ret <5 x i32> %b }

declare <3 x half> @OTHER_v3half(<3 x half>, <3 x half>)
define <3 x half> @OWN_v3half(<3 x half> %a, <3 x half> %b) { ret <3 x half> %b }

declare <7 x half> @OTHER_v7half(<7 x half>, <7 x half>)
define <7 x half> @OWN_v7half(<7 x half> %a, <7 x half> %b) { ret <7 x half> %b }

declare <3 x i64> @OTHER_v3i64(<3 x i64>, <3 x i64>)
define <3 x i64> @OWN_v3i64(<3 x i64> %a, <3 x i64> %b) { ret <3 x i64> %b }

declare <2 x fp128> @OTHER_v2fp128(<2 x fp128>, <2 x fp128>)
define <2 x fp128> @OWN_v2fp128(<2 x fp128> %a, <2 x fp128> %b) { ret <2 x fp128> %b }

declare <2 x i128> @OTHER_v2i128(<2 x i128>, <2 x i128>)
define <2 x i128> @OWN_v2i128(<2 x i128> %a, <2 x i128> %b) { ret <2 x i128> %b }

declare <32 x i8> @OTHER_v32i8(<32 x i8>, <32 x i8>)
define <32 x i8> @OWN_v32i8(<32 x i8> %a, <32 x i8> %b) { ret <32 x i8> %b }

define void @OWN_all() {
  %copy = alloca [40 x i8], align 32
  %v3i8 = load <3 x i8>, ptr @bytes
  %v3i8.back = call <3 x i8> @OTHER_v3i8(<3 x i8> zeroinitializer, <3 x i8> %v3i8)
  store <3 x i8> %v3i8.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 3)
  %v3i16 = load <3 x i16>, ptr @bytes
  %v3i16.back = call <3 x i16> @OTHER_v3i16(<3 x i16> zeroinitializer, <3 x i16> %v3i16)
  store <3 x i16> %v3i16.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 6)
  %v3float = load <3 x float>, ptr @bytes
  %v3float.back = call <3 x float> @OTHER_v3float(<3 x float> zeroinitializer, <3 x float> %v3float)
  store <3 x float> %v3float.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 12)
  %v5i32 = load <5 x i32>, ptr @bytes
  %v5i32.back = call <5 x i32> @OTHER_v5i32(<5 x i32> zeroinitializer, <5 x i32> %v5i32)
  store <5 x i32> %v5i32.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 20)
  %v3half = load <3 x half>, ptr @bytes
  %v3half.back = call <3 x half> @OTHER_v3half(<3 x half> zeroinitializer, <3 x half> %v3half)
  store <3 x half> %v3half.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 6)
  %v7half = load <7 x half>, ptr @bytes
  %v7half.back = call <7 x half> @OTHER_v7half(<7 x half> zeroinitializer, <7 x half> %v7half)
  store <7 x half> %v7half.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 14)
  %v3i64 = load <3 x i64>, ptr @bytes
  %v3i64.back = call <3 x i64> @OTHER_v3i64(<3 x i64> zeroinitializer, <3 x i64> %v3i64)
  store <3 x i64> %v3i64.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 24)
  %v2fp128 = load <2 x fp128>, ptr @bytes
  %v2fp128.back = call <2 x fp128> @OTHER_v2fp128(<2 x fp128> zeroinitializer, <2 x fp128> %v2fp128)
  store <2 x fp128> %v2fp128.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 32)
  %v2i128 = load <2 x i128>, ptr @bytes
  %v2i128.back = call <2 x i128> @OTHER_v2i128(<2 x i128> zeroinitializer, <2 x i128> %v2i128)
  store <2 x i128> %v2i128.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 32)
  %v32i8 = load <32 x i8>, ptr @bytes
  %v32i8.back = call <32 x i8> @OTHER_v32i8(<32 x i8> zeroinitializer, <32 x i8> %v32i8)
  store <32 x i8> %v32i8.back, ptr %copy
  call void @require_bytes(ptr %copy, i64 32)
  ret void
}
