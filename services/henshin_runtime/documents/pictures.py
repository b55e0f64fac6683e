"""Draws images and PDF pages as plain pixels, so that nothing of the file itself reaches a browser."""

import io
from typing import TYPE_CHECKING, Any

from henshin_runtime.documents.formats import is_pdf
from henshin_runtime.documents.limits import MOST_PIXELS, Unread

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 1600
# Pillow knows more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")


def opened_pdf(content: bytes) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unread("password" if locked else "damaged") from None


def opened_image(content: bytes) -> "Image":
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    if image.width * image.height > MOST_PIXELS:
        raise Unread("expands")
    return image


def as_jpeg(content: bytes, page: int) -> bytes:
    from PIL import Image, ImageOps

    if is_pdf(content):
        sheet = opened_pdf(content)[page - 1]
        image = sheet.render(scale=_LONGEST_SIDE / max(sheet.get_size())).to_pil()
    else:
        image = opened_image(content)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image = ImageOps.exif_transpose(image)
    image = image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image)
    paper.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()
