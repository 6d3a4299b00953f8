; passes: unroll

@digits = constant [4 x i32] [i32 1, i32 20, i32 300, i32 4000]

; lacks: br |load
; run: (i32 2) == 8642
define i32 @four_trips(i32 %factor) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %element = getelementptr i32, ptr @digits, i64 %i
  %digit = load i32, ptr %element
  %product = mul i32 %digit, %factor
  %total = add i32 %sum, %product
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; lacks: load
; run: (i32 300) == 8
; run: (i32 7) == -1
define i64 @pointer_with_an_early_exit(i32 %wanted) {
entry:
  %end = getelementptr i8, ptr @digits, i64 16
  br label %loop
loop:
  %at = phi ptr [ @digits, %entry ], [ %next, %latch ]
  %offset = phi i64 [ 0, %entry ], [ %further, %latch ]
  %digit = load i32, ptr %at
  %found = icmp eq i32 %digit, %wanted
  br i1 %found, label %done, label %latch
latch:
  %next = getelementptr i8, ptr %at, i64 4
  %further = add i64 %offset, 4
  %over = icmp eq ptr %next, %end
  br i1 %over, label %done, label %loop
done:
  %result = phi i64 [ %offset, %loop ], [ -1, %latch ]
  ret i64 %result
}

; has: phi
; run: (i32 3) == 3000
define i32 @too_many_trips(i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %total = add i32 %sum, %step
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 1000
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

declare i32 @__gcc_personality_v0(...)
@rounds = global i32 0

define i32 @doubled(i32 %x) noinline {
  store volatile i32 %x, ptr @rounds
  %twice = add i32 %x, %x
  ret i32 %twice
}

; The counter is not tested last, and the call may throw.
; has: @doubled\(i32 2\)
; run: (i32 100) == 6
; run: (i32 1) == 2
define i32 @with_an_invoke(i32 %limit) personality ptr @__gcc_personality_v0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %twice = invoke i32 @doubled(i32 %i) to label %count unwind label %pad
count:
  %total = add i32 %sum, %twice
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %latch, label %done
latch:
  %fits = icmp ule i32 %total, %limit
  br i1 %fits, label %loop, label %done
done:
  ret i32 %total
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  store volatile i32 %sum, ptr @rounds
  resume { ptr, i32 } %thrown
}

; loop lacks: phi i1|select
; run: (i32 3, i32 20) == 21
define i32 @first_trip_differs(i32 %step, i32 %limit) {
entry:
  br label %loop
loop:
  %at = phi i32 [ 0, %entry ], [ %next, %loop ]
  %is_first = phi i1 [ true, %entry ], [ false, %loop ]
  %skip = select i1 %is_first, i32 0, i32 %step
  %next = add i32 %at, %skip
  %again = icmp ult i32 %next, %limit
  br i1 %again, label %loop, label %done
done:
  ret i32 %next
}

; lacks: phi|icmp
; run: (i32 10) == 365
define i32 @from_a_variable_start(i32 %start) {
entry:
  %limit = add nsw i32 %start, 3
  br label %loop
loop:
  %j = phi i32 [ %start, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %square = mul i32 %j, %j
  %total = add i32 %sum, %square
  %next = add nsw i32 %j, 1
  %more = icmp slt i32 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; has: icmp
; run: (i8 10) == 3
; run: (i8 126) == 1
define i32 @limit_that_may_wrap(i8 %start) {
entry:
  %limit = add i8 %start, 3
  br label %loop
loop:
  %j = phi i8 [ %start, %entry ], [ %next, %loop ]
  %count = phi i32 [ 0, %entry ], [ %total, %loop ]
  %total = add i32 %count, 1
  %next = add i8 %j, 1
  %more = icmp slt i8 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; lacks: icmp ult
; run: (i32 1) == 1
; run: (i32 7) == 3
define i32 @with_two_back_edges(i32 %skipped) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ], [ %next, %keep ]
  %more = icmp ult i32 %i, 3
  br i1 %more, label %body, label %done
body:
  %next = add i32 %i, 1
  %skips = icmp sge i32 %i, %skipped
  br i1 %skips, label %loop, label %keep
keep:
  store volatile i32 %next, ptr @rounds
  br label %loop
done:
  %last = load volatile i32, ptr @rounds
  ret i32 %last
}
