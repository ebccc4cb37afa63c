"""What a data format's plugin may use. It imports no torch."""

from dafw.config.data import DataRef
from dafw.config.yaml import read_yaml
from dafw.data.formats.coco import corners, describe_fault, identity
from dafw.data.formats.folder import split_folders
from dafw.data.images import find_files
from dafw.data.listing import Listing, Reader
from dafw.errors import abridge
from dafw.files import MEGABYTE, read_bytes, read_json, read_text

__all__ = [
    "MEGABYTE",
    "DataRef",
    "Listing",
    "Reader",
    "abridge",
    "corners",
    "describe_fault",
    "find_files",
    "identity",
    "read_bytes",
    "read_json",
    "read_text",
    "read_yaml",
    "split_folders",
]
