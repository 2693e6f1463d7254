"""Item ids: their rules, their FASTA form, and their matching between inputs."""
