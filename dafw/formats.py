"""What a data format's plugin may use. It imports no torch."""

from dafw.config.yaml import read_yaml
from dafw.data.formats.coco import corners, identity
from dafw.data.formats.folder import frames
from dafw.data.formats.pairing import Pairs, per_image
from dafw.data.formats.pictures import Pictures
from dafw.data.formats.shapes import around, turned
from dafw.data.formats.source import Source, head, holds, some
from dafw.data.formats.splitting import by_split, role
from dafw.data.formats.tree import find_files
from dafw.data.images import SUFFIXES as IMAGE_SUFFIXES
from dafw.data.images import open_image
from dafw.data.listing import Listing, Reader
from dafw.data.video import SUFFIXES as VIDEO_SUFFIXES
from dafw.errors import abridge
from dafw.files import check_access, read_bytes, read_json, read_text, read_xml

__all__ = [
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Listing",
    "Pairs",
    "Pictures",
    "Reader",
    "Source",
    "abridge",
    "around",
    "by_split",
    "check_access",
    "corners",
    "find_files",
    "frames",
    "head",
    "holds",
    "identity",
    "open_image",
    "per_image",
    "read_bytes",
    "read_json",
    "read_text",
    "read_xml",
    "read_yaml",
    "role",
    "some",
    "turned",
]
