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

; lacks: call
; run: (i64 10) == 3628800
define i64 @factorial(i64 %n) {
  %small = icmp ult i64 %n, 2
  br i1 %small, label %base, label %again
base:
  ret i64 1
again:
  %less = sub i64 %n, 1
  %inner = call i64 @factorial(i64 %less)
  %result = mul nsw i64 %n, %inner
  ret i64 %result
}

; A difference, a plain tail call, and a product that cannot share the accumulator.
; has: (?s)^(?!.*call.*call).*call
; run: (i32 11) == 705
define i32 @mixed(i32 %n) {
entry:
  %less = sub i32 %n, 1
  %kind = and i32 %n, 3
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %done, label %choose
choose:
  switch i32 %kind, label %plain [ i32 1, label %subtract  i32 2, label %multiply ]
plain:
  %a = call i32 @mixed(i32 %less)
  br label %done
subtract:
  %b = call i32 @mixed(i32 %less)
  %difference = sub i32 %b, %n
  br label %done
multiply:
  %c = call i32 @mixed(i32 %less)
  %product = mul i32 %c, 5
  br label %done
done:
  %result = phi i32 [ 8, %entry ], [ %a, %plain ], [ %difference, %subtract ], [ %product, %multiply ]
  ret i32 %result
}

; The result is what is subtracted, so the order matters.
; has: call
; run: (i32 4) == 2
define i32 @alternating(i32 %n) {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %base, label %again
base:
  ret i32 0
again:
  %less = sub i32 %n, 1
  %inner = call i32 @alternating(i32 %less)
  %result = sub i32 %n, %inner
  ret i32 %result
}
