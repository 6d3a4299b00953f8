; The sieve of Eratosthenes, as a simple front end would write it: each variable is a stack slot,
; and there are no phis. See what becomes of it with `lowtide compile primes.ll --emit llvm -o -`.
;
; Output:
;   78498 primes below 1000000

@composite = internal global [1000000 x i8] zeroinitializer
@format = private constant [22 x i8] c"%ld primes below %ld\0A\00"

declare i32 @printf(ptr, ...)

define internal void @strike_multiples(i64 %prime, i64 %limit) {
entry:
  %multiple = alloca i64
  %square = mul i64 %prime, %prime
  store i64 %square, ptr %multiple
  br label %test
test:
  %m = load i64, ptr %multiple
  %inside = icmp slt i64 %m, %limit
  br i1 %inside, label %strike, label %done
strike:
  %flag = getelementptr i8, ptr @composite, i64 %m
  store i8 1, ptr %flag
  %next = add i64 %m, %prime
  store i64 %next, ptr %multiple
  br label %test
done:
  ret void
}

define i32 @main() {
entry:
  %candidate = alloca i64
  %count = alloca i64
  store i64 2, ptr %candidate
  store i64 0, ptr %count
  br label %test
test:
  %n = load i64, ptr %candidate
  %inside = icmp slt i64 %n, 1000000
  br i1 %inside, label %look, label %done
look:
  %flag = getelementptr i8, ptr @composite, i64 %n
  %struck = load i8, ptr %flag
  %is_prime = icmp eq i8 %struck, 0
  br i1 %is_prime, label %found, label %step
found:
  %before = load i64, ptr %count
  %after = add i64 %before, 1
  store i64 %after, ptr %count
  call void @strike_multiples(i64 %n, i64 1000000)
  br label %step
step:
  %next = add i64 %n, 1
  store i64 %next, ptr %candidate
  br label %test
done:
  %total = load i64, ptr %count
  call i32 (ptr, ...) @printf(ptr @format, i64 %total, i64 1000000)
  ret i32 0
}
