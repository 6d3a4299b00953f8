; passes: merge-blocks

declare void @exit(i32) noreturn
@seen = global i32 0

; has: (?s)^(?!.*@exit\(i32 7.*@exit\(i32 7)
; has: @exit\(i32 8
; run: (i32 5) == 5
define i32 @one_way_to_fail(i32 %x) {
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %first, label %second_test
second_test:
  %large = icmp sgt i32 %x, 100
  br i1 %large, label %second, label %third_test
third_test:
  %unlucky = icmp eq i32 %x, 13
  br i1 %unlucky, label %third, label %done
first:
  call void @exit(i32 7)
  unreachable
second:
  call void @exit(i32 7)
  unreachable
third:
  call void @exit(i32 8)
  unreachable
done:
  ret i32 %x
}

; All three store the same, but the last passes on another value.
; has: (?s)^(?!.*store.*store.*store).*store.*store
; run: (i32 0) == 10
; run: (i32 1) == 10
; run: (i32 2) == 20
define i32 @what_is_passed_on_counts(i32 %x) {
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %first, label %second_test
second_test:
  %one = icmp eq i32 %x, 1
  br i1 %one, label %second, label %third
first:
  store i32 1, ptr @seen
  br label %done
second:
  store i32 1, ptr @seen
  br label %done
third:
  store i32 1, ptr @seen
  br label %done
done:
  %result = phi i32 [ 10, %first ], [ 10, %second ], [ 20, %third ]
  ret i32 %result
}
