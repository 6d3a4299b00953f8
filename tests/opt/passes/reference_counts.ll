; passes: reference-counts

; An object is its count. Freeing it leaves a mark, which a later read would give away.
define linkonce_odr void @NRT_incref(ptr %object) noinline {
  %count = load i64, ptr %object
  %more = add i64 %count, 1
  store i64 %more, ptr %object
  ret void
}

define linkonce_odr void @NRT_decref(ptr %object) noinline {
  %count = load i64, ptr %object
  %fewer = sub i64 %count, 1
  %last = icmp eq i64 %fewer, 0
  %left = select i1 %last, i64 -1000, i64 %fewer
  store volatile i64 %left, ptr %object
  ret void
}

@first = global i64 1
@second = global i64 1
@third = global i64 1
@fourth = global i64 1
@fifth = global i64 1
@holder = global ptr @third

; lacks: NRT_
; run: (ptr @first, i64 5) == 1
define i64 @pairs_in_a_loop(ptr %object, i64 %n) {
entry:
  call void @NRT_incref(ptr %object)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %join ]
  call void @NRT_incref(ptr %object)
  %odd = trunc i64 %i to i1
  br i1 %odd, label %left, label %right
left:
  call void @NRT_decref(ptr %object)
  br label %join
right:
  call void @NRT_decref(ptr %object)
  br label %join
join:
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  call void @NRT_decref(ptr %object)
  %count = load i64, ptr %object
  ret i64 %count
}

; has: (?s)br i1.*NRT_incref
; lacks: NRT_decref
define void @kept_on_one_way_out(ptr %object, i1 %keep) {
entry:
  call void @NRT_incref(ptr %object)
  br i1 %keep, label %done, label %drop
drop:
  call void @NRT_decref(ptr %object)
  br label %done
done:
  ret void
}

; run: (i1 false) == 1
; run: (i1 true) == 2
define i64 @count_afterwards(i1 %keep) {
  call void @kept_on_one_way_out(ptr @second, i1 %keep) noinline
  %count = load i64, ptr @second
  ret i64 %count
}

define void @clear_holder() noinline {
  %held = load ptr, ptr @holder
  call void @NRT_decref(ptr %held)
  ret void
}

; has: (?s)NRT_incref.*clear_holder.*NRT_decref
; run: () == 1
define i64 @outlives_its_holder() {
  %object = load ptr, ptr @holder
  call void @NRT_incref(ptr %object)
  call void @clear_holder()
  %count = load i64, ptr %object
  call void @NRT_decref(ptr %object)
  ret i64 %count
}

; has: (?s)NRT_incref.*NRT_decref.*NRT_decref
; run: (i1 true) == 1
define i64 @released_by_another_name(i1 %same) {
  %other = select i1 %same, ptr @fourth, ptr @first
  call void @NRT_incref(ptr @fourth)
  call void @NRT_decref(ptr %other)
  %count = load i64, ptr @fourth
  call void @NRT_decref(ptr @fourth)
  ret i64 %count
}

declare i32 @getpid()

; lacks: NRT_
; run: (ptr @fifth) == 1
define i64 @argument_across_a_call(ptr %object) {
  call void @NRT_incref(ptr %object)
  call i32 @getpid()
  call void @NRT_decref(ptr %object)
  %count = load i64, ptr %object
  ret i64 %count
}
