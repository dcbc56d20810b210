"""Doubles a picture's size with a trained network, on every backend that is available."""

import argparse
import statistics
import timeit
from pathlib import Path

import numpy as np
from pictures import HELD_OUT, from_planes, photograph, psnr, scaled, small_and_true, to_planes
from PIL import Image, ImageChops, ImageDraw, ImageOps

import ferrule

MODEL = Path(__file__).with_name("model.onnx")
CLOSE_UP = 4  # The magnification of the comparison's lower row.
LARGEST_SIDE = 640  # The numpy backend would need minutes and gigabytes for a camera's full frame.


def enlarged(session: ferrule.Session, picture: Image.Image) -> Image.Image:
    return from_planes(session.run({"small": to_planes(picture)})["large"])


def show_backends() -> None:
    print("Backends")
    for backend in ferrule.backends():
        print(f"  {backend.name:<11}{'' if backend.available else 'not available: '}{backend.detail}")


def show_placement(session: ferrule.Session) -> None:
    print("\nWhere each layer runs by default")
    for layer in session.placement:
        refusals = "".join(f"  ({backend}: {why})" for backend, why in layer.refusals.items())
        print(f"  {layer.name:<27}{layer.kind:<25}{layer.backend}{refusals}")


def median_seconds(session: ferrule.Session, picture: Image.Image) -> float:
    feeds = {"small": to_planes(picture)}
    first = timeit.timeit(lambda: session.run(feeds), number=1)
    repeats = min(max(round(1 / first), 1), 21)
    return statistics.median(timeit.repeat(lambda: session.run(feeds), number=1, repeat=repeats))


def show_times(picture: Image.Image) -> None:
    print(f"\nTime to enlarge {picture.width} x {picture.height} colour pixels, on each backend alone")
    for backend in ferrule.backends():
        if backend.available:
            session = ferrule.Session(MODEL, backends=[backend.name])
            print(f"  {backend.name:<11}{median_seconds(session, picture) * 1000:9.1f} ms", flush=True)


def show_quality(session: ferrule.Session) -> None:
    print("\nPSNR in dB on photographs that the network was not trained on, halved and then enlarged")
    print(f"  {'':<15}{'bicubic':>8}{'network':>9}{'gain':>7}")
    for name, credit in HELD_OUT.items():
        small, true = small_and_true(photograph(name))
        bicubic, network = psnr(scaled(small, 2), true), psnr(enlarged(session, small), true)
        print(f"  {name:<15}{bicubic:8.2f}{network:9.2f}{network - bicubic:+7.2f}   {credit}")


def most_changed(before: Image.Image, after: Image.Image) -> tuple[float, float, float, float]:
    """The cell of a grid where two pictures differ most."""
    cells = ImageChops.difference(before, after).convert("F").resize((CLOSE_UP, CLOSE_UP), Image.Resampling.BOX)
    row, column = divmod(int(np.argmax(cells)), CLOSE_UP)
    width, height = before.width / CLOSE_UP, before.height / CLOSE_UP
    return column * width, row * height, (column + 1) * width, (row + 1) * height


def comparison(before: Image.Image, after: Image.Image) -> Image.Image:
    """The two side by side, each above a close-up."""
    (width, height), gap, caption = before.size, 8, 32
    sheet = Image.new("RGB", (2 * width + 3 * gap, caption + 2 * (height + gap)), "white")
    detail = most_changed(before, after)
    for left, title, picture in [(gap, "Before: bicubic", before), (width + 2 * gap, "After: network", after)]:
        ImageDraw.Draw(sheet).text((left, 6), title, "black", font_size=18)
        sheet.paste(picture, (left, caption))
        sheet.paste(picture.resize(picture.size, Image.Resampling.NEAREST, detail), (left, caption + height + gap))
    return sheet


def read_picture(path: Path) -> Image.Image:
    try:
        picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    except OSError as error:
        raise SystemExit(f"Cannot read the picture: {error}") from None
    width, height = (min(side, LARGEST_SIDE) for side in picture.size)
    if (width, height) != picture.size:
        print(f"Using the central {width} x {height} pixels of {path}\n")
    left, top = (picture.width - width) // 2, (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, nargs="?", help="default: a halved photograph of an astronaut")
    parser.add_argument("--output", type=Path, default=Path("before_after.png"))
    arguments = parser.parse_args()
    small = read_picture(arguments.picture) if arguments.picture else scaled(photograph("astronaut.png"), 0.5)

    show_backends()
    session = ferrule.Session(MODEL)
    show_placement(session)
    show_times(small)
    show_quality(session)
    comparison(scaled(small, 2), enlarged(session, small)).save(arguments.output)
    print(f"\nWrote {arguments.output}")


if __name__ == "__main__":
    main()
