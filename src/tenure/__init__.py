"""Memory that coding agents have to earn."""
