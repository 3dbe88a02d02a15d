"""One miner for each kind of pattern. They are pure: actions in, sightings out."""
