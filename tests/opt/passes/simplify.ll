; passes: simplify

@table = constant [3 x i32] [i32 10, i32 20, i32 30]
@replaceable = weak constant i32 4

; has: ret i32 0
; run: (i32 3, i32 4) == 0
define i32 @equal_values_are_one(i32 %x, i32 %y) {
  %a = mul i32 %x, %y
  %b = mul i32 %y, %x
  %difference = sub i32 %a, %b
  ret i32 %difference
}

; lacks: br |phi
; run: (i32 6) == 6
define i32 @decided_branch(i32 %x) {
  %same = icmp eq i32 %x, %x
  br i1 %same, label %yes, label %no
yes:
  br label %join
no:
  br label %join
join:
  %result = phi i32 [ %x, %yes ], [ 0, %no ]
  ret i32 %result
}

; has: ret i32 30
; run: () == 30
define i32 @load_of_a_constant() {
  %last = getelementptr i32, ptr @table, i64 2
  %value = load i32, ptr %last
  ret i32 %value
}

; has: load
; run: () == 4
define i32 @load_of_a_constant_that_the_linker_may_replace() {
  %value = load i32, ptr @replaceable
  ret i32 %value
}

; A division that may trap stays behind its test.
; run: (i32 7, i32 0) == -1
; run: (i32 7, i32 2) == 3
define i32 @guarded_division(i32 %x, i32 %y) {
entry:
  %zero = icmp eq i32 %y, 0
  br i1 %zero, label %join, label %divide
divide:
  %quotient = sdiv i32 %x, %y
  br label %join
join:
  %result = phi i32 [ -1, %entry ], [ %quotient, %divide ]
  ret i32 %result
}

; One sum may not wrap and the other may, so the node that they share may.
; lacks: nsw
; run: (i32 2147483647, i1 false) == -2147483648
define i32 @merging_drops_a_promise(i32 %x, i1 %which) {
  %promised = add nsw i32 %x, 1
  %wrapping = add i32 %x, 1
  %result = select i1 %which, i32 %promised, i32 %wrapping
  ret i32 %result
}

; run: (i32 -1) == 0
define i32 @two_shifts_pass_the_width(i32 %x) {
  %once = lshr i32 %x, 20
  %twice = lshr i32 %once, 20
  ret i32 %twice
}

; Cases that only lead where others do are joined to them, or to the default.
; lacks: switch
; run: (i32 2) == 0
; run: (i32 3) == 1
define i32 @cases_that_meet(i32 %x) {
entry:
  switch i32 %x, label %other [ i32 1, label %empty  i32 2, label %empty  i32 3, label %three ]
empty:
  br label %other
other:
  ret i32 0
three:
  ret i32 1
}

declare i32 @__gcc_personality_v0(...)
define weak void @may_throw() { ret void }

; lacks: invoke|landingpad
; run: () == 0
define i32 @nothing_to_clean_up() personality ptr @__gcc_personality_v0 {
  invoke void @may_throw() to label %done unwind label %pad
done:
  ret i32 0
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
}

@set_by_the_loader = externally_initialized constant i32 4

; has: load i32
; run: () == 4
define i32 @initial_value_may_change() {
  %value = load i32, ptr @set_by_the_loader
  ret i32 %value
}

; lacks: shl|lshr
; run: (i8 1, i8 2, i8 3) == 2
define i8 @field_of_a_packed_word(i8 %a, i8 %b, i8 %c) {
  %a16 = zext i8 %a to i16
  %b16 = zext i8 %b to i16
  %high = shl i16 %b16, 8
  %pair = or i16 %a16, %high
  %pair24 = zext i16 %pair to i24
  %c24 = zext i8 %c to i24
  %top = shl i24 %c24, 16
  %word = or i24 %pair24, %top
  %moved = lshr i24 %word, 8
  %field = trunc i24 %moved to i8
  ret i8 %field
}

; lacks: phi(.|\n)*phi
; run: (i1 true, i32 4) == 8
; run: (i1 false, i32 4) == 2
define i32 @equal_phis(i1 %c, i32 %x) {
entry:
  br i1 %c, label %other, label %done
other:
  br label %done
done:
  %a = phi i32 [ 1, %entry ], [ %x, %other ]
  %b = phi i32 [ 1, %entry ], [ %x, %other ]
  %sum = add i32 %a, %b
  ret i32 %sum
}

; lacks: freeze i8
; run: (i32 770) == 3
define i8 @frozen_field(i32 %word) {
  %moved = lshr i32 %word, 8
  %field = trunc i32 %moved to i8
  %frozen = freeze i8 %field
  ret i8 %frozen
}
