; A tailcc callee takes its stack arguments away when it returns, but not when it throws.
@_ZTIi = external constant ptr
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)

define tailcc void @perhaps_throw(i1 %wanted, [12 x i64] %padding) noinline {
  br i1 %wanted, label %throw, label %stay
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
stay:
  ret void
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  invoke tailcc void @perhaps_throw(i1 false, [12 x i64] zeroinitializer) to label %again unwind label %early
again:
  invoke tailcc void @perhaps_throw(i1 true, [12 x i64] zeroinitializer) to label %missed unwind label %caught
early:
  landingpad { ptr, i32 } catch ptr null
  ret i32 1
missed:
  ret i32 2
caught:
  landingpad { ptr, i32 } catch ptr null
  ret i32 0
}
