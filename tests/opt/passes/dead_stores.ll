; passes: dead-stores

@a = global i32 0
@b = global i32 0

; lacks: store i32 1
; run: (ptr @a) == 2
define i32 @overwritten(ptr %p) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  %result = load i32, ptr %p
  ret i32 %result
}

; has: store i32 1
; run: (ptr @a, ptr @a) == 1
define i32 @perhaps_read_in_between(ptr %p, ptr %q) {
  store i32 1, ptr %p
  %result = load i32, ptr %q
  store i32 2, ptr %p
  ret i32 %result
}

; has: store i32 -1
; run: (ptr @b) == -16776961
define i32 @only_partly_overwritten(ptr %p) {
  store i32 -1, ptr %p
  %middle = getelementptr i8, ptr %p, i64 1
  store i16 0, ptr %middle, align 1
  %result = load i32, ptr %p
  ret i32 %result
}

; lacks: store
; run: (i64 2) == 0
define i32 @never_read(i64 %index) {
  %array = alloca [4 x i32]
  %element = getelementptr i32, ptr %array, i64 %index
  store i32 1, ptr %element
  ret i32 0
}

; lacks: i32 11
; has: i32 12
; run: (i1 true) == 12
define i32 @on_every_path(i1 %which) {
  store i32 11, ptr @first_word
  store i32 12, ptr @second_word
  br i1 %which, label %left, label %right
left:
  store i32 1, ptr @first_word
  br label %done
right:
  store i32 2, ptr @first_word
  store i32 2, ptr @second_word
  br label %done
done:
  %result = load i32, ptr @second_word
  ret i32 %result
}

@first_word = global i32 0
@second_word = global i32 0

define weak i32 @reads(ptr %address) {
  %value = load i32, ptr %address
  ret i32 %value
}

; Once the slot has been read for the last time, no call can want it. One that has escaped is another matter.
; lacks: i32 22
; has: i32 23
; run: (i64 0) == 44
define i32 @not_read_again(i64 %index) {
  %private = alloca [2 x i32]
  %shown = alloca i32
  store i32 21, ptr %private
  %element = getelementptr i32, ptr %private, i64 %index
  %first = load i32, ptr %element
  store i32 22, ptr %private
  store i32 23, ptr %shown
  br label %later
later:
  %second = call i32 @reads(ptr %shown)
  %result = add i32 %first, %second
  ret i32 %result
}

; The next trip reads it.
; run: (i64 0) == 3
define i32 @round_a_loop(i64 %index) {
entry:
  %slot = alloca [2 x i32]
  %element = getelementptr i32, ptr %slot, i64 %index
  store i32 0, ptr %slot
  br label %loop
loop:
  %old = load i32, ptr %element
  %new = add i32 %old, 1
  store i32 %new, ptr %slot
  %more = icmp ult i32 %old, 3
  br i1 %more, label %loop, label %done
done:
  ret i32 %old
}
