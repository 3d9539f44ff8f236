"""The text of a PDF's pages, as pypdf extracts it."""

from io import BytesIO

SIGNATURE = b"%PDF-"


def read_pages(data: bytes) -> list[str]:
    try:
        from pypdf import PdfReader
        from pypdf.errors import FileNotDecryptedError
    except ImportError as error:
        raise ValueError("a PDF needs the 'pdf' extra: pip install 'ctx-integrations[pdf]'") from error
    try:
        pages = [page.extract_text() for page in PdfReader(BytesIO(data)).pages]
    except FileNotDecryptedError as error:
        raise ValueError("the PDF needs a password; save a copy without one") from error
    except Exception as error:  # On a damaged file pypdf raises errors of every class.
        raise ValueError(f"the PDF cannot be read: {' '.join(str(error).split())}") from error
    if not any(map(str.strip, pages)):
        raise ValueError("the PDF holds no text; if it is a scan, run OCR on it first")
    return pages
