"""Four applications that know nothing of Ferrule, with work for them and a way to compare their answers.

Each is a function that starts the application, and gives a function from a job's number to its answer. Jobs differ, so
shapes rarely repeat.
"""

import random
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download

Work = Callable[[int], Any]

SENTENCES = """The ferry leaves at 7:45 on weekdays.
Please keep your ticket until the end of the journey.
Rain is expected across the northern hills by early evening, with strong winds near the coast.
Turn left.
Your parcel was delivered to the front desk on Tuesday, and the invoice for 38.20 is attached.
The committee met twice in March, but could not agree on a budget for the new library.
How long does it take to boil an egg?
Bees find their way home by the angle of the sun, even when clouds hide most of the sky.
The battery is low.
After the bridge was closed for repairs, traffic in the old town fell by almost a third.
Add two cups of flour, a pinch of salt and enough warm water to make a soft dough.
Thank you for calling.
She opened the window, listened to the street for a while, and went back to her letter.
Updates are installed overnight unless the device is in use.
Is there a pharmacy near the station?
Measurements taken over ten winters show that the lake now freezes about nine days later.""".splitlines()


def text(job: int, longest: int) -> str:
    """Up to `longest` sentences."""
    chance = random.Random(job)
    return " ".join(chance.choices(SENTENCES, k=chance.randint(1, longest)))


def page(job: int) -> np.ndarray:
    """A label, receipt or page, scanned slightly askew."""
    from PIL import Image, ImageDraw, ImageFont

    chance = random.Random(job)
    width, size = chance.randrange(480, 1100), chance.randrange(20, 34)
    lines = [line for n in range(4) for line in textwrap.wrap(text(4 * job + n, 2), int(1.8 * width / size))]
    picture = Image.new("RGB", (width, max(size * 2 * len(lines) + 80, width * 2 // 3)), "ivory")
    ImageDraw.Draw(picture).text((30, 30), "\n".join(lines), "black", ImageFont.load_default(size), spacing=size)
    return np.asarray(picture.rotate(chance.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor="ivory"))


def rapidocr() -> Work:
    from rapidocr_onnxruntime import RapidOCR

    engine = RapidOCR()

    def read(job: int) -> Any:
        boxes, lines, scores = zip(*engine(page(job))[0], strict=True)
        return lines, boxes, np.array(scores, float)

    return read


def piper() -> Work:
    """Without noise, which no two runtimes draw alike."""
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (name, f"{name}.json")))

    def speak(job: int) -> Any:
        style = SynthesisConfig(noise_scale=0, noise_w_scale=0, length_scale=random.Random(job).uniform(0.85, 1.15))
        chunks = [chunk.audio_float_array for chunk in voice.synthesize(text(job, 2), style)]
        return [len(chunk) for chunk in chunks], np.concatenate(chunks)

    return speak


def silero(recordings: Path) -> Work:
    """It listens to what `record` has left in the folder."""
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)

    def listen(job: int) -> Any:
        chance, rate = np.random.default_rng(job), 8000 if job % 4 == 3 else 16000
        clips = [np.load(path) for path in chance.choice(sorted(recordings.glob("*.npy")), 3)]
        sound = np.concatenate([np.pad(clip, chance.integers(2000, 30000, 2)) for clip in clips])
        sound = np.interp(np.arange(0, len(sound), 22050 / rate), np.arange(len(sound)), sound)
        audio = torch.from_numpy(sound + chance.normal(0, 0.01, len(sound))).float()
        return get_speech_timestamps(audio, model, sampling_rate=rate), model.audio_forward(audio, rate).numpy()

    return listen


def record(recordings: Path) -> None:
    speak = piper()
    for job in range(4):
        np.save(recordings / f"{job}.npy", speak(job)[1])


def fastembed() -> Work:
    """Each job embeds a few queries one by one, then a batch of passages."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    files = ["onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    folder = [Path(hf_hub_download(name, file)) for file in files][-1].parent
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name, specific_model_path=str(folder))

    def embed(job: int) -> Any:
        queries = [vector for n in range(6) for vector in model.embed(text(20 * job + n, 3))]
        return (np.array([*queries, *model.embed([text(20 * job + 6 + n, 7) for n in range(2 + job % 7)])]),)

    return embed


class Application(NamedTuple):
    """The last part of an answer is an array, which may differ by `tolerance`. The other parts must be equal."""

    start: Callable[..., Work]
    tolerance: float


APPLICATIONS = {
    "rapidocr-onnxruntime": Application(rapidocr, 1e-3),
    "piper-tts": Application(piper, 3e-3),  # onnxruntime differs by 6e-4 between its own optimisation levels.
    "silero-vad": Application(silero, 1e-4),
    "fastembed": Application(fastembed, 1e-5),
}
