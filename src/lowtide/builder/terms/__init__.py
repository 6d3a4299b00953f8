"""What `lowtide.stg` exports: terms that Python builds, and the way from them to STG."""
