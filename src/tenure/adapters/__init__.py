"""Others' formats, to and from ours. Nothing here touches the database or the network."""
