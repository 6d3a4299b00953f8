; passes: merge-bytes

@data = global [8 x i8] c"\01\02\03\04\05\06\07\08"
@room = global i64 0

; lacks: load i8
; has: bswap
; run: (ptr @data, i64 3) == 16909060
; run: (ptr @data, i64 2) == -1
define i32 @big_endian_with_a_check(ptr %p, i64 %last) {
entry:
  %p1 = getelementptr i8, ptr %p, i64 1
  %p2 = getelementptr i8, ptr %p, i64 2
  %p3 = getelementptr i8, ptr %p, i64 3
  %a = load i8, ptr %p
  %b = load i8, ptr %p1
  %c = load i8, ptr %p2
  %fits = icmp ugt i64 %last, 2
  br i1 %fits, label %rest, label %fail
rest:
  %d = load i8, ptr %p3
  %wa = zext i8 %a to i32
  %wb = zext i8 %b to i32
  %wc = zext i8 %c to i32
  %wd = zext i8 %d to i32
  %sa = shl i32 %wa, 24
  %sb = shl i32 %wb, 16
  %sc = shl i32 %wc, 8
  %ab = or i32 %sa, %sb
  %abc = or i32 %ab, %sc
  %all = or i32 %abc, %wd
  ret i32 %all
fail:
  ret i32 -1
}

; has: load i16
; run: (ptr @data) == 513
define i32 @little_endian(ptr %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %a = load i8, ptr %p
  %b = load i8, ptr %p1
  %wa = zext i8 %a to i32
  %wb = zext i8 %b to i32
  %sb = shl i32 %wb, 8
  %all = add i32 %sb, %wa
  ret i32 %all
}

; lacks: load i16
; run: (ptr @data, ptr @data) == 513
define i32 @store_between(ptr %p, ptr %q) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %a = load i8, ptr %p
  store i8 9, ptr %q
  %b = load i8, ptr %p1
  %wa = zext i8 %a to i32
  %wb = zext i8 %b to i32
  %sb = shl i32 %wb, 8
  %all = or i32 %sb, %wa
  ret i32 %all
}

; has: bswap.i32
; run: (i32 16909060) == 67305985
define i32 @swap(i32 %x) {
  %a = shl i32 %x, 24
  %b0 = and i32 %x, 65280
  %b = shl i32 %b0, 8
  %c0 = lshr i32 %x, 8
  %c = and i32 %c0, 65280
  %d = lshr i32 %x, 24
  %ab = or i32 %a, %b
  %abc = or i32 %ab, %c
  %all = or i32 %abc, %d
  ret i32 %all
}

; lacks: store i8
; run: (ptr @room, i32 16909060) == 2
define i8 @middle_bytes_stored_backwards(ptr %p, i32 %x) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %s1 = lshr i32 %x, 8
  %s2 = lshr i32 %x, 16
  %low = trunc i32 %s1 to i8
  %high = trunc i32 %s2 to i8
  store i8 %low, ptr %p1
  store i8 %high, ptr %p
  %first = load volatile i8, ptr %p
  ret i8 %first
}
