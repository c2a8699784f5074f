"""Search at decision time: a policy plays one seed many ways, and the best episode is kept."""
