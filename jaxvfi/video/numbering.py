"""Names of numbered frames, such as `shot.%04d.exr`."""

import re
from dataclasses import dataclass
from pathlib import Path

_PATTERN = re.compile(r"(.*)%(0\d{1,2})?d(.*\.(?:png|jpe?g|tiff?|dpx|exr|tga|bmp|webp|p[pg]m))", re.I | re.S)


@dataclass(frozen=True)
class Numbering:
    folder: Path
    prefix: str
    digits: int
    ending: str

    @classmethod
    def of(cls, path: Path) -> "Numbering | None":
        """A file that really has such a name is only a file."""
        match = _PATTERN.fullmatch(path.name)
        return (
            cls(path.parent, match[1], int(match[2] or 1), match[3]) if match and not path.exists() else None
        )

    def name(self, number: int) -> str:
        return f"{self.prefix}{number:0{self.digits}d}{self.ending}"

    def existing(self) -> dict[int, Path]:
        """In order."""
        found = {}
        for path in self.folder.iterdir() if self.folder.is_dir() else ():
            digits = path.name.removeprefix(self.prefix).removesuffix(self.ending)
            if digits.isdecimal() and self.name(int(digits)) == path.name:
                found[int(digits)] = path
        return dict(sorted(found.items()))
