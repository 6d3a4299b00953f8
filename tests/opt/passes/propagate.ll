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

; The state is only ever 1, 2 or 3.
; lacks: i32 9|99
; has: unreachable
; run: (i1 true, i1 false) == 20
define i32 @impossible_cases(i1 %a, i1 %b) {
entry:
  br i1 %a, label %one, label %join
one:
  br i1 %b, label %two, label %join
two:
  br label %join
join:
  %state = phi i32 [ 1, %entry ], [ 2, %one ], [ 3, %two ]
  switch i32 %state, label %other [ i32 1, label %first  i32 2, label %second  i32 3, label %third  i32 9, label %other ]
first:
  ret i32 10
second:
  ret i32 20
third:
  ret i32 30
other:
  ret i32 99
}

; Poison may be anything once it is frozen, and so may a sum that overflows.
; has: icmp
; run: (i1 true, i8 1) == 1
define i32 @freeze_forgets(i1 %which, i8 %x) {
entry:
  %small = and i8 %x, 127
  br i1 %which, label %other, label %join
other:
  br label %join
join:
  %y = phi i8 [ 100, %entry ], [ %small, %other ]
  %sum = add nsw i8 %y, 100
  %frozen = freeze i8 %sum
  %positive = icmp sgt i8 %frozen, 0
  %result = zext i1 %positive to i32
  ret i32 %result
}

; The mask changes nothing, so the two sums become one. What `nsw` said of the one is not true of the other.
; run: (i1 true, i32 -1) == 1
; run: (i1 false, i32 5) == 0
define i32 @facts_do_not_follow_a_merge(i1 %which, i32 %n) {
entry:
  %half = lshr i32 %n, 1
  br i1 %which, label %other, label %join
other:
  br label %join
join:
  %x = phi i32 [ 7, %entry ], [ %half, %other ]
  %masked = and i32 %x, 2147483647
  %wraps = add i32 %masked, 1
  %promises = add nsw i32 %x, 1
  %wrapped = icmp slt i32 %wraps, 0
  %never = icmp slt i32 %promises, 0
  %a = select i1 %never, i32 3, i32 %n
  %b = mul i32 %a, %n
  %c = xor i32 %b, 77
  %d = mul i32 %c, %c
  %e = urem i32 %d, 4
  %is_seven = icmp eq i32 %x, 7
  %flag = zext i1 %wrapped to i32
  %result = select i1 %is_seven, i32 %e, i32 %flag
  ret i32 %result
}
