; passes: thread-jumps

@log = global i32 0

; lacks: ret i32 -1|icmp slt i32 %\w+, 20
; run: (i32 5) == 1
; run: (i32 15) == 0
define i32 @implied_by_an_earlier_test(i32 %x) {
  %small = icmp slt i32 %x, 10
  br i1 %small, label %again, label %large
again:
  %modest = icmp slt i32 %x, 20
  br i1 %modest, label %yes, label %never
yes:
  ret i32 1
never:
  ret i32 -1
large:
  ret i32 0
}

; run: (i32 5) == 1
; run: (i32 -5) == 2
define i32 @signed_says_nothing_of_unsigned(i32 %x) {
  %small = icmp slt i32 %x, 10
  br i1 %small, label %again, label %large
again:
  %modest = icmp ult i32 %x, 20
  br i1 %modest, label %yes, label %negative
yes:
  ret i32 1
negative:
  ret i32 2
large:
  ret i32 0
}

; The block with the flag is copied, and the value that it loads is still right after it.
; lacks: icmp
; run: (i1 true) == 11
; run: (i1 false) == -2
define i32 @flag_set_on_each_path(i1 %which) {
  br i1 %which, label %left, label %right
left:
  store i32 1, ptr @log
  br label %join
right:
  store i32 2, ptr @log
  br label %join
join:
  %flag = phi i32 [ 1, %left ], [ 0, %right ]
  %logged = load i32, ptr @log
  %set = icmp ne i32 %flag, 0
  br i1 %set, label %add, label %negate
add:
  %sum = add i32 %logged, 10
  ret i32 %sum
negate:
  %negated = sub i32 0, %logged
  ret i32 %negated
}
