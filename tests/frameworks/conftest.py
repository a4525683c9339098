from live_support import private_folders, side

__all__ = ["private_folders", "side"]
