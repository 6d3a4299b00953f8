; The callee has no effects, but once lowered it writes its result through a hidden pointer.
define [12 x i64] @make(i64 %x) noinline {
  %result = insertvalue [12 x i64] zeroinitializer, i64 %x, 11
  ret [12 x i64] %result
}

define i32 @main() {
  %made = call [12 x i64] @make(i64 42)
  %last = extractvalue [12 x i64] %made, 11
  %wrong = icmp ne i64 %last, 42
  %status = zext i1 %wrong to i32
  ret i32 %status
}
