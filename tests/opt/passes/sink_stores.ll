; passes: forward-loads, sink-stores

@total = global i32 0
@numbers = global [4 x i32] [ i32 1, i32 2, i32 3, i32 4 ]

; loop lacks: @total
; run: (i64 4) == 10
define i32 @sum_in_memory(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr i32, ptr @numbers, i64 %i
  %number = load i32, ptr %address
  %old = load i32, ptr @total
  %new = add i32 %old, %number
  store i32 %new, ptr @total
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  %result = load volatile i32, ptr @total
  ret i32 %result
}

; The last trip reads what the one before has stored.
; run: (ptr getelementptr (i32, ptr @numbers, i64 3)) == 12
define i32 @may_be_read(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = phi i32 [ 0, %entry ], [ %new, %loop ]
  %address = getelementptr i32, ptr @numbers, i64 %i
  %number = load i32, ptr %address
  %new = add i32 %old, %number
  store i32 %new, ptr %out
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

; It may leave before it has stored at all.
; run: (ptr null, i32 0) == 0
define i32 @may_not_store(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %done
body:
  store i32 %i, ptr %out
  %next = add i32 %i, 1
  br label %loop
done:
  ret i32 %i
}
