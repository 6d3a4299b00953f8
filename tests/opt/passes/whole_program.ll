; passes: simplify, whole-program

; Constants go in through arguments, round a recursion, and out through results.
define internal i32 @scale(i32 %n, i32 %factor) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %again
base:
  ret i32 %factor
again:
  %less = sub i32 %n, 1
  %inner = call i32 @scale(i32 %less, i32 %factor)
  %same = or i32 %inner, 1
  ret i32 %same
}

; has: ret i32 8
; run: (i32 4) == 8
define i32 @through_a_recursion(i32 %n) {
  %seven = call i32 @scale(i32 %n, i32 7)
  %result = add i32 %seven, 1
  ret i32 %result
}

; Its callers pass 8 and 24, and a pointer that is not null.
; lacks: icmp|sdiv|and
define internal i32 @ranges_and_bits(i32 %size, i32 %count, ptr %out) {
  %low = and i32 %size, 7
  %large = icmp sgt i32 %size, 100
  %absent = icmp eq ptr %out, null
  %odd = icmp ne i32 %low, 0
  %bad = or i1 %large, %absent
  %worse = or i1 %bad, %odd
  %third = sdiv i32 %count, 3
  %result = select i1 %worse, i32 -1, i32 %third
  ret i32 %result
}

; run: (i8 -1) == 88
define i32 @passes_ranges(i8 %byte) {
  %slot = alloca i32
  %count = zext i8 %byte to i32
  %a = call i32 @ranges_and_bits(i32 8, i32 %count, ptr %slot)
  %b = call i32 @ranges_and_bits(i32 24, i32 9, ptr @anything)
  %result = add i32 %a, %b
  ret i32 %result
}

; The only function that the hook is ever set to is the one that is called.
@hook = internal global ptr null

; has: ret i32 42
define internal i32 @twice(i32 %x) {
  %result = shl i32 %x, 1
  ret i32 %result
}

define internal void @install(ptr %function) {
  store ptr %function, ptr @hook
  ret void
}

; has: call i32 @twice
; run: () == 43
define i32 @through_a_hook() {
  call void @install(ptr @twice)
  %function = load ptr, ptr @hook
  %inner = call i32 %function(i32 21)
  %result = add i32 %inner, 1
  ret i32 %result
}

; Both possible callees are known, and so is what they are passed.
; lacks: %v
define internal i32 @left(i32 %x) {
  %result = add i32 %x, 1
  ret i32 %result
}

define internal i32 @right(i32 %x) {
  %result = add i32 %x, 2
  ret i32 %result
}

; lacks: icmp
; run: (i1 true) == 1
define i32 @one_of_two(i1 %which) {
  %function = select i1 %which, ptr @left, ptr @right
  %inner = call i32 %function(i32 5)
  %small = icmp ult i32 %inner, 8
  %result = zext i1 %small to i32
  ret i32 %result
}

; Each of these is called with 1 directly, and with 2 by a way that the facts cannot follow.
@anything = global ptr null
@table = internal constant [2 x ptr] [ ptr @in_a_table, ptr null ]
@other_name = internal alias i32 (i32), ptr @with_an_alias

define internal i32 @in_memory(i32 %x) { ret i32 %x }
define internal i32 @in_a_table(i32 %x) { ret i32 %x }
define internal i32 @as_a_number(i32 %x) { ret i32 %x }
define internal i32 @blurred(i32 %x) { ret i32 %x }
define internal i32 @handed_out(i32 %x) { ret i32 %x }
define internal i32 @returned(i32 %x) { ret i32 %x }
define internal i32 @among_varargs(i32 %x) { ret i32 %x }
define internal i32 @with_an_alias(i32 %x) { ret i32 %x }

define weak i32 @calls_with_two(ptr %function) {
  %result = call i32 %function(i32 2)
  ret i32 %result
}

define weak i32 @variadic(ptr %function, ...) {
  %result = call i32 %function(i32 2)
  ret i32 %result
}

define linkonce_odr ptr @gives_a_function() noinline { ret ptr @returned }

