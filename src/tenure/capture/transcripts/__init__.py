"""Turn the transcripts that coding agents keep into Tenure's events. Start at `reading`."""
