#include <coroutine>

struct Counter {
    struct promise_type {
        int last;
        Counter get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int value) { return last = value, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

Counter count(int step) {
    int total = 100;
    for (int turn = 0;; turn++) {
        total += step;
        co_yield total;
    }
}

int main() {
    auto handle = count(7).handle;
    for (int i = 0; i < 3; i++)
        handle.resume();
    handle.destroy();
}
