; passes: reassociate

; has: (?s)(%v\d+) = mul .*= add i32 (%v\d+, \1|\1, %v\d+)\n  ret
; run: (i32 3, i32 5, i32 7, i32 11) == 32
define i32 @the_product_joins_last(i32 %x, i32 %a, i32 %b, i32 %c) {
  %late = mul i32 %x, %x
  %one = add nsw i32 %late, %a
  %two = add nsw i32 %one, %b
  %all = add nsw i32 %two, %c
  ret i32 %all
}

; The first two terms overflow in the new order, and did not in the old.
; lacks: nsw
; run: (i32 -2147483647, i32 2147483647, i32 9) == 9
define i32 @promises_are_dropped(i32 %x, i32 %a, i32 %b) {
  %negated = sub i32 0, %x
  %late = mul i32 %negated, -1
  %one = add nsw i32 %late, %a
  %all = add nsw i32 %one, %b
  ret i32 %all
}

; has: xor i64 %v0, %v1
; run: (i64 12, i64 10, i64 3) == 17
define i64 @what_a_loop_does_not_change_comes_first(i64 %a, i64 %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%more, %loop]
  %one = xor i64 %i, %a
  %both = xor i64 %one, %b
  %more = add i64 %sum, %both
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

; lacks: add i32 %v1, %v2
; run: (i32 3, i32 5, i32 7) == 294
define i32 @a_shared_sum_stays(i32 %x, i32 %a, i32 %b) {
  %late = mul i32 %x, %x
  %shared = add i32 %late, %a
  %all = add i32 %shared, %b
  %both = mul i32 %shared, %all
  ret i32 %both
}
