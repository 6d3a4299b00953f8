; passes: propagate

; x is 1 only if the branch is never taken, and the branch is never taken only if x is 1.
; has: ret i32 1
; run: (i32 5) == 1
define i32 @constant_round_a_loop(i32 %trips) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %y, %latch ]
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %changed = icmp ne i32 %x, 1
  br i1 %changed, label %change, label %latch
change:
  br label %latch
latch:
  %y = phi i32 [ %x, %loop ], [ 2, %change ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %trips
  br i1 %more, label %loop, label %done
done:
  ret i32 %y
}

; lacks: icmp
; run: (i1 true) == 0
define i8 @outside_the_range(i1 %which) {
entry:
  br i1 %which, label %other, label %join
other:
  br label %join
join:
  %x = phi i32 [ 5, %entry ], [ 6, %other ]
  %is_seven = icmp eq i32 %x, 7
  %result = zext i1 %is_seven to i8
  ret i8 %result
}

; A range that grows must be widened, and must allow for wrapping.
; run: () == 56
define i32 @counter_wraps() {
entry:
  br label %loop
loop:
  %byte = phi i8 [ 200, %entry ], [ %next, %loop ]
  %count = phi i32 [ 1, %entry ], [ %more, %loop ]
  %next = add i8 %byte, 1
  %more = add i32 %count, 1
  %wrapped = icmp ult i8 %next, 100
  br i1 %wrapped, label %done, label %loop
done:
  ret i32 %count
}
