"""What the built-in backends share: how they read a call, a bare shader's header, and the host's processor.

These modules serve the built-in kernels and are not part of the public API.
"""
