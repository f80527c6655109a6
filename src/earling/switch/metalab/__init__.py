"""The Switch model against the results of real infants, as MetaLab holds them."""
