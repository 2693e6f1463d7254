"""Tables of abundances by sample and feature, as community and expression tools write them."""
