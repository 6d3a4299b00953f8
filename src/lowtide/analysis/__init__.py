"""Facts about graphs and modules. Nothing here changes what a function does."""
