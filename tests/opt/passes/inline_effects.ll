; passes: inline, infer-effects, use-effects

define internal void @waits(i32 %n) alwaysinline {
entry:
  br label %again
again:
  %x = phi i32 [ %n, %entry ], [ %y, %again ]
  %y = mul i32 %x, %x
  %done = icmp eq i32 %y, 1
  br i1 %done, label %out, label %again
out:
  ret void
}

; A loop that need not end is no more bound to once it has been inlined.
; has: mul
; run: (i32 3) == 0
define i32 @promises_progress(i32 %n) mustprogress {
  call void @waits(i32 %n)
  ret i32 0
}

define internal void @squares(i32 %n) alwaysinline mustprogress {
entry:
  br label %again
again:
  %x = phi i32 [ %n, %entry ], [ %y, %again ]
  %y = mul i32 %x, %x
  %done = icmp eq i32 %y, 1
  br i1 %done, label %out, label %again
out:
  ret void
}

; lacks: mul
; run: (i32 3) == 0
define i32 @both_promise_progress(i32 %n) mustprogress {
  call void @squares(i32 %n)
  ret i32 0
}
