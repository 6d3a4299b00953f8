; passes: inline

%pair = type { i64, i64 }

define internal i32 @magnitude(i32 %x) {
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %flip, label %keep
flip:
  %flipped = sub i32 0, %x
  ret i32 %flipped
keep:
  ret i32 %x
}

; lacks: call
; run: (i32 -3, i32 4) == 7
define i32 @two_calls_with_two_returns(i32 %x, i32 %y) {
  %a = call i32 @magnitude(i32 %x)
  %b = call i32 @magnitude(i32 %y)
  %sum = add i32 %a, %b
  ret i32 %sum
}

define internal void @scribble(ptr byval(%pair) align 8 %copy) alwaysinline {
  store i64 99, ptr %copy
  ret void
}

; lacks: @scribble
; run: () == 1
define i64 @by_value_is_still_a_copy() {
  %original = alloca %pair, align 8
  store i64 1, ptr %original
  call void @scribble(ptr byval(%pair) align 8 %original)
  %result = load i64, ptr %original
  ret i64 %result
}

define i32 @forbidden() noinline {
  ret i32 1
}

define weak i32 @replaceable() {
  ret i32 2
}

; has: call i32 @forbidden
; has: call i32 @replaceable
; run: () == 3
define i32 @calls_that_must_stay() {
  %a = call i32 @forbidden()
  %b = call i32 @replaceable()
  %sum = add i32 %a, %b
  ret i32 %sum
}

define internal i8 @use_a_page(i64 %size) alwaysinline {
  %page = alloca i8, i64 %size
  store volatile i8 1, ptr %page
  %one = load volatile i8, ptr %page
  ret i8 %one
}

; The callee's stack is given back on each trip, or this would take 400 MB of it.
; lacks: @use_a_page
; run: (i64 4096) == 100000
define i32 @dynamic_alloca_in_a_loop(i64 %size) {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %one = call i8 @use_a_page(i64 %size)
  %step = zext i8 %one to i32
  %next = add i32 %count, %step
  %more = icmp ult i32 %next, 100000
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}

@sink = global i32 0

define weak void @unknown(i32 %x) {
  ret void
}

; Too large to copy, unless the argument rules out its long arm.
define i32 @mostly_one_arm(i1 %long, i32 %x) {
  br i1 %long, label %calls, label %done
calls:
  call void @unknown(i32 1)
  call void @unknown(i32 2)
  call void @unknown(i32 3)
  call void @unknown(i32 4)
  call void @unknown(i32 5)
  call void @unknown(i32 6)
  call void @unknown(i32 7)
  br label %done
done:
  ret i32 %x
}

; has: (?s)^(?!.*call.*call).*call i32 @mostly_one_arm\(i1 %
; run: (i1 true) == 3
define i32 @what_an_argument_saves(i1 %long) {
  %first = call i32 @mostly_one_arm(i1 false, i32 3)
  %second = call i32 @mostly_one_arm(i1 %long, i32 %first)
  ret i32 %second
}

define internal i32 @by_mode(i32 %mode, i32 %x) alwaysinline {
  switch i32 %mode, label %join [
    i32 1, label %slow
    i32 2, label %never
  ]
slow:
  %y = call i32 @forbidden()
  br label %join
never:
  call void @llvm.trap()
  unreachable
join:
  %r = phi i32 [ %x, %0 ], [ %y, %slow ]
  ret i32 %r
}

; lacks: call
; run: (i32 5) == 5
define i32 @arms_that_an_argument_rules_out(i32 %x) {
  %r = call i32 @by_mode(i32 0, i32 %x)
  ret i32 %r
}

; has: @llvm.trap
; lacks: ret
define i32 @no_return_is_left(i32 %x) {
  %r = call i32 @by_mode(i32 2, i32 %x)
  %s = call i32 @by_mode(i32 1, i32 %r)
  ret i32 %s
}

define internal i32 @two_ways_in(i1 %way, i32 %n) alwaysinline {
  br i1 %way, label %first, label %second
first:
  %a = phi i32 [ %n, %0 ], [ %tripled, %second ]
  %more = add i32 %a, 1
  %small = icmp ult i32 %more, 20
  br i1 %small, label %second, label %done
second:
  %b = phi i32 [ %n, %0 ], [ %more, %first ]
  %tripled = mul i32 %b, 3
  %large = icmp ugt i32 %tripled, 99
  br i1 %large, label %done, label %first
done:
  %r = phi i32 [ %more, %first ], [ %tripled, %second ]
  ret i32 %r
}

; lacks: call
; run: (i32 1) == 62
define i32 @an_irreducible_loop_keeps_its_blocks(i32 %n) {
  %a = call i32 @two_ways_in(i1 true, i32 %n)
  %b = call i32 @two_ways_in(i1 false, i32 %n)
  %sum = add i32 %a, %b
  ret i32 %sum
}

declare void @llvm.trap()
