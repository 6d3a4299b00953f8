; Finding a thread's variable may take a call, which must come before any argument is in its register.
@own = thread_local global float 3.0

define float @combine(float inreg %a, float inreg %b, ptr %p) noinline {
  %c = load float, ptr %p
  %difference = fsub float %a, %b
  %sum = fadd float %difference, %c
  ret float %sum
}

define float @swapped(float %a, float %b) noinline {
  %result = call float @combine(float inreg %b, float inreg %a, ptr @own)
  ret float %result
}

define i32 @main() {
  %result = call float @swapped(float 1.0, float 5.0)
  %wrong = fcmp une float %result, 7.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
