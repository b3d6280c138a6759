"""Files and databases to `posts`. `stage` is the way in; the rest is in the order of docs/architecture.md."""
