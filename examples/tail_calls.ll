; Two functions call each other ten million times in constant stack space, even at -O0:
; `musttail` is a guarantee, and Lowtide refuses a call for which it cannot keep it.
;
; Output:
;   10000001 is odd

@format = private constant [11 x i8] c"%ld is %s\0A\00"
@even = private constant [5 x i8] c"even\00"
@odd = private constant [4 x i8] c"odd\00"

declare i32 @printf(ptr, ...)

define tailcc ptr @after_even_steps(i64 %n) noinline {
  %finished = icmp eq i64 %n, 0
  br i1 %finished, label %answer, label %again
answer:
  ret ptr @even
again:
  %rest = sub i64 %n, 1
  %parity = musttail call tailcc ptr @after_odd_steps(i64 %rest)
  ret ptr %parity
}

define tailcc ptr @after_odd_steps(i64 %n) noinline {
  %finished = icmp eq i64 %n, 0
  br i1 %finished, label %answer, label %again
answer:
  ret ptr @odd
again:
  %rest = sub i64 %n, 1
  %parity = musttail call tailcc ptr @after_even_steps(i64 %rest)
  ret ptr %parity
}

define i32 @main() {
  %parity = call tailcc ptr @after_even_steps(i64 10000001)
  call i32 (ptr, ...) @printf(ptr @format, i64 10000001, ptr %parity)
  ret i32 0
}
