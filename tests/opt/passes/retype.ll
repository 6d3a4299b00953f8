; passes: promote, retype
@source = global double 2.5

; has: phi i1
; lacks: phi i8
; run: (i32 3, i32 9) == 1
; run: (i32 12, i32 9) == 0
; run: (i32 0, i32 9) == 0
define i32 @flag_in_a_byte(i32 %x, i32 %limit) {
entry:
  %flag = alloca i8
  store i8 0, ptr %flag
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %done, label %compare
compare:
  %below = icmp ult i32 %x, %limit
  %byte = zext i1 %below to i8
  store i8 %byte, ptr %flag
  br label %done
done:
  %loaded = load i8, ptr %flag
  %bit = trunc i8 %loaded to i1
  %result = zext i1 %bit to i32
  ret i32 %result
}

; has: phi i8
; run: (i1 true, i1 true) == 1
; run: (i1 false, i1 true) == 2
define i8 @three_values(i1 %c, i1 %d) {
entry:
  %byte = zext i1 %d to i8
  br i1 %c, label %other, label %done
other:
  br label %done
done:
  %tag = phi i8 [ 2, %entry ], [ %byte, %other ]
  ret i8 %tag
}

; has: phi double
; lacks: bitcast
; run: (i32 3) == 20
define i32 @float_in_a_word(i32 %n) {
entry:
  %first = load i64, ptr @source
  br label %loop
loop:
  %bits = phi i64 [ %first, %entry ], [ %doubled.bits, %loop ]
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %value = bitcast i64 %bits to double
  %doubled = fadd double %value, %value
  %doubled.bits = bitcast double %doubled to i64
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %n
  br i1 %again, label %loop, label %done
done:
  %result = fptosi double %doubled to i32
  ret i32 %result
}

; has: phi i1
; lacks: phi i8
; run: (i32 1, i32 1, i32 2) == 1
; run: (i32 1, i32 1, i32 0) == 0
; run: (i32 0, i32 1, i32 0) == 1
; run: (i32 2, i32 1, i32 9) == 0
define i32 @order_of_pairs(i32 %a, i32 %b, i32 %c) {
entry:
  %same = icmp eq i32 %a, %b
  %first = call i8 @llvm.scmp.i8.i32(i32 %a, i32 %b)
  br i1 %same, label %tie, label %done
tie:
  %second = call i8 @llvm.scmp.i8.i32(i32 %b, i32 %c)
  br label %done
done:
  %order = phi i8 [ %first, %entry ], [ %second, %tie ]
  %less = icmp slt i8 %order, 0
  %result = zext i1 %less to i32
  ret i32 %result
}

declare i8 @llvm.scmp.i8.i32(i32, i32)
