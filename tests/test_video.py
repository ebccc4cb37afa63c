"""Video as recorders really write it, and files of several pictures."""

from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from test_images import bright_box, marked, sensor, stands_out

import dafw
from dafw.config.data import DataRef
from dafw.data import video
from dafw.data.images import read_image
from dafw.data.loading import load_images


def record(path, frames, codec="libx264", times=None, flags=None, options=None, sound=0):
    """At 10 frames a second, or at `times`; with `sound` seconds of silence."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        if codec != "libvpx":
            stream.codec_context.qmax = 10
        if codec == "mjpeg":
            stream.codec_context.pix_fmt = "yuvj420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if flags:
            stream.set_display_rotation(*flags)
        if sound:
            track = container.add_stream("aac", 44100, layout="mono")
            silence = np.zeros((1, 44100 * sound), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            samples.sample_rate, samples.pts = 44100, 0
            container.mux(track.encode(samples) + track.encode())
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_image(image)
            frame.pts = round(1000 * times[number]) if times else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def moving(count=30):
    return [marked((64, 48), (n, 6, n + 16, 14)) for n in range(count)]


def noisy(count=30):
    noise = np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)
    return [Image.fromarray(frame) for frame in noise]


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.ts", "libx264", 4),
        ("a.h264", "libx264", 0),
        ("a.hevc", "libx265", 0),
        ("a.flv", "libx264", 0),
        ("b.flv", "flv", 4),
        ("a.asf", "wmv2", 0),
        ("a.avi", "libx264", 0),
        ("b.avi", "mjpeg", 0),
        ("a.mkv", "libx264", 4),
        ("a.mp4", "libx264", 4),
        ("a.webm", "libvpx", 0),
    ],
)
def test_an_intact_video_is_read_whole_with_its_times(name, codec, sound, tmp_path):
    clip = video.read_clip(record(tmp_path / name, moving(), codec, sound=sound), None)
    assert [frame.time for frame in clip.frames] == pytest.approx(np.arange(30) / 10, abs=1e-3)
    assert clip.warning is None
    assert bright_box(read_image(clip.frames[-1].path)) == pytest.approx([29, 6, 45, 14], abs=1)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_frames_are_turned_and_mirrored_as_flagged(rotation, mirrored, tmp_path):
    """PyAV's flags say: turn anticlockwise, and then mirror."""
    stored = marked().transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else marked()
    frames = [stored.rotate(-rotation, expand=True)] * 7
    file = record(tmp_path / "clip.MOV", frames, flags=(rotation, mirrored))
    images = load_images(DataRef(path=file, stride=3), "train")
    assert images.names.tolist() == [f"clip.MOV/000000{n}.jpg" for n in (0, 3, 6)]
    assert bright_box(read_image(images.paths[1])) == [4, 6, 20, 14]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_survives_reading_and_writing(name, tmp_path):
    times = [0, 0.05, 0.1, 0.15, 0.65, 1.15, 3.15]
    source = video.Video(record(tmp_path / name, moving(7), times=times))
    with video.writer(tmp_path / "copy.mp4", source.timing()[0]) as write:
        for _, time, image in source.frames():
            write(image, time)
    with av.open("copy.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(times)
    assert source.warning is None


def test_times_go_on_where_recordings_were_joined(tmp_path):
    file = record(tmp_path / "a.ts", moving(10))
    file.write_bytes(file.read_bytes() * 2)
    times = [time for _, time, _ in video.Video(file).frames()]
    assert times == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg"), ("a.flv", "flv")],
)
def test_a_cut_tail_gives_the_good_frames_and_counts_the_rest(name, codec, tmp_path):
    options = {"movflags": "faststart"} if name == "a.mp4" else None
    file = record(tmp_path / name, noisy(), codec, options=options)
    with av.open(str(file)) as container:
        packet = list(container.demux(video=0))[18]
    file.write_bytes(file.read_bytes()[: packet.pos + packet.size // 2])
    clip = video.read_clip(file, 1)
    assert len(clip.frames) == 18 and clip.warning.startswith("12 of 30 frames are lost")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mov", "mjpeg")])
def test_reading_goes_on_after_a_bad_packet(name, codec, tmp_path):
    file = record(tmp_path / name, noisy(), codec)
    with av.open(str(file)) as container:
        packet = list(container.demux(video=0))[10]
    data = bytearray(file.read_bytes())
    data[packet.pos : packet.pos + packet.size] = b"\x7f" * packet.size
    file.write_bytes(data)
    clip = video.read_clip(file, 1)
    assert len(clip.frames) == 29 and clip.warning.startswith("1 of 30")
    assert clip.frames[-1].time == pytest.approx(2.9)


def test_a_video_without_a_frame_is_named(tmp_path):
    file = record(tmp_path / "clip.mp4", moving(7))
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(dafw.UserError, match=r"clip\.mp4: cannot be read as a video"):
        load_images(DataRef(path=file), "train")


def test_a_cache_that_cannot_be_written_is_named(cache, tmp_path):
    cache.write_text("not a folder")
    with pytest.raises(dafw.UserError, match="Set DAFW_CACHE"):
        dafw.check(record(tmp_path / "clip.mp4", moving(2)))


def test_16_bit_video_looks_like_its_stills(tmp_path):
    values = sensor(7800, 100, 8200)
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=64, height=48, pix_fmt="gray16le")
        frame = av.VideoFrame.from_ndarray(values, "gray16le")
        container.mux(stream.encode(frame) + stream.encode())
    Image.fromarray(values).save("a.png")
    ((_, _, image),) = video.Video(tmp_path / "a.mkv").frames()
    assert np.array_equal(image, read_image("a.png")) and stands_out(np.asarray(image))


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "mpo", "heic", "avif"])
def test_a_file_of_several_pictures_is_read_whole(suffix, tmp_path):
    pillow_heif.register_heif_opener()
    first, *others = moving(12)[::4]
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others, duration=200)
    images = load_images(DataRef(path=tmp_path / f"a.{suffix}"), "train")
    assert [bright_box(read_image(path))[0] for path in images.paths] == [0, 4, 8]
    times = [time for _, time, _ in video.Video(tmp_path / f"a.{suffix}").frames()]
    assert times == ([None] * 3 if suffix in ("tif", "mpo", "heic") else [0, 0.2, 0.4])


def test_previews_inside_a_file_are_no_pictures_of_their_own(tmp_path):
    preview = marked((24, 16))
    marked().save("phone.jpg", "MPO", save_all=True, append_images=[preview])
    preview = marked((24, 16))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    marked().save("pyramid.tif", save_all=True, append_images=[preview])
    assert load_images(DataRef(path=tmp_path), "train").sizes.tolist() == [[32, 48]] * 2
