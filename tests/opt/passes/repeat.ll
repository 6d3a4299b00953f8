; passes: repeat

@counts = global [4 x i32] zeroinitializer
@keys = constant [11 x i8] c"\01\03\03\00\02\03\01\03\03\02\03"

; has: (?s)(store.*){5}
; run: (i64 3) == 2
; run: (i64 8) == 6
; run: (i64 11) == 12
define i32 @histogram(i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %element = getelementptr i8, ptr @keys, i64 %i
  %key = load i8, ptr %element
  %cell = getelementptr i32, ptr @counts, i8 %key
  %old = load i32, ptr %cell
  %new = add i32 %old, 1
  store i32 %new, ptr %cell
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}
