; Metadata that is not `distinct` is one node with any other of the same content, so both accesses are of "int".
@number = global i32 0
@address = global ptr @number

define i32 @overwritten(ptr %p, ptr %q) noinline {
  store i32 1, ptr %p, !tbaa !2
  store i32 0, ptr %q, !tbaa !4
  %value = load i32, ptr %p, !tbaa !2
  ret i32 %value
}

define i32 @main() {
  %same = load volatile ptr, ptr @address
  %status = call i32 @overwritten(ptr @number, ptr %same)
  ret i32 %status
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{!"\69nt", !0, i64 0}
!4 = !{!3, !3, i64 0}
