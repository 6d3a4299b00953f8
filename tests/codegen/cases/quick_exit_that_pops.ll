; The quick path needs no frame of its own, yet it must still take the stack arguments away.
declare i32 @getpid()

define tailcc i32 @same(i32 %x) noinline {
  ret i32 %x
}

define tailcc i32 @choose(i32 %x, [12 x i64] %unread) noinline {
  %quick = icmp eq i32 %x, 0
  br i1 %quick, label %jump, label %slow
jump:
  %result = musttail call tailcc i32 @same(i32 %x)
  ret i32 %result
slow:
  call i32 @getpid()
  ret i32 1
}

define i32 @main() {
  %status = call tailcc i32 @choose(i32 0, [12 x i64] zeroinitializer)
  ret i32 %status
}
