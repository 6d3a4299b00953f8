; passes: version-checks, strength

@cells = global [6 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6]

declare void @exit(i32) noreturn

; loop lacks: load
; run: (i64 1, i64 6) == 1
; run: (i64 4, i64 6) == 15
; run: (i64 6, i64 6) == 63
define i64 @recurrence(i64 %n, i64 %length) {
entry:
  %some = icmp sgt i64 %n, 1
  br i1 %some, label %loop, label %done
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %inside ]
  %fits = icmp slt i64 %i, %length
  br i1 %fits, label %inside, label %fail
inside:
  %here = getelementptr i64, ptr @cells, i64 %i
  %before = getelementptr i64, ptr %here, i64 -1
  %old = load i64, ptr %before
  %twice = mul i64 %old, 2
  %new = add i64 %twice, 1
  store i64 %new, ptr %here
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
fail:
  call void @exit(i32 1)
  unreachable
done:
  %end = getelementptr i64, ptr @cells, i64 %n
  %last = getelementptr i64, ptr %end, i64 -1
  %result = load i64, ptr %last
  ret i64 %result
}
