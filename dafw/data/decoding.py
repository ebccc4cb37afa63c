"""Decoding a video stream past any damage, with each frame's time and a count of the lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dafw.data.images import MAX_PIXELS
from dafw.errors import UserError

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream

MICROSECOND = 1e-6


@contextmanager
def open_stream(path: Path) -> Iterator[VideoStream]:
    import av  # slow to import

    try:
        # A playlist in disguise must not make FFmpeg fetch anything.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            stream: Any = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise UserError(f"{path}: holds no video that FFmpeg can decode.")
            yield stream
    except av.FFmpegError as error:
        raise UserError(f"{path}: cannot be read as a video: {error.strerror}.") from None


class Decoder:
    def __init__(self, stream: VideoStream) -> None:
        import av

        self._stream = stream
        self._container: Any = stream.container
        self._raw = bool(self._container.format.flags & av.format.Flags.no_timestamps.value)
        # A raw stream's average rate is only FFmpeg's default.
        rate = (stream.guessed_rate if self._raw else stream.average_rate) or stream.guessed_rate
        self.rate = _fraction(rate or 25)
        self.good = self._packets = self._faults = 0
        self._end = 0.0  # of the last packet of any stream, in seconds

    def count(self) -> int:
        """About how many frames there are."""
        seconds = 0 if self._raw else (self._container.duration or 0) * MICROSECOND
        return self._stream.frames or round(seconds * self.rate) or sum(1 for _ in self._demux())

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        """Each intact frame, after its time in seconds from the first. Times only grow."""
        offset, last = None, -1 / self.rate
        for frame in self._decode():
            # AVI knows only the order of decoding.
            stamp = frame.dts if self._container.format.name == "avi" else frame.pts
            time = last + 1 / self.rate
            if stamp is not None and self._stream.time_base and not self._raw:
                clock = stamp * _fraction(self._stream.time_base)
                if offset is None or clock + offset <= last:  # joined recordings start again
                    offset = time - clock
                time = clock + offset
            self.good, last = self.good + 1, time
            yield float(time), frame

    @property
    def lost(self) -> int:
        """Known once the frames have been read."""
        # In an intact stream packets may outnumber frames, as when each holds one field.
        undecoded = self._packets - self.good if self._faults else 0
        return max(undecoded, 0) + self._cut_off()

    def _decode(self) -> Iterator[VideoFrame]:
        import av

        context = self._stream.codec_context
        context.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
        context.thread_type = "SLICE"  # frame threads would swallow decoding errors
        for packet in self._demux():
            try:
                frames = context.decode(packet)
            except av.FFmpegError:
                self._faults += 1
                continue
            self._faults += sum(frame.is_corrupt for frame in frames)
            yield from (frame for frame in frames if not frame.is_corrupt)

    def _demux(self) -> Iterator[Packet[Any] | None]:
        """The stream's packets, and then None to flush the decoder."""
        import av

        try:
            for packet in self._container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.stream.type != "data":
                    length = float((packet.duration or 0) * packet.time_base) or 1 / self.rate
                    self._end = max(self._end, float(stamp * packet.time_base) + length)
                if packet.stream.index == self._stream.index and packet.size:
                    self._faults += packet.is_corrupt or not (self._packets or packet.is_keyframe)
                    self._packets += not packet.is_discard
                    yield packet
        except av.FFmpegError, IndexError:  # the second: damage that looks like a new stream
            self._faults += 1
        yield None

    def _cut_off(self) -> int:
        """How many frames the header promises beyond those in the file."""
        stream, name = self._stream, self._container.format.name
        if name.startswith("mov"):
            listed = sum(not entry.is_discard and entry.size > 0 for entry in stream.index_entries)
            return max(listed - self._packets, 0)
        seconds = 0 if self._raw else (self._container.duration or 0) * MICROSECOND
        if name == "avi" and stream.time_base:  # FFmpeg shortens a cut file's duration
            seconds = float(stream.frames * stream.time_base)
        if (missing := round((seconds - self._end) * self.rate)) <= 1:  # durations are rounded
            return 0
        # Frames are stored out of order, so some of the lost may lie before the last one found.
        by_count = round(seconds * self.rate) - self._packets
        return by_count if missing <= by_count <= missing + 8 else missing


def _fraction(number: Any) -> Fraction:
    return Fraction(number.numerator, number.denominator)
