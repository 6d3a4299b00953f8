"""Pointers and sizes in memory are loaded ahead of a nest, but only where the source would have loaded them."""

import pytest

from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain

PRODUCT = """
typedef struct { int rows, columns; T *data; } Matrix;
void product(Matrix *a, Matrix *b, Matrix *c) {
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < a->columns; j++) {
      T sum = 0;
      for (int k = 0; k < b->columns; k++) sum += b->data[i * b->columns + k] * c->data[k * c->columns + j];
      a->data[i * a->columns + j] = sum;
    }
}
"""
DRIVER = r"""
#include <stdio.h>
typedef struct { int rows, columns; T *data; } Matrix;
void product(Matrix *, Matrix *, Matrix *);
static T x[1600], y[1600], z[1600];
static void show(void) {
  unsigned hash = 0;
  for (int i = 0; i < 1600; i++) hash = hash * 31 + (unsigned)x[i];
  printf("%x\n", hash);
}
int main(void) {
  for (int i = 0; i < 1600; i++) y[i] = i * 37 % 23, z[i] = i * 11 % 17;
  for (int n = 1; n <= 40; n += 13) product(&(Matrix){n, n, x}, &(Matrix){n, 40, y}, &(Matrix){40, n, z}), show();
  product(&(Matrix){9, 0, 0}, 0, 0);
  product(&(Matrix){9, 40, x}, &(Matrix){9, 0, 0}, 0), show();
  if (sizeof(T) == 1) {  /* the first result shortens the rest of the sums */
    Matrix b = {1, 9, (T[9]){2, [8] = 1}};
    product(&(Matrix){1, 2, (T *)&b.columns}, &b, &(Matrix){9, 2, (T[18]){1, 0, [17] = 5}});
    printf("%d\n", b.columns);
  }
}
"""


@pytest.mark.parametrize("element", ["double", "unsigned char"])
def test_matrices_in_structs(host: Toolchain, element: str) -> None:
    source, driver = [host.file(".c", f"typedef {element} T; {text}") for text in (PRODUCT, DRIVER)]
    toolchain, remarks = Toolchain(HOST, host.folder), []
    ours = toolchain.file(".o", toolchain.translate(host.clang(source, *FRONT_END_FLAGS[2]), remark=remarks.append))
    assert next(remark.done for remark in remarks if remark.pass_name == "nests")
    main = host.gcc(driver)
    assert host.run(host.link(ours, main)) == host.run(host.link(host.gcc(source, "-O0"), main))
