; passes: dead-code

declare i1 @llvm.is.constant.i32(i32)
declare i32 @never_defined()

; lacks: never_defined
; run: (i32 5) == 5
define i32 @only_for_constants(i32 %x) {
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  br i1 %known, label %special, label %usual
special:
  %result = call i32 @never_defined()
  ret i32 %result
usual:
  ret i32 %x
}
