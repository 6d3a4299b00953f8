; passes: heap-slots, promote
@kept = global ptr null

declare noalias ptr @malloc(i64)
declare noalias ptr @calloc(i64, i64)
declare void @free(ptr)
declare noalias ptr @aligned_alloc(i64, i64) allockind("alloc,uninitialized,aligned") allocsize(1)

; lacks: call|alloca
; run: (i32 4) == 9
define i32 @boxed(i32 %x) {
  %box = call ptr @malloc(i64 8)
  %failed = icmp eq ptr %box, null
  br i1 %failed, label %fail, label %use
use:
  %second = getelementptr i32, ptr %box, i64 1
  store i32 %x, ptr %box
  store i32 5, ptr %second
  %a = load i32, ptr %box
  %b = load i32, ptr %second
  call void @free(ptr %box)
  %sum = add i32 %a, %b
  ret i32 %sum
fail:
  ret i32 -1
}

; Each trip starts with zeros again.
; lacks: @calloc|@free
; run: (i64 1) == 3
define i32 @zeroed_in_a_loop(i64 %index) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %counts = call ptr @calloc(i64 4, i64 4)
  %count = getelementptr i32, ptr %counts, i64 %index
  %old = load i32, ptr %count
  %new = add i32 %old, 1
  store i32 %new, ptr %count
  %total = add i32 %sum, %new
  call void @free(ptr %counts)
  %again = icmp ult i32 %total, 3
  %is_fresh = icmp eq i32 %old, 0
  %goes_on = and i1 %again, %is_fresh
  br i1 %goes_on, label %loop, label %done
done:
  %result = select i1 %is_fresh, i32 %total, i32 -1
  ret i32 %result
}

; has: @aligned_alloc\(i64 64
; lacks: @aligned_alloc\(i64 8
; run: () == 3
define i32 @by_its_kind() {
  %usual = call ptr @aligned_alloc(i64 8, i64 64)
  %strict = call ptr @aligned_alloc(i64 64, i64 64)
  store i32 1, ptr %usual
  store i32 2, ptr %strict, align 64
  %a = load i32, ptr %usual
  %b = load i32, ptr %strict
  call void @free(ptr %usual)
  call void @free(ptr %strict)
  %sum = add i32 %a, %b
  ret i32 %sum
}

; has: @malloc
; run: () == 7
define i32 @captured() {
  %box = call ptr @malloc(i64 4)
  store i32 7, ptr %box
  store ptr %box, ptr @kept
  %value = load i32, ptr %box
  ret i32 %value
}
