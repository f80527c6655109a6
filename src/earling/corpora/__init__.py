"""Folders of recordings and their annotations -> a Corpus, with its splits and its tasks."""

from earling.corpora.alignments import with_alignments
from earling.corpora.options import ReadOptions
from earling.corpora.reading import read_corpus

__all__ = ["ReadOptions", "read_corpus", "with_alignments"]
