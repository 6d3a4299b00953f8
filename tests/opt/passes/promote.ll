; passes: promote

; lacks: alloca|load|store
; has: phi i32
; run: (i1 true) == 1
; run: (i1 false) == 2
define i32 @stored_on_two_paths(i1 %which) {
  %x = alloca i32
  store i32 1, ptr %x
  br i1 %which, label %done, label %change
change:
  store i32 2, ptr %x
  br label %done
done:
  %result = load i32, ptr %x
  ret i32 %result
}

; lacks: alloca|memcpy|memset
; run: (i32 5) == 5
define i64 @filled_and_copied_struct(i32 %n) {
  %from = alloca { i32, i64 }
  %to = alloca { i32, i64 }
  call void @llvm.memset.p0.i64(ptr %from, i8 0, i64 16, i1 false)
  store i32 %n, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 16, i1 false)
  %first = load i32, ptr %to
  %field = getelementptr { i32, i64 }, ptr %to, i64 0, i32 1
  %second = load i64, ptr %field
  %wide = sext i32 %first to i64
  %sum = add i64 %wide, %second
  ret i64 %sum
}

; lacks: alloca
; run: (float 1.0) == 1065353216
define i32 @union(float %x) {
  %cell = alloca float
  store float %x, ptr %cell
  %bits = load i32, ptr %cell
  ret i32 %bits
}

; The middle two bytes, so that the answer is the same in either byte order.
; lacks: alloca
; run: (i32 -1) == -16776961
define i32 @partly_overwritten(i32 %n) {
  %cell = alloca i32
  store i32 %n, ptr %cell
  %middle = getelementptr i8, ptr %cell, i64 1
  store i16 0, ptr %middle, align 1
  %result = load i32, ptr %cell
  ret i32 %result
}

; lacks: alloca
; run: (i32 9) == 9
define i32 @reached_through_another_slot(i32 %n) {
  %x = alloca i32
  %pointer = alloca ptr
  store ptr %x, ptr %pointer
  %address = load ptr, ptr %pointer
  store i32 %n, ptr %address
  %result = load i32, ptr %x
  ret i32 %result
}

; has: alloca
; run: () == 7
define i32 @escapes() {
  %x = alloca i32
  store i32 1, ptr %x
  call void @set_to_seven(ptr %x)
  %result = load i32, ptr %x
  ret i32 %result
}

; has: store volatile
; run: () == 3
define i32 @is_volatile() {
  %x = alloca i32
  store volatile i32 3, ptr %x
  %result = load i32, ptr %x
  ret i32 %result
}

define void @set_to_seven(ptr %p) {
  store i32 7, ptr %p
  ret void
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

@limit = global i32 9

; lacks: alloca
; run: (i32 4) == 9
; run: (i32 12) == 12
define i32 @choice_of_addresses(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %small = icmp slt i32 %x, 9
  %chosen = select i1 %small, ptr @limit, ptr %slot
  %result = load i32, ptr %chosen
  ret i32 %result
}

; lacks: alloca
; run: (i64 0, i32 -1, i1 true) == 0
define i32 @poison_stays_in_its_field(i64 %whole, i32 %x, i1 %changes) noinline {
  %pair = alloca i64
  %second = getelementptr i8, ptr %pair, i64 4
  store i64 %whole, ptr %pair
  br i1 %changes, label %change, label %done
change:
  %poison = add nuw i32 %x, 1
  store i32 %poison, ptr %pair
  br label %done
done:
  %result = load i32, ptr %second
  ret i32 %result
}

; lacks: alloca
; run: (i32 -1, i32 6, i1 true) == 6
define i32 @a_field_replaces_poison(i32 %x, i32 %field, i1 %changes) noinline {
  %pair = alloca i64
  %second = getelementptr i8, ptr %pair, i64 4
  %poison = add nuw i32 %x, 1
  %whole = zext i32 %poison to i64
  store i64 %whole, ptr %pair
  br i1 %changes, label %change, label %done
change:
  store i32 %field, ptr %second
  br label %done
done:
  %result = load i32, ptr %second
  ret i32 %result
}

; lacks: undef
; run: () == 0
define i32 @vector_that_is_never_set() {
  %x = alloca <4 x i32>
  %whole = load <4 x i32>, ptr %x
  %first = extractelement <4 x i32> %whole, i32 0
  %again = load i32, ptr %x
  %difference = sub i32 %first, %again
  ret i32 %difference
}

@four_equal_bytes = global [4 x i8] c"\07\07\07\07"

; Rust's `Result<[u8; 4], _>` is a tag and then the bytes, and is passed as one integer.
; lacks: load i8|load i16
; run: (ptr @four_equal_bytes) == 117901063
define i32 @a_copy_into_a_word_stays_whole(ptr %p) {
  %result = alloca [5 x i8]
  %bytes = getelementptr i8, ptr %result, i64 1
  store i8 0, ptr %result
  call void @llvm.memcpy.p0.p0.i64(ptr %bytes, ptr %p, i64 4, i1 false)
  %whole = load i40, ptr %result, align 1
  %is_empty = icmp eq i40 %whole, 0
  %payload = load i32, ptr %bytes, align 1
  %answer = select i1 %is_empty, i32 -1, i32 %payload
  ret i32 %answer
}

@primes = private constant [4 x i32] [i32 2, i32 3, i32 5, i32 7], align 4

; lacks: alloca|memcpy
; run: (i64 2) == 5
define i32 @a_copy_of_a_constant_is_only_read(i64 %i) {
  %table = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %table, ptr @primes, i64 16, i1 false)
  %at = getelementptr i32, ptr %table, i64 %i
  %prime = load i32, ptr %at
  ret i32 %prime
}

; run: (i64 2, i64 2) == 11
; run: (i64 2, i64 1) == 5
define i32 @a_copy_of_a_constant_is_changed(i64 %i, i64 %j) {
  %table = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %table, ptr @primes, i64 16, i1 false)
  %changed = getelementptr i32, ptr %table, i64 %j
  store i32 11, ptr %changed
  %at = getelementptr i32, ptr %table, i64 %i
  %prime = load i32, ptr %at
  ret i32 %prime
}

; has: alloca
; run: (i64 2) == 5
define i32 @a_copy_is_better_aligned_than_its_constant(i64 %i) {
  %table = alloca [4 x i32], align 16
  call void @llvm.memcpy.p0.p0.i64(ptr %table, ptr @primes, i64 16, i1 false)
  %at = getelementptr i32, ptr %table, i64 %i
  %prime = load i32, ptr %at, align 8
  ret i32 %prime
}
