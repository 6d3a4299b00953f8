; passes: dead-loops

; lacks: phi
; run: (i64 2) == 2
define i64 @nothing_comes_of_it(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw i64 %i, 1
  %more = icmp ule i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %n
}

; has: phi
; run: (i64 5) == 10
define i64 @its_count_is_used(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  %twice = shl i64 %next, 1
  ret i64 %twice
}

; A counter that may wrap is never above the greatest bound.
; has: phi
; run: (i8 5) == 0
define i64 @may_not_end(i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, 1
  %more = icmp ule i8 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 0
}
