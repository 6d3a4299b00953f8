; Each update is made once where it acts and once where it does not, or where a NaN or a zero's sign decides.

@count = global i32 10
@real = global float 0.0

define i32 @main() {
  atomicrmw usub_cond ptr @count, i32 11 seq_cst
  atomicrmw usub_cond ptr @count, i32 3 seq_cst
  atomicrmw usub_sat ptr @count, i32 2 seq_cst
  %five = atomicrmw usub_sat ptr @count, i32 9 seq_cst
  %zero = load i32, ptr @count

  atomicrmw fminimum ptr @real, float -0.0 seq_cst
  %negative = atomicrmw fmaximum ptr @real, float 0x7FF8000000000000 seq_cst
  %nan = atomicrmw fmaximumnum ptr @real, float 2.0 seq_cst
  %two = atomicrmw fminimumnum ptr @real, float 0x7FF8000000000000 seq_cst
  %last = load float, ptr @real

  %bits = bitcast float %negative to i32
  %a = icmp ne i32 %five, 5
  %b = icmp ne i32 %zero, 0
  %c = icmp ne i32 %bits, -2147483648
  %d = fcmp ord float %nan, 0.0
  %e = fcmp une float %last, 2.0
  %ab = or i1 %a, %b
  %cd = or i1 %c, %d
  %abcd = or i1 %ab, %cd
  %wrong = or i1 %abcd, %e
  %status = zext i1 %wrong to i32
  ret i32 %status
}
