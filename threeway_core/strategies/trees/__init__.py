"""The parts of `pca_tree`: principal components, and the two trees that grow on them."""
