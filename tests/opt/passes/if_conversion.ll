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
