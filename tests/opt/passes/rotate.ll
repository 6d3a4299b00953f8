; passes: rotate

; The test and the body become one block, which is not entered if there are no trips to make.
; loop lacks: br label
; run: (i32 0) == 0
; run: (i32 1) == 1
; run: (i32 10) == 55
define i32 @fibonacci(i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %a = phi i32 [ 0, %entry ], [ %b, %body ]
  %b = phi i32 [ 1, %entry ], [ %sum, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %sum = add i32 %a, %b
  %next = add i32 %i, 1
  br label %test
done:
  ret i32 %a
}

; A loop with two ways in.
; run: (i1 true) == 31
; run: (i1 false) == 22
define i32 @irreducible(i1 %which) {
entry:
  br i1 %which, label %double, label %step
double:
  %x = phi i32 [ 1, %entry ], [ %stepped, %step ]
  %doubled = shl i32 %x, 1
  %large = icmp sgt i32 %doubled, 20
  br i1 %large, label %done, label %step
step:
  %y = phi i32 [ 1, %entry ], [ %doubled, %double ]
  %stepped = add i32 %y, 1
  br label %double
done:
  %offset = zext i1 %which to i32
  %result = add i32 %doubled, %offset
  ret i32 %result
}
