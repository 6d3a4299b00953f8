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
