"""Record which changed statements of a side a case reaches, and which imports of its own code fail."""
