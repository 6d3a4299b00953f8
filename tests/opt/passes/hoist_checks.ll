; passes: hoist-checks

@cell = global i32 0

declare void @exit(i32) noreturn

; loop lacks: icmp ult
; run: (i32 2, i32 5) == 10
define i32 @invariant_check(i32 %index, i32 %length) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %next, %inside ]
  %fits = icmp ult i32 %index, %length
  br i1 %fits, label %inside, label %fail
inside:
  %next = add i32 %sum, %index
  %more = icmp slt i32 %next, 9
  br i1 %more, label %loop, label %done
fail:
  call void @exit(i32 %index)
  unreachable
done:
  ret i32 %next
}

; loop has: icmp ult
; run: (i32 2, i32 5) == 10
define i32 @check_after_a_store(i32 %index, i32 %length) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %next, %inside ]
  store i32 %sum, ptr @cell
  %fits = icmp ult i32 %index, %length
  br i1 %fits, label %inside, label %fail
inside:
  %next = add i32 %sum, %index
  %more = icmp slt i32 %next, 9
  br i1 %more, label %loop, label %done
fail:
  call void @exit(i32 %index)
  unreachable
done:
  ret i32 %next
}

; loop has: icmp ult
; run: (i32 2, i32 5) == 10
define i32 @failure_that_reports_a_counter(i32 %index, i32 %length) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %next, %inside ]
  %fits = icmp ult i32 %index, %length
  br i1 %fits, label %inside, label %fail
inside:
  %next = add i32 %sum, %index
  %more = icmp slt i32 %next, 9
  br i1 %more, label %loop, label %done
fail:
  call void @exit(i32 %sum)
  unreachable
done:
  ret i32 %next
}
