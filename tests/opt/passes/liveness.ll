; passes: simplify, liveness

@calls = internal global i64 0
@seen = global i32 0

; The sum and the pointer only go round the recursion, and the count only round its variable.
; lacks: load|mul|@calls
; has: call void @walk\(i32 %\w+\)
define internal i32 @walk(i32 %n, i32 %sum, ptr %weight) {
  %old = load i64, ptr @calls
  %new = add i64 %old, 1
  store i64 %new, ptr @calls
  store i32 %n, ptr @seen
  %done = icmp ult i32 %n, 2
  br i1 %done, label %base, label %again
base:
  ret i32 %sum
again:
  %less = sub i32 %n, 1
  %factor = load i32, ptr %weight
  %more = mul i32 %sum, %factor
  %inner = call i32 @walk(i32 %less, i32 %more, ptr %weight)
  ret i32 %inner
}

; has: call void @walk\(i32 %\w+\)
; run: (i32 5) == 1
define i32 @ignores_the_result(i32 %n) {
  call i32 @walk(i32 %n, i32 1, ptr @seen)
  %result = load i32, ptr @seen
  ret i32 %result
}

define internal i32 @second_half(ptr byval([40 x i8]) %unused, { i32, i32 } %pair) noinline {
  %result = extractvalue { i32, i32 } %pair, 1
  ret i32 %result
}

; lacks: byval|mul
; run: (i32 6) == 6
define i32 @passes_half_a_pair(i32 %n) {
  %record = alloca [40 x i8]
  %square = mul i32 %n, %n
  %half = insertvalue { i32, i32 } undef, i32 %square, 0
  %pair = insertvalue { i32, i32 } %half, i32 %n, 1
  %result = call i32 @second_half(ptr byval([40 x i8]) %record, { i32, i32 } %pair)
  ret i32 %result
}

; These keep their signatures.
@pointer = global ptr @address_taken

define internal i32 @address_taken(i32 %unused, i32 %x) noinline { ret i32 %x }
define internal i32 @variadic(i32 %unused, i32 %x, ...) noinline { ret i32 %x }
define internal tailcc i32 @other_convention(i32 %unused, i32 %x) noinline { ret i32 %x }
define internal i32 @tail_callee(i32 %unused, i32 %x) noinline { ret i32 %x }

define internal i32 @tail_caller(i32 %unused, i32 %x) noinline {
  %result = musttail call i32 @tail_callee(i32 0, i32 %x)
  ret i32 %result
}

; has: @address_taken\(i32 71,
; has: @variadic\(i32 72,
; has: @other_convention\(i32 73,
; has: @tail_caller\(i32 74,
; run: (i32 6) == 6
define i32 @fixed_signatures(i32 %n) {
  %a = call i32 @address_taken(i32 71, i32 %n)
  %b = call i32 (i32, i32, ...) @variadic(i32 72, i32 %a)
  %c = call tailcc i32 @other_convention(i32 73, i32 %b)
  %function = load ptr, ptr @pointer
  %d = call i32 %function(i32 0, i32 %c)
  %e = call i32 @tail_caller(i32 74, i32 %d)
  ret i32 %e
}

@named_in_data = internal global i32 0
@holder = global ptr @named_in_data

; run: () == 8
define i32 @read_through_data() {
  store i32 8, ptr @named_in_data
  %address = load ptr, ptr @holder
  %result = load i32, ptr %address
  ret i32 %result
}
