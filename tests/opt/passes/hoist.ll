; passes: hoist

@step = global i32 3
@total = global i32 0

; loop lacks: load|sdiv
; run: (ptr @step, i32 1) == 102
define i32 @invariant_load_and_division(ptr %p, i32 %divisor) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %next, %loop ]
  %loaded = load i32, ptr %p
  %step = sdiv i32 %loaded, %divisor
  %next = add i32 %sum, %step
  %more = icmp slt i32 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}

; run: (ptr @total, ptr @total) == 15
define i32 @load_that_the_loop_may_change(ptr %p, ptr %q) {
  br label %loop
loop:
  %old = load i32, ptr %p
  %new = add i32 %old, 5
  store i32 %new, ptr %q
  %more = icmp slt i32 %new, 12
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

; The loop leaves before it reaches either, and each would fault.
; run: (ptr null, i32 0, i32 0) == 0
define i32 @behind_an_exit(ptr %p, i32 %divisor, i32 %limit) {
entry:
  br label %test
test:
  %sum = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %sum, %limit
  br i1 %more, label %body, label %done
body:
  %loaded = load i32, ptr %p
  %share = sdiv i32 100, %divisor
  %step = add i32 %loaded, %share
  %next = add i32 %sum, %step
  br label %test
done:
  ret i32 %sum
}

; has: urem(.|\n)*phi
; lacks: phi(.|\n)*urem
; run: (i32 7) == 6
; run: (i32 0) == -1
define i32 @division_behind_its_check(i32 %divisor) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %total, %divide ]
  %is_zero = icmp eq i32 %divisor, 0
  br i1 %is_zero, label %fail, label %divide
divide:
  %rest = urem i32 100, %divisor
  %total = add i32 %sum, %rest
  %again = icmp ult i32 %total, 5
  br i1 %again, label %loop, label %done
done:
  ret i32 %total
fail:
  ret i32 -1
}
