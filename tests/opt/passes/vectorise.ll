; passes: vectorise

@bytes = global [40 x i8] c"\01\02\03\04\05\06\07\08\09\0A\0B\0C\0D\0E\0F\10\11\12\13\14\15\16\17\18\19\1A\1B\1C\1D\1E\1F\20\21\22\23\24\25\26\27\F0"
@zeros = global [80 x i8] zeroinitializer

; has: add <\d+ x i32>
; run: (i64 1) == 1
; run: (i64 16) == 136
; run: (i64 40) == 1020
define i32 @sum(i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %element = getelementptr i8, ptr @bytes, i64 %i
  %byte = load i8, ptr %element
  %wide = zext i8 %byte to i32
  %total = add i32 %sum, %wide
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; In the second run each trip reads what the one before wrote.
; has: add <\d+ x i8>
; lacks: <\d+ x i32> %
; run: (ptr @zeros, ptr @bytes, i64 39) == 42
; run: (ptr getelementptr (i8, ptr @zeros, i64 1), ptr @zeros, i64 39) == 121
define i8 @map_at_the_width_of_a_byte(ptr %to, ptr %from, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i8, ptr %from, i64 %i
  %byte = load i8, ptr %source
  %wide = zext i8 %byte to i32
  %sum = add i32 %wide, 3
  %narrow = trunc i32 %sum to i8
  %destination = getelementptr i8, ptr %to, i64 %i
  store i8 %narrow, ptr %destination
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i8 %narrow
}

@words = global [32 x i64] zeroinitializer

; The limit lies among the elements, so the loop stops once it has overwritten it. The span of 2**61 would wrap to none.
; has: store <\d+ x i64>
; run: (ptr @words, i64 9, i64 2305843009213693952) == 10
; run: (ptr @words, i64 30, i64 21) == 21
define i64 @limit_that_the_loop_overwrites(ptr %words, i64 %place, i64 %first_limit) {
entry:
  %limit = getelementptr i64, ptr %words, i64 %place
  store i64 %first_limit, ptr %limit
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %element = getelementptr i64, ptr %words, i64 %i
  store i64 1, ptr %element
  %next = add i64 %i, 1
  %count = load i64, ptr %limit
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i64 %next
}

@letters = constant [36 x i8] c"abcdefghijklmnopqrstUvwxyzabcdefghI\00"

; has: or <\d+ x i1>
; run: (i64 20, i32 7) == 7
; run: (i64 32, i32 7) == -1
; run: (i64 35, i32 7) == -1
define i32 @flag(i64 %count, i32 %first) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %flag = phi i32 [ %first, %entry ], [ %kept, %loop ]
  %element = getelementptr i8, ptr @letters, i64 %i
  %letter = load i8, ptr %element
  %is_small = icmp sgt i8 %letter, 96
  %kept = select i1 %is_small, i32 %flag, i32 -1
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %kept
}

; The second loop's vectors are made from the first's result, which is no reason to refuse the first.
; has: (?s)(?=.*xor <\d+ x i8>).*add <\d+ x i8>
; run: (i64 33) == 86
define i8 @one_loop_after_another(i64 %count) {
entry:
  br label %first
first:
  %i = phi i64 [ 0, %entry ], [ %next_i, %first ]
  %parity = phi i8 [ 0, %entry ], [ %mixed, %first ]
  %source = getelementptr i8, ptr @bytes, i64 %i
  %byte = load i8, ptr %source
  %mixed = xor i8 %parity, %byte
  %next_i = add i64 %i, 1
  %more_i = icmp ult i64 %next_i, %count
  br i1 %more_i, label %first, label %second
second:
  %j = phi i64 [ 0, %first ], [ %next_j, %second ]
  %letter = getelementptr i8, ptr @letters, i64 %j
  %old = load i8, ptr %letter
  %new = add i8 %old, %mixed
  %destination = getelementptr i8, ptr @zeros, i64 %j
  store i8 %new, ptr %destination
  %next_j = add i64 %j, 1
  %more_j = icmp ult i64 %next_j, %count
  br i1 %more_j, label %second, label %done
done:
  %result = load i8, ptr getelementptr (i8, ptr @zeros, i64 20)
  ret i8 %result
}

