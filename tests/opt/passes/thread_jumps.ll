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

@word = global i32 3

; Neither test alone settles the third.
; lacks: 99
; run: (i32 4) == 1
define i32 @two_facts_together(i32 %x) {
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %out, label %second
second:
  %large = icmp sgt i32 %x, 9
  br i1 %large, label %out, label %third
third:
  %inside = icmp ult i32 %x, 10
  br i1 %inside, label %in, label %never
in:
  ret i32 1
never:
  ret i32 99
out:
  ret i32 0
}

; has: (?s)^(?!.*switch.*switch)
; run: (i32 3) == 20
; run: (i32 7) == 0
define i32 @one_switch_after_another(i32 %x) {
  switch i32 %x, label %other [ i32 1, label %one  i32 2, label %few  i32 3, label %few ]
one:
  store i32 1, ptr @word
  br label %again
few:
  store i32 2, ptr @word
  br label %again
other:
  store i32 3, ptr @word
  br label %again
again:
  switch i32 %x, label %zero [ i32 1, label %ten  i32 2, label %twenty  i32 3, label %twenty ]
ten:
  ret i32 10
twenty:
  ret i32 20
zero:
  ret i32 0
}

; lacks: icmp
; run: (ptr @word) == 5
define i32 @not_null_once_used(ptr %p) {
  store i32 5, ptr %p
  %null = icmp eq ptr %p, null
  br i1 %null, label %no, label %yes
no:
  ret i32 0
yes:
  ret i32 5
}

; has: icmp
define i32 @where_null_is_an_address(ptr %p) null_pointer_is_valid {
  store i32 5, ptr %p
  %null = icmp eq ptr %p, null
  br i1 %null, label %no, label %yes
no:
  ret i32 0
yes:
  ret i32 5
}

@first_sight = global i32 0

; The shift is poison on the threaded way in. Both uses must still see the same value for it.
; run: (i32 0) == 0
; run: (i32 3) == 0
define i32 @frozen_once(i32 %x) {
entry:
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %join, label %other
other:
  store i32 1, ptr @log
  br label %join
join:
  %count = phi i32 [ 40, %entry ], [ %x, %other ]
  %shifted = shl i32 1, %count
  %frozen = freeze i32 %shifted
  store volatile i32 %frozen, ptr @first_sight
  br i1 %is_zero, label %left, label %right
left:
  store volatile i32 2, ptr @log
  br label %end
right:
  store i32 3, ptr @log
  br label %end
end:
  %seen = load volatile i32, ptr @first_sight
  %difference = sub i32 %seen, %frozen
  ret i32 %difference
}
