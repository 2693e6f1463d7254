"""A seeded gene family with conserved motifs, and a distant homologue that shares little but those motifs."""

import numpy as np

LENGTH = 900
IS_MOTIF = np.arange(LENGTH) % 150 < 18


def mutate_gene(rng, gene, rate):
    return np.where((rng.random(LENGTH) < rate) & ~IS_MOTIF, rng.randint(4, size=LENGTH), gene)


def decode_genes(genes):
    return ["".join("ACGT"[code] for code in gene) for gene in genes]


def simulate_genes():
    """Return the training sequences, their labels, and query sets by name."""
    rng = np.random.RandomState(0)  # a frozen stream: the format 1 fixtures were trained on these sequences
    root = rng.randint(4, size=LENGTH)
    phyla = [mutate_gene(rng, root, 0.12) for _ in range(2)]
    genera = [mutate_gene(rng, phyla[index // 2], 0.05) for index in range(4)]
    names = [f"d:Bacteria;p:P{index // 2};g:G{index}" for index in range(4)]
    training = [mutate_gene(rng, genus, 0.02) for genus in genera for _ in range(6)]
    queries = {
        "known": [mutate_gene(rng, genus, 0.02) for genus in genera],
        "novel": [mutate_gene(rng, phylum, 0.06) for phylum in phyla],
        "distant": [mutate_gene(rng, root, 0.7) for _ in range(10)],
        "shuffled": [rng.permutation(gene) for gene in training[:10]],
        "random": [rng.randint(4, size=LENGTH) for _ in range(10)],
    }
    return (
        decode_genes(training),
        np.repeat(names, 6).tolist(),
        {name: decode_genes(genes) for name, genes in queries.items()},
    )
