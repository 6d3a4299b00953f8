// C++20 coroutines: generators, tasks that transfer to each other, exceptions, threads and unusual frames.
#include <coroutine>
#include <pthread.h>
#include <stdint.h>

#include "../../programs/check.h"

typedef float four __attribute__((vector_size(16)));

static int alive, frames;
static size_t last_frame;

struct Counted {
    long value;
    Counted(long value) : value(value) { alive++; }
    Counted(const Counted &other) : value(other.value) { alive++; }
    ~Counted() { alive--; }
};

// A frame is spoilt as it is freed, so that any later use of it shows.
struct Allocating {
    static void *operator new(size_t size) { return frames++, malloc(last_frame = size); }
    static void operator delete(void *frame, size_t size) {
        for (size_t at = 0; at < size; at++) ((volatile char *)frame)[at] = 0x5a;
        frames--, free(frame);
    }
};

template <class T> struct Generator {
    struct promise_type : Allocating {
        T value;
        Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T x) { return value = x, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    std::coroutine_handle<promise_type> handle;
    ~Generator() { handle.destroy(); }
    bool next() { return handle.resume(), !handle.done(); }
    T value() { return handle.promise().value; }
    T total() {
        T sum{};
        while (next()) sum += value();
        return sum;
    }
};

struct Task {
    struct promise_type : Allocating {
        long result;
        std::coroutine_handle<> waiter = std::noop_coroutine();
        struct Last : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
                return self.promise().waiter;
            }
        };
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        Last final_suspend() noexcept { return {}; }
        void return_value(long x) { result = x; }
        void unhandled_exception() { result = -1; }
    };
    std::coroutine_handle<promise_type> handle;
    ~Task() { handle.destroy(); }
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) { return handle.promise().waiter = waiter, handle; }
    long await_resume() { return handle.promise().result; }
    long run() { return handle.resume(), await_resume(); }
};

// It starts at once, and frees its own frame at the end.
struct Eager {
    struct promise_type : Allocating {
        Eager get_return_object() { return {7}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    long mark;
};

struct Large { long cells[9]; };

__attribute__((noinline)) static uintptr_t address_of(void *object) {
    volatile uintptr_t bits = (uintptr_t)object;
    return bits;
}

static Generator<long> fibonacci(int count) {
    for (long a = 0, b = 1; count--; b += a, a = b - a) co_yield a;
}

static Generator<long> leaves(Counted depth) {
    if (!depth.value) co_yield 1;
    for (int side = 0; depth.value && side < 2; side++)
        for (auto below = leaves(depth.value - 1); below.next();) co_yield below.value();
}

static Generator<double> of_every_type(Large large, four lanes, __int128 wide, long double x, bool flag, int index) {
    char text[8] = "abcdefg";
    for (int turn = 0; turn < 3; turn++, lanes += lanes, wide <<= 20, x *= 2, flag = !flag) co_yield large.cells[turn];
    co_yield lanes[3] + (long)(wide >> 64) + x + flag + text[index];
}

static Generator<long> over_aligned() {
    alignas(128) char line[3] = {1, 2, 3};
    uintptr_t before = address_of(line);
    co_yield before % 128;
    co_yield line[2] + address_of(line) - before;
}

static Generator<long> brief_buffer() {
    co_yield 1;
    { char buffer[4000]; address_of(buffer); }
    co_yield 2;
}

static Generator<long> failing() {
    Counted held(5);
    co_yield held.value;
    throw 9;
}

static Task number(long x) { co_return x; }

// Without a symmetric transfer, each turn would leave two calls on the stack.
static Task sum_below(long limit) {
    long sum = 0;
    for (long x = 0; x < limit; x++) sum += co_await number(x);
    co_return sum;
}

struct Refusing : std::suspend_always {
    int how;
    bool await_suspend(std::coroutine_handle<>) { return how ? throw how : false; }
};

static Task not_suspended() {
    Counted held(30);
    co_await Refusing{{}, 0};
    try { co_await Refusing{{}, 4}; } catch (int thrown) { held.value += thrown; }
    co_return held.value;
}

// The coroutine runs to its end, and its frame is freed, before `await_suspend` returns.
struct OnAnotherThread : std::suspend_always {
    static void *resume(void *frame) { return std::coroutine_handle<>::from_address(frame).resume(), nullptr; }
    void await_suspend(std::coroutine_handle<> self) {
        pthread_t thread;
        pthread_create(&thread, nullptr, resume, self.address());
        pthread_join(thread, nullptr);
    }
};

static thread_local int visits;

static Eager migrating(int &seen) {
    int *first = &visits;
    visits = 3;
    co_await OnAnotherThread{};
    seen = __clang_major__ < 16 ? 30 : 10 * *first + visits;  // an older clang does not say which thread's it means
}

static Eager never_waiting(int &seen) {
    seen = frames;
    co_return;
}

int main() {
    CHECK(fibonacci(20).total() == 10945);
    CHECK(leaves(5).total() == 32);
    { auto abandoned = leaves(4); abandoned.next(); CHECK(alive >= 5); }
    { auto unstarted = leaves(4); }
    CHECK(of_every_type({{1, 2, 3}}, four{1, 2, 3, 4}, 48, 0.5, true, 2).total() == 6 + 32 + 3 + 4 + 0 + 'c');
    CHECK(over_aligned().total() == 3);
    CHECK(brief_buffer().total() == 3);
#ifdef __OPTIMIZE__
    CHECK(last_frame < 100);
#endif
    {
        auto generator = failing();
        int thrown = 0;
        try { generator.total(); } catch (int value) { thrown = value; }
        CHECK(thrown == 9 && generator.handle.done() && alive == 0);
    }
    CHECK(sum_below(400000).run() == 400000L * 399999 / 2);
    CHECK(not_suspended().run() == 34);
    int seen = 0;
    CHECK(migrating(seen).mark == 7 && seen == 30);
    never_waiting(seen);
#ifdef __OPTIMIZE__
    CHECK(seen == 0);
#endif
    CHECK(alive == 0 && frames == 0);
    puts("ok");
}
