"""A whole forest: fitting it, what it holds, and what it predicts."""
