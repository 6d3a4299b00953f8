; passes: simplify, thread-jumps
@seen = global i32 0

; lacks: select
; run: (i32 3, i32 9) == 4
; run: (i32 9, i32 3) == -1
define i32 @payload_of_an_option(i32 %x, i32 %limit) {
  %is_some = icmp ult i32 %x, %limit
  %next = add i32 %x, 1
  %payload = select i1 %is_some, i32 %next, i32 0
  %is_none = icmp uge i32 %x, %limit
  br i1 %is_none, label %none, label %some
some:
  store i32 %payload, ptr @seen
  ret i32 %payload
none:
  ret i32 -1
}

; A user that the branch does not decide keeps its select.
; has: select
; run: (i32 3, i32 9) == 4
; run: (i32 9, i32 3) == 7
define i32 @after_the_merge(i32 %x, i32 %limit) {
  %is_some = icmp ult i32 %x, %limit
  %next = add i32 %x, 1
  %payload = select i1 %is_some, i32 %next, i32 7
  br i1 %is_some, label %some, label %done
some:
  store i32 %payload, ptr @seen
  br label %done
done:
  ret i32 %payload
}

; lacks: select
; run: (i32 5, i32 5) == 100
; run: (i32 4, i32 5) == 1
; run: (i32 6, i32 5) == 0
define i32 @tag_in_a_niche(i32 %x, i32 %y) {
  %same = icmp eq i32 %x, %y
  %below = icmp ult i32 %x, %y
  %byte = zext i1 %below to i32
  %tag = select i1 %same, i32 2, i32 %byte
  %goes_on = icmp eq i32 %tag, 2
  br i1 %goes_on, label %next_field, label %done
next_field:
  store i32 1, ptr @seen
  ret i32 100
done:
  ret i32 %tag
}

; lacks: zext|switch
; run: (i32 -4, i32 5) == 10
; run: (i32 5, i32 5) == 20
; run: (i32 6, i32 5) == 30
define i32 @three_way_match(i32 %x, i32 %y) {
  %greater = icmp sgt i32 %x, %y
  %less = icmp slt i32 %x, %y
  %plus = zext i1 %greater to i8
  %minus = zext i1 %less to i8
  %order = sub i8 %plus, %minus
  switch i8 %order, label %never [ i8 -1, label %left  i8 0, label %found  i8 1, label %right ]
left:
  ret i32 10
found:
  ret i32 20
right:
  ret i32 30
never:
  unreachable
}

; lacks: phi i1
; run: (i1 true, i32 1) == 10
; run: (i1 true, i32 7) == 20
; run: (i1 false, i32 1) == 20
; run: (i1 false, i32 7) == 10
define i32 @flag_from_two_comparisons(i1 %c, i32 %x) {
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr @seen
  %below = icmp ult i32 %x, 5
  br label %test
right:
  store i32 2, ptr @seen
  %above = icmp ugt i32 %x, 3
  br label %test
test:
  %flag = phi i1 [ %below, %left ], [ %above, %right ]
  br i1 %flag, label %yes, label %no
yes:
  ret i32 10
no:
  ret i32 20
}
