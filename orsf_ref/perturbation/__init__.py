"""What importance and effects share: the rows to score, and their traversal of the trees."""
