; The smallest program. With no target triple, it compiles for any target.
;
; Output:
;   Hello from Lowtide

@greeting = private constant [19 x i8] c"Hello from Lowtide\00"

declare i32 @puts(ptr)

define i32 @main() {
  call i32 @puts(ptr @greeting)
  ret i32 0
}
