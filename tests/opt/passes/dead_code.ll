; passes: dead-code

declare i32 @never_defined()

; lacks: never_defined
; run: (i32 5) == 5
define i32 @ruled_out(i32 %x) {
  %known = icmp eq i32 4, 8
  br i1 %known, label %special, label %usual
special:
  %result = call i32 @never_defined()
  ret i32 %result
usual:
  ret i32 %x
}