; run: (i64 0, i1 true) == 24
define i32 @ways_out(i64 %zero, i1 %yes) {
  %a1 = call i32 @in_memory(i32 1)
  store volatile ptr @in_memory, ptr @anything
  %a = load volatile ptr, ptr @anything
  %a2 = call i32 %a(i32 2)
  %b1 = call i32 @in_a_table(i32 1)
  %entry = getelementptr ptr, ptr @table, i64 %zero
  %b = load ptr, ptr %entry
  %b2 = call i32 %b(i32 2)
  %c1 = call i32 @as_a_number(i32 1)
  %number = add i64 %zero, ptrtoint (ptr @as_a_number to i64)
  %c = inttoptr i64 %number to ptr
  %c2 = call i32 %c(i32 2)
  %d1 = call i32 @blurred(i32 1)
  %d = select i1 %yes, ptr @blurred, ptr %a
  %d2 = call i32 %d(i32 2)
  %e1 = call i32 @handed_out(i32 1)
  %e2 = call i32 @calls_with_two(ptr @handed_out)
  %f1 = call i32 @returned(i32 1)
  %f = call ptr @gives_a_function()
  %f2 = call i32 %f(i32 2)
  %g1 = call i32 @among_varargs(i32 1)
  %g2 = call i32 (ptr, ...) @variadic(ptr @among_varargs)
  %h1 = call i32 @with_an_alias(i32 1)
  %h2 = call i32 @calls_with_two(ptr @other_name)
  %s1 = add i32 %a1, %a2
  %s2 = add i32 %s1, %b1
  %s3 = add i32 %s2, %b2
  %s4 = add i32 %s3, %c1
  %s5 = add i32 %s4, %c2
  %s6 = add i32 %s5, %d1
  %s7 = add i32 %s6, %d2
  %s8 = add i32 %s7, %e1
  %s9 = add i32 %s8, %e2
  %s10 = add i32 %s9, %f1
  %s11 = add i32 %s10, %f2
  %s12 = add i32 %s11, %g1
  %s13 = add i32 %s12, %g2
  %s14 = add i32 %s13, %h1
  %s15 = add i32 %s14, %h2
  ret i32 %s15
}

; Never called, but compared: it keeps only its identity.
; lacks: store
; has: trap
define internal void @sentinel() {
  store ptr null, ptr @anything
  ret void
}

; has: @sentinel
; run: (ptr null) == 0
define i32 @compares(ptr %function) {
  %same = icmp eq ptr %function, @sentinel
  %result = zext i1 %same to i32
  ret i32 %result
}

; The flag is only set by code that only runs once it is set.
@settings = internal global { i32, i32 } { i32 0, i32 5 }

; lacks: load|store
; run: () == 5
define i32 @fields_of_a_variable() {
  %flag = load i32, ptr @settings
  %is_set = icmp ne i32 %flag, 0
  %second = getelementptr i8, ptr @settings, i64 4
  br i1 %is_set, label %set, label %done
set:
  store i32 1, ptr @settings
  store i32 6, ptr %second
  br label %done
done:
  %result = load i32, ptr %second
  ret i32 %result
}

@overlapped = internal global i32 0
@set_elsewhere = internal externally_initialized global i32 0

; has: (?s)load.*load
; run: () == 1
define i32 @variables_that_are_not_followed() {
  store i16 257, ptr @overlapped
  %byte = load i8, ptr @overlapped
  %wide = zext i8 %byte to i32
  %other = load i32, ptr @set_elsewhere
  %result = add i32 %wide, %other
  ret i32 %result
}

; A parameter that is passed by value is a copy, and not the variable.
@original = internal global i64 3

define internal i64 @changes_its_copy(ptr byval(i64) %copy) noinline {
  store volatile i64 4, ptr %copy
  ret i64 0
}

; run: () == 3
define i64 @by_value() {
  call i64 @changes_its_copy(ptr byval(i64) @original)
  %result = load i64, ptr @original
  ret i64 %result
}

; The result is known, but the call must stay a tail call.
define internal i32 @counts_down(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %again
base:
  ret i32 3
again:
  %less = sub i32 %n, 1
  %inner = musttail call i32 @counts_down(i32 %less)
  ret i32 %inner
}

; run: (i32 2000000) == 3
define i32 @keeps_a_tail_call(i32 %n) {
  %result = call i32 @counts_down(i32 %n)
  ret i32 %result
}

; Anything may call it, but it only ever passes on its own status, which starts as zero.
; lacks: icmp ne
; run: (i32 3) == 0
define i32 @exported_and_never_fails(i32 %n) {
entry:
  %done = icmp slt i32 %n, 1
  br i1 %done, label %fine, label %again
again:
  %less = sub i32 %n, 1
  %status = call i32 @exported_and_never_fails(i32 %less)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %fail, label %fine
fail:
  %code = add i32 %status, 1
  ret i32 %code
fine:
  ret i32 0
}
