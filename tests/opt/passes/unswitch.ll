; passes: simplify, unswitch
@total = global i32 0

; loop lacks: select
; run: (i1 true, i32 4) == 81
; run: (i1 false, i32 4) == 21
define i32 @by_a_select(i1 %multiplies, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %product = mul i32 %x, 3
  %sum = add i32 %x, 5
  %y = select i1 %multiplies, i32 %product, i32 %sum
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %result = phi i32 [ %y, %loop ]
  ret i32 %result
}

; loop lacks: icmp s
; has: freeze
; run: (i32 1, i32 5) == 15
; run: (i32 0, i32 5) == 5
define i32 @by_a_branch(i32 %verbosity, i32 %n) {
entry:
  store i32 0, ptr @total
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %logs = icmp sgt i32 %verbosity, 0
  br i1 %logs, label %log, label %latch
log:
  %old = load i32, ptr @total
  %new = add i32 %old, %i
  store i32 %new, ptr @total
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %logged = load i32, ptr @total
  %result = add i32 %logged, %next
  ret i32 %result
}
