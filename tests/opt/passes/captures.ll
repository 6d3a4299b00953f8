; passes: simplify, use-effects, forward-loads, hoist, dead-stores, infer-effects
@kept = global ptr null
@other = global i32 0

define internal void @bump(ptr %p) noinline {
  %old = load i32, ptr %p
  %new = add i32 %old, 1
  store i32 %new, ptr %p
  ret void
}

define internal void @copy_out(ptr %p) noinline {
  %value = load i32, ptr %p
  store i32 %value, ptr @other
  ret void
}

define internal void @keep(ptr %p) noinline {
  store ptr %p, ptr @kept
  ret void
}

define internal ptr @second(ptr %p) noinline {
  %next = getelementptr i32, ptr %p, i64 1
  ret ptr %next
}

; A slot that is only lent is out of reach of other pointers, but not of the call itself.
; has: load i32(.|\n)*add i32
; lacks: (load i32(.|\n)*){2}
; run: (ptr @other) == 12
define i32 @lent(ptr %p) {
  %slot = alloca i32
  store ptr %p, ptr @kept
  store i32 5, ptr %slot
  call void @bump(ptr %slot)
  %first = load i32, ptr %slot
  %unknown = load volatile ptr, ptr @kept
  store i32 100, ptr %unknown
  %again = load i32, ptr %slot
  %sum = add i32 %first, %again
  ret i32 %sum
}

; has: store i32 5
; has: ret i32 5
; run: () == 5
define i32 @lent_for_reading() {
  %slot = alloca i32
  store i32 5, ptr %slot
  call void @copy_out(ptr %slot)
  %value = load i32, ptr %slot
  ret i32 %value
}

; run: () == 100
define i32 @captured_by_a_callee() {
  %slot = alloca i32
  store i32 5, ptr %slot
  call void @keep(ptr %slot)
  store i32 6, ptr %slot
  %unknown = load volatile ptr, ptr @kept
  store i32 100, ptr %unknown
  %value = load i32, ptr %slot
  ret i32 %value
}

; run: () == 100
define i32 @captured_by_a_result() {
  %slot = alloca [2 x i32]
  %field = getelementptr i32, ptr %slot, i64 1
  %given = call ptr @second(ptr %slot)
  store i32 5, ptr %field
  store i32 100, ptr %given
  %value = load i32, ptr %field
  ret i32 %value
}

; has: ret i32 5
; run: (i1 true) == 5
define i32 @captured_later(i1 %c) {
  %slot = alloca i32
  store ptr @other, ptr @kept
  store i32 5, ptr %slot
  %unknown = load volatile ptr, ptr @kept
  store i32 100, ptr %unknown
  %value = load i32, ptr %slot
  br i1 %c, label %capture, label %done
capture:
  call void @keep(ptr %slot)
  br label %done
done:
  ret i32 %value
}

; run: (i32 2) == 100
define i32 @captured_on_an_earlier_trip(i32 %n) {
entry:
  %slot = alloca i32
  store ptr @other, ptr @kept
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %capture ]
  store i32 5, ptr %slot
  %unknown = load volatile ptr, ptr @kept
  store i32 100, ptr %unknown
  %value = load i32, ptr %slot
  %more = icmp ult i32 %i, %n
  br i1 %more, label %capture, label %done
capture:
  call void @keep(ptr %slot)
  %next = add i32 %i, 1
  br label %loop
done:
  ret i32 %value
}

; run: (i1 true) == 100
; run: (i1 false) == 5
define i32 @written_through_a_select(i1 %c) {
  %slot = alloca i32
  store i32 5, ptr %slot
  %either = select i1 %c, ptr %slot, ptr @other
  call void @bump(ptr %either)
  %stepped = load i32, ptr %either
  store i32 100, ptr %either
  %value = load i32, ptr %slot
  ret i32 %value
}

; run: (i1 true) == 5
define i32 @read_through_a_select(i1 %c) {
  %slot = alloca i32
  store i32 5, ptr %slot
  %either = select i1 %c, ptr %slot, ptr @other
  %value = load i32, ptr %either
  ret i32 %value
}

; has: ret i32 7
; run: () == 7
define i32 @callee_writes_only_its_argument() {
  %slot = alloca i32
  store i32 5, ptr %slot
  store i32 7, ptr @other
  call void @bump(ptr %slot)
  %value = load i32, ptr @other
  ret i32 %value
}

; run: () == 8
define i32 @callee_writes_its_argument() {
  store i32 7, ptr @other
  call void @bump(ptr @other)
  %value = load i32, ptr @other
  ret i32 %value
}

@limit = global i32 3

; What a shared reference points at never changes, and may be read early.
; has: load i32(.|\n)*phi
; lacks: phi(.|\n)*load i32
; run: (ptr @limit, i32 4) == 6
define i32 @shared_reference(ptr noalias readonly align 4 dereferenceable(4) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  call void @keep(ptr %p)
  %odd = trunc i32 %i to i1
  br i1 %odd, label %read, label %latch
read:
  %value = load i32, ptr %p, align 4
  %more = add i32 %sum, %value
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %read ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %total
}

declare i32 @memcmp(ptr, ptr, i64)

; lacks: load
; run: (i64 4) == 8
define i32 @the_library_compares_and_keeps_nothing(i64 %length) {
  %word = alloca i32
  store i32 7, ptr %word
  %order = call i32 @memcmp(ptr %word, ptr %word, i64 %length)
  %is_equal = icmp eq i32 %order, 0
  %one = zext i1 %is_equal to i32
  %again = load i32, ptr %word
  %sum = add i32 %again, %one
  ret i32 %sum
}

; has: load
define i32 @a_namesake_of_the_library_may_write(i64 %length) {
  %word = alloca i32
  store i32 7, ptr %word
  %order = call i32 @memcmp(ptr %word, ptr %word, i64 %length) nobuiltin
  %again = load i32, ptr %word
  ret i32 %again
}
