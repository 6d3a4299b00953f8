; A little of everything that the reader takes. It prints the same whoever compiles it.
source_filename = "features.c"

%pair = type { i32, double }
%nest = type { [2 x { i8, %pair }], <{ i8, i64 }> }

$shared = comdat any

@format = private unnamed_addr constant [5 x i8] c"%lx\0A\00", align 1
@"a name with \22quotes\22" = internal global %pair { i32 -7, double 2.5 }, align 8
@table = global [3 x ptr] [ptr @shared, ptr getelementptr (i8, ptr @format, i64 2), ptr null], section "tables"
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @format to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@sparse = global { i8, [200 x i8], i16 } { i8 1, [200 x i8] zeroinitializer, i16 515 }
@floats = constant <{ half, float, double, fp128 }> <{ half 0xH3C00, float 0x3FB99999A0000000, double 1.0e-300, fp128 0xL00000000000000003FFF800000000000 }>
@labels = internal constant [2 x ptr] [ptr blockaddress(@dispatch, %one), ptr blockaddress(@dispatch, %two)]
@counter = thread_local global i64 3
@tentative = common global i32 0, align 4
@absent = extern_weak global i8
@started = hidden global i32 0
@other_name = alias i32, ptr @started
@llvm.used = appending global [1 x ptr] [ptr @floats], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @start, ptr null }]

declare i32 @printf(ptr, ...)
declare i32 @__gcc_personality_v0(...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare { i64, i1 } @llvm.umul.with.overflow.i64(i64, i64)
declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i16 @llvm.ctlz.i16(i16, i1)
declare double @llvm.sqrt.f64(double)
declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)

define internal void @show(i64 %x) #0 {
  %1 = call i32 (ptr, ...) @printf(ptr noundef @format, i64 %x)
  ret void
}

define internal void @start() {
  store i32 41, ptr @other_name, align 4, !tbaa !0
  ret void
}

define linkonce_odr signext i8 @shared(i8 signext %x) comdat {
  %y = sub nsw i8 0, %x
  ret i8 %y
}

define { i64, <2 x float> } @aggregates([2 x i32] %a, <4 x i16> %v, ptr byval(%nest) align 8 %n) #0 {
  %a1 = extractvalue [2 x i32] %a, 1
  %reversed = shufflevector <4 x i16> %v, <4 x i16> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %bits = bitcast <4 x i16> %reversed to i64
  %field = getelementptr inbounds %nest, ptr %n, i64 0, i32 0, i32 %a1, i32 1, i32 0
  %loaded = load i32, ptr %field, align 4, !tbaa !0
  %real = sitofp i32 %loaded to float
  %lanes = insertelement <2 x float> <float 1.0, float undef>, float %real, i32 1
  %r0 = insertvalue { i64, <2 x float> } poison, i64 %bits, 0
  %r1 = insertvalue { i64, <2 x float> } %r0, <2 x float> %lanes, 1
  ret { i64, <2 x float> } %r1
}

define i64 @dispatch(i32 %n) #0 {
entry:
  switch i32 %n, label %done [
    i32 0, label %computed
    i32 1, label %computed
    i32 -5, label %done
  ]
computed:
  %base = phi i64 [ 10, %entry ], [ 10, %entry ]
  %slot = getelementptr [2 x ptr], ptr @labels, i32 0, i32 %n
  %address = load ptr, ptr %slot
  indirectbr ptr %address, [label %one, label %two]
one:
  br label %done
two:
  %twice = shl nuw i64 %base, 1
  br label %done
done:
  %r = phi i64 [ -1, %entry ], [ -1, %entry ], [ %base, %one ], [ %twice, %two ]
  ret i64 %r
}

define i64 @arithmetic(i64 %x, double %d) #0 !dbg !6 {
  %product = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %x, i64 %x), !dbg !8
  %wrapped = extractvalue { i64, i1 } %product, 1
  %wide = zext i64 %x to i128
  %cube = mul i128 %wide, 123456789012345678901234567890
  %high = lshr i128 %cube, 70
  %narrow = trunc i128 %high to i32
  %turned = call i32 @llvm.fshl.i32(i32 %narrow, i32 %narrow, i32 7)
  %short = trunc i32 %turned to i16
  %zeros = call i16 @llvm.ctlz.i16(i16 %short, i1 false)
  %root = call fast double @llvm.sqrt.f64(double %d)
  %negated = fneg double %root
  %less = fcmp ult double %negated, -1.5
  %both = and i1 %less, %wrapped
  %hidden = call i32 asm sideeffect "", "=r,0,~{memory}"(i32 %turned)
  %count = sext i16 %zeros to i32
  %quotient = sdiv i32 %hidden, 7
  %chosen = select i1 %both, i32 %quotient, i32 %count
  %frozen = freeze i32 %chosen
  %r = zext nneg i32 %frozen to i64
  ret i64 %r, !dbg !8
}

