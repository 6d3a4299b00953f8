; An integer may be wider than a double's range and still within an fp128's.

@large = global fp128 0xL0000000000000000444B000000000000    ; 2**1100
@small = global fp128 0xL0000000000000000C44B000000000000    ; -2**1100

define i32 @main() {
  %large = load volatile fp128, ptr @large
  %small = load volatile fp128, ptr @small
  %most = call i1025 @llvm.fptoui.sat.i1025.f128(fp128 %large)
  %least = call i1025 @llvm.fptosi.sat.i1025.f128(fp128 %small)
  %sign = shl i1025 1, 1024
  %a = icmp eq i1025 %most, -1
  %b = icmp eq i1025 %least, %sign
  %both = and i1 %a, %b
  %status = select i1 %both, i32 0, i32 1
  ret i32 %status
}
