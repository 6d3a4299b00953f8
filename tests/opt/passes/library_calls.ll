; passes: library-calls

@word = constant [8 x i8] c"low\00tide"
@other = constant [8 x i8] c"low\00tidy"

declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64)

; has: ret i64 3
; run: () == 3
define i64 @length_of_a_constant() {
  %length = call i64 @strlen(ptr @word)
  ret i64 %length
}

; has: @strlen
; run: () == 3
define i64 @not_builtin() {
  %length = call i64 @strlen(ptr @word) nobuiltin
  ret i64 %length
}

; lacks: @memcmp
; run: (ptr @word, ptr @word) == 1
; run: (ptr @word, ptr @other) == 0
define i32 @short_equality(ptr %p, ptr %q) {
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 8)
  %equal = icmp eq i32 %order, 0
  %result = zext i1 %equal to i32
  ret i32 %result
}

; run: (ptr @word, ptr @other) == 1
; run: (ptr @other, ptr @word) == 0
define i32 @short_ordering(ptr %p, ptr %q) {
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 8)
  %less = icmp slt i32 %order, 0
  %result = zext i1 %less to i32
  ret i32 %result
}

declare float @sqrtf(float)

; lacks: @sqrtf
; run: (float -3.0, float 4.0) == 5
define i32 @root_of_a_sum_of_squares(float %x, float %y) {
  %xx = fmul float %x, %x
  %yy = fmul float %y, %y
  %sum = fadd float %xx, %yy
  %root = call float @sqrtf(float %sum)
  %result = fptosi float %root to i32
  ret i32 %result
}

; has: @sqrtf
; run: (float 4.0, float 5.0) == 6
define i32 @root_that_may_set_errno(float %x, float %y) {
  %xx = fmul float %x, %x
  %xy = fmul float %x, %y
  %sum = fadd float %xx, %xy
  %root = call float @sqrtf(float %sum)
  %result = fptosi float %root to i32
  ret i32 %result
}

; lacks: @sqrt
; run: (i32 4) == 6
define i32 @root_of_squares_summed_in_a_loop(i32 %n) {
entry:
  %x = sitofp i32 3 to double
  br label %loop
loop:
  %left = phi i32 [ %n, %entry ], [ %fewer, %loop ]
  %sum = phi double [ 0.0, %entry ], [ %total, %loop ]
  %square = fmul double %x, %x
  %total = fadd double %sum, %square
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  %root = call double @sqrt(double %total)
  %whole = fptosi double %root to i32
  ret i32 %whole
}

declare double @sqrt(double)

@last_differs = constant [7 x i8] c"low\00tie"

; lacks: @memcmp
; run: (ptr @word, i64 7) == 1
; run: (ptr @last_differs, i64 7) == 0
; run: (ptr @word, i64 6) == 2
define i32 @a_keyword_of_a_tested_length(ptr %p, i64 %length) {
entry:
  %fits = icmp eq i64 %length, 7
  br i1 %fits, label %compare, label %other
compare:
  %order = call i32 @memcmp(ptr %p, ptr @other, i64 %length)
  %equal = icmp eq i32 %order, 0
  %result = zext i1 %equal to i32
  ret i32 %result
other:
  ret i32 2
}
