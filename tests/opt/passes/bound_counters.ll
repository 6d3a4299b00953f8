; passes: bound-counters

; has: add nuw nsw i32
; lacks: add i32 %\w+, 2147483640
; run: () == 2147483645
define i32 @small_counter() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 6
  br i1 %more, label %loop, label %done
done:
  %last = add i32 %i, 2147483640
  ret i32 %last
}

; has: add i32 %\w+, 2147483643
; run: () == -2147483648
define i32 @sum_that_reaches_the_sign() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 6
  br i1 %more, label %loop, label %done
done:
  %last = add i32 %i, 2147483643
  ret i32 %last
}

; lacks: nsw
; run: () == -8
define i32 @signed_counter_that_falls() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %again ]
  %double = shl i32 %i, 1
  %last = icmp eq i32 %i, -4
  br i1 %last, label %done, label %again
again:
  %next = add i32 %i, -1
  %more = icmp slt i32 %next, 6
  br i1 %more, label %loop, label %done
done:
  ret i32 %double
}
