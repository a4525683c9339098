"""Export models for Hookscope, the neural network debugger, or attach it to a running job.

These names are the whole public interface. Modules that start with an underscore may change.
"""

from hookscope._api import Probe, attach, export, export_decode_step
from hookscope._errors import ExportError, SessionError
from hookscope._export.manifest import Note

__all__ = ["ExportError", "Note", "Probe", "SessionError", "attach", "export", "export_decode_step"]
