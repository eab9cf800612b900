"""What the Action does around `codegen-diff`: commits, containers, caches and artifacts."""
