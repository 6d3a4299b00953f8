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

@largest = global i32 0
@pair = global [2 x i32] zeroinitializer
@other_pair = global [2 x i32] zeroinitializer

; Only the way in loads it.
; has: (?s)^(?!.*load.*load)b0:\n  %\w+ = load
; run: (i32 6) == 4
define i32 @stored_on_some_trips(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %best = load i32, ptr @largest
  %even = and i32 %i, 6
  %better = icmp ugt i32 %even, %best
  br i1 %better, label %update, label %latch
update:
  store i32 %even, ptr @largest
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %result = load i32, ptr @largest
  ret i32 %result
}

; lacks: load i32
; run: (i32 7) == 7
define i32 @through_a_copy(i32 %x) {
  store i32 %x, ptr getelementptr (i8, ptr @pair, i64 4)
  call void @llvm.memmove.p0.p0.i64(ptr @other_pair, ptr @pair, i64 8, i1 false)
  store i32 0, ptr getelementptr (i8, ptr @pair, i64 4)
  %result = load i32, ptr getelementptr (i8, ptr @other_pair, i64 4)
  ret i32 %result
}

define i32 @peek(ptr %address) noinline memory(read) {
  %value = load i32, ptr %address
  ret i32 %value
}

; The second call is the first again, but a store comes before the third.
; has: (?s)^(?!.*call.*call.*call).*call.*call
; run: () == 4
define i32 @equal_calls() {
  store i32 1, ptr @largest
  %first = call i32 @peek(ptr @largest)
  %second = call i32 @peek(ptr @largest)
  store i32 2, ptr @largest
  %third = call i32 @peek(ptr @largest)
  %sum = add i32 %first, %second
  %result = add i32 %sum, %third
  ret i32 %result
}

@relative = internal global i32 1
@distances = internal constant [1 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @relative to i64), i64 ptrtoint (ptr @distances to i64)) to i32)]

declare ptr @llvm.load.relative.i32(ptr, i32)

; run: (i32 0) == 6
define i32 @a_relative_address_leaves_its_table(i32 %offset) noinline {
  %p = call ptr @llvm.load.relative.i32(ptr @distances, i32 %offset)
  %before = load i32, ptr %p
  store i32 5, ptr @relative
  %after = load i32, ptr %p
  %result = add i32 %before, %after
  ret i32 %result
}

@table_and_count = global [257 x i8] zeroinitializer

; lacks: load
; run: (ptr @table_and_count, i8 -1) == 5
define i8 @a_byte_indexes_only_its_table(ptr %p, i8 %byte) {
  %count = getelementptr i8, ptr %p, i64 256
  store i8 5, ptr %count
  %index = zext i8 %byte to i64
  %entry = getelementptr i8, ptr %p, i64 %index
  store i8 9, ptr %entry
  %again = load i8, ptr %count
  ret i8 %again
}

; run: (ptr @table_and_count, i8 -1) == 9
define i8 @a_byte_may_index_the_last_entry(ptr %p, i8 %byte) {
  %last = getelementptr i8, ptr %p, i64 255
  store i8 5, ptr %last
  %index = zext i8 %byte to i64
  %entry = getelementptr i8, ptr %p, i64 %index
  store i8 9, ptr %entry
  %again = load i8, ptr %last
  ret i8 %again
}

; lacks: load
; run: (ptr @table_and_count, i8 0) == 5
define i8 @a_byte_indexes_nothing_below_its_table(ptr %p, i8 %byte) {
  store i8 5, ptr %p
  %index = zext i8 %byte to i64
  %before = getelementptr i8, ptr %p, i64 %index
  %entry = getelementptr i8, ptr %before, i64 1
  store i8 9, ptr %entry
  %again = load i8, ptr %p
  ret i8 %again
}

; run: (ptr @table_and_count, i8 -1) == 9
define i8 @a_signed_byte_may_index_below_its_table(ptr %p, i8 %byte) {
  store i8 5, ptr %p
  %index = sext i8 %byte to i64
  %before = getelementptr i8, ptr %p, i64 %index
  %entry = getelementptr i8, ptr %before, i64 1
  store i8 9, ptr %entry
  %again = load i8, ptr %p
  ret i8 %again
}
