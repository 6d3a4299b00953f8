; An undefined i1 is still 0 or 1, whatever its register held before.
define i64 @either(i64 %junk, i1 %skip, i1 %sure, ptr %p) noinline {
entry:
  br i1 %skip, label %join, label %test
test:
  %loaded = load volatile i64, ptr %p
  %equal = icmp eq i64 %loaded, %junk
  br label %join
join:
  %bit = phi i1 [undef, %entry], [%equal, %test]
  %any = select i1 %sure, i1 true, i1 %bit
  %result = zext i1 %any to i64
  ret i64 %result
}

define i32 @main() {
  %result = call i64 @either(i64 254, i1 true, i1 true, ptr null)
  %wrong = icmp ne i64 %result, 1
  %status = zext i1 %wrong to i32
  ret i32 %status
}
