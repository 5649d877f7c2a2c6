"""Kubernetes objects from YAML and JSON files, read as kubectl reads them."""

from gangline.documents.document import Document
from gangline.documents.reader import read_documents

__all__ = ["Document", "read_documents"]
