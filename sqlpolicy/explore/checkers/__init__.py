"""The parts of the loop for access checkers."""
