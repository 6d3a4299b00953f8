; passes: widen

@squares = constant [5 x i32] [i32 0, i32 1, i32 4, i32 9, i32 16]

; has: add nsw i64
; run: (i32 -2, i32 3) == 30
define i32 @counter_that_indexes(i32 %from, i32 %to) {
entry:
  %middle = getelementptr i32, ptr @squares, i64 2
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %index = sext i32 %i to i64
  %element = getelementptr i32, ptr %middle, i64 %index
  %value = load i32, ptr %element
  %total = add i32 %sum, %value
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %to
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; run: (i32 2147483646) == -2147483647
define i64 @counter_that_may_wrap(i32 %from) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %trips = phi i32 [ 4, %entry ], [ %left, %loop ]
  %wide = sext i32 %i to i64
  %next = add i32 %i, 1
  %left = sub i32 %trips, 1
  %more = icmp ne i32 %left, 0
  br i1 %more, label %loop, label %done
done:
  ret i64 %wide
}
