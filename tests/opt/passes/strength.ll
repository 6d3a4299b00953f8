; passes: strength

@table = global [12 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12]
@row = global [8 x i32] zeroinitializer

; loop lacks: mul
; run: (i64 3, i64 4) == 22
define i32 @column(i64 %width, i64 %height) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %index = mul i64 %i, %width
  %element = getelementptr i32, ptr @table, i64 %index
  %value = load i32, ptr %element
  %total = add i32 %sum, %value
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %height
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; loop lacks: load
; run: (i64 7) == 127
define i32 @from_the_trip_before(i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %before = getelementptr i32, ptr @row, i64 %i
  %old = load i32, ptr %before
  %twice = add i32 %old, %old
  %new = add i32 %twice, 1
  %here = getelementptr i32, ptr @row, i64 %next
  store i32 %new, ptr %here
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

; has: (?s)phi.*load.*store
; run: (ptr getelementptr (i32, ptr @row, i64 3), i64 5) == 52
define i32 @unless_another_store_may_change_it(ptr %other, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %before = getelementptr i32, ptr @row, i64 %i
  %old = load i32, ptr %before
  %new = add i32 %old, 1
  %here = getelementptr i32, ptr @row, i64 %next
  store i32 %new, ptr %here
  store i32 50, ptr %other
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

; loop lacks: shufflevector
; run: (i32 3, i32 11) == 52
define i32 @vector_of_a_counter(i32 %first, i32 %end) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %loop ]
  %sums = phi <4 x i32> [ zeroinitializer, %entry ], [ %more, %loop ]
  %one = insertelement <4 x i32> poison, i32 %i, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %lanes = add <4 x i32> %all, <i32 0, i32 1, i32 2, i32 3>
  %more = add <4 x i32> %sums, %lanes
  %next = add i32 %i, 4
  %again = icmp ult i32 %next, %end
  br i1 %again, label %loop, label %done
done:
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %more)
  ret i32 %sum
}

declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)
