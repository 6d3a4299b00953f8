; A target that has an instruction for the C library's `round` must not use it for this one.
define internal double @round(double %x) noinline memory(none) {
  %other = fadd double %x, 10.0
  ret double %other
}

define i32 @main() {
  %result = call double @round(double 1.0) memory(none)
  %wrong = fcmp une double %result, 11.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