define i64 @memory(i64 %n) #0 personality ptr @__gcc_personality_v0 {
entry:
  %saved = call ptr @llvm.stacksave.p0()
  %buffer = alloca i32, i64 %n, align 16
  call void @llvm.memset.p0.i64(ptr align 4 %buffer, i8 1, i64 16, i1 false)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %again ]
  %old = atomicrmw add ptr %buffer, i32 2 acq_rel, align 4
  %swap = cmpxchg ptr %buffer, i32 %old, i32 0 seq_cst monotonic
  fence acquire
  %next = add i64 %i, 1
  invoke void @show(i64 %next) to label %again unwind label %pad
again:
  %more = icmp slt i64 %next, 2
  br i1 %more, label %loop, label %exit, !prof !3
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  store volatile i32 0, ptr @tentative
  resume { ptr, i32 } %thrown
exit:
  %r = load atomic i64, ptr %buffer acquire, align 8
  call void @llvm.stackrestore.p0(ptr %saved)
  ret i64 %r
}

define i32 @main() {
  %nest = alloca %nest, align 8
  %inner = getelementptr %nest, ptr %nest, i32 0, i32 0, i32 1, i32 1
  call void @llvm.memcpy.p0.p0.i64(ptr %inner, ptr @"a name with \22quotes\22", i64 16, i1 false)
  %both = call { i64, <2 x float> } @aggregates([2 x i32] [i32 0, i32 1], <4 x i16> <i16 1, i16 2, i16 3, i16 4>, ptr byval(%nest) align 8 %nest)
  %first = extractvalue { i64, <2 x float> } %both, 0
  call void @show(i64 %first)
  %second = extractvalue { i64, <2 x float> } %both, 1
  %second.bits = bitcast <2 x float> %second to i64
  call void @show(i64 %second.bits)
  %1 = call i64 @dispatch(i32 1)
  call void @show(i64 %1)
  %2 = call i64 @arithmetic(i64 -3, double 9.0)
  call void @show(i64 %2)
  %3 = call i64 @memory(i64 4)
  call void @show(i64 %3)
  %4 = load volatile i64, ptr getelementptr (i8, ptr @floats, i64 2), align 1
  call void @show(i64 %4)
  %5 = load i64, ptr @counter
  %6 = load i32, ptr @started
  %7 = load volatile i16, ptr getelementptr (i8, ptr @sparse, i64 202)
  %callee = load volatile ptr, ptr @table
  %8 = tail call signext i8 %callee(i8 signext 5)
  %away = load volatile i32, ptr @distance
  %there = getelementptr i8, ptr @distance, i32 %away
  %9 = call i32 (ptr, ...) @printf(ptr %there, i64 %5)
  %missing = icmp eq ptr @absent, null
  %v0 = insertelement <4 x i32> zeroinitializer, i32 %6, i32 0
  %w = zext i16 %7 to i32
  %v1 = insertelement <4 x i32> %v0, i32 %w, i8 1
  %b = sext i8 %8 to i32
  %v2 = insertelement <4 x i32> %v1, i32 %b, i1 %missing
  %all = bitcast <4 x i32> %v2 to <2 x i64>
  %low = extractelement <2 x i64> %all, i32 0
  call void @show(i64 %low)
  ret i32 0
}

attributes #0 = { noinline uwtable "frame-pointer"="all" }

!llvm.dbg.cu = !{!4}
!llvm.module.flags = !{!9}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !2, i64 0}
!2 = !{!"root"}
!3 = !{!"branch_weights", i32 9, i32 1}
!4 = distinct !DICompileUnit(language: DW_LANG_C, file: !5, emissionKind: LineTablesOnly)
!5 = !DIFile(filename: "features.c", directory: "/source")
!6 = distinct !DISubprogram(name: "arithmetic", file: !5, line: 3, type: !7, spFlags: DISPFlagDefinition, unit: !4)
!7 = !DISubroutineType(types: !{})
!8 = !DILocation(line: 4, column: 2, scope: !6)
!9 = !{i32 2, !"Debug Info Version", i32 3}
