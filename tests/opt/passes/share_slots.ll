; passes: scopes, share-slots

declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)

define i32 @set(ptr %cell, i32 %new) noinline {
  store i32 %new, ptr %cell
  ret i32 %new
}

; has: alloca \[1004 x i8\]
; lacks: alloca \[1000 x i8\]
; run: () == 1
define i32 @two_in_turn_and_one_throughout() {
  %first = alloca [1000 x i8], align 4
  %second = alloca [1000 x i8], align 4
  %kept = alloca i32
  call void @llvm.lifetime.start.p0(i64 4, ptr %kept)
  call i32 @set(ptr %kept, i32 1)
  call void @llvm.lifetime.start.p0(i64 1000, ptr %first)
  call i32 @set(ptr %first, i32 2)
  call void @llvm.lifetime.end.p0(i64 1000, ptr %first)
  call void @llvm.lifetime.start.p0(i64 1000, ptr %second)
  call i32 @set(ptr %second, i32 3)
  call void @llvm.lifetime.end.p0(i64 1000, ptr %second)
  %result = load i32, ptr %kept
  ret i32 %result
}
