"""Images as cameras really write them."""

import struct

import av
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from samples import write_image, write_json

import dafw
from dafw.config.data import DataRef
from dafw.config.recipe import Augment
from dafw.data.depth import to_bytes
from dafw.data.images import read_image
from dafw.data.loading import load_images, load_labelled
from dafw.data.survey import survey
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


@pytest.mark.parametrize("suffix", ["heic", "avif", "jp2", "tga", "gif", "qoi"])
def test_what_pillow_decodes_is_read(suffix, tmp_path):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = suffix in ("heic", "avif")
    marked().save(tmp_path / f"a.{suffix}", **({"exif": exif.tobytes()} if turned else {}))
    images = load_images(DataRef(path=tmp_path), "train")
    image = read_image(images.paths[0])
    assert images.sizes.tolist() == [[image.height, image.width]]
    assert bright_box(image) == ([18, 4, 26, 20] if turned else [4, 6, 20, 14])


@pytest.mark.parametrize(
    "tag",
    [(282, 2, 3, b"72\0\0"), (34853, 4, 1, b"\x26\0\0\0"), (34665, 2, 2, b"x\0\0\0")],
)
def test_an_odd_exif_tag_does_no_harm(tag, tmp_path):
    entries = struct.pack("<HHI4s", 274, 3, 1, b"\6\0\0\0") + struct.pack("<HHI4s", *tag)
    marked().save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4))
    assert load_images(DataRef(path=tmp_path), "train").sizes.tolist() == [[48, 32]]
    assert bright_box(read_image(tmp_path / "a.jpg")) == [18, 4, 26, 20]


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(progressive, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
    Image.fromarray(noise).save(file := tmp_path / "a.jpg", progressive=progressive)
    whole, data = read_image(file), file.read_bytes()
    for cut in (1, 2):
        file.write_bytes(data[:-cut])
        assert not survey([str(file)]).faults and read_image(file) == whole
    for cut in range(12, 600, 49):
        file.write_bytes(data[:-cut])
        assert "cannot be read" in survey([str(file)]).faults[0]


def sensor(ground, spread, warm, dtype=np.uint16):
    """A textured ground with one object, at rows 12 to 36 and columns 8 to 32."""
    values = ground + spread * np.random.default_rng(0).random((48, 64))
    values[12:36, 8:32] = warm
    return values.astype(dtype)


def stands_out(pixels):
    return int(pixels[14:34, 10:30].min()) - pixels[:, 36:60].mean() >= 100


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ten_bits.png", sensor(100, 200, 900)),
        ("twelve_bits.pgm", sensor(600, 600, 3300)),
        ("counts.tif", sensor(7800, 100, 8200)),
        ("signed.tif", sensor(-500, 100, -100, np.int32)),
        ("kelvin.tif", sensor(288, 4, 309, np.float32)),
        ("celsius.tif", sensor(15, 4, 36, np.float32)),
    ],
)
def test_objects_stay_visible_in_a_sensors_values(name, values, tmp_path):
    Image.fromarray(values).save(tmp_path / name)
    assert stands_out(np.asarray(read_image(tmp_path / name)))


@pytest.mark.parametrize(("codec", "layout"), [("png", "be"), ("tiff", "le"), ("ppm", "be")])
def test_12_bit_colour_stays_visible(codec, layout, tmp_path):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, f"rgb48{layout}"
    values = np.dstack([sensor(600, 600, 3300)] * 3)
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(values, "rgb48le"))
    (tmp_path / f"a.{codec}").write_bytes(bytes(packet))
    assert np.array_equal(read_image(tmp_path / f"a.{codec}"), to_bytes(values))
    assert stands_out(to_bytes(values))


def test_stuck_pixels_blank_areas_and_nan_do_not_hide_objects():
    clean, stuck, bordered = (sensor(7800, 100, 8200) for _ in range(3))
    stuck[3, 3], stuck[40, 5], stuck[44] = 0, 65535, 16383
    assert np.array_equal(to_bytes(stuck)[4:40], to_bytes(clean)[4:40])
    bordered[:, :4] = 0
    kelvin = sensor(288, 4, 309, np.float32)
    kelvin[0, :3] = np.nan, np.inf, -np.inf
    assert stands_out(to_bytes(bordered)) and stands_out(to_bytes(kelvin))


def test_ramps_stay_ramps_and_dark_pictures_stay_dark():
    ramp = np.tile(np.arange(256), (8, 1))
    for values in (ramp * 257, ramp * 16, ramp * 4 + 7000, ramp / 255, ramp / 10 + 280):
        assert np.array_equal(to_bytes(values), ramp)
    for values in (ramp // 8 * 257, ramp // 8 / 255):
        assert np.array_equal(to_bytes(values), ramp // 8)


def test_a_copy_in_another_format_has_nearly_the_same_thumbnail(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    marked((301, 203), (20, 30, 170, 120)).save(tmp_path / "a.jpg", exif=exif)
    read_image(tmp_path / "a.jpg").save(tmp_path / "b.png")
    first, second = survey([str(tmp_path / n) for n in ("a.jpg", "b.png")]).records["thumbnail"]
    assert np.abs(first.astype(int) - second).max() <= 2 < np.ptp(first)


def test_a_cache_that_cannot_be_written_does_not_stop_a_survey(cache, tmp_path, monkeypatch):
    monkeypatch.setattr("dafw.data.survey._SETTLING_NS", -(10**10))
    cache.write_text("not a folder")
    assert survey([str(write_image(tmp_path / "a.png"))]).stored_sizes.tolist() == [[30, 40]]
