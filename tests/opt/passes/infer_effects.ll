; passes: simplify, cyclic-effects, use-effects, forward-loads, infer-effects

@counter = global i32 0

define i32 @only_reads() noinline {
  %value = load i32, ptr @counter
  ret i32 %value
}

define i32 @writes() noinline {
  store i32 9, ptr @counter
  ret i32 0
}

define weak i32 @replaceable() {
  ret i32 0
}

define void @may_never_return(i1 %forever) noinline {
  br label %loop
loop:
  br i1 %forever, label %loop, label %done
done:
  ret void
}

; lacks: load|call
; run: () == 4
define i32 @past_a_reader() {
  store i32 4, ptr @counter
  call i32 @only_reads()
  %result = load i32, ptr @counter
  ret i32 %result
}

; has: load
; run: () == 9
define i32 @not_past_a_writer() {
  store i32 4, ptr @counter
  call i32 @writes()
  %result = load i32, ptr @counter
  ret i32 %result
}

; has: @replaceable
; has: @may_never_return
; run: (i1 false) == 0
define i32 @calls_that_must_stay(i1 %forever) {
  call i32 @replaceable()
  call void @may_never_return(i1 %forever)
  ret i32 0
}

; It counts to its end, so its loop is of no use.
; lacks: phi
; run: (i32 9) == 7
define i32 @ends_with_a_constant(i32 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 7
}

; An even step may pass the bound for ever.
; has: phi
; run: (i32 8) == 7
define i32 @may_step_over_its_end(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 2
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 7
}

define i1 @is_even(i32 %n) noinline {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %yes, label %ask
yes:
  ret i1 true
ask:
  %less = sub i32 %n, 1
  %odd = call i1 @is_odd(i32 %less)
  ret i1 %odd
}

define i1 @is_odd(i32 %n) noinline {
  %even = call i1 @is_even(i32 %n)
  %odd = xor i1 %even, true
  ret i1 %odd
}

; The cycle writes nothing, but is not known to end.
; lacks: load
; has: call
; run: (i32 3) == 4
define i32 @past_a_recursion(i32 %n) {
  store i32 4, ptr @counter
  call i1 @is_even(i32 %n)
  %result = load i32, ptr @counter
  ret i32 %result
}

declare void @abort() noreturn nounwind

define void @gives_up() noinline {
  call void @abort()
  ret void
}

; lacks: phi|store
; run: (i1 false) == 2
define i32 @nothing_follows_a_call_that_never_returns(i1 %fail) {
entry:
  br i1 %fail, label %failed, label %done
failed:
  call void @gives_up()
  store i32 1, ptr @counter
  br label %done
done:
  %result = phi i32 [ 1, %failed ], [ 2, %entry ]
  ret i32 %result
}

define void @waits(i32 %n) noinline {
entry:
  br label %again
again:
  %x = phi i32 [ %n, %entry ], [ %y, %again ]
  %y = mul i32 %x, %x
  %done = icmp eq i32 %y, 1
  br i1 %done, label %out, label %again
out:
  ret void
}

define void @promises_progress(i32 %n) noinline mustprogress {
  call void @waits(i32 %n)
  ret void
}

; `mustprogress` says nothing of a callee that lacks it.
; has: call void @promises_progress
; run: (i32 3) == 3
define i32 @may_wait_for_ever(i32 %n) {
  call void @promises_progress(i32 %n)
  ret i32 %n
}

declare void @llvm.sideeffect()

define void @said_to_have_an_effect(i32 %n) mustprogress noinline {
entry:
  br label %loop
loop:
  call void @llvm.sideeffect()
  %is_done = icmp eq i32 %n, 0
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; has: call void @said_to_have_an_effect
define void @waits_for_the_effect(i32 %n) {
  call void @said_to_have_an_effect(i32 %n)
  ret void
}

define void @never_returns() noinline {
  br label %loop
loop:
  br label %loop
}

; lacks: @writes
define void @calls_after_the_end() {
  call void @never_returns()
  call i32 @writes()
  ret void
}
