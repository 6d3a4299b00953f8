; passes: slp

@words = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@bytes = global [32 x i8] zeroinitializer, align 4

; The store at 2 lies among those at 0, 4, 8 and 12, and is not one of their run.
; run: (ptr @bytes, ptr @words) == 7
define i32 @stores_that_overlap(ptr noalias %to, ptr noalias %from) {
  %p1 = getelementptr i8, ptr %from, i64 4
  %p2 = getelementptr i8, ptr %from, i64 8
  %p3 = getelementptr i8, ptr %from, i64 12
  %x0 = load i32, ptr %from
  %x1 = load i32, ptr %p1
  %x2 = load i32, ptr %p2
  %x3 = load i32, ptr %p3
  %y0 = add i32 %x0, 5
  %y1 = add i32 %x1, 5
  %y2 = add i32 %x2, 5
  %y3 = add i32 %x3, 5
  %q2 = getelementptr i8, ptr %to, i64 2
  %q4 = getelementptr i8, ptr %to, i64 4
  %q8 = getelementptr i8, ptr %to, i64 8
  %q12 = getelementptr i8, ptr %to, i64 12
  store i32 0, ptr %to
  store i32 %y0, ptr %q2, align 2
  store i32 %y1, ptr %q4
  store i32 %y2, ptr %q8
  store i32 %y3, ptr %q12
  %result = load volatile i32, ptr %q4
  ret i32 %result
}
