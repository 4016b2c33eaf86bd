"""The reflection lab's routes, figures and report."""
