; passes: forward-loads, simplify, infer-effects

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
