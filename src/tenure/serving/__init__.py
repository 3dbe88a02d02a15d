"""What agents are given, and what operators look up."""
