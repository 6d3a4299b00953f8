; An atomic access that is not aligned to its size goes to the library: the processor's own would fault.

@bytes = global [64 x i8] zeroinitializer, align 64

define i32 @main() {
  %wide = getelementptr i8, ptr @bytes, i64 8
  store atomic i128 5, ptr %wide seq_cst, align 8
  %swapped = cmpxchg ptr %wide, i128 5, i128 -7 seq_cst seq_cst, align 8
  %refused = cmpxchg ptr %wide, i128 5, i128 9 seq_cst seq_cst, align 8
  %loaded = load atomic i128, ptr %wide acquire, align 8
  %did_swap = extractvalue { i128, i1 } %swapped, 1
  %found = extractvalue { i128, i1 } %refused, 0
  %a = icmp eq i128 %found, -7
  %b = icmp eq i128 %loaded, -7

  %narrow = getelementptr i8, ptr @bytes, i64 31
  store atomic i16 300, ptr %narrow release, align 1
  %old = atomicrmw add ptr %narrow, i16 12 seq_cst, align 1
  %new = load atomic i16, ptr %narrow seq_cst, align 1
  %c = icmp eq i16 %old, 300
  %d = icmp eq i16 %new, 312

  %real = getelementptr i8, ptr @bytes, i64 44
  %zero = atomicrmw fadd ptr %real, double 1.5 seq_cst, align 4
  %sum = load atomic double, ptr %real seq_cst, align 4
  %e = fcmp oeq double %sum, 1.5

  %ab = and i1 %a, %b
  %cd = and i1 %c, %d
  %abcd = and i1 %ab, %cd
  %rest = and i1 %e, %did_swap
  %all = and i1 %abcd, %rest
  %status = select i1 %all, i32 0, i32 1
  ret i32 %status
}
