; The address of a load that sinks has been copied, and a phi takes the copy on two edges.

define ptr @f(ptr %p, i32 %k) {
entry:
  switch i32 %k, label %join [i32 1, label %reads  i32 2, label %other]
other:
  %again = getelementptr i8, ptr %p, i64 8
  store volatile i32 0, ptr %again
  br label %join
reads:
  %next = getelementptr i8, ptr %p, i64 8
  %x = load i32, ptr %next
  %first = load i32, ptr %p
  %is_set = icmp ne i32 %first, 0
  br i1 %is_set, label %uses, label %join
uses:
  store volatile i32 %x, ptr %p
  %is_one = icmp eq i32 %x, 1
  br i1 %is_one, label %more, label %join
more:
  store volatile i32 7, ptr %p
  br label %join
join:
  %result = phi ptr [%p, %entry], [%p, %other], [%p, %reads], [%next, %uses], [%next, %more]
  ret ptr %result
}

@words = global [4 x i32] [i32 5, i32 0, i32 1, i32 0]

define i32 @main() {
  %result = call ptr @f(ptr @words, i32 1) noinline
  %is_wrong = icmp ne ptr %result, getelementptr (i8, ptr @words, i64 8)
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
