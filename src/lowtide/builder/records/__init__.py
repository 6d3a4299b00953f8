"""What `lowtide.cmm` exports: the builder, with collected records and arrays, and the way from it to Cmm."""
