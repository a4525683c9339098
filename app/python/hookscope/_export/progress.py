"""The stages of an export, which the command prints and the window shows as a bar."""

import enum
import logging

LOGGER = logging.getLogger("hookscope.export")


class Stage(enum.Enum):
    LOAD = "Loading the model"
    RUN = "Running it in PyTorch"
    TRACE = "Tracing it"
    VARIANTS = "Tracing it in low precision"
    WRITE = "Writing the file"

    def begin(self) -> None:
        LOGGER.info("[%d/%d] %s", list(Stage).index(self) + 1, len(Stage), self.value)
