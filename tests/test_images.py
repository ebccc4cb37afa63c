"""Images and video as cameras really write them."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from samples import write_image, write_json, write_video

import dafw
from dafw.config.data import DataRef
from dafw.config.recipe import Augment
from dafw.data.images import read_image
from dafw.data.loading import load_images, load_labelled
from dafw.engine.batches import Batches, Stream


def marked(size=(48, 32), box=(4, 6, 20, 14)):
    image = Image.new("RGB", size)
    image.paste("white", box)
    return image


def bright_box(image):
    return list(image.convert("L").point(lambda value: 255 * (value > 170)).getbbox())


def write_labels(path, images):
    """`images` holds (file name, declared size or None, one box's corners)."""
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "mark"}]}
    for number, (name, size, (x1, y1, x2, y2)) in enumerate(images):
        coco["images"].append(
            {"id": number, "file_name": name, **dict(zip(("width", "height"), size or ()))}
        )
        coco["annotations"].append(
            {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        )
    return load_labelled(DataRef(path=write_json(path, coco)), "train", {})


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_boxes_land_on_the_object_under_exif_rotation(orientation, suffix, tmp_path):
    exif, file = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    marked().save(file, exif=exif)
    upright = read_image(file)
    assert upright.size == ((32, 48) if orientation >= 5 else (48, 32))
    drawings = [(upright.size, bright_box(upright)), (None, bright_box(upright))]
    if orientation >= 5:  # the declared size shows that the box was drawn on the stored pixels
        drawings.append(((48, 32), (4, 6, 20, 14)))
    for size, box in drawings:
        data = write_labels(tmp_path / "labels.json", [(file.name, size, box)])
        assert data.boxes.xyxy.tolist() == [bright_box(upright)]
        assert data.images.sizes.tolist() == [list(upright.size[::-1])]


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("RGBA", "a.PNG"), ("CMYK", "a.JPG"), ("L", "a.bmp")]
)
def test_every_mode_gives_rgb(mode, name, tmp_path):
    colour = (102, 102, 102) if mode == "L" else (204, 102, 51)
    Image.new("RGB", (8, 8), colour).convert(mode).save(tmp_path / name)
    (path,) = load_images(DataRef(path=tmp_path), "train").paths
    assert read_image(path).getpixel((4, 4)) == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_16_bit_ramp_stays_a_ramp(name, tmp_path):
    Image.fromarray(np.arange(256, dtype=np.uint16)[None] * 257).save(tmp_path / name)
    assert np.asarray(read_image(tmp_path / name))[0, :, 1].tolist() == list(range(256))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_truncated_file_is_named(name, tmp_path):
    Image.effect_noise((200, 200), 60).save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-3000])
    with pytest.raises(dafw.UserError, match=f"{name}: cannot be read"):
        load_images(DataRef(path=tmp_path), "train")


def test_desktop_litter_is_ignored(tmp_path):
    write_image(tmp_path / "set/a.jpg")
    for name in (".DS_Store", "._a.jpg", "Thumbs.db"):
        (tmp_path / "set" / name).write_bytes(b"\0\5\26\7")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert load_images(DataRef(path=tmp_path / "set"), "train").names.tolist() == ["a.jpg"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 60000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(dafw.UserError, match="limit of 80 megapixels"):
        load_images(DataRef(path=tmp_path), "train")


def test_boxes_follow_their_objects_through_any_size_and_augmentation(tmp_path):
    sizes = {"wide.png": (131, 50), "tall.png": (45, 77), "tiny.png": (33, 31)}
    for name, size in sizes.items():
        marked(size, (8, 6, 28, 25)).save(tmp_path / name)
    data = write_labels(
        tmp_path / "labels.json", [(n, s, (8, 6, 28, 25)) for n, s in sizes.items()]
    )
    batches = Batches([Stream(data, 3)], (70, 90), Augment(zoom=(0.7, 1.5)), seed=0)
    checked = 0
    for step in range(10):
        (batch,) = batches[step]
        assert batch.images.shape == (3, 3, 96, 96)
        for pixels, (box,) in zip(batch.images, batch.targets.boxes):
            if box[2] - box[0] > 3:
                image = Image.fromarray(pixels.permute(1, 2, 0).numpy())
                assert box.tolist() == pytest.approx(bright_box(image), abs=1.5)
                checked += 1
    assert checked > 20


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_video_frames_are_upright(rotation, tmp_path):
    stored = marked().rotate(-rotation, expand=True)
    file = write_video(tmp_path / "clip.MOV", [stored] * 7, rotation)
    images = load_images(DataRef(path=file, stride=3), "train")
    assert images.names.tolist() == [f"clip.MOV/000000{n}.jpg" for n in (0, 3, 6)]
    assert bright_box(read_image(images.paths[1])) == [4, 6, 20, 14]


def test_a_broken_video_is_named(tmp_path):
    file = write_video(tmp_path / "clip.mp4", [marked()] * 7)
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(dafw.UserError, match=r"clip\.mp4: cannot be read as a video"):
        load_images(DataRef(path=file), "train")
