; A bytecode interpreter, running a program that computes 20!.
;
; Output:
;   2432902008176640000

; 0 halt    1 push N    2 multiply under the top    3 decrement    4 loop to N unless zero    5 drop
@program = private constant [10 x i8] [i8 1, i8 1, i8 1, i8 20, i8 2, i8 3, i8 4, i8 4, i8 5, i8 0]
@format = private constant [5 x i8] c"%ld\0A\00"

declare i32 @printf(ptr, ...)

define i64 @interpret(ptr %code) {
entry:
  %stack = alloca [16 x i64]
  br label %dispatch
dispatch:
  %pc = phi ptr [ %code, %entry ], [ %after, %push ], [ %next, %multiply ], [ %next, %decrement ],
                [ %chosen, %loop ], [ %next, %drop ]
  %sp = phi ptr [ %stack, %entry ], [ %above, %push ], [ %sp, %multiply ], [ %sp, %decrement ],
                [ %sp, %loop ], [ %below, %drop ]
  %opcode = load i8, ptr %pc
  %next = getelementptr i8, ptr %pc, i64 1
  %after = getelementptr i8, ptr %pc, i64 2
  %above = getelementptr i64, ptr %sp, i64 1
  %below = getelementptr i64, ptr %sp, i64 -1
  switch i8 %opcode, label %halt [
    i8 1, label %push
    i8 2, label %multiply
    i8 3, label %decrement
    i8 4, label %loop
    i8 5, label %drop
  ]
push:
  %literal = load i8, ptr %next
  %value = sext i8 %literal to i64
  store i64 %value, ptr %above
  br label %dispatch
multiply:
  %factor = load i64, ptr %sp
  %so_far = load i64, ptr %below
  %product = mul i64 %so_far, %factor
  store i64 %product, ptr %below
  br label %dispatch
decrement:
  %old = load i64, ptr %sp
  %new = sub i64 %old, 1
  store i64 %new, ptr %sp
  br label %dispatch
loop:
  %counter = load i64, ptr %sp
  %is_zero = icmp eq i64 %counter, 0
  %distance = load i8, ptr %next
  %target = getelementptr i8, ptr %code, i8 %distance
  %chosen = select i1 %is_zero, ptr %after, ptr %target
  br label %dispatch
drop:
  br label %dispatch
halt:
  %result = load i64, ptr %sp
  ret i64 %result
}

define i32 @main() {
  %result = call i64 @interpret(ptr @program)
  call i32 (ptr, ...) @printf(ptr @format, i64 %result)
  ret i32 0
}
