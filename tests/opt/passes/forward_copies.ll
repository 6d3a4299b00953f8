; passes: simplify, forward-copies, dead-stores
@from = global [64 x i32] zeroinitializer
@to = global [64 x i32] zeroinitializer

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; lacks: alloca|memcpy(.|\n)*memcpy
; run: (i32 6) == 6
define i32 @through_a_temporary(i32 %x) {
  %temporary = alloca [64 x i32]
  store volatile i32 %x, ptr @from
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr @from, i64 256, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr @to, ptr %temporary, i64 256, i1 false)
  %value = load volatile i32, ptr @to
  ret i32 %value
}

; run: (i32 8) == 8
define i32 @original_changes(i32 %x) {
  %temporary = alloca [64 x i32]
  store volatile i32 %x, ptr @from
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr @from, i64 256, i1 false)
  store i32 -1, ptr @from
  call void @llvm.memcpy.p0.p0.i64(ptr @to, ptr %temporary, i64 256, i1 false)
  %value = load volatile i32, ptr @to
  ret i32 %value
}

; has: memcpy(.|\n)*memcpy
; run: (ptr @from, ptr getelementptr (i32, ptr @from, i64 1)) == 0
define i32 @may_overlap(ptr %p, ptr %q) {
  %temporary = alloca [60 x i32]
  store volatile i32 9, ptr %p
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %p, i64 240, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %temporary, i64 240, i1 false)
  %last = getelementptr i32, ptr %q, i64 59
  %value = load volatile i32, ptr %last
  ret i32 %value
}

; Its fields are stored again in place. The bytes between them are still copied.
; lacks: memcpy
; run: (ptr @from, i32 3) == 1307
define i32 @built_in_place(ptr %p, i32 %x) {
  %flag = getelementptr i8, ptr %p, i64 8
  %gap = getelementptr i8, ptr %p, i64 4
  %last = getelementptr i8, ptr %p, i64 12
  store volatile i32 1000, ptr %gap
  store i32 %x, ptr %p
  store i32 300, ptr %flag
  store i32 4, ptr %last
  call void @llvm.memcpy.p0.p0.i64(ptr @to, ptr %p, i64 16, i1 false)
  %all = load volatile <4 x i32>, ptr @to, align 4
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %all)
  ret i32 %sum
}

declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)
