; passes: form-switches

; The last test passes on another value, so it stays a branch.
; has: switch i8
; has: icmp eq i8 %\w+, 13
; lacks: icmp \w+ i8 %\w+, (32|9|10)\b
; run: (i8 32) == 1
; run: (i8 9) == 1
; run: (i8 10) == 1
; run: (i8 13) == 2
; run: (i8 65) == 0
define i32 @is_space(i8 %c) {
entry:
  %space = icmp eq i8 %c, 32
  br i1 %space, label %done, label %second
second:
  %not_tab = icmp ne i8 %c, 9
  br i1 %not_tab, label %third, label %done
third:
  %newline = icmp eq i8 %c, 10
  br i1 %newline, label %done, label %fourth
fourth:
  %return = icmp eq i8 %c, 13
  br i1 %return, label %done, label %no
no:
  br label %done
done:
  %result = phi i32 [ 1, %entry ], [ 1, %second ], [ 1, %third ], [ 2, %fourth ], [ 0, %no ]
  ret i32 %result
}
