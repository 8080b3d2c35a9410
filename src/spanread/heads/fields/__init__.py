"""The fields head: typed values for fixed questions, learned from a few rows of a grid."""
