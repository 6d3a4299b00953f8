extern "C" __attribute__((noinline)) void stop() { asm volatile(""); }

namespace shapes {
enum class Kind : unsigned char { square = 1, circle = 200 };

struct Shape {
    virtual int area() const = 0;
    static constexpr int sides_at_most = 8;
    static int made;
    Kind kind = Kind::circle;
};
int Shape::made = 3;

struct Tagged {
    int tag = 77;
};

template <typename T, int N> class Box : public Shape, public virtual Tagged {
    T sides[N];

  public:
    explicit Box(T side) {
        for (T &each : sides)
            each = side++;
    }
    int area() const override {
        int product = sides[0] * sides[1];
        stop();
        return product;
    }
};
} // namespace shapes

using namespace shapes;

int main() {
    Box<short, 2> box(6);
    const Shape &shape = box;
    int Tagged::*member = &Tagged::tag;
    int offset = 5;
    auto add = [offset, &shape](int more) { return shape.area() + offset + more; };
    return add(box.*member) != 124;
}
