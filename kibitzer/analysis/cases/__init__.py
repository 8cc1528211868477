"""Pattern cases: made-up sessions and the advice that they should get."""
