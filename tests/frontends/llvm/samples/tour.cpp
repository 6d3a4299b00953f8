// C++ whose IR differs from one clang to the next. It includes little, to stay quick.
#include <cstdio>
#include <typeinfo>

struct Noisy {
    int id;
    ~Noisy() { std::printf("drop %d\n", id); }
};
struct Shape {
    virtual ~Shape() = default;
    virtual int sides() const = 0;
};
struct Named {
    virtual const char *name() const { return "anonymous"; }
};
template <int N> struct Polygon : Named, virtual Shape {
    int sides() const override { return N; }
};

Noisy global{0};
inline int &counter() {
    static int count = std::puts("once");
    return count;
}

__attribute__((noinline)) void raise(int n) {
    Noisy guard{n};
    if (n == 1) throw Polygon<3>();
    if (n == 2) throw 2.5;
    throw n;
}

int main() {
    for (int n = 1; n < 4; n++) {
        try {
            counter()++;
            raise(n);
        } catch (const Shape &shape) {
            int (Shape::*member)() const = &Shape::sides;
            std::printf("%d %s\n", (shape.*member)(), dynamic_cast<const Named &>(shape).name());
        } catch (double d) {
            std::printf("%g\n", d);
        } catch (...) {
            std::puts(typeid(n).name());
        }
    }
}
