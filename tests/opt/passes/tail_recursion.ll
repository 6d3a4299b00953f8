; passes: tail-recursion

; The arguments change places on each trip.
; lacks: call
; run: (i32 1071, i32 462) == 21
define i32 @gcd(i32 %a, i32 %b) {
  %finished = icmp eq i32 %b, 0
  br i1 %finished, label %done, label %again
done:
  ret i32 %a
again:
  %rest = urem i32 %a, %b
  %result = call i32 @gcd(i32 %b, i32 %rest)
  ret i32 %result
}

; Each call needs a slot of its own, since the next one reads it.
; has: call
; run: (i32 3, ptr null) == 1
define i32 @callee_sees_the_frame(i32 %n, ptr %outer) {
  %own = alloca i32
  store i32 %n, ptr %own
  %finished = icmp eq i32 %n, 0
  br i1 %finished, label %done, label %again
done:
  %seen = load i32, ptr %outer
  ret i32 %seen
again:
  %less = sub i32 %n, 1
  %result = call i32 @callee_sees_the_frame(i32 %less, ptr %own)
  ret i32 %result
}
