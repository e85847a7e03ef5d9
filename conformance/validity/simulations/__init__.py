"""The data of the study designs. Each simulator takes a random generator and returns a `Study`."""
