; passes: simplify, whole-program, use-effects, inline, infer-effects

@exported_constant = constant i32 4

define i32 @exported() { ret i32 1 }
define dso_local i32 @bound() { ret i32 2 }
define hidden i32 @unseen() { ret i32 3 }
define internal i32 @local() { ret i32 5 }

; The loader may take the first two from another library.
; has: call i32 @exported
; has: load i32, ptr @exported_constant
; lacks: @bound|@unseen|@local
; run: () == 15
define i32 @sum() {
  %a = call i32 @exported()
  %b = load i32, ptr @exported_constant
  %c = call i32 @bound()
  %d = call i32 @unseen()
  %e = call i32 @local()
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %abcd = add i32 %ab, %cd
  %result = add i32 %abcd, %e
  ret i32 %result
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"SemanticInterposition", i32 1}
