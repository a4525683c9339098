"""What is wrong with a hook, in words for its author."""

from hookscope._errors import summary


class HookError(Exception):
    """`key` is the key of the hook's table that is to blame."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


def explained(error: Exception) -> str:
    return str(error) if isinstance(error, HookError) else summary(error)
