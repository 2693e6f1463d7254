"""The one definition of sequence identity, with its kernels and bounds."""
