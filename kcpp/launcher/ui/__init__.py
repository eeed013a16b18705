"""The launcher's widgets. They hold no logic that a test would need a display for."""
