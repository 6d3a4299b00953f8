"""Call the functions that `lowtide.native` compiles: pick a version by the arguments' types, and convert them."""
