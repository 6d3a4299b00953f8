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

; has: ctpop
; lacks: phi
; run: (i64 0) == 7
; run: (i64 11) == 13
; run: (i64 -1) == 135
define i32 @it_counts_bits(i64 %n) {
entry:
  br label %loop
loop:
  %x = phi i64 [ %n, %entry ], [ %rest, %loop ]
  %count = phi i32 [ 7, %entry ], [ %next, %loop ]
  %less = add i64 %x, -1
  %rest = and i64 %x, %less
  %next = add i32 %count, 2
  %more = icmp ne i64 %x, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %count
}

; lacks: phi
; run: (i8 0) == 1
; run: (i8 64) == 1
; run: (i8 -3) == 7
define i64 @it_tests_the_bits_that_are_left(i8 %n) {
entry:
  br label %loop
loop:
  %x = phi i8 [ %n, %entry ], [ %rest, %loop ]
  %count = phi i64 [ 0, %entry ], [ %next, %loop ]
  %less = add i8 %x, -1
  %rest = and i8 %less, %x
  %next = add nuw i64 %count, 1
  %over = icmp eq i8 %rest, 0
  br i1 %over, label %done, label %loop
done:
  ret i64 %next
}

; has: phi
; run: (i64 11) == 8
define i64 @its_last_bit_is_used(i64 %n) {
entry:
  br label %loop
loop:
  %x = phi i64 [ %n, %entry ], [ %rest, %loop ]
  %less = add i64 %x, -1
  %rest = and i64 %less, %x
  %over = icmp eq i64 %rest, 0
  br i1 %over, label %done, label %loop
done:
  ret i64 %x
}
