; passes: vectorise

@bytes = global [40 x i8] c"\01\02\03\04\05\06\07\08\09\0A\0B\0C\0D\0E\0F\10\11\12\13\14\15\16\17\18\19\1A\1B\1C\1D\1E\1F\20\21\22\23\24\25\26\27\F0"
@zeros = global [80 x i8] zeroinitializer

; has: add <4 x i32>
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
; has: add <16 x i8>
; lacks: <4 x i32> %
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
