; passes: checks

@numbers = constant [8 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8]

; lacks: -1 ?$|ret i64 -1
; run: (i64 2, i64 3, i64 4) == 2
; run: (i64 3, i64 3, i64 4) == 0
define i64 @by_two_relations(i64 %i, i64 %n, i64 %length) {
entry:
  %below = icmp ult i64 %i, %n
  %within = icmp ule i64 %n, %length
  %both = and i1 %below, %within
  br i1 %both, label %check, label %none
check:
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %fine, label %fail, !prof !0
fine:
  ret i64 %i
fail:
  ret i64 -1
none:
  ret i64 0
}

; lacks: ret i64 -1
; run: (i64 5, i64 8) == 15
define i64 @counting_down(i64 %start, i64 %length) {
entry:
  %below = icmp ult i64 %start, %length
  %some = icmp ne i64 %start, 0
  %both = and i1 %below, %some
  br i1 %both, label %loop, label %none
loop:
  %j = phi i64 [ %start, %entry ], [ %before, %fine ]
  %sum = phi i64 [ 0, %entry ], [ %total, %fine ]
  %before = add i64 %j, -1
  %total = add i64 %sum, %j
  %fits = icmp ult i64 %before, %length
  br i1 %fits, label %fine, label %fail, !prof !0
fine:
  %more = icmp ne i64 %before, 0
  br i1 %more, label %loop, label %done
fail:
  ret i64 -1
done:
  ret i64 %total
none:
  ret i64 0
}

; has: ret i64 -1
; run: (i8 -3, i8 9) == -1
; run: (i8 3, i8 9) == 1
define i64 @sum_that_may_wrap(i8 %i, i8 %length) {
entry:
  %end = add i8 %i, 4
  %room = icmp ule i8 %end, %length
  br i1 %room, label %check, label %none
check:
  %fits = icmp ult i8 %i, %length
  br i1 %fits, label %fine, label %fail, !prof !0
fine:
  ret i64 1
fail:
  ret i64 -1
none:
  ret i64 0
}

; lacks: ret i64 -1
; run: (i8 3, i8 9) == 1
define i64 @sum_with_a_range(i8 range(i8 0, -128) %i, i8 %length) {
entry:
  %end = add i8 %i, 4
  %room = icmp ule i8 %end, %length
  br i1 %room, label %check, label %none
check:
  %fits = icmp ult i8 %i, %length
  br i1 %fits, label %fine, label %fail, !prof !0
fine:
  ret i64 1
fail:
  ret i64 -1
none:
  ret i64 0
}

; lacks: select
; run: (i64 4) == 10
define i64 @index_beside_a_count(i64 %n) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %done
loop:
  %left = phi i64 [ %n, %entry ], [ %fewer, %loop ]
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %negative = icmp slt i64 %i, 0
  %from_end = add i64 %i, 8
  %index = select i1 %negative, i64 %from_end, i64 %i
  %address = getelementptr i64, ptr @numbers, i64 %index
  %number = load i64, ptr %address
  %total = add i64 %sum, %number
  %next = add i64 %i, 1
  %fewer = add nsw i64 %left, -1
  %more = icmp sgt i64 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  %result = phi i64 [ 0, %entry ], [ %total, %loop ]
  ret i64 %result
}

; has: select
; run: (i64 200) == 72
define i64 @index_that_wraps(i64 %n) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %done
loop:
  %left = phi i64 [ %n, %entry ], [ %fewer, %loop ]
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %count = phi i64 [ 0, %entry ], [ %total, %loop ]
  %negative = icmp slt i8 %i, 0
  %one_more = add i64 %count, 1
  %total = select i1 %negative, i64 %one_more, i64 %count
  %next = add i8 %i, 1
  %fewer = add nsw i64 %left, -1
  %more = icmp sgt i64 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  %result = phi i64 [ 0, %entry ], [ %total, %loop ]
  ret i64 %result
}

; lacks: select|phi i1
; loop lacks: icmp(.|\n)*icmp
; run: (i8 -6, i8 -1) == 6
; run: (i8 7, i8 3) == 0
define i64 @inclusive_range(i8 %first, i8 %last) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %first, %entry ], [ %next, %body ]
  %spent = phi i1 [ false, %entry ], [ %now_spent, %body ]
  %count = phi i64 [ 0, %entry ], [ %total, %body ]
  %some = icmp ule i8 %i, %last
  br i1 %some, label %body, label %done
body:
  %total = add i64 %count, 1
  %before_last = icmp ult i8 %i, %last
  %stepped = add nuw i8 %i, 1
  %next = select i1 %before_last, i8 %stepped, i8 %i
  %now_spent = select i1 %before_last, i1 %spent, i1 true
  br i1 %now_spent, label %done, label %loop
done:
  %result = phi i64 [ %count, %loop ], [ %total, %body ]
  ret i64 %result
}

; loop lacks: null
; run: (ptr @numbers, i64 3) == 6
; run: (ptr null, i64 3) == 0
define i64 @null_only_at_first(ptr %start, i64 %n) {
entry:
  %end = getelementptr i64, ptr %start, i64 %n
  br label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %body ]
  %sum = phi i64 [ 0, %entry ], [ %total, %body ]
  %some = icmp ne ptr %p, null
  br i1 %some, label %body, label %done
body:
  %number = load i64, ptr %p
  %total = add i64 %sum, %number
  %next = getelementptr i64, ptr %p, i64 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %loop, label %done
done:
  %result = phi i64 [ %sum, %loop ], [ %total, %body ]
  ret i64 %result
}

; lacks: getelementptr|null
; run: (ptr @numbers, i64 2) == 1
define i64 @element_is_not_null(ptr nonnull %start, i64 %i) {
entry:
  %element = getelementptr inbounds i64, ptr %start, i64 %i
  %some = icmp ne ptr %element, null
  br i1 %some, label %yes, label %no
yes:
  ret i64 1
no:
  ret i64 0
}

; lacks: (?s)urem.*urem
; run: (i64 13, i64 7) == 0
; run: (i64 12, i64 7) == 6
; run: (i64 12, i64 0) == -1
define i64 @next_in_a_ring(i64 %i, i64 %length) {
entry:
  %empty = icmp eq i64 %length, 0
  br i1 %empty, label %fail, label %fine
fine:
  %place = urem i64 %i, %length
  %after = add i64 %place, 1
  %next = urem i64 %after, %length
  ret i64 %next
fail:
  ret i64 -1
}

!0 = !{!"branch_weights", i32 2000, i32 1}
