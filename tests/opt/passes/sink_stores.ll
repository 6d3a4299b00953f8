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

@hidden = global ptr null

; The store is to a slot whose life ends in the loop, and whose memory another then takes.
; run: (i64 1, i64 0) == 7
define i64 @outlives_a_slot(i64 %n, i64 %index) noinline {
entry:
  %first = alloca [2 x i64]
  %second = alloca [2 x i64]
  call void @llvm.lifetime.start.p0(i64 16, ptr %first)
  store volatile ptr %first, ptr @hidden
  %opaque = load volatile ptr, ptr @hidden
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %again ]
  store i64 %i, ptr %opaque
  call void @llvm.lifetime.end.p0(i64 16, ptr %first)
  call void @llvm.lifetime.start.p0(i64 16, ptr %second)
  %element = getelementptr i64, ptr %second, i64 %i
  store i64 7, ptr %element
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %again, label %done
again:
  call void @llvm.lifetime.end.p0(i64 16, ptr %second)
  call void @llvm.lifetime.start.p0(i64 16, ptr %first)
  br label %loop
done:
  %wanted = getelementptr i64, ptr %second, i64 %index
  %result = load i64, ptr %wanted
  ret i64 %result
}

declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
