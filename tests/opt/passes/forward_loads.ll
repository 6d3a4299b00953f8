; passes: forward-loads

@a = global [2 x i32] zeroinitializer
@b = global i32 0

; lacks: load
; run: (ptr @a) == 1
define i32 @past_a_store_to_the_next_field(ptr %p) {
  %next = getelementptr i32, ptr %p, i64 1
  store i32 1, ptr %p
  store i32 2, ptr %next
  %result = load i32, ptr %p
  ret i32 %result
}

; has: load
; run: (ptr @a, ptr @a) == 2
; run: (ptr @a, ptr @b) == 1
define i32 @not_past_a_store_that_may_alias(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %result = load i32, ptr %p
  ret i32 %result
}

; lacks: load
; run: (ptr @a, ptr @b) == 1
define i32 @past_a_noalias_store(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %result = load i32, ptr %p
  ret i32 %result
}

; lacks: load
; run: (ptr @a, ptr @b) == 1
define i32 @past_a_store_of_another_type(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store float 0.0, ptr %q, !tbaa !4
  %result = load i32, ptr %p, !tbaa !3
  ret i32 %result
}

; lacks: load
; run: (ptr @a, i1 true) == 1
; run: (ptr @a, i1 false) == 2
define i32 @from_both_arms(ptr %p, i1 %which) {
  br i1 %which, label %left, label %right
left:
  store i32 1, ptr %p
  br label %join
right:
  store i32 2, ptr %p
  br label %join
join:
  %result = load i32, ptr %p
  ret i32 %result
}

; loop lacks: load
; run: (ptr @a) == 128
define i32 @round_a_loop(ptr %p) {
  store i32 1, ptr %p
  br label %loop
loop:
  %old = load i32, ptr %p
  %new = shl i32 %old, 1
  store i32 %new, ptr %p
  %more = icmp ult i32 %new, 100
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

; has: load
; run: () == 5
define i32 @not_past_a_call() {
  store i32 1, ptr @b
  call void @change_b()
  %result = load i32, ptr @b
  ret i32 %result
}

define void @change_b() {
  store i32 5, ptr @b
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
