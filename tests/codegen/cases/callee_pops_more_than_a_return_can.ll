; A tailcc callee takes over 64 KB of arguments off the stack, and the caller's frame is where it was.
@big = global [9000 x i64] zeroinitializer

define tailcc i64 @last_of(ptr byval([9000 x i64]) %words) noinline {
  %address = getelementptr i64, ptr %words, i64 8999
  %word = load i64, ptr %address
  ret i64 %word
}

define i32 @main() {
  store i64 42, ptr getelementptr (i64, ptr @big, i64 8999)
  %word = call tailcc i64 @last_of(ptr byval([9000 x i64]) @big)
  %wrong = icmp ne i64 %word, 42
  %status = zext i1 %wrong to i32
  ret i32 %status
}