@reversed = global [40 x i32] zeroinitializer

; The two ends of the test move towards each other.
; has: store <\d+ x i32>
; run: (i64 39) == 240
define i32 @reverse(i64 %last) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %up, %loop ]
  %j = phi i64 [ %last, %entry ], [ %down, %loop ]
  %source = getelementptr i8, ptr @bytes, i64 %j
  %byte = load i8, ptr %source
  %wide = zext i8 %byte to i32
  %destination = getelementptr i32, ptr @reversed, i64 %i
  store i32 %wide, ptr %destination
  %up = add i64 %i, 1
  %down = add i64 %j, -1
  %more = icmp slt i64 %up, %down
  br i1 %more, label %loop, label %done
done:
  %first = load i32, ptr @reversed
  %beyond = load i32, ptr getelementptr (i32, ptr @reversed, i64 20)
  %result = add i32 %first, %beyond
  ret i32 %result
}

@diagonal = global [64 x i8] zeroinitializer

; An address with a term in the counter, and another that only depends on it, does not fill a run of memory.
; lacks: memset
; run: (i64 8, i64 1) == 0
; run: (i64 8, i64 39) == 1
define i8 @fill_by_growing_steps(i64 %n, i64 %asked) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %square = mul i64 %next, %next
  %half = lshr i64 %square, 1
  %place = add i64 %i, %half
  %p = getelementptr i8, ptr @diagonal, i64 %place
  store i8 1, ptr %p
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  %q = getelementptr i8, ptr @diagonal, i64 %asked
  %found = load i8, ptr %q
  ret i8 %found
}

@lows = global [64 x i8] c"\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\9C\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64\64"

; The difference of -100 and 100 is positive in a byte, so this is no distance.
; has: <\d+ x i8>
; run: (ptr @lows, i64 32) == -6400
define i64 @sign_of_a_narrow_difference(ptr %bytes, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %p = getelementptr i8, ptr %bytes, i64 %i
  %q = getelementptr i8, ptr %p, i64 32
  %x = load i8, ptr %p
  %y = load i8, ptr %q
  %wide_x = sext i8 %x to i32
  %wide_y = sext i8 %y to i32
  %difference = sub i32 %wide_x, %wide_y
  %negated = sub i32 0, %difference
  %narrow = sub i8 %x, %y
  %is_negative = icmp slt i8 %narrow, 0
  %term = select i1 %is_negative, i32 %negated, i32 %difference
  %total = add i32 %sum, %term
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  %result = sext i32 %total to i64
  ret i64 %result
}

@width = global [80 x i32] zeroinitializer

; The width is loaded again on each trip. The second run changes it before the loop, and the third within it.
; has: memset
; run: (i32 32, i32 32, i64 4) == 32
; run: (i32 40, i32 32, i64 4) == 33
; run: (i32 32, i32 32, i64 -128) == 1
define i32 @limit_in_memory(i32 %before, i32 %after, i64 %offset) {
entry:
  store volatile i32 %before, ptr @width
  %first = load i32, ptr @width
  store volatile i32 %after, ptr @width
  %row = getelementptr i8, ptr @width, i64 %offset
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %width = phi i32 [ %first, %entry ], [ %again, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %index = add nsw i32 %width, %i
  %element = getelementptr i32, ptr %row, i32 %index
  store i32 0, ptr %element
  %again = load i32, ptr @width
  %eighths = lshr i32 %width, 3
  %extra = and i32 %eighths, 1
  %step = add i32 %extra, 1
  %total = add i32 %sum, %step
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %again
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}

; The counter's last value meets one that is loaded only after the loop.
; has: store <\d+ x i8>
; run: (i64 70) == 63
define i64 @counter_less_a_later_value(i64 %count) {
entry:
  %room = alloca [80 x i8]
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %element = getelementptr i8, ptr %room, i64 %i
  %byte = trunc i64 %i to i8
  store i8 %byte, ptr %element
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  %seventh = getelementptr i8, ptr %room, i64 7
  %later = load volatile i8, ptr %seventh
  %wide = zext i8 %later to i64
  %rest = sub i64 %next, %wide
  ret i64 %rest
}
