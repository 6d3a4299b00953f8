; The copy of an argument is as aligned as it asks to be, even where the stack is less so or is biased.
@value = global [4 x i64] [i64 1, i64 2, i64 3, i64 4], align 32

define i64 @first_plus_misalignment(ptr byval([4 x i64]) align 32 %copy) noinline {
  %first = load volatile i64, ptr %copy
  %address = ptrtoint ptr %copy to i64
  %misalignment = and i64 %address, 31
  %sum = add i64 %first, %misalignment
  ret i64 %sum
}

define i32 @main() {
  %sum = call i64 @first_plus_misalignment(ptr byval([4 x i64]) align 32 @value)
  %wrong = icmp ne i64 %sum, 1
  %status = zext i1 %wrong to i32
  ret i32 %status
}
