; passes: if-convert

; has: select
; lacks: br i1
; run: (i32 3, i32 8) == 5
; run: (i32 8, i32 3) == 5
define i32 @distance(i32 %x, i32 %y) {
  %less = icmp slt i32 %x, %y
  br i1 %less, label %up, label %down
up:
  %rise = sub i32 %y, %x
  br label %join
down:
  %fall = sub i32 %x, %y
  br label %join
join:
  %result = phi i32 [ %rise, %up ], [ %fall, %down ]
  ret i32 %result
}

; has: br i1
; run: (ptr null) == 0
define i32 @load_that_may_fault(ptr %p) {
entry:
  %null = icmp eq ptr %p, null
  br i1 %null, label %join, label %read
read:
  %value = load i32, ptr %p
  br label %join
join:
  %result = phi i32 [ 0, %entry ], [ %value, %read ]
  ret i32 %result
}

; has: br i1
; run: (i1 true, i32 4) == 5
define i32 @predictable(i1 %rare, i32 %x) {
entry:
  br i1 %rare, label %step, label %join, !prof !0
step:
  %next = add i32 %x, 1
  br label %join
join:
  %result = phi i32 [ %x, %entry ], [ %next, %step ]
  ret i32 %result
}

!0 = !{!"branch_weights", i32 1, i32 2000}

@setting = global i32 6
@place = global i32 0

; lacks: br i1
; run: (i1 true) == 6
; run: (i1 false) == 1
define i32 @load_that_cannot_fault(i1 %wanted) {
entry:
  br i1 %wanted, label %read, label %done
read:
  %value = load i32, ptr @setting
  br label %done
done:
  %result = phi i32 [ %value, %read ], [ 1, %entry ]
  ret i32 %result
}

; lacks: br i1
; has: (?s)^(?!.*store.*store).*select
; run: (ptr @place, i1 true) == 1
; run: (ptr @place, i1 false) == -1
define i32 @both_arms_update_one_place(ptr %counter, i1 %up) {
  br i1 %up, label %raise, label %lower
raise:
  %old = load i32, ptr %counter
  %more = add i32 %old, 1
  store i32 %more, ptr %counter
  br label %done
lower:
  %same = load i32, ptr %counter
  %less = sub i32 %same, 2
  store i32 %less, ptr %counter
  br label %done
done:
  %result = load i32, ptr %counter
  ret i32 %result
}

; has: br i1
; run: (ptr null, i1 false) == 0
define i32 @only_one_arm_stores(ptr %out, i1 %wanted) {
  br i1 %wanted, label %write, label %done
write:
  store i32 1, ptr %out
  br label %done
done:
  ret i32 0
}

@clamped = global i8 0

; lacks: br i1
; run: (i32 -4) == 0
; run: (i32 300) == -1
; run: (i32 77) == 77
define i8 @three_stores_to_one_place(i32 %x) {
entry:
  %is_low = icmp slt i32 %x, 0
  br i1 %is_low, label %low, label %not_low
low:
  store i8 0, ptr @clamped
  br label %done
not_low:
  %is_high = icmp sgt i32 %x, 255
  br i1 %is_high, label %high, label %between
high:
  store i8 -1, ptr @clamped
  br label %done
between:
  %byte = trunc i32 %x to i8
  store i8 %byte, ptr @clamped
  br label %done
done:
  %result = load i8, ptr @clamped
  ret i8 %result
}

@scores = global [5 x i32] [i32 3, i32 9, i32 4, i32 11, i32 2]

; lacks: select
; run: (i64 5) == 3
define i64 @best_index(i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %latch ]
  %best = phi i64 [ 0, %entry ], [ %kept, %latch ]
  %here = getelementptr i32, ptr @scores, i64 %i
  %score = load i32, ptr %here
  %there = getelementptr i32, ptr @scores, i64 %best
  %record = load i32, ptr %there
  %is_better = icmp sgt i32 %score, %record
  br i1 %is_better, label %better, label %latch
better:
  br label %latch
latch:
  %kept = phi i64 [ %i, %better ], [ %best, %loop ]
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i64 %kept
}

; lacks: br i1
; run: (i32 8, i32 1, i32 5, i32 3, i32 7) == 9
; run: (i32 8, i32 6, i32 5, i32 3, i32 7) == 10
define i32 @both_arms_set_bits_of_one_word(i32 %word, i32 %x, i32 %middle, i32 %low, i32 %high) {
entry:
  %is_lower = icmp slt i32 %x, %middle
  br i1 %is_lower, label %lower, label %upper
lower:
  %is_lowest = icmp slt i32 %x, %low
  %one = select i1 %is_lowest, i32 1, i32 3
  %with_one = or i32 %word, %one
  br label %done
upper:
  %is_inner = icmp slt i32 %x, %high
  %other = select i1 %is_inner, i32 2, i32 4
  %with_other = or i32 %word, %other
  br label %done
done:
  %result = phi i32 [%with_one, %lower], [%with_other, %upper]
  ret i32 %result
}

; has: br i1
; run: (i32 95) == 10
; run: (i32 5) == 1
define i32 @a_long_ladder_keeps_some_branches(i32 %x) {
rung10:
  %above10 = icmp ugt i32 %x, 90
  br i1 %above10, label %done, label %rung9
rung9:
  %above9 = icmp ugt i32 %x, 80
  br i1 %above9, label %done, label %rung8
rung8:
  %above8 = icmp ugt i32 %x, 70
  br i1 %above8, label %done, label %rung7
rung7:
  %above7 = icmp ugt i32 %x, 60
  br i1 %above7, label %done, label %rung6
rung6:
  %above6 = icmp ugt i32 %x, 50
  br i1 %above6, label %done, label %rung5
rung5:
  %above5 = icmp ugt i32 %x, 40
  br i1 %above5, label %done, label %rung4
rung4:
  %above4 = icmp ugt i32 %x, 30
  br i1 %above4, label %done, label %rung3
rung3:
  %above3 = icmp ugt i32 %x, 20
  br i1 %above3, label %done, label %rung2
rung2:
  %above2 = icmp ugt i32 %x, 10
  br i1 %above2, label %done, label %rung1
rung1:
  br label %done
done:
  %tens = phi i32 [10, %rung10], [9, %rung9], [8, %rung8], [7, %rung7], [6, %rung6], [5, %rung5], [4, %rung4], [3, %rung3], [2, %rung2], [1, %rung1]
  ret i32 %tens
}
